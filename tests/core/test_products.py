import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from stillwave.dsp.products import gathered_product
from stillwave.nets.pretrained import Pretrained

sizes = st.integers(1, 70)


def whole_numbers(*shape):
    """Their products are exact in single precision, whatever the order of the sums."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(np.float32)


@settings(derandomize=True, deadline=None)
@given(sizes, sizes, sizes, st.sampled_from("CF"))
def test_products_of_any_shape_equal_numpys(rows, depth, columns, order):
    left, right = np.asarray(whole_numbers(rows, depth), order=order), whole_numbers(depth, columns)
    down, across = np.array(left.strides) // left.itemsize
    found = gathered_product(left.ravel(order), down * np.arange(rows), across, right)
    np.testing.assert_array_equal(found, left @ right)


def test_rows_may_overlap():
    y, starts, right = whole_numbers(100), np.array([0, 3, 4, 80]), whole_numbers(20, 40)
    np.testing.assert_array_equal(gathered_product(y, starts, 1, right), sliding_window_view(y, 20)[starts] @ right)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 900), st.integers(1, 500), st.integers(1, 500))
def test_a_block_of_fir_connections_equals_scipys_correlations(n, first_gap, second_gap):
    def connected(x, weights, bias, gap):
        spread = np.zeros((len(weights), x.shape[1], 2 * gap + 1))
        spread[..., ::gap] = weights.reshape(len(weights), 3, -1).swapaxes(1, 2)
        padded = np.pad(x.astype(float), ((0, 0), (0, 0), (gap, gap)))
        return (
            np.array([[signal.correlate(item, taps, "valid", "fft")[0] for taps in spread] for item in padded]) + bias
        )

    x, a, b = (
        whole_numbers(2, 4, n),
        (whole_numbers(5, 12), whole_numbers(5, 1)),
        (whole_numbers(4, 15), whole_numbers(4, 1)),
    )
    net = Pretrained(dict(zip(("p.a", "p.a.bias", "p.b", "p.b.bias"), (*a, *b), strict=True)))
    expected = x + connected(connected(x, *a, first_gap).clip(0), *b, second_gap)
    np.testing.assert_allclose(net.through(x, ("p", first_gap, second_gap)), expected, atol=1e-2)
