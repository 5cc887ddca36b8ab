"""Adaptive filters that cancel interference block by block. Each class is reachable here, as `adaptive.NLMS`."""

from importlib import import_module
from typing import TYPE_CHECKING

from stillwave.adaptive.filter import Filter
from stillwave.adaptive.table import FILTERS, HOMES

if TYPE_CHECKING:
    from stillwave.adaptive.bplms import BPLMS as BPLMS
    from stillwave.adaptive.bplms import StepNetwork as StepNetwork
    from stillwave.adaptive.echo import EchoCanceller as EchoCanceller
    from stillwave.adaptive.filtered_x import FilteredXLMS as FilteredXLMS
    from stillwave.adaptive.lms import LMS as LMS
    from stillwave.adaptive.lms import PNLMS as PNLMS
    from stillwave.adaptive.lms import VSSLMS as VSSLMS
    from stillwave.adaptive.neural import NeuralNLMS as NeuralNLMS
    from stillwave.adaptive.nlms import NLMS as NLMS
    from stillwave.adaptive.projection import AffineProjection as AffineProjection
    from stillwave.adaptive.rbf import KernelLMS as KernelLMS
    from stillwave.adaptive.rls import RLS as RLS
else:

    def __getattr__(name: str) -> object:
        return import_module(f"{__name__}.bplms").StepNetwork if name == "StepNetwork" else FILTERS.class_named(name)


load = Filter.load

__all__ = ["FILTERS", "Filter", "load"]


def __dir__() -> list[str]:
    return [*__all__, "StepNetwork", *(home.partition(":")[2] for home in HOMES.values())]
