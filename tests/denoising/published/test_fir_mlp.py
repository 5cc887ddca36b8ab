import numpy as np
import pytest
from scipy.ndimage import median_filter, uniform_filter1d

import stillwave as sw
from stillwave.metrics import snr


@pytest.mark.parametrize("kind", ["white", "impulsive"])
def test_it_beats_the_best_average_and_median_without_a_clean_signal(kind):
    clean = sw.signals.ecg(17)
    x = sw.signals.add_noise(sw.signals.add_noise(clean, 7), 3, kind, seed=1)
    tuned = max(
        snr(clean, smooth(x, width)) for smooth in (median_filter, uniform_filter1d) for width in range(3, 21, 2)
    )
    assert snr(clean, sw.denoise(x, method="fir-mlp").signal) > tuned + 0.5


def test_no_sample_leaks_into_its_own_prediction():
    assert np.std(sw.denoise(sw.signals.noise(3000), method="fir-mlp").signal) < 0.2
