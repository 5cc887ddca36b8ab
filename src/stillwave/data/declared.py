"""What the user says of a file or a table, in place of what would be inferred."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self, TypeAlias

from stillwave.core.errors import InputError

Names: TypeAlias = Iterable[str] | str | None
NaValues: TypeAlias = Iterable[float | str] | float | str | None


@dataclass(frozen=True)
class Declared:
    """None leaves a matter to be inferred, and an empty value says that the table has no such thing."""

    time: str | None = None
    by: tuple[str, ...] | None = None
    na_values: tuple[float | str, ...] | None = None

    @classmethod
    def of(cls, time: str | None = None, by: Names = None, na_values: NaValues = None) -> Self:
        """From the keywords of a verb, where one name or code may stand for a list."""
        return cls(
            None if time is None else "".join(map(str, _listed(time))),
            None if by is None else tuple(map(str, _listed(by))),
            None if na_values is None else tuple(map(_code, _listed(na_values))),
        )

    @property
    def numbers(self) -> list[float]:
        """The codes that are numbers."""
        return [code for code in self.na_values or () if isinstance(code, float)]


NOTHING = Declared()


@dataclass(frozen=True)
class Hints:
    """What the user says about a file that cannot say it itself."""

    fs: float | None = None
    decimal: str | None = None
    encoding: str | None = None
    declared: Declared = NOTHING


def _listed(given: Any) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str | dict):
        return list(given)
    return [] if given is False or given == "" else [given]


def _code(given: object) -> float | str:
    if isinstance(given, bool) or not isinstance(given, Real | str):
        raise InputError(f"na_values holds {given!r}; give numbers or words, as in [-9999, 'MM']")
    try:
        return float(given)
    except ValueError:
        return str(given).strip()
