"""The pretrained network that blends several estimates of a record's noise into one.

It weighs the estimates in each cell of a long and then a short spectrogram, and last in time, where it also adds a
correction. It predicts the noise, not the signal, so that all it handles is of order 1 however loud the signal is.
"""

from functools import cache

import numpy as np

from stillwave.core.arrays import Array
from stillwave.nets.pretrained import Pretrained, Tensor

FRAMES = (2048, 512)
PATCH = 4  # neighbouring bins, or samples, that share one position
LEVELS = 4
STEP = PATCH**LEVELS  # the shortest input, which needs no long spectrogram
MULTIPLE = FRAMES[0] // 2  # of which any other length must be a multiple
LOUDEST_CELL = 4.0  # unit noise exceeds this in one cell of ten million
LOUDEST_SAMPLE = 6.0


def blended_noise(shown: Array, wanted: int | None = None) -> Array:
    """The noise in each row, given its `blender_input`.

    Where only the last `wanted` samples are, it leaves out some of those before.
    """
    n = shown.shape[2]
    padded = np.zeros((*shown.shape[:2], STEP if n <= STEP else n + -n % MULTIPLE), np.float32)
    padded[..., :n] = shown
    start = max(n - (wanted or n), 0) // STEP * STEP
    return Blender.shipped().noise(padded[:, :1], padded[:, 1:-1], padded[:, -1:], start)[:, 0, : n - start]


class Blender(Pretrained):
    name = "blender"

    def noise(self, record: Tensor, candidates: Tensor, context: Tensor, start: int = 0) -> Tensor:
        """The noise in `record` (one channel), given `candidates` for it and one channel of `context`.

        `context` is 0 outside the record, and inside tells how much data the candidates were learned from.
        The samples before `start`, a multiple of `STEP`, serve only the long spectrogram, and are not returned.
        """
        candidates = self.xp.clip(candidates, -LOUDEST_SAMPLE, LOUDEST_SAMPLE)
        noise = candidates.mean(axis=1, keepdims=True)
        given, inside = self.xp.concatenate([record, candidates], axis=1), self.xp.sign(context)
        long, short = FRAMES
        if record.shape[2] > STEP:
            noise = self._blend_cells(long, given, noise) * inside
        given, noise, inside, context = (part[..., start:] for part in (given, noise, inside, context))
        noise = self._blend_cells(short, given, noise) * inside
        return self._blend_samples(given[:, :1], given[:, 1:], noise, context)

    def _blend_cells(self, frame: int, given: Tensor, noise: Tensor) -> Tensor:
        xp, name = self.xp, f"frame{frame}"
        spectra = self._spectra(xp.concatenate([noise, given], axis=1), frame)
        current, whole, proposed = spectra[:, :1], spectra[:, 1:2], spectra[:, 2:]
        size, others = xp.abs(whole), proposed - current
        features = xp.concatenate(
            [
                xp.log(size + 0.1),
                xp.log(xp.abs(current) + 0.1),
                xp.log(xp.abs(whole - current) + 0.03),
                xp.log(xp.abs(others) + 0.03) + 2,
                xp.clip((others * current.conj()).real, -3, 3),
            ],
            axis=1,
        )
        batch, _, _, places = features.shape
        row = frame // 2 // PATCH + 1  # so a shift by `row` is a step in time
        hidden = self.dense(f"{name}.in", features.reshape(batch, -1, places))
        for i, (across, along) in enumerate(((1, 1), (3, 2), (9, 4))):
            hidden = self.block(f"{name}.{i}", hidden, across, along * row)
        shares = xp.exp(xp.clip(self.dense(f"{name}.out", hidden), -15, 15)).reshape(batch, -1, PATCH, places)
        # A cell holds no noise, or nothing else, or what one of the candidates says. The current estimate has share 1.
        all_noise = whole * (shares[:, 1:2] * LOUDEST_CELL / xp.clip(size, LOUDEST_CELL, None))
        blended = current + all_noise + (shares[:, 2:] * proposed).sum(axis=1, keepdims=True)
        return self._waveform(blended * (1 / (1 + shares.sum(axis=1, keepdims=True))), frame)

    def _blend_samples(self, record: Tensor, candidates: Tensor, noise: Tensor, context: Tensor) -> Tensor:
        xp = self.xp
        signal, others = record - noise, candidates - noise
        slope = self._shifted(signal, 1) - self._shifted(signal, -1)
        features = xp.concatenate([noise, xp.arcsinh(signal), xp.arcsinh(2 * slope), 3 * others, context], axis=1)
        hidden, skipped = features, []
        for level in range(LEVELS):
            hidden = self.block(f"down{level}", self.dense(f"fold{level}", self._fold(hidden)), 1, 2)
            skipped.append(hidden)
        hidden = self.block("bottom", skipped.pop(), 3, 6)
        for level in reversed(range(LEVELS - 1)):
            hidden = skipped.pop() + self._unfold(self.dense(f"unfold{level}", hidden))
            hidden = self.block(f"last{level}", self.block(f"up{level}", hidden, 1, 3), 2, 1)
        out = self._unfold(self.dense("out", hidden))
        return noise + 0.2 * out[:, :1] + (xp.clip(out[:, 1:], -1, 1) * others).sum(axis=1, keepdims=True)

    def _shifted(self, x: Tensor, by: int) -> Tensor:
        """Delayed by `by` samples, or advanced where that is negative."""
        blank = self.xp.zeros_like(x[..., : abs(by)])
        return self.xp.concatenate([blank, x[..., :-by]] if by > 0 else [x[..., -by:], blank], axis=-1)

    @staticmethod
    def _fold(x: Tensor) -> Tensor:
        batch, channels, _ = x.shape
        return x.reshape(batch, channels, -1, PATCH).swapaxes(2, 3).reshape(batch, channels * PATCH, -1)

    def _unfold(self, x: Tensor) -> Tensor:
        batch, channels, n = x.shape
        phases = [x[:, phase::PATCH] for phase in range(PATCH)]  # far quicker in NumPy than a transpose
        return self.xp.stack(phases, axis=-1).reshape(batch, channels // PATCH, n * PATCH)

    def _spectra(self, x: Tensor, frame: int) -> Tensor:
        """Half-overlapping frames as (batch, channel, bin of a patch, patch). Unit noise has unit power."""
        xp, half, window = self.xp, frame // 2, self.xp.asarray(_window(frame))
        halves = x.reshape(*x.shape[:2], -1, half)
        frames = xp.zeros((*x.shape[:2], halves.shape[2] + 1, frame), dtype=x.dtype)
        frames[:, :, 1:, :half] = frames[:, :, :-1, half:] = halves
        frames *= window
        spectra = self.fft.rfft(frames)
        padded = xp.zeros((*frames.shape[:3], half + PATCH), dtype=spectra.dtype)
        padded[..., : half + 1] = spectra
        return self._fold(padded.reshape(*x.shape[:2], -1)).reshape(*x.shape[:2], PATCH, -1)

    def _waveform(self, spectra: Tensor, frame: int) -> Tensor:
        half = frame // 2
        frames = self.fft.irfft(self._unfold(spectra[:, 0]).reshape(len(spectra), -1, half + PATCH)[..., : half + 1])
        frames = frames * self.xp.asarray(_window(frame) * half)
        return (frames[:, :-1, half:] + frames[:, 1:, :half]).reshape(len(spectra), 1, -1)


@cache
def _window(frame: int) -> Tensor:
    """A sine window of unit energy."""
    return np.sin(np.pi * (np.arange(frame, dtype=np.float32) + 0.5) / frame) * (2 / frame) ** 0.5
