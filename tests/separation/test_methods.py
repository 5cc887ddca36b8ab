"""Each method on planted sources, and what `auto` and the verdict make of them."""

import numpy as np
import pytest
from scipy import signal
from sklearn.decomposition import FastICA

import stillwave as sw
from stillwave.metrics import match


def fast_ica(x):
    return FastICA(random_state=0).fit_transform(x.T).T


@pytest.mark.parametrize(("kind", "share"), [("uniform", 0.2), ("laplace", 1), ("waves", 0.5)])
def test_learned_densities_beat_a_fixed_one(make, kind, share):
    errors = []
    for seed in range(6):
        truth = make.sources(kind, 3, 2000 + 99 * seed, seed)
        x = make.linear(truth, seed)
        errors.append([1 - match(truth, found) for found in (sw.separate(x, method="linear").sources, fast_ica(x))])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < share * theirs


def test_a_long_wide_record_is_fitted_on_all_its_samples(make):
    truth = make.sources("laplace", 12, 60_000)
    x = np.random.default_rng(0).standard_normal((12, 12)) @ truth
    assert match(truth, sw.separate(x).sources) >= match(truth, fast_ica(x))


@pytest.mark.parametrize("kind", ["uniform", "laplace", "waves"])
@pytest.mark.parametrize("count", [2, 3])
def test_saturation_is_undone_only_where_there_is_some(make, kind, count):
    truth = make.sources(kind, count)
    bent, straight = sw.separate(make.saturated(truth)), sw.separate(make.linear(truth), method="nonlinear")
    assert bent.method == "nonlinear" and bent.ok and match(truth, bent.sources) > 0.99
    assert straight.settings["model"] == "linear" and match(truth, straight.sources) > 0.995


def test_saturation_need_not_be_tanh(make):
    truth = make.sources("uniform")
    x = make.saturated(truth, bend=lambda u: np.arctan(2 * u + 1))
    assert match(truth, sw.separate(x, method=sw.separation.Nonlinear(force=True)).sources) > 0.99


def test_a_source_is_removed_through_the_saturation(make):
    truth, inner, outer = make.sources("uniform", 3, 6000), make.matrix(3), make.matrix(3, 1)
    x, wanted = (outer @ np.tanh(inner[:, :kept] @ truth[:kept]) for kept in (3, 2))
    result = sw.separate(x)
    rebuilt = result.without(np.abs(result.sources @ truth[2]).argmax())
    assert sw.metrics.snr(wanted, rebuilt) > 25


@pytest.mark.parametrize("ratio", [2.003, 2.5, 3.001])
def test_rhythms_that_lock_are_not_taken_for_saturation(make, ratio):
    phase = np.arange(2000) / 13.7
    truth = np.array([np.sin(ratio * phase + 1), signal.sawtooth(phase)])
    result = sw.separate(make.linear(truth))
    assert result.method != "nonlinear" and match(truth, result.sources) > 0.98


@pytest.mark.parametrize("method", ["auto", "sobi"])
def test_gaussian_sources_are_told_apart_by_their_spectra(make, method):
    truth = make.sources("coloured", 3, 5000)
    result = sw.separate(make.linear(truth), method=method)
    assert result.method == "sobi" and result.reliability.min() > 0.95 and match(truth, result.sources) > 0.998


def test_drifting_sources_are_told_apart_by_their_steps(make):
    truth = np.cumsum(make.sources("uniform", 3, 5000), axis=1)
    result = sw.separate(make.matrix(3) @ truth)
    assert result.ok and match(truth, result.sources) > 0.999


def test_echoes_are_separated_by_filters(make):
    images = make.echoing(make.sources("syllables", 2, 80_000))
    x = images.sum(axis=0)
    result = sw.separate(x, 8000)
    assert result.method == "convolutive" and result.ok and match(images[:, 0], result.sources) > 0.98
    assert max(sw.metrics.snr(image, result.without(0)) for image in images) > 15
    instantaneous = sw.separate(x, 8000, method="linear")
    assert not instantaneous.ok and "remain dependent" in instantaneous.notes[0]


@pytest.mark.parametrize("method", ["auto", "linear", "sobi", "nonlinear", "convolutive"])
@pytest.mark.parametrize("pole", [0, 0.95])
def test_gaussian_sources_of_one_spectrum_cannot_be_separated(make, method, pole):
    x = make.linear(signal.lfilter([1], [1, -pole], make.sources("gaussian", 3, 5000)))
    result = sw.separate(x, method=method)
    assert not result.ok and result.reliability.max() < 0.1 and "cannot be told apart" in result.notes[0]


def test_sources_that_cannot_be_made_independent_are_reported():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 3000)
    result = sw.separate([np.cos(angle), np.sin(angle)])
    assert not result.ok and "remain dependent" in " ".join(result.notes)


def test_reliability_singles_out_the_source_that_was_found(make):
    truth = np.vstack([make.sources("gaussian", 2), make.sources("uniform", 1)])
    result = sw.separate(make.linear(truth))
    found = np.abs(result.sources @ truth[2]).argmax()
    assert result.ok and result.reliability[found] > 0.95 and np.delete(result.reliability, found).max() < 0.1


@pytest.mark.parametrize(
    ("method", "outer", "least"),
    [
        ("emisep", [[0.9, 0.4], [0.3, 0.8]], 0.9269),
        ("emisep2", [[0.9, 0.4], [0.3, 0.8]], 0.9649),
        ("misep", np.eye(2), 0.98),
    ],
)
def test_the_published_correlations_are_reached(method, outer, least):
    t = np.arange(1000) / 1000
    truth = np.array([np.sin(2 * np.pi * 13 * t), signal.sawtooth(2 * np.pi * 31 * t)])
    x = outer @ np.tanh([[1.6, 1.2], [-1.1, 1.7]] @ truth)
    assert match(truth, fast_ica(x)) < 0.9
    assert match(truth, sw.separate(x, method=method).sources) >= least
