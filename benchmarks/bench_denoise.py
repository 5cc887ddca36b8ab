"""The error of `denoise`, blind, against peers that are tuned on the clean signal."""

import numpy as np
from scipy import ndimage

import stillwave as sw
from benchmarks.denoise_cases import BROADBAND, best_peer, clean_signals
from benchmarks.measure import table
from stillwave import signals
from stillwave.metrics import snr

NAMED = ("rbf", "wavelet", "spectral", "tv", "smooth")
SAMPLE = 5000


def white(cases):
    leads = []
    for seed, (name, clean) in enumerate(cases.items()):
        for level in (0,) if name in BROADBAND else (0, 10):
            noisy = signals.add_noise(clean, level, seed=seed)
            score, peer = best_peer(noisy, clean)
            leads.append([snr(clean, sw.denoise(noisy, method=m).signal) - score for m in ("auto", *NAMED)])
            yield name, level, f"{score:.1f} ({peer})", *(f"{lead:+.1f}" for lead in leads[-1])
    for label, summary in (("mean", np.mean), ("worst", np.min)):
        yield f"**{label}**", "", "", *(f"{lead:+.2f}" for lead in summary(leads, axis=0))


def spoiled(clean, kind, seed):
    """The noisy record, what the peers get, and a sample of the noise where one would describe it."""
    if kind == "spikes":
        rng = np.random.default_rng(seed)
        noisy = signals.add_noise(clean, 10, seed=rng)
        hit = rng.choice(len(clean), len(clean) // 50, replace=False)
        noisy[hit] += rng.choice([-1, 1], len(hit)) * rng.uniform(3, 8, len(hit))
        median = ndimage.median_filter(noisy, 5)
        despiked = (np.where(np.abs(noisy - median) > limit, median, noisy) for limit in (0, 1, 1.5, 2.5))
        return noisy, max(despiked, key=lambda x: snr(clean, x)), None
    if kind == "quantised":
        noisy = np.round(signals.add_noise(clean, 12, seed=seed) * 2) / 2
        return noisy, noisy, None
    if kind in ("swelling", "bursts"):
        noisy = signals.add_noise(clean, 5, kind, seed=seed)
        return noisy, noisy, None
    noise = 10 ** (-5 / 20) * signals.noise(len(clean) + SAMPLE, kind, seed=seed)
    return clean + noise[SAMPLE:], clean + noise[SAMPLE:], noise[:SAMPLE]


def other_noises(cases):
    for kind in ("band-limited", "correlated", "pink", "swelling", "bursts", "spikes", "quantised"):
        blind, gains, told = [], [], []
        for seed, clean in enumerate(x for name, x in cases.items() if name not in BROADBAND):
            noisy, for_peers, sample = spoiled(clean, kind, 100 + seed)
            peer, ours = best_peer(for_peers, clean)[0], snr(clean, sw.denoise(noisy, spikes=kind == "spikes").signal)
            blind.append(ours - peer)
            gains.append(ours - snr(clean, noisy))
            if sample is not None:
                told.append(snr(clean, sw.denoise(noisy, noise=sample).signal) - peer)
        yield kind, f"{np.mean(blind):+.1f}", f"{min(gains):+.1f}", f"{np.mean(told):+.1f}" if told else ""


def named_noises(cases):
    """Gains over the input, since no peer takes these noises as they are."""
    for word in ("coloured", "bursts", "counts", "wide spikes"):
        gains = []
        for seed, clean in enumerate(x for name, x in cases.items() if name not in BROADBAND):
            rng, options = np.random.default_rng(seed), {"noise": word}
            if word == "counts":
                clean = 3 * (clean - clean.min())
                noisy = rng.poisson(clean).astype(float)
            elif word == "wide spikes":
                noisy, options = signals.add_noise(clean, 20, seed=rng), {"spikes": 8}
                noisy += 5 * np.convolve(rng.random(len(clean)) < 0.002, np.ones(4), "same")
            else:
                noisy = signals.add_noise(clean, 5, "pink" if word == "coloured" else word, seed=rng)
            outputs = (sw.denoise(noisy, **given).signal for given in ({}, options))
            gains.append([snr(clean, output) - snr(clean, noisy) for output in outputs])
        yield word, *(f"{gain:+.1f}" for gain in np.mean(gains, axis=0))


def kitchen(data):
    speech = sw.read(data / "speech/cmu_arctic_us_axb_a0004.wav").channels[0].samples
    din = sw.read(data / "acoustic_noise/doing_the_dishes.wav").channels[0].samples
    for start in (0, 100_000, 250_000):
        sample, noise = np.split(din[start:][: 16_000 + len(speech)], [16_000])
        gain = 10 ** (-5 / 20) * speech.std() / noise.std()
        noisy = speech + gain * noise
        ours = [snr(speech, sw.denoise(noisy, noise=given).signal) for given in (None, "coloured", gain * sample)]
        yield start, *ours, best_peer(noisy, speech)[0]


def run(data):
    cases = clean_signals(data)
    table(["signal", "input, dB", "best peer, dB", "auto", *NAMED], white(cases))
    table(["noise", "mean lead, blind", "least gain over the input", "mean lead with a sample"], other_noises(cases))
    table(["noise", "mean gain, blind", "mean gain, named"], named_noises(cases))
    table(["with no noise added", "SNR kept, dB"], ((name, snr(x, sw.denoise(x).signal)) for name, x in cases.items()))
    if data:
        table(["speech in kitchen noise, from sample", "blind", "named", "with a sample", "best peer"], kitchen(data))
