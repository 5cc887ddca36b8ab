"""MATLAB files. Versions 4 to 7.3 are read, and version 5 is written."""

from dataclasses import replace
from pathlib import Path

import scipy.io

from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.io import variables
from stillwave.io.description import with_details
from stillwave.io.mat import version5


def read(path: Path, hints: Hints) -> Recording:
    if (version := scipy.io.matlab.matfile_version(path)[0]) == 0:
        return variables.to_recording(scipy.io.loadmat(path), hints)
    if version == 1:
        file = version5.File(path.read_bytes())
        return with_details(variables.to_recording(file.arrays, hints), mat=file)
    from stillwave.io.mat import version73

    notes: list[str] = []
    recording = variables.to_recording(version73.load(path, notes), hints)
    return replace(recording, notes=(*recording.notes, *notes))


def write(path: Path, recording: Recording) -> list[str]:
    with path.open("wb") as file:
        if "mat" in recording.details and (changed := variables.changes(recording)) is not None:
            file.writelines(recording.details["mat"].with_arrays(changed))
            return []
        tree, notes = variables.from_recording(recording, path.suffix)
        try:
            scipy.io.savemat(file, tree, long_field_names=True, oned_as="column")
        except (scipy.io.matlab.MatWriteError, TypeError, ValueError) as error:
            raise InputError(f"MAT 5 cannot hold these variables ({error}); write .edf, .wav or .parquet") from None
    return notes
