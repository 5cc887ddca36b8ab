import numpy as np
import pytest

import stillwave as sw
from stillwave.metrics import snr

CLEAN = sw.signals.ecg(40)


@pytest.mark.parametrize(
    ("kind", "gain", "offset"), [("white", 1e-12, 0), ("correlated", 100, 1e6), ("impulsive", 1, 0)]
)
def test_it_is_within_about_a_decibel_of_denoise(kind, gain, offset):
    x = gain * sw.signals.add_noise(CLEAN, 5, kind) + offset
    spikes = kind == "impulsive"
    stream = sw.Denoiser.fit(x[:7000], 360, spikes=spikes)
    live, whole = (((y - offset) / gain)[7000:] for y in (stream.whole(x), sw.denoise(x, spikes=spikes).signal))
    assert stream.latency <= 1024
    # Seeing only a window, the stream may miss a spike that falls on a QRS complex.
    assert snr(CLEAN[7000:], live) > snr(CLEAN[7000:], whole) - (1.8 if spikes else 1.2)


def test_spikes_pass_untouched_unless_they_are_to_go(tmp_path):
    x, places = sw.signals.add_noise(CLEAN[:6000], 15), np.arange(300, 5900, 457)
    x[places] += 5
    kept, others = sw.Denoiser.fit(x[:3000]).whole(x), ~np.isin(np.arange(6000), places)
    np.testing.assert_array_equal(kept[places], x[places])
    assert snr(CLEAN[:6000][others], kept[others]) > 20
    sw.Denoiser.fit(x[:3000], spikes=True).save(tmp_path / "state")
    assert snr(CLEAN[:6000], sw.load(tmp_path / "state").whole(x)) > 20


def test_a_faint_burst_that_was_never_learned_is_kept():
    at, shares = np.arange(6000), []
    for seed in range(6):
        burst = np.exp(-0.5 * ((at - 3500 - 150 * seed) / 30) ** 2) * np.sin((1 + seed / 4) * at)
        x = 20 * CLEAN[:6000] + 11 * burst / np.linalg.norm(burst) + sw.signals.noise(6000, seed=seed)
        shares.append(1 - (x - sw.Denoiser.fit(x[:3000]).whole(x)) @ burst / np.linalg.norm(burst) / 11)
    assert np.mean(shares) > 0.8


def test_the_first_samples_are_cleaned_too():
    tone = np.sin(np.arange(1500) / 25)
    x = tone + 0.3 * sw.signals.noise(1500)
    assert np.std((sw.Denoiser.fit(x[:1200]).whole(x) - tone)[:800]) < 0.1


def test_noise_that_swells_from_the_first_sample_is_followed():
    at = np.arange(6000)
    clean, level = np.sin(at / 25), 0.03 * 20 ** (at % 1500 / 1500)
    x = clean + level * sw.signals.noise(6000)
    y = sw.Denoiser.fit(x, latency=256).whole(x)
    assert snr(clean[1100:1450], y[1100:1450]) > snr(clean[1100:1450], x[1100:1450]) + 8


def test_it_goes_on_learning_when_the_noise_grows():
    x = sw.signals.add_noise(CLEAN, 0)
    y = sw.Denoiser.fit(sw.signals.add_noise(CLEAN[:2000], 25), latency=701).whole(x)
    assert snr(CLEAN[9000:], y[9000:]) > 10


@pytest.mark.parametrize("latency", [1024, 300])
@pytest.mark.parametrize("kind", ["faint and broad", "bits"])
def test_a_new_signal_under_the_old_noise_is_let_through_and_then_cleaned(kind, latency):
    rng = np.random.default_rng(0)
    faint = 0.02 * np.convolve(rng.standard_normal(6000), np.hanning(30), "same")
    later = faint if kind == "faint and broad" else np.repeat(rng.integers(2, size=1500), 4) / 2
    noisy = sw.signals.add_noise(later, 25)
    first = sw.signals.add_noise(CLEAN[:4000], 0)
    y = sw.Denoiser.fit(first, latency=latency).whole(np.r_[first, noisy])[len(first) :]
    assert min(snr(later[at : at + 1000], y[at : at + 1000]) for at in range(1000, 6000, 1000)) > 23
    assert snr(later[4000:], y[4000:]) > (28 if kind == "faint and broad" else 24)


def test_a_stream_saved_while_it_lets_the_input_through_goes_on_exactly(tmp_path):
    x = np.r_[sw.signals.add_noise(CLEAN[:2000], 0), sw.signals.add_noise(CLEAN[:5000], 30)]
    stream = sw.Denoiser.fit(x[:2000])
    passed = stream.process(x[:4000])
    np.testing.assert_array_equal(passed[-500:], x[4000 - 1524 : 4000 - 1024])
    stream.save(tmp_path / "state")
    np.testing.assert_array_equal(sw.Denoiser.load(tmp_path / "state").whole(x[4000:]), stream.whole(x[4000:]))


def test_a_clean_signal_and_a_dropout_come_through():
    x = CLEAN[:9000].copy()
    x[2000:8000] = 0.25
    assert snr(x, sw.Denoiser.fit(CLEAN[:3000]).whole(x)) > 35


def test_a_stream_saved_after_it_has_learned_more_goes_on_exactly(tmp_path):
    x = sw.signals.add_noise(CLEAN[:6000], 5)
    stream = sw.Denoiser.fit(x[:1000])
    stream.process(x[:4500])
    stream.save(tmp_path / "state")
    np.testing.assert_array_equal(sw.Denoiser.load(tmp_path / "state").whole(x[4500:]), stream.whole(x[4500:]))


@pytest.mark.parametrize(
    "first", [np.ones(5000), CLEAN[:100], np.full(999, np.nan), np.array([CLEAN, CLEAN]), 1j * CLEAN]
)
def test_a_first_stretch_that_teaches_nothing_is_refused(first):
    with pytest.raises(sw.InputError, match="first_stretch"):
        sw.Denoiser.fit(first)
