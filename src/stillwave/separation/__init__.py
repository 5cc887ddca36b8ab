"""`separate` and its methods. Each method class is reachable here by name, as `separation.Sobi`."""

from stillwave.separation.result import Separated
from stillwave.separation.table import KINDS, METHODS
from stillwave.separation.verb import separate

__all__ = ["KINDS", "METHODS", "Separated", "separate"]


def __getattr__(name: str) -> object:
    return METHODS.class_named(name)


def __dir__() -> list[str]:
    return [*__all__, *METHODS.class_names]
