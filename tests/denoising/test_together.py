"""Channels help one another, and keep what is their own."""

from functools import partial

import numpy as np
import pytest
from scipy.signal import lfilter

import stillwave as sw
from stillwave import signals
from stillwave.denoising.together import share_a_signal
from stillwave.metrics import snr

N = 3000
ECG = signals.ecg(N / 250, 250)
ECG = (ECG - ECG.mean()) / ECG.std()
GAINS = np.random.default_rng(0).uniform(0.5, 1.5, (8, 1))
together = partial(sw.denoise, together=True)


def noisy(clean, deviation=1.0, seed=1):
    return clean + deviation * np.random.default_rng(seed).standard_normal(clean.shape)


def gain(clean, x):
    return snr(clean, together(x).signal) - snr(clean, sw.denoise(x).signal)


def share(output, part):
    return output @ part / (part @ part)


def test_eight_sensors_gain_most_of_their_nine_decibels():
    result = together(noisy(GAINS * ECG))
    assert any("share 1 component;" in note for note in result.notes)
    assert gain(GAINS * ECG, noisy(GAINS * ECG)) > 5.5


def test_units_offsets_and_noise_levels_may_differ():
    x = noisy(GAINS * ECG, np.geomspace(0.3, 3, 8)[:, None])
    units, offsets = np.geomspace(1e-9, 1e6, 8)[:, None], np.arange(8)[:, None]
    plain = together(x).signal
    assert snr(plain, together((x + offsets) * units).signal / units - offsets) > 35
    assert snr(GAINS[-1] * ECG, plain[-1]) > 18


def test_delays_are_found_and_kept():
    delays = [0, 17, 5, 40, 23, 9]
    clean = np.array([ECG[40 - delay :][: N - 40] for delay in delays])
    result = together(noisy(clean))
    assert [channel["delay"] for channel in result.settings["channels"].values()] == delays
    assert gain(clean, noisy(clean)) > 4


def test_gaps_in_some_rows_stay_gaps_and_spoil_no_other():
    losses = []
    for seed in (1, 2, 3):
        x = noisy(GAINS * ECG, seed=seed)
        whole = together(x).signal
        x[0, 500:1200] = x[1, 1000:1500] = x[:, 2000:2010] = np.nan
        cleaned = together(x).signal
        assert np.array_equal(np.isnan(cleaned), np.isnan(x))
        losses.append(snr(GAINS * ECG, whole) - snr(GAINS * ECG, cleaned))
    assert np.mean(losses) < 1.2


def test_gaps_in_all_rows_at_once_leave_the_gain():
    x = noisy(GAINS * ECG, 2)
    x[:, np.arange(N) % 200 < 50] = np.nan
    assert gain(GAINS * ECG, x) > 5


def test_unrelated_channels_get_what_they_would_alone():
    clean = np.array([row / row.std() for row in (ECG, signals.doppler(N), signals.blocks(N), signals.heavisine(N))])
    x = noisy(clean, 0.5)
    np.testing.assert_array_equal(together(x).signal, sw.denoise(x).signal)
    assert any("Cleaned alone in spite of together" in note for note in together(x).notes)


@pytest.mark.parametrize("sources", [1, 8])
@pytest.mark.parametrize("shape", ["bump", "tone"])
def test_what_one_channel_has_stays_there(sources, shape):
    rng, at = np.random.default_rng(2), np.arange(N)
    mixed = rng.normal(size=(8, sources)) * 0.4 ** np.arange(sources)
    x = noisy(3 * mixed @ [np.roll(ECG, 37 * k * k) for k in range(sources)])
    own = 5 * np.exp(-0.5 * ((at - 1400) / 6) ** 2) if shape == "bump" else 0.35 * np.sin(2.1 * at)
    change = together(x + np.outer(np.arange(8) == 3, own)).signal - together(x).signal
    assert share(change[3], own) > 0.75
    assert max(abs(share(row, own)) for row in np.delete(change, 3, 0)) < 0.1


