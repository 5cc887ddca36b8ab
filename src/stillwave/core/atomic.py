"""Writes a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stillwave.core.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path of the same name in a scratch folder, and move what was written there into place on success.

    Companion files written beside the yielded path move too, and the named file moves last.
    """
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"the folder {target.parent} does not exist; create it, or write somewhere else")
    if target.is_dir():
        raise InputError(f"{target} is a folder; name a file")
    with tempfile.TemporaryDirectory(prefix=".stillwave-", dir=target.parent) as scratch:
        yield Path(scratch, target.name)
        for written in sorted(Path(scratch).iterdir(), key=lambda file: file.name == target.name):
            written.replace(target.parent / written.name)
