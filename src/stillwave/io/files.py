"""`read` and `write`, and the checks that hold for every format."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stillwave.core.atomic import Draft
from stillwave.core.errors import InputError, check_positive
from stillwave.core.notes import Option
from stillwave.data.blanking import blank_codes, restore_codes
from stillwave.data.containers import as_samples
from stillwave.data.declared import Declared, Hints, Names, NaValues
from stillwave.data.recording import Channel, Deferred, Recording, loaded
from stillwave.io.description import at_rate, with_details
from stillwave.io.foreign import format_of
from stillwave.io.formats import FORMATS, Format, header_for, plain_name, writable
from stillwave.io.limits import check_memory


def read(
    path: str | os.PathLike[str],
    *,
    fs: float | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    time: str | None = None,
    by: Names = None,
    na_values: NaValues = None,
) -> Recording:
    """Open a recording.

    Parameters
    ----------
    path : str or path
        Its suffix names the format.
    fs : float, optional
        Overrides the rate that the file gives.
    decimal : {".", ","}, optional
        Settles a text file that leaves it in doubt.
    encoding : str, optional
        Likewise.
    time, by, na_values : optional
        As in `denoise`. Codes, which may be words too, become NaN and are written back as they were.

    Returns
    -------
    Recording
        Its `notes` say what had to be assumed.

    Examples
    --------
    >>> recording = sw.Recording([sw.Channel("II", sw.signals.ecg(10), 360, "mV")])
    >>> notes = sw.write("ecg.npz", recording)
    >>> sw.read("ecg.npz")["II"].fs
    360.0
    """
    rate = None if fs is None else check_positive("fs", fs)
    return loaded(open_recording(Path(path), Hints(rate, decimal, encoding, Declared.of(time, by, na_values))))


def open_recording(path: Path, hints: Hints) -> Recording:
    """`read`, but the samples may be `Deferred`."""
    source = header_for(path)
    if not source.is_file():
        raise InputError(f"{source} {'is not a file' if source.exists() else 'does not exist'}; check the path")
    if hints.decimal not in (None, ".", ","):
        raise InputError(f"decimal is {hints.decimal!r}; give '.' or ','")
    try:
        recording = _unpacked(source, hints) if source.suffix.lower() in (".gz", ".zip") else _parsed(source, hints)
    except InputError as error:
        raise InputError(f"{source}: ", error.message) from None
    except MemoryError:
        raise InputError(f"{source} needs more memory than there is; split it, or check its header") from None
    except PermissionError as error:
        raise InputError(f"{error.filename} may not be read; check its permissions") from None
    except Exception as error:  # each library has its own exceptions for a damaged file, IndexError among them
        cause = getattr(error, "error_string", error)
        raise InputError(
            f"{source} is damaged, cut short or not a {source.suffix} file ({cause}); export or copy it again"
        ) from error
    return with_details(recording, sources=[source.resolve(), *recording.details.get("sources", ())])


def _unpacked(archive: Path, hints: Hints) -> Recording:
    from stillwave.io.packed import Unpacked

    unpacked = Unpacked(archive)
    recording = _parsed(unpacked.path, replace(hints, fs=hints.fs or unpacked.fs))
    return with_details(recording, unpacked=unpacked, sources=unpacked.sidecars)


def _parsed(source: Path, hints: Hints) -> Recording:
    if not source.stat().st_size:
        raise InputError("it is empty; export the recording again")
    form, declared = format_of(source), hints.declared
    check_memory((2 if form.by_channel else 4) * source.stat().st_size, "reading it")
    recording = form.load().read(source, hints)
    if not any(len(channel.samples) for channel in recording.channels):
        raise InputError("it holds no samples; export the recording again")
    if (declared.time or declared.by) and "schema" not in recording.details:
        option = Option("time" if declared.time else "by")
        raise InputError("it is no table, so it has no columns to name; leave out ", option)
    if declared.na_values is not None:
        recording = blank_codes(loaded(recording), declared)
    return _at_rate(recording, hints.fs) if hints.fs else recording


def write(path: str | os.PathLike[str], recording: Recording) -> tuple[str, ...]:
    """Write a recording whole or not at all, and never over a file that it was read from.

    Parameters
    ----------
    path : str or path
        Its suffix names the format.
    recording : Recording
        What to write.

    Returns
    -------
    tuple of str
        Whatever the format could not hold exactly. It is also logged as a warning.

    Examples
    --------
    >>> recording = sw.Recording([sw.Channel("II", sw.signals.ecg(10), 360, "mV")])
    >>> notes = sw.write("ecg.csv", recording)
    """
    with Draft() as draft:
        notes = draft_recording(draft, Path(path), recording)
        for affected in draft.affected():
            check_target(affected, recording.details.get("sources", ()), overwrite=True)
        draft.publish()
    for note in notes:
        logging.getLogger("stillwave").warning("%s: %s", path, note)
    return notes


def draft_recording(draft: Draft, path: Path, recording: Recording) -> tuple[str, ...]:
    """Add the files of a recording to `draft`, and give notes on what they cannot hold."""
    form = writable(path)
    if not isinstance(recording, Recording) or not recording.channels:
        raise InputError(
            f"there is no recording to write in this {type(recording).__name__}; "
            "give stillwave.Recording([stillwave.Channel(name, samples, fs)])"
        )
    recording = restore_codes(recording if form.by_channel else loaded(recording))
    recording = recording.with_samples([_checked(channel, form, path) for channel in recording.channels])
    module, scratch = form.load(), draft.path_for(path)
    notes = module.write(plain := plain_name(scratch), recording)
    if plain != scratch:
        from stillwave.io.packed import pack

        pack(plain, scratch, recording)
    keeper, extras = recording.details.get("extras", (plain.suffix, ""))
    if extras and FORMATS[keeper].module != form.module:
        notes.append(f"{plain.suffix} has no place for {extras}, which {keeper} keeps.")
    if hasattr(module, "companions"):
        draft.obsolete += (stale := sorted(set(module.companions(path)) - set(draft.written())))
        notes += [f"{file.name} belonged to the record that was replaced, and is removed." for file in stale]
    return tuple(notes)


def _checked(channel: Channel, form: Format, path: Path) -> Any:
    if isinstance(channel.samples, Deferred):  # a reader or a verb made them
        return channel.samples
    samples = as_samples(channel.samples, f"channel {channel.name!r}")
    if not len(samples):
        raise InputError(f"channel {channel.name!r} has no samples; leave it out")
    if np.iscomplexobj(samples) and not form.holds_complex:
        raise InputError(f"{path.suffix} cannot hold the complex channel {channel.name!r}; write .npz or .mat")
    return samples


def check_target(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    if not path.exists():
        return
    if any(source.exists() and source.samefile(path) for source in inputs):
        raise InputError(f"{path} is an input, and inputs are never overwritten; choose another name")
    if not overwrite:
        raise InputError(f"{path} exists; add ", Option("overwrite"), " to replace it, or choose another name")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file; choose another name")


def _at_rate(recording: Recording, fs: float) -> Recording:
    own = {channel.fs for channel in recording.channels} - {None}
    if len(own) > 1:
        raise InputError(f"fs is {fs:g}, but its channels have rates of their own that differ; leave fs out")
    notes = [f"The file says {rate:g} Hz; {fs:g} Hz is used instead." for rate in own if rate != fs]
    channels = [replace(channel, fs=fs) for channel in recording.channels]
    if own and "table" not in recording.details:  # a table's reader has placed its annotations by `fs` already
        recording = replace(recording, annotations=at_rate(recording.annotations, own.pop() or fs, fs))
    return replace(recording, channels=channels, notes=(*recording.notes, *notes))
