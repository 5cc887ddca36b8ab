import numpy as np
import pytest
from scipy import signal

import stillwave as sw
from stillwave.denoising import ECG
from stillwave.denoising.method import Trace
from stillwave.metrics import snr


def filtered(x, fs, band):
    return signal.sosfiltfilt(signal.butter(4, band, "high" if np.isscalar(band) else "band", fs=fs, output="sos"), x)


def ward_noise(clean, fs, seed=0):
    """Wander, bursts of muscle noise and some electrode motion, together about as strong as `clean`."""
    n, rng = len(clean), np.random.default_rng(seed)
    wander, motion = (filtered(rng.standard_normal(n + 4000), fs, band)[2000:-2000] for band in ((0.1, 0.6), (0.7, 6)))
    muscle = filtered(sw.signals.noise(n, "bursts", seed=rng), fs, (8, 0.4 * fs))
    return clean.std() * sum(size * part / part.std() for size, part in ((1, wander), (0.2, motion), (0.4, muscle)))


def cleaned(x, fs, **options):
    y = sw.denoise(x, fs, kind="ecg", **options).signal
    return y - y.mean(axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("fs", "seconds", "rate"), [(360, 60, 70), (100, 300, 70), (2000, 45, 50), (250, 6, 80), (250, 30, 160)]
)
def test_it_beats_a_band_pass_filter_and_keeps_the_beats_true(fs, seconds, rate):
    beats = sw.signals.heartbeats(seconds, fs, rate=rate, ectopic=0.1 * (rate < 100))
    clean = filtered(beats.samples, fs, 0.5)
    x = clean + ward_noise(clean, fs)
    result = sw.denoise(x, fs, kind="ecg")
    y, peaks = result.signal - result.signal.mean(), beats.peaks[1:-1]
    peer = max(snr(clean, filtered(x, fs, (low, high))) for low in (0.5, 0.8) for high in (20, 30, 45))
    assert snr(clean, y) > peer + (2 if seconds > 10 else 0.5)
    assert result.settings["beats"] == pytest.approx(len(beats.peaks), abs=2 + 0.02 * len(peaks))
    if seconds > 10:
        assert np.median(y[peaks] / clean[peaks]) == pytest.approx(1, abs=0.03)
        error = y - clean
        assert abs(np.mean(error[peaks + fs // 10] - error[peaks - fs // 14])) < 0.02 * np.median(clean[peaks])


@pytest.mark.parametrize("seed", range(3))
def test_a_pause_is_doubted_and_left_as_it_is_and_a_lone_ectopic_beat_stays(seed):
    beats = sw.signals.heartbeats(60, ectopic=0, seed=seed)
    raw, pause, odd = beats.samples.copy(), beats.peaks[20] + 180, beats.peaks[40] + 150
    raw[pause : pause + 1800] = 0
    raw -= 1.2 * np.exp(-0.5 * ((np.arange(len(raw)) - odd) / 12) ** 2)
    clean = filtered(raw, 360, 0.5)
    ward = 0.5 * ward_noise(clean, 360, seed)
    result = sw.denoise(clean + ward, 360, kind="ecg")
    y = result.signal - result.signal.mean()
    assert abs(filtered(y - clean - ward, 360, 2))[pause + 200 : pause + 1600].max() < 0.02
    (only,) = (event for event in result.events if pause - 100 < event.onset * 360 < pause + 1700)
    assert only.text == "doubtful" and only.duration > 4.5
    assert y[odd] == pytest.approx(clean[odd], rel=0.2)


def test_a_run_of_flutter_is_not_taken_for_noise():
    raw = sw.signals.ecg(90)
    raw[10_000:20_000] = 0.6 * np.sin(2 * np.pi * np.cumsum(4.5 + 0.5 * np.sin(np.arange(10_000) / 300)) / 360)
    clean = filtered(raw, 360, 0.5)
    y = cleaned(clean + 0.5 * ward_noise(clean, 360), 360)
    assert snr(clean[10_000:20_000], y[10_000:20_000]) > 12


def test_a_clean_ecg_stays_and_so_does_wander_on_request():
    clean = sw.signals.ecg(40)
    assert snr(filtered(clean, 360, 0.5)[700:-700], cleaned(clean, 360)[700:-700]) > 28
    wandering = clean + np.sin(2 * np.pi * 0.1 * np.arange(len(clean)) / 360)
    assert np.std(sw.denoise(wandering, 360, kind="ecg", drift=False).removed) < 0.05 * clean.std()


def test_a_noisy_lead_gains_from_another_of_its_heart_and_not_from_a_stranger():
    clean = filtered(sw.signals.ecg(40, ectopic=0.1), 360, 0.5)
    x = clean + 2 * clean.std() * sw.signals.noise(len(clean))
    second = np.gradient(clean) * 3 - clean + 0.3 * ward_noise(clean, 360, 1)
    others = np.array([sw.signals.ecg(40, rate=95, seed=5), np.sin(np.arange(len(x)) / 200)])
    alone = cleaned(x, 360)
    assert snr(clean, cleaned(np.array([x, second]), 360)[0]) > snr(clean, alone) + 0.3
    np.testing.assert_allclose(cleaned(np.vstack([x, others]), 360)[0], alone, atol=1e-3)


def test_a_repeated_lead_and_a_gap_do_no_harm():
    clean = filtered(sw.signals.ecg(30), 360, 0.5)
    x = clean + ward_noise(clean, 360)
    x[4000:5500] = np.nan
    y = sw.denoise(np.array([x, x]), 360, kind="ecg").signal[0]
    assert (np.isnan(y) == np.isnan(x)).all()
    assert snr(clean, y - np.nanmean(y - clean)) > 11


@pytest.mark.parametrize("kind", ["white", "pink", "bursts"])
@pytest.mark.parametrize("n", [60, 1500, 20_000])
def test_noise_has_no_beats(kind, n):
    found = ECG().estimate(Trace(sw.signals.noise(n, kind), 360))
    assert not found.settings.get("beats")
    assert np.isfinite(found.samples).all()


def test_it_needs_a_rate():
    with pytest.raises(sw.InputError, match="fs"):
        ECG().estimate(Trace(sw.signals.ecg(5)))


def test_beats_under_louder_noise_in_their_own_band_are_found():
    beats = sw.signals.heartbeats(60, ectopic=0)
    clean, hiss = filtered(beats.samples, 360, 0.5), sw.signals.noise(len(beats.samples), seed=1)
    band = filtered(sw.signals.noise(len(clean)), 360, (5, 25))
    result = sw.denoise(clean + 1.7 * clean.std() * (band / band.std() + 0.3 * hiss), 360, kind="ecg")
    assert result.settings["beats"] == pytest.approx(len(beats.peaks), abs=5)
    assert sum(event.duration for event in result.events if event.text == "doubtful") > 55


@pytest.mark.parametrize("filling", [0.0, np.nan])
def test_a_flat_stretch_or_a_gap_has_no_beats(filling):
    beats = sw.signals.heartbeats(40, ectopic=0)
    x = sw.signals.add_noise(beats.samples, 10, "pink")
    x[2500:12_000] = filling
    outside = np.count_nonzero((beats.peaks < 2500) | (beats.peaks > 12_000))
    assert sw.denoise(x, 360, kind="ecg").settings["beats"] == pytest.approx(outside, abs=2)


@pytest.mark.parametrize("how", ["coloured", "sample"])
def test_noise_that_is_named_goes_from_the_atrial_band_too(how):
    clean = filtered(sw.signals.ecg(60), 360, 0.5)
    noise = clean.std() * sw.signals.noise(len(clean) + 5000, "pink")
    x, word = clean + noise[5000:], noise[:5000] if how == "sample" else how
    assert snr(clean, cleaned(x, 360, noise=word)) > snr(clean, cleaned(x, 360)) + 1.5


@pytest.mark.parametrize("seed", range(4))
def test_named_noise_alone_is_no_heart(seed):
    x = filtered(np.random.default_rng(seed).standard_normal(10_800), 360, (5, 25))
    assert not sw.denoise(x, 360, kind="ecg", noise="coloured").ok


@pytest.mark.parametrize("seed", range(4))
def test_a_few_twitches_in_muscle_noise_are_no_heart(seed):
    rng, time = np.random.default_rng(seed), np.arange(14_400)
    twitches = np.convolve(
        np.isin(time, rng.integers(0, 6000, 12) + 200), np.hanning(9) * rng.uniform(0.8, 1.2, 9), "same"
    )
    assert not sw.denoise(rng.standard_normal(len(time)) * (1 / 3 + (time < 6000)) + 7 * twitches, 360, kind="ecg").ok
