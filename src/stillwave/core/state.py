"""Saved models and filter state: an NPZ archive of plain arrays with a versioned JSON header. Nothing is pickled."""

import json
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.atomic import atomic_write
from stillwave.core.errors import InputError

FORMAT_VERSION = 3
_HEADER = "stillwave"
_MOST_BYTES = 2**31
_RENAMED_IN_2 = {"doubts": "variances", "memory.lesson": "memory.training", "memory.taught": "memory.training_length"}


@dataclass(frozen=True)
class State:
    """`kind` says what was saved, `settings` holds its JSON values and `arrays` its numbers."""

    kind: str
    settings: Mapping[str, Any]
    arrays: Mapping[str, Array]

    def save(self, path: str | os.PathLike[str]) -> None:
        header = json.dumps({"version": FORMAT_VERSION, "kind": self.kind, "settings": dict(self.settings)})
        members: dict[str, Any] = {_HEADER: np.array(header), **self.arrays}
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **members)

    @classmethod
    def load(cls, path: str | os.PathLike[str], kind: str | None = None) -> "State":
        """Open a saved state, which must be of `kind` where one is given."""
        if not Path(path).is_file():
            raise InputError(f"{path} does not exist; check the path")
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise ValueError("it unpacks to more than 2 GiB")
            with np.load(path, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(str(arrays.pop(_HEADER)))
            version = int(header["version"])
            if version < 2:
                arrays = {_RENAMED_IN_2.get(name, name): array for name, array in arrays.items()}
            if version <= FORMAT_VERSION:
                state = cls(str(header["kind"]), dict(header["settings"]), arrays)
        except (
            zipfile.BadZipFile,
            zlib.error,
            OSError,
            EOFError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
            MemoryError,
        ) as error:
            raise InputError(f"{path} is damaged or was not saved by Stillwave ({error}); save it again") from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} is from a newer Stillwave (format {version}; this one reads up to {FORMAT_VERSION}); upgrade"
            )
        if kind is not None and state.kind != kind:
            raise InputError(f"{path} holds a saved {state.kind}, not a {kind}; choose another file")
        return state


class Saveable(ABC):
    """A model or a stream that can be stored."""

    kind: ClassVar[str]
    """What a saved file calls this class."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the settings and the state, so that a loaded copy goes on as this one would.

        Parameters
        ----------
        path : str or path
            The file to write or replace, usually ending in .npz.
        """
        self._state().save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` stored, which must be of this class. `stillwave.load` opens any class.

        Parameters
        ----------
        path : str or path
            The saved file.

        Returns
        -------
        object
            A copy of what was saved.
        """
        state = State.load(path, cls.kind)
        try:
            loaded = cls._from_state(state)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged ({type(error).__name__}: {error}); save it again") from None
        if not isinstance(loaded, cls):
            raise InputError(f"{path} holds a {type(loaded).__name__}, not a {cls.__name__}; use stillwave.load")
        return loaded

    @abstractmethod
    def _state(self) -> State: ...

    @classmethod
    @abstractmethod
    def _from_state(cls, state: State) -> "Saveable": ...
