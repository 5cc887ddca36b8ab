"""Finds and repairs spikes: samples that stand out alone, with nothing around them that leads up to them.

A strict test first takes a census. It passes over QRS complexes, impacts, steps and narrow peaks, whose neighbours
move too. Only where the census shows that the record has spikes is a second, keener test used: it finds those that
hide in loud or sharp parts of the signal, by how badly an autoregressive model of their surroundings predicts them.
What is found goes only if it is foreign to the record.
"""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel
from stillwave.core.parallel import on_cores
from stillwave.dsp.median import medians_at, replace_flagged, running_median
from stillwave.dsp.pieces import cut
from stillwave.dsp.scaling import runs
from stillwave.noise.belonging import belongs, is_bell
from stillwave.noise.pursuit import ORDER, pursue
from stillwave.noise.wide_spikes import find_wide_spikes

NARROW = 2  # samples: the widest spike that the census finds
_SECTION = 2**17
_EPIDEMIC = 5  # sure spikes in a section, from which the keener test is used
_RIDDLED = 0.01  # of the samples: with so many spikes, one at an end is likelier a spike than a step
_CHANCE = 0.2  # of many spikes, so many look like the signal's own by chance
_SHORTEST_FOR_A_MODEL = 8 * ORDER


def repair_spikes(x: Array, widest: int = NARROW, insist: bool = False, least: float = 0.0) -> tuple[Array, Array]:
    """`x`, which is finite and has about unit variance, without its spikes, and the indices of their samples.

    Spikes are up to `widest` samples wide, and higher than `least`. With `insist`, the user has said that there are
    some, so only those stay that recur as part of the signal.
    """
    mended = x
    for find in (_wide_spikes, _narrow_spikes) if widest > NARROW else (_narrow_spikes,):
        sections, given = cut(len(x), _SECTION, 0), mended
        found = on_cores(lambda at, find=find, given=given: find(given[at], widest, insist, least), sections)  # type: ignore[misc]
        if any(new is not None for new in found):
            mended = np.concatenate(
                [given[at] if new is None else new for at, new in zip(sections, found, strict=True)]
            )
    if mended is x:
        return x, np.zeros(0, int)
    spans = runs(mended != x)
    # With nothing after it, a spike may be the start of a step, unless spikes are everywhere.
    if not insist and len(spans) < max(_RIDDLED * len(x), 4 * _EPIDEMIC):
        for start, stop in spans[[0, -1]]:
            if start == 0 or stop == len(x):
                mended[start:stop] = x[start:stop]
    return mended, np.flatnonzero(mended != x)


def _narrow_spikes(x: Array, widest: int, insist: bool, least: float) -> Array | None:
    """`x` mended, or None if it has no spikes."""
    heights = _census(np.concatenate((x[3:0:-1], x, x[-2:-5:-1])), min(widest, NARROW), least)
    if not heights.any():
        return None
    mended = x - heights
    spans = runs(heights != 0)
    own = belongs(x, mended, spans, insist)
    sure = np.flatnonzero(heights)
    if len(sure) < _EPIDEMIC or len(x) < _SHORTEST_FOR_A_MODEL or own.mean() > _CHANCE:
        return _without(x, mended, spans[~own])
    least = max(0.55 * np.quantile(np.abs(heights[sure]), 0.1), least)
    stray = np.abs(x - running_median(x, 5))
    suspects = np.flatnonzero(stray > least)
    flagged = heights != 0
    flagged[suspects[stray[suspects] > 4 * medians_at(np.abs(np.diff(x, prepend=x[0])), suspects, 25)]] = True
    pursued = replace_flagged(x, flagged, 5)
    # The rarer spikes are, the more evidence each one needs.
    pursue(x, pursued, flagged, least, np.sqrt(2 * np.log(4 * len(x) / len(sure))))
    if np.count_nonzero(flagged) > 6 * len(sure):  # the sure ones were the tail of a rough signal, not a class apart
        return mended
    return _without(x, pursued, runs(flagged))


def _wide_spikes(x: Array, widest: int, insist: bool, least: float) -> Array | None:
    if len(x) < _SHORTEST_FOR_A_MODEL:
        return None
    mended = find_wide_spikes(x, widest, least, insist)
    spans = runs(mended != x)
    if not len(spans):
        return None
    own = belongs(x, mended, spans, insist) | (np.diff(spans)[:, 0] > widest * (1 + insist))
    return _without(x, mended, spans[~(own if insist else own | is_bell(x, spans))])


def _without(x: Array, mended: Array, spans: Array) -> Array | None:
    """`x`, with the values of `mended` in `spans`."""
    if not len(spans):
        return None
    x = x.copy()
    for start, stop in spans:
        x[start:stop] = mended[start:stop]
    return x


@kernel
def _census(x: Array, widest: int, lowest: float) -> Array:
    """The height of each sure spike, and 0 elsewhere. `x` has three samples of padding."""
    n = len(x) - 6
    heights, bends = np.zeros(n), np.empty(n)
    step = np.inf
    for i in range(n):
        bends[i] = abs(x[i + 3] - (x[i + 2] + x[i + 4]) / 2)
        if 0 < abs(x[i + 3] - x[i + 2]) < step:
            step = abs(x[i + 3] - x[i + 2])
    for start in range(0, n, 128):
        near = bends[max(start - 32, 0) : start + 160]
        typical = np.inf
        for _ in range(3):  # a mean that large values cannot pull
            total = 0.0
            for i in range(len(near)):
                total += min(near[i], 3 * typical)
            typical = total / len(near)
        noise = 1.3 * typical
        least = max(5.5 * noise, 2.5 * step, lowest, 1e-9)  # a flicker of the last digit is no spike
        for i in range(start, min(start + 128, n)):
            if bends[i] > 0.4 * least:
                for width in range(1, min(widest, n - i) + 1):
                    if not heights[i] and _stands_alone(x, i + 3, width, least, noise):
                        for k in range(width):
                            heights[i + k] = x[i + 3 + k] - _on_line(x, i + 2, i + 3 + width, i + 3 + k)
    return heights


@kernel
def _on_line(x: Array, left: int, right: int, at: int) -> float:
    return x[left] + (x[right] - x[left]) * (at - left) / (right - left)


@kernel
def _stands_alone(x: Array, first: int, width: int, least: float, noise: float) -> bool:
    left, right = first - 1, first + width
    sign = 1.0 if x[first] > _on_line(x, left, right, first) else -1.0
    height = np.inf
    for at in range(first, right):
        height = min(height, sign * (x[at] - _on_line(x, left, right, at)))
        if min(sign * (x[at] - x[left]), sign * (x[at] - x[right])) < 0.5 * height:  # a step
            return False
    left_shoulder = sign * (x[left] - _on_line(x, left - 1, right + 1, left))
    right_shoulder = sign * (x[right] - _on_line(x, left - 1, right + 1, right))
    left_bend = x[left - 1] - (x[left - 2] + x[left]) / 2
    right_bend = x[right + 1] - (x[right + 2] + x[right]) / 2
    unrest = max(abs(left_shoulder), abs(right_shoulder), abs(left_bend), abs(right_bend))
    is_peak = (left_shoulder + right_shoulder) / 2 > max(0.06 * height, 2.5 * noise)
    return height > least and height > 3.5 * unrest and not is_peak
