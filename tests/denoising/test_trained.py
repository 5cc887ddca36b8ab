import json

import numpy as np
import pytest

import stillwave as sw
from stillwave.core import progress
from stillwave.metrics import correlation, snr


def sine(n, phase=0.0):
    return np.sin(2 * np.pi * np.arange(n) / 10 + phase)


def white(n, rng):
    return 0.93 * rng.standard_normal(n)


def impulsive(n, rng):
    return white(n, rng) + (rng.random(n) < 0.1) * rng.normal(0, 5.45, n)


@pytest.fixture(scope="module")
def model():
    return sw.train(sw.signals.ecg(20), "white", 360, snr=5, epochs=200)


@pytest.mark.parametrize(
    ("settings", "noise", "least", "most"),
    [
        ({"network": "average", "lookahead": 2}, white, 0.72, 0.76),
        ({"network": "average", "lookahead": 2}, impulsive, 0.43, 0.49),
        ({"network": "lms", "taps": 10}, white, 0.79, 0.89),
        ({"network": "lms", "taps": 10}, impulsive, 0.54, 0.7),
        ({"network": "mlp", "taps": 2, "hidden": 7}, white, 0.68, 0.75),
        ({"taps": 7, "hidden": 10}, white, 0.90, 1),
        ({"taps": 10, "hidden": 10}, impulsive, 0.85, 1),
        ({"taps": 20, "hidden": 10}, white, 0.96, 1),
        ({"taps": 20, "hidden": 10}, impulsive, 0.91, 1),
        ({"taps": 7, "hidden": (6, 6), "epochs": 300}, white, 0.93, 1),
    ],
)
def test_the_papers_experiment(settings, noise, least, most):
    trained, clean = sw.train(sine(4000), noise, **{"lookahead": 0} | settings), sine(20_000, 1.0)
    y = sw.denoise(clean + noise(len(clean), np.random.default_rng(5)), method=trained).signal
    assert least <= correlation(clean[40:], y[40:]) <= most


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-9, 0), (200, 1e6)])
def test_a_model_cleans_a_new_record_in_any_units(model, gain, offset):
    clean = sw.signals.ecg(10, seed=3)
    result = sw.denoise(gain * sw.signals.add_noise(clean, 5) + offset, 360, method=model)
    assert snr(clean, (result.signal - offset) / gain) > 14
    assert any("brought to its level" in note for note in result.notes) == (gain != 1)


def test_a_loaded_model_and_its_stream_agree_with_it(model, tmp_path):
    x = sw.signals.add_noise(sw.signals.ecg(5, seed=3), 5)
    model.save(tmp_path / "model")
    loaded, expected = sw.load(tmp_path / "model"), sw.denoise(x, method=model).signal
    assert (sw.denoise(x, method=loaded).signal == expected).all()
    np.testing.assert_allclose(loaded.stream().whole(x), expected, atol=1e-6)


def test_examples_may_be_ragged_and_gappy_and_noise_a_sample():
    gappy = sine(900)
    gappy[400:420] = np.nan
    seen = []
    with progress.listening(lambda _, done: seen.append(done)):
        trained = sw.train([gappy, sine(300, 1.0), sine(5)], white(2000, np.random.default_rng(0)), epochs=100)
    assert (
        correlation(sine(3000), sw.denoise(sine(3000) + white(3000, np.random.default_rng(1)), method=trained).signal)
        > 0.9
    )
    assert seen == sorted(seen)
    assert seen[-1] == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"clean": np.ones(500)}, "constant"),
        ({"noise": np.zeros(500)}, "constant"),
        ({"clean": sine(20)}, "at least 50"),
        ({"noise": "pink"}, "snr"),
        ({"noise": -1.0}, "above 0"),
        ({"network": "rnn"}, "fir-mlp"),
        ({"lookahead": 25}, "lookahead"),
        ({"hidden": (1000, 1000)}, "weights"),
    ],
)
def test_bad_training_input_is_refused(arguments, words):
    with pytest.raises(sw.InputError, match=words):
        sw.train(**{"clean": sine(500), "noise": 0.5} | arguments)


def test_another_rate_is_refused(model):
    for use in (lambda: sw.denoise(sine(500), 250, method=model), lambda: model.stream(250)):
        with pytest.raises(sw.InputError, match="trained at 360 Hz"):
            use()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda header, arrays: header.update(version=99), "newer"),
        (lambda header, arrays: header["settings"].update(lookahead=99), "damaged"),
        (lambda header, arrays: header["settings"].pop("spread"), "damaged"),
        (lambda header, arrays: arrays.pop("weights1"), "damaged"),
        (lambda header, arrays: arrays["weights0"].fill(np.nan), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(model, tmp_path, change, words):
    path = tmp_path / "model.npz"
    model.save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays.pop("stillwave")))
    change(header, arrays)
    np.savez(path, stillwave=json.dumps(header), **arrays)
    with pytest.raises(sw.InputError, match=words):
        sw.load(path)
