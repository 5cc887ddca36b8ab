"""Cleans channels whose noise the user states, as one deviation or as one for each sample."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from stillwave.core.arrays import Array
from stillwave.data.results import Removal
from stillwave.denoising.auto.method import Auto
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob
from stillwave.denoising.stages.repairs import Repairs
from stillwave.dsp.stft import hann, periodograms
from stillwave.noise.floor import SHORTEST, white_sample

Clean = Callable[[Sequence[ChannelJob], DenoiseMethod], list[Removal]]

_FRAME, _MOST_FRAMES = 32, 512  # so coarse a spectrum that lines hardly show in it
_SHAPED_SHARE = 0.7  # of the stated power. The rest allows for chance, and for a figure that was rounded up.
_STEP, _MOST_STEPS = 1.5, 16  # if the level falls faster, the guess's errors stay as if they were signal
_QUIET_SHARE = 0.1  # of the samples: fewer are not worth a step of their own


def noise_sample(row: Array, sigma: float, named: str | None) -> Array:
    """Noise of deviation `sigma`, as white as the spectrum of `row` has room for: it is found by water-filling."""
    known = row.real[~np.isnan(row)]
    if named == "white" or len(known) < _FRAME * SHORTEST:
        return sigma * white_sample()
    room = periodograms((known - known[0]) / sigma, hann(_FRAME), min(2 * len(known) // _FRAME, _MOST_FRAMES)).mean(0)
    room[:2] = room[:3].max()  # each frame has lost its mean
    levels = np.sort(np.r_[0, room])
    level = np.interp(_SHAPED_SHARE, np.minimum(room, levels[:, None]).mean(axis=1), levels)
    sample = coloured(white_sample(), np.minimum(room, level)) if level else white_sample()
    return sigma * sample / sample.std()


def coloured(white: Array, density: Array) -> Array:
    """Rows of `white` noise, given a spectral `density` that runs from 0 to half the rate."""
    if len(density) == 1:
        return white
    at = np.linspace(0, len(density) - 1, white.shape[-1])
    return fft.idct(fft.dct(white) * np.interp(at, np.arange(len(density)), np.sqrt(density)))


def clean_known(
    jobs: Sequence[ChannelJob], sigmas: Sequence[Array], method: DenoiseMethod, clean: Clean
) -> list[Removal]:
    """What `clean` and `method` make of channels whose noise has these `sigmas`.

    Methods expect steady noise. So each channel is first cleaned as if all its noise were as loud as the loudest.
    That guess then stands in for most of each noisy sample, while the level is lowered to that of the quiet ones.
    """
    ends = np.array([np.nanquantile(sigma, [1, _QUIET_SHARE]) for sigma in sigmas])
    count = int(min(np.log(ends[:, 0] / ends[:, 1]).max() / np.log(_STEP), _MOST_STEPS))
    levels, estimates = np.geomspace(ends[:, 1], ends[:, 0], count + 1), [job.samples for job in jobs]

    def at_level(i: int, level: float) -> ChannelJob:
        job, doubt = jobs[i], 1 - np.minimum(level / sigmas[i], 1) ** 2
        mixed = (job.samples + doubt * (estimates[i] - job.samples)).astype(job.samples.dtype)
        each_part = level / np.sqrt(1 + np.iscomplexobj(mixed))
        noise = noise_sample(mixed, each_part, "white" if sigmas[i].ndim else job.named_noise)
        return replace(job, samples=mixed, noise=noise)

    for level in levels[:0:-1]:
        given = [replace(at_level(i, each), repairs=Repairs()) for i, each in enumerate(level)]
        estimates = [job.samples - found.removed for job, found in zip(given, clean(given, Auto()), strict=True)]
    given = [at_level(i, level) for i, level in enumerate(levels[0])]
    return [_with_sigma(*each) for each in zip(jobs, given, clean(given, method), sigmas, strict=True)]


def _with_sigma(job: ChannelJob, mixed: ChannelJob, found: Removal, sigma: Array) -> Removal:
    removed = found.removed + (job.samples - mixed.samples) if found.ok else found.removed
    settings = {
        **found.settings,
        "noise": float(np.nanmean(sigma)),
        "noise_steady": not sigma.ndim,
        "noise_from": "sigma",
    }
    settings.pop("imaginary", None)  # `sigma` is that of both parts
    return replace(found, removed=removed, settings=settings)
