"""What `denoise` returns. Whatever is costly is worked out on first use, from the result's own samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.errors import InputError, check_count, check_number
from stillwave.data.containers import Signals
from stillwave.data.recording import Recording
from stillwave.data.results import Cleaned, Removal, Result, verdict
from stillwave.denoising.stages.plan import Plan, with_angles_unwrapped
from stillwave.denoising.summary import Outcome, summary_of

if TYPE_CHECKING:
    from stillwave.denoising.uncertainty.fit import Fit

HIGHEST_ORDER = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Denoised(Cleaned):
    """A `Cleaned` that knows its noise, its errors and its derivatives.

    Examples
    --------
    >>> clean = 8 * np.exp(-(((np.arange(1000) - 500) / 20) ** 2))
    >>> result = sw.denoise(clean + sw.signals.noise(1000, seed=1))
    >>> low, high = result.interval(np.max)
    >>> bool(low < 8 < high), bool(result.error.mean() < result.noise.mean() / 4)
    (True, True)
    """

    _input_notes: Sequence[str] = field(repr=False)
    _outcomes: Sequence[Outcome] = field(repr=False)
    _plan: Plan = field(repr=False)
    """With the default method in the place of any other."""
    _by_plan: bool = field(repr=False)
    """Whether `signal` is what that plan gives."""
    _found: Sequence[Removal] = field(repr=False)
    """Without what was removed."""

    @cached_property
    def noise(self) -> Any:
        """The deviation of the random noise at each sample, like `signal`. It is NaN where none could be measured."""
        self._fit.check_measured()
        return self._like(
            [each.deviations + 0 * row.real for each, row in zip(self._fit.noises, self._fit.best, strict=True)]
        )

    @cached_property
    def error(self) -> Any:
        """The standard error of each sample of `signal`, like `signal`. Neighbouring samples err together."""
        return self._like(self._fit.errors(self._signals.rows))

    @cached_property
    def baseline(self) -> Any:
        """The part of `removed` that is a spectrum's baseline, like `signal`. It is zero where none was taken off."""
        rows = zip(self._signals.rows, self._found, strict=True)
        return self._like([0 * row if each.baseline is None else each.baseline.copy() for row, each in rows])

    def interval(self, figure: Callable[[Any], Any], level: float = 0.95) -> tuple[Any, Any]:
        """A confidence interval for a figure of the signal without its noise.

        The first call cleans the record 32 times more. Later calls share those draws, and are quick.

        Parameters
        ----------
        figure : callable
            It takes something like `signal`, and returns a real number or an array of them.
        level : float
            How often the interval is to hold the truth.

        Returns
        -------
        low, high : float or array
        """
        if not callable(figure):
            raise InputError(f"figure is a {type(figure).__name__}; give a function of the signal, such as numpy.max")
        if not 0 < check_number("level", level) < 1:
            raise InputError(f"level is {level}; give a share between 0 and 1, such as 0.95")
        return self._fit.interval(lambda rows: figure(self._signals.pack([row.copy() for row in rows])), level)

    def derivative(self, order: int = 1) -> Any:
        """The derivative of `signal`, less the ripple that plain differences would magnify.

        Parameters
        ----------
        order : int
            From 1 to 4.

        Returns
        -------
        like `signal`
            Per second, or per unit of an axis that is no time, or else per sample.
        """
        from stillwave.denoising.uncertainty.derivative import derivatives  # slow to import

        order = check_count("order", order, 1, HIGHEST_ORDER)
        rows, units = derivatives(self._signals, self._fit.records.rows, self._fit.noises, order)
        found = self._like(rows)
        if isinstance(found, Recording):
            new = dict(zip(self._chosen, units, strict=True))
            channels = [replace(old, unit=new[i]) if i in new else old for i, old in enumerate(found.channels)]
            return replace(found, channels=channels)
        return found

    @cached_property
    def _signals(self) -> Signals:
        return with_angles_unwrapped(self._unpack(self.signal).chosen(self._chosen))

    @cached_property
    def _fit(self) -> "Fit":
        from stillwave.denoising.uncertainty.fit import Fit

        signals, removed = self._signals, self._unpack(self.removed).rows
        records = replace(signals, rows=[row + removed[i] for row, i in zip(signals.rows, self._chosen, strict=True)])
        if self._by_plan:
            return Fit(self._plan, records, signals.rows, self._found)
        found = self._plan.clean(records)
        return Fit(
            self._plan, records, [each.left_of(row) for row, each in zip(records.rows, found, strict=True)], found
        )

    def _like(self, rows: Sequence[Array]) -> Any:
        """Times and labels stay. Signals that were not cleaned are unknown."""
        whole = self._unpack(self.signal)
        new = {i: np.nan * whole.rows[i].real for i in whole.chosen(None).positions}
        for i, row in zip(self._chosen, rows, strict=True):
            new[i] = row.astype((whole.rows[i] if np.iscomplexobj(row) else whole.rows[i].real).dtype)
        rows = [new[i] for i in sorted(new)]
        return replace(whole.chosen(new), rows=rows, codes={}).pack(rows)

    def without_samples(self) -> "Denoised":
        """What `combine` needs, with no array of the record's length."""
        return replace(self, signal=None, removed=None, _found=(), _plan=replace(self._plan, sigmas=()))


def combine(parts: Sequence[Denoised]) -> Result:
    """What one call would have said of all the channels that these calls cleaned alike, each on its own."""
    first, outcomes = parts[0], [each for part in parts for each in part._outcomes]
    notes = dict.fromkeys(note for part in parts for note in part._input_notes)
    said = verdict([each.name for each in outcomes], [each.found for each in outcomes], [*notes])
    said["settings"] = {key: first.settings[key] for key in ("kind", "strength")} | said["settings"]
    return Result(
        **said,
        summary=summary_of(outcomes, first.settings["kind"]),
        method=first.method,
        fs=first.fs if all(part.fs == first.fs for part in parts) else None,
        _events=[each for part in parts for each in part._events],
    )
