"""Trains the floor finder on generated signals: `python -m training.floor_finder`."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from stillwave.nets.floor_finder import ESTIMATES, STAGES, FloorFinder
from stillwave.noise.floor_features import TIMES
from training.floor_examples import example
from training.torch_loop import InitialWeights, InTorch, train

FEATURES = ESTIMATES + 8
WIDTHS = {"times": 24, "bands": 48}


class TrainedFloorFinder(InTorch, FloorFinder):
    @staticmethod
    def initial_weights(seed):
        weights = InitialWeights(seed)
        for axis, width in WIDTHS.items():
            weights.dense(f"{axis}.in", FEATURES + 1, width)
            for i in range(len(STAGES)):
                weights.block(f"{axis}.{i}", width)
                weights.dense(f"{axis}.{i}.gather", 2 * width, width)
                weights.dense(f"{axis}.{i}.spread", width, width, 0.2)
            weights.dense(f"{axis}.out", width, ESTIMATES + 5, 0.05)
        return weights

    def loss(self, rows):
        rows = rows.flatten(0, 1)
        return self._loss("times", rows[..., :TIMES]) + 2 * self._loss("bands", rows[..., TIMES:])

    def _loss(self, axis, rows):
        """Error in log power, which grows slowly so that the network picks the likeliest reading, not the mean of two.

        Too high a floor costs more, as it destroys signal. Noise below `negligible` need not be told from none.
        """
        reading, truth, negligible = self.read(axis, rows[:, :-2]), rows[:, -2], rows[:, -1]
        is_constant = (truth.amax(1) - truth.amin(1) < 0.05).float()

        def cost(found):
            error = torch.logaddexp(found, negligible) - torch.logaddexp(truth, negligible)
            error = error - error.mean(1, keepdim=True) if axis == "times" else error
            return (((error.square() + 4e-4).sqrt() * (1 + 0.5 * torch.sigmoid(4 * error - 2))).mean(1) + 0.05).sqrt()

        curve, constant = cost(reading.curve), cost(reading.constant[:, None])
        return ((1 - 0.7 * is_constant) * curve + is_constant * constant).mean() + 0.4 * cross_entropy(
            reading.odds, is_constant
        )


if __name__ == "__main__":
    train(TrainedFloorFinder, example, rounds=26, steps=200, batch=24, new_per_round=400)
