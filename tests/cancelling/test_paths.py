"""`cancel` against plain least squares, on paths that ring, and the figures by which engineers judge a path."""

import numpy as np
import pytest
from scipy import linalg, signal

import stillwave as sw
from stillwave.cancelling import stretch
from stillwave.metrics import snr

N = 12_000
WHITE, HISS = np.random.default_rng(0).standard_normal((2, N))
PATHS = {
    "resonance": signal.iirpeak(0.3, 50),
    "slow tail": ([1], [1, -0.985]),
    "steep filter": signal.cheby1(6, 1, 0.1),
    "all-pass": ([0.96, -1.2, 1], [1, -1.2, 0.96]),
}


def best_least_squares(x, reference, wanted):
    own, cross = (signal.correlate(side, reference)[N - 1 :] for side in (reference, x))
    paths = (linalg.solve_toeplitz(own[:taps], cross[:taps]) for taps in 2 ** np.arange(11))
    return max(snr(wanted, x - signal.fftconvolve(reference, path)[:N]) for path in paths)


@pytest.mark.parametrize("bursts", [False, True])
@pytest.mark.parametrize("name", PATHS)
def test_no_path_leaves_it_behind_least_squares(name, bursts):
    reference = signal.lfilter([1], [1, -0.6], WHITE)
    heard = signal.lfilter(*PATHS[name], reference)
    wanted = 0.2 * heard.std() * HISS * (1 - 0.8 * bursts * (np.arange(N) % 2000 < 1000))
    ours = snr(wanted, sw.cancel(wanted + heard, reference).signal)
    assert ours > best_least_squares(wanted + heard, reference, wanted) - 1


WANTED = {
    "red": 0.1 * signal.lfilter([1], [1, -0.97], HISS),
    "tone": 0.3 * np.sin(0.3 * np.arange(N)) + 0.06 * HISS,
}


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("red", signal.butter(4, 0.02, "high")),
        ("red", PATHS["slow tail"]),
        ("tone", PATHS["steep filter"]),
    ],
)
def test_a_tail_is_found_in_the_band_where_the_signal_is_loudest(name, path):
    wanted, heard = WANTED[name], signal.lfilter(*path, WHITE)
    x = wanted + 3 * heard / heard.std()
    assert snr(wanted, sw.cancel(x, WHITE).signal) > best_least_squares(x, WHITE, wanted) - 2


def test_a_path_may_last_for_a_third_of_the_record():
    wanted, echo = 0.05 * HISS[:3000], np.r_[np.zeros(800), WHITE[:2200]]
    result = sw.cancel(wanted + WHITE[:3000] + 0.5 * echo, WHITE[:3000])
    np.testing.assert_allclose(result.response[np.array([0, 800]) - result.delay], [1, 0.5], atol=0.02)


def test_the_frequency_response_and_the_coherence_of_a_resonance():
    result = sw.cancel(0.02 * HISS + signal.lfilter(*PATHS["resonance"], np.roll(WHITE, 40)), WHITE, 1000)
    expected = signal.freqz(*PATHS["resonance"], result.frequencies, fs=1000)[1]
    expected *= np.exp(-2j * np.pi * 40 * result.frequencies / 1000)
    np.testing.assert_allclose(result.frequency_response, expected, atol=0.03)
    assert np.abs(result.coherence - 1 / (1 + 0.02**2 / (np.abs(expected) ** 2 + 1e-12))).mean() < 0.1
    assert result.coherence[np.abs(result.frequencies - 150).argmin()] > 0.99


def test_the_spectra_follow_channels_references_and_complex_data():
    result = sw.cancel([(1 + 1j) * WHITE + 0.1 * HISS, np.zeros(N, complex)], [WHITE, HISS[::-1]])
    assert result.frequencies.min() == -0.5
    assert result.frequency_response.shape == (2, 2, len(result.frequencies))
    np.testing.assert_allclose(result.frequency_response[0, 0], 1 + 1j, atol=0.02)
    np.testing.assert_allclose(result.coherence.mean(axis=1), [1, 0], atol=0.01)


def test_a_slow_reference_gets_a_single_tap_where_that_is_all():
    reference = signal.sosfilt(signal.butter(6, 0.1, output="sos"), WHITE)
    result = sw.cancel(0.05 * HISS + 2 * reference, reference)
    assert result.delay == 0
    np.testing.assert_allclose(result.response, [2], atol=0.01)


@pytest.mark.parametrize("seed", range(2))
def test_a_reference_that_hears_a_little_of_the_signal_does_not_take_it(seed):
    rng = np.random.default_rng(seed)
    events = signal.lfilter([1], [1, -0.94], (rng.random(N) < 0.01) * rng.uniform(1, 4, N))
    motion = signal.sosfiltfilt(signal.butter(2, (0.02, 0.3), "band", output="sos"), rng.standard_normal(N)) * 2
    x, reference = [events + motion, motion - 0.1 * events] + 0.1 * rng.standard_normal((2, N))
    cleaned = sw.cancel(x, reference).signal
    assert np.polyfit(events, cleaned, 1)[0] == pytest.approx(1, abs=0.15)
    assert np.std(cleaned - events) < 0.3 * np.std(motion)


def test_weights_are_spared_where_they_cannot_help(monkeypatch):
    monkeypatch.setattr(stretch, "Plane", None)
    monkeypatch.setattr(stretch, "flattened", None)
    assert snr(HISS, sw.cancel(HISS + signal.lfilter(*PATHS["all-pass"], WHITE), WHITE).signal) > 17


def test_a_path_that_drifts_under_steady_noise_is_still_followed():
    result = sw.cancel(0.3 * HISS + np.linspace(0.9, 1.1, N) * signal.lfilter([1, 0.5], 1, WHITE), WHITE)
    assert snr(0.3 * HISS, result.signal) > 25


def test_notes_tell_the_time_where_there_is_a_rate():
    result = sw.cancel(0.01 * HISS + np.where(np.arange(N) < 5000, 1, -1) * WHITE, WHITE, 2000)
    assert "The path changes abruptly at 2.5 s." in result.notes
