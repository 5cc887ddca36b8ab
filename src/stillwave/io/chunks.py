"""The chunks of WAV and AIFF files. libsndfile drops those that it does not know, and trusts a wrong size."""

import io
import math
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stillwave.core.errors import InputError

_SIZES = {b"RIFF": "<I", b"RF64": "<I", b"RIFX": ">I", b"FORM": ">I"}
_SAMPLES = (b"data", b"SSND")
_REMADE = (b"fmt ", b"fact", b"PEAK", b"levl", b"MD5 ", b"ds64", b"JUNK", b"PAD ", b"FLLR", b"COMM", b"FVER", *_SAMPLES)
"""These describe the samples as they were stored."""
_TAGS = re.compile(rb"LIST....INFO|NAME|AUTH|ANNO|\(c\) |APPL....m3ga", re.DOTALL)
_NAME = re.compile(rb"[\w(][ -~]{3}")
_NO_SAMPLES = re.compile(rb"TAG|ID3|APETAGEX|LIST|id3 |\0*+\Z|.{,7}\Z", re.DOTALL)  # a tag, or padding
_EXTENSIBLE = b"\xfe\xff"
_RATE, _BIAS = ">HQ", 16382  # AIFF's rate is a float of 80 bits


@dataclass(frozen=True)
class Kept:
    """What a file holds beside its samples. Each chunk is whole, with its name and size."""

    magic: bytes = b""
    before: Sequence[bytes] = ()
    after: Sequence[bytes] = ()
    layout: bytes = b""
    """The "fmt " chunk of a WAV file, which may say where each channel's loudspeaker stands."""
    rate: float | None = None
    """That of an AIFF file, whose fraction libsndfile cuts off."""

    @property
    def named(self) -> str:
        """The chunks that are no tags, for a note."""
        names = [repr(chunk[:4].decode().strip()) for chunk in (*self.before, *self.after) if not _TAGS.match(chunk)]
        return f"the chunks {', '.join(names)}" if names else ""


def _size_field(content: bytes, name: bytes, start: int) -> tuple[str, int]:
    """How and where a chunk states its size. RF64 keeps those of the whole and of the samples in a chunk of its own."""
    if content.startswith(b"RF64") and name in (b"RF64", b"data"):
        return "<Q", 28 if name == b"data" else 20
    return _SIZES[content[:4]], start - 4


def _walk(content: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The name of each chunk, and the start and size of its content. The samples come even if they claim too much."""
    start = 20
    while content[:4] in _SIZES and start <= len(content) and _NAME.fullmatch(name := content[start - 8 : start - 4]):
        form, place = _size_field(content, name, start)
        [size] = struct.unpack_from(form, content, place)
        if name not in _SAMPLES and start + size > len(content):
            return
        yield name, start, size
        start += size + 8 + (size % 2 and not _NAME.match(content, start + size))  # some programs leave out the padding


def survey(content: bytes, notes: list[str]) -> tuple[Kept, io.BytesIO]:
    """What to keep of a file, and the file with sizes that libsndfile reads rightly."""
    chunks, magic, file = list(_walk(content)), content[:4], io.BytesIO(content)
    if not (data := next((chunk for chunk in chunks if chunk[0] in _SAMPLES), None)):
        return Kept(), file
    name, first, stated = data
    held, (form, place) = len(content) - first, _size_field(content, name, first)
    piped = magic != b"RF64" and (stated >= 2**32 - 2**16 or abs(stated - 2**31) <= 2**24)  # a length not known
    if stated > held and not piped:
        raise InputError(f"it is cut short: {held:,} of {stated:,} bytes are there; copy it again")
    if (
        chunks[-1] == data
        and held > stated
        and not (stated and _NO_SAMPLES.match(content, first + stated + stated % 2))
    ):
        if held >= 2**32 and magic != b"RF64":
            raise InputError("it is longer than the 4 GB that its header can state; convert it to RF64")
        notes.append("Its header states too few samples, as when a recorder is cut off; all are read.")
        struct.pack_into(form, file.getbuffer(), place, held)
    before: list[bytes] = []
    after: list[bytes] = []
    layout, rate = b"", None
    for name, start, size in chunks:
        if name not in _REMADE:
            (before if start < first else after).append(content[start - 8 : start + size] + bytes(size % 2))
        elif name == b"fmt ":
            layout = content[start : start + size]
        elif name == b"COMM" and magic == b"FORM":
            exponent, mantissa = struct.unpack_from(_RATE, content, start + 8)
            rate = math.ldexp(mantissa, exponent - _BIAS - 64)
        if magic == b"RF64" and start < first and size % 2:  # there libsndfile forgets the byte of padding
            struct.pack_into("<I", file.getbuffer(), start - 4, size + 1)
    return Kept(magic, before, after, layout, rate), file


def completed(content: bytes, fs: float, kept: Kept, tags: bool) -> list[bytes | bytearray | memoryview]:
    """The pieces of a new file with its exact rate, the chunks of an old one, and that one's `tags` if asked."""
    starts = {name: start for name, start, _ in _walk(content)}
    before, after = (b"".join(c for c in side if tags or not _TAGS.match(c)) for side in (kept.before, kept.after))
    split = next(starts[name] for name in _SAMPLES if name in starts) - 8
    head, padding = bytearray(content[:split]), bytes(len(content) % 2)
    if b"COMM" in starts:
        fraction, exponent = math.frexp(fs)
        struct.pack_into(_RATE, head, starts[b"COMM"] + 8, exponent + _BIAS, int(math.ldexp(fraction, 64)))
    extensible = kept.layout.startswith(_EXTENSIBLE) and len(kept.layout) >= 40
    if extensible and head.startswith(kept.layout[:4], layout := starts[b"fmt "]):  # and as many channels
        head[layout + 20 : layout + 24] = kept.layout[20:24]  # the loudspeakers
        head[layout + 26 : layout + 40] = kept.layout[26:40]  # plain or ambisonic
    form, place = _size_field(content, content[:4], 8)
    struct.pack_into(form, head, place, len(content) + len(before) + len(padding) + len(after) - 8)
    return [head, before, memoryview(content)[split:], padding, after]
