"""The pretrained network that blends several estimates of a record's noise into one.

It weighs the estimates in each cell of a long and then a short spectrogram, and last in time, where it also adds a
correction. It predicts the noise, not the signal, so that all it handles is of order 1 however loud the signal is.
"""

from functools import cache
from typing import ClassVar

import numpy as np

from stillwave.core.arrays import Array
from stillwave.nets.pretrained import Pretrained, Tensor

FRAMES = (2048, 512)
PATCH = 4  # neighbouring bins, or samples, that share one position
STEP = FRAMES[1] // 2  # the shortest input, which needs no long spectrogram
MULTIPLE = FRAMES[0] // 2  # of which any other length must be a multiple
STREAM_WINDOW = 3 * MULTIPLE // 2
LOUDEST_CELL = 4.0  # unit noise exceeds this in one cell of ten million
LOUDEST_SAMPLE = 6.0


def blended_noise(shown: Array) -> Array:
    """The noise in each row, given its `blender_input`."""
    n = shown.shape[2]
    padded = np.zeros((*shown.shape[:2], STEP if n <= STEP else n + -n % MULTIPLE), np.float32)
    padded[..., :n] = shown
    return Blender.shipped().noise(padded, n + -n % STEP)[:, :n]


def newest_noise(shown: Array) -> Array:
    """The same for at most `STREAM_WINDOW` samples of a stream, less those that are only `StreamBlender.past`."""
    padded = np.zeros((*shown.shape[:2], STREAM_WINDOW), np.float32)
    padded[..., -shown.shape[2] :] = shown
    return StreamBlender.shipped().noise(padded)[:, -shown.shape[2] :]


