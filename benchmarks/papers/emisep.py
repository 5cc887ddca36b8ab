"""Zhao and Cai (2013): two sources through X = V tanh(U S), separated by EMISEP with one hidden layer and with two.

The paper's sources and matrices are lost, so a sine and a sawtooth stand in, on one fixed mixture and on random ones.
"""

import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

import stillwave as sw
from benchmarks import mixtures
from benchmarks.measure import table
from stillwave.metrics import match
from stillwave.separation import METHODS
from stillwave.separation.method import Mixture, inverse_root, standardised

TIME = np.arange(1000) / 1000
SOURCES = np.array([np.sin(2 * np.pi * 13 * TIME), signal.sawtooth(2 * np.pi * 31 * TIME)])
INNER, OUTER = np.array([[1.6, 1.2], [-1.1, 1.7]]), np.array([[0.9, 0.4], [0.3, 0.8]])
DRAWS = 20


def best_linear(x):
    """The best of five FastICA starts and two kinds of Picard, chosen on the truth."""
    runs = [mixtures.fast_ica(x, seed) for seed in range(5)] + [mixtures.picard(x, kind) for kind in (False, True)]
    return max(runs, key=lambda found: match(SOURCES, found))


def outputs(x, methods=("misep", "emisep", "emisep2", "auto")):
    return {"linear ICA": best_linear(x)} | {name: sw.separate(x, method=name).sources for name in methods}


def scores(found):
    return [match(SOURCES, sources) for sources in found.values()]


def history(name, x):
    """Seconds of training, and the correlation by then, at every tenth step."""
    channels = standardised(x)
    whitener = inverse_root(np.corrcoef(channels))
    mixture = Mixture(whitener @ channels, np.linalg.inv(whitener))
    start = time.process_time()
    steps = [(time.process_time() - start, network) for network in METHODS.build(name).train(mixture)]
    return np.array([(taken, match(SOURCES, network.outputs(mixture.white))) for taken, network in steps[::10]]).T


def settling(taken, correlation):
    """When the correlation comes within 0.005 of its last value for good."""
    return taken[np.flatnonzero(np.abs(correlation - correlation[-1]) > 0.005).max(initial=-1) + 1]


def draw_waveforms(path, traces):
    figure, axes = plt.subplots(len(traces), 2, figsize=(10, 1.3 * len(traces)), sharex=True, layout="constrained")
    for pair, (name, rows) in zip(axes, traces.items(), strict=True):
        likeness = np.corrcoef(SOURCES, rows)[:2, 2:]
        order = [0, 1] if np.trace(np.abs(likeness)) > np.trace(np.abs(likeness[::-1])) else [1, 0]
        for i, axis in enumerate(pair):
            axis.plot(TIME[:250], standardised(rows)[order[i], :250] * np.sign(likeness[i, order[i]]))
            axis.set_title(f"{name}: correlation {abs(likeness[i, order[i]]):.3f}", fontsize=9, loc="left")
    figure.supxlabel("seconds", fontsize=10)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def draw_training(path, histories, random):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    for name, curve in histories.items():
        left.plot(*curve, label=name)
    left.set(title="The fixed mixture", xlabel="seconds of training", ylabel="correlation with the sources")
    left.legend()
    right.plot(["linear ICA", "emisep", "emisep2", "auto"], random.T, "o-", color="tab:gray", alpha=0.5, linewidth=0.6)
    right.set(title=f"{len(random)} random mixtures")
    figure.savefig(path, dpi=110)
    plt.close(figure)


def run(data, figures):
    warnings.filterwarnings("ignore", ".*did not converge")
    x, rng = OUTER @ np.tanh(INNER @ SOURCES), np.random.default_rng(0)
    fixed = outputs(x)
    drawn = [mixtures.matrix(2, rng) @ np.tanh(1.5 * mixtures.matrix(2, rng) @ SOURCES) for _ in range(DRAWS)]
    random = np.array([scores(outputs(one, ("emisep", "emisep2", "auto"))) for one in drawn])
    histories = {name: history(name, x) for name in ("emisep", "emisep2")}
    rows = {
        "published": [None, None, 0.9269, 0.9649, None],
        "fixed mixture": scores(fixed),
        "fixed U, V = I": scores(outputs(np.tanh(INNER @ SOURCES))),
        f"{DRAWS} random: median": np.insert(np.median(random, axis=0).astype(object), 1, None),
        f"{DRAWS} random: worst": np.insert(random.min(axis=0).astype(object), 1, None),
        "published settling time, s": [None, None, 1.25, 1.099, None],
        "our settling time, s": [None, None, *(settling(*curve) for curve in histories.values()), None],
    }
    table(
        ["correlation", "best linear ICA", "misep", "emisep", "emisep2", "default"],
        ([name, *("" if value is None else f"{value:.4f}" for value in row)] for name, row in rows.items()),
    )
    print(f"\nTwo layers beat one on {np.count_nonzero(random[:, 2] > random[:, 1])} of {DRAWS} random mixtures.")
    draw_waveforms(figures / "emisep_waveforms.png", {"sources": SOURCES, "channels": x, **fixed})
    draw_training(figures / "emisep_training.png", histories, random)
