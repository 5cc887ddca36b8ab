"""LabVIEW's TDMS, through npTDMS, which applies its scales."""

from dataclasses import replace
from datetime import UTC
from pathlib import Path

import numpy as np

from stillwave.data.declared import Hints
from stillwave.data.recording import Recording
from stillwave.data.units import seconds_in
from stillwave.io import datasets
from stillwave.io.datasets import Dataset
from stillwave.io.description import quoted
from stillwave.io.formats import optional

_NO_TIME = np.datetime64("1904-01-02")  # LabVIEW's zero is the day before, and stands for an unknown start


def read(path: Path, hints: Hints) -> Recording:
    with path.open("rb") as handle:  # given a name, npTDMS would trust an index file beside it
        file = optional("nptdms").TdmsFile.read(handle)
    found, starts, others = {}, [], []
    for group in file.groups():
        within = group.name.replace("/", "_").strip(".") or "_"
        for channel in filter(len, group.channels()):
            values, about = channel[:], channel.properties
            attributes = {**about, "units": about.get("unit_string", "")}
            if values.dtype.kind == "M":
                values, attributes["units"] = (values - values[0]) / np.timedelta64(1, "s"), f"s since {values[0]}"
            elif values.dtype.kind not in "biufc":
                others.append(channel.name)
            attributes["dt"] = about.get("wf_increment", 0) * (seconds_in(about.get("wf_xunit_string") or "s") or 0)
            starts.append(about.get("wf_start_time", _NO_TIME))
            values = values.astype("B") if values.dtype.kind == "b" else values
            found[f"{within}/{channel.name.replace('/', '_')}"] = Dataset(values, attributes, (f"{within}/time ",))
        found[within] = Dataset(attributes=group.properties)
    recording = datasets.to_recording(found | {"": Dataset(attributes=file.properties)}, hints)
    notes = [f"Only numbers are read, not {quoted(others)}."] * bool(others)
    notes += ["Its last segment is incomplete; what is there is read."] * file.file_status.incomplete_final_segment
    start = recording.start or next((each.item().replace(tzinfo=UTC) for each in starts if each > _NO_TIME), None)
    details = {"even": recording.details["even"], "extras": (".tdms", "the properties of its groups and channels")}
    return replace(recording, start=start, notes=[*recording.notes, *notes], details=details)
