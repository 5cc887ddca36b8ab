"""The parts of `separate` against finite differences, closed forms and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from stillwave.separation import EMISEP, EMISEP2, MISEP, bfgs, box, scores, spectra
from stillwave.separation.heldout import Split
from stillwave.separation.method import thinned
from stillwave.separation.network import Cascade, Stage

ARCSINH = Stage.of(np.eye(3), 0.5, 0.4, np.array([0, -1, 1.0]), logistic=False)
NETWORKS = {
    "misep": MISEP(units=3).start(3),
    "emisep": EMISEP(units=3).start(3),
    "emisep2": EMISEP2(units=3).start(3),
    "nonlinear": Cascade((ARCSINH, replace(EMISEP().start(3).layers[1], floor=0.03))),
}


@pytest.fixture(params=NETWORKS)
def network(request):
    start = NETWORKS[request.param]
    return start.with_parameters(start.parameters + np.random.default_rng(0).normal(0, 0.15, len(start.parameters)))


@pytest.fixture
def x():
    return np.random.default_rng(1).standard_normal((3, 200))


def test_gradients_match_finite_differences(network, x):
    point = network.parameters

    def slopes(x):
        nudged = [
            [network.with_parameters(point + d).likelihood(x)[0] for d in (e, -e)] for e in 1e-5 * np.eye(len(point))
        ]
        return -np.diff(nudged)[:, 0] / 2e-5

    learning = np.concatenate([[each.learns_matrix] * 9 + [True] * each.units.size for each in network.layers])
    np.testing.assert_allclose(network.likelihood(x)[1][0], slopes(x) * learning, atol=1e-6)
    np.testing.assert_allclose(network.likelihood(x, 200)[1][7], slopes(x[:, 7:8]) * learning, atol=1e-5)
    np.testing.assert_allclose(network.likelihood(x.astype(np.float32))[1], network.likelihood(x)[1], atol=1e-4)


def test_the_likelihood_is_the_log_jacobian_of_the_whole_map(network, x):
    psi = network.layers[-1]
    total = np.exp(psi.units[0]).sum(axis=1, keepdims=True)
    columns = [psi.apply(network.hidden(x + d)) - psi.apply(network.hidden(x - d)) for d in 1e-5 * np.eye(3)[..., None]]
    expected = np.linalg.slogdet((np.array(columns) / total / 2e-5).T)[1]
    np.testing.assert_allclose(network.likelihood(x)[0], expected.mean(), atol=1e-5)


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3))
def test_the_units_match_scipy(u, b):
    for logistic, exact in ((True, lambda v: special.expit(v) - 0.5), (False, np.arcsinh)):
        found = Stage.of(np.eye(1), 1, 1 / b, np.zeros(1), logistic).apply(np.array([[u]]))
        np.testing.assert_allclose(found, exact(b * u), atol=1e-11)


def test_a_layer_is_inverted(x):
    np.testing.assert_allclose(ARCSINH.invert(ARCSINH.apply(x), np.zeros_like(x)), x, atol=1e-6)


def test_bfgs_climbs_the_rosenbrock_valley():
    point, _ = bfgs.maximise(lambda p: (-optimize.rosen(p), -optimize.rosen_der(p)), -np.ones(3), np.eye(3), 300, 1e-14)
    np.testing.assert_allclose(point, 1, atol=1e-4)


def test_the_faces_of_a_planted_box_are_found(make):
    faces = np.linalg.qr(make.matrix(3))[0]
    found = box.boxes(faces.T @ make.sources("uniform"), 1)[0]
    assert np.abs(found @ faces.T).max(axis=1).min() > 0.999


@pytest.mark.parametrize(("kind", "exact"), [("gaussian", lambda y: y), ("laplace", lambda y: 2**0.5 * np.sign(y))])
def test_the_learned_score_is_that_of_the_density(make, kind, exact):
    y = make.sources(kind, 1, 50_000).astype(np.float32)
    learned = scores.evaluate(scores.learn(scores.histograms(y)), y)
    assert np.mean((learned - exact(y)) ** 2) < 0.07 * np.mean(exact(y) ** 2)


def test_held_out_gain_is_the_mutual_information_and_ignores_reshaping(make):
    split = Split.of(make.sources("gaussian", 2, 30_000))
    y, blend = split.unseen, np.array([[1, 0], [0.6, 0.8]])
    gains = split.gains(blend @ y, y, -np.log(0.8))
    np.testing.assert_allclose(gains, -np.log(1 - 0.6**2) / 4, atol=0.015)
    assert abs(split.gains(y, np.sinh(y), np.log(np.cosh(y)).sum(axis=0).mean())[0]) < 0.005


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 3000), st.sampled_from([16, 50, 256]))
def test_a_flat_filter_is_a_matrix_product(n, frame):
    rows, gains = np.random.default_rng(n).standard_normal((2, n)), np.array([[1, 2], [0, -1]])
    found = spectra.filtered(np.repeat(gains[:, :, None], frame // 2 + 1, axis=2), rows)
    np.testing.assert_allclose(found, gains @ rows, atol=1e-4)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 5000), st.integers(1, 300))
def test_thinning_keeps_order_and_repeats_nothing(n, most):
    kept = thinned(np.arange(n)[None], most)[0]
    assert len(kept) == min(n, most) and (np.diff(kept) > 0).all()
