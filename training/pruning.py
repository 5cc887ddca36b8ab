"""Prunes the shipped blender, and trains what is left with that as its teacher: `python -m training.pruning`."""

import numpy as np

from stillwave.nets.blender import Blender
from training import blender_examples
from training.blender import TrainedBlender
from training.torch_loop import train

INNER_WIDTHS = {32: 16, 64: 24, 96: 24}  # of a block, by its outer width
TRUTH_SHARE = 0.25  # of the target. The teacher's answer is the steadier guide.


class PrunedBlender(TrainedBlender):
    @staticmethod
    def initial_weights(seed):
        """The shipped ones, without the inner units whose weights in and out are the weakest."""
        weights = dict(Blender.shipped().weights)
        for block in [name.removesuffix(".a") for name in weights if name.endswith(".a")]:
            first, second = weights[f"{block}.a"], weights[f"{block}.b"]
            second = second.reshape(len(second), 3, -1)
            strength = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=(0, 1))
            kept = np.argsort(-strength)[: INNER_WIDTHS[len(second)]]
            weights[f"{block}.a"], weights[f"{block}.a.bias"] = first[kept], weights[f"{block}.a.bias"][kept]
            weights[f"{block}.b"] = second[..., kept].reshape(len(second), -1)
        return weights


def example(key):
    rows = blender_examples.example(key)
    taught = Blender.shipped().noise(rows[None, :-2])[0]
    rows[-2] = TRUTH_SHARE * rows[-2] + (1 - TRUTH_SHARE) * taught
    return rows


if __name__ == "__main__":
    train(PrunedBlender, example, rounds=24, steps=600, batch=4, new_per_round=256)
