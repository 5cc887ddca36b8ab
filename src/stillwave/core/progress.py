"""Lets long work say how far it is, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Inside this block, `listener` gets the name of the running task and the share of it that is done."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: float) -> None:
    if listener := _listener.get():
        listener(task, done)


@contextmanager
def part(index: int, count: int) -> Iterator[None]:
    """Reports from inside this block cover part `index` of `count` equal parts."""
    outer = _listener.get()
    with listening(lambda task, done: outer(task, (index + done) / count) if outer else None):
        yield
