"""What the user sees: results on standard output; messages and progress on standard error."""

import atexit
import errno
import gc
import json
import logging
import math
import re
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from stillwave.core import progress
from stillwave.core.errors import InputError
from stillwave.core.notes import Option, spelled
from stillwave.data.units import in_hertz

_FLAGS = {"overwrite": "--force", "first_stretch": "the stretch to --learn from"}
_FLAGS_WITH_VALUES = {"hum": "--hum-hz", "drift": "--drift-hz", "spikes": "--spike-width"}
_QUIET_SECONDS, _SECONDS_BETWEEN_LINES = 0.7, 5


@cache
def spare_the_collector() -> None:
    """For a process of our own. Repeated sweeps over what the imports made take a quarter of a short job."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def flag(option: Option) -> str:
    """A keyword of the Python functions as the option that stands for it."""
    keyword, value = option.keyword.replace("_", "-"), option.value
    if option.keyword in _FLAGS:
        return _FLAGS[option.keyword]
    if value is None or isinstance(value, bool):
        return {"together": "--apart"}.get(keyword, f"--no-{keyword}") if value is False else f"--{keyword}"
    return f"{_FLAGS_WITH_VALUES.get(keyword, f'--{keyword}')} {shlex.quote(str(value))}"


def in_flags(text: str) -> str:
    """A message of the library, with options in place of keywords."""
    return spelled(text, flag)


def printable(text: object) -> str:
    """One line, with none of the control codes that a file could use to take over a terminal."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]+", " ", str(text))


def explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return in_flags(error.message)
    if isinstance(error, MemoryError):
        return "there is not enough memory for this job; split the recording, or use a larger machine"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the output does not fit on the disk ({error.strerror}); free some space, or write somewhere else"
    if isinstance(error, OSError):
        return f"{error}; check the path, its permissions and the free space"
    return f"{type(error).__name__}: {error}"


def fail(message: str, status: int) -> int:
    print(f"stillwave: {printable(message)}", file=sys.stderr)
    return status


def plain(value: Any) -> Any:
    """`value` in the types that JSON has."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, str | int | float) else str(value)


def print_json(value: Any) -> None:
    print(json.dumps(plain(value), indent=2))


def say(*lines: object) -> None:
    for line in lines:
        print(printable(line))


def about(channel: Mapping[str, Any]) -> dict[str, object]:
    """The cells with which a channel's row begins."""
    rate = in_hertz(channel["fs"]) if channel["fs"] else "-"
    return {"channel": channel["name"], "samples": f"{channel['samples']:,}", "rate": rate}


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    lines = [[*rows[0]], *([printable(cell) for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say(*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


@contextmanager
def handling(handler: Callable[..., Any], *signals: int) -> Iterator[None]:
    """Only the main thread gets signals."""
    with ExitStack() as undo:
        for number in signals if threading.current_thread() is threading.main_thread() else ():
            undo.callback(signal.signal, number, signal.signal(number, handler))
        yield


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)  # looked up each time, as a progress bar replaces it


@contextmanager
def attached(level: int = logging.INFO) -> Iterator[None]:
    """Show the library's messages, and let a request to terminate clean up as Ctrl-C does."""
    logger = logging.getLogger("stillwave")
    with ExitStack() as undo:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="backslashreplace")
        undo.enter_context(handling(signal.default_int_handler, signal.SIGTERM))
        undo.callback(logger.setLevel, logger.level)
        undo.callback(logger.removeHandler, messages := _Messages())
        logger.setLevel(level)
        logger.addHandler(messages)
        yield


class _Progress:
    """Silent on short work. Then a bar on a terminal, or a line now and then in a log."""

    def __init__(self, closing: ExitStack) -> None:
        self._closing, self._lock = closing, threading.Lock()
        self._live = sys.stderr.isatty()
        self._due = time.monotonic() + (_QUIET_SECONDS if self._live else _SECONDS_BETWEEN_LINES)
        self._bar: Any = None

    def __call__(self, task: str, done: float) -> None:
        with self._lock:
            if time.monotonic() < self._due:
                return
            if not self._live:
                self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
                print(f"{task.capitalize()}: {done:.0%}", file=sys.stderr)
                return
            if self._bar is None:
                from rich.console import Console
                from rich.progress import Progress

                self._bar = self._closing.enter_context(Progress(console=Console(stderr=True), transient=True))
                self._row = self._bar.add_task(task, total=1)
            self._bar.update(self._row, description=task.capitalize(), completed=done)


@contextmanager
def showing_progress() -> Iterator[None]:
    with ExitStack() as closing, progress.listening(_Progress(closing)):
        yield
