"""Sentences that offer an option. Each interface spells the option its own way, so none has to search the prose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

_MOST_NAMED = 8


@dataclass(frozen=True)
class Option:
    """A keyword of the public functions, with the value that is advised, if one is."""

    keyword: str
    value: object = None

    def __str__(self) -> str:
        return self.keyword if self.value is None else f"{self.keyword}={self.value!r}"


class Note(str):
    """The parts joined, with options as Python spells them."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        note = super().__new__(cls, "".join(map(str, parts)))
        note.parts = tuple(inner for part in parts for inner in parts_of(part))
        return note


def parts_of(text: str | Option) -> tuple[str | Option, ...]:
    return text.parts if isinstance(text, Note) else (text,)


def spelled(text: str, spell: Callable[[Option], str]) -> str:
    """`text` with its options as `spell` writes them."""
    return "".join(spell(part) if isinstance(part, Option) else part for part in parts_of(text))


def listing(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names) if more <= 1 else f"{', '.join(names[:_MOST_NAMED])} and {more:,} more"
