"""Planted blinks, beats, muscle and hum in generated EEG."""

from types import SimpleNamespace

import numpy as np
import pytest

import stillwave as sw
from stillwave.cli import main
from stillwave.separation.filtering import band_passed

FS, N = 200, 8000
NAMES = ["Fp1", "Fp2", "F7", "F8", "C3", "C4", "O1", "O2"]
BLINKS = np.array([3, 7.5, 12, 13, 19, 26, 31, 36.5])


@pytest.fixture(scope="module")
def head():
    rng, t = np.random.default_rng(0), np.arange(N) / FS
    brain = 5 * rng.normal(size=(8, 12)) @ [sw.signals.noise(N, "pink", seed=seed) for seed in range(12)]
    pulses = np.exp(-(((t - BLINKS[:, None]) / 0.1) ** 2)).sum(axis=0)
    drift = 2000 * np.sin(t / 9 + 6 * rng.random((8, 1))) + 5e4 * rng.normal(size=(8, 1))
    hum = 100 * rng.random((8, 1)) * np.sin(2 * np.pi * 50 * t + 6 * rng.random((8, 1)))
    eyes = np.outer([250, 240, 110, 100, 40, 35, 10, 8], pulses)
    return SimpleNamespace(t=t, brain=brain, pulses=pulses, eyes=eyes, hum=hum, raw=brain + drift + hum)


def recording(rows, names=NAMES):
    return sw.Recording([sw.Channel(name, row, FS, "uV") for name, row in zip(names, rows, strict=True)])


def test_blinks_go_and_all_between_them_stays(head):
    result = sw.separate(head.raw + head.eyes, FS, kind="eeg")
    assert result.ok and sorted(filter(None, result.labels)) == ["eyes", "hum"] and "8 blinks" in result.summary
    np.testing.assert_allclose([event.onset for event in result.events], BLINKS, atol=0.05)
    error = result.without("eyes") - head.raw
    assert abs(error[0] @ head.pulses) < 0.1 * head.eyes[0] @ head.pulses
    assert np.abs(error[:, np.abs(head.t - BLINKS[:, None]).min(axis=0) > 1.2]).max() == 0
    np.testing.assert_allclose(result.transform(head.raw + head.eyes), result.sources)
    assert np.std(head.raw + head.eyes - result.without("hum") - head.hum) < 0.05 * np.std(head.hum)


def test_without_blinks_nothing_is_labelled_eyes_or_removed(head):
    jolts = sum(400 * np.exp(-np.abs(head.t - at) / 0.3) * (head.t > at) * (-1) ** i for i, at in enumerate(BLINKS))
    x = head.raw + np.outer(np.eye(8)[0], jolts)
    result = sw.separate(x, FS, kind="eeg")
    assert not result.ok and set(result.labels) == {None, "hum"} and "no blinks" in result.summary
    np.testing.assert_array_equal(result.without("eyes"), x)


def test_waves_like_blinks_at_the_back_of_the_head_are_the_brain_s(head):
    assert "eyes" not in sw.separate(recording(head.raw + head.eyes[::-1]), kind="eeg").labels


def test_the_waves_of_an_ecg_are_no_blinks():
    ecg = sw.signals.ecg(40, FS, ectopic=0.2)
    leads = np.array([ecg, np.roll(ecg, 3), np.roll(ecg, 8)]) + 0.005 * np.random.default_rng(0).normal(size=(3, N))
    assert not sw.separate(leads, FS, kind="eeg").ok


def test_heart_and_muscle_are_labelled_and_removed(head):
    rng, ecg = np.random.default_rng(1), sw.signals.ecg(40, FS, ectopic=0)
    heart = np.outer([1, -1, 3, -3, 2, -2, 4, -4], 40 * ecg / np.abs(ecg).max())
    tense = np.sin(head.t) > 0.9
    muscle = np.outer([0, 0, 90, 5, 30, 0, 5, 0], band_passed(rng.normal(size=N), FS, 20, 90) * tense)
    x = head.brain + heart + muscle
    result = sw.separate(x, FS, kind="eeg")
    assert sorted(filter(None, result.labels)) == ["heart", "muscle"]
    assert np.std(x - result.without("muscle") - muscle) < 0.35 * np.std(muscle)
    assert np.std((x - result.without("muscle"))[:, np.sin(head.t) < 0.5]) < 0.02 * np.std(head.brain)
    assert sw.metrics.correlation((x - result.without("heart"))[7], heart[7]) > 0.75


def test_other_sensors_and_eog_leads_stay_as_they_are(head):
    extra = [head.brain[0][::-1] - 300 * head.pulses, np.sin(head.t), np.repeat(np.sin(head.t[::10]), 10)]
    given = recording([*(head.raw + head.eyes), *extra], [*NAMES, "VEOG", "Accel X", "X3"])
    given = sw.Recording([*given.channels, sw.Channel("Belt", np.sin(np.arange(40.0)), 1.0)])
    result = sw.separate(given, kind="eeg")
    assert result.channels == tuple(range(9)) and all(name in result.notes[0] for name in ("Accel X", "X3", "Belt"))
    pairs = zip(given.channels, result.without("eyes").channels, strict=True)
    assert [np.array_equal(before.samples, after.samples) for before, after in pairs] == [False] * 8 + [True] * 4


def test_epochs_come_back_as_epochs(head):
    mne = pytest.importorskip("mne")
    order = [3, 0, 6, 2, 7, 4, 1, 5]
    raw, eyes = (1e-6 * rows.reshape(8, 8, -1).swapaxes(0, 1)[order] for rows in (head.raw, head.eyes))
    given = mne.EpochsArray(raw + eyes, mne.create_info(NAMES, FS, "eeg"), verbose=False)
    cleaned = sw.separate(given, kind="eeg").without("eyes")
    assert isinstance(cleaned, mne.BaseEpochs) and np.std(cleaned.get_data() - raw) < 0.35 * np.std(eyes)


def test_looking_and_then_removing_on_the_command_line(head, tmp_path):
    sw.write(path := tmp_path / "eeg.csv", recording(head.raw + head.eyes))
    assert main(["separate", str(path), "--kind", "eeg"]) == 0
    assert main(["separate", str(path), "--kind", "eeg", "--remove", "eyes"]) == 0
    assert sum(channel.name.startswith("eyes") for channel in sw.read(tmp_path / "eeg_sources.csv").channels) == 1
    assert np.std(sw.read(tmp_path / "eeg_clean.csv")["Fp1"].samples - head.raw[0]) < 0.3 * np.std(head.eyes[0])
    assert main(["separate", str(path), "--remove", "eyes", "--force"]) == 2


def test_words_that_are_no_labels_are_refused(head):
    with pytest.raises(sw.InputError, match="one of eyes, heart"):
        sw.separate(head.brain[:3], FS, kind="eeg").without("blinks")
    with pytest.raises(sw.InputError, match="separate with kind"):
        sw.separate(head.brain[:3], method="linear").without("eyes")
    with pytest.raises(sw.InputError, match="linear or sobi"):
        sw.separate(head.brain, FS, kind="eeg", method="convolutive")
