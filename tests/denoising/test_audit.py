"""What is removed must be noise, and no record may come out worse. The cases are drawn at random."""

import numpy as np
import pytest
from scipy import fft, signal

import stillwave as sw
from stillwave import signals
from stillwave.denoising.audit import FALSE_ALARMS, lost_signal
from stillwave.denoising.audit.bands import lost_in_bands
from stillwave.metrics import snr

AT = np.arange(3000)


def between(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def bell(t, width):
    return np.exp(-0.5 * (t / width) ** 2)


def ringing(t, length, turn):
    return (t >= 0) * np.exp(-np.abs(t) / length) * np.sin(turn * t)


# Each is given the time from a random moment.
FEATURES = {
    "peak": lambda r, t: bell(t, between(r, 0.4, 60)),
    "plateau": lambda r, t: 1.0 * (np.abs(t) < between(r, 2, 100)),
    "doublet": lambda r, t: t * bell(t, between(r, 1, 60)),
    "burst": lambda r, t: bell(t, between(r, 10, 200)) * np.sin(r.uniform(0.3, 2.8) * t),
    "chirp": lambda r, t: bell(t, 100) * np.sin(r.uniform(0.8, 2.2) * t + r.uniform(-2e-4, 2e-4) * t**2),
    "ringing": lambda r, t: ringing(t, between(r, 10, 200), r.uniform(0.3, 2.5)),
    "tone": lambda r, t: np.sin(r.uniform(0.1, 3) * t),
    "transits": lambda r, t: 1.0 * (t % r.uniform(60, 400) < r.uniform(4, 10)),
    "alternation": lambda r, t: bell(t % (period := r.uniform(60, 200)) - period / 2, 4) * (-1) ** (t // period),
    "saw teeth": lambda r, t: t / between(r, 10, 300) % 1,
    "knocks": lambda r, t: ringing(t % r.uniform(200, 300), 10, r.uniform(1.8, 2.5)),
}


def planted(name, rng, sigmas):
    feature = FEATURES[name](rng, AT - rng.integers(600, 2400))
    return sigmas * (feature - feature.mean()) / np.linalg.norm(feature - feature.mean())


def share(found, feature):
    return found @ feature / (feature @ feature)


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_that_was_removed_whole_is_found_at_its_size(name):
    rng = np.random.default_rng(0)
    features = np.array([planted(name, rng, 12) for _ in range(8)])
    found = lost_signal(features + rng.standard_normal(features.shape))
    assert 0.75 < np.mean(list(map(share, found, features))) < 1.15


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_planted_on_an_ecg_stays(name):
    rng, ground = np.random.default_rng(1), 25 * signals.ecg(10)[: len(AT)]
    features = np.array([planted(name, rng, 12) for _ in range(4)])
    removed = sw.denoise(ground + features + rng.standard_normal(features.shape)).removed
    left = np.array(list(map(share, removed, features)))
    assert left.mean() < 0.4
    assert 12 * left.max() < 8


def test_a_lone_peak_is_not_taken_for_a_train():
    rng = np.random.default_rng(0)
    peaks = bell(AT - rng.integers(300, 2700, (30, 1)), 6)
    peaks *= 11 / np.linalg.norm(peaks[0])
    found = lost_signal(peaks + rng.standard_normal(peaks.shape))
    assert min(map(share, found, peaks)) > 0.7
    assert np.mean(np.abs(found[peaks < 1e-3]) > 0.01) < 0.2


@pytest.mark.parametrize(
    "shape",
    [
        np.sin(2 * AT + 2 * np.sin(AT / 50)),
        (1 + np.sin(AT / 40)) * np.sin(2.3 * AT),
        bell(AT - 1500, 200) * np.sin(2 * AT + 3e-4 * (AT - 1500) ** 2),
    ],
    ids=["frequency modulated", "amplitude modulated", "sweep"],
)
def test_a_faint_feature_in_a_band_of_its_own_keeps_its_size(shape):
    rng, feature = np.random.default_rng(0), 12 * shape / np.linalg.norm(shape)
    removed = sw.denoise(5 * np.sin(AT / 30) + feature + rng.standard_normal((8, len(AT)))).removed
    assert abs(share(removed.mean(axis=0), feature)) < 0.3


def test_a_band_that_was_halved_is_made_whole_and_a_strong_one_is_left():
    faint, strong = bell(AT - 900, 50) * np.sin(2 * AT), 20 * bell(AT - 2000, 80) * np.sin(AT / 2)
    kept = np.array([faint + strong, strong])
    np.testing.assert_allclose(
        lost_in_bands(np.array([faint + strong / 200, strong / 200]), kept, 0.05), [faint, 0 * AT], atol=0.01
    )


@pytest.mark.parametrize(("n", "count", "law"), [(200, 400, "normal"), (4000, 100, "normal"), (4000, 100, "laplace")])
def test_noise_alone_seldom_raises_an_alarm(n, count, law):
    noise = getattr(np.random.default_rng(0), law)(size=(count, n))
    assert lost_signal(noise / noise.std()).any(axis=1).mean() < 3 * FALSE_ALARMS


def test_rows_are_searched_each_by_itself():
    rng = np.random.default_rng(0)
    rows = np.array([planted(name, rng, 10) for name in FEATURES]) + rng.standard_normal((len(FEATURES), len(AT)))
    np.testing.assert_allclose(lost_signal(rows), [lost_signal(row) for row in rows], atol=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_what_is_locked_to_uneven_beats_is_found(sign):
    rng = np.random.default_rng(0)
    beats = np.cumsum(rng.integers(250, 330, 60))
    wave = bell(np.arange(beats[-1] + 300)[:, None] - beats - 100, 12) @ sign ** np.arange(len(beats))
    wave *= 10 / np.linalg.norm(wave)
    assert share(lost_signal(wave + rng.standard_normal(len(wave)), beats), wave) == pytest.approx(1, abs=0.25)


def test_another_method_runs_as_asked_and_the_summary_says_what_it_lost():
    noisy, smooth = np.sin(AT / 90) + 0.1 * signals.noise(len(AT)), sw.denoising.Smooth(0.01, 3)
    burst = 0.2 * bell(AT - 1000, 50) * np.sin(AT)
    result = sw.denoise(noisy + burst, method=smooth)
    assert share(result.removed, burst) > 0.8
    assert "signal stands out" in result.summary
    assert "signal stands out" not in sw.denoise(noisy, method=smooth).summary


SIGNALS = {
    "walk": lambda r, t: np.cumsum(r.standard_normal(len(t))),
    "its integral": lambda r, t: np.cumsum(np.cumsum(r.standard_normal(len(t)))),
    "fractional": lambda r, t: fft.idct(r.standard_normal(len(t)) * (t + 1.0) ** -r.uniform(0.8, 1.4)),
    "relaxing": lambda r, t: signal.lfilter([1], [1, -r.uniform(0.8, 0.99)], r.standard_normal(len(t))),
    "steps": lambda r, t: sum(r.normal() * (t > r.uniform(0.1, 0.9) * len(t)) for _ in range(4)),
    "peaks": lambda r, t: sum(bell(t - r.uniform(0, len(t)), between(r, 0.7, 12)) for _ in range(4)),
    "ramp": lambda r, t: t ** r.uniform(0.5, 3),
    "chirp": lambda r, t: np.sin(between(r, 0.02, 1.4) * t**2 / len(t)),
    "modulated": lambda r, t: (1 + 0.8 * np.sin(t / 20)) * np.sin(r.uniform(0.2, 2.8) * t + np.sin(t / 30)),
    "saw teeth": lambda r, t: t / between(r, 8, len(t) / 2) % 1,
}


def test_hardly_any_record_comes_out_worse():
    rng, gains = np.random.default_rng(0), []
    for draw in SIGNALS.values():
        for i in range(12):
            clean = draw(rng, np.arange(int(between(rng, 30, 1500))))
            clean = (clean - clean.min()) / clean.std() * between(rng, 10, 1e5) + 3
            noisy = signals.add_noise(clean, rng.uniform(0, 70), seed=len(gains)) if i % 4 else rng.poisson(clean)
            cleaned = sw.denoise(noisy, noise=None if i % 4 else "counts").signal
            gains.append(snr(clean, cleaned) - snr(clean, noisy))
    assert np.mean(np.array(gains) < -1) <= 0.03
    assert np.maximum(gains, 0).mean() > 5


@pytest.mark.parametrize("sums", [1, 2])
@pytest.mark.parametrize("n", [40, 200, 1500])
def test_a_walk_and_its_integral_come_back_unchanged(n, sums):
    walks = np.random.default_rng(0).standard_normal((20, n))
    for _ in range(sums):
        walks = walks.cumsum(axis=1)
    assert sw.denoise(walks).removed.any(axis=1).mean() <= 0.1


@pytest.mark.parametrize(
    ("method", "level"), [("auto", 80), ("auto", 110), ("wavelet", 110), (sw.denoising.Smooth(0.03), 80)]
)
def test_faint_noise_goes(method, level):
    wave = np.sin(AT / 40)
    noisy = signals.add_noise(wave, level)
    assert snr(wave, sw.denoise(noisy, method=method).signal) > snr(wave, noisy) + 3
