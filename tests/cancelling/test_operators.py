"""The fast operators against their plain definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from stillwave.cancelling.convolution import Convolution, References, Span
from stillwave.cancelling.curvature import Curvature
from stillwave.cancelling.frames import single
from stillwave.cancelling.weighting import Plane


def draw(rng, shape, is_complex):
    return single(rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(200, 900), st.integers(-60, 60), st.integers(1, 30), st.integers(1, 3), st.booleans())
def test_convolution_is_its_sum_and_has_its_adjoint(samples, first, taps, functions, is_complex):
    rng = np.random.default_rng(samples)
    rows, h = draw(rng, (2, samples), is_complex), draw(rng, (functions, 2, taps), is_complex)
    operator = Convolution(References(rows), samples, Span(first, first + taps))
    operator.use_functions(functions)
    padded, knots = np.pad(rows, ((0, 0), (100, 100))), np.arange(operator.blocks + 1) * operator.hop
    lagged = padded[:, 100 + np.arange(samples)[:, None] - first - np.arange(taps)]
    courses = np.array([np.interp(np.arange(samples) + 0.5, knots, column) for column in operator.knots.T])
    np.testing.assert_allclose(operator.apply(h), np.einsum("bn,brk,rnk->n", courses, h, lagged), atol=1e-3)
    probe = draw(rng, samples, is_complex)
    assert np.vdot(probe, operator.apply(h)) == pytest.approx(np.vdot(operator.adjoint(probe), h), abs=0.01)


@pytest.mark.parametrize("is_complex", [False, True])
def test_the_plane_has_its_adjoint(is_complex):
    rng = np.random.default_rng(0)
    a, b = draw(rng, (2, 3000), is_complex)
    plane = Plane(np.cumsum(a), rng.random(3000) < 0.95)
    weighted = plane.cells(b) * single(rng.random(plane.cells(b).shape))
    assert plane.inner(plane.cells(a), weighted) == pytest.approx(np.vdot(a, plane.adjoint(weighted)).real, abs=0.01)


def test_the_curvature_models_the_normal_matrix_and_solves_with_it():
    rng, taps = np.random.default_rng(1), 20
    row = single(np.convolve(rng.standard_normal(20_000), [1, 0.9, 0.4], "same"))
    curvature = Curvature(row[None], Convolution(References(row[None]), len(row), Span(0, taps)))
    exact = toeplitz([row[lag:] @ row[: len(row) - lag] for lag in range(taps)])
    modelled = np.array([curvature.times(unit[None, None])[0, 0] for unit in np.eye(taps)])
    np.testing.assert_allclose(modelled, exact, atol=0.01 * exact[0, 0])
    right, prior = 100 * rng.standard_normal(taps), np.geomspace(1e-8, 1, taps)
    found = curvature.solve(right[None, None], prior[None, None], 1e-10)[0, 0]
    np.testing.assert_allclose(found, np.linalg.solve(modelled + np.diag(1 / prior), right), atol=2e-3)
