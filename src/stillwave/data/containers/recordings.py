"""Recordings: our own, and MNE's Raw, Epochs and Evoked."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError
from stillwave.data.containers.arrays import from_channels
from stillwave.data.containers.signals import Signals
from stillwave.data.recording import Annotation, Channel, Recording

MNE_UNITS = {107: "V", 112: "T", 201: "T/m"}  # by their numbers in the FIF format
_MNE_NO_SIGNALS = {"stim": "a stimulus", "syst": "a status", "ias": "a status", "exci": "a status", "chpi": "a status"}


def from_recording(x: Recording, fs: float | None, name: str) -> Signals:
    """A given `fs` overrides the recording's own, which is possible only where its channels share one rate."""
    if not x.channels:
        raise InputError(f"{name} has no channels; give a recording with at least one")
    if fs is not None and len({channel.fs for channel in x.channels} - {None}) > 1:
        raise InputError(f"fs is {fs:g}, but the channels of {name} have rates of their own that differ; leave fs out")
    channels = []
    for channel in x.channels:
        axis = channel.details.get("axis", x.axis)
        details = {**channel.details, "axis": axis if axis and len(axis.values) == len(channel.samples) else None}
        channels.append(replace(channel, fs=fs or channel.fs, details=details))
    schema = x.details.get("schema", {})
    return from_channels(channels, partial(_with_channels, x), name, annotations=x.annotations, schema=schema)


def _with_channels(x: Recording, new: dict[int, Array]) -> Recording:
    return x.with_samples([new.get(i, channel.samples) for i, channel in enumerate(x.channels)])


def from_mne(x: Any, fs: float | None, name: str) -> Signals:
    """A row for each channel, with its epochs end to end."""
    if not x.preload:  # loading drops bad epochs, which must not happen to the user's object
        x = x.copy().load_data()
    data, aside = x.get_data(picks=np.arange(len(x.ch_names))), mne_aside(x.info)
    channels, rate = [], fs or float(x.info["sfreq"])
    for i, (about, kind) in enumerate(zip(x.info["chs"], x.info.get_channel_types(), strict=True)):
        unit, details = MNE_UNITS.get(about["unit"], ""), {"mne type": kind, "aside": aside.get(i)}
        channels.append(Channel(about["ch_name"], data[..., i, :].ravel(), rate, unit, details))
    annotations, trials = mne_annotations(x) if hasattr(x, "first_time") else (), len(data) if data.ndim == 3 else 1
    return from_channels(channels, partial(_with_data, x, data.shape), name, annotations=annotations, trials=trials)


def mne_annotations(raw: Any) -> list[Annotation]:
    return [
        Annotation(float(each["onset"] - raw.first_time), str(each["description"]), float(each["duration"]) or None)
        for each in raw.annotations
    ]


def mne_aside(info: Any) -> dict[int, str]:
    """What each channel is that MNE knows to be no signal, by its position."""
    aside = {i: _MNE_NO_SIGNALS[kind] for i, kind in enumerate(info.get_channel_types()) if kind in _MNE_NO_SIGNALS}
    return aside | {info.ch_names.index(bad): "marked bad" for bad in info["bads"]}


def _with_data(x: Any, shape: tuple[int, ...], new: dict[int, Array]) -> Any:
    def replaced(data: Array) -> Array:
        for i, row in new.items():
            data[..., i, :] = row.reshape(*shape[:-2], -1)
        return data

    every = np.arange(shape[-2])
    return with_true_projectors(x.copy().apply_function(replaced, picks=every, channel_wise=False, verbose=False))


def with_true_projectors(x: Any) -> Any:
    """Marks as inactive each projector, such as an average reference, that MNE's samples no longer satisfy."""
    for projector in x.info["projs"]:
        names, vectors = projector["data"]["col_names"], projector["data"]["data"]
        used = [i for i, name in enumerate(names) if name in x.ch_names and name not in x.info["bads"]]
        if projector["active"] and used:
            rows = x.get_data(picks=[names[i] for i in used])
            projector["active"] = bool(np.abs(vectors[:, used] @ rows).max() <= 1e-5 * np.abs(rows).max())
    return x
