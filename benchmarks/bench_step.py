"""The learned step of NeuralNLMS against other step rules, each tuned on every task with hindsight."""

from itertools import product

import numba
import numpy as np

import stillwave as sw
from benchmarks.measure import standard, table
from benchmarks.scenes import Scenes, decibels, heard
from stillwave.adaptive import NLMS, NeuralNLMS
from training.step_tasks import Task, plain_task, scores

FIXED, KWONG, NPVSS, KALMAN, SELF_TUNING = range(5)
GRIDS = {
    "Fixed NLMS": [(FIXED, step, 0) for step in np.geomspace(0.003, 1, 14)],
    "Kwong": list(product([KWONG], (0.9, 0.97, 0.99, 0.997), np.geomspace(1e-3, 10, 5))),
    "NPVSS": list(product([NPVSS], (0.9, 1, 1.1), (1, 2, 6, 16))),
    "Kalman": [(KALMAN, drift, 1) for drift in np.geomspace(1e-9, 0.1, 9)],
    "Self-tuning Kalman": list(product([SELF_TUNING], (0.5, 1), (1, 2))),
}
FAMILIES = {
    "whole family": (100, {}),
    "nothing happens": (30, {"events": []}),
    "path change": (30, {"events": ["change"]}),
    "change and bursts": (30, {"events": ["change", "bursts"]}),
    "drift": (30, {"events": ["drift"]}),
    "512 taps, beyond training": (4, {"taps": 512}),
}


@numba.njit(fastmath=True)
def stepped(x, line, taps, background, rule, a, b):
    """NLMS under one of the step rules. All but the first two are told the variance of the noise."""
    w, out, step, doubt, level, moved = np.zeros(taps), np.empty_like(x), 1.0, 1.0, 0.0, 0.0
    for n in range(len(x)):
        u, e, power = line[n : n + taps], x[n], 0.001 * taps
        for j in range(taps):
            e -= w[j] * u[j]
            power += u[j] ** 2
        if rule == FIXED:
            step = a
        elif rule == KWONG:
            step = min(max(a * step + b * e**2, 0.001), 1.0)
        elif rule == NPVSS:
            level += (e**2 - level) * max(1 / (b * taps), 1 / (n + 1))
            step = max(0.0, 1 - a * np.sqrt(background / (level + 1e-30)))
        else:
            doubt += a if rule == KALMAN else a * moved
            step = doubt * power / (doubt * power + taps * b * background)
            doubt *= 1 - step / taps
        for j in range(taps):
            w[j] += step * e / power * u[j]
        out[n], moved = e, (step * e) ** 2 / power
    return out


def leads(task, grids):
    """How far NeuralNLMS is ahead of the best setting of each rule, in both scores."""
    x, line = task.x, np.r_[np.zeros(task.taps - 1), task.reference]
    ours = scores(task, NeuralNLMS(task.taps).process(x, task.reference))

    def score(rule, a, b):
        return scores(task, stepped(x, line, task.taps, task.background, rule, float(a), float(b)))

    return [np.min([score(*setting) for setting in grid], axis=0) - ours for grid in grids]


def families():
    rng = np.random.default_rng(1000)
    for name, (count, settings) in FAMILIES.items():
        found = np.mean([leads(plain_task(rng, **settings), GRIDS.values()) for _ in range(count)], axis=0)
        yield name, *(f"{blocks:.1f} / {overall:.1f}" for blocks, overall in found)


def line_echoes(scenes):
    """Five seconds at 8 kHz. A near talker interrupts in the second of them, and the path changes half way."""
    (talker, speech), paths, at = scenes.talkers(5, 8000), scenes.lines(), np.arange(40_000)
    noises = {kind: sw.signals.noise(len(at), kind, seed=scenes.rng) for kind in ("white", "correlated")}
    for name, u in (noises | {"speech": speech}).items():
        found = []
        for (before, after), hiss in product(zip(paths, [*paths[1:], paths[0]], strict=True), (0.2, 0.03)):
            near = hiss * scenes.rng.standard_normal(len(at)) + talker * (at > 9000) * (at < 14_000)
            echo = np.where(at < 20_000, heard(standard(u), before), heard(standard(u), after))
            found.append(leads(Task(128, standard(u), echo, near, hiss**2), [GRIDS["Fixed NLMS"]])[0][1])
        yield name, np.mean(found), np.min(found)


def settling(taps=32):
    """White input at 20 dB, with a new path half way. Misalignment is averaged over 8 runs."""
    curves = {}
    for name, make in (("NLMS, step 0.05", lambda: NLMS(taps, 0.05)), ("NeuralNLMS", lambda: NeuralNLMS(taps))):
        rng, curves[name] = np.random.default_rng(7), np.zeros((2, 500))
        for _ in range(8):
            live, (u, noise) = make(), rng.standard_normal((2, 1000 * taps))
            for half, path in enumerate(rng.standard_normal((2, taps))):
                path /= np.linalg.norm(path)
                blocks = np.stack([heard(u, path) + 0.1 * noise, u], axis=1).reshape(2, 500, taps, 2)[half]
                for i, block in enumerate(blocks):
                    live.process(*block.T)
                    curves[name][half, i] += np.sum((live.weights - path) ** 2) / 8
    goal = 2 * curves["NLMS, step 0.05"][:, -100:].mean()
    for name, curve in curves.items():
        yield name, *(curve < goal).argmax(1), decibels(curve[:, -100:].mean())


def run(data):
    table(["Lead in dB, blocks / overall", *GRIDS], families())
    table(["Line echo, reference", "Lead over the best fixed step, dB", "Least lead"], line_echoes(Scenes(data)))
    table(["Settling, in filter lengths", "From the start", "After a change", "Final misalignment, dB"], settling())
