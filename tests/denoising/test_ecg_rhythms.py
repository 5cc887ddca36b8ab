"""What a cardiologist looks for is still there, and what is no heart is not made into one."""

import numpy as np
import pytest
from scipy import signal

import stillwave as sw
from stillwave.metrics import snr

FS, SECONDS = 250, 40
TIME = np.arange(FS * SECONDS) / FS
MIDDLE = (TIME > 15) & (TIME < 27)

# Waves as (seconds from the R peak, width, millivolts).
P = [(0, 0.025, 0.15)]
QRST = [(-0.028, 0.008, -0.14), (0, 0.01, 1.1), (0.028, 0.009, -0.25), (0.25, 0.05, 0.3)]
WIDE = [(0, 0.028, 1.3), (0.075, 0.03, -0.55), (0.28, 0.07, -0.45)]


def laid(times, waves):
    lag = TIME - np.asarray(times)[:, None]
    return sum(height * np.exp(-0.5 * ((lag - at) / width) ** 2) for at, width, height in waves).sum(axis=0)


def every(interval, scatter=0.02):
    times = np.cumsum(interval * np.exp(scatter * np.random.default_rng(0).standard_normal(300))) - interval / 3
    return times[times < SECONDS - 0.3]


def sinus(times):
    return laid(times, QRST) + laid(times - 0.17, P)


def band(x, low, high=100):
    return signal.sosfiltfilt(signal.butter(2, (low, high), "band", fs=FS, output="sos"), x)


def noise(low, high, size, seed=1):
    x = band(np.random.default_rng(seed).standard_normal(len(TIME) + 2000), low, high)[1000:-1000]
    return size * x / x.std()


def walking(seed=0):
    """Electrode motion: a blunt bump at each step, never quite the same."""
    rng = np.random.default_rng(seed)
    steps = [laid([at], [(0, rng.uniform(0.03, 0.06), rng.uniform(0.4, 1.2))]) for at in every(0.6)]
    return sum(steps) + noise(0.5, 15, 0.12, seed)


def share(out, wanted):
    return out @ wanted / (wanted @ wanted)


def denoised(x, **options):
    return sw.denoise(x, FS, kind="ecg", **options)


def onsets(result, text):
    return np.array([event.onset for event in result.events if event.text == text])


def doubted(result):
    mask = np.zeros(len(TIME), bool)
    for event in result.events:
        if event.text == "doubtful":
            mask[round(event.onset * FS) : round((event.onset + event.duration) * FS)] = True
    return mask


WARD = noise(0.1, 0.5, 0.2) + noise(15, 100, 0.02, 2) + noise(1, 6, 0.008, 3)
USUAL = every(0.85)
AROUND = USUAL[(USUAL < 14.7) | (USUAL > 27.3)]
RUN = np.arange(15, 27, 0.32)
DROPPED = USUAL[5::9]
FIBRILLATION = 2 * np.pi * np.cumsum(6 + np.sin(TIME) + 0.6 * np.sin(3.1 * TIME)) / FS

