"""Codes for "no reading"."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwave as sw
from stillwave.data.codes import find_codes
from stillwave.data.declared import Declared
from stillwave.data.guard import CodeGuard

N = 3000
RNG = np.random.default_rng(0)
AT = np.arange(N)
HISS, OTHER = RNG.standard_normal((2, N))
WAVE = np.sin(AT / 20)
NOISY = WAVE + 0.2 * HISS


def spoiled(x, *places_and_codes):
    x, mask = np.array(x), np.zeros(len(x), bool)
    for where, code in zip(places_and_codes[::2], places_and_codes[1::2], strict=True):
        x[where], mask[where] = code, True
    return x, mask


CODED = {
    "one -9999": spoiled(NOISY, 700, -9999),
    "one 9.9e37": spoiled(NOISY, 700, 9.9e37),
    "the largest float": spoiled(NOISY, 700, np.finfo(float).max, 900, np.finfo(float).min),
    "99 in five rows of six": spoiled(2 + NOISY, AT % 6 > 0, 99),
    "a limit once a day": spoiled(NOISY, np.s_[7::96], -32768),
    "at both ends": spoiled(NOISY, np.s_[:40], -999, -1, -999),
    "a code of its own": spoiled(NOISY, np.s_[700:704], -200),
    "several codes": spoiled(NOISY, 100, -9999, np.s_[200:203], -8888, 300, 9999, 400, 9.9e37),
    "on both sides": spoiled(NOISY, 100, -9999, 200, 9999),
    "most of the record": spoiled(NOISY, np.s_[1000:], -9999),
    "a dead half": spoiled(NOISY, np.s_[1500:], 32767),
    "near large readings": spoiled(np.round(2500 * NOISY), np.s_[700:703], -9999),
    "in white noise": spoiled(HISS, np.s_[700:705], 32767),
    "in float32": spoiled(NOISY.astype("f4"), np.s_[700:705], -999.9),
    "in complex samples": spoiled(NOISY + 1j * OTHER, 700, -9999),
    "in tiny units": spoiled(1e-19 * NOISY, 700, -9999),
    "zero for a pressure": spoiled(1013 + NOISY, np.s_[700:703], 0),
    "in a long record": spoiled(np.tile(NOISY, 20), 7001, -9999, np.s_[9000:9003], 500),
}
PLAIN = {
    "a noisy wave": NOISY,
    "rainfall": np.round((RNG.random(N) < 0.03) * RNG.exponential(5, N), 1),
    "one storm": spoiled(0.2 * (RNG.random(N) < 0.01), 700, 25.4)[0],
    "alarms": 5.0 * (AT % 700 == 9),
    "alarms over noise": spoiled(0.05 * HISS, np.s_[9::700], 5)[0],
    "logic on a rail": np.where(AT // 100 % 2, 32767, np.round(3 * HISS)),
    "a machine that is off at times": np.where(AT // 300 % 2, 0, 100 + NOISY),
    "clipping": np.clip(np.round(40_000 * NOISY), -32768, 32767),
    "a clipped burst": np.clip(0.01 * NOISY + 9 * np.exp(-(((AT - 900) / 9) ** 2)), None, 1),
    "spikes": NOISY + 300 * (AT % 700 == 9),
    "one huge spike": spoiled(NOISY, 700, 1e9)[0],
    "heavy tails": RNG.standard_cauchy(N),
    "counts through 999": np.round(990 + 10 * NOISY),
    **{f"a tone of {k} samples a period": np.sin(2 * np.pi * AT / k) for k in (3, 4, 6, 8, 10)},
    "such a tone in float32": np.sin(np.pi / 2 * AT.astype("f4")),
    "such a tone, large and with an offset": 1e7 * np.sin(np.pi / 2 * AT) + 3e7,
    "very quiet logic": AT // 100 % 2 + 1e-7 * HISS,
    "very quiet pulses": (AT % 700 == 9) + 1e-7 * HISS,
    "pulses on rounding": np.where(AT % 700 == 9, 1, 1e-17 * WAVE),
    "clipped pulses over hum": np.where(AT % 200 < 10, 1023, np.round(9 + 5 * NOISY)),
    "a decay": np.exp(-AT / 9),
    "nothing": np.full(N, np.nan),
}


@pytest.mark.parametrize("case", CODED)
def test_codes_are_found(case):
    x, mask = CODED[case]
    np.testing.assert_array_equal(find_codes(x, Declared()), mask)


@pytest.mark.parametrize("case", PLAIN)
def test_readings_are_no_codes(case):
    assert find_codes(PLAIN[case], Declared()) is None


def test_denoise_treats_codes_as_gaps_and_hands_them_back():
    x, mask = spoiled(NOISY, np.s_[700:703], -9999)
    result, with_gaps = sw.denoise(x, 100), sw.denoise(np.where(mask, np.nan, x), 100)
    np.testing.assert_array_equal(result.signal, np.where(mask, x, with_gaps.signal))
    np.testing.assert_allclose(result.signal + result.removed, x, atol=1e-12)
    assert any("3 samples" in note and "-9999" in note for note in result.notes)
    (event,) = (event for event in result.events if event.text == "no reading")
    assert (event.onset, event.duration) == pytest.approx((7, 0.03))


def test_a_code_is_listed_at_its_own_stamp():
    x, _ = spoiled(NOISY, 2000, -9999)
    seconds = AT / 100 + 3600 * (AT >= 1000)
    result = sw.cancel(pd.Series(x, pd.to_timedelta(seconds, "s")), HISS)
    assert [event.onset for event in result.events if event.text == "no reading"] == [pytest.approx(3620)]


def guarded(x, cuts=(), latency=0):
    """What the stream would see, and its output if it gave only zeros."""
    guard, seen, out = CodeGuard(latency), [], []
    for block in np.split(x, cuts):
        resumed = CodeGuard(latency)
        resumed.resume(guard.arrays())
        guard, zeros = resumed, np.zeros_like(block)
        seen.append(block if (quick := guard.passes(block)) else guard.blank(block))
        out.append(zeros if quick else guard.restore(zeros, block, seen[-1]))
    return np.concatenate(seen), np.concatenate(out)


@pytest.mark.parametrize(
    "case", [case for case, (x, mask) in CODED.items() if not np.isin([-200, -8888, 0, 500], x[mask]).any()]
)
def test_a_stream_finds_codes(case):
    x, mask = CODED[case]
    np.testing.assert_array_equal(np.isnan(guarded(x)[0]), mask)


@pytest.mark.parametrize(
    "case", [case for case in PLAIN if case not in ("logic on a rail", "counts through 999", "clipping", "nothing")]
)
def test_a_stream_takes_readings_for_no_codes(case):
    assert not np.isnan(guarded(PLAIN[case])[0]).any()


@pytest.mark.parametrize("quiet", [0, 1e-9, 1e-2])
def test_a_stream_loses_nothing_to_a_loud_start(quiet):
    assert not np.isnan(guarded(np.r_[quiet * HISS, NOISY])[0]).any()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(0, N), max_size=9).map(sorted), st.integers(0, 150))
def test_a_stream_hands_codes_back_after_its_latency_however_it_is_cut(cuts, latency):
    x, mask = spoiled(NOISY, 100, -9999, np.s_[200:203], -999, 400, 9.9e37)
    np.testing.assert_array_equal(guarded(x, cuts, latency)[1][latency:], (x * mask)[: N - latency])


def test_codes_in_a_reference_spoil_no_neighbour():
    x, mask = spoiled(WAVE + 0.5 * HISS, 700, -9999)
    result = sw.cancel(x, spoiled(HISS, 700, -9999, np.s_[900:910], -9999)[0])
    assert result.signal[700] == -9999
    assert np.abs(result.signal - WAVE)[~mask].max() < 1.5
    assert any("11 samples of the reference" in note for note in result.notes)


def test_separate_and_inspect_see_past_codes():
    sources = np.array([WAVE, np.sign(OTHER) * OTHER**2])
    x = np.array([[1, 0.6], [0.4, 1]]) @ sources
    x[0, 700:710] = -9999
    result = sw.separate(x, method="linear")
    assert abs(np.corrcoef(WAVE[800:], result.sources[:, 800:])[0]).round(2).tolist().count(1) == 2
    np.testing.assert_array_equal(result.without(0) == -9999, x == -9999)
    assert [event.text for event in result.events] == ["no reading"]
    (found,) = sw.inspect(spoiled(NOISY, np.s_[700:703], -9999)[0]).channels
    assert (found.codes, found.noise) == (3, pytest.approx(0.2, 0.1))


def test_one_absurd_value_is_a_code_where_no_spike_is_sought():
    x, mask = spoiled(NOISY, 700, 1e9)
    np.testing.assert_array_equal(find_codes(x, Declared(), lone=True), mask)
    np.testing.assert_array_equal(find_codes(x, Declared(), heard_in=[HISS]), mask)