class Blender(Pretrained):
    name = "blender"
    frames: ClassVar[tuple[int, ...]] = FRAMES
    levels: ClassVar[int] = 4
    """Of the network in time. Each works at a rate `PATCH` times as low as the last."""
    past: ClassVar[int] = 0
    """The first samples, which are seen but not returned."""

    def noise(self, shown: Tensor, stop: int | None = None) -> Tensor:
        """The noise up to `stop`, a multiple of `STEP`. The channels are the record, the candidates and a context.

        The context is 0 outside the record, and inside tells how much data the candidates were learned from.
        """
        xp, past = self.xp, self.past
        given = xp.concatenate([shown[:, :1], shown[:, 1:-1].clip(-LOUDEST_SAMPLE, LOUDEST_SAMPLE)], axis=1)
        noise, context = given[:, 1:].sum(axis=1, keepdims=True) / (given.shape[1] - 1), shown[:, -1:, past:]
        for frame in self.frames[shown.shape[2] <= STEP :]:
            blended = self._blend_cells(frame, given, noise) * xp.sign(context)
            noise = xp.concatenate([noise[..., :past], blended], axis=2)[..., :stop]
            given, context = given[..., :stop], context[..., :stop]
        return self._blend_samples(given[:, :1, past:], given[:, 1:, past:], noise[..., past:], context)[:, 0]

    def _blend_cells(self, frame: int, given: Tensor, noise: Tensor) -> Tensor:
        xp, name = self.xp, f"frame{frame}"
        spectra = self._spectra(xp.concatenate([given[:, :1], noise, given[:, 1:] - noise], axis=1), frame)
        whole, current, others = spectra[:, :1], spectra[:, 1:2], spectra[:, 2:]
        sizes = xp.abs(spectra)
        features = xp.concatenate(
            [
                xp.log(sizes[:, :2] + 0.1),
                xp.log(xp.abs(whole - current) + 0.03),
                xp.log(sizes[:, 2:] + 0.03) + 2,
                (others * current.conj()).real.clip(-3, 3),
            ],
            axis=1,
        )
        row = frame // 2 // PATCH + 1  # so a shift by `row` is a step in time
        blocks = [(f"{name}.{i}", across, along * row) for i, (across, along) in enumerate(((1, 1), (3, 2), (9, 4)))]
        scores = self.through(features, f"{name}.in", *blocks, f"{name}.out")
        shares = xp.exp(scores.clip(-15, 15)).reshape(len(scores), -1, *features.shape[2:])
        # A cell holds no noise, or nothing else, or what one of the candidates says. The current estimate has share 1.
        all_noise = whole * (shares[:, 1:2] * LOUDEST_CELL / sizes[:, :1].clip(LOUDEST_CELL))
        moves = all_noise - (shares[:, :1] + shares[:, 1:2]) * current + (shares[:, 2:] * others).sum(1, keepdims=True)
        return self._waveform(current + moves * (1 / (1 + shares.sum(axis=1, keepdims=True))), frame)

    def _blend_samples(self, record: Tensor, candidates: Tensor, noise: Tensor, context: Tensor) -> Tensor:
        xp = self.xp
        signal, others = record - noise, candidates - noise
        blank = xp.zeros_like(signal[..., :1])
        padded = xp.concatenate([blank, signal, blank], axis=2)
        slope = padded[..., :-2] - padded[..., 2:]
        features = xp.concatenate([noise, xp.arcsinh(signal), xp.arcsinh(2 * slope), 3 * others, context], axis=1)
        hidden, skipped = features, []
        for level in range(self.levels):
            hidden = self.through(self._fold(hidden), f"fold{level}", (f"down{level}", 1, 2))
            skipped.append(hidden)
        hidden, stages = skipped.pop(), [("bottom", 3, 6)]
        for level in reversed(range(self.levels - 1)):
            hidden = skipped.pop() + self._unfold(self.through(hidden, *stages, f"unfold{level}"))
            stages = [(f"up{level}", 1, 3), (f"last{level}", 2, 1)]
        out = self._unfold(self.through(hidden, *stages, "out"))
        return noise + 0.2 * out[:, :1] + (out[:, 1:].clip(-1, 1) * others).sum(axis=1, keepdims=True)

    @staticmethod
    def _fold(x: Tensor) -> Tensor:
        return x.reshape(*x.shape[:2], -1, PATCH).swapaxes(2, 3)

    def _unfold(self, x: Tensor) -> Tensor:
        batch, channels, n = x.shape
        unfolded = self.xp.empty((batch, channels // PATCH, n * PATCH), dtype=x.dtype)
        for phase in range(PATCH):  # far quicker in NumPy than a transpose
            unfolded[..., phase::PATCH] = x[:, phase::PATCH]
        return unfolded

    def _spectra(self, x: Tensor, frame: int) -> Tensor:
        """Half-overlapping frames as (batch, channel, bin of a patch, patch). Unit noise has unit power."""
        xp, half, window = self.xp, frame // 2, self.xp.asarray(_window(frame))
        halves, first = x.reshape(*x.shape[:2], -1, half), self.past // half
        frames = xp.zeros((*x.shape[:2], halves.shape[2] + 1 - first, frame), dtype=x.dtype)
        frames[:, :, max(1 - first, 0) :, :half], frames[:, :, :-1, half:] = (
            halves[:, :, max(first - 1, 0) :],
            halves[:, :, first:],
        )
        frames *= window
        spectra = self.fft.rfft(frames)
        folded = xp.zeros((*x.shape[:2], PATCH, frames.shape[2], half // PATCH + 1), dtype=spectra.dtype)
        for phase in range(PATCH):
            folded[:, :, phase, :, : (half - phase) // PATCH + 1] = spectra[..., phase::PATCH]
        return folded.reshape(*x.shape[:2], PATCH, -1)

    def _waveform(self, spectra: Tensor, frame: int) -> Tensor:
        half = frame // 2
        frames = self.fft.irfft(self._unfold(spectra[:, 0]).reshape(len(spectra), -1, half + PATCH)[..., : half + 1])
        frames = frames * self.xp.asarray(_window(frame) * half)
        return (frames[:, :-1, half:] + frames[:, 1:, :half]).reshape(len(spectra), 1, -1)


class StreamBlender(Blender):
    """A smaller one, trained on the newest samples of streams, after which nothing is known."""

    name, frames, levels, past = "stream_blender", (MULTIPLE,), 2, MULTIPLE // 2


@cache
def _window(frame: int) -> Tensor:
    """A sine window of unit energy."""
    return np.sin(np.pi * (np.arange(frame, dtype=np.float32) + 0.5) / frame) * (2 / frame) ** 0.5
