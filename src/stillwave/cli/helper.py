"""A process that runs functions for us, so that a file which crashes a library takes nothing else with it.

It is a plain subprocess, since a Dask worker may not use multiprocessing. It ends when its standard input closes,
which the system sees to even if its parent is killed.
"""

import atexit
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from stillwave.cli import terminal

Value = TypeVar("Value")

# The parent answers Ctrl-C, and then stops its helpers.
_PROGRAM = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); from {__name__} import serve; serve()"
_SECONDS_TO_CLEAR_UP = 2


class Died(Exception):
    """The process ended before it answered."""


class Helper:
    """The process starts on first use, and again after it has died."""

    def __init__(self) -> None:
        self._process: Any = None
        self._lock, self._stopped = threading.Lock(), False

    def call(self, function: Callable[..., Value], *arguments: Any) -> Value:
        process = self._running()
        try:
            pickle.dump(pickle.dumps((Path.cwd(), function, arguments)), process.stdin)
            process.stdin.flush()
            while (answer := pickle.load(process.stdout))[0] == "message":
                _say_once(*answer[1])
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            _end(process)
            raise Died from None
        if answer[0] == "error":
            raise answer[1]
        return answer[1]

    def _running(self) -> Any:
        with self._lock:
            if self._stopped:
                raise Died
            if not self._process or self._process.poll() is not None:
                environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
                command = [sys.executable, "-P", "-c", _PROGRAM]
                self._process = subprocess.Popen(
                    command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
                )
            return self._process

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        if self._process:
            _end(self._process)


def _end(process: Any) -> None:
    with suppress(OSError):
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_CLEAR_UP)
    process.kill()
    process.wait()
    process.stdout.close()


@cache
def _say_once(level: int, message: str) -> None:
    logging.getLogger("stillwave").log(level, "%s", message)


_idle: list[Helper] = []


@atexit.register
def stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


@contextmanager
def borrowed() -> Iterator[Helper]:
    """A helper for this block alone. It is kept for the next, as starting one takes longer than a short job."""
    try:
        helper = _idle.pop()
    except IndexError:
        helper = Helper()
    try:
        yield helper
    except BaseException:
        helper.stop()
        raise
    _idle.append(helper)


class _Answers(logging.Handler):
    """The helper's way back to its parent, for results and for the library's messages."""

    def __init__(self) -> None:
        super().__init__()
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # what a library prints must not get into the pipe

    def send(self, kind: str, value: Any) -> None:
        self._pipe.write(pickle.dumps((kind, value)))
        self._pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send("message", (record.levelno, record.getMessage()))


def serve() -> None:
    terminal.spare_the_collector()
    answers, calls = _Answers(), queue.SimpleQueue[bytes]()
    logging.getLogger("stillwave").addHandler(answers)
    logging.getLogger("stillwave").setLevel(logging.INFO)
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a half-written file is cleared away
        threading.Thread(target=_listen, args=[calls], daemon=True).start()
        while call := calls.get():
            try:
                folder, function, arguments = pickle.loads(call)
                os.chdir(folder)
                answers.send("value", function(*arguments))
            except Exception as error:
                answers.send("error", error)
    finally:
        os._exit(0)


def _listen(calls: queue.SimpleQueue[bytes]) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(sys.stdin.buffer))
    os.kill(os.getpid(), signal.SIGTERM)
    calls.put(b"")
    time.sleep(_SECONDS_TO_CLEAR_UP)  # compiled code cannot be interrupted
    os._exit(1)
