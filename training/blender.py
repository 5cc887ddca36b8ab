"""Trains the blender on generated signals: `python -m training.blender`.

The shipped weights then had two more runs with `--start src/stillwave/nets/weights/blender.npz`: one with
`--seed 1 --rounds 12 --steps 280 --rate 2e-3`, and one with `--seed 2 --rounds 16 --steps 500 --rate 1.5e-3
--workers 0`. `python -m training.pruning --rate 2e-3` halved them at no loss, and ran again with
`--seed 3 --rounds 15 --rate 1.5e-3`.
"""

import torch

from stillwave.denoising.auto.layers import SHAPES
from stillwave.nets.blender import FRAMES, PATCH, Blender
from training.blender_examples import example
from training.torch_loop import InitialWeights, InTorch, train

CANDIDATES = len(SHAPES) + 1
LEAST_ERROR = 0.0015  # of the noise's power. Without it, the easiest examples would draw all the effort.
CELL_WIDTH = 32
LEVEL_WIDTHS = (32, 64, 96, 96)


class TrainedBlender(InTorch, Blender):
    def convolve(self, name, x, gap, rectified=False):
        """In half precision and with the channels last, which is twice as fast where the processor has bfloat16."""
        taps, bias = self.weights[name].bfloat16(), self.weights[f"{name}.bias"][:, 0].bfloat16()
        taps = taps.reshape(-1, 1, 3, x.shape[1]).permute(0, 3, 1, 2)
        x = x.mT.contiguous()[:, None].permute(0, 3, 1, 2)
        out = torch.conv2d(x, taps, bias, padding=(0, gap), dilation=(1, gap)).permute(0, 2, 3, 1).squeeze(1)
        return (out.relu() if rectified else out).mT

    def dense(self, name, x):
        weights, bias = self.weights[name].bfloat16(), self.weights[f"{name}.bias"][:, 0].bfloat16()
        out = torch.nn.functional.linear(x.bfloat16().mT.contiguous(), weights, bias).mT
        return out.contiguous().float() if name.endswith("out") else out

    @staticmethod
    def initial_weights(seed):
        weights = InitialWeights(seed)
        for frame in FRAMES:
            weights.dense(f"frame{frame}.in", PATCH * (3 + 2 * CANDIDATES), CELL_WIDTH)
            for i in range(3):
                weights.block(f"frame{frame}.{i}", CELL_WIDTH)
            weights.dense(f"frame{frame}.out", CELL_WIDTH, PATCH * (2 + CANDIDATES), 0.05, -2.0)
        for level, (below, width) in enumerate(zip((4 + CANDIDATES, *LEVEL_WIDTHS), LEVEL_WIDTHS, strict=False)):
            weights.dense(f"fold{level}", PATCH * below, width)
            weights.block(f"down{level}", width)
            if level < Blender.levels - 1:
                weights.dense(f"unfold{level}", LEVEL_WIDTHS[level + 1], PATCH * width, 0.5)
                weights.block(f"up{level}", width)
                weights.block(f"last{level}", width)
        weights.block("bottom", LEVEL_WIDTHS[-1])
        weights.dense("out", LEVEL_WIDTHS[0], PATCH * (1 + CANDIDATES), 0.02)
        return weights

    def loss(self, rows):
        """The mean over examples of the error in dB, so that easy and hard examples count alike."""
        shown, truth, weight = rows[:, :-2], rows[:, -2:-1], rows[:, -1:]
        sign, context = torch.randn(len(rows), 1, 1).sign(), shown[:, -1:]
        noise = sign * self.noise(torch.cat([sign * shown[:, :-1], context], 1))[:, None]
        error = ((noise - truth).square() * weight).sum((1, 2)) / context.sign().sum((1, 2))
        return 10 * torch.log10(error + LEAST_ERROR).mean()


if __name__ == "__main__":
    train(TrainedBlender, example, rounds=16, steps=500, batch=4, new_per_round=256)
