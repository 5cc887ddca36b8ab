"""Trains the blender of streams on generated signals: `python -m training.stream_blender`.

It starts from the shipped blender, less the two lowest levels of its network in time.
"""

import numpy as np
import torch

from stillwave.core.parallel import serial_blas
from stillwave.denoising.auto.candidates import blender_input
from stillwave.denoising.auto.layers import learn_layers
from stillwave.denoising.streams.model import SHAPES
from stillwave.nets.blender import FRAMES, Blender, StreamBlender
from training.blender import LEAST_ERROR, TrainedBlender
from training.blender_examples import error_weights, noisy_pair
from training.draws import log_uniform
from training.torch_loop import train

WINDOWS, WINDOW, PAST = 4, FRAMES[0], StreamBlender.past
LOOKAHEAD = 48  # the last samples, which go out only under a short latency, and so count less
DROPPED = ("fold2", "down2", "fold3", "down3", "bottom", "unfold2", "up2", "last2", "unfold1", "last1")


def example(key):
    """Windows of the blender's input, the true noise and the weights of errors.

    The layers have learned from earlier samples. Now and then those are of another signal, or are these very ones.
    """
    rng = np.random.default_rng(key)
    learned, span = int(log_uniform(rng, *(300, 2000) if rng.random() < 0.1 else (2000, 50_000))), (WINDOWS + 1) * PAST
    clean, noise = noisy_pair(rng, learned + span)
    with serial_blas:
        layers = learn_layers((clean + noise)[None, :learned], SHAPES)
        if rng.random() < 0.1:
            clean, noise = noisy_pair(rng, len(clean))
        part = slice(span) if rng.random() < 0.1 else slice(-span, None)
        rows = np.array([clean + noise, noise, error_weights(clean)], np.float32)[:, part]
        windows = np.zeros((WINDOWS, len(SHAPES) + 5, WINDOW), np.float32)
        for i, window in enumerate(windows):
            known = WINDOW if rng.random() < 0.93 else rng.integers(layers[0][-1].window, WINDOW)
            seen = rows[:, i * PAST + WINDOW - known : i * PAST + WINDOW]
            window[:-2, -known:], window[-2:, -known:] = blender_input(seen[:1], layers, learned)[0], seen[1:]
    windows[:, -1, -LOOKAHEAD:] /= 4
    return windows


class TrainedStreamBlender(TrainedBlender, StreamBlender):
    @staticmethod
    def initial_weights(seed):
        weights = {name: w for name, w in Blender.shipped().weights.items() if not name.startswith(DROPPED)}
        return {name.replace("up1", "bottom"): w for name, w in weights.items()}

    def loss(self, rows):
        """The mean over examples of the error in dB."""
        sign = torch.randn(len(rows), 1, 1, 1).sign()
        shown = torch.cat([sign * rows[:, :, :-3], rows[:, :, -3:-2]], 2).flatten(0, 1)
        truth, weight = rows[:, :, -2:, PAST:].unbind(2)
        noise = sign[:, 0] * self.noise(shown).reshape(truth.shape)
        return 10 * torch.log10(((noise - truth).square() * weight).mean((1, 2)) + LEAST_ERROR).mean()


if __name__ == "__main__":
    train(TrainedStreamBlender, example, rounds=24, steps=400, batch=8, new_per_round=640)
