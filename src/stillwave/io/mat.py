"""MATLAB files. Version 7.3 is read, and version 5 is written."""

import warnings
from pathlib import Path

import scipy.io

from stillwave.core.errors import InputError
from stillwave.core.recording import Recording
from stillwave.io import variables
from stillwave.io.formats import Hints


def read(path: Path, hints: Hints) -> Recording:
    with warnings.catch_warnings(action="ignore"):
        if scipy.io.matlab.matfile_version(path)[0] == 2:
            from pymatreader import read_mat

            tree = read_mat(path)
        else:
            tree = scipy.io.loadmat(path)
    return variables.to_recording({key: value for key, value in tree.items() if not key.startswith("__")}, hints.fs)


def write(path: Path, recording: Recording) -> list[str]:
    tree, notes = variables.from_recording(recording, path.suffix)
    try:
        with path.open("wb") as file:
            scipy.io.savemat(file, tree, long_field_names=True, oned_as="column")
    except (scipy.io.matlab.MatWriteError, TypeError, ValueError) as error:
        raise InputError(f"MAT 5 cannot hold these variables ({error}); write .edf, .wav or .parquet") from None
    return notes
