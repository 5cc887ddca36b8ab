"""Trains the blender of gains for speech on generated voices: `python -m training.speech_blender`."""

import torch

from stillwave.kinds.speech.blender import BINS, PATCH, STAGES, SpeechBlender
from stillwave.kinds.speech.method import LEVEL_UNIT
from training.speech_examples import example
from training.torch_loop import InitialWeights, InTorch, train

WIDTH, GAINS, LEVELS = 32, 2, 4
FRAMES = 112  # of each example, in one step
COMPRESSION = 0.4  # of sizes, as in loudness
ADDED = 2  # what is added to speech disturbs more than what it lacks
BY_BIN = 2 / (1 + torch.arange(BINS) / 80)  # the ear's bands widen with frequency


def high_passed(rows):
    """As microphones, telephones and the removal of rumble leave them. Ratios and gains stay as they are."""
    corner = 12 ** torch.rand(len(rows), 1, 1, 1).square() * 0.7  # in bins
    passed = 1 / (1 + (corner / (torch.arange(BINS) + 0.5)) ** 4) + 1e-4
    rows[:, GAINS + 1 : GAINS + 3] += passed.log() / LEVEL_UNIT
    rows[:, -3:-1] *= passed.sqrt()
    return rows


class TrainedSpeechBlender(InTorch, SpeechBlender):
    @staticmethod
    def initial_weights(seed):
        weights = InitialWeights(seed)
        weights.dense("in", (GAINS + LEVELS) * PATCH, WIDTH)
        for i in range(STAGES):
            weights.block(str(i), WIDTH)
            weights.dense(f"{i}.gather", BINS, WIDTH)
            weights.dense(f"{i}.spread", WIDTH, WIDTH, 0.2)
        weights.dense("out", WIDTH, (GAINS + 2) * PATCH, 0.05)
        return weights

    def loss(self, rows):
        """The log of the error in loudness, with some regard to phase, so that faint noise counts too."""
        rows = high_passed(rows.narrow(2, int(torch.randint(rows.shape[2] - FRAMES, ())), FRAMES))
        noisy, clean, cosine = rows[:, -3:].unbind(1)
        found = self.gain(rows[:, :GAINS], rows[:, GAINS:-3]) * noisy
        found, clean = ((size + 1e-3) ** COMPRESSION for size in (found, clean))
        error = (found - clean).square() + ADDED * (found - clean).relu().square() + 0.3 * found * clean * (1 - cosine)
        by_frame = (error * BY_BIN).mean(2)
        return (by_frame.square().mean(1).sqrt() + 4e-3).log().mean()  # the worst moments count most


if __name__ == "__main__":
    train(TrainedSpeechBlender, example, rounds=8, steps=300, batch=6, new_per_round=80)
