"""WFDB's annotation files. They are copied with every field, as long as the recording's annotations are unchanged."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from stillwave.data.recording import Annotation, Recording
from stillwave.io.description import annotation_at, at_rate, label_at, quoted
from stillwave.io.formats import FORMATS

USUAL = tuple(".atr .qrs .fqrs .qrsc .ann .ari .ecg .apn .st .pu .pu0 .pu1 .q1c .man".split())  # noqa: SIM905
_COMMENT = '"'  # the symbol of an annotation that is only text
_LAST_TYPE, _SKIP, _TEXT = 49, 59, 63  # codes in the top six bits of a word
_MOST_BYTES = 190


@dataclass(frozen=True, eq=False)
class Labelled:
    """A record's annotation files by suffix, the annotations in the first of them, and the rate of its frames."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    annotations: tuple[Annotation, ...] = ()
    fs: float = 1


def files_of(header: Path) -> list[Path]:
    """The annotation files of a record, the likeliest reference first. Any suffix may name an annotator."""
    namesakes = sorted(header.parent.glob(f"{glob.escape(header.stem)}.*"))
    named = [file for file in namesakes if file.stem == header.stem and re.fullmatch(r"\.[^\W_][-\w]*", file.suffix)]
    possible = [file for file in named if file.suffix.lower() not in FORMATS and file.is_file()]
    found = [file for file in possible if _holds_annotations(file)]
    return sorted(found, key=lambda file: (*USUAL, file.suffix).index(file.suffix))


def _holds_annotations(file: Path) -> bool:
    """Whether it is a chain of annotations that ends with the end mark. Under a usual suffix, zeros may follow."""
    with file.open("rb") as handle:
        handle.seek(max(file.stat().st_size - 2, 0))
        if handle.read() != b"\0\0":
            return False
    words, place = np.fromfile(file, "<u2").astype("H").data, 0
    while place < len(words) and words[place]:
        code, length = divmod(words[place], 1024)
        if _LAST_TYPE < code < _SKIP:
            return False
        place += 1 + (2 if code == _SKIP else (length + 1) // 2 if code == _TEXT else 0)
    return (file.suffix in USUAL and place < len(words) and not any(words[place:])) or 0 < place == len(words) - 1


def read(files: Sequence[Path], fs: float) -> Labelled:
    if not files:
        return Labelled()
    import wfdb

    found, annotations = wfdb.read_annotations(files[0]), []
    for sample, symbol, remark in zip(found.sample, found.symbol, found.aux_note, strict=True):
        remark = remark.rstrip("\0").encode("latin-1").decode(errors="replace")
        label = remark if symbol == _COMMENT else f"{symbol} {remark}".strip()
        annotations.append(annotation_at(label, float(sample / (found.fs or fs))))
    return Labelled({file.suffix: file.read_bytes() for file in files}, tuple(annotations), fs)


def write(header: Path, recording: Recording, fs: float) -> list[str]:
    """`fs` is the rate of the new record's frames. Its header must not be there yet, or wfdb would go by that."""
    before, first = recording.details.get("annotation files", Labelled()), recording.channels[0]
    now = first.fs or fs
    for was in (recording.details.get("rate as read") or now, now):  # the rate was overridden, or it was not
        if tuple(recording.annotations) == at_rate(before.annotations, was, now):
            for suffix, content in before.files.items():
                header.with_suffix(suffix).write_bytes(content)
                if (now, fs) != (was, before.fs):
                    _retime(header.with_suffix(suffix), before.fs, now / was)
            return []
    notes = _write_anew(header.with_suffix(".atr"), recording.annotations, fs) if recording.annotations else []
    if before.files:
        notes.append(f"The annotations have changed, so the files {quoted(before.files)} are not copied.")
    return notes


def _retime(path: Path, fs: float, speed: float) -> None:
    """Make a file state its resolution, which was that of the old frames unless it says otherwise."""
    import wfdb

    labels = wfdb.read_annotations(path)
    labels.fs = (labels.fs or fs) * speed
    wfdb.write_annotations(path, labels)


def _write_anew(path: Path, annotations: Iterable[Annotation], fs: float) -> list[str]:
    import wfdb
    from wfdb.io.annotation import ann_label_table

    known = set(ann_label_table["symbol"]) - {" ", _COMMENT}
    samples, symbols, remarks, notes = [], [], [], []
    for annotation in sorted(annotations, key=lambda annotation: annotation.onset):
        text = re.sub(r"[\0-\x1f]", " ", annotation.text).encode()
        if len(text) > _MOST_BYTES:
            notes = [f"WFDB holds {_MOST_BYTES} bytes of an annotation; longer ones are cut."]
        annotation = replace(annotation, text=text[:_MOST_BYTES].decode(errors="ignore"))
        symbol, _, remark = annotation.text.partition(" ")
        # wfdb takes a comment at sample 0 for a definition, and drops it.
        samples.append(max(round(annotation.onset * fs), 0 if symbol in known else 1))
        label = label_at(annotation, samples[-1] / fs)
        symbol, _, remark = label.partition(" ") if symbol in known else (_COMMENT, "", label)
        symbols.append(symbol)
        remarks.append(remark.encode().decode("latin-1"))
    labels = wfdb.Annotation(path.stem, "atr", np.maximum.accumulate(samples), symbols, aux_note=remarks)
    wfdb.write_annotations(path, labels, write_fs=False)
    return notes
