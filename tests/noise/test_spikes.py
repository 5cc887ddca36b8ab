import numpy as np
import pytest
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.noise.spikes import repair_spikes

N = 12_000
TIME = np.arange(N)


def spiked(x, share, seed=0):
    rng = np.random.default_rng(seed)
    hit = rng.random(len(x)) < share
    return x + hit * rng.choice([-1, 1], len(x)) * rng.uniform(3, 8, len(x)), np.flatnonzero(hit)


def standard(x, snr):
    return signals.add_noise(x / x.std(), snr)


@pytest.mark.parametrize("share", [0.0003, 0.02, 0.05])
@pytest.mark.parametrize("clean", [signals.ecg(N / 360), np.sin(0.9 * TIME) * np.sin(TIME / 300)], ids=["ecg", "fast"])
def test_planted_spikes_go_and_other_samples_stay_bit_for_bit(clean, share):
    x = standard(clean, 12)
    spiky, planted = spiked(x, share)
    repaired, found = repair_spikes(spiky)
    assert len(np.setxor1d(found, planted)) <= 0.02 * len(planted)
    assert np.array_equal(np.delete(repaired, found), np.delete(spiky, found))
    assert np.mean((repaired - x) ** 2) < 0.01


def impacts():
    return signal.lfilter([1], [1, -2 * 0.9 * np.cos(1.9), 0.81], TIME % 317 == 5)


def narrow_peaks():
    places = np.random.default_rng(0).uniform(0, N, (40, 1))
    return np.exp(-0.5 * ((TIME - places) / 0.9) ** 2).sum(axis=0)


REAL = {
    "ecg": signals.ecg(N / 360),
    "ecg at 100 Hz": signals.ecg(N / 100, 100),
    "ecg at 64 Hz": signals.ecg(N / 64, 64),
    "impacts": impacts(),
    "steps": signals.blocks(N),
    "narrow peaks": narrow_peaks(),
    "a clock": 1.0 * (TIME % 50 == 0),
}


@pytest.mark.parametrize("snr", [10, 25, 200])
@pytest.mark.parametrize("name", REAL)
def test_sharp_signals_are_not_spikes(name, snr):
    assert len(repair_spikes(standard(REAL[name], snr))[1]) == 0


def test_a_flickering_last_digit_is_not_a_spike():
    assert len(repair_spikes(np.round(3 * np.sin(TIME / 900) + 0.1 * signals.noise(N)))[1]) == 0


def test_spikes_at_the_ends_go_only_on_the_users_word():
    x = standard(np.sin(TIME / 50), 20)
    x[[0, 700, 701, N - 1]] += 4
    assert repair_spikes(x)[1].tolist() == [700, 701]
    assert repair_spikes(x, insist=True)[1].tolist() == [0, 700, 701, N - 1]


@pytest.mark.parametrize("count", [4, 5, 9])
def test_a_few_evenly_spread_spikes_go(count):
    x, planted = standard(signals.heavisine(N), 30), np.linspace(900, N - 900, count).astype(int)
    x[planted] += 2
    assert repair_spikes(x)[1].tolist() == planted.tolist()


def test_spikes_that_are_all_a_record_holds_go_only_on_the_users_word():
    x = signals.noise(N)
    x[[700, 3100, 9000]] += 20
    assert len(repair_spikes(x)[1]) == 0
    assert repair_spikes(x, insist=True)[1].tolist() == [700, 3100, 9000]


def test_a_tall_spike_goes_from_among_the_records_own():
    x = standard(signals.heavisine(N), 40) + 0.3 * (TIME % 400 == 7)
    x[5100] += 5
    assert repair_spikes(x)[1].tolist() == [5100]


def test_dense_impulses_are_not_taken_for_narrow_peaks():
    clean, left = np.sin(np.arange(N) * 0.628), []
    for rng in map(np.random.default_rng, range(9)):
        impulses = (rng.random(N) < 0.1) * rng.normal(0, 5.5, N)
        x = clean + 0.9 * rng.standard_normal(N) + impulses
        left.append(np.var(x.std() * repair_spikes(x / x.std())[0] - clean) / np.var(x - clean))
    assert np.quantile(left, 0.75) < 0.5


def test_among_spikes_everywhere_one_at_an_end_goes_too():
    x = signals.add_noise(signals.heavisine(1000) / 3, 25)
    x[[*np.random.default_rng(1).choice(np.arange(5, 990, 5), 40, replace=False), 999]] += 5
    assert 999 in repair_spikes(x)[1]


def test_a_swing_in_the_ringing_of_an_impact_stays():
    rng = np.random.default_rng(0)
    loudness = 0.1 + signal.lfilter([3], [1, -0.97], TIME % 3000 == 500)
    x = 0.5 * np.sin(TIME / 200) + loudness * rng.standard_normal(N)
    x[3510:3517] = [0, 0, 0, 7, 0, 0, 0]
    x[5000] += 4
    assert repair_spikes(x)[1].tolist() == [5000]


@pytest.mark.parametrize("filling", [0, np.nan])
def test_events_over_noise_alone_stay_though_the_record_has_a_dead_stretch(filling):
    x = spiked(0.05 * signals.noise(N), 0.01)[0]
    x[3000:7000] = filling
    assert not sw.denoise(x).settings["spikes"]


def test_an_overshoot_stays_and_a_spike_on_a_level_goes():
    x = 1.0 * (TIME // 1500 % 2) + 0.01 * signals.noise(N)
    x[[1500, 4500, 5000]] += 2
    assert repair_spikes(x)[1].tolist() == [5000]


def test_the_largest_values_in_bursts_of_a_broadband_signal_stay():
    x = signals.noise(5 * N) * (0.01 + (np.sin(np.arange(5 * N) / 80) > 0.5))
    assert not len(repair_spikes(x)[1])
