import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stillwave.dsp.median import replace_flagged, running_median


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 30), st.sampled_from([1, 3, 7, 15]))
def test_medians_use_mirrored_ends_at_any_length(n, width):
    rng = np.random.default_rng(n)
    x, flagged = rng.standard_normal(n), rng.random(n) < 0.5
    padded = np.pad(x, width // 2, "reflect")
    expected = np.array([np.median(padded[i : i + width]) for i in range(n)])
    assert (running_median(x, width) == expected).all()
    assert (replace_flagged(x, flagged, width) == np.where(flagged, expected, x)).all()
