"""Codes that the user names for a file are gaps in its recording, and are codes again when it is written."""

from dataclasses import replace

import numpy as np

from stillwave.core.arrays import Array
from stillwave.data.declared import Declared
from stillwave.data.recording import Channel, Recording


def holds_code(row: Array, declared: Declared) -> Array:
    """True where `row` holds a declared code, as nearly as single precision could store it."""
    found = np.zeros(len(row), bool)
    for code in declared.numbers:
        found |= (row == code) | (row == np.float32(code))
    return found


def blank_codes(recording: Recording, declared: Declared) -> Recording:
    def blanked(channel: Channel) -> Channel:
        mask = holds_code(channel.samples, declared)
        details = {**channel.details, "codes": (mask, channel.samples[mask]), "has no codes": not declared.na_values}
        return replace(channel, samples=np.where(mask, np.nan, channel.samples), details=details)

    if declared.na_values is None:
        return recording
    return replace(recording, channels=list(map(blanked, recording.channels)))


def restore_codes(recording: Recording) -> Recording:
    """The inverse of `blank_codes`, where the gaps are still there."""

    def restored(channel: Channel) -> Channel:
        mask, codes = channel.details.get("codes", ((), ()))
        if not len(codes) or len(mask) != len(channel.samples):
            return channel
        samples = channel.samples.copy()
        samples[mask] = np.where(np.isnan(samples[mask]), codes, samples[mask])
        return replace(channel, samples=samples)

    return replace(recording, channels=list(map(restored, recording.channels)))
