"""The parts of `separate` against finite differences, closed forms and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from stillwave.separation import EMISEP, EMISEP2, MISEP, bfgs, box, scores, spectra
from stillwave.separation.heldout import Split
from stillwave.separation.likelihood import ARCSINH, LINEAR, LOGISTIC, perceptron
from stillwave.separation.method import thinned
from stillwave.separation.network import Cascade, Stage, tiled

MIXED = Stage.of(np.eye(3), 0.5, 0.4, np.array([0, -1, 1.0]), [LINEAR, ARCSINH, LOGISTIC])
NETWORKS = {
    "misep": MISEP(units=3).start(3),
    "emisep": EMISEP(units=3).start(3),
    "emisep2": EMISEP2(units=3).start(3),
    "nonlinear": Cascade((MIXED, replace(EMISEP().start(3).layers[1], floor=0.03))),
}


@pytest.fixture(params=NETWORKS)
def network(request):
    start = NETWORKS[request.param]
    return start.with_parameters(start.parameters + np.random.default_rng(0).normal(0, 0.15, len(start.parameters)))


@pytest.fixture
def x():
    return np.random.default_rng(1).standard_normal((3, 200))


def test_gradients_match_finite_differences(network, x):
    point, tiles = network.parameters, tiled(x)
    nudges = 1e-5 * np.eye(len(point))
    numeric = np.array(
        [network.likelihood(point + d, tiles)[0] - network.likelihood(point - d, tiles)[0] for d in nudges]
    )
    numeric /= 2e-5
    numeric[: 9 * len(network.layers)] *= np.repeat([layer.learns_matrix for layer in network.layers], 9)[:, None]
    np.testing.assert_allclose(network.likelihood(point, tiles, apart=True)[1], numeric.T, atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(network.likelihood(point, tiles)[1], numeric.mean(axis=1), atol=1e-6)


def test_the_likelihood_is_the_log_jacobian_of_the_whole_map(network, x):
    psi = network.layers[-1]
    total = np.exp(psi.units[:, 0]).sum(axis=1, keepdims=True)
    columns = [psi.apply(network.hidden(x + d)) - psi.apply(network.hidden(x - d)) for d in 1e-5 * np.eye(3)[..., None]]
    expected = np.linalg.slogdet((np.array(columns) / total / 2e-5).T)[1]
    np.testing.assert_allclose(network.likelihood(network.parameters, tiled(x))[0], expected, atol=1e-3)


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3))
def test_the_units_match_scipy(u, b):
    for shape, exact in ((LOGISTIC, lambda v: special.expit(v) - 0.5), (ARCSINH, np.arcsinh)):
        found = perceptron(np.array([u]), np.array([[1.0], [b], [0.0]]), np.array([shape]))
        np.testing.assert_allclose(found, exact(b * u), atol=1e-11)


def test_a_layer_is_inverted(x):
    np.testing.assert_allclose(MIXED.invert(MIXED.apply(x), np.zeros_like(x)), x, atol=1e-7)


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
