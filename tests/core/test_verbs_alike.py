"""What the three verbs and all streams have in common."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import stillwave as sw
from stillwave.cancelling.problem import CancelMethod, Solution
from stillwave.core.notes import Note, Option, spelled
from stillwave.denoising.method import DenoiseMethod, Estimate

BEATS = sw.signals.heartbeats(20, 250, ectopic=0)
NOISY = sw.signals.add_noise(BEATS.samples, 15)
REFERENCE = sw.signals.noise(len(NOISY), "laplace", seed=1)
VERBS = {
    "denoise": lambda x, **options: sw.denoise(x, **options),
    "cancel": lambda x, **options: sw.cancel(x, REFERENCE, **options),
    "separate": lambda x, **options: sw.separate(x, **options),
}


@pytest.mark.parametrize("verb", VERBS)
def test_a_trigger_channel_passes_unless_it_is_named(verb):
    trigger = (np.arange(len(NOISY)) % 700 == 9) * 5
    table = pd.DataFrame({"a": NOISY + REFERENCE, "trigger": trigger, "b": NOISY - 2 * REFERENCE})
    result = VERBS[verb](table)
    output = result.without(0) if verb == "separate" else result.signal
    pd.testing.assert_series_equal(output["trigger"], table["trigger"])
    assert "'trigger'" in result.notes[0]
    assert result.summary.endswith(".")
    assert verb == "separate" or not result.removed["trigger"].any()
    assert "'trigger'" not in "".join(VERBS[verb](table, channels=["a", "trigger"]).notes)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("method", [3, sw.separation.Linear, "nothing"])
def test_what_is_no_method_is_refused(verb, method):
    with pytest.raises(sw.InputError, match="one of auto"):
        VERBS[verb](np.stack([NOISY, REFERENCE]), method=method)


def test_a_method_of_another_verb_is_refused():
    with pytest.raises(sw.InputError, match="one of auto"):
        sw.denoise(NOISY, method=sw.cancelling.Auto())


def test_a_method_sees_all_channels_of_a_group():
    class Mean(DenoiseMethod):
        def estimate(self, trace):
            return Estimate(trace.samples)

        def run(self, traces):
            return [Estimate(np.mean([trace.samples for trace in traces], axis=0))] * len(traces)

    rows = [sw.signals.add_noise(BEATS.samples, 20, seed=seed) for seed in range(4)]
    assert sw.metrics.snr(BEATS.samples, sw.denoise(rows, method=Mean()).signal[0]) == pytest.approx(26, abs=0.3)


def test_cancel_takes_a_new_solver():
    @dataclass(frozen=True)
    class Gain(CancelMethod):
        def estimate(self, problem):
            x, (reference,) = problem.measured.x, problem.measured.references
            gain = x @ reference / (reference @ reference)
            return Solution(gain * reference, np.array([[gain]]), 0)

    result = sw.cancel(NOISY + 3 * REFERENCE, REFERENCE, method=Gain())
    assert (result.method, result.response[0]) == ("Gain", pytest.approx(3, abs=0.02))


def test_events_are_in_seconds_and_name_their_channels():
    result = sw.denoise([NOISY, -NOISY + 0.02 * REFERENCE], 250, kind="ecg")
    beats = [event for event in result.events if event.text == "beat"]
    assert result.method == "ecg"
    np.testing.assert_allclose([beat.onset for beat in beats], BEATS.peaks / 250, atol=0.03)
    assert {beat.channels for beat in beats} == {("0", "1")}


def test_events_are_in_samples_without_a_rate():
    x = sw.signals.add_noise(sw.signals.heavisine(), 20)
    x[500] += 20
    assert [(event.text, event.onset, event.duration) for event in sw.denoise(x).events] == [("spike", 500, 1)]


def test_a_note_keeps_its_options_between_processes():
    error = pickle.loads(pickle.dumps(sw.InputError("file: ", Note("give ", Option("hum", True), "."))))
    assert str(error) == "file: give hum=True."
    assert spelled(error.message, lambda option: option.keyword.upper()) == "file: give HUM."


def test_a_subclass_of_a_filter_prints_saves_and_cancels(tmp_path):
    class Counting(sw.adaptive.NLMS):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

    live = Counting(4, step=0.2)
    assert repr(live).startswith("Counting(taps=4, step=0.2")
    assert sw.cancel(2 * REFERENCE, REFERENCE, method=live).ok
    assert np.abs(live.whole(2 * REFERENCE, REFERENCE)[-100:]).max() < 0.05
    live.save(tmp_path / "counting.npz")
    loaded = sw.load(tmp_path / "counting.npz")
    assert type(loaded) is Counting
    np.testing.assert_array_equal(loaded.weights, live.weights)
