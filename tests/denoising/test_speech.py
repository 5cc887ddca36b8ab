"""`kind="speech"` on generated vowels in noise that is coloured, swells and clatters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special

import stillwave as sw
from stillwave.kinds.speech.gain import log_spectral_gain
from stillwave.kinds.speech.stream import SpeechStream
from stillwave.metrics import snr
from stillwave.noise.pauses import framing, noise_in_pauses, noise_through_pauses


def scene(fs=16_000, seconds=4, pitch=130):
    """Syllables with a pause in the last half second, and noise 8 dB below them."""
    t = np.arange(seconds * fs) / fs
    f0 = pitch * (1 + 0.15 * np.sin(4 * t))
    formants = 550 + 200 * np.sin(9 * t), 1500 + 400 * np.cos(7 * t)
    voice = sum(
        np.sin(2 * np.pi * k * np.cumsum(f0) / fs) / k * sum(1 / np.hypot(1, (k * f0 - at) / 150) for at in formants)
        for k in range(1, 3400 // pitch)
    )
    voice *= np.maximum(np.sin(2 * np.pi * 2.5 * t), 0) * (t < seconds - 0.6)
    noise = signal.lfilter(*signal.butter(1, 500, fs=fs), np.random.default_rng(0).standard_normal(len(t)))
    noise *= 1 + 0.3 * np.sin(t)
    return voice / voice.std(), 0.4 * noise / noise.std()


@pytest.mark.parametrize("fs", [8000, 16_000, 44_100])
def test_noise_falls_in_the_pauses_and_under_the_voice(fs):
    voice, noise = scene(fs)
    result = sw.denoise(voice + noise, fs, kind="speech")
    assert snr(voice, result.signal) > 13 and result.signal[-fs // 2 :].std() < noise[-fs // 2 :].std() / 6
    assert result.settings["noise"] == pytest.approx(0.4, rel=0.3)


def test_noise_alone_is_no_speech():
    assert "No speech was found" in " ".join(sw.denoise(scene()[1], 16_000, kind="speech").notes)


def test_a_clean_voice_is_kept():
    voice = scene(pitch=220)[0] + 1e-3 * scene()[1]
    assert snr(voice, sw.denoise(voice, 16_000, kind="speech").signal) > 28


def test_silence_and_units_change_nothing():
    voice, noise = scene()
    plain = snr(voice, sw.denoise(voice + noise, 16_000, kind="speech").signal)
    padded = 1e9 * sw.denoise(1e-9 * np.r_[np.zeros(16_000), voice + noise], 16_000, kind="speech").signal
    assert snr(voice, padded[16_000:]) > plain - 0.3 and np.abs(padded[:12_000]).max() < 0.01


def test_clatter_in_a_pause_goes():
    (voice, noise), t = scene(), np.arange(4000) / 16_000
    noise[-6000:-2000] += 3 * np.exp(-t / 0.03) * (np.sin(2 * np.pi * 2900 * t) + np.sin(2 * np.pi * 4700 * t))
    assert sw.denoise(voice + noise, 16_000, kind="speech").signal[-6000:].std() < noise[-6000:].std() / 3


def test_the_tracker_follows_a_rise_and_the_pauses_give_the_snr():
    (voice, noise), stft = scene(seconds=8), framing(16_000)
    rising = np.random.default_rng(1).standard_normal(len(voice)) * np.geomspace(0.1, 0.4, len(voice))
    tracked = np.median(noise_through_pauses(np.abs(stft.forward(voice + rising)) ** 2), axis=1)[50:-50] ** 0.5
    np.testing.assert_allclose(tracked, np.geomspace(0.1, 0.4, len(tracked) + 100)[50:-50], rtol=0.25)
    assert noise_in_pauses(voice + noise, 16_000) == pytest.approx(0.16 / 1.16, rel=0.4)
    assert not noise_in_pauses(noise, 16_000)


def test_the_gain_is_ephraim_and_malah_s():
    ratios, last = np.geomspace(0.01, 100, 50), np.geomspace(30, 0.1, 50)
    wiener = 1 - 1 / (1 + 0.96 * last + 0.04 * np.maximum(ratios - 1, 0))
    exact = np.minimum(wiener * np.exp(special.exp1(wiener * ratios) / 2), 1)
    np.testing.assert_allclose(log_spectral_gain(ratios[None], last)[0], exact, rtol=0.01)


def test_the_stream_is_nearly_as_good():
    voice, noise = scene()
    cleaned = sw.Denoiser.fit((voice + noise)[:4096] + 100, 16_000, kind="speech").whole(voice + noise + 100) - 100
    assert snr(voice, cleaned) > 12 and cleaned[-8000:].std() < noise[-8000:].std() / 3


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.integers(0, 3000), max_size=6))
def test_neither_blocks_nor_saving_change_the_stream(tmp_path_factory, cuts):
    x = sum(scene(8000, 1))[:3000]
    x[500:900], x[1500] = 0, np.nan
    live, parts, path = SpeechStream(x[1600:], 8000), [], tmp_path_factory.mktemp("state") / "live.npz"
    for block in np.split(x, sorted(cuts)):
        parts.append(live.process(block))
        live.save(path)
        live = sw.load(path)
    np.testing.assert_allclose(np.concatenate(parts), SpeechStream(x[1600:], 8000).process(x), atol=1e-9)
