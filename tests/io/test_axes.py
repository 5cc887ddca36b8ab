"""Time stamps, other axes, and signals that only look like them."""

import numpy as np
import pandas as pd
import pytest

import stillwave as sw

RNG = np.random.default_rng(0)
N = 2000
SIGNAL = RNG.normal(size=N)
EVEN = np.arange(N)


@pytest.fixture
def read(tmp_path):
    def read(title, first, signal=SIGNAL, **hints):
        pd.DataFrame({title: first, "y": signal[: len(first)]}).to_csv(tmp_path / "in.csv", index=False)
        return sw.read(tmp_path / "in.csv", **hints)

    return read


def stalled():
    stamps = EVEN / 100
    stamps[500:520] = stamps[520] - 1e-4 * np.arange(20, 0, -1)
    return stamps


@pytest.mark.parametrize(
    ("stamps", "fs"),
    [
        (np.round(EVEN / 256, 3), 256),
        (np.round(EVEN / 900, 3), 900),
        (EVEN / 100 + RNG.uniform(-0.004, 0.004, N), 100),
        (EVEN / 100 + RNG.normal(0, 0.003, N), 100),
        (EVEN // 10 / 10, 100),
        (np.floor(EVEN / 100 * 64 + (EVEN % 300 == 7)) / 64, 100),
        (stalled(), 100),
        (EVEN[::-1] / 50, 50),
    ],
    ids=[
        "rounded",
        "rounded to a step",
        "jittered",
        "out of order",
        "in bursts",
        "slow ticks",
        "stalled",
        "newest first",
    ],
)
def test_uneven_stamps_give_the_rate_and_no_gaps(stamps, fs, read):
    found = read("time (s)", stamps)
    np.testing.assert_array_equal(found[0].samples, SIGNAL)
    np.testing.assert_array_equal(found.axis.values, stamps)
    assert found[0].fs == pytest.approx(fs, rel=5e-3)


@pytest.mark.parametrize("jitter", [0, 0.0005])
def test_a_jump_in_time_is_a_gap_and_adds_no_row(jitter, read, tmp_path):
    kept = np.delete(EVEN, [300, *range(900, 1000)])
    found = read("time (s)", kept / 100 + RNG.uniform(-jitter, jitter, len(kept)), SIGNAL[kept])
    np.testing.assert_array_equal(found[0].samples, np.where(np.isin(EVEN, kept), SIGNAL, np.nan))
    assert found[0].fs == pytest.approx(100, rel=1e-3)
    sw.write(tmp_path / "out.csv", found.with_samples([2 * found[0].samples]))
    before, after = (pd.read_csv(tmp_path / name, dtype=str) for name in ("in.csv", "out.csv"))
    assert after["time (s)"].equals(before["time (s)"])
    np.testing.assert_array_equal(after["y"].astype(float), 2 * SIGNAL[kept])


def test_many_lost_rows_do_not_lower_the_rate(read):
    kept = np.flatnonzero((RNG.random(N) > 0.4) | np.isin(EVEN, [0, N - 1]))
    found = read("time (s)", kept / 100, SIGNAL[kept])
    np.testing.assert_array_equal(found[0].samples, np.where(np.isin(EVEN, kept), SIGNAL, np.nan))
    assert found[0].fs == 100


def test_a_short_name_may_stamp_packets(read):
    assert [(c.name, c.fs) for c in read("t", EVEN // 50 / 2).channels] == [("y", 100)]


def test_a_jump_of_years_takes_little_memory(read):
    found = read("time (s)", EVEN / 1000 + 1e8 * (EVEN >= 1000))
    assert found[0].fs == pytest.approx(1000, rel=1e-4)
    assert N < len(found[0].samples) < 200_000


def test_time_with_no_unit_is_taken_as_seconds_and_said(read):
    found = read("timer", 4 * EVEN)
    assert (found[0].fs, found.rate_assumed) == (0.25, True)
    assert "taken as seconds" in found.notes[0]
    given = read("timer", 4 * EVEN, fs=250)
    assert (given[0].fs, given.rate_assumed, given.notes) == (250, False, ())


@pytest.mark.parametrize(
    ("title", "values"),
    [("Raman shift (cm-1)", 100 + EVEN**1.1), ("wavelength", 900 - EVEN / 4), ("frequency (Hz)", 1.002**EVEN)],
)
def test_another_axis_is_kept_and_gives_no_rate(title, values, read, tmp_path):
    found = read(title, values)
    sw.write(tmp_path / "out.npz", found)
    for recording in (found, sw.read(tmp_path / "out.npz")):
        assert [(c.name, c.fs) for c in recording.channels] == [("y", None)]
        assert title.startswith(recording.axis.name)
        np.testing.assert_array_equal(recording.axis.values, values)


@pytest.mark.parametrize(("title", "values"), [("packet", EVEN % 256), ("", EVEN + 1), ("nSeq", EVEN % 16)])
def test_a_counter_is_no_signal(title, values, read):
    found = read(title, values)
    assert [(c.name, c.fs) for c in found.channels] == [("y", None)]
    assert title in "".join(found.notes)


@pytest.mark.parametrize(
    ("title", "values"),
    [
        ("x", RNG.normal(size=N)),
        ("reaction time (ms)", RNG.uniform(200, 400, N)),
        ("T (°C)", 20 + EVEN // 300 / 10),
        ("step", 1.0 * (EVEN > 700)),
    ],
)
def test_a_signal_is_not_taken_for_an_axis(title, values, read):
    np.testing.assert_array_equal(read(title, values)[0].samples, values)


@pytest.mark.parametrize(
    ("first", "tick"),
    [
        (599_616_000 * 10**9, 1e-9),
        (788_000_000 * 10**6, 1e-6),
        (638_470_000 * 10**9, 1e-7),
        (3_800_000_000 * 10**3, 1e-3),
    ],
)
def test_stamps_by_the_packet_and_from_another_epoch_give_the_rate(first, tick, read):
    found = read("timestamp", first + (EVEN // 50 * 50 + 49) * round(0.008 / tick))
    np.testing.assert_array_equal(found[0].samples, SIGNAL)
    assert (found[0].fs, found.rate_assumed) == (pytest.approx(125, rel=1e-4), False)


@pytest.mark.parametrize("stamped", [0, 99])
def test_rows_of_a_packet_with_one_stamp_are_all_samples(stamped, read):
    found = read("time (s)", np.where(stamped == EVEN % 100, EVEN / 250, np.nan))
    np.testing.assert_array_equal(found[0].samples, SIGNAL)
    np.testing.assert_allclose(found.axis.values, EVEN / 250, atol=1e-9)


@pytest.mark.parametrize(
    ("title", "values", "unit"),
    [
        ("", 400 + EVEN, ""),
        ("x", 400 + EVEN, ""),
        ("Wave", 1800 - 1.6 * EVEN, ""),
        ("t (µs)", EVEN / 1000 - 1, "µs"),
        ("time_s", 600 + EVEN, "s"),
        ("time_min", EVEN / 120, "min"),
    ],
)
def test_the_axis_gives_back_the_files_own_numbers(title, values, unit, read):
    axis = read(title, values).axis
    np.testing.assert_allclose(axis.values / axis.tick, values, atol=1e-9)
    assert (axis.unit, axis.tick_unit) == ("s" if unit else "", unit)
