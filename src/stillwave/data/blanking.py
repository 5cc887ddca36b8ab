"""Codes that the user names for a file are gaps in its recording, and are codes again when it is written."""

from dataclasses import replace

import numpy as np

from stillwave.data.codes import holds_code
from stillwave.data.declared import Declared
from stillwave.data.recording import Channel, Recording


def blank_codes(recording: Recording, declared: Declared) -> Recording:
    def blanked(channel: Channel) -> Channel:
        samples = np.asarray(channel.samples)
        mask = holds_code(samples, declared)
        details = {**channel.details, "codes": (mask, samples[mask])}
        return replace(channel, samples=np.where(mask, np.nan, samples), details=details)

    details = {**recording.details, "declared": Declared(na_values=None if declared.na_values else ())}
    return replace(recording, channels=list(map(blanked, recording.channels)), details=details)


def restore_codes(recording: Recording) -> Recording:
    """The inverse of `blank_codes`, where the gaps are still there."""

    def restored(channel: Channel) -> Channel:
        mask, codes = channel.details.get("codes", ((), ()))
        if not len(codes) or len(mask) != len(channel.samples):
            return channel
        samples = np.array(channel.samples)
        samples[mask] = np.where(np.isnan(samples[mask]), codes, samples[mask])
        return replace(channel, samples=samples)

    return replace(recording, channels=list(map(restored, recording.channels)))
