"""Write, then read: the recording comes back. And any bytes give a recording or an InputError."""

from contextlib import suppress
from datetime import datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import stillwave as sw
from stillwave.data.recording import Annotation

quick = settings(
    derandomize=True, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)

# The error that each format may add, as a share of the largest value.
ERRORS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".parquet", ".npz", ".mat", ".nc", ".csv.gz"], 0),
    ".xlsx": 1e-15,
    ".wav": 1e-7,
    ".aiff": 1e-7,
    ".flac": 2e-5,
    ".hea": 1e-8,
    ".bdf": 1e-6,
    ".edf": 2e-5,
}
NAMES = [
    "II",
    "=1+1",
    "<script>",
    "a, b; c",
    'say "hi"',
    "Höhe",
    "電圧",
    "1",
    "x (left)",
    "-",
    "#3",
    "a name of many letters",
]


@st.composite
def recordings(draw, suffix):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True))
    fs, length = draw(st.sampled_from([1, 100, 128.5, 360, 44100])), draw(st.integers(30, 200))
    rng, size = np.random.default_rng(draw(st.integers(0, 99))), draw(st.sampled_from([1e-19, 0.1, 1e6]))
    sound = suffix in (".wav", ".aiff", ".flac")
    channels, units = [], ["", "mV", "degC" if suffix in (".edf", ".bdf") else "°C", "m/s^2", "pints"]
    for name in names:
        factor = 1 if sound else draw(st.sampled_from([1, 1, 2]))
        samples = size * (rng.normal(size=length * factor) + draw(st.sampled_from([0, 50])))
        if suffix != ".flac":
            samples[draw(st.lists(st.integers(0, length - 1), max_size=3))] = np.nan
        channels.append(sw.Channel(name, samples, fs * factor, draw(st.sampled_from(units))))
    annotation = st.builds(
        Annotation,
        st.sampled_from([0.0, 5 / fs, 10.25 / fs]),
        st.sampled_from(["N", "eyes | open", "=A1", "größer", "V late"]),
        st.sampled_from([None, 2.5]),
    )
    start = draw(st.sampled_from([None, datetime(2024, 2, 29, 23, 1, 2), datetime(1999, 1, 2, 3, 4, 5, 250_000)]))
    return sw.Recording(channels, start, draw(st.lists(annotation, max_size=3)))


def listed(recording):
    return sorted((round(a.onset, 9), a.text, a.duration or 0) for a in recording.annotations)


@pytest.mark.parametrize("suffix", ERRORS)
@settings(quick, max_examples=25)
@given(data=st.data())
def test_a_recording_comes_back(suffix, data, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("trip")
    recording = data.draw(recordings(suffix))
    sw.write(tmp_path / f"first{suffix}", recording)
    once = sw.read(tmp_path / f"first{suffix}")
    sw.write(tmp_path / f"second{suffix}", once)
    twice = sw.read(tmp_path / f"second{suffix}")
    peak = max(np.nanmax(np.abs(channel.samples)) for channel in recording.channels)
    for found in (once, twice):
        assert (found.start, listed(found)) == (recording.start, listed(recording))
        for before, after in zip(recording.channels, found.channels, strict=True):
            assert (after.name, after.unit, after.fs) == (before.name, before.unit, pytest.approx(before.fs, rel=1e-9))
            np.testing.assert_allclose(after.samples, before.samples, rtol=0, atol=ERRORS[suffix] * peak)
    for first, second in zip(once.channels, twice.channels, strict=True):
        np.testing.assert_allclose(second.samples, first.samples, rtol=1e-12)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npy", ".npz", ".mat"])
def test_no_rate_is_made_up(suffix, tmp_path):
    rows = np.random.default_rng(0).normal(size=(2, 80)).round(6)
    sw.write(tmp_path / f"x{suffix}", sw.Recording([sw.Channel("a", rows[0]), sw.Channel("b", rows[1])]))
    found = sw.read(tmp_path / f"x{suffix}")
    assert [channel.fs for channel in found.channels] == [None, None]
    np.testing.assert_array_equal([channel.samples for channel in found.channels], rows)


PIECES = [
    *",;\t |\n\n\n\r\"'#-.:0123456789",
    "1.5",
    "2,5",
    "e9",
    "e999",
    "time",
    "NaN",
    "inf",
    "2024-01-31",
    "12:00",
    "µ",
    "fs=",
]


@settings(quick, max_examples=400)
@given(
    st.binary(max_size=200) | st.lists(st.sampled_from(PIECES), max_size=80).map(lambda parts: "".join(parts).encode())
)
def test_any_bytes_give_a_recording_or_a_refusal(tmp_path, content):
    (tmp_path / "in.csv").write_bytes(content)
    try:
        found = sw.read(tmp_path / "in.csv")
    except sw.InputError as error:
        assert error.__cause__ is None, "the finder itself failed"
    else:
        assert all(len(channel.samples) for channel in found.channels)
        with suppress(sw.InputError):
            sw.write(tmp_path / "out.csv", found)


@pytest.mark.parametrize(
    "suffix", [".wav", ".flac", ".aiff", ".edf", ".bdf", ".hea", ".mat", ".npy", ".npz", ".parquet", ".xlsx"]
)
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_truncated_file_is_refused(suffix, share, tmp_path):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 6000 if suffix == ".flac" else 1000)
    sw.write(tmp_path / f"x{suffix}", sw.Recording([sw.Channel("a", samples, 100)]))
    victim = tmp_path / ("x.dat" if suffix == ".hea" else f"x{suffix}")
    victim.write_bytes(victim.read_bytes()[: int(share * victim.stat().st_size)])
    with pytest.raises(sw.InputError, match="cut short"):
        sw.read(tmp_path / f"x{suffix}")


@pytest.mark.parametrize("name", ["電圧", "Напряжение", "µ", "Ω", "é", "전압"])
@pytest.mark.parametrize("rows", [20, 60, 300])
def test_utf_8_names_are_never_taken_for_a_code_page(name, rows, tmp_path):
    lines = "".join(f"{a}\t{b}\n" for a, b in np.random.default_rng(0).normal(5e7, 1e6, (rows, 2)))
    (tmp_path / "a.txt").write_text(f"a name of many letters\t{name}\n{lines}", encoding="utf-8")
    assert sw.read(tmp_path / "a.txt").channels[1].name == name
