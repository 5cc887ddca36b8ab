"""What carries a stream: the input, which a signal ends, and pipes, which hold rows until their cleaned values come."""

import errno
import logging
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count

_READ_BYTES = 2**20
_SECONDS_TO_FINISH = 1  # signals that come sooner are the same request, passed on by a shell or a supervisor
_PCM = {"s16le": ("<i2", 2), "s24le": ("<i4", 3), "s32le": ("<i4", 4), "f32le": ("<f4", 4), "f64le": ("<f8", 8)}


class Ends:
    """Standard input and output. Ctrl-C, SIGTERM or a reader that has gone ends the input, so no row is lost."""

    def __init__(self) -> None:
        self.stopped: float | None = None
        self.exhausted = False

    def __iter__(self) -> Iterator[bytes]:
        while not self.stopped and (chunk := sys.stdin.buffer.read1(_READ_BYTES)):  # type: ignore[union-attr]
            yield chunk
        self.exhausted = not self.stopped

    def send(self, content: bytes) -> None:
        try:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' word for it
                raise
            self.stopped = self.stopped or time.monotonic()

    def stop(self, *_: object) -> None:
        if self.stopped and time.monotonic() > self.stopped + _SECONDS_TO_FINISH:
            raise KeyboardInterrupt
        self.stopped = self.stopped or time.monotonic()
        # Python takes up an interrupted read again, and that now meets the end of a file.
        with suppress(OSError), open(os.devnull, "rb") as empty:  # noqa: PTH123
            os.dup2(empty.fileno(), sys.stdin.fileno())


class Pipe(ABC):
    """Holds the rows of a stream until their cleaned values come."""

    titles: list[tuple[str, str]]
    """The name and unit of each column, known once the first block has come. Empty names where there are none."""
    needed: Sequence[int] = ()
    """Once it is set, blocks hold these columns only, in this order."""

    def signals(self) -> list[int]:
        """The columns that may measure something, judged by the rows that are held."""
        return list(range(len(self.titles)))

    @abstractmethod
    def blocks(self) -> Iterator[Array]:
        """(columns, rows) of whatever has arrived, with NaN where a cell holds no number."""

    @abstractmethod
    def emit(self, columns: Sequence[int], cleaned: Array) -> None:
        """Write the oldest rows that are held, with the rows of `cleaned` in these columns."""

    @abstractmethod
    def release(self) -> None:
        """Write all that is held, as it came."""


def warn(message: str) -> None:
    logging.getLogger("stillwave").warning(message)


class PCMPipe(Pipe):
    """Interleaved samples. Whole numbers are scaled to ±1, as in a sound file."""

    def __init__(self, ends: Ends, form: str, width: int) -> None:
        if form not in _PCM:
            raise InputError(f"--pcm is {form!r}; give one of {', '.join(_PCM)}")
        self._ends, self._dtype, self._bytes = ends, np.dtype(_PCM[form][0]), _PCM[form][1]
        self._full = 2.0 ** (8 * self._bytes - 1) if self._dtype.kind == "i" else 1.0
        self.titles = [("", "")] * check_count("--width", width, 1, 1024)
        self._held = np.empty((0, width))
        self._rest, self._clipped = b"", 0

    def blocks(self) -> Iterator[Array]:
        size = self._bytes * len(self.titles)
        for chunk in self._ends:
            data = self._rest + chunk
            whole = len(data) // size * size
            self._rest, raw = data[whole:], np.frombuffer(data, np.uint8, whole)
            if self._bytes == 3:
                values = np.pad(raw.reshape(-1, 3), ((0, 0), (1, 0))).view(self._dtype) >> 8
            else:
                values = raw.view(self._dtype)
            frames = np.divide(values.reshape(-1, len(self.titles)), self._full, dtype=float)
            self._held = np.concatenate([self._held, frames])
            if whole:
                yield np.where(np.isinf(frames), np.nan, frames).T[list(self.needed) or slice(None)]

    def emit(self, columns: Sequence[int], cleaned: Array) -> None:
        frames, self._held = np.split(self._held, [cleaned.shape[1]])
        frames[:, columns] = np.where(np.isnan(cleaned.T), frames[:, columns], cleaned.T)
        if self._dtype.kind == "i":
            counts = np.rint(frames * self._full)
            frames = counts.clip(-self._full, self._full - 1)
            self._clipped += int(np.count_nonzero(frames != counts))
        stored = frames.astype(self._dtype).reshape(-1, 1).view(np.uint8)
        self._ends.send(stored[:, : self._bytes].tobytes())

    def release(self) -> None:
        self.emit([], np.empty((0, len(self._held))))
        if self._clipped:
            warn(f"{self._clipped:,} samples passed full scale and were clipped; --pcm f32le cannot clip.")
        if self._rest and self._ends.exhausted:
            raise InputError(f"the input ends {len(self._rest)} bytes into a frame; check --pcm and --width")
