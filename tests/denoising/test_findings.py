"""What users look for in a record is still there after the defaults, at its true size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.metrics import snr

N = 6000
AT = np.arange(N)
HISS = signals.noise(N, seed=7)


class Finding(NamedTuple):
    clean: np.ndarray
    noise: float
    figure: Callable[[np.ndarray], float]
    slack: float = 0.1


def bell(centre, width):
    return np.exp(-0.5 * ((AT - centre) / width) ** 2)


def places(count, seed=0):
    return np.sort(np.random.default_rng(seed).choice(np.arange(100, N - 100, 40), count, replace=False))


def pulses(at, shape):
    return np.convolve(np.isin(AT, at), shape)[:N]


def size_of(part, rest=0.0):
    return lambda x: (x - rest) @ part / (part @ part)


def band_power(x, low, high):
    frequencies, power = signal.welch(x, nperseg=512, detrend="linear")
    return power[(frequencies >= low) & (frequencies < high)].sum()


def nerve_impulses():
    impulses = pulses(places(25), [-0.3, -1, -0.4, 0.3, 0.35, 0.2, 0.1])
    return Finding(impulses + 0.5 * np.sin(AT / 200), 0.1, size_of(impulses, 0.5 * np.sin(AT / 200)))


def a_weak_echo():
    echo, pulse = (bell(at, 25) * np.sin(0.6 * AT) for at in (3150, 3000))
    return Finding(30 * pulse + echo, 0.3, size_of(echo, 30 * pulse), 0.15)


def an_impurity_beside_a_main_peak():
    main, impurity = 200 * bell(2000, 40), bell(2190, 30)
    return Finding(main + impurity, 0.3, size_of(impurity, main))


def brief_openings_of_an_ion_channel():
    brief = pulses(places(20), np.ones(2)) * (AT % 1500 < 1200)
    long = 1.0 * (AT % 1500 >= 1250)
    return Finding(brief + long, 0.1, size_of(brief, long))


def harmonic_distortion():
    harmonic = 0.003 * np.sin(0.51 * AT)
    return Finding(np.sin(0.17 * AT) + harmonic, 0.01, size_of(harmonic, np.sin(0.17 * AT)))


def the_depth_of_a_transit():
    dips = 1.0 * (AT % 1100 < 60)
    return Finding(1 - 0.002 * dips, 0.001, lambda x: x[dips == 0].mean() - x[dips == 1].mean())


def the_damping_of_a_ring_down():
    wave = np.exp(-AT / 900) * np.sin(0.3 * AT)
    return Finding(wave, 0.05, lambda x: np.log(x[:1000].std() / x[2000:3000].std()), 0.05)


def the_overshoot_of_a_step_response():
    response = signal.lfilter([0.05], [1, -1.75, 0.8], AT > 3000)
    return Finding(response, 0.02, lambda x: x[3000:3100].max() - x[4000:].mean())


def partial_discharges_on_the_mains():
    mains, discharges = np.sin(2 * np.pi * AT / 200), 0.3 * (AT % 200 == 35) * (AT // 200 % 5 != 2)
    return Finding(mains + discharges, 0.01, size_of(discharges, mains))


def the_slope_of_turbulence():
    eddies = np.fft.irfft(np.fft.rfft(signals.noise(N)) * np.maximum(np.fft.rfftfreq(N), 0.002) ** (-5 / 6))
    return Finding(eddies, 0.0, lambda x: np.log(band_power(x, 0.01, 0.02) / band_power(x, 0.08, 0.16)))


def a_sleep_spindle():
    background, spindle = signals.noise(N, "pink"), bell(3000, 30) * np.sin(0.8 * AT)
    return Finding(background + spindle, 0.1, size_of(spindle, background), 0.15)


def narrow_lines_on_a_background():
    lines, background = sum(30 * bell(at + at % 7 / 7, 0.64) for at in places(12)), 50 * np.sin(AT / 700)
    return Finding(lines + background, 1.0, size_of(lines, background))


def glitches_on_a_logic_line():
    logic, glitches = 3.3 * (AT // 500 % 2), 3.3 * np.isin(AT, [250, 2250, 2251, 4300])
    return Finding(logic + glitches, 0.05, size_of(glitches, logic))


def rare_pacing_pulses():
    heart = signals.heartbeats(N / 360, ectopic=0)
    paced = 2.0 * np.isin(AT, heart.peaks[[3, 11]] - 20)
    return Finding(heart.samples + paced, 0.02, size_of(paced, heart.samples))


FINDINGS = [
    nerve_impulses,
    a_weak_echo,
    an_impurity_beside_a_main_peak,
    brief_openings_of_an_ion_channel,
    harmonic_distortion,
    the_depth_of_a_transit,
    the_damping_of_a_ring_down,
    the_overshoot_of_a_step_response,
    partial_discharges_on_the_mains,
    the_slope_of_turbulence,
    a_sleep_spindle,
    narrow_lines_on_a_background,
    glitches_on_a_logic_line,
    rare_pacing_pulses,
]


@pytest.mark.parametrize("make", FINDINGS)
def test_the_figure_that_the_user_reads_is_true(make):
    clean, noise, figure, slack = make()
    assert figure(sw.denoise(clean + noise * HISS).signal) == pytest.approx(figure(clean), rel=slack)


def test_a_falling_floor_keeps_its_bands():
    rhythm = signal.lfilter([0.1], [1, -2 * 0.97 * np.cos(0.25), 0.97**2], signals.noise(N, seed=1))
    eeg = signal.sosfilt(signal.butter(4, 0.5, output="sos"), signals.noise(N, "pink") + rhythm + 20 * bell(900, 25))
    cleaned = sw.denoise(eeg).signal
    for band in ((0.016, 0.032), (0.032, 0.052), (0.052, 0.12)):
        assert band_power(cleaned, *band) > 0.95 * band_power(eeg, *band)


RAIN = np.random.default_rng(0).exponential(5, N) * (np.random.default_rng(1).random(N) < 0.03)
WALK = np.cumsum(HISS)


@pytest.mark.parametrize(
    "record",
    [RAIN, np.round(RAIN / 0.2), 1.0 * np.isin(AT, places(9)), WALK, 5 * WALK % 360, 1.0 * (AT % 1500 // 3 % 7 == 0)],
    ids=["rain", "rain in tips", "alarms", "a walk", "a heading", "a code"],
)
def test_records_with_no_noise_are_kept(record):
    assert snr(record, sw.denoise(record).signal) > 37


def test_an_edge_on_the_last_sample_stays():
    assert sw.denoise(np.r_[3.3 * (AT // 500 % 2) + 0.05 * HISS, 0]).signal[-1] < 0.2


@pytest.mark.parametrize(("width", "levels"), [(1, 2), (2, 2), (3, 2), (3, 4)])
def test_a_stream_of_symbols_is_no_worse(width, levels):
    symbols = np.repeat(np.random.default_rng(0).integers(0, levels, N // width), width).astype(float)
    noisy = symbols + 0.02 * HISS
    assert snr(symbols, sw.denoise(noisy).signal) > snr(symbols, noisy) - 0.3


@pytest.mark.parametrize("noise", [1.0, 4.0])
def test_a_fault_line_is_never_weakened(noise):
    n, period = 40_000, 400
    rng = np.random.default_rng(0)
    impacts = np.bincount(np.arange(50, n - 50, period) + rng.integers(-4, 5, n // period), minlength=n)
    ringing = signal.lfilter([1], [1, -2 * 0.95 * np.cos(1.1), 0.95**2], impacts)
    noisy = ringing / ringing.std() + noise * signals.noise(n)

    def height(x):
        power = signal.periodogram(np.abs(signal.hilbert(x)), window="hann")[1]
        return 10 * np.log10(power[n // period] / np.median(power[60:140]))

    assert height(sw.denoise(noisy, 20_000, kind="vibration").signal) > height(noisy)


def test_an_onset_is_not_picked_early():
    def pick(x):
        splits = np.arange(10, len(x) - 10)
        return splits[np.argmin([k * np.log(x[:k].var()) + (len(x) - k) * np.log(x[k:].var()) for k in splits])]

    shaking = signal.lfilter([1], [1, -1.5, 0.8], signals.noise(N, seed=1) * (AT >= 3000) * np.exp((3000 - AT) / 600))
    quake = shaking + 0.02 * signals.noise(N, seed=2)
    picks = [pick(sw.denoise(quake + 0.15 * signals.noise(N, seed=i + 3)).signal[2600:3100]) for i in range(3)]
    assert np.abs(np.array(picks) - 400).max() <= 3
