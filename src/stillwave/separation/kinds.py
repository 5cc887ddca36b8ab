"""The kinds of recording that `separate` knows, and which channels belong to each."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.containers import Signals
from stillwave.core.errors import InputError
from stillwave.core.notes import Option
from stillwave.separation.fitting import Request
from stillwave.separation.result import Separated, spelling

_OTHER_SENSORS = (
    r"acc(?:el|[ _]?[xyz]|\b)|gyr|magnet|resp|flow|temp|pleth|ppg|pulse|sp?a?o2|gsr|eda\b|toco|batter|quality"
    r"|analog|digital|aux|misc|not used|emg"
)
_VOLTS = re.compile(r"(?i)[nuµμm]?v|(?:nano|micro|milli)?volts?")
_HELD = 0.75  # of the samples repeat the last: a slower sensor, written at this rate
_LEAST_SECONDS = 5


@dataclass(frozen=True)
class Kind:
    name: str
    least_rate: float
    labels: tuple[str, ...]
    foreign: str
    """Matches the names of the channels that are something else."""

    def run(self, request: Request) -> Separated:
        fs = request.fs
        if fs is None:
            raise InputError(f"kind {self.name!r} works in hertz, but the rate is not known; give ", Option("fs"))
        if fs < self.least_rate:
            needs = f"the rate is {fs:g} Hz, but kind {self.name!r} needs at least {self.least_rate:g} Hz; check "
            raise InputError(needs, Option("fs"), ", or leave out ", Option("kind"))
        if (seconds := request.x.shape[1] / fs) < _LEAST_SECONDS:
            needs = f"x lasts {seconds:.3g} s, but kind {self.name!r} needs {_LEAST_SECONDS} s; "
            raise InputError(needs, "give a longer record, or check ", Option("fs"))
        result: Separated = import_module(f"stillwave.separation.{self.name}.job").run(request)
        return replace(result, _words=self.labels)

    def own_channels(self, given: Signals) -> Signals:
        """The channels that can be of this kind."""
        others = {i: "another sensor" for i, name in enumerate(given.names) if re.search(self.foreign, name)}
        in_volts = any(_VOLTS.fullmatch(unit) for unit in given.units)
        for i, (row, unit) in enumerate(zip(given.rows, given.units, strict=True)):
            if in_volts and unit and not _VOLTS.fullmatch(unit):
                others.setdefault(i, f"in {unit}")
            elif _is_stepped(row):
                others.setdefault(i, "flat or in steps")
        rates = Counter(fs for i, fs in enumerate(given.rates) if i not in others)
        usual = max(rates, key=lambda fs: ((fs or 0) >= self.least_rate, rates[fs], fs or 0), default=None)
        others = {i: "at another rate" for i, fs in enumerate(given.rates) if fs != usual} | others
        own = replace(given, _originals=given._originals or given.rows, _aside={**others, **given._aside}).chosen(None)
        if len(own.rows) < 2 <= len(given.rows):
            raise InputError(f"kind {self.name!r} needs two or more channels of that kind. ", *own.notes)
        return own


KINDS = {
    "eeg": Kind("eeg", 64, ("eyes", "heart", "muscle", "hum"), rf"(?i)(?<![a-z])(?:{_OTHER_SENSORS}|e[ck]g|meg)"),
    "foetal": Kind("foetal", 100, ("maternal", "foetal"), rf"(?i)(?<![a-z])(?:{_OTHER_SENSORS}|direct|scalp|[fm]hr)"),
}


def kind_named(name: object) -> Kind:
    if (kind := KINDS.get(spelling(str(name)))) is None:
        raise InputError(f"kind is {name!r}; choose one of {', '.join(KINDS)}, or leave it out")
    return kind


def _is_stepped(row: Array) -> bool:
    """Whether a channel stands still or counts. One that was off for a while moves at every sample elsewhere."""
    steps = np.diff(row[~np.isnan(row)])
    if not steps.any():
        return True
    usual = np.median(steps)
    odd = np.flatnonzero(steps != usual)
    return len(odd) < (1 - _HELD) * len(steps) and (len(odd) < 2 or bool(np.median(np.diff(odd)) > 1))
