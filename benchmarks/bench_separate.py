"""`separate` against FastICA, Picard and pyroomacoustics' AuxIVA: accuracy, speed and memory."""

import time
import warnings
from functools import partial

import numpy as np
from scipy import signal

import stillwave as sw
from benchmarks import mixtures
from benchmarks.measure import peak_megabytes, seconds, table
from stillwave.metrics import match

PEERS = {"FastICA": mixtures.fast_ica, "Picard": mixtures.picard, "extended": partial(mixtures.picard, extended=True)}
CONDITIONS = {
    "linear": {},
    "tanh": {"bend": np.tanh},
    "tanh, noise at 40 dB": {"bend": np.tanh, "snr": 40},
    "tanh, half the drive": {"bend": np.tanh, "drive": 1.5},
    "arctan 2u": {"bend": lambda u: np.arctan(2 * u)},
}


def accuracy(data):
    for name, condition in CONDITIONS.items():
        rng, scores = np.random.default_rng(0), []
        for kind in mixtures.KINDS:
            for count in (2, 3, 4) * {"linear": 3, "tanh": 5}.get(name, 1):
                truth = mixtures.sources(kind, count, rng, data)
                x = mixtures.mixed(truth, rng, **condition)
                result, peer = sw.separate(x), max(match(truth, peer(x)) for peer in PEERS.values())
                scores.append((match(truth, result.sources), peer, result.method == "nonlinear"))
        ours, peer, bent = np.array(scores).T
        figures = np.median(ours), np.quantile(ours, 0.1), np.median(peer), np.max(peer - ours)
        ratio = np.median((1 - ours) / (1 - peer))
        yield name, len(ours), *(f"{value:.4f}" for value in figures), ratio, int(bent.sum())


