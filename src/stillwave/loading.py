"""Opens anything that was saved."""

import os
from pkgutil import resolve_name
from typing import Any

from stillwave.core.errors import InputError
from stillwave.core.state import State

_HOMES = {
    "adaptive filter": "stillwave.adaptive.filter:Filter",
    "live denoiser": "stillwave.denoising.streams.live:Denoiser",
    "speech stream": "stillwave.kinds.speech.stream:SpeechStream",
    "trained model": "stillwave.denoising.published.trained:Model",
    "trained model stream": "stillwave.denoising.published.trained:ModelStream",
    "RBF enhancer stream": "stillwave.denoising.published.hos_rbf:EnhancerStream",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model, denoising stream or adaptive filter. A stream goes on where it stopped.

    Parameters
    ----------
    path : str or path
        A file that a `save` method wrote, in this release or an earlier one.

    Returns
    -------
    object
        A copy of what was saved.

    Examples
    --------
    >>> sw.adaptive.NLMS(8).save("filter.npz")
    >>> sw.load("filter.npz").taps
    8
    """
    if (kind := State.load(path).kind) not in _HOMES:
        raise InputError(f"{path} holds a saved {kind}, which is no model or stream; choose another file")
    return resolve_name(_HOMES[kind]).load(path)
