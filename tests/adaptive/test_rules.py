"""Each rule against padasip or its own equations, and what sets it apart."""

import numpy as np
import padasip
import pytest
from scipy.signal import lfilter

import stillwave as sw
from stillwave.adaptive import LMS, NLMS, PNLMS, RLS, VSSLMS, AffineProjection, FilteredXLMS, KernelLMS
from stillwave.adaptive.fourier import backward, forward, plan_for

TAPS = 5
RNG = np.random.default_rng(1)
U, NOISE = RNG.standard_normal((2, 600))
X = lfilter([0.25, 0.75, 1, 0.75, 0.25], 1, U) + 0.1 * NOISE
ROWS = padasip.input_from_history(np.r_[np.zeros(TAPS - 1), U], TAPS)[:, ::-1]


@pytest.mark.parametrize(
    ("ours", "name", "settings"),
    [
        (LMS(TAPS, 0.03, textbook=True), "FilterLMS", {"mu": 0.03}),
        (LMS(TAPS, 0.01, sign="both", textbook=True), "FilterSSLMS", {"mu": 0.01}),
        (NLMS(TAPS, 0.4, floor=0.2, textbook=True), "FilterNLMS", {"mu": 0.4, "eps": 0.2}),
        (RLS(TAPS, 0.98, floor=0.1, textbook=True), "FilterRLS", {"mu": 0.98, "eps": 0.1}),
        (AffineProjection(TAPS, 0.3, order=3, textbook=True), "FilterAP", {"mu": 0.3, "order": 3, "ifc": 0.01}),
    ],
)
def test_the_textbook_form_matches_padasip(ours, name, settings):
    peer = getattr(padasip.filters, name)(TAPS, w="zeros", **settings)
    np.testing.assert_allclose(ours.process(X, U), peer.run(X, ROWS)[1], atol=1e-9)
    np.testing.assert_allclose(ours.weights, peer.w, atol=1e-9)


def errors_of(update):
    w, errors = np.zeros(TAPS), []
    for u, wanted in zip(ROWS, X, strict=True):
        errors.append(wanted - w @ u)
        w = update(w, u, errors[-1])
    return errors


def proportionate(w, u, e):
    shares = 0.5 + (0.5 * TAPS * np.abs(w) / np.abs(w).sum() if w.any() else 0)
    return w + 0.3 * e * shares * u / (u @ (shares * u) + 0.01)


@pytest.mark.parametrize(
    ("ours", "update"),
    [
        (LMS(TAPS, 0.02, leak=0.5, textbook=True), lambda w, u, e: 0.99 * w + 0.02 * e * u),
        (LMS(TAPS, 0.02, sign="error", textbook=True), lambda w, u, e: w + 0.02 * np.sign(e) * u),
        (LMS(TAPS, 0.02, sign="data", textbook=True), lambda w, u, e: w + 0.02 * e * np.sign(u)),
        (PNLMS(TAPS, 0.3, textbook=True), proportionate),
        (FilteredXLMS(TAPS, 0.02, secondary=[2.0], textbook=True), None),
    ],
)
def test_the_textbook_form_follows_its_equation(ours, update):
    # Behind a plain gain of 2, the weights act twice and are updated twice as fast.
    np.testing.assert_allclose(ours.process(X, U), errors_of(update or (lambda w, u, e: w + 0.08 * e * u)), atol=1e-9)


def test_kwongs_step_follows_its_equation():
    steps = [0.005]

    def update(w, u, e):
        steps.append(np.clip(0.97 * steps[-1] + 0.002 * e**2, 0.001, 0.05))
        return w + steps[-2] * e * u

    ours = VSSLMS(TAPS, 0.005, alpha=0.97, gamma=0.002, least=0.001, most=0.05, textbook=True)
    np.testing.assert_allclose(ours.process(X, U), errors_of(update), atol=1e-9)


