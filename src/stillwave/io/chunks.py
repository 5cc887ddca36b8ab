"""The chunks of WAV and AIFF files. libsndfile drops those that it does not know, and trusts a wrong size."""

import io
import math
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

from stillwave.core.errors import InputError

_ORDERS = {b"RIFF": "<", b"RF64": "<", b"RIFX": ">", b"FORM": ">"}
_SAMPLES = (b"data", b"SSND")
_REMADE = (b"fmt ", b"fact", b"PEAK", b"levl", b"MD5 ", b"ds64", b"JUNK", b"PAD ", b"FLLR", b"COMM", b"FVER", *_SAMPLES)
"""These describe the samples as they were stored."""
_TAGS = re.compile(rb"LIST....INFO|NAME|AUTH|ANNO|\(c\) |APPL....m3ga", re.DOTALL)
_NAME = re.compile(rb"[\w(][ -~]{3}")
_EXTENSIBLE = b"\xfe\xff"
_RATE, _BIAS = ">HQ", 16382  # AIFF's rate is a float of 80 bits


class Chunk(NamedTuple):
    name: bytes
    start: int
    """Of its content."""
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size + self.size % 2


@dataclass(frozen=True)
class Kept:
    """What a file holds beside its samples. Each chunk is whole, with its name and size."""

    magic: bytes
    before: Sequence[bytes]
    after: Sequence[bytes]
    layout: bytes
    """The "fmt " chunk of a WAV file, which may say where each channel's loudspeaker stands."""
    rate: float | None
    """That of an AIFF file, whose fraction libsndfile cuts off."""

    @property
    def names(self) -> list[str]:
        """Of the chunks that are no tags."""
        return [chunk[:4].decode().strip() for chunk in (*self.before, *self.after) if not _TAGS.match(chunk)]


def _read(file: IO[bytes], start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def _walk(file: IO[bytes], length: int) -> Iterator[Chunk]:
    """The chunks up to the first that is none. That of the samples comes even if it claims too much."""
    magic, place = _read(file, 0, 4), 12
    while place + 8 <= length:
        name, size = struct.unpack(f"{_ORDERS[magic]}4sI", _read(file, place, 8))
        if magic == b"RF64" and name == b"data":
            [size] = struct.unpack("<Q", _read(file, 28, 8))
        if name not in _SAMPLES and (not _NAME.fullmatch(name) or place + 8 + size > length):
            return
        yield (chunk := Chunk(name, place + 8, size))
        unpadded = (
            size % 2 and _read(file, chunk.end - 1, 1) != b"\0" and _NAME.fullmatch(_read(file, chunk.end - 1, 4))
        )
        place = chunk.end - bool(unpadded)


def survey(file: IO[bytes], length: int, notes: list[str]) -> tuple[Kept | None, bytearray | None]:
    """What to keep of a file of `length` bytes, and a mended copy if libsndfile would misread the file itself."""
    magic = _read(file, 0, 4)
    chunks = list(_walk(file, length)) if magic in _ORDERS else []
    if not (data := next((chunk for chunk in chunks if chunk.name in _SAMPLES), None)):
        return None, None
    held = length - data.start
    piped = magic != b"RF64" and (data.size >= 2**32 - 2**16 or abs(data.size - 2**31) <= 2**24)  # a length not known
    if data.size > held and not piped:
        raise InputError(f"it is cut short: {held:,} of {data.size:,} bytes are there; copy it again")
    before: list[bytes] = []
    after: list[bytes] = []
    for chunk in chunks:
        if chunk.name not in _REMADE:
            whole = _read(file, chunk.start - 8, chunk.size + 8) + bytes(chunk.size % 2)
            (before if chunk.start < data.start else after).append(whole)
    layout = next((_read(file, chunk.start, chunk.size) for chunk in chunks if chunk.name == b"fmt "), b"")
    common = next((chunk for chunk in chunks if chunk.name == b"COMM" and magic == b"FORM"), None)
    exponent, mantissa = struct.unpack(_RATE, _read(file, common.start + 8, 10)) if common else (0, 0)
    mended = None
    if chunks[-1] == data and _samples_follow(file, data, length):
        notes.append("Its header states too few samples, as when a recorder is cut off; all are read.")
        mended = _with_all_samples(file, data, length)
    for chunk in chunks[: chunks.index(data)]:
        if magic == b"RF64" and chunk.size % 2:  # there libsndfile forgets the byte of padding
            mended = mended or bytearray(_read(file, 0, length))
            struct.pack_into("<I", mended, chunk.start - 4, chunk.size + 1)
    return Kept(magic, before, after, layout, math.ldexp(mantissa, exponent - _BIAS - 64) or None), mended


def _samples_follow(file: IO[bytes], data: Chunk, length: int) -> bool:
    """A recorder that is cut off leaves the size that it last wrote. Padding and a tag are no samples."""
    rest = _read(file, data.end, 2**16)
    if not data.size:
        return bool(rest)
    is_tag = rest.startswith((b"TAG", b"ID3", b"APETAGEX", b"LIST", b"id3 "))
    return len(rest) >= 8 and not is_tag and (any(rest) or data.end + len(rest) < length)


def _with_all_samples(file: IO[bytes], data: Chunk, length: int) -> bytearray:
    content = bytearray(_read(file, 0, length))
    if content.startswith(b"RF64"):
        struct.pack_into("<Q", content, 28, length - data.start)
    elif length >= 2**32:
        raise InputError("it is longer than the 4 GB that its header can state; convert it to RF64")
    else:
        struct.pack_into(f"{_ORDERS[bytes(content[:4])]}I", content, data.start - 4, length - data.start)
    _state_length(content, length)
    return content


def _state_length(head: bytearray, length: int) -> None:
    if head.startswith(b"RF64"):
        struct.pack_into("<Q", head, 20, length - 8)
    else:
        struct.pack_into(f"{_ORDERS[bytes(head[:4])]}I", head, 4, length - 8)


def state_rate(file: io.BytesIO, fs: float) -> None:
    """Give a new AIFF file its exact rate."""
    common = next(chunk for chunk in _walk(file, len(file.getbuffer())) if chunk.name == b"COMM")
    fraction, exponent = math.frexp(fs)
    struct.pack_into(_RATE, file.getbuffer(), common.start + 8, exponent + _BIAS, int(math.ldexp(fraction, 64)))


def with_kept(file: io.BytesIO, kept: Kept, tags: bool) -> list[bytes | bytearray | memoryview]:
    """The pieces of a new file with the chunks of an old one, and with its `tags` if asked."""
    content = file.getbuffer()
    chunks = {chunk.name: chunk for chunk in _walk(file, len(content))}
    before, after = (b"".join(c for c in side if tags or not _TAGS.match(c)) for side in (kept.before, kept.after))
    split = next(chunks[name].start for name in _SAMPLES if name in chunks) - 8
    head, padding = bytearray(content[:split]), bytes(len(content) % 2)
    extensible = kept.layout.startswith(_EXTENSIBLE) and len(kept.layout) >= 40
    if extensible and head.startswith(kept.layout[:4], layout := chunks[b"fmt "].start):  # and as many channels
        head[layout + 20 : layout + 24] = kept.layout[20:24]  # the loudspeakers
        head[layout + 26 : layout + 40] = kept.layout[26:40]  # plain or ambisonic
    _state_length(head, len(content) + len(before) + len(padding) + len(after))
    return [head, before, content[split:], padding, after]
