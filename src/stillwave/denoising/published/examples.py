"""Turns clean examples and a noise sample or noise model into material for training."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from stillwave import signals
from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_number, check_positive
from stillwave.data.containers import unpack
from stillwave.dsp.scaling import Scale, runs

_RATE_TOLERANCE = 0.005  # rates that are read from time stamps are seldom exact
_MODEL_SAMPLES = 2**18


@dataclass(frozen=True, eq=False)
class Examples:
    """Stretches of real samples without gaps, and their rate."""

    stretches: list[Array]
    fs: float | None
    name: str

    @classmethod
    def of(cls, given: Any, fs: float | None, name: str) -> "Examples":
        """From anything that `denoise` takes, or a list of such things."""
        several = isinstance(given, list | tuple) and given and not isinstance(given[0], Real)
        unpacked = [unpack(each, fs, name=name).readings(name) for each in (given if several else [given])]
        rows = [row for each in unpacked for row in each.rows]
        rates = [rate for each in unpacked for rate in each.rates if rate]
        if any(row.dtype.kind == "c" for row in rows):
            raise InputError(f"{name} is complex; give its real and imaginary parts as separate examples")
        if rates and rates_differ(min(rates), max(rates)):
            raise InputError(f"{name} has rates from {min(rates):g} to {max(rates):g} Hz; choose channels of one rate")
        stretches = [row[start:stop] for row in rows for start, stop in runs(~np.isnan(row))]
        if not any(np.ptp(stretch) for stretch in stretches):
            raise InputError(
                f"{name} is constant, so a network could only learn to output a constant; give one that varies"
            )
        return cls(stretches, rates[0] if rates else None, name)

    def longest(self, least: int) -> int:
        found = max(map(len, self.stretches))
        if found < least:
            raise InputError(f"{self.name} has at most {found} samples in a row; give at least {least}, or fewer taps")
        return found

    def draw(self, count: int, length: int, rng: np.random.Generator) -> Array:
        """`count` pieces of `length` samples, from random places, as rows."""
        room = np.array([max(len(stretch) - length + 1, 0) for stretch in self.stretches])
        chosen = rng.choice(len(room), count, p=room / room.sum())
        starts = rng.integers(room[chosen])
        return np.array([self.stretches[i][at : at + length] for i, at in zip(chosen, starts, strict=True)], float)


def rates_differ(first: float | None, second: float | None) -> bool:
    return bool(first and second and not math.isclose(first, second, rel_tol=_RATE_TOLERANCE))


def noise_examples(noise: Any, snr: float | None, clean: Examples, rng: np.random.Generator) -> Examples:
    """Noise from a sample, a deviation, a name or a function, brought to `snr` where that is given."""
    if isinstance(noise, str):
        if snr is None:
            raise InputError(f"noise is {noise!r}, which has no level; give snr in dB too")
        noise = signals.noise(_MODEL_SAMPLES, noise, seed=rng)
    elif isinstance(noise, Real):
        noise = check_positive("noise", noise) * rng.standard_normal(_MODEL_SAMPLES)
    elif callable(noise):
        noise = noise(_MODEL_SAMPLES, rng)
    found = Examples.of(noise, None, "noise")
    if rates_differ(found.fs, clean.fs):
        raise InputError(f"noise is at {found.fs:g} Hz and the examples at {clean.fs:g} Hz; resample one of them")
    if snr is None:
        return found
    wanted, given = (Scale.of(np.concatenate(each.stretches)) for each in (clean, found))
    level = wanted.spread * 10 ** (-check_number("snr", snr, -100, 200) / 20)
    return Examples([level * given.apply(stretch) for stretch in found.stretches], found.fs, found.name)


def training_pairs(
    clean: Examples, noise: Examples, span: int, lookahead: int, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """About `size` noisy samples, and the clean target of each whole span of them.

    Short pieces, each with fresh noise, are joined in random order, so that any stretch is a fair sample.
    The target is NaN where a span crosses a join.
    """
    length = min(max(16 * span, 256), *(max(each.longest(2 * span) // 2, 2 * span) for each in (clean, noise)))
    pieces = clean.draw(size // length + 1, length, rng)
    target = np.roll(pieces, lookahead, axis=1)
    target[:, : span - 1] = np.nan
    return (pieces + noise.draw(len(pieces), length, rng)).ravel(), target.ravel()[span - 1 :]
