from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stillwave as sw
from stillwave.denoising import PCNN, PCNNSpikes
from stillwave.denoising.method import Trace
from stillwave.denoising.published.neurons import Neurons

SINE = np.sin(np.linspace(0, 6 * np.pi, 601))


def score(clean, x, method):
    error = sw.denoise(x, method=method, spikes=False).signal - clean
    return 10 * np.log10(np.sum(clean**2) / np.sum(error**2))


def noisy(clean, level, seed):
    return clean + np.sqrt(np.mean(clean**2)) * 10 ** (-level / 20) * sw.signals.noise(len(clean), seed=seed)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.floats(2.1, 30), st.floats(0.02, 1))
def test_the_closed_form_is_the_network(threshold, decay):
    stimulus, neurons = np.random.default_rng(0).uniform(1, 2, 2000), Neurons(threshold, decay, coupling=0)
    pulses = np.array(list(islice(neurons.pulses(stimulus), 200)))
    assert (neurons.first_firing(stimulus) == pulses.argmax(axis=0) + 1).all()


def test_a_free_neuron_fires_at_its_natural_period():
    steps = np.flatnonzero(list(islice(Neurons(coupling=0).pulses([1.5]), 2000)))
    assert np.diff(steps).mean() == pytest.approx(np.log(1 + 10 / 1.5) / 0.05, abs=1.5)


def test_coupling_draws_in_a_neighbour_and_not_a_stranger():
    stimulus = np.array([2, 1.7, 1, 1, 1, 1.7])
    free, coupled = (Neurons(coupling=beta).first_firing(stimulus) for beta in (0, 0.2))
    assert coupled[1] == coupled[0] + 1 < free[1] == coupled[5]


def test_one_pass_follows_the_rule():
    x = np.random.default_rng(0).standard_normal(300)
    times = np.floor(np.log(10 / (1 + (x - x.min()) / np.ptp(x))) / 0.05)
    values, near = (np.lib.stride_tricks.sliding_window_view(np.pad(v, 2, "reflect"), 5) for v in (x, times))
    noise_point = ((times == near.max(1)) | (times == near.min(1))) & (times != np.median(near, 1))
    expected = np.where(noise_point, np.median(values, 1), values.mean(1))
    np.testing.assert_allclose(PCNN(passes=1).estimate(Trace(x)).samples, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("clean", "level", "least"),
    [(sw.signals.blocks(), 1, 10.8), (sw.signals.bumps(), 1, 7.0), (SINE, 4, 17.2), (SINE, 0, 14.0)],
)
def test_the_papers_signals(clean, level, least):
    draws = [noisy(clean, level, seed) for seed in range(20)]
    oracle, blind = (np.mean([score(clean, x, method) for x in draws]) for method in (PCNN(clean=clean), PCNN()))
    assert oracle >= least
    assert blind >= oracle - 0.4


def test_the_step_variant_keeps_edges():
    clean = sw.signals.blocks()
    assert np.mean([score(clean, noisy(clean, 15, seed), "pcnn-steps") for seed in range(20)]) >= 26


def test_the_spike_variant_touches_only_spikes_however_large():
    rng = np.random.default_rng(0)
    x, planted = noisy(SINE, 30, 0), np.isin(np.arange(601), np.arange(10, 600, 20))
    x[planted] += rng.choice([-3, 3], planted.sum())
    x[30] = 1e4
    assert (PCNNSpikes().flag(x) == planted).all()
    repaired = PCNNSpikes().estimate(Trace(x)).samples
    assert (repaired[~planted] == x[~planted]).all()
    assert abs(repaired - SINE).max() < 0.15


@pytest.mark.parametrize("bad", [{"window": 4}, {"decay": 0}, {"threshold": 2}, {"passes": -1}, {"clean": [1, 2]}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(sw.InputError):
        sw.denoise(noisy(SINE, 0, 0), method=PCNN(**bad))


def test_a_long_record_has_no_seams():
    x = sw.signals.noise(20_000)
    long, short = (
        sw.denoising.PCNNSteps(level=1e9, passes=9).estimate(Trace(v)).samples for v in (x + 99, x[8000:8400] + 99)
    )
    np.testing.assert_allclose(long[8100:8300], short[100:300], atol=1e-12)
