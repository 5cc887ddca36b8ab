import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from stillwave import InputError
from stillwave.nets.fir import Network
from stillwave.nets.training import fit

layers = st.lists(st.tuples(st.integers(1, 4), st.integers(1, 5)), min_size=1, max_size=3)


def planted(inputs, shape, activation):
    network = Network.random([inputs, *(out for out, _ in shape)], [taps for _, taps in shape], activation)
    rng = np.random.default_rng(1)
    return network.on(rng.normal(0, 0.5, network.parameters.size)), rng


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 3), layers, st.sampled_from(["tanh", "relu"]))
def test_temporal_backpropagation_matches_finite_differences(inputs, shape, activation):
    network, rng = planted(inputs, shape, activation)
    x = rng.standard_normal((inputs, 30))
    target = rng.standard_normal(network(x).shape)

    def loss(parameters):
        return np.sum((network.on(parameters)(x) - target) ** 2) / 2

    at = network.parameters
    slopes = [(loss(at + nudge) - loss(at - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(at.size)]
    np.testing.assert_allclose(network.gradient(x, target), slopes, rtol=1e-5, atol=1e-5)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(1, 3), layers)
def test_every_connection_is_a_filter(inputs, shape):
    network, rng = planted(inputs, shape, "tanh")
    h = x = rng.standard_normal((inputs, 5000))
    for weights, biases in zip(network.weights, network.biases, strict=True):
        a = [sum(lfilter(w, 1, row) for w, row in zip(unit, h, strict=True)) for unit in weights] + biases[:, None]
        h = np.tanh(a)
    np.testing.assert_allclose(network(x), a[:, network.span - 1 :], atol=1e-10)


@pytest.mark.parametrize("batch", [None, 64])
def test_training_finds_a_planted_filter(batch):
    x = np.random.default_rng(0).standard_normal((1, 1000))
    target = np.convolve(x[0], [0.5, -1, 0.25], "valid")[None] + 2
    fitted = fit(Network.random([1, 1], [3]), x, target, steps=400, rate=0.05, final_rate=0.001, batch=batch)
    np.testing.assert_allclose(fitted.parameters, [0.5, -1, 0.25, 2], atol=1e-3)


def test_the_loss_decides_what_is_learned():
    target = np.random.default_rng(0).random((1, 4000))
    network, x = Network.random([1, 1]), np.zeros((1, 4000))
    fitted = fit(network, x, target, steps=600, final_rate=0, batch=256, loss_gradient=lambda y, t: (y > t) - 0.8)
    assert fitted.biases[0][0] == pytest.approx(0.8, abs=0.02)
    assert network.biases[0][0] == 0


def test_arrays_give_the_network_back_and_damage_is_refused():
    network, _ = planted(2, [(3, 4), (1, 2)], "relu")
    arrays = network.arrays()
    assert (Network.from_arrays(arrays, "relu").parameters == network.parameters).all()
    for damage in ({"biases0": np.zeros(2)}, {"weights1": np.zeros((1, 2, 2))}, {"biases1": np.array([np.nan])}):
        with pytest.raises(InputError, match="damaged"):
            Network.from_arrays(arrays | damage)
