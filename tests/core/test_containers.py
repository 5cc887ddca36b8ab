import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import stillwave as sw
from stillwave.data.containers import unpack
from stillwave.dsp.pieces import cut, join
from stillwave.dsp.scaling import Scale, bridge, runs

quick = settings(derandomize=True, deadline=None, max_examples=60)


@quick
@given(st.lists(st.integers(1, 3), max_size=2), st.data(), st.sampled_from(["f4", "f8", "c8", "c16", ">f4"]))
def test_any_axis_comes_back_as_it_was(others, data, dtype):
    axis = data.draw(st.integers(0, len(others)))
    shape = (*others[:axis], 20, *others[axis:])
    x = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    signals = unpack(x, axis=axis)
    assert np.array_equal(signals.rows[0], np.moveaxis(x, axis, -1).reshape(-1, 20)[0])
    back = signals.pack([row.astype(np.result_type(row, float)) for row in signals.rows])
    assert back.dtype == x.dtype.newbyteorder("=")
    assert np.array_equal(back, x)


def test_integers_become_double_and_masks_become_gaps():
    assert unpack(np.array([32767, -32768], np.int16)).rows[0].tolist() == [32767.0, -32768.0]
    assert np.isnan(unpack(np.ma.array([1, 2, 3], mask=[0, 1, 0])).rows[0]).tolist() == [False, True, False]


def test_a_table_keeps_its_index_and_its_other_columns():
    table = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "who": list("xyz")}, index=[5, 7, 9])
    signals = unpack(table)
    back = signals.pack([2 * row for row in signals.rows])
    expected = pd.DataFrame({"a": pd.array([2, None, 6], "Float64"), "who": list("xyz")}, index=[5, 7, 9])
    pd.testing.assert_frame_equal(back, expected)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "no signal"),
        (3.0, {}, "no signal"),
        ("ecg.csv", {}, "stillwave.read"),
        ([[1, 2], [3]], {}, "equal length"),
        ([1, np.inf], {}, "infinite at index 1"),
        (np.zeros((500, 2)), {}, "axis=0"),
        ([1, 2], {"axis": 1}, "axis is 1"),
        ([1, 2], {"fs": 0}, "fs is 0"),
        ([1, 2], {"fs": "360"}, "fs is '360'"),
        (pd.DataFrame({"a": ["x"]}), {}, "no numeric column"),
        (sw.Recording([sw.Channel("a", [1.0], 1), sw.Channel("b", [1.0], 2)]), {"fs": 3}, "leave fs out"),
    ],
)
def test_refusals_name_the_cause(x, options, message):
    with pytest.raises(sw.InputError, match=message):
        unpack(x, **options)


@quick
@given(st.sampled_from([1e-300, 1e-19, 1, 1e12, 1e300]), st.floats(-1e3, 1e3))
def test_scale_does_not_depend_on_units(unit, offset):
    x = np.array([1, np.nan, -1, 1, -1])
    row = unit * (x + offset)
    scale = Scale.of(row)
    np.testing.assert_allclose(scale.apply(row), x, rtol=1e-9)
    np.testing.assert_allclose(scale.undo(x), row, rtol=1e-9, atol=1e-9 * unit)


def test_bridge_and_runs():
    x = np.array([np.nan, 1, np.nan, np.nan, 4, np.nan])
    assert bridge(x).tolist() == [1, 1, 2, 3, 4, 4]
    assert runs(np.isnan(x)).tolist() == [[0, 1], [2, 4], [5, 6]]


@quick
@given(arrays.arrays(float, st.integers(1, 400), elements=st.floats(-9, 9)), st.integers(30, 100), st.integers(0, 10))
def test_pieces_join_to_the_whole(x, most, overlap):
    pieces = cut(len(x), most, overlap)
    assert max(len(x[piece]) for piece in pieces) <= most
    np.testing.assert_allclose(join(pieces, [x[piece] for piece in pieces]), x, atol=1e-12)
