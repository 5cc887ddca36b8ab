"""What becomes of a channel's spikes. They are repaired on request, and otherwise lifted off while its method runs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.dsp.filling import interpolate
from stillwave.dsp.robust import robust_deviation
from stillwave.dsp.scaling import Scale
from stillwave.noise.cosmic_rays import are_cosmic_rays
from stillwave.noise.counts import Counts, evened, number_of
from stillwave.noise.spikes import NARROW, WIDEST, find_spikes

# A wider event is cleaned as the signal that it may be, unless it is so tall that its noise does not matter.
_WIDEST_LIFTED = 2 * NARROW
_FLANK, _CLEAR = 8, 3.5  # samples to either side; standard errors
_TOWERING = 30.0  # deviations of the rest of the record


@dataclass(frozen=True, eq=False)
class Despiked:
    """The `samples` without the spikes that were repaired, and without those samples that were only `lifted` off."""

    samples: Array
    lifted: Array = field(default_factory=lambda: np.zeros(0, int))
    settings: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    events: dict[str, Array] = field(default_factory=dict)


def shared_flanks(removed: Array, places: Array, heights: Array) -> tuple[Array, Array]:
    """Where, and by how much, `removed` holds a shape that the spikes lifted at these `places` have in common.

    With its tip lifted off, a nerve impulse leaves flanks that are too faint for a method to see one by one.
    """
    runs_of_spikes = np.split(np.arange(len(places)), np.flatnonzero(np.diff(places) > 1) + 1)
    tips = np.array([run[np.abs(heights[run]).argmax()] for run in runs_of_spikes])
    around = (places[tips, None] + np.arange(-_FLANK, _FLANK + 1)).clip(0, len(removed) - 1)
    sizes, found = heights[tips] / np.abs(heights).max(), np.nan_to_num(removed[around])
    shape = sizes @ found / (sizes @ sizes)
    clear = np.abs(shape) * np.linalg.norm(sizes) > _CLEAR * robust_deviation(found)
    return around, np.outer(sizes, shape * clear)


def despike(x: Array, widest: int, cosmic_rays: bool, counts: Counts | None = None) -> Despiked:
    """Repair the spikes of up to `widest` samples in the finite `x`, or only the `cosmic_rays` among them."""
    even = evened(counts.number(x)) if counts else x
    on_request = bool(widest) and not cosmic_rays
    found = find_spikes(
        even, noise=float(bool(counts)), plain=not on_request, stated_width=widest if widest < WIDEST else 0
    )
    if not len(found.spans):
        notes = ("No spikes were found, so none was repaired.",) * on_request
        return Despiked(x, settings={"spikes": 0}, notes=notes)
    repaired = found.widths <= widest
    if cosmic_rays:
        repaired &= are_cosmic_rays(even, found.mended, found.spans)
    kept = ~repaired
    lifted = kept & ((found.widths <= _WIDEST_LIFTED) | (found.heights > _TOWERING * found.mended.std()))
    places, samples = found.places(repaired | lifted), x.copy()
    mended, unknown = found.mended, np.zeros(len(x), bool)
    unknown[found.places(repaired & (np.diff(found.spans)[:, 0] > NARROW))] = on_request
    if unknown.any():  # the detector's own short model does as well only on a narrow spike
        scale = Scale.of(mended)
        mended = scale.undo(interpolate(scale.apply(mended), unknown)[0])
    values = mended[places]
    samples[places] = counts.dark + counts.gain * np.maximum(number_of(values), 0) if counts else values
    settings = {"spikes": int(repaired.sum())} | ({"spikes_kept": int(kept.sum())} if kept.any() else {})
    events = {"spike": found.spans}
    return Despiked(samples, found.places(lifted), settings, events=events)
