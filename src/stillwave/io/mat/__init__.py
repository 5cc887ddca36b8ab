"""MATLAB files. Versions 4 to 7.3 are read, and version 5 is written."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import scipy.io

from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.io import variables
from stillwave.io.description import library_notes
from stillwave.io.mat import version5


def read(path: Path, hints: Hints) -> Recording:
    stored, version = None, scipy.io.matlab.matfile_version(path)[0]
    with library_notes() as notes:
        if version == 2:
            from stillwave.io.mat import version73

            tree = version73.load(path, notes)
        elif version == 1:
            tree, stored = version5.load(path.read_bytes())
        else:
            tree = scipy.io.loadmat(path)
    recording = variables.to_recording(tree, hints)
    if stored and "variables" in recording.details:
        stored = stored.without(variables.holding_channels(recording))
        recording = replace(recording, details={**recording.details, "mat": stored})
    return replace(recording, notes=(*recording.notes, *notes))


def write(path: Path, recording: Recording) -> list[str]:
    tree, notes = variables.from_recording(recording, path.suffix)
    stored = None if variables.DESCRIPTION in tree else recording.details.get("mat")
    with path.open("wb") as file:
        file.writelines(stored.with_variables(tree, _saved) if stored else [_saved(tree)])
    return notes


def _saved(tree: dict[str, Any]) -> memoryview:
    file = io.BytesIO()
    try:
        scipy.io.savemat(file, tree, long_field_names=True, oned_as="column")
    except (scipy.io.matlab.MatWriteError, TypeError, ValueError) as error:
        raise InputError(f"MAT 5 cannot hold these variables ({error}); write .edf, .wav or .parquet") from None
    return file.getbuffer()
