import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import stillwave as sw
from stillwave.metrics import snr
from stillwave.noise.hum import assumed_hum, find_hum, hum_wave


def drifting(n, fs, mains, sizes=(1, 0.3, 0.2)):
    t = np.arange(n) / fs
    phase = 2 * np.pi * np.cumsum(mains + 0.1 * np.sin(t / 7 + 1)) / fs
    return (1 + 0.2 * np.sin(t / 3)) * sum(size * np.sin(k * phase + k) for k, size in enumerate(sizes, 1))


def heart(seconds, fs):
    return sw.signals.add_noise(sw.signals.ecg(seconds, fs), 35)


@pytest.mark.parametrize(
    ("fs", "mains", "seconds"),
    [(360, 50, 150), (360, 60, 30), (250, 50, 30), (128, 50, 30), (100, 60, 30), (1000, 60, 3)],
)
def test_drifting_hum_goes_with_its_harmonics_aliased_or_not(fs, mains, seconds):
    clean = heart(seconds, fs)
    wave = 0.2 * drifting(len(clean), fs, mains)
    hum = find_hum(clean + wave, fs)
    assert hum.mains == mains
    assert hum.frequency == pytest.approx(mains, abs=0.15)
    assert hum.rms == pytest.approx(wave.std(), rel=0.15)
    assert snr(clean, clean + wave - hum_wave(clean + wave, fs, hum)) > 30


def test_sharp_events_do_not_ring():
    clicks = (np.arange(20_000) % 400 == 200) * 5 + 0.01 * sw.signals.noise(20_000)
    wave = drifting(20_000, 500, 50)
    found = hum_wave(clicks + wave, 500, find_hum(clicks + wave, 500))
    assert abs(found - wave)[500:-500].max() < 0.002 * 5


def test_no_hum_is_put_into_a_flat_stretch():
    clean = heart(40, 360)
    x = clean + 0.2 * drifting(len(clean), 360, 50)
    x[5000:7000] = clean[5000:7000] = 0.3
    cleaned = x - hum_wave(x, 360, find_hum(x, 360))
    assert (cleaned[5001:6999] == 0.3).all()
    assert snr(clean, cleaned) > 30


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(1, 20_000), st.sampled_from([2, 100, 250, 360, 8000, 1e9]), st.sampled_from(sw.signals.NOISES))
def test_noise_has_no_hum(n, fs, kind):
    assert find_hum(sw.signals.noise(n + 1, kind, seed=n), fs) is None


@pytest.mark.parametrize("period", [180, 300, 360])
def test_a_regular_pulse_is_not_hum(period):
    assert find_hum((np.arange(20_000) % period == 0) + 0.01 * sw.signals.noise(20_000), 360) is None


def test_other_mains_and_hum_without_its_fundamental():
    noise = sw.signals.noise(20_000)
    assert find_hum(noise + drifting(20_000, 500, 16.7, [1]), 500, 16.7).frequency == pytest.approx(16.7, abs=0.1)
    assert find_hum(noise + drifting(20_000, 1000, 60, [0, 1]), 1000).lead == 2
    assert find_hum(np.ones(5000), 360) is None


def test_hum_is_pointed_out_on_any_one_of_many_channels():
    x = np.sin(np.arange(2000) / 90) + 0.1 * np.random.default_rng(0).standard_normal((12, 2000))
    x[1] += drifting(2000, 500, 50)
    assert next(note for note in sw.denoise(x, 500, method="smooth").notes if "hum=True" in note).startswith("1: ")


def test_named_hum_goes_from_under_louder_notes_and_a_search_that_fails_says_so():
    t = np.arange(20_000) / 1000
    notes = sum(np.sin(2 * np.pi * pitch * t) * np.sin(t * pitch / 40) ** 2 for pitch in (44, 46.2, 55, 57))
    x = notes + 0.2 * np.sin(2 * np.pi * 50 * t)
    assert any("none was removed" in note and "hum=50" in note for note in sw.denoise(x, 1000, hum=True).notes)
    assert snr(notes, sw.denoise(x, 1000, hum=50).signal) > snr(notes, x) + 6


def test_harmonics_go_from_under_passing_notes_and_the_notes_stay():
    t, rng = np.arange(20_000) / 1000, np.random.default_rng(0)
    pitches = rng.choice([49, 55, 98, 104, 147, 156], 40) * rng.uniform(0.99, 1.01, 40)
    notes = np.sin(2 * np.pi * np.repeat(pitches, 500) * t) * np.sin(2 * np.pi * t) ** 2
    wave = 0.2 * sum(np.sin(2 * np.pi * 50 * k * t + k) / k for k in (1, 2, 3))
    assert snr(wave, hum_wave(notes + wave, 1000, assumed_hum(t, 1000, 50))) > 10


def test_a_rhythm_where_a_harmonic_would_fold_to_stays():
    alpha = signal.lfilter(*signal.butter(2, (9, 11), "band", fs=250), sw.signals.noise(15_000))
    x = alpha + alpha.std() * drifting(len(alpha), 250, 60, [1])
    assert snr(alpha, x - hum_wave(x, 250, find_hum(x, 250))) > 30
