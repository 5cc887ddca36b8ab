import numpy as np
import pytest

import stillwave as sw
from stillwave.denoising import HOSPulse
from stillwave.metrics import snr


@pytest.mark.parametrize(("fs", "rate", "kind", "sign"), [(128, 70, "white", 1), (360, 130, "correlated", -1)])
def test_the_pulse_and_its_length_are_found(fs, rate, kind, sign):
    beats = sw.signals.heartbeats(40, fs, rate=rate, ectopic=0)
    clean = sign * beats.samples
    result = sw.denoise(sw.signals.add_noise(clean, 0, kind), method="hos-pulse", spikes=False)
    assert 0.7 < result.settings["length"] / (60 * fs / rate) < 1
    assert result.settings["pulses"] == pytest.approx(len(beats.peaks), abs=2)
    assert snr(clean, result.signal) > 8


def test_rhythm_finds_fainter_pulses():
    clean = sw.signals.ecg(120, 128, ectopic=0)
    x = sw.signals.add_noise(clean, -7)
    plain, paced = (snr(clean, sw.denoise(x, method=HOSPulse(91, on), spikes=False).signal) for on in (False, True))
    assert paced > max(plain + 1, 5)


def test_noise_alone_has_no_pulse():
    results = [sw.denoise(sw.signals.noise(6000, seed=seed), method=HOSPulse(253)) for seed in range(10)]
    assert sum(not result.ok and "No pulse found" in " ".join(result.notes) for result in results) >= 9


def test_one_large_event_is_not_a_recurring_pulse():
    x = sw.signals.noise(6000) + 30 * np.exp(-0.5 * ((np.arange(6000) - 3000) / 4) ** 2)
    assert not sw.denoise(x, method=HOSPulse(253), spikes=False).ok


def test_an_even_length_is_refused():
    with pytest.raises(sw.InputError, match="odd"):
        HOSPulse(100)
