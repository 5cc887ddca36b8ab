"""EEGLAB, BrainVision and FIF, against MNE and against files made by hand."""

import json
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import scipy.io

import stillwave as sw
from stillwave.cli import main
from stillwave.cli.planning import find_inputs
from stillwave.data.recording import Annotation

mne = pytest.importorskip("mne")

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-0.5, 0.5, (2, 1000))


def brainvision(folder):
    np.c_[X, Y].astype("<f4").tofile(folder / "in.dat")
    (folder / "in.vmrk").write_text(
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\nDataFile=in.dat\n"
        "[Marker Infos]\nMk1=Comment,blink,101,0,0\n"
    )
    (folder / "in.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=in.dat\nMarkerFile=in.vmrk\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=2\nDataPoints=1000\nSamplingInterval=5000\n"
        "[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\nCh1=Fz,,1\nCh2=Cz,,1,uV\n"
        "[Coordinates]\nCh1=1,45,90\nCh2=0,0,0\n"
    )
    return folder / "in.vhdr", folder / "in.dat"


def eeglab(folder, trials=1):
    np.c_[X, Y].astype("<f4").tofile(folder / "in.fdt")
    shape = {"nbchan": 2, "pnts": 1000 // trials, "trials": trials, "srate": 200.0, "xmin": 0.0, "data": "in.fdt"}
    listed = {
        "chanlocs": np.array([("Fz",), ("Cz",)], [("labels", object)]),
        "event": np.array([("blink", 101.0)], [("type", object), ("latency", object)]),
    }
    scipy.io.savemat(folder / "in.set", {"EEG": shape | listed})
    return folder / "in.set", folder / "in.fdt"


@pytest.mark.parametrize("make", [brainvision, eeglab])
def test_a_recording_is_read_in_microvolts_and_written_as_fif(make, tmp_path):
    header, samples = make(tmp_path)
    assert find_inputs([f"{tmp_path}/in.*"], None)[0] == [header]
    found = sw.read(samples)
    assert [(c.name, c.unit, c.fs) for c in found.channels] == [("Fz", "µV", 200), ("Cz", "µV", 200)]
    np.testing.assert_allclose(found["Cz"].samples, Y, atol=1e-6)
    sw.write(tmp_path / "out_raw.fif", found.with_samples([Y, X]))
    after = mne.io.read_raw_fif(tmp_path / "out_raw.fif", verbose=False)
    np.testing.assert_allclose(after.get_data(), 1e-6 * np.array([Y, X]), atol=1e-12)
    assert (after.annotations.onset.tolist(), "blink" in after.annotations.description[0]) == ([0.5], True)
    samples.write_bytes(samples.read_bytes()[:4000])
    with pytest.raises(sw.InputError, match="cut short"):
        sw.read(header)


@pytest.fixture(params=[None, datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)], ids=["undated", "dated"])
def fif(request, tmp_path):
    info = mne.create_info(["Fz", "Cz", "STI", "MEG"], 200, ["eeg", "eeg", "stim", "mag"])
    raw = mne.io.RawArray([1e-5 * X, 1e-5 * Y, np.arange(1000) % 200 == 7, 1e-12 * X], info, 400, verbose=False)
    raw.set_meas_date(request.param).set_annotations(mne.Annotations([1], [0.5], ["blink"], ch_names=[["Fz"]]))
    raw.set_montage(mne.channels.make_dig_montage({"Fz": [0, 0.05, 0.08], "Cz": [0, 0, 0.1]}, coord_frame="head"))
    raw.info["bads"] = ["Cz"]
    raw.save(tmp_path / "in_raw.fif", verbose=False)
    return tmp_path / "in_raw.fif"


