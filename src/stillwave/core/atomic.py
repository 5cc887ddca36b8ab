"""Writes files whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from stillwave.core.errors import InputError

_SCRATCH, _IN_USE = ".stillwave-", ".in-use"
_LOCKED_BYTE = 2**30  # past any content, since Windows bars others from reading what is locked
_SCRATCH_MODE = 0o777 if sys.platform == "win32" else 0o700  # there, files would stay private when they are moved out


class Draft(ExitStack):
    """Files that are written in scratch folders, to be put in place together. Leaving the block clears the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._scratch: dict[Path, Path] = {}
        self.obsolete: list[Path] = []
        """Files that belong to what is replaced, and go with it."""

    def path_for(self, target: Path) -> Path:
        """Where to write `target`. Companion files may be written beside it."""
        if not target.parent.is_dir():
            raise InputError(f"the folder {target.parent} does not exist; create it, or write somewhere else")
        if target.is_dir():
            raise InputError(f"{target} is a folder; name a file")
        self._scratch[target] = self.enter_context(_scratch_folder(target.parent))
        return self._scratch[target] / target.name

    def written(self) -> dict[Path, Path]:
        """For each file's place, where it lies now. A named file comes after its companions."""
        return {
            target.parent / file.name: file
            for target, folder in self._scratch.items()
            for file in sorted(folder.iterdir(), key=lambda file: file.name == target.name)
            if file.name != _IN_USE
        }

    def affected(self) -> list[Path]:
        return [*self.written(), *self.obsolete]

    def publish(self) -> None:
        try:
            self._move()
        except KeyboardInterrupt:  # stopping here would mix old files with new
            self._move()
            raise

    def _move(self) -> None:
        for path in self.obsolete:
            path.unlink(missing_ok=True)
        for target, file in self.written().items():
            _inherit_access(target, file)
            file.replace(target)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path of the same name in a scratch folder, and move what was written there into place on success."""
    with Draft() as draft:
        yield draft.path_for(Path(path))
        draft.publish()


def _inherit_access(old: Path, new: Path) -> None:
    with suppress(OSError, AttributeError):  # no old file, not our group, or a system without groups
        os.chown(new, -1, old.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(old, new)


def lock(file: IO[Any], wait: bool = True) -> bool:
    """Hold `file`, opened for appending, against other processes until it is closed. False if that was not possible."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(file.fileno(), _LOCKED_BYTE, os.SEEK_SET)
            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    while True:  # until its lock is held, `sweep` may take a new folder for an abandoned one
        with ExitStack() as stack:
            (folder := parent / f"{_SCRATCH}{os.urandom(8).hex()}").mkdir(_SCRATCH_MODE)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(FileNotFoundError):
                lock(stack.enter_context((folder / _IN_USE).open("a")))
            if (folder / _IN_USE).exists():
                yield folder
                return


def sweep(folder: Path) -> None:
    """Remove the scratch folders of processes that were killed."""
    for scratch in folder.glob(f"{_SCRATCH}*"):
        with suppress(OSError):
            with (scratch / _IN_USE).open("a") as marker:
                if not lock(marker, wait=False):
                    continue
                shutil.rmtree(scratch, ignore_errors=True)
            shutil.rmtree(scratch)  # Windows could not remove the marker while it was open
