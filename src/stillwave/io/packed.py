"""Recordings inside gzip and ZIP files, and the gzipped tables of BIDS, whose titles and rate lie beside them."""

import gzip
import json
import shutil
import tempfile
import weakref
import zipfile
from pathlib import Path
from typing import Any

from stillwave.core.errors import InputError
from stillwave.data.recording import Recording
from stillwave.io.formats import recording_in
from stillwave.io.tables.cells import join_title

_MOST_BYTES = 2**30
_TOO_LARGE = f"it unpacks to more than {_MOST_BYTES >> 30} GiB; unpack it first"


class Unpacked:
    """The recording in an archive, at `path` for as long as this object lives."""

    def __init__(self, archive: Path) -> None:
        folder = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.sidecars = _sidecars(archive)
        self.about: dict[str, Any] = {}
        for sidecar in self.sidecars:
            self.about |= json.loads(sidecar.read_bytes())
        titles = [join_title(name, self.about.get(name, {}).get("Units", "")) for name in self.about.get("Columns", ())]
        self.titles, rate = ("\t".join(titles) + "\n").encode() if titles else b"", self.about.get("SamplingFrequency")
        self.fs = float(rate) if titles and isinstance(rate, int | float) and rate > 0 else None
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as file:
                if sum(member.file_size for member in file.infolist()) > _MOST_BYTES:
                    raise InputError(_TOO_LARGE)
                chief = recording_in(archive)
                self.path = Path(file.extract(chief, folder))
                file.extractall(folder, [name for name in file.namelist() if name != chief])
            return
        self.path = folder / archive.stem
        with gzip.open(archive) as file, self.path.open("wb") as plain:
            if file.seek(_MOST_BYTES + 1) > _MOST_BYTES:  # gzip does not state its size
                raise InputError(_TOO_LARGE)
            file.rewind()
            plain.write(self.titles)
            shutil.copyfileobj(file, plain)


def _sidecars(table: Path) -> list[Path]:
    """The JSON files that speak for a table, the nearest last. BIDS lets those further up a dataset speak for many."""
    if not table.name.endswith(".tsv.gz"):
        return []
    words, folders = table.name.removesuffix(".tsv.gz").split("_"), table.absolute().parents
    depth = next((i for i, folder in enumerate(folders) if (folder / "dataset_description.json").exists()), 0)
    found = [file for folder in folders[depth::-1] for file in sorted(folder.glob("*.json"), key=lambda f: len(f.name))]
    return [file for file in found if set(own := file.stem.split("_")) <= set(words) and own[-1] == words[-1]]


def pack(plain: Path, path: Path, recording: Recording) -> None:
    """Replace the file `plain` by its gzip. A table of BIDS loses the titles that we gave it, and gains a sidecar."""
    source: Unpacked | None = recording.details.get("unpacked")
    with plain.open("rb") as file, gzip.GzipFile(path, "wb", compresslevel=6, mtime=0) as packed:
        if source and source.titles and file.read(len(source.titles)) == source.titles:
            about = source.about | {"SamplingFrequency": recording.channels[0].fs}
            plain.with_suffix(".json").write_text(json.dumps(about, indent=2))
        else:
            file.seek(0)
        shutil.copyfileobj(file, packed)
    plain.unlink()
