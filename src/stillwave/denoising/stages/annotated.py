"""Cleans channels as their container describes them: by type, run by run, and around what is marked bad."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stillwave.data.annotations import has_types, keep_average_reference, marked_bad, run_starts
from stillwave.data.containers import Signals
from stillwave.data.results import Removal, joined
from stillwave.denoising.method import DenoiseMethod
from stillwave.denoising.stages.channel import ChannelJob
from stillwave.denoising.stages.uneven import clean_in_time
from stillwave.dsp.scaling import bridge

_BAD = "What is annotated as bad was left out of the fit, and only moved to meet its neighbours."


def clean_as_annotated(
    jobs: Sequence[ChannelJob], method: DenoiseMethod, signals: Signals, members: Sequence[int]
) -> list[Removal]:
    """There is a job for each of the `members` of one group of `signals`."""
    types = [signals.types[i] if signals.types else "" for i in members]
    own = [i for i, each in enumerate(types) if has_types(signals) and re.search(jobs[0].kind.names, each)]
    own = own or list(range(len(jobs)))
    found = dict(zip(own, _by_runs([jobs[i] for i in own], method, signals, members[0]), strict=True))
    if eeg := [i for i in own if types[i] == "eeg"]:
        keep_average_reference([jobs[i].samples for i in eeg], [found[i].removed for i in eeg])
    return [
        found.get(i)
        or Removal(np.zeros_like(job.samples), notes=(f"Left as it is: its type is {types[i]}.",), ok=False)
        for i, job in enumerate(jobs)
    ]


def _by_runs(jobs: Sequence[ChannelJob], method: DenoiseMethod, signals: Signals, row: int) -> list[Removal]:
    starts, bad, axis = run_starts(signals, row), marked_bad(signals, row), signals.axes[row]
    if not (len(starts) or bad.any()):
        return clean_in_time(jobs, method, axis, signals.trials)

    def clean(at: slice) -> list[Removal]:
        run = [replace(job, samples=np.where(bad[at], np.nan, job.samples[at])) for job in jobs]
        return [
            replace(
                each,
                removed=bridge(np.where(np.isnan(job.samples), np.nan, each.removed)),
                notes=(*each.notes, *[_BAD] * bool(bad.any())),
                events={text: spans + at.start for text, spans in each.events.items()},
            )
            for job, each in zip(
                run, clean_in_time(run, method, axis and replace(axis, values=axis.values[at]), 1), strict=True
            )
        ]

    runs = [clean(slice(*ends)) for ends in pairwise([0, *starts.tolist(), len(bad)])]
    return list(map(joined, zip(*runs, strict=True)))
