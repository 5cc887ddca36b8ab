"""NumPy's NPY and NPZ. Nothing is unpickled."""

from pathlib import Path

import numpy as np

from stillwave.core.errors import InputError
from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.io import variables
from stillwave.io.description import left_out
from stillwave.io.limits import check_archive


def read(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as file:
        if zipped := file.peek().startswith(b"PK"):
            check_archive(path)
        try:
            tree = dict(np.load(file, allow_pickle=False)) if zipped else {"": np.lib.format.read_array(file)}
        except ValueError as error:
            if "pickle" in str(error):
                raise InputError("it holds Python objects, which are unsafe to load; save plain arrays") from None
            raise
    return variables.to_recording(tree, hints)


def write(path: Path, recording: Recording) -> list[str]:
    with path.open("wb") as file:
        if path.suffix.lower() == ".npz":
            tree, notes = variables.from_recording(recording, path.suffix)
            np.savez(file, allow_pickle=False, **tree)
            return notes
        if "" in (tree := recording.details.get("variables", ())) and (new := variables.changes(recording)) is not None:
            np.save(file, variables.mapped(tree[""], new.get), allow_pickle=False)
            return []
        rows = [channel.samples for channel in recording.channels]
        if len({(len(c.samples), c.fs) for c in recording.channels}) > 1:
            raise InputError("the channels differ in length or rate, and .npy holds one array; write .npz")
        np.save(file, np.stack(rows) if len(rows) > 1 else rows[0], allow_pickle=False)
    return [
        ".npy holds only the samples; .npz keeps names, units, rates and annotations.",
        *left_out(recording, ".npy"),
    ]