def test_fif_keeps_its_description_and_times(fif):
    found = sw.read(fif)
    assert ([c.unit for c in found.channels], found.annotations) == (
        ["µV", "µV", "", "T"],
        [Annotation(1, "blink", 0.5)],
    )
    assert [channel.details.get("aside") for channel in found.channels] == [None, "marked bad", "a stimulus", None]
    assert sw.write(fif.with_stem("out_raw"), found) == ()
    before, after = (mne.io.read_raw_fif(path, verbose=False) for path in (fif, fif.with_stem("out_raw")))
    assert found.start == (before.info["meas_date"] and before.info["meas_date"] + timedelta(seconds=2))
    assert (after.first_samp, after.info["meas_date"], after.info["bads"]) == (400, before.info["meas_date"], ["Cz"])
    assert (list(after.annotations), after.get_montage()) == (list(before.annotations), before.get_montage())
    np.testing.assert_allclose(after.get_data(), before.get_data(), rtol=1e-6)


def test_a_cut_fif_is_refused(fif):
    whole = fif.read_bytes()
    for length in (len(whole) // 2, len(whole) - 3272):
        fif.write_bytes(whole[:length])
        with pytest.raises(sw.InputError, match="cut short"):
            sw.read(fif)


def test_any_recording_goes_into_fif_in_volts(tmp_path):
    recording = sw.Recording([sw.Channel("ECG II", X, 360, "mV"), sw.Channel("p", 1e7 + Y, 360, "Pa")])
    assert "units of 'p'" in sw.write(tmp_path / "out_raw.fif", recording)[0]
    after = mne.io.read_raw_fif(tmp_path / "out_raw.fif", verbose=False)
    assert after.get_channel_types() == ["ecg", "misc"]
    np.testing.assert_allclose(after.get_data(), [1e-3 * X, 1e7 + Y], rtol=1e-12)


def test_epochs_are_named(tmp_path):
    with pytest.raises(sw.InputError, match="EEGLAB, but no continuous"):
        sw.read(eeglab(tmp_path, trials=4)[0])


def test_without_mne_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(sw.InputError, match=r"needs mne.*\[eeg\]"):
        sw.read(brainvision(tmp_path)[0])


def test_the_command_passes_bad_and_stimulus_channels_and_falls_back_to_fif(fif, tmp_path, capsys):
    assert main(["denoise", str(fif), "--strength", "0", "--json"]) == 0
    assert [figures["name"] for figures in json.loads(capsys.readouterr().out)["figures"]] == ["Fz", "MEG"]
    assert main(["denoise", str(brainvision(tmp_path)[0]), "--strength", "0"]) == 0
    np.testing.assert_allclose(sw.read(tmp_path / "in_clean.fif")["Cz"].samples, Y, atol=1e-6)


def test_brainvision_keeps_units_that_are_no_volts(tmp_path):
    header, _ = brainvision(tmp_path)
    header.write_text(header.read_text().replace("Fz,,1", "Fz,,1,µS").replace(",uV", ",mg"), encoding="utf-8")
    found = sw.read(header)
    sw.write(tmp_path / "out_raw.fif", found)
    for skin in (found["Fz"], sw.read(tmp_path / "out_raw.fif")["Fz"]):
        assert (skin.unit, found["Cz"].unit) == ("µS", "mg")
        np.testing.assert_allclose(skin.samples, X, atol=1e-6)


def test_a_maxshield_fif_keeps_its_mark_and_equal_annotations_of_several_channels(tmp_path):
    raw = mne.io.RawArray([X, Y], mne.create_info(["a", "b"], 100, "mag"), verbose=False)
    with raw.info._unlock():
        raw.info["maxshield"] = True
    raw.set_annotations(mne.Annotations([3, 3], 0.2, "pop", ch_names=[["a"], ["b"]])).save(tmp_path / "in_raw.fif")
    sw.write(tmp_path / "out_raw.fif", sw.read(tmp_path / "in_raw.fif"))
    after = mne.io.read_raw_fif(tmp_path / "out_raw.fif", allow_maxshield="yes")
    assert (after.info["maxshield"], sorted(after.annotations.ch_names)) == (True, [("a",), ("b",)])
