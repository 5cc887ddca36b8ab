"""Refuses work that cannot fit in memory, before any is taken."""

import math
import os
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from stillwave.core.errors import InputError


@cache
def memory_limit() -> float:
    """The bytes that this machine, or the container on it, has."""
    limit = math.inf
    with suppress(AttributeError, ValueError):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit


def check_memory(needed: float, job: str) -> None:
    if needed > memory_limit():
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and there are {memory_limit() / 1e9:,.1f} GB; "
            "split the recording, or use a larger machine"
        )


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_memory(4 * sum(member.file_size for member in archive.infolist()), "unpacking it")
