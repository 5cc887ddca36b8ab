"""Says which sources of an EEG are not the brain's. Electrode positions are not needed, but known names are heeded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from stillwave.core.arrays import Array
from stillwave.kinds.eeg.body import has_beats, has_bursts
from stillwave.kinds.eeg.eyes import find_blinks, moving
from stillwave.separation.filtering import band_passed

EOG = re.compile(r"(?i)eog|\b[lr]oc\b")
_FOREHEAD = re.compile(r"(?i)(?<![a-z])fp[z12]|eog")
_TEMPLES = re.compile(r"(?i)(?<![a-z])(?:af|ft|f)(?:7|8|9|10)(?!\d)")
_VISIBLE = 3  # times a channel's background: the height of a blink there
_AT_FOREHEAD = 0.3  # of a blink's greatest height


@dataclass(frozen=True, eq=False)
class Source:
    samples: Array
    """With all but the slowest drift."""
    fs: float
    gains: Array
    """Into each channel, in that channel's unit."""
    backgrounds: Array
    """The usual size of each channel."""
    names: Sequence[str]


def label_of(source: Source, eyes_possible: bool) -> tuple[str | None, Array]:
    """The word for a source, and its blinks."""
    blinks = find_blinks(source.samples, source.fs)
    if eyes_possible and len(blinks) and _blinks_are_at_the_eyes(source, blinks):
        return "eyes", blinks
    if eyes_possible and _glances(source):
        return "eyes", blinks[:0]
    tests = {"heart": has_beats, "muscle": has_bursts}
    return next((word for word, test in tests.items() if test(source.samples, source.fs)), None), blinks[:0]


def _named(pattern: re.Pattern[str], names: Sequence[str]) -> Array:
    return np.array([bool(pattern.search(name)) for name in names])


def _blinks_are_at_the_eyes(source: Source, blinks: Array) -> bool:
    heights = np.abs(source.gains) * np.median(np.abs(band_passed(source.samples, source.fs, 0.5, 15)[blinks]))
    forehead = _named(_FOREHEAD, source.names)
    elsewhere = forehead.any() and heights[forehead].max() < _AT_FOREHEAD * heights.max()
    return bool((heights > _VISIBLE * source.backgrounds).any() and not elsewhere)


def _glances(source: Source) -> bool:
    """Looking aside has no telling shape, so it needs names: an EOG lead, or opposite signs at the temples."""
    strongest = int(np.abs(source.gains).argmax())
    temples = source.gains[_named(_TEMPLES, source.names)] / source.gains[strongest]
    across = len(temples) > 1 and temples.max() == 1 and temples.min() < -0.4
    if not (across or EOG.search(source.names[strongest])):
        return False
    slow, rest = (band_passed(source.samples, source.fs, *band) for band in ((0.5, 5), (5, 20)))
    heights = np.abs(source.gains) * np.quantile(np.abs(slow), 0.99)
    in_the_eeg = (heights > source.backgrounds)[~_named(EOG, source.names)].any()
    return in_the_eeg and slow.var() > 2 * rest.var() and ndimage.label(moving(source.samples, source.fs))[1] >= 3
