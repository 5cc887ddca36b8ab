"""What every streaming filter promises."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwave as sw
from stillwave.adaptive import FILTERS, NLMS, RLS, EchoCanceller
from stillwave.core.state import State
from stillwave.core.stream import Stream

N = 8000
PATH = np.array([0.8, -0.5, 0.3, 0.1])
WHITE, OTHER, HISS = np.random.default_rng(0).standard_normal((3, N))
CLEAN = 0.01 * HISS
every_filter = pytest.mark.parametrize("name", FILTERS)


def heard(reference, path=PATH):
    return np.convolve(reference, path)[: len(reference)]


X = heard(WHITE) + CLEAN


def build(name):
    return FILTERS.build(name, taps=6, **({"fs": 2000} if name == "echo" else {}))


def aligned(live, x, reference):
    return np.r_[live.process(x, reference), live.flush()][live.latency :]


def left(out, clean=CLEAN):
    return np.std((out - clean)[-1000:])


@every_filter
def test_finds_the_path_and_keeps_the_signal(name):
    live = build(name)
    assert isinstance(live, Stream)
    assert left(aligned(live, X, WHITE)) < 0.015
    np.testing.assert_allclose(live.weights, np.r_[PATH, 0, 0], atol=0.03)


@every_filter
def test_units_and_offsets_change_nothing(name):
    plain, live = build(name), build(name)
    expected = aligned(plain, X + 50, WHITE + 30)
    np.testing.assert_allclose(aligned(live, (X + 50) * 1e-19, (WHITE + 30) * 1e9) * 1e19, expected, atol=1e-4)
    np.testing.assert_allclose(live.weights * 1e28, plain.weights, atol=1e-4)
    np.testing.assert_allclose(aligned(build(name), X + 50, WHITE + 1e6), expected, atol=1e-4)
    assert expected[-1000:].mean() == pytest.approx(50, abs=0.05)


@every_filter
@settings(derandomize=True, deadline=None, max_examples=8)
@given(cuts=st.lists(st.integers(0, 1500), max_size=12))
def test_block_size_never_changes_the_output(name, cuts):
    x, reference = X[:1500].copy(), WHITE[:1500] * np.where(np.arange(1500) < 400, 1e-3, 1)
    x[700:705] = reference[900] = np.nan
    live, blocks = build(name), zip(np.split(x, sorted(cuts)), np.split(reference, sorted(cuts)), strict=True)
    np.testing.assert_array_equal(np.concatenate([live.process(*b) for b in blocks]), build(name).process(x, reference))


@every_filter
def test_references_in_unlike_units(name):
    live = build(name)
    assert left(aligned(live, X + heard(OTHER, PATH[::-1]), np.stack([WHITE * 1e-6, OTHER * 1e6]))) < 0.05
    np.testing.assert_allclose((live.weights * [[1e-6], [1e6]])[:, :4], [PATH, PATH[::-1]], atol=0.05)


@pytest.mark.parametrize("name", [name for name in FILTERS if name != "echo"])
def test_complex_data(name):
    live, reference, path = build(name), WHITE + 1j * OTHER, PATH * np.exp(1j * np.arange(4))
    assert left(live.process(heard(reference, path) + CLEAN, reference)) < 0.02
    np.testing.assert_allclose(live.weights[:4], path, atol=0.03)


@pytest.mark.parametrize("name", ["nlms", "rls", "echo"])
def test_single_precision_stays_single_at_any_scale(name):
    out = aligned(build(name), (X * 1e-19).astype(np.float32), (WHITE * 1e15).astype(np.float32))
    assert out.dtype == np.float32
    assert left(out.astype(float) * 1e19) < 0.015


@every_filter
def test_a_gap_stays_a_gap_and_spoils_nothing(name):
    x, reference = X.copy(), WHITE.copy()
    x[:5] = x[6000:6050] = reference[:3] = reference[6500:6600] = np.nan
    out = aligned(build(name), x, reference)
    np.testing.assert_array_equal(np.isnan(out), np.isnan(x))
    assert np.std((out - CLEAN)[6640:6900]) < 0.02


@every_filter
@pytest.mark.parametrize("code", [-9999, 9.9e37])
def test_a_code_for_no_reading_comes_back_and_spoils_nothing(name, code):
    x, reference = X.copy(), WHITE.copy()
    x[6000] = reference[6000] = reference[6500] = code
    out = aligned(build(name), x, reference)
    assert out[6000] == code
    assert np.abs(np.delete(out, 6000)[5000:]).max() < 3
    assert left(out) < 0.015


@every_filter
@pytest.mark.parametrize("trouble", ["silence", "tone", "fade", "quiet start", "glitch", "constant"])
def test_no_burst_and_a_full_recovery(name, trouble):
    before = {
        "silence": np.r_[WHITE[:2000], np.zeros(30_000)],
        "tone": np.sin(0.3 * np.arange(30_000)),
        "fade": np.r_[WHITE[:2000], 1e-5 * OTHER],
        "quiet start": 1e-7 * OTHER,
        "glitch": WHITE[:2000],
        "constant": np.full(5000, 0.1),
    }[trouble]
    reference = np.r_[before, WHITE, OTHER]
    clean = np.resize(CLEAN, len(reference))
    x = heard(reference) + clean
    reference[1900] += 1e9 * (trouble == "glitch")
    out = aligned(build(name), x, reference)
    assert np.abs(out).max() < 2.5 * np.abs(x).max()
    assert left(out, clean) < 0.03


@every_filter
def test_a_silent_reference_changes_nothing(name):
    np.testing.assert_allclose(aligned(build(name), X + 3, np.zeros(N)), X + 3, rtol=1e-6)


@every_filter
def test_a_frozen_filter_keeps_its_weights(name):
    live = build(name)
    live.process(X, WHITE)
    live.frozen = True
    live.process(X[:64], WHITE[:64])
    weights = live.weights
    out = aligned(live, heard(OTHER) + HISS, OTHER)
    np.testing.assert_allclose(live.weights, weights, atol=1e-6)
    assert left(out, HISS) < 0.05


@every_filter
def test_a_loaded_filter_goes_on_exactly_and_reset_forgets(name, tmp_path):
    live = build(name)
    first = live.process(X[:777], WHITE[:777])
    live.save(tmp_path / "state.npz")
    loaded = sw.adaptive.load(tmp_path / "state.npz")
    assert repr(loaded) == repr(live)
    np.testing.assert_array_equal(loaded.process(X[777:], WHITE[777:]), live.process(X[777:], WHITE[777:]))
    live.reset()
    np.testing.assert_array_equal(live.process(X[:777], WHITE[:777]), first)


def test_damaged_or_foreign_state_is_refused(tmp_path):
    live, path = NLMS(8), tmp_path / "state.npz"
    live.process(X, WHITE)
    live.save(path)
    with pytest.raises(sw.InputError, match="holds a NLMS, not a RLS"):
        RLS.load(path)
    state = State.load(path)
    header = json.loads(json.dumps(state.settings))
    header["settings"]["taps"] = 9
    for broken in (State(state.kind, header, state.arrays), State(state.kind, state.settings, {})):
        broken.save(path)
        with pytest.raises(sw.InputError, match="damaged"):
            sw.adaptive.load(path)


@every_filter
def test_absurd_taps_are_refused(name):
    for taps in (10**12, 0, 2.5):
        with pytest.raises(sw.InputError, match="taps is"):
            FILTERS.build(name, taps=taps)


@pytest.mark.parametrize(
    ("x", "reference", "message"),
    [
        (X[:10], WHITE[:9], "x has 10 samples"),
        (X[:10].reshape(2, 5), WHITE[:5], "one filter per channel"),
        (X[:10], WHITE[:20].reshape(2, 10), "same references"),
        (np.r_[X[:9], np.inf], WHITE[:10], "infinite at index 9"),
        (X[:10], np.r_[WHITE[:9], -np.inf], "reference is infinite"),
        (X[:10] * 1e200, WHITE[:10], "overflow"),
        (X[:10] * 1j, WHITE[:10], "complex"),
    ],
)
def test_a_bad_block_is_refused_and_leaves_the_state_alone(x, reference, message):
    live = NLMS(6)
    head = live.process(X[:100], WHITE[:100])
    with pytest.raises(sw.InputError, match=message):
        live.process(x, reference)
    np.testing.assert_array_equal(np.r_[head, live.process(X[100:], WHITE[100:])], NLMS(6).process(X, WHITE))


def test_lists_integers_and_strided_views():
    counts, reference = np.round(X * 3000).astype(np.int16), np.round(WHITE * 3000).astype(np.int16)
    expected = NLMS(6).process(counts.astype(float), reference.astype(float))
    np.testing.assert_array_equal(NLMS(6).process(counts, reference.tolist()), expected)
    np.testing.assert_array_equal(NLMS(6).process(*np.c_[counts, reference].astype(float).T), expected)


def test_the_echo_canceller_refuses_complex_data():
    with pytest.raises(sw.InputError, match="complex"):
        EchoCanceller(64).process(X * 1j, WHITE)
