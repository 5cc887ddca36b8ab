"""Spreads independent pieces of one job over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Output = TypeVar("Output")

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _thread_limit.get() or available


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Use at most `count` threads inside this block, as when several processes share the machine."""
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def in_threads(work: Callable[[Item], Output], pieces: Iterable[Item]) -> list[Output]:
    """`on_cores`, for work that may call BLAS."""
    with serial_blas:
        return on_cores(work, pieces)


def on_cores(work: Callable[[Item], Output], pieces: Iterable[Item], threads_a_core: int = 1) -> list[Output]:
    """`work` on each piece, in order. Calls made from inside `work` stay on their own thread."""
    pieces = list(pieces)
    if len(pieces) <= 1 or thread_count() == 1:
        return [work(piece) for piece in pieces]

    def alone(piece: Item) -> Output:
        with limit_threads(1):
            return work(piece)

    pool = ThreadPoolExecutor(threads_a_core * thread_count())
    try:
        return [job.result() for job in [pool.submit(copy_context().run, alone, piece) for piece in pieces]]
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _blas_libraries() -> list[Any]:
    import scipy.special  # noqa: F401  (it loads SciPy's own BLAS, which can then be limited, and is quicker than linalg)

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread while any caller is inside.

    Its threads would fight ours, are slow on small matrices, and make rounding depend on the number of cores.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._before = {library: library.get_num_threads() for library in _blas_libraries()}
                for library in self._before:
                    library.set_num_threads(1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                for library, threads in self._before.items():
                    library.set_num_threads(threads)


serial_blas = _SerialBlas()
