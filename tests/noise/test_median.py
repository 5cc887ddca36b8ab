import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stillwave.dsp.median import running_median


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 30), st.sampled_from([1, 3, 5, 7, 15]))
def test_medians_use_mirrored_ends_at_any_length(n, width):
    x = np.random.default_rng(n).standard_normal(n)
    padded = np.pad(x, width // 2, "reflect")
    expected = np.array([np.median(padded[i : i + width]) for i in range(n)])
    assert (running_median(x, width) == expected).all()
