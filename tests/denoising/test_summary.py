"""What `denoise` says is true, band by band."""

import re

import numpy as np
import pytest
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.denoising.result import combine

FS = 1000
TIME = np.arange(8000) / FS


def test_the_summary_gives_the_share_and_the_bands_that_were_lost():
    slow = signal.sosfilt(signal.butter(8, 40, fs=FS, output="sos"), 100 * signals.noise(len(TIME)))
    noisy = slow + signals.noise(len(TIME), seed=1)
    result = sw.denoise(noisy, FS, method="wavelet")
    share, edge = re.search(r"removed (.*)% of the power: bands above (\d+) Hz lost up to", result.summary).groups()
    assert float(share) == pytest.approx(100 * result.removed.var() / noisy.var(), rel=0.06)
    assert 60 < float(edge) < 95  # the signal sinks under the noise at 71 Hz


def test_little_power_is_not_called_clean_where_a_band_is_emptied():
    result = sw.denoise(1e-19 * (300 * np.sin(40 * TIME) + signals.noise(len(TIME))), FS, method="wavelet")
    assert not any("already clean" in note for note in result.notes)
    assert any("much of what some bands held" in note for note in result.notes)


def test_a_record_that_loses_little_in_every_band_is_already_clean():
    levels = np.repeat(signals.noise(80), 100)
    result = sw.denoise(levels + 0.001 * signals.noise(len(levels), seed=1), FS, method="wavelet")
    assert "no band lost as much as 1 dB" in result.summary
    assert any("already clean" in note for note in result.notes)


@pytest.mark.parametrize(
    ("name", "kind"), [("MLII", "ecg"), ("EEG Fpz-Cz", "eeg"), ("PLETH", "ppg"), ("V1", None), ("Voltage", None)]
)
def test_the_summary_offers_the_kind_that_a_name_suggests(name, kind):
    recording = sw.Recording([sw.Channel(name, signals.add_noise(signals.ecg(5), 10), 360)])
    offered = re.search(r"kind='(\w+)'", sw.denoise(recording, method="wavelet").summary)
    assert (offered and offered[1]) == kind


def test_many_channels_share_their_notes():
    rows = np.array(
        [np.sin(TIME[:1500] * 30) + TIME[:1500] * i + 0.05 * signals.noise(1500, seed=i) for i in range(20)]
    )
    for i, row in enumerate(rows):
        row[[100, 530, 1210][: 1 + i % 3]] += 3
    result = sw.denoise(rows, 100, method="wavelet", spikes=True)
    assert "repaired 39 spikes" in result.summary
    assert len(result.notes) <= 3


def test_channels_too_slow_for_the_kind_pass_with_a_note():
    eeg, slow = signals.noise(4000).cumsum() + 5 * np.sin(np.pi / 2 * np.arange(4000)), signals.noise(20)
    result = sw.denoise(sw.Recording([sw.Channel("EEG", eeg, 200), sw.Channel("Temp", slow, 1)]), kind="eeg")
    assert np.array_equal(result.signal["Temp"].samples, slow)
    assert result.removed["EEG"].samples.std() > 3
    assert any("Temp" in note and "too slow" in note for note in result.notes)


def test_an_oscilloscopes_bands_are_in_megahertz():
    noisy = np.sin(TIME * 50) + 0.1 * signals.noise(len(TIME))
    assert re.search(r"above [\d.]+ MHz", sw.denoise(noisy, 1e9, method="wavelet").summary)


def test_channels_that_were_cleaned_in_parts_are_told_of_as_one_call_would():
    rows = [
        np.sin(TIME[:600] * 50 * i) + 0.1 * i * signals.noise(600, seed=i) + 9 * (TIME[:600] == 0.3) for i in (1, 2, 3)
    ]
    recording = sw.Recording([sw.Channel(name, row, FS) for name, row in zip("abc", rows, strict=True)])
    whole, *parts = (sw.denoise(recording.select(*names), together=False) for names in ("abc", "ab", "c"))
    combined = combine([part.without_samples() for part in parts])
    assert "kept 3 spikes, which spikes=True repairs" in whole.summary
    assert (combined.summary, combined.notes, combined.events) == (whole.summary, whole.notes, whole.events)


def test_noise_under_a_signal_that_fills_the_band_is_hardly_reduced():
    result = sw.denoise(signals.noise(2000, "pink") + 0.018 * signals.noise(2000, seed=1), sigma=0.018)
    assert result.summary.startswith("Noise 0.018, hardly reduced")