def plain_mixture(count, n):
    rng = np.random.default_rng(count)
    truth = np.vstack([rng.laplace(size=(count // 2, n)), rng.uniform(-1, 1, (count // 2, n))])
    return truth, rng.standard_normal((count, count)) @ truth


def speed():
    for count, n in ((4, 2000), (4, 20_000), (4, 200_000), (32, 100_000)):
        truth, x = plain_mixture(count, n)
        jobs = [lambda method=method, x=x: sw.separate(x, method=method).sources for method in ("linear", "auto")]
        jobs += [partial(mixtures.fast_ica, x), partial(mixtures.picard, x)]
        linear, auto, *peers = seconds(*jobs)
        ours, theirs = (1 - match(truth, job()) for job in (jobs[0], jobs[2]))
        yield f"{count} x {n:,}", 1e3 * linear, min(peers) / linear, auto / linear, ours / theirs


def costs():
    rng = np.random.default_rng(0)
    for count, n in ((2, 2000), (4, 2000), (4, 1_000_000), (8, 10_000)):
        truth = mixtures.sources("Laplace", count, rng, None, n)
        fit = partial(sw.separate, mixtures.mixed(truth, rng, np.tanh), method="nonlinear")
        yield f"nonlinear, {count} x {n:,}", *seconds(fit, repeats=1), f"correlation {match(truth, fit().sources):.4f}"
    x = plain_mixture(64, 1_000_000)[1]
    start = time.perf_counter()
    sw.separate(x)
    taken = time.perf_counter() - start
    del x
    peak = peak_megabytes(
        "import numpy as np, stillwave as sw; rng = np.random.default_rng(0)\n"
        "sw.separate(rng.standard_normal((64, 64)) @ rng.laplace(size=(64, 1_000_000)))"
    )
    yield "auto, 64 x 1,000,000", taken, f"peak {peak:,.0f} MB, with the input's 512"


def auxiva(x, model):
    """pyroomacoustics with the settings of its own example."""
    import pyroomacoustics as pra

    stft, window = pra.transform.stft, pra.hann(4096)
    heard = stft.analysis(np.pad(x.T, ((0, 4096), (0, 0))), 4096, 2048, win=window)
    found = pra.bss.auxiva(heard, n_iter=20, model=model)
    return stft.synthesis(found, 4096, 2048, win=stft.compute_synthesis_window(window, 2048))[2048:][: x.shape[1]].T


def clarity(images, found):
    """The mean SDR in dB, whatever the scale, against each talker at the microphone that suits the output best."""
    shared = np.corrcoef(images.reshape(4, -1), found)[:4, 4:].reshape(2, 2, 2) ** 2
    sdr = 10 * np.log10(shared / (1 - shared)).max(axis=1)
    return max(np.trace(sdr), np.trace(sdr[::-1])) / 2


def rooms(data):
    rng = np.random.default_rng(0)
    for ringing in (0.2, 0.3, 0.5):
        scores = []
        for _ in range(4):
            talkers = np.array([np.roll(voice, rng.integers(len(voice))) for voice in mixtures.voices(data)])
            images = mixtures.in_a_room(talkers, rng, ringing)
            x = np.array([sw.signals.add_noise(row, 60, seed=rng) for row in images.sum(axis=0)])
            jobs = [lambda m=m, x=x: sw.separate(x, 16_000, method=m).sources for m in ("auto", "convolutive")]
            jobs += [partial(auxiva, x, "laplace"), partial(auxiva, x, "gauss")]
            scores.append([clarity(images, job()) for job in jobs])
        ours, *peers = seconds(*jobs[1:])
        yield ringing, *np.mean(scores, axis=0), min(peers) / ours


def beat_score(found, beats):
    """The best F1, over the outputs and their signs, of a plain peak picker within 50 ms at 1 kHz."""

    def score(row):
        usual = np.median(row.reshape(-1, 1000).max(axis=1))
        peaks = signal.find_peaks(row, 0.4 * usual, distance=280)[0]
        return 2 * (np.abs(peaks - beats[:, None]).min(axis=1) <= 50).sum() / (len(peaks) + len(beats))

    return max(map(score, np.vstack([found, -found])))


def foetal(data):
    import wfdb

    band = signal.butter(3, (8, 80), "band", fs=1000, output="sos")
    for path in sorted([*data.glob("fetal/adfecgdb/*.edf"), *data.glob("fetal/cinc2013/*.hea")]):
        leads = np.array([channel.samples[:60_000] for channel in sw.read(path).channels[-4:]])
        labels = f"{path}.qrs" if path.suffix == ".edf" else path.with_suffix(".fqrs")
        beats, result = wfdb.read_annotations(labels).sample, sw.separate(leads, 1000, kind="foetal")
        x = signal.sosfiltfilt(band, np.nan_to_num(leads))
        outputs = result.sources[-1:], sw.separate(x, 1000).sources, np.vstack([peer(x) for peer in PEERS.values()])
        yield path.stem, *(beat_score(found, beats[beats < 60_000]) for found in outputs)


def kinds():
    """Five minutes of generated leads and of generated EEG, with what was planted in them."""
    rng, t = np.random.default_rng(0), np.arange(300_000) / 1000
    mother, foetus = sw.signals.ecg(300, 1000, rate=75), 0.05 * np.exp(-(((t % 0.43 - 0.2) / 0.01) ** 2))
    leads = rng.normal(size=(4, 3)) @ [mother, np.roll(mother, 8), foetus] + rng.normal(0, 0.02, (4, len(t)))
    job = partial(sw.separate, leads, 1000, kind="foetal")
    yield "foetal, 4 leads at 1 kHz", *seconds(job, repeats=1), f"{job().settings['beats']} beats of 698"
    brain = rng.normal(0, 2, (64, 64)) @ [sw.signals.noise(75_000, "pink", seed=seed) for seed in range(64)]
    blinks = np.outer(np.geomspace(200, 5, 64), np.convolve(np.arange(75_000) % 1100 == 500, np.hanning(80), "same"))

    def clean():
        return sw.separate(brain + blinks, 250, kind="eeg").without("eyes")

    left = np.vdot(clean() - brain, blinks) / np.vdot(blinks, blinks)
    yield "eeg, 64 channels at 250 Hz", *seconds(clean, repeats=1), f"share of the blinks left {left:.3f}"


def run(data):
    warnings.filterwarnings("ignore", ".*did not converge")
    columns = ["median", "10th percentile", "best peer's median", "most given up", "error over the peer's"]
    table(["mixture", "problems", *columns, "taken as nonlinear"], accuracy(data))
    table(["size", "linear, ms", "times the faster peer", "auto's time over linear's", "error over FastICA's"], speed())
    table(["job", "seconds", ""], costs())
    table(["five minutes", "seconds", ""], kinds())
    table(
        ["room, RT60 in s", "auto, dB", "convolutive", "AuxIVA Laplace", "AuxIVA Gauss", "times as fast"], rooms(data)
    )
    if data is not None:
        table(["foetal beats, F1", "kind=foetal, raw", "no kind, filtered", "best peer, filtered"], foetal(data))
