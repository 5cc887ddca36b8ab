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
    from stillwave.cancelling import Cancelled as Cancelled
    from stillwave.cancelling import cancel as cancel
    from stillwave.core.errors import InputError as InputError
    from stillwave.data.events import Event as Event
    from stillwave.data.recording import Annotation as Annotation
    from stillwave.data.recording import Channel as Channel
    from stillwave.data.recording import Recording as Recording
    from stillwave.data.results import Cleaned as Cleaned
    from stillwave.data.results import Result as Result
    from stillwave.denoising import denoise as denoise
    from stillwave.denoising.published.trained import train as train
    from stillwave.denoising.result import Denoised as Denoised
    from stillwave.denoising.streams.live import Denoiser as Denoiser
    from stillwave.io import read as read
    from stillwave.io import write as write
    from stillwave.loading import load as load
    from stillwave.noise.inspection import inspect as inspect
    from stillwave.report import plot as plot
    from stillwave.separation import Separated as Separated
    from stillwave.separation import separate as separate

__version__ = "0.2.0"

# Each name is imported on first use, so that `import stillwave` and `stillwave --help` stay quick.
_HOMES = {
    "denoise": "denoising",
    "cancel": "cancelling",
    "separate": "separation",
    "inspect": "noise.inspection",
    "plot": "report",
    "read": "io",
    "write": "io",
    "train": "denoising.published.trained",
    "load": "loading",
    "Denoiser": "denoising.streams.live",
    "Recording": "data.recording",
    "Channel": "data.recording",
    "InputError": "core.errors",
    "Annotation": "data.recording",
    "Event": "data.events",
    "Result": "data.results",
    "Cleaned": "data.results",
    "Denoised": "denoising.result",
    "Cancelled": "cancelling",
    "Separated": "separation",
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
    return [*__all__, "__version__"]
