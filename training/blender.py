"""Trains the blender on generated signals: `python -m training.blender`."""

import torch

from stillwave.denoising.layers import SHAPES
from stillwave.nets.blender import FRAMES, LEVELS, PATCH, Blender
from training.blender_examples import example
from training.torch_loop import InitialWeights, InTorch, train

GUESSES = len(SHAPES) + 1
CELL_WIDTH = 32
LEVEL_WIDTHS = (32, 64, 96, 96)


class TrainedBlender(InTorch, Blender):
    def window(self, frame):
        return torch.sin(torch.pi * (torch.arange(frame) + 0.5) / frame)

    @staticmethod
    def initial_weights(seed):
        weights = InitialWeights(seed)
        for frame in FRAMES:
            weights.dense(f"frame{frame}.in", PATCH * (3 + 2 * GUESSES), CELL_WIDTH)
            for i in range(3):
                weights.block(f"frame{frame}.{i}", CELL_WIDTH)
            weights.dense(f"frame{frame}.out", CELL_WIDTH, PATCH * (2 + GUESSES), 0.05, -2.0)
        for level, (below, width) in enumerate(zip((4 + GUESSES, *LEVEL_WIDTHS), LEVEL_WIDTHS, strict=False)):
            weights.dense(f"fold{level}", PATCH * below, width)
            weights.block(f"down{level}", width)
            if level < LEVELS - 1:
                weights.dense(f"unfold{level}", LEVEL_WIDTHS[level + 1], PATCH * width, 0.5)
                weights.block(f"up{level}", width)
                weights.block(f"last{level}", width)
        weights.block("bottom", LEVEL_WIDTHS[-1])
        weights.dense("out", LEVEL_WIDTHS[0], PATCH * (1 + GUESSES), 0.02)
        return weights

    def loss(self, rows):
        """The mean over examples of the error in dB, so that easy and hard examples count alike."""
        context = rows[:, -2:-1]
        rows = rows * torch.randn(len(rows), 1, 1).sign()
        record, guesses, truth, inside = rows[:, :1], rows[:, 1:-2], rows[:, -1:], context.sign()
        error = ((self.noise(record, guesses, context) - truth) * inside).square().sum((1, 2)) / inside.sum((1, 2))
        return 10 * torch.log10(error + 0.004).mean()


if __name__ == "__main__":
    train(TrainedBlender, example, rounds=5, steps=400, batch=4, new_per_round=256)