# The beats, their ECG, and the waves that are looked for.
FINDINGS = {
    "fibrillation": (at := every(0.7, 0.25), laid(at, QRST), 0.05 * signal.sawtooth(FIBRILLATION, 0.6)),
    "flutter": (at := every(0.75, 0.15), laid(at, QRST), 0.1 * signal.sawtooth(2 * np.pi * 4.7 * TIME, 0.75)),
    "complete block": (at := every(1.7), 0.7 * laid(at, WIDE), 1.4 * laid(every(0.72), P)),
    "2:1 block": (at := USUAL[::2], sinus(at), laid(USUAL[1::2] - 0.17, P)),
    "dropped beats": (at := np.setdiff1d(USUAL, DROPPED), sinus(at), laid(DROPPED - 0.17, P)),
    "ventricular run": (np.union1d(AROUND, RUN), sinus(AROUND), laid(RUN, WIDE[:2])),
    "bigeminy": (np.union1d(at := every(1.6)[:-1], at + 0.5), sinus(at), laid(at + 0.5, WIDE)),
    "interpolated beat": (np.union1d(at := every(1.1), at[9] + 0.55), sinus(at), laid([at[9] + 0.55], WIDE)),
    "ST episode": (USUAL, sinus(USUAL), laid(USUAL[18:28], [(0.1, 0.04, 0.15), (0.18, 0.05, 0.15)])),
    "T alternans": (USUAL, sinus(USUAL), laid(USUAL[::2], [(0.25, 0.05, 0.05)])),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_every_wave_stays_and_each_beat_is_listed_on_its_peak(name):
    beats, rest, waves = FINDINGS[name]
    result = denoised(rest + waves + WARD)
    assert share(band(result.signal - rest, 1), band(waves, 1)) == pytest.approx(1, abs=0.15)
    np.testing.assert_allclose(onsets(result, "beat"), beats, atol=0.013)
    assert not doubted(result).any()


@pytest.mark.parametrize("interval", [0.26, 2.4])
def test_very_fast_and_very_slow_hearts_are_followed(interval):
    result = denoised(laid(every(interval), np.array(QRST) * (0.7, 1, 1)) + WARD)
    np.testing.assert_allclose(onsets(result, "beat"), every(interval), atol=0.009)


@pytest.mark.parametrize(("scale", "interval"), [(1, 3), (2, 0.5), (3, 0.6), (5, 0.8), (7, 0.7), (8, 0.69)])
def test_any_heart_from_20_to_700_a_minute_is_found(scale, interval):
    beats = every(interval)
    result = sw.denoise(sinus(beats) + WARD, scale * FS, kind="ecg")
    np.testing.assert_allclose(scale * onsets(result, "beat"), beats, atol=0.013)
    assert snr(band(sinus(beats), 1.5), band(result.signal, 1.5)) > 20


@pytest.mark.parametrize("wave", [(0.26, 0.03, 1.5), (0.27, 0.045, -2.5), (-0.19, 0.025, 0.9)])
def test_a_tall_t_or_p_wave_is_no_beat(wave):
    result = denoised(laid(USUAL, [*QRST[:3], wave]) + noise(1, 100, 0.04))
    np.testing.assert_allclose(onsets(result, "beat"), USUAL, atol=0.013)


def test_alternans_keeps_its_size_under_muscle_noise_and_wander():
    x, planted = sinus(USUAL) + WARD + noise(5, 100, 0.05), laid(USUAL[::2], [(0.27, 0.04, 0.08)])
    planted -= laid(USUAL[1::2], [(0.27, 0.04, 0.08)])
    assert share(denoised(x + planted).signal - denoised(x).signal, planted) == pytest.approx(1, abs=0.15)


def test_the_peak_of_a_downward_complex_is_its_trough():
    np.testing.assert_allclose(onsets(denoised(WARD - sinus(USUAL)), "beat"), USUAL, atol=0.009)


def test_steps_in_place_of_the_beats_are_doubted():
    doubt = doubted(denoised(sinus(AROUND) + MIDDLE * walking() + WARD))
    assert doubt[(TIME > 17.5) & (TIME < 24.5)].all() and not doubt[(TIME < 13) | (TIME > 29)].any()


def test_fibrillation_is_doubted_and_left_as_it_is():
    x = sinus(AROUND) + MIDDLE * 0.4 * np.sin(FIBRILLATION) * (1 + 0.5 * np.sin(2 * TIME)) + WARD
    result, inside = denoised(x), (TIME > 16) & (TIME < 26)
    assert doubted(result)[inside].all() and not doubted(result)[(TIME < 13) | (TIME > 29)].any()
    assert snr(band(x, 1.5)[inside], band(result.signal, 1.5)[inside]) > 25
    np.testing.assert_allclose(onsets(result, "beat"), AROUND, atol=0.013)


def test_beats_under_artefact_of_their_own_size_are_doubted():
    doubt = doubted(denoised(sinus(USUAL) + WARD + MIDDLE * noise(1, 12, 0.3)))
    assert doubt[MIDDLE].mean() > 0.9 and doubt[~MIDDLE].mean() < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_human_heart_under_loud_motion_is_not_taken_for_a_smaller_one(seed):
    beats = every(0.5)
    found = onsets(denoised(sinus(beats) + noise(1, 5, 0.3, seed) + WARD), "beat")
    np.testing.assert_allclose(found, beats, atol=0.05)


def test_steps_between_the_beats_are_not_listed():
    np.testing.assert_allclose(onsets(denoised(sinus(USUAL) + 0.4 * walking()), "beat"), USUAL, atol=0.013)


@pytest.mark.parametrize("x", [walking(1), walking(2), WARD, np.sin(2 * np.pi * 23 * TIME) + WARD])
def test_without_a_heart_the_input_comes_back(x):
    x = x + 0.2 * np.sin(2 * np.pi * 50 * TIME)
    result = denoised(x)
    assert not result.ok and not len(onsets(result, "beat"))
    np.testing.assert_array_equal(result.signal, x)


@pytest.mark.parametrize("step", [1, 5, 50])
@pytest.mark.parametrize("lead", [0.06, 0.22])
def test_pacing_spikes_stay(step, lead):
    x, places = sinus(USUAL) + WARD, np.round((USUAL[3::step] - lead) * FS).astype(int)
    x[places] += 2
    result = denoised(x)
    np.testing.assert_allclose(result.signal[places] - result.signal[places - 2], 2, atol=0.15)
    np.testing.assert_allclose(onsets(result, "beat"), USUAL, atol=0.009)


def test_a_pacing_spike_that_fails_to_capture_stays_and_is_no_beat():
    x, places = laid(beats := np.setdiff1d(USUAL, DROPPED), WIDE) + WARD, np.round((USUAL - 0.07) * FS).astype(int)
    x[places] += 2
    result = denoised(x)
    assert (result.signal[places] - result.signal[places - 2] > 1.8).all()
    np.testing.assert_allclose(onsets(result, "beat"), beats, atol=0.013)


def test_other_spikes_go_unless_they_are_wanted():
    x, places = sinus(USUAL) + WARD, np.round((USUAL[[4, 15, 33]] + (0.4, 0.45, 0.12)) * FS).astype(int)
    x[places] += (2, -3, 2.5)
    result = denoised(x)
    assert abs(result.signal[places] - result.signal[places - 2]).max() < 0.1
    np.testing.assert_allclose(onsets(result, "spike") * FS, places)
    assert abs(denoised(x, spikes=False).signal[places]).min() > 1.7


def test_leads_are_cleaned_alone_on_request():
    x = np.array([sinus(USUAL) + WARD, laid(USUAL, WIDE) + WARD[::-1]])
    np.testing.assert_allclose(denoised(x, together=False).signal[1], denoised(x[1]).signal)
    assert len(onsets(denoised(x), "beat")) == len(USUAL)


@pytest.mark.parametrize("filling", [0 * TIME, noise(15, 100, 0.05)])
def test_a_lead_that_falls_off_is_doubted_and_gets_no_beats_from_the_other(filling):
    x = np.array([sinus(USUAL) + WARD, np.where(MIDDLE, filling, WARD[::-1] - sinus(USUAL))])
    result, inside = denoised(x), (TIME > 17) & (TIME < 25)
    assert doubted(result)[inside].all()
    assert {event.channels for event in result.events if event.text == "doubtful"} == {("1",)}
    assert abs(result.signal[1] - x[1])[inside].max() < 0.1


def test_artefact_in_one_lead_adds_no_beats_to_the_other():
    x = np.array(
        [sinus(USUAL) + WARD, WARD[::-1] - sinus(USUAL) + 3 * MIDDLE * noise(2, 25, 1) * (np.sin(5 * TIME) > 0.7)]
    )
    result = denoised(x)
    np.testing.assert_allclose(onsets(result, "beat"), USUAL, atol=0.013)
    assert snr(band(sinus(USUAL), 1.5), band(result.signal[0], 1.5)) > 20


def test_a_short_strip_of_steps_is_no_heart():
    def strip(seed):
        rng = np.random.default_rng(seed)
        onsets = np.isin(np.arange(10 * FS), np.round(every(0.55) * FS)) * rng.uniform(0.8, 1.2, 10 * FS)
        return signal.lfilter([1], np.poly([0.95, 0.8]), onsets) + noise(0.5, 15, 0.2, seed)[: 10 * FS]

    assert not any(denoised(strip(seed)).ok for seed in range(8))


def test_flutter_keeps_its_size_under_hiss_as_strong_as_the_beats():
    x = sw.signals.ecg(120, FS, ectopic=0)
    planted = 0.35 * x.std() * signal.sawtooth(2 * np.pi * 4.6 * np.arange(len(x)) / FS, 0.75)
    x = x + 0.7 * x.std() * sw.signals.noise(len(x))
    assert share(band(denoised(x + planted).signal - denoised(x).signal, 1), band(planted, 1)) > 0.9