def test_divergence_names_the_sample_and_the_remedy():
    growing = np.abs(errors_of(lambda w, u, e: w + 1.5 * e * u if abs(e) < 1e9 else w))
    first = np.argmax(growing > 1e6 * np.maximum.accumulate(np.abs(X)))
    live = LMS(TAPS, 1.5, textbook=True)
    live.process(X[:10], U[:10])
    with pytest.raises(sw.InputError, match=f"diverged at sample {first}.*lower the step"):
        live.process(X[10:], U[10:])


@pytest.mark.parametrize(
    "make",
    [lambda: NLMS(8, step=2), lambda: LMS(8, sign="up"), lambda: RLS(8, 1.1), lambda: FilteredXLMS(secondary=[0, 0])],
)
def test_settings_that_cannot_work_are_refused(make):
    with pytest.raises(sw.InputError):
        make()


def decibels_left(live, interference, reference, part, noise=0.0):
    out = live.process(interference + noise, reference) - noise
    return 10 * np.log10(np.var(out[part]) / np.var(interference))


@pytest.mark.parametrize("sign", ["error", "data", "both"])
def test_sign_forms_need_no_units(sign):
    u = 1e-9 * np.random.default_rng(2).standard_normal(5000)
    assert decibels_left(LMS(8, sign=sign), lfilter([3e12, -1e12], 1, u), u, slice(-500, None)) < -35


def test_projection_and_rls_are_quicker_on_a_coloured_reference():
    rng = np.random.default_rng(3)
    u = lfilter([1], [1, -0.95], rng.standard_normal(1500))
    heard = lfilter(rng.standard_normal(16), 1, u)
    plain, *quick = (
        decibels_left(live, heard, u, slice(-300, None)) for live in (NLMS(16, 0.2), AffineProjection(16, 0.2), RLS(16))
    )
    assert max(quick) < plain - 6


def test_proportionate_steps_are_quicker_on_a_sparse_path():
    u = np.random.default_rng(4).standard_normal(1500)
    heard = lfilter(np.r_[np.zeros(90), 1, -0.6], 1, u)
    plain, quick = (decibels_left(kind(128, 0.2), heard, u, slice(-500, None)) for kind in (NLMS, PNLMS))
    assert quick < plain - 10


def test_the_kernel_filter_learns_a_bent_path():
    u = np.random.default_rng(5).standard_normal(20_000)
    linear = lfilter([1, 0.5], 1, u)
    heard = np.tanh(1.5 * linear) + 0.2 * linear**2
    plain, bent = (decibels_left(kind(2), heard, u, slice(-4000, None)) for kind in (NLMS, KernelLMS))
    assert bent < plain - 10


def test_filtered_x_needs_its_model_of_the_secondary_path():
    u = np.random.default_rng(6).standard_normal(20_000)
    secondary, controller = np.r_[np.zeros(5), -1, 0.4], [0.5, 0.3, -0.2]
    heard = lfilter(np.convolve(secondary, controller), 1, u)
    knowing = FilteredXLMS(8, secondary=secondary, estimate=0.8 * secondary)
    assert decibels_left(knowing, heard, u, slice(-2000, None)) < -40
    np.testing.assert_allclose(knowing.weights[:3], controller, atol=0.01)
    assert decibels_left(FilteredXLMS(8, secondary=secondary, estimate=[1]), heard, u, slice(-2000, None)) > -3


@pytest.mark.parametrize("size", [32, 64, 512])
def test_the_paired_transform_is_numpys(size):
    frames, plan = np.random.default_rng(0).standard_normal((2, size), np.float32), plan_for(size)
    spectra, again = np.zeros((2, 2, size // 2 + 16), np.float32), np.empty_like(frames)
    forward(frames, spectra, plan)
    np.testing.assert_allclose((spectra[:, 0] + 1j * spectra[:, 1])[:, :-15], np.fft.rfft(frames), atol=1e-4)
    backward(spectra, again, size // 2, plan)
    np.testing.assert_allclose(again, frames * (np.arange(size) >= size // 2), atol=1e-5)
