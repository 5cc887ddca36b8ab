"""Trains the network that sets the step of NeuralNLMS: `python -m training.step_controller`. About two minutes.

A teacher that knows the noise gives the best step, J / (J + σ²), with J the power of the error that the weights cause.
After the first rounds the network steers by itself, so that it learns to recover from its own mistakes.
"""

from collections import deque

import numba
import numpy as np
from scipy.ndimage import uniform_filter1d

from stillwave.adaptive import neural
from stillwave.adaptive.neural import FEATURES, POLE, SEEN, NeuralNLMS, hop_for, steer
from stillwave.core.state import State
from stillwave.nets.fir import Network
from stillwave.nets.training import fit
from training.step_tasks import plain_task, scores, training_task

HIDDEN = 32
HELP = (1, 0.5, 0.25, *[0] * 11)  # the teacher's share of the decision, by round
TASKS, KEPT = 250, 500
CAUTION = 4  # how much worse too large a step is than too small a one


class Steered(NeuralNLMS):
    def __init__(self, taps, network):
        self.network = network
        super().__init__(taps)

    def _network(self):
        return self.network


class Coached(Steered):
    """Runs a task with the teacher's help, and keeps the features and the teacher's answer at each decision."""

    def __init__(self, task, network, help_):
        super().__init__(task.taps, network)
        self.help, self.noise = help_, task.noise
        pairs = self.noise**2, self.noise * np.r_[0, self.noise[:-1]]
        self.noise_moments = np.stack([uniform_filter1d(pair, 32) for pair in pairs], axis=1)
        self.examples, self.teacher = np.full((len(task.noise), FEATURES + 1), np.nan), np.zeros(2)
        self.process(task.x, task.reference)

    def _adapt(self, chunk):
        at = self._line.seen - len(chunk[5])
        known = self.noise[at:], self.noise_moments[at:], self.teacher, self.examples[at:], float(self.help)
        return _coach(chunk, tuple(self._memory.values()), *self._layers, *known)


@numba.njit
def _coach(chunk, memory, inner, middle, outer, noise, moments, teacher, examples, help_):
    line, wanted, cues, first, width, out, start = chunk
    w, _, _, _, counts, carried, features = memory
    blended, hop = (1 - help_) * outer, hop_for(len(w))
    for n in range(start, len(out)):
        pole, fault = carried[POLE], wanted[n] - noise[n]
        earlier = wanted[n - 1] - noise[n - 1] if n else 0.0
        for j in range(len(w)):
            fault -= w[j] * line[first + n + j]
            earlier -= w[j] * line[first + n + j - 1]
        fault -= pole * earlier * (n > 0)
        rate = max(1 / (8 + len(w) / 4), 1 / (teacher[1] + 1))
        teacher[0] += rate * (fault**2 - teacher[0])
        teacher[1] += 1
        variance = abs((1 + pole**2) * moments[n, 0] - 2 * pole * moments[n, 1]) + 1e-30
        answer = min(max(np.log(teacher[0] / variance + 1e-30), -8.0), 3.0)
        blended[-1, 0] = (1 - help_) * outer[-1, 0] + help_ * answer
        due = counts[SEEN] == hop - 1
        if steer(line, wanted, cues, first, width, out[: n + 1], n, *memory, inner, middle, blended) == n:
            return n
        if due and counts[SEEN] == 0:
            examples[n, :-1], examples[n, -1] = features, answer
    return len(out)


def _examples(rng, network, help_):
    examples = Coached((plain_task if rng.random() < 0.25 else training_task)(rng), network, help_).examples
    examples = examples[~np.isnan(examples[:, -1])]
    # Large steps are rare, but they decide how much error a change of path costs.
    chances = 1 + 3 / (1 + np.exp(-examples[:, -1]))
    return examples[rng.choice(len(examples), KEPT, p=chances / chances.sum())].astype(np.float32)


def train(seed=0):
    rng = np.random.default_rng(seed)
    trials = [training_task(rng) for _ in range(100)]
    network = Network.random([FEATURES, HIDDEN, HIDDEN, 1], activation="relu", gain=1.4, seed=rng, dtype=np.float32)
    recent, best = deque(maxlen=6 * TASKS), (np.inf, network)
    for help_ in HELP:
        recent.extend(_examples(rng, network, help_) for _ in range(TASKS))
        examples = np.concatenate(recent).T
        network = fit(
            network, examples[:-1], examples[-1:], steps=4000, rate=3e-3, final_rate=5e-5, batch=256, seed=rng,
            loss_gradient=lambda odds, answer: np.where(odds > answer, CAUTION, 1) * (odds - answer),
        )  # fmt: skip
        score = np.mean([scores(t, Steered(t.taps, network).process(t.x, t.reference)) for t in trials], axis=0)
        print(f"left on the trials: {score[0]:.2f} dB in blocks, {score[1]:.2f} dB overall", flush=True)
        best = min(best, (score.sum(), network), key=lambda pair: pair[0])
    return best[1]


if __name__ == "__main__":
    State(neural.KIND, {}, train().arrays()).save(neural.WEIGHTS)
