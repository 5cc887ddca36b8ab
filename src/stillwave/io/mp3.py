"""Counts the frames of an MP3 file. Without a header that does, libsndfile guesses from the first and stops there."""

import re
import struct
from typing import NamedTuple

from stillwave.core.errors import InputError

_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
"""By whether it is MPEG-1."""
_RATES = (44_100, 48_000, 32_000, 0)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # MPEG-1, 2 and 2.5
_LAYER_3 = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..", re.DOTALL)


class _Frame(NamedTuple):
    start: int
    end: int
    rate: int
    samples: int
    data: int
    """Where its data begin, after the header and the side information."""


def _frame(content: bytes, place: int) -> _Frame | None:
    if not (header := _LAYER_3.match(content, place)):
        return None
    _, kind, speed, mode = header[0]
    version, mono = kind >> 3 & 3, mode >> 6 == 3
    kilobits, rate = _KILOBITS[version == 3][speed >> 4], _RATES[speed >> 2 & 3] // _RATE_DIVISORS[version]
    if not kilobits or not rate:
        return None
    samples, side = (1152, 17 if mono else 32) if version == 3 else (576, 9 if mono else 17)
    return _Frame(place, place + 125 * samples * kilobits // rate + (speed >> 1 & 1), rate, samples, place + 4 + side)


def _next_run(content: bytes, place: int) -> _Frame | None:
    """The first of three frames in a row, which tags and pictures do not hold by chance."""
    if content.startswith(b"ID3", place):
        place += 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(content[place + 6 : place + 10]))
    while found := _LAYER_3.search(content, place):
        first = _frame(content, found.start())
        second = first and _frame(content, first.end)
        if second and _frame(content, second.end):
            return first
        place = found.start() + 1
    return None


def with_true_length(content: bytes) -> bytes:
    """`content` under a header that counts all of its frames. It is refused if its last frame or more are missing."""
    if not (first := _next_run(content, 0)):
        return content
    last, count = first, 1
    while following := _frame(content, last.end) or _next_run(content, last.end):
        last, count = following, count + 1
    stated = _stated_frames(content, first)
    if last.end > len(content) or (stated or 0) > count:
        raise InputError("it is cut short: the end of the stream is missing; copy it again")
    if stated is None and last.end - first.start == count * (first.end - first.start):
        return content  # frames of one size, so the guess is right
    if stated is not None and stated >= count - 1:
        return content
    return _counting_frame(content[first.start : first.start + 4], count) + content[first.start :]


def _stated_frames(content: bytes, first: _Frame) -> int | None:
    name, flags, count = struct.unpack_from(">4sII", content, first.data)
    return count if name in (b"Xing", b"Info") and flags & 1 else None


def _counting_frame(like: bytes, count: int) -> bytes:
    header = bytes([like[0], like[1] | 1, like[2] & 0x0C | 0xE0, like[3]])  # no CRC, and room enough
    frame = _frame(header, 0)
    assert frame
    return (header.ljust(frame.data, b"\0") + struct.pack(">4sII", b"Xing", 1, count)).ljust(frame.end, b"\0")
