"""Adaptive filters that cancel interference block by block. Each class is reachable here, as `adaptive.NLMS`."""

from typing import TYPE_CHECKING

from stillwave.adaptive.filter import Filter, load
from stillwave.adaptive.table import FILTERS, HOMES

if TYPE_CHECKING:
    from stillwave.adaptive.filtered_x import FilteredXLMS as FilteredXLMS
    from stillwave.adaptive.lms import LMS as LMS
    from stillwave.adaptive.lms import NLMS as NLMS
    from stillwave.adaptive.lms import PNLMS as PNLMS
    from stillwave.adaptive.lms import VSSLMS as VSSLMS
    from stillwave.adaptive.projection import AffineProjection as AffineProjection
    from stillwave.adaptive.rbf import KernelLMS as KernelLMS
    from stillwave.adaptive.rls import RLS as RLS
else:

    def __getattr__(name: str) -> object:
        return FILTERS.class_named(name)


__all__ = ["FILTERS", "Filter", "load"]


def __dir__() -> list[str]:
    return [*__all__, *(home.partition(":")[2] for home in HOMES.values())]
