"""`cancel(kind="ppg")` on a generated run, whose heart rate climbs through the step rate."""

import numpy as np
import pytest
from scipy.signal import butter, periodogram, sosfiltfilt

import stillwave as sw
from stillwave.cli.app import main
from stillwave.metrics import snr

FS, SECONDS, REST = 50, 90, 16
TIME = np.arange(FS * SECONDS) / FS
HEART_RATE = np.interp(TIME, [0, REST, SECONDS], [105, 110, 178])
BAND = butter(2, (0.5, 4), "band", fs=FS, output="sos")


def wander(rng, seconds):
    return np.interp(TIME, np.arange(0, SECONDS + seconds, seconds), rng.standard_normal(-(-SECONDS // seconds) + 1))


def run(seed=0):
    """The pulse, the motion in it, and three accelerometers."""
    rng = np.random.default_rng(seed)
    beat = 2 * np.pi * np.cumsum(HEART_RATE + 2 * wander(rng, 2)) / 60 / FS
    pulse = np.cos(beat) + 0.3 * np.cos(2 * beat + 1) + 0.05 * rng.standard_normal(len(TIME))
    stride = 2 * np.pi * np.cumsum(78 + wander(rng, 3)) / 60 / FS
    swings = np.cos(np.array([1, 2, 3])[:, None] * stride) * (1 + 0.1 * wander(rng, 1)) * (TIME > REST)
    accelerometers = rng.standard_normal((3, 3)) @ swings + 0.02 * rng.standard_normal((3, len(TIME)))
    motion = (2 + 0.4 * wander(rng, 15)) * np.r_[np.zeros(4), swings[:2, :-4].sum(0)]
    return pulse, motion, accelerometers + np.array([[0], [9.8], [0]])


PULSE, MOTION, ACCELEROMETERS = run()


def rate_error(wave):
    frames = np.lib.stride_tricks.sliding_window_view(sosfiltfilt(BAND, wave), 8 * FS)[:: 2 * FS]
    hertz, power = periodogram(frames, FS, nfft=4096)
    return np.abs(60 * hertz[power.argmax(1)] - HEART_RATE[4 * FS :: 2 * FS][: len(frames)]).mean()


@pytest.mark.parametrize("band_passed", [False, True])
def test_the_pulse_survives_rest_and_the_step_rate(band_passed):
    rows = np.vstack([PULSE, PULSE + MOTION, ACCELEROMETERS])
    pulse, x, *references = sosfiltfilt(BAND, rows) if band_passed else rows
    result = sw.cancel(1e-6 * (x + 500), references, FS, kind="ppg")
    cleaned, crossing = 1e6 * result.signal - 500, np.abs(HEART_RATE - 156) < 4
    assert rate_error(cleaned) < 2 < 20 < rate_error(x)
    assert snr(pulse[: 12 * FS], cleaned[: 12 * FS]) > 20
    assert snr(pulse, cleaned) > 10
    assert cleaned[crossing] @ pulse[crossing] > 0.7 * pulse[crossing] @ pulse[crossing]
    np.testing.assert_allclose(result.settings["heart_rate"], [106, 174], atol=5)
    paths = zip(references, result.response, strict=True)
    rebuilt = sum(np.convolve(row - row.mean(), path)[-result.delay :][: len(x)] for row, path in paths)
    assert snr(result.removed, rebuilt) > 8


def test_gaps_a_dead_axis_and_a_burst_that_the_accelerometers_miss():
    x, references = PULSE + MOTION, np.vstack([ACCELEROMETERS, np.zeros(len(TIME))])
    x[40 * FS : 44 * FS] += 10 * sosfiltfilt(BAND, sw.signals.noise(4 * FS))
    x[25 * FS : 27 * FS] = references[0, 80 * FS : 80 * FS + 5] = np.nan
    result = sw.cancel(x, references, FS, kind="ppg")
    np.testing.assert_array_equal(np.isnan(result.signal), np.isnan(x))
    assert snr(PULSE[28 * FS : 36 * FS], result.signal[28 * FS : 36 * FS]) > 10
    assert [e.text for e in result.events if e.onset < 42 < e.onset + e.duration < 50] == ["doubtful"]


@pytest.mark.parametrize("what", ["still wrist", "pulse in the accelerometers", "irregular pulse", "noise"])
def test_without_motion_the_wave_stays(what):
    rng, samples = np.random.default_rng(1), 40 * FS
    beats = np.isin(np.arange(samples), np.cumsum(rng.integers(20, 55, 100)))
    x = {"irregular pulse": np.convolve(beats, np.hanning(15), "same"), "noise": rng.standard_normal(samples)}
    x, references = x.get(what, PULSE[:samples]), rng.standard_normal((3, samples))
    references[1] += np.gradient(x) * 5 * (what == "pulse in the accelerometers")
    result = sw.cancel(x, references, FS, kind="ppg")
    assert not result.ok or what == "pulse in the accelerometers"
    assert np.var(result.signal - x) <= 0.02 * np.var(x) * result.ok


def test_no_pulse_is_made_up():
    hiss = 0.3 * sw.signals.noise(len(TIME))
    result = sw.cancel(MOTION + hiss, ACCELEROMETERS, FS, kind="ppg")
    assert "No regular pulse" in result.notes[0]
    assert [(event.text, event.duration) for event in result.events] == [("doubtful", SECONDS)]
    assert snr(hiss, result.signal) > 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fs": None}, "sampling rate is not known"),
        ({"fs": 5}, "at least 8 Hz"),
        ({"fs": 1000}, "longer record"),
        ({"kind": "ecg"}, "kind is 'ecg'; for cancel"),
        ({"method": "rls"}, "leave out method"),
        ({"taps": 8}, "leave out taps"),
        ({"x": 1j * PULSE}, "complex"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(sw.InputError, match=message):
        sw.cancel(**({"x": PULSE, "reference": ACCELEROMETERS, "fs": FS, "kind": "ppg"} | arguments))


def test_the_command(tmp_path):
    table = np.c_[TIME, PULSE + MOTION, ACCELEROMETERS.T][: 40 * FS]
    np.savetxt(tmp_path / "run.csv", table, "%.5f", ",", header="time_s,ppg,x,y,z", comments="")
    assert main(["cancel", str(tmp_path / "run.csv"), "--reference", "x,y,z", "--kind", "ppg"]) == 0
    assert snr(PULSE[: 40 * FS], sw.read(tmp_path / "run_clean.csv")["ppg"].samples) > 10


def test_the_command_asks_which_channels_hold_a_pulse(tmp_path, capsys):
    table = np.c_[TIME, PULSE + MOTION, MOTION, ACCELEROMETERS.T][: 15 * FS]
    np.savetxt(tmp_path / "run.csv", table, "%.5f", ",", header="time_s,ppg,gyro,x,y,z", comments="")
    assert main(["cancel", str(tmp_path / "run.csv"), "--reference", "x,y,z", "--kind", "ppg"]) == 2
    assert "--channels" in capsys.readouterr().err
    assert not (tmp_path / "run_clean.csv").exists()
