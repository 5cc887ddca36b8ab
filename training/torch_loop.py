"""The training loop of the pretrained denoising networks. Needs PyTorch.

Worker processes make examples while the network trains on those made so far. Each round takes a fixed number of new
examples in order, so the data that each step sees depend on the seed alone.
"""

import argparse
import multiprocessing
import time
from pathlib import Path

import numpy as np
import torch

from stillwave.core.state import State


class InTorch:
    """Mixed into a `Pretrained` network, so that its own code runs on tensors."""

    xp, fft = torch, torch.fft

    def convolve(self, name, x, gap, rectified=False):
        taps = self.weights[name].reshape(-1, 3, x.shape[1]).swapaxes(1, 2)
        out = torch.conv1d(x, taps, self.weights[f"{name}.bias"][:, 0], padding=gap, dilation=gap)
        return out.relu() if rectified else out

    def through(self, x, *stages):
        x = x.reshape(len(x), -1, x.shape[-1])
        for stage in stages:
            if isinstance(stage, str):
                x = self.dense(stage, x)
            else:
                name, first_gap, second_gap = stage
                x = x + self.convolve(f"{name}.b", self.convolve(f"{name}.a", x, first_gap, True), second_gap)
        return x

    def dense(self, name, x):
        return torch.conv1d(x, self.weights[name][:, :, None], self.weights[f"{name}.bias"][:, 0])


class InitialWeights(dict):
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def dense(self, name, inputs, outputs, gain=1.0, bias=0.0):
        self[name] = gain * self.rng.standard_normal((outputs, inputs)) / np.sqrt(inputs)
        self[f"{name}.bias"] = np.full((outputs, 1), bias)

    def block(self, name, width):
        self.dense(f"{name}.a", 3 * width, width, 1.4)
        self.dense(f"{name}.b", 3 * width, width, 0.3)


def orthogonalised(update):
    """The nearest matrices with equal singular values, by Newton and Schulz's iteration, as in the Muon optimiser."""
    x = update if update.shape[-2] <= update.shape[-1] else update.mT
    x = (x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-9)).bfloat16()
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return (x if update.shape[-2] <= update.shape[-1] else x.mT).float()


def make_step(net):
    """A function that takes one training step and returns its loss: Muon for the inner matrices, Adam for the rest."""
    by_shape, others = {}, []
    for name, weight in net.weights.items():
        (others if name.endswith(("bias", "out")) else by_shape.setdefault(weight.shape, [])).append(weight)
    momenta = {shape: torch.zeros(len(group), *shape) for shape, group in by_shape.items()}
    adam = torch.optim.Adam(others, betas=(0.9, 0.99))

    def step(rows, rate):
        loss = net.loss(rows)
        gradients = torch.autograd.grad(loss, list(net.weights.values()), materialize_grads=True)
        for weight, gradient in zip(net.weights.values(), gradients, strict=True):
            weight.grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_(net.weights.values(), 2.0)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        with torch.no_grad():
            for shape, group in by_shape.items():
                gradient = torch.stack([weight.grad for weight in group])
                momentum = momenta[shape].lerp_(gradient, 0.05)
                update = orthogonalised(gradient.lerp(momentum, 0.95)) * (0.2 * max(shape) ** 0.5)
                torch._foreach_sub_(group, list(rate * (update + 0.03 * torch.stack(group))))
        return loss.item()

    return step


def train(network, example, *, rounds, steps, batch, new_per_round):
    """Train `network`, which has `initial_weights(seed)` and `loss(rows)`, on rows made by `example(key)`."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--out", type=Path, default=Path(f"src/stillwave/nets/weights/{network.name}.npz"))
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--steps", type=int, default=steps, help="in each round")
    parser.add_argument("--batch", type=int, default=batch)
    parser.add_argument("--rate", type=float, default=3e-3)
    parser.add_argument(
        "--workers", type=int, default=multiprocessing.cpu_count() - 1, help="processes that make examples"
    )
    options = parser.parse_args()

    first = torch.from_numpy(example((options.seed, 0)))  # compiles once, before the workers fork
    keys = ((options.seed, i) for i in range(options.rounds * new_per_round))
    pool = multiprocessing.get_context("fork").Pool(options.workers) if options.workers else None
    fresh = pool.imap(example, keys, 4) if pool else map(example, keys)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    start = State.load(options.start).arrays if options.start else network.initial_weights(options.seed)
    net = network({name: torch.tensor(w, dtype=torch.float32, requires_grad=True) for name, w in start.items()})
    stored = torch.empty(options.rounds * new_per_round, *first.shape, dtype=first.dtype)
    step, began = make_step(net), time.time()

    for done in range(1, options.rounds + 1):
        made, total = done * new_per_round, 0.0
        stored[made - new_per_round : made] = torch.from_numpy(np.stack([next(fresh) for _ in range(new_per_round)]))
        for i in range(options.steps):
            progress = (done - 1 + i / options.steps) / options.rounds
            rate = options.rate * min(progress * 30, 1, (1 - progress) / 0.6)
            total += step(stored[torch.randint(made, (options.batch,))].float(), rate)
        print(f"round {done}: loss {total / options.steps:.4f}, {time.time() - began:.0f} s", flush=True)
        halves = {name: weight.detach().half().numpy() for name, weight in net.weights.items()}
        State(network.name, {}, halves).save(options.out)
    if pool:
        pool.terminate()
