"""The default denoiser."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.parallel import in_threads
from stillwave.denoising.auto.candidates import blender_input
from stillwave.denoising.auto.layers import BRIEF_SHAPES, SHAPES, SPARSE_SHAPES, learn_layers
from stillwave.denoising.auto.steps import with_steps
from stillwave.denoising.method import Estimate, Trace
from stillwave.denoising.together import clean_together
from stillwave.denoising.whitened import WhiteNoiseMethod
from stillwave.dsp.pieces import cut, join
from stillwave.nets.blender import blended_noise

_BRIEF, _PIECE = 2**12, 2**15
_OVERLAP = 1024


@dataclass(frozen=True)
class Auto(WhiteNoiseMethod):
    """RBF networks learned from the record at four scales, and spectral filters, blended by a pretrained network.

    Examples
    --------
    >>> noisy = sw.signals.add_noise(sw.signals.ecg(10), 5)
    >>> result = sw.denoise(noisy, method=sw.denoising.Auto())
    """

    audited = True
    pools_channels = True

    def run(self, group: Sequence[Trace]) -> list[Estimate]:
        return clean_together(group, super().run)

    def filter(self, y: Array) -> tuple[Array, dict[str, Any]]:
        return self.filter_rows(y[None])[0]

    def filter_rows(self, rows: Array) -> list[tuple[Array, dict[str, Any]]]:
        """Rows go through the blender as one batch, in which none affects another."""
        signals, settings = _by_networks(rows)
        # The networks leave ripple on levels that are truly flat.
        shares = with_steps(rows, signals, lambda nudged: _by_networks(nudged)[0])
        return [
            (signal, own | {"step_share": round(share, 2)})
            for signal, own, share in zip(signals, settings, shares, strict=True)
        ]


def _by_networks(rows: Array) -> tuple[Array, list[dict[str, Any]]]:
    n = rows.shape[1]
    shapes = SPARSE_SHAPES if n > _PIECE else SHAPES if n > _BRIEF else BRIEF_SHAPES
    networks, pieces = learn_layers(rows, shapes), cut(n, _PIECE, _OVERLAP)

    def blend(piece: slice) -> tuple[Array, Array]:
        """The noise, and each candidate's distance from it."""
        shown = blender_input(rows[:, piece], networks, n)
        noise = blended_noise(shown)
        return noise, np.square(shown[:, 1:-1, ::4] - noise[:, None, ::4]).mean(axis=2)

    noises, distances = zip(*in_threads(blend, pieces), strict=True)
    settings = [
        {
            "windows": [layer.window for layer in layers],
            "units": [layer.units.size for layer in layers],
            "closest_to": f"rbf {layers[closest].window}" if closest < len(layers) else "spectral",
        }
        for layers, closest in zip(networks, np.sum(distances, axis=0).argmin(axis=1), strict=True)
    ]
    return rows - np.array([join(pieces, parts) for parts in zip(*noises, strict=True)]), settings
