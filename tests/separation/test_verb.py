"""What `separate` promises whatever the method: containers, awkward input, refusals, and the result."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import stillwave as sw
from stillwave.core.parallel import limit_threads
from stillwave.metrics import match
from stillwave.separation import METHODS


@pytest.fixture(scope="module")
def truth(make):
    return np.vstack([make.sources("waves", 2, 4000), make.sources("laplace", 1, 4000)])


@pytest.fixture(scope="module")
def x(make, truth):
    return make.matrix(3) @ truth


@pytest.mark.parametrize("name", METHODS)
def test_every_method_keeps_the_contract(make, name):
    method = METHODS.build(name, **({"steps": 20} if "misep" in name else {}))
    given_x = make.saturated(make.sources("uniform", 2, 1200)) * [[1e-9], [1e3]] + [[0], [1e6]]
    given_x[0, 100:110] = np.nan
    before = given_x.copy()
    result = sw.separate(given_x, 100, method=method)
    with limit_threads(1):
        np.testing.assert_array_equal(sw.separate(given_x, 100, method=method).sources, result.sources)
    np.testing.assert_array_equal(given_x, before)
    np.testing.assert_array_equal(np.isnan(result.sources), np.tile(np.isnan(given_x[0]), (2, 1)))
    np.testing.assert_allclose(np.nanstd(result.sources, axis=1), 1, atol=0.1)
    np.testing.assert_array_equal(result.transform(given_x), result.sources)
    np.testing.assert_array_equal(result.without([]), given_x)
    np.testing.assert_array_equal(np.isnan(result.without(0)), np.isnan(given_x))
    assert (np.nanstd(result.without([0, 1]), axis=1) < 0.05 * np.nanstd(given_x, axis=1)).all()
    assert ((result.reliability >= 0) & (result.reliability <= 1)).all()
    assert result.method in METHODS and result.fs == 100
    assert json.loads(json.dumps(result.settings))["sources"] == 2


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.integers(-200, 200), min_size=3, max_size=3), st.floats(-1e6, 1e6), st.permutations(range(3)))
def test_sources_do_not_depend_on_units_offset_or_channel_order(x, powers, offset, order):
    changed = ((x + offset) * 10.0 ** np.array(powers)[:, None])[order]
    agreement = np.mean(sw.separate(changed).sources * sw.separate(x).sources, axis=1)
    np.testing.assert_allclose(agreement, 1, atol=1e-3)


def test_the_strongest_source_is_first_and_peaks_point_up(make):
    beats, tone = sw.signals.ecg(20), np.sin(np.arange(7200) / 5)
    found = sw.separate(np.array([[-1, 3], [-1, 1]]) @ [beats, tone]).sources
    assert sw.metrics.correlation(found[0], tone) > 0.99 and sw.metrics.correlation(found[1], beats) > 0.99


def test_mixing_and_without_match_the_planted_matrix(make, truth, x):
    result, planted = sw.separate(x + 7), make.matrix(3)
    index = np.abs(result.sources @ truth[1]).argmax()
    np.testing.assert_allclose(np.abs(result.mixing[:, index]), np.abs(planted[:, 1]), atol=0.03)
    assert np.std(result.without(index) - 7 - planted[:, [0, 2]] @ truth[[0, 2]]) < 0.03
    np.testing.assert_allclose(result.mixing @ result.sources, x, atol=1e-3)


def test_new_samples_go_through_the_same_map(truth, x):
    result = sw.separate(x[:, :2000])
    assert match(truth[:, 2000:], result.transform(x[:, 2000:].T, axis=0)) > 0.998
    np.testing.assert_allclose(result.without([-1], x)[:, :2000], result.without([2]), atol=1e-9)


def test_containers_come_back_in_kind(x):
    frame = pd.DataFrame(x.T.copy(), columns=list("abc"), index=np.arange(4000) / 10).assign(label="text")
    result, expected = sw.separate(frame), sw.separate(x).without(1)
    frame["a"] = 0.0
    rebuilt = pickle.loads(pickle.dumps(result)).without(1)
    assert rebuilt.index.equals(frame.index) and (rebuilt["label"] == "text").all()
    np.testing.assert_allclose(rebuilt[list("abc")].T, expected)
    recording = sw.Recording([sw.Channel(name, row, 250.0, "uV") for name, row in zip("abc", x, strict=True)])
    assert sw.separate(recording).fs == 250 and sw.separate(recording).without(1).channels[2].unit == "uV"
    np.testing.assert_allclose(sw.separate(x.T, axis=0).without(1), expected.T)
    single = sw.separate(x.astype(np.float32))
    assert single.sources.dtype == single.without(0).dtype == np.float32
    with pytest.raises(sw.InputError, match="order a, b, c"):
        result.transform(frame[list("bac")])


@pytest.mark.parametrize(
    ("extra", "note"),
    [(lambda x: x[0] - x[1], "only 3"), (lambda x: 0 * x[0], "Constant"), (lambda x: np.nan * x[0], "empty")],
)
def test_a_channel_that_adds_nothing_adds_no_source(truth, x, extra, note):
    wider = np.vstack([x, extra(x)])
    result = sw.separate(wider)
    assert len(result.sources) == 3 and match(truth, result.sources) > 0.999 and note in " ".join(result.notes)
    np.testing.assert_allclose(result.without(0)[3], extra(result.without(0)), atol=1e-9)


def test_fewer_sources_than_channels(make, truth):
    x = make.linear(np.vstack([truth, np.zeros((2, 4000))]))
    result = sw.separate(x, sources=3)
    assert len(result.sources) == 3 and match(truth, result.sources) > 0.999
    assert np.sort(sw.separate(x).reliability).round().tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("size", [8, 300, 1e9])
def test_spikes_do_not_steer_the_fit(truth, x, size):
    hit = np.random.default_rng(0).random(x.shape) < 0.002
    calm = ~hit.any(axis=0)
    assert match(truth[:, calm], sw.separate(x + size * hit).sources[:, calm]) > 0.998


def test_a_huge_spike_beside_a_loud_sample_does_not_steer_the_fit(truth, x):
    spiked, at = x.copy(), 1000
    spiked[0, [at, at + 2]] += np.array([300, 5]) * x[0].std()
    calm = np.abs(np.arange(x.shape[1]) - at) > 2
    assert match(truth[:, calm], sw.separate(spiked).sources[:, calm]) > 0.998


def test_a_train_of_impulses_is_still_a_source(make, truth):
    clicks = np.vstack([truth[:2], 10.0 * (np.random.default_rng(0).random(4000) < 0.01)])
    assert match(clicks, sw.separate(make.linear(clicks)).sources) > 0.999


def test_sources_that_are_nothing_but_impulses_are_found(make):
    trains = make.sources("gaussian", 2, 8000) * (np.random.default_rng(1).random((2, 8000)) < 0.01)
    result = sw.separate(make.linear(trains) + 1e-3 * make.sources("gaussian", 2, 8000, seed=5))
    assert result.ok and match(trains, result.sources) > 0.999


@pytest.mark.parametrize("floor", [0, 1e-3])
def test_a_long_silence_is_left_out(truth, x, floor):
    quiet = floor * np.random.default_rng(0).standard_normal((3, 40_000))
    result = sw.separate(np.c_[quiet, x])
    assert match(truth, result.sources[:, 40_000:]) > 0.999 and "silences" in result.notes[-1]


def test_clipped_samples_are_left_out(truth, x):
    rail = np.quantile(np.abs(x), 0.97)
    result, inside = sw.separate(np.clip(x, -rail, rail)), (np.abs(x) < rail).all(axis=0)
    assert match(truth[:, inside], result.sources[:, inside]) > 0.998 and "clipped" in result.notes[-1]


def test_a_gap_in_one_channel_does_not_spoil_the_others(x):
    wider = np.vstack([x, x[0] + x[1]])
    holed = wider.copy()
    holed[0, 1000:1500] = np.nan
    np.testing.assert_allclose(sw.separate(holed).without(0)[1:], sw.separate(wider).without(0)[1:], atol=0.1)


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda x: sw.separate(x[0]), "use denoise"),
        (lambda x: sw.separate(x[:, :5]), "longer record"),
        (lambda x: sw.separate(x.T), "axis=0"),
        (lambda x: sw.separate(x * 1j), "imaginary"),
        (lambda x: sw.separate([x[0], 2 * x[0]]), "copies"),
        (lambda x: sw.separate(0 * x), "constant"),
        (lambda x: sw.separate(np.where(np.arange(4000) > [[4000], [9], [4000]], np.nan, x)), "leave out channel 1"),
        (lambda x: sw.separate(np.zeros((600, 700))), "at most 512"),
        (lambda x: sw.separate(x, sources=4), "from 2 to 3"),
        (lambda x: sw.separate([x[0], x[1], x[0]], sources=3), "at most 2"),
        (lambda x: sw.separate(x, method="pca"), "choose one of"),
        (lambda x: sw.separate(x, method=sw.separation.Linear), "an object of such a method"),
        (lambda x: sw.separate(x[:, :200], method="nonlinear"), "needs 300"),
        (lambda x: sw.separate(np.random.default_rng(0).random((9, 999)), method="nonlinear"), "at most 8"),
        (lambda x: sw.separate(x, method=sw.separation.Convolutive(frame=4096)), "shorter frame"),
        (lambda x: sw.separate(x, method=sw.separation.EMISEP(rate=1e3)), "smaller rate"),
        (lambda x: sw.separate(x).without([3]), "from -3 to 2"),
        (lambda x: sw.separate(x).transform(x[:2]), "give the 3"),
    ],
)
def test_refusals_give_the_remedy(x, call, remedy):
    with pytest.raises(sw.InputError, match=remedy):
        call(x)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(50, 500), st.sampled_from(["auto", "sobi", "convolutive"]))
def test_odd_short_records_give_finite_sources_or_a_refusal(seed, count, n, method):
    rng = np.random.default_rng(seed)
    shapes = [rng.standard_cauchy(n), rng.random(n) < 0.03, np.arange(n), rng.integers(0, 2, n), np.arange(n) > n // 2]
    x = np.array(shapes, float)[rng.permutation(5)[:count]]
    try:
        result = sw.separate(x if seed % 2 else rng.standard_normal((count, count)) @ x, method=method)
    except sw.InputError:
        return
    assert all(np.isfinite(part).all() for part in (result.sources, result.reliability, result.without(0)))


@pytest.mark.parametrize(("drift", "hum"), [(30, 0), (0, 10), (30, 10)])
def test_drift_and_hum_go_into_no_source_and_stay_in_the_channels(make, truth, x, drift, hum):
    t, phases = np.arange(4000), np.array([[0], [2], [3.5]])
    added = drift * np.sin(t / [[900], [1300], [2100]] + phases) + hum * np.sin(2 * np.pi * t / 5 + phases)
    result = sw.separate(x + added, 250, method="linear")
    assert result.ok and match(truth, result.sources) > 0.99
    assert ("drift" in result.notes[-1], "hum" in result.notes[-1]) == (bool(drift), bool(hum))
    assert np.std(result.without([0, 1, 2]) - added) < 0.2 * np.std(x)
    np.testing.assert_array_equal(result.transform(x + added), result.sources)


@pytest.mark.parametrize("n", [5000, 8000])
def test_slow_waves_and_hum_that_are_sources_are_kept(make, n):
    t = np.arange(n)
    slow = np.array([np.sin(t / 150), np.sin(t / 97), np.sin(2 * np.pi * t / 5), make.sources("laplace", 1, n)[0]])
    assert match(slow, sw.separate(make.linear(slow), 250, method="linear").sources) > 0.99


def test_the_slow_part_of_a_smooth_source_is_no_drift(make):
    smooth = signal.lfilter([1], [1, -0.95], make.sources("laplace", 3, 5000))
    assert match(smooth, sw.separate(make.linear(smooth)).sources) > 0.998


def test_codes_for_no_reading_come_back(x):
    coded = x.copy()
    coded[0, 500:510] = -9999
    result = sw.separate(coded)
    assert (result.without(0)[0, 500:510] == -9999).all() and [event.text for event in result.events] == ["no reading"]


def test_a_long_record_gets_no_better_verdict_than_it_deserves(make):
    plain = make.sources("laplace", 3, 20_000)
    result = sw.separate(make.linear(plain), method="linear")
    assert match(plain, result.sources) > 0.9995 and result.reliability.min() > 0.97
    walks, late = (
        np.cumsum(plain, axis=1),
        np.array([plain[0] + np.roll(plain[1], 9), np.roll(plain[0], 14) - plain[1]]),
    )
    for hopeless in (make.linear(make.sources("gaussian", 3, 20_000)), make.linear(walks), late):
        assert sw.separate(hopeless, method="linear").reliability.min() < 0.8
