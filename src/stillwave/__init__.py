"""Takes the noise out of measured signals: `denoise` one channel, `cancel` with a reference, `separate` sources."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stillwave import adaptive as adaptive
    from stillwave import cancelling as cancelling
    from stillwave import denoising as denoising
    from stillwave import metrics as metrics
    from stillwave import separation as separation
    from stillwave import signals as signals
    from stillwave.cancelling import cancel as cancel
    from stillwave.core.errors import InputError as InputError
    from stillwave.core.recording import Channel as Channel
    from stillwave.core.recording import Recording as Recording
    from stillwave.denoising import denoise as denoise
    from stillwave.denoising.live import Denoiser as Denoiser
    from stillwave.denoising.trained import train as train
    from stillwave.io import read as read
    from stillwave.io import write as write
    from stillwave.loading import load as load
    from stillwave.noise.inspection import inspect as inspect
    from stillwave.report import plot as plot
    from stillwave.separation import separate as separate

# Each name is imported on first use, so that `import stillwave` and `stillwave --help` stay quick.
_HOMES = {
    "denoise": "denoising",
    "cancel": "cancelling",
    "separate": "separation",
    "inspect": "noise.inspection",
    "plot": "report",
    "read": "io",
    "write": "io",
    "train": "denoising.trained",
    "load": "loading",
    "Denoiser": "denoising.live",
    "Recording": "core.recording",
    "Channel": "core.recording",
    "InputError": "core.errors",
}
_MODULES = ("adaptive", "cancelling", "denoising", "metrics", "separation", "signals")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
