"""Gaps and clipped peaks are estimated on request, and only then."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import stillwave as sw
from stillwave import signals
from stillwave.dsp.filling import interpolate
from stillwave.metrics import snr

AT = np.arange(3000)
TONES = np.sin(0.11 * AT) + 0.6 * np.sin(0.37 * AT + 1)
HISS = signals.noise(len(AT))
GAPS = AT % 400 // 25 == 7


def test_gaps_are_filled_and_listed_and_nothing_else_changes():
    x = np.where(GAPS, np.nan, TONES + 0.1 * HISS)
    plain, result = sw.denoise(x), sw.denoise(x, fill=True)
    assert np.isnan(plain.signal[GAPS]).all()
    assert np.array_equal(result.signal[~GAPS], plain.signal[~GAPS])
    assert snr(TONES[GAPS], result.signal[GAPS]) > 25
    assert [(event.text, event.onset, event.duration) for event in result.events[:2]] == [
        ("filled", 175, 25),
        ("filled", 575, 25),
    ]
    assert result.error[GAPS].mean() > result.error[~GAPS].mean()


def test_a_spike_at_the_edge_of_a_gap_spoils_nothing():
    clean = np.sin(AT / 20) + 6 * (AT == 174)
    assert np.abs(sw.denoise(np.where(GAPS, np.nan, clean + 0.05 * HISS), fill=True).signal - clean).max() < 0.2


def test_a_gap_in_an_angle_is_filled_the_short_way_round():
    heading = (AT / 3 + 300) % 360
    table = pd.DataFrame({"heading (deg)": np.where(GAPS, np.nan, (heading + HISS) % 360)})
    filled = sw.denoise(table, fill=True).signal.to_numpy().ravel()
    assert 0 <= filled.min() <= filled.max() <= 360
    assert np.abs((filled - heading + 180) % 360 - 180)[:-25].max() < 3


def test_a_noisy_wave_whose_every_peak_is_clipped_gets_them_back():
    clean = np.sin(AT / 20)
    x = np.clip(clean + 0.05 * HISS, -0.6, 0.6)
    assert snr(clean, sw.denoise(x, declip=True).signal) > snr(clean, x) + 8


def test_a_lost_heartbeat_comes_back():
    heart = signals.heartbeats(30, ectopic=0)
    lost = (np.abs(np.arange(len(heart.samples))[:, None] - heart.peaks[[7, 20]]) < 25).any(axis=1)
    filled = sw.denoise(np.where(lost, np.nan, signals.add_noise(heart.samples, 30)), fill=True).signal
    assert filled[heart.peaks[[7, 20]]] == pytest.approx(heart.samples[heart.peaks[[7, 20]]], rel=0.4)


def test_the_error_in_a_walk_is_that_of_a_brownian_bridge():
    walk, unknown = np.cumsum(signals.noise(8000)), np.arange(8000) % 300 // 30 == 4
    errors = walk.std() * interpolate(np.where(unknown, 0, walk / walk.std()), unknown)[1]
    assert np.mean(errors[unknown] ** 2) == pytest.approx(32 / 6, rel=0.4)


@pytest.mark.parametrize(("x", "length"), [(TONES, 1200), (np.convolve(HISS, np.ones(8), "same"), 400)])
def test_a_gap_that_is_too_long_stays(x, length):
    long = np.isin(AT, 1000 + np.arange(length))
    result = sw.denoise(np.where(long | (AT == 77), np.nan, x + 0.01 * HISS[::-1]), fill=True)
    assert np.array_equal(np.isnan(result.signal), long)
    assert any("1 gap was too long" in note for note in result.notes)


def test_gaps_are_filled_at_their_own_stamps():
    stamps = np.sort(np.random.default_rng(0).choice(AT, 1500, replace=False))
    clean, lost = np.sin(stamps / 20), AT[:1500] % 100 // 6 == 5
    x = pd.Series(np.where(lost, np.nan, clean + 0.02 * HISS[:1500]), pd.to_datetime(stamps, unit="s"))
    assert np.abs(sw.denoise(x, fill=True).signal.to_numpy() - clean).max() < 0.06


@pytest.mark.parametrize("rails", [(-1.2, 1.2), (-9, 1.0)])
def test_clipping_is_named_and_undone_on_request(rails):
    x = np.clip(TONES + 0.01 * HISS, *rails)
    hit, plain, result = np.isin(x, rails), sw.denoise(x), sw.denoise(x, declip=True)
    assert plain.settings["clipped"] == hit.sum() and "declip=True" in plain.summary
    assert np.abs(result.signal - TONES).max() < 0.1
    np.testing.assert_allclose(result.signal + result.removed, x, atol=1e-9)
    assert {event.text for event in result.events} == {"declipped"} and "clipped" not in result.settings


def test_declipping_that_found_nothing_says_so():
    assert any("No clipped peak" in note for note in sw.denoise(TONES + 0.1 * HISS, declip=True).notes)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    arrays.arrays(float, st.integers(16, 300), elements=st.floats(-5, 5) | st.sampled_from([-5, 0, 5, np.nan])),
    st.sampled_from([np.float32, float, complex]),
)
def test_any_record_gives_a_bounded_result_with_no_new_gap(x, dtype):
    cleaned = sw.denoise(x.astype(dtype), method="smooth", fill=True, declip=True).signal
    assert cleaned.dtype == dtype and np.isfinite(cleaned[~np.isnan(x)]).all()
    assert not (np.abs(cleaned) > 100).any()
