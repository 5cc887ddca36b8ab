"""Cleans rows whose samples are not one even run: trials end to end, lost rows and uneven stamps."""

from collections.abc import Sequence

import numpy as np

from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.core.recording import Axis
from stillwave.core.results import Removal
from stillwave.denoising.channel import ChannelJob, clean_group
from stillwave.denoising.method import DenoiseMethod


def clean_in_time(jobs: Sequence[ChannelJob], method: DenoiseMethod, axis: Axis | None, trials: int) -> list[Removal]:
    """Clean channels that share a rate, a length and an `axis`."""
    if axis and not jobs[0].fs and not np.ptp(axis.values):
        raise InputError(
            f"the stamps in {axis.name!r} are all equal, so they place no sample; give the true ones, or the rate in ",
            Option("fs"),
        )
    return clean_group(jobs, method)
