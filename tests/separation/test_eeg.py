"""Planted blinks, beats, muscle and hum in generated EEG."""

from types import SimpleNamespace

import numpy as np
import pytest

import stillwave as sw
from stillwave.cli import main
from stillwave.data.recording import Annotation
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


def spikes_and_waves(t, starts, spike):
    def bell(delay, width):
        return np.exp(-(((t - starts[:, None] - delay) / width) ** 2) / 2).sum(axis=0)

    return -250 * (spike * bell(0, 0.012) + bell(0.15, 0.055))


BROAD, OCULAR = [0.6, 0.6, 1, 1, 0.6, 0.6, 0.2, 0.2], [-1, -0.96, -0.44, -0.4, -0.16, -0.14, -0.04, -0.03]


@pytest.mark.parametrize(
    ("field", "waves", "spike"),
    [(BROAD, 12, 0.8), (BROAD, 1, 0), (OCULAR, 2, 0.8), (OCULAR, 12, 0)],
    ids=["all three signs", "its field", "its spike", "its rhythm"],
)
def test_a_seizure_is_kept_and_marked_for(head, field, waves, spike):
    seizure = np.outer(field, spikes_and_waves(head.t, 20.5 + np.arange(waves) / 3, spike))
    result = sw.separate(head.raw + head.eyes + seizure, FS, kind="eeg")
    error = result.without("eyes") - head.raw - seizure
    assert abs(np.vdot(error, seizure)) < 0.01 * np.vdot(seizure, seizure) and "8 blinks" in result.summary
    assert abs(error[0] @ head.pulses) < 0.1 * head.eyes[0] @ head.pulses
    assert waves == 1 or any(e.onset < 20.65 < e.onset + e.duration for e in result.events if e.text == "doubtful")


def test_a_seizure_alone_is_no_blinks(head):
    seizure = np.outer(OCULAR, spikes_and_waves(head.t, 20 + np.arange(15) / 3, 0.8))
    assert not sw.separate(recording(head.raw + seizure), kind="eeg").ok


def test_jolts_of_the_whole_cap_are_no_blinks(head):
    jolts = np.outer([5, 5, 9, 8, 7, 7, 5, 5], 100 * np.roll(head.pulses, 2 * FS))
    assert not sw.separate(head.raw + jolts, FS, kind="eeg").ok
    result = sw.separate(head.raw + head.eyes + jolts, FS, kind="eeg")
    np.testing.assert_allclose([e.onset for e in result.events if e.text == "blink"], BLINKS, atol=0.05)


def test_winks_go_from_every_source_that_holds_them(head):
    lopsided = np.outer([60, -60, 25, -25, 5, -5, 0, 0], head.pulses * np.sign(np.sin(np.pi * (head.t + 0.25) / 4)))
    result = sw.separate(head.raw + head.eyes + lopsided, FS, kind="eeg")
    assert result.labels.count("eyes") == 2 and "8 blinks" in result.summary
    assert abs(np.vdot(result.without("eyes") - head.raw, lopsided)) < 0.2 * np.vdot(lopsided, lopsided)


def test_a_movement_and_a_bad_channel_are_named_and_spoil_nothing(head):
    rng, moving = np.random.default_rng(2), np.abs(head.t - 22.5) < 2
    x = head.raw + moving * 4000 * band_passed(rng.normal(size=(8, N)), FS, 0.5, 8)
    x[5] += 500 * rng.normal(size=N)
    result = sw.separate(given := recording(x + head.eyes), kind="eeg")
    assert "'C4'" in result.summary and " 20." in result.summary and "8 blinks" in result.summary
    assert abs((result.without("eyes")["Fp1"].samples - x[0]) @ head.pulses) < 0.1 * head.eyes[0] @ head.pulses
    assert "'C4'" in str(sw.inspect(given))
    assert any(note.startswith("C4: This may be a bad") for note in sw.denoise(given, kind="eeg").notes)


def test_a_recorder_that_was_off_for_most_of_the_time_spoils_nothing(head):
    x = np.pad(head.brain + head.eyes, ((0, 0), (0, 2 * N)))
    x[:, 2 * N :] = np.nan
    assert sw.separate(x, FS, kind="eeg").summary.startswith("Found 8 blinks;")


def test_an_average_reference_holds_and_a_join_costs_nothing(head):
    mne = pytest.importorskip("mne")
    halves = np.split(1e-6 * (head.raw - head.raw.mean(axis=0)), 2, axis=1)
    runs = [mne.io.RawArray(x, mne.create_info(NAMES, FS, "eeg"), verbose=False) for x in halves[::-1]]
    apart = np.hstack([sw.denoise(run, kind="eeg").signal.get_data() for run in runs])
    joined = sw.denoise(mne.concatenate_raws(runs, verbose=False), kind="eeg").signal.get_data()
    np.testing.assert_allclose(joined, apart, atol=1e-9)
    np.testing.assert_allclose(joined.mean(axis=0), 0, atol=1e-12)


def test_what_is_annotated_as_bad_stays_out_of_the_fit():
    rng = np.random.default_rng(0)
    sources = rng.uniform(-1, 1, (2, 6000))
    x = [[1, 0.6], [0.4, 1]] @ sources
    x[:, :2000] = [[1, -3], [3, 1]] @ rng.laplace(size=(2, 2000))
    channels = [sw.Channel(name, row, 100) for name, row in zip("ab", x, strict=True)]
    result = sw.separate(sw.Recording(channels, annotations=[Annotation(0, "BAD_cable", 20)]), method="linear")
    assert sw.metrics.match(sources[:, 2000:], result.sources[:, 2000:]) > 0.999


def test_types_outrank_names(head):
    mne = pytest.importorskip("mne")
    x = 1e-6 * np.vstack([head.raw + head.eyes, head.brain[0][::-1] - 300 * head.pulses, head.brain[1][::-1]])
    info = mne.create_info(["Aux", "EOG", *NAMES[2:], "EXG1", "EXG2"], FS, ["eeg"] * 8 + ["eog", "ecg"])
    result = sw.separate(mne.io.RawArray(x.copy(), info, verbose=False), kind="eeg")
    assert (result.without("eyes").get_data() == x).all(axis=1).tolist() == [False] * 8 + [True] * 2


def test_joined_runs_are_as_clean_as_each_alone(head):
    x = head.raw + 3000 * np.arange(1, 9)[:, None] * (head.t >= 19.5)
    joined = sw.Recording(recording(x + head.eyes).channels, annotations=[Annotation(19.5, "EDGE boundary")])
    assert np.abs(sw.separate(joined, kind="eeg").without("eyes")["Fp1"].samples - x[0]).max() < 70


def test_denoise_leaves_the_bands_alone_unless_the_noise_is_named(head):
    hiss = 20 * np.random.default_rng(0).normal(size=(2, N))
    x = head.brain[:2] + hiss
    alpha = [band_passed(row, FS, 8, 13).var(axis=1) for row in (x, sw.denoise(x, FS, kind="eeg").signal)]
    np.testing.assert_allclose(*alpha, rtol=0.01)
    assert sw.denoise(x, FS, kind="eeg", noise="white").removed.std() > 0.7 * hiss.std()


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
