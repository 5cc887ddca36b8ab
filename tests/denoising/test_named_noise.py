"""Noise as instruments make it: counts, bursts, wide spikes, pink noise and baselines."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import signal

import stillwave as sw
from stillwave import signals
from stillwave.metrics import snr
from stillwave.noise.counts import Counts

N = 6000
AT = np.arange(N)
ECG = signals.ecg(N / 360)
PEAKS = np.sin(AT / 150) ** 20


def counted(rate, seed=0):
    return np.random.default_rng(seed).poisson(rate).astype(float)


def in_bursts():
    return ECG + np.where(AT % 1400 // 140 == 5, 0.4, 0.02) * signals.noise(N)


def with_wide_spikes(x, height):
    x = x.copy()
    for i, at in enumerate([310, 900, 1333, 1700, 2050][: len(x) // 400]):
        x[at : at + 3 + i % 3] += height * np.array([0.9, 0.65, 1, 0.7, 0.8])[: 3 + i % 3]
    return x


def spectrum():
    at = np.arange(2200)
    peaks = sum(1 / (1 + ((at - centre) / width) ** 2) for centre, width in ((200, 9), (700, 5), (1500, 14)))
    return peaks, 3 * np.exp(-at / 900), 0.01 * signals.noise(len(at))


@pytest.mark.parametrize(
    ("rate", "gain"), [(0.005 + 0.2 * PEAKS, 1), (0.02 + PEAKS, 1), (0.05 + 3 * PEAKS, 1e-19), (2 + 300 * PEAKS, 2.5)]
)
def test_counts_are_found_at_any_gain_and_none_is_lost(rate, gain):
    noisy = gain * counted(rate)
    result = sw.denoise(noisy)
    assert result.settings["gain"] == pytest.approx(gain)
    assert result.signal.sum() == pytest.approx(noisy.sum())
    assert result.signal.min() > -1e-9 * gain
    assert snr(gain * rate, result.signal) > snr(gain * rate, noisy) + 14


def test_a_cameras_gain_is_found_under_an_offset_and_read_out_noise():
    frame = 100 + 2.7 * counted(5 + 200 * PEAKS) + 2 * signals.noise(N)
    assert Counts.found_in(frame).gain == pytest.approx(2.7, rel=0.15)


@pytest.mark.parametrize(
    "record",
    [
        np.round(200 * signals.add_noise(ECG, 25)) + 1024,
        AT / N + (1 + 3 * AT / N) * 0.01 * np.sin(2.9 * AT),
        counted(np.full(N, 0.01)),
        1.0 * (counted(0.3 * PEAKS) > 0),
    ],
    ids=["a converter's steps", "a tone that grows with the drift", "steady rare events", "a switch"],
)
def test_other_records_are_not_taken_for_counts(record):
    assert Counts.found_in(record) is None


def test_counts_keep_their_gaps_and_lose_a_cosmic_ray():
    rate = 20 + 300 * PEAKS
    noisy = counted(rate)
    noisy[500:520], noisy[2000] = np.nan, 900
    result = sw.denoise(noisy, noise="counts", spikes=True)
    assert np.array_equal(np.isnan(result.signal), np.isnan(noisy))
    assert np.nanmax(np.abs(result.signal - rate)) < 20
    assert [(event.text, event.onset) for event in result.events] == [("spike", 2000)]


def test_a_map_of_counted_spectra_gains_from_its_neighbours():
    rates = np.outer(np.linspace(0.5, 1.5, 24), 1 + 12 * PEAKS[:700])
    noisy = counted(rates)
    result = sw.denoise(noisy, together=True)
    assert {each["gain"] for each in result.settings["channels"].values()} == {1}
    assert snr(rates[3], result.signal[3]) > snr(rates[3], sw.denoise(noisy[3]).signal) + 2


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    arrays.arrays(float, st.integers(16, 400), elements=st.floats(0, 1e6) | st.sampled_from([0, 1, 2, np.nan])),
    st.sampled_from(
        [
            {"noise": "counts"},
            {"noise": "bursts"},
            {"noise": "coloured"},
            {"spikes": 8},
            {"kind": "spectrum", "drift": True},
        ]
    ),
)
def test_any_record_gives_a_bounded_result_with_the_same_gaps(x, options):
    cleaned, known = sw.denoise(x, method="wavelet", **options).signal, ~np.isnan(x)
    assert np.array_equal(np.isfinite(cleaned), known)
    assert np.abs(cleaned[known]).max(initial=0) <= 3 * np.abs(x[known]).max(initial=0)
    sw.inspect(x)


def test_bursts_go_only_when_named_and_are_listed():
    noisy = in_bursts()
    result = sw.denoise(noisy, noise="bursts")
    assert snr(ECG, result.signal) > snr(ECG, noisy) + 12
    assert [event.onset for event in result.events if event.text == "burst"] == pytest.approx(AT[700::1400], abs=6)


def test_pink_noise_goes_when_named():
    tones = np.sin(0.1 * AT) + 0.5 * np.sin(0.2 * AT)
    result = sw.denoise(signals.add_noise(tones, 5, "pink"), noise="colored")
    assert result.settings["noise_colour"] == "pink"
    assert snr(tones, result.signal) > 11


def test_wide_spikes_go_when_their_width_is_given_and_beats_stay():
    noisy = signals.add_noise(ECG, 20)
    result = sw.denoise(with_wide_spikes(noisy, 1.5), spikes=8)
    assert result.settings["spikes"] == 5
    assert snr(ECG, result.signal) > snr(ECG, sw.denoise(noisy).signal) - 1.5


def test_a_spectrum_loses_cosmic_rays_and_its_baseline_but_no_narrow_line():
    peaks, baseline, noise = spectrum()
    line = np.exp(-0.5 * ((np.arange(len(peaks)) - 1100.3) / 0.9) ** 2)
    cleaned = sw.denoise(with_wide_spikes(peaks + line + baseline + noise, 2), kind="spectrum", drift=True).signal
    assert np.abs(cleaned - peaks - line).max() < 0.07


@pytest.mark.parametrize(
    ("record", "words", "options"),
    [
        (signals.add_noise(ECG, 5, "pink"), "pink noise", {"noise": "coloured"}),
        (in_bursts(), "4 bursts", {"noise": "bursts"}),
        (counted(1 + 30 * PEAKS), "counting noise", {}),
        (with_wide_spikes(signals.add_noise(ECG, 20), 1.5), "5 wide spikes", {"spikes": True}),
        (signals.add_noise(ECG, 20), "white noise", {}),
    ],
)
def test_inspect_names_each_noise_and_its_option(record, words, options):
    found = sw.inspect(record)
    assert words in str(found)
    assert found.channels[0].options == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "counts"}, "goes down to -0.* never negative"),
        ({"noise": "loud"}, "give one of white, coloured, bursts, counts"),
        ({"spikes": 2.5}, "a width of 1 to 64"),
        ({"spikes": -1}, "a width of 1 to 64"),
        ({"drift": True}, "for a baseline kind='spectrum'"),
    ],
)
def test_refusals_give_the_remedy(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.denoise(ECG, **options)


def test_coloured_noise_goes_from_a_hump_above_its_law_too():
    at = np.arange(30_000)
    voice = np.sin(at / 900).clip(0) ** 4 * np.sin(0.2 * at + 30 * np.sin(at / 500))
    hump = signal.lfilter(*signal.butter(2, (0.04, 0.15), "band"), signals.noise(len(at), seed=1))
    noise = 0.05 * (signals.noise(len(at), "pink") + 2.5 * hump)
    assert sw.denoise(voice + noise, noise="coloured").settings["noise"] == pytest.approx(noise.std(), rel=0.15)
