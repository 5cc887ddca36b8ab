import numpy as np
import pytest
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.noise.floor import Floor
from stillwave.noise.measurement import Noise

ECG = signals.ecg(50, seed=2)


@pytest.mark.parametrize(
    ("kind", "colour", "steady"),
    [
        ("white", "white", True),
        ("band-limited", "band-limited", True),
        ("correlated", "falling", True),
        ("swelling", "white", False),
    ],
)
def test_the_floor_under_an_ecg(kind, colour, steady):
    noise = 0.1 * signals.noise(len(ECG), kind, seed=4)
    floor = Floor.measure(ECG + noise, "coloured" if colour == "falling" else None)
    assert (floor.colour, floor.steady) == (colour, steady)
    assert floor.deviation == pytest.approx(0.1, rel=0.03 if kind == "white" else 0.2)


def test_a_sample_gives_the_spectrum_of_its_process():
    floor = Floor.from_sample(signal.lfilter([1], [1, -0.6], signals.noise(20_000)))
    np.testing.assert_allclose(floor.power, np.abs(1 - 0.6 * np.exp(2j * np.pi * floor.frequencies)) ** -2, rtol=0.06)


def test_whitening_whitens_and_is_undone():
    noise = signals.noise(20_000, "correlated")
    floor = Floor.from_sample(noise)
    white = floor.whiten(noise)
    assert white.var() == pytest.approx(1, abs=0.03)
    assert abs(np.corrcoef(white[1:], white[:-1])[0, 1]) < 0.02
    np.testing.assert_allclose(floor.restore(white), noise - noise.mean(), atol=1e-4)


def test_a_huge_drift_does_not_hide_the_noise():
    x = 1e5 * np.linspace(0, 1, len(ECG)) + ECG + 0.1 * signals.noise(len(ECG))
    assert Floor.measure(x).deviation == pytest.approx(0.1, rel=0.05)


def test_inspect_reports_what_was_planted():
    time = np.arange(len(ECG)) / 360
    spoiled = ECG + 0.05 * signals.noise(len(ECG)) + 0.2 * np.sin(2 * np.pi * 50 * time) + np.sin(time / 2)
    spoiled[[500, 3000, 9000]] += 5
    spoiled[12_000:12_040] = np.nan
    clipped = np.minimum(signals.add_noise(ECG, 10), 0.7)
    report = sw.inspect([spoiled, clipped, 0 * ECG], 360)
    first, second, third = report.channels
    assert (first.hum, first.spikes, first.gaps, first.clipped, first.colour) == (50, 3, 40, 0, "white")
    assert first.noise == pytest.approx(0.05, rel=0.05)
    assert first.options == {"hum": True, "drift": True, "spikes": True}
    assert (second.hum, second.clipped, second.options) == (None, np.sum(clipped == 0.7), {})
    assert second.snr == pytest.approx(9.5, abs=1)
    assert (third.noise, third.snr) == (0, None)
    assert "hum=True, drift=True" in str(report)


def test_sharp_lines_in_a_short_spectrum_do_not_hide_its_noise():
    rng, at = np.random.default_rng(0), np.arange(600)
    for _ in range(20):
        lines = rng.uniform(5, 30, 20) @ (
            1 / (1 + ((at - rng.uniform(30, 570, (20, 1))) / rng.uniform(2, 12, (20, 1))) ** 2)
        )
        assert Floor.measure(lines + rng.standard_normal(len(at))).deviation == pytest.approx(1, rel=0.25)


@pytest.mark.parametrize("edge", [0.5, 0.85])
def test_filtered_noise_that_is_most_of_the_record_goes_only_when_it_is_named(edge):
    noise = signal.sosfilt(signal.ellip(8, 0.1, 70, edge, output="sos"), signals.noise(len(ECG)))
    noisy = 0.5 * ECG / ECG.std() + noise / noise.std()
    floor = Floor.measure(noisy)
    assert floor.kept
    assert floor.deviation < 0.1
    assert Floor.measure(noisy, "white").deviation == pytest.approx(1, abs=0.1)


def test_the_floor_is_lowered_where_the_noise_is_absent():
    level = np.where(np.arange(400) < 50, 1e-3, 1)
    found = Noise.measure(level * signals.noise(400)).deviations()
    assert found[:50].max() < 0.01
    assert found[200:] == pytest.approx(1, rel=0.2)


def test_a_sample_of_pink_noise_keeps_its_slowest_octaves():
    floors = [Floor.from_sample(signals.noise(5000, "pink", seed=seed)) for seed in range(5)]
    slow, fast = np.median([np.interp([0.0005, 0.05], each.frequencies, each.power) for each in floors], axis=0)
    assert 60 < slow / fast < 300  # truly 100, from a handful of cycles
