import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.metrics import snr
from stillwave.noise.spikes import WIDEST, find_spikes, repair_spikes

N = 12_000
TIME = np.arange(N)
WAVE, HISS = np.sin(TIME[:1500] / 40), signals.noise(1500)


def spiked(x, share, seed=0):
    rng = np.random.default_rng(seed)
    hit = rng.random(len(x)) < share
    return x + hit * rng.choice([-1, 1], len(x)) * rng.uniform(3, 8, len(x)), np.flatnonzero(hit)


def standard(x, level):
    return signals.add_noise(x / x.std(), level)


@pytest.mark.parametrize("share", [0.0003, 0.02, 0.05])
@pytest.mark.parametrize("clean", [signals.ecg(N / 360), np.sin(0.9 * TIME) * np.sin(TIME / 300)], ids=["ecg", "fast"])
def test_planted_spikes_go_and_other_samples_stay_bit_for_bit(clean, share):
    x = standard(clean, 12)
    spiky, planted = spiked(x, share)
    repaired, found = repair_spikes(spiky, WIDEST)
    assert len(np.setdiff1d(planted, found)) <= 0.01 * len(planted)
    assert len(np.setdiff1d(found, planted)) <= 0.2 * len(planted)
    assert np.array_equal(np.delete(repaired, found), np.delete(spiky, found))
    assert np.mean((repaired - x) ** 2) < 0.01


SIGNALS = {
    "ecg": signals.ecg(N / 360),
    "steps": signals.blocks(N),
    "a walk": np.cumsum(signals.noise(N)),
    "a fast tone": np.sin(0.9 * TIME),
    "a sawtooth": TIME % 300.0,
}


@pytest.mark.parametrize("level", [10, 25, 200])
@pytest.mark.parametrize("name", SIGNALS)
def test_beats_edges_and_tones_are_no_spikes(name, level):
    assert not len(find_spikes(standard(SIGNALS[name], level)).spans)


@pytest.mark.parametrize("width", [10, 20, 33])
def test_hardly_an_edge_or_level_of_a_square_wave_is_a_spike(width):
    assert len(find_spikes(standard(TIME // width % 2 + TIME / N, 25)).spans) < 0.02 * N / width


def test_a_flickering_last_digit_is_no_spike():
    assert not len(find_spikes(np.round(3 * np.sin(TIME / 900) + 0.1 * signals.noise(N))).spans)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(16, 400), st.floats(0, 1), st.floats(0.5, 10), st.sampled_from([0, 0.05]))
def test_one_spike_is_found_at_any_place_and_height(n, place, decades, noise):
    x, at = noise * (HISS[:n] + 5 * WAVE[:n]), round(place * (n - 1))
    given = x + 10**decades * (np.arange(n) == at)
    repaired, found = repair_spikes(given)
    assert at in found
    assert np.abs(repaired - x).max() < 0.3


def test_the_width_of_clicks_is_found():
    x = standard(signal.lfilter([1], [1, -1.9, 0.95], signals.noise(N)), 50)
    clicked, widths = x.copy(), [1, 2, 5, 12, 30, 50]
    for i, width in enumerate(widths, 1):
        clicked[1500 * i :][:width] += 6 * np.cos(0.2 * np.arange(width) ** 1.5)
    assert np.diff(find_spikes(clicked).spans)[:, 0].tolist() == pytest.approx(widths, abs=2)
    assert snr(x, repair_spikes(clicked, WIDEST)[0]) > snr(x, clicked) + 12


def test_a_stated_width_is_obeyed():
    x = standard(np.sin(TIME / 200), 30)
    for i, width in enumerate([1, 5, 12, 30, 50], 1):
        x[1500 * i :][:width] += 6
    for widest, count in ((2, 1), (8, 2), (32, 4), (60, 5)):
        assert np.unique((repair_spikes(x, widest)[1] + 750) // 1500).tolist() == [*range(1, count + 1)]


@pytest.mark.parametrize("every", [30, 125])
def test_spikes_stay_and_are_counted_and_go_on_request_though_they_keep_time(every):
    hit = TIME[:1500] % every == 20
    x = WAVE + 0.1 * HISS + 6 * hit
    kept, repaired = sw.denoise(x), sw.denoise(x, spikes=True)
    assert np.array_equal(kept.signal[hit], x[hit])
    assert snr(WAVE[~hit], kept.signal[~hit]) > 25
    assert kept.settings["spikes_kept"] == repaired.settings["spikes"] == hit.sum()
    assert np.abs(repaired.signal - WAVE).max() < 0.2


def test_noise_goes_from_around_spikes_that_are_all_the_signal():
    events = 20.0 * np.isin(TIME[:1500], [200, 610, 1333])
    result = sw.denoise(events + HISS)
    assert result.ok and np.std(result.signal - events) < 0.2


def test_a_kept_spike_loses_the_drift_that_it_rides_on():
    x = np.linspace(0, 40, 1500) + 0.05 * HISS + 6 * (TIME[:1500] == 1200)
    cleaned = sw.denoise(x, 100, drift=True).signal
    assert cleaned[1200] - cleaned.mean() == pytest.approx(6, abs=0.2)


def test_a_repair_that_found_nothing_says_so():
    assert any("No spikes" in note for note in sw.denoise(WAVE + 0.1 * HISS, spikes=True).notes)


def test_a_spectrum_loses_only_what_a_cosmic_ray_could_be():
    at = TIME[:1500]
    clean = WAVE - 3 * (at == 300) + sum(3 * np.exp(-0.5 * ((at - c) / 0.65) ** 2) for c in (500, 700.25, 900.5))
    cleaned = sw.denoise(clean + 0.05 * HISS + 3 * np.isin(at, [100, 1100, 1101]), kind="spectrum").signal
    assert np.abs(cleaned - clean).max() < 0.25


@pytest.mark.parametrize("clean", [sw.signals.blocks(), sw.signals.ecg(12)], ids=["steps", "heartbeats"])
def test_a_spike_takes_no_step_or_heartbeat_beside_it_along(clean):
    scores = []
    for rng in map(np.random.default_rng, range(4)):
        spikes = (rng.random(len(clean)) < 0.05) * rng.choice([-1, 1], len(clean)) * rng.uniform(3, 8, len(clean))
        x = clean + clean.std() * (spikes + 0.04 * rng.standard_normal(len(clean)))
        scores.append(sw.metrics.snr(clean, sw.denoise(x, spikes=True).signal))
    assert np.mean(scores) > 22


def test_a_spike_just_before_a_sharp_event_is_not_merged_with_it():
    at = np.arange(3000)
    x = np.exp(-0.5 * ((at % 200 - 100) / 2.5) ** 2) + 0.02 * np.random.default_rng(0).standard_normal(len(at))
    spiky = x + 2 * np.isin(at, [485, 1290, 2085])
    assert abs(find_spikes(spiky, plain=True, widest=2).mended - x).max() < 0.2
