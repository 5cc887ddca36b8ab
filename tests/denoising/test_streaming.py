from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwave as sw
from stillwave.core.state import State
from stillwave.core.stream import Stream

X = sw.signals.add_noise(sw.signals.ecg(5), 5) + 3
GAPPY = np.where(np.isin(np.arange(len(X)), [0, 1, 700, 701, 702, len(X) - 1]), np.nan, X)
MAKERS = {
    "denoiser": lambda: sw.Denoiser.fit(X[:400]),
    "rbf-nlms": lambda: sw.denoising.RBFNLMS().stream(),
    "hos-rbf": lambda: sw.denoising.HOSRBF(units=4).stream(),
    "model": lambda: sw.train(sw.signals.ecg(8) + 3, 0.1, epochs=20).stream(),
}
each_stream = pytest.mark.parametrize("name", MAKERS)


@cache
def made(name):
    return MAKERS[name]()


def fresh(name):
    made(name).reset()
    return made(name)


@each_stream
@settings(derandomize=True, deadline=None, max_examples=4)
@given(cuts=st.lists(st.integers(0, len(X)), max_size=6))
def test_block_size_leaves_no_trace(name, cuts):
    expected, stream = fresh(name).process(GAPPY), fresh(name)
    blocks = np.split(GAPPY, sorted([1, 3, 701, *cuts]))
    outputs = [stream.process(block) for block in blocks]
    assert list(map(len, outputs)) == list(map(len, blocks))
    np.testing.assert_allclose(np.concatenate(outputs), expected, rtol=0, atol=1e-9)


@each_stream
def test_gaps_stay_gaps_and_single_precision_stays(name):
    assert isinstance(fresh(name), Stream)
    cleaned = fresh(name).whole(GAPPY.astype(np.float32))
    assert cleaned.dtype == np.float32
    assert (np.isnan(cleaned) == np.isnan(GAPPY)).all()


@each_stream
def test_a_loaded_stream_goes_on_exactly(name, tmp_path):
    stream = fresh(name)
    stream.process(GAPPY[:702])
    stream.save(tmp_path / "state")
    loaded = sw.load(tmp_path / "state")
    np.testing.assert_array_equal(loaded.whole(GAPPY[702:]), stream.whole(GAPPY[702:]))


@each_stream
def test_state_that_does_not_fit_is_refused(name, tmp_path):
    fresh(name).save(tmp_path / "state")
    state = State.load(tmp_path / "state")
    for part, values in state.arrays.items():
        State(state.kind, state.settings, {**state.arrays, part: np.append(values, [0, np.nan])}).save(tmp_path / "bad")
        with pytest.raises(sw.InputError, match="damaged"):
            sw.load(tmp_path / "bad")


@each_stream
@pytest.mark.parametrize("block", [np.zeros((2, 9)), [1j], [np.inf], ["a"]])
def test_a_bad_block_is_refused(name, block):
    with pytest.raises(sw.InputError):
        fresh(name).process(block)


@pytest.mark.parametrize("code", [9.9e37, -9999])
def test_a_code_for_no_reading_comes_back_and_spoils_nothing(code):
    clean = np.sin(np.arange(3000) / 20)
    x = sw.signals.add_noise(clean, 10)
    x[[300, 2000, 2990]] = code
    out = sw.Denoiser.fit(x[:1500]).whole(x)
    np.testing.assert_array_equal(out == code, x == code)
    assert np.abs(out - clean)[x != code].max() < 0.6
