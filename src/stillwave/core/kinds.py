"""What a kind is, and a verb's table of them, which drives `kind=` and the command line."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TypeVar

from stillwave.core.errors import InputError
from stillwave.core.notes import Option


@dataclass(frozen=True, kw_only=True)
class Kind:
    """What a verb may assume of one kind of recording. Each verb adds its own fields."""

    name: str
    summary: str
    least_rate: float = 0
    """In hertz. 0 where the rate does not matter."""
    least_seconds: float = 0
    job: str = ""
    """The "module:name" of what does this kind's own work, if it has any. It is imported on first use."""

    def check(self, fs: float | None, samples: int) -> None:
        """Refuse a record that is too slow or too short."""
        if not self.least_rate:
            return
        if fs is None:
            unknown = f"kind {self.name!r} works in hertz, but the sampling rate is not known; give "
            raise InputError(unknown, Option("fs"))
        if fs < self.least_rate:
            needs = f"the rate is {fs:g} Hz, but kind {self.name!r} needs at least {self.least_rate:g} Hz; check "
            raise InputError(needs, Option("fs"), ", choose other channels, or leave out ", Option("kind"))
        if samples < self.least_seconds * fs:
            needs = f"x lasts {samples / fs:.3g} s, but kind {self.name!r} needs {self.least_seconds:g} s; "
            raise InputError(needs, "give a longer record, or check ", Option("fs"))


VerbKind = TypeVar("VerbKind", bound=Kind)


class KindTable(Mapping[str, VerbKind]):
    """A verb's kinds by name. "ecg" for `denoise` is `stillwave.kinds.ecg.DENOISE`, imported on first use."""

    def __init__(self, verb: str, names: Sequence[str]) -> None:
        self.verb, self._names = verb, names

    def __getitem__(self, name: str) -> VerbKind:
        if name not in self._names:
            raise KeyError(name)
        return resolve_name(f"stillwave.kinds.{name}:{self.verb.upper()}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def named(self, word: object) -> VerbKind:
        """The kind that a user's `kind=` stands for."""
        if (name := spelling(str(word))) not in self._names:
            raise InputError(f"kind is {word!r}; for {self.verb}, choose one of {', '.join(self)}, or leave it out")
        return self[name]


def spelling(word: str) -> str:
    """A kind, a noise or a label as the tables spell it."""
    return word.strip().lower().replace("fetal", "foetal").replace("colored", "coloured")
