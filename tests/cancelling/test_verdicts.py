"""`cancel` is ok where, and only where, the reference explains something, and says what it gained."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfiltfilt

import stillwave as sw
from stillwave.adaptive.table import default_filter
from stillwave.cancelling import streamed
from stillwave.metrics import snr


def slow_plant(seed):
    """A tank whose level goes with the root of what has flowed in."""
    rng = np.random.default_rng(seed)
    inflow = lfilter([1], [1, -1.85, 0.87], rng.standard_normal(1200))
    volume = lfilter([1], np.poly([0.97, 0.94]), inflow)
    return np.sqrt(5 + volume / volume.std()) + 0.004 * rng.standard_normal(1200), inflow


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_plant_is_explained_and_the_response_tells_how(seed):
    level, inflow = slow_plant(seed)
    result = sw.cancel(level, inflow)
    assert np.var(result.signal) < 0.1 * np.var(level)
    rebuilt = np.pad(np.convolve(inflow, result.response), 1200)[1200 - result.delay :][:1200]
    assert np.std((rebuilt - result.removed)[300:-100]) < 1e-3 * np.std(level)


@pytest.mark.parametrize("sums", [1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_slow_signals_that_agree_by_chance_are_left(sums, seed):
    x, reference = lfilter([1], np.poly([1] * sums), np.random.default_rng(seed).standard_normal((2, 1000)))
    result = sw.cancel(x, reference)
    assert not result.ok
    assert result.summary.startswith("Nothing was gained.")


def test_a_band_passed_record_with_a_restless_path_gets_a_short_delay():
    rng, band = np.random.default_rng(0), butter(2, (0.5, 4), "band", fs=100, output="sos")
    clean, reference = sosfiltfilt(band, rng.standard_normal((2, 20_000)))
    gain = 1 + 0.8 * np.interp(np.arange(20_000), np.arange(0, 20_001, 1000), rng.standard_normal(21))
    x = clean + gain * np.roll(reference, 5)
    result = sw.cancel(x, reference, 100)
    assert abs(result.delay) < 100
    assert snr(clean, result.signal) > snr(clean, x) + 8


def test_a_rhythm_near_that_of_the_reference_does_not_pass_for_a_moving_path():
    band, kept = butter(2, (185, 215), "band", fs=6000, output="sos"), []
    for rng in map(np.random.default_rng, range(5)):
        clean, reference = sosfiltfilt(band, rng.normal(size=(2, 6000)))
        clean, reference = (v / v.std() + 0.01 * rng.standard_normal(6000) for v in (clean, reference))
        result = sw.cancel(clean + lfilter([0.6, 0.3], 1, reference), reference)
        assert result.settings["time_functions"] == 1
        kept.append(snr(clean, result.signal))
    assert np.median(kept) > 12


def test_a_rhythm_that_leaks_faintly_into_a_slow_reference_stays():
    rng = np.random.default_rng(2)
    slow, rhythm = (
        sosfiltfilt(butter(4, edges, "band", output="sos"), rng.standard_normal(12_000))
        for edges in ((0.004, 0.02), (0.1, 0.11))
    )
    slow, rhythm = slow / slow.std(), rhythm / rhythm.std()
    x, reference = [rhythm + slow, slow + 0.001 * rhythm] + 0.01 * rng.standard_normal((2, 12_000))
    assert snr(rhythm, sw.cancel(x, reference).signal) > 25


def test_the_summary_says_how_much_went_and_from_where():
    rng = np.random.default_rng(0)
    hum, clean = np.sin(2 * np.pi * 50 * np.arange(8000) / 500), 0.1 * rng.standard_normal(8000)
    assert sw.cancel(clean + hum, hum, 500).summary == "The level fell by 17.1 dB; what went lies mostly near 50 Hz."
    faint = sw.cancel(sw.signals.ecg(16, 500) + 1e-3 * clean + 1e-3 * hum, hum)
    assert faint.ok
    assert faint.summary.startswith("Next to nothing was gained")


def test_a_costly_filter_gets_only_the_taps_that_it_can_afford(monkeypatch):
    monkeypatch.setattr(streamed, "_SECONDS", 1)
    reference, path = np.random.default_rng(0).standard_normal(6000), np.r_[0.1, np.zeros(499), 1]
    result = sw.cancel(np.convolve(reference, path)[:6000], reference, method="rls")
    assert len(result.response) < 200
    assert result.response[500 - result.delay] == pytest.approx(1, abs=0.05)
    assert "501 taps" in result.notes[0]


@pytest.mark.parametrize("taps", [32, 128])
def test_the_default_filter_leaves_a_slow_signal_alone(taps):
    clean = sw.signals.ecg(60, 360)
    clean, motion = clean / clean.std(), lfilter([0.25], [1, -0.97], sw.signals.noise(len(clean)))
    live = sw.adaptive.FILTERS.build(default_filter(taps, 360), taps=taps)
    cleaned = live.whole(clean + lfilter([0.3, 0.8, -0.4], 1, motion), motion)
    assert snr(clean[5000:], cleaned[5000:]) > 12
    assert default_filter(taps, 48_000) == ("rls" if taps == 32 else "echo")


@pytest.mark.parametrize(("fs", "place"), [(5e8, "50 MHz."), (None, "0.1 cycles a sample.")])
def test_the_summary_has_the_units_of_denoise(fs, place):
    tone = np.sin(0.2 * np.pi * np.arange(8000))
    assert sw.cancel(tone + 0.1 * sw.signals.noise(8000), tone, fs).summary.endswith(place)
