"""Trains the blender of streams on generated signals: `python -m training.stream_blender --rate 2e-3`.

It starts from the shipped blender, less its short spectrogram and the two lowest levels of its network in time. The
shipped weights had one such run without rare features, and then one with `--start` and
`--seed 1 --rounds 12 --rate 1.5e-3`.
"""

import numpy as np
import torch

from stillwave.core.parallel import serial_blas
from stillwave.denoising.auto.candidates import blender_input
from stillwave.denoising.auto.layers import learn_layers
from stillwave.denoising.streams.model import SHAPES
from stillwave.nets.blender import STREAM_WINDOW, Blender, StreamBlender
from training.blender import LEAST_ERROR, TrainedBlender
from training.blender_examples import error_weights, noisy_pair
from training.draws import log_uniform
from training.torch_loop import train

WINDOWS, WINDOW, PAST = 4, STREAM_WINDOW, StreamBlender.past
HOP = WINDOW - PAST
LOOKAHEAD = 48  # the last samples, which go out only under a short latency, and so count less
KEEPING = 0.05  # dB of error that are worth one deviation less of a rare feature, which has too little power to count
DROPPED = ("frame512", "fold2", "down2", "fold3", "down3", "bottom", "unfold2", "up2", "last2", "unfold1", "last1")


def rare_feature(rng):
    """A peak, plateau, burst or ringing of unit energy, somewhere in one hop."""
    since = (np.arange(HOP) - rng.integers(HOP - LOOKAHEAD)) / log_uniform(rng, 0.7, 400)
    envelope = [np.exp(-(since**2) / 2), np.abs(since) < 1, (since >= 0) * np.exp(-np.abs(since))][rng.integers(3)]
    feature = envelope * np.cos(rng.uniform(0, np.pi) * (rng.random() < 0.7) * np.arange(HOP) + rng.uniform(0, 7))
    return feature / np.linalg.norm(feature)


def example(key):
    """Windows of the blender's input, the true noise, the weights of errors, and any rare feature that was added.

    The layers have learned from earlier samples. Now and then those are of another signal, or are these very ones.
    """
    rng = np.random.default_rng(key)
    learned, span = int(log_uniform(rng, *(300, 2000) if rng.random() < 0.1 else (2000, 50_000))), PAST + WINDOWS * HOP
    clean, noise = noisy_pair(rng, learned + span)
    with serial_blas:
        layers = learn_layers((clean + noise)[None, :learned], SHAPES)
        if rng.random() < 0.1:
            clean, noise = noisy_pair(rng, len(clean))
        part = slice(span) if rng.random() < 0.1 else slice(-span, None)
        rows = np.array([clean + noise, noise, error_weights(clean), 0 * clean], np.float32)[:, part]
        for hop in rng.permutation(WINDOWS)[: rng.integers(3)]:
            rows[3, PAST + hop * HOP :][:HOP] = rare_feature(rng)
        rows[0] += log_uniform(rng, 8, 20) * rows[3]
        windows = np.zeros((WINDOWS, len(SHAPES) + 6, WINDOW), np.float32)
        for i, window in enumerate(windows):
            known = WINDOW if rng.random() < 0.93 else rng.integers(layers[0][-1].window, WINDOW)
            seen = rows[:, i * HOP + WINDOW - known : i * HOP + WINDOW]
            window[:-3, -known:], window[-3:, -known:] = blender_input(seen[:1], layers, learned)[0], seen[1:]
    windows[:, -2, -LOOKAHEAD:] /= 4
    return windows


class TrainedStreamBlender(TrainedBlender, StreamBlender):
    @staticmethod
    def initial_weights(seed):
        weights = {name: w for name, w in Blender.shipped().weights.items() if not name.startswith(DROPPED)}
        return {name.replace("up1", "bottom").replace("2048", "1024"): w for name, w in weights.items()}

    def loss(self, rows):
        """The mean over examples of the error in dB, and a price for what rare features lose."""
        sign = torch.randn(len(rows), 1, 1, 1).sign()
        shown = torch.cat([sign * rows[:, :, :-4], rows[:, :, -4:-3]], 2).flatten(0, 1)
        truth, weight, feature = rows[:, :, -3:, PAST:].unbind(2)
        noise = sign[:, 0] * self.noise(shown).reshape(truth.shape)
        lost = ((noise - truth) * feature).sum(2).square().mean(1)
        return (
            10 * torch.log10(((noise - truth).square() * weight).mean((1, 2)) + LEAST_ERROR) + KEEPING * lost
        ).mean()


if __name__ == "__main__":
    train(TrainedStreamBlender, example, rounds=24, steps=600, batch=8, new_per_round=640)