def test_trials_keep_their_size_and_latency():
    rng = np.random.default_rng(3)
    sizes, latencies, at = rng.normal(10, 2, 40), rng.normal(100, 3, 40), np.arange(300)
    cleaned = together(noisy(sizes[:, None] * np.exp(-(((at - latencies[:, None]) / 15) ** 2)))).signal
    assert np.polyfit(sizes, cleaned.max(axis=1), 1)[0] == pytest.approx(1, abs=0.1)
    centroids = cleaned[:, 60:140] @ at[60:140] / cleaned[:, 60:140].sum(axis=1)
    assert np.polyfit(latencies, centroids, 1)[0] == pytest.approx(1, abs=0.15)


def test_more_spectra_than_points_need_the_axis():
    rng, at = np.random.default_rng(4), np.arange(200)
    clean = rng.uniform(0, 6, (300, 2)) @ [1 / (1 + ((at - centre) / 5) ** 2) for centre in (60, 130)]
    with pytest.raises(sw.InputError, match="axis=-1"):
        together(noisy(clean))
    assert np.std(together(noisy(clean).T, axis=0).signal.T - clean) < 0.17


def test_noise_that_the_channels_share_goes_too():
    common = np.random.default_rng(5).standard_normal(N)
    assert snr(GAINS * ECG, together(noisy(GAINS * ECG, 0.3) + common).signal) > 9
    twice = np.array([ECG, ECG])
    draws = np.random.default_rng(5).standard_normal((3, N))  # one false alarm of the audit may move a single draw
    assert np.median([gain(twice, twice + draw) for draw in draws]) == pytest.approx(0, abs=0.3)


def test_clean_channels_and_noise_alone_come_back():
    assert snr(GAINS * ECG, together(GAINS * ECG).signal) > 50
    assert not together(noisy(np.zeros((6, N)))).ok


@pytest.mark.parametrize("rows", [slice(None), slice(2, 3)], ids=["all", "one"])
def test_a_flat_stretch_stays_as_it_is(rows):
    x = noisy(GAINS * ECG)
    x[rows, 1000:1200] = 3
    result = together(x)
    assert any("share" in note for note in result.notes)
    np.testing.assert_allclose(result.signal[rows, 1000:1200], 3, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, N), (1000, 200), (30, 50_000)])
def test_a_glance_tells_whether_rows_share_a_signal(shape):
    own = lfilter([1], [1, -0.5], np.random.default_rng(6).standard_normal(shape))
    shared = 1e-20 * noisy(np.broadcast_to(np.resize(ECG, shape[1]), shape), 0.5)
    shared[0, 20:30] = np.nan
    assert share_a_signal(list(shared))
    assert not share_a_signal(list(noisy(own, 0.5)))
    assert not share_a_signal(list(np.ones(shape)))


@pytest.mark.parametrize(
    ("sizes", "sigmas"),
    [(np.arange(60.0), 12), (np.arange(24) == 7, 10), (np.arange(40) % 2, 20)],
    ids=["a trend", "an odd row", "two conditions"],
)
def test_a_difference_between_rows_is_kept_whole(sizes, sigmas):
    at = np.arange(400)
    response, late = (np.exp(-0.5 * ((at - centre) / 12) ** 2) for centre in (120, 280))
    difference = np.outer(sizes - np.mean(sizes), late)
    difference *= sigmas / np.linalg.norm(difference)
    removed = together(noisy(50 * response + 2 * late + difference)).removed
    assert abs(share(removed.ravel(), difference.ravel())) < 0.2


def test_the_order_of_the_rows_does_not_matter():
    x = noisy(np.linspace(2, 3, 300)[:, None] * ECG[:300])
    order = np.random.default_rng(7).permutation(len(x))
    np.testing.assert_allclose(together(x[order]).signal, together(x).signal[order], atol=1e-5)


def test_steps_at_different_times_are_no_worse_than_alone():
    clean = 1.0 * (np.arange(400) > np.random.default_rng(8).normal(200, 10, (16, 1)))
    assert gain(clean, noisy(clean, 0.1)) > -0.1
