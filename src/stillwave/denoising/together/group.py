"""Cleans channels that share components: each component once, and then what each channel has of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from stillwave.core import progress
from stillwave.core.arrays import Array
from stillwave.core.notes import Note, Option
from stillwave.core.parallel import thread_count
from stillwave.denoising.method import Estimate, Trace
from stillwave.denoising.together.audit import lost_in_rows, take_differences
from stillwave.denoising.together.innovations import fill_in, lone_signals, predictors
from stillwave.denoising.together.loadings import refitted
from stillwave.denoising.together.sharing import LOOKED_AT, Sharing, excerpts
from stillwave.dsp.pieces import cut
from stillwave.dsp.scaling import Scale, bridge
from stillwave.dsp.stft import hann, periodograms
from stillwave.noise.whiteness import has_signal

Alone = Callable[[Sequence[Trace]], list[Estimate]]

_PIECE = 2**16
_ALIKE = 2  # over the root of the length: noise levels that differ by less are one level, measured roughly
_VALLEY = 0.8  # of the noise's power: a spectrum that goes lower has less noise than was taken for it
_NOTHING = 1e-3  # of the noise: the remainder of a channel that is a sum of others
_NOISE_SETTINGS = ("noise_colour", "noise_steady", "noise_from")


class Group:
    """The rows `y` are the traces, lined up in time, each over its noise level, with their gaps filled in."""

    def __init__(self, traces: list[Trace], dead: list[Array], sharing: Sharing, alone: Alone) -> None:
        self.traces, self.dead, self.delays, self.alone = traces, dead, sharing.delays, alone
        samples, self.basis, self.levels = len(traces[0].samples), sharing.basis, sharing.levels.astype(float)
        spreads, self.means = np.array([trace.scale.spread for trace in traces]), None
        if np.log(self.levels * spreads).std() < _ALIKE / np.sqrt(min(samples, LOOKED_AT)):
            noise = np.mean(self.levels * spreads)
            self.basis = np.linalg.qr(self.basis * (self.levels * spreads / noise)[:, None])[0].astype(np.float32)
            self.levels, self.means = noise / spreads, np.array([trace.scale.offset for trace in traces]) / noise
        self.unshared = np.maximum(1 - np.square(self.basis).sum(axis=1), _NOTHING**2)
        self.has_few = 2 * self.basis.shape[1] < len(traces)  # components, so that the remainders show the noise
        self.places = [slice(start, start + samples) for start in self.delays.max() - self.delays]
        self.y = np.zeros((len(traces), samples + self.delays.max()), np.float32)
        unknown = np.ones(self.y.shape, bool)
        for i, (trace, place) in enumerate(zip(traces, self.places, strict=True)):
            self.y[i, place], unknown[i, place] = trace.samples / self.levels[i], dead[i]
        self.unknown, self.nowhere = unknown, np.asarray(unknown.all(axis=0))
        self.innovation = predictors(excerpts(list(self.y), ~self.nowhere))
        fill_in(self.y, unknown, self.innovation)

    def estimates(self, wanted: Array) -> dict[int, Estimate]:
        """One for each `wanted` trace, or none if all that they share is noise."""
        components = self._components()
        for row in components if self.nowhere.any() else ():
            row[:] = bridge(np.where(self.nowhere, np.nan, row))
        cleaned, reports = self._cleaned(components)
        if not (reports := [report for report in reports if report.ok]):
            return {}
        components[:, self.nowhere] = cleaned[:, self.nowhere] = self.y[:, self.nowhere] = 0
        loadings, errors = self.basis, np.zeros(len(self.y))
        if self.has_few:
            loadings, errors = refitted(self.y, components, cleaned, self.basis, self.means)
        components -= cleaned
        for piece in cut(self.y.shape[1], _PIECE, 0):
            self.y[:, piece] -= self.basis @ components[:, piece] + loadings.astype(np.float32) @ cleaned[:, piece]
        self._take_own(np.flatnonzero(wanted).tolist())
        self.y += errors[:, None].astype(np.float32)
        self._audit(components, cleaned[cleaned.var(axis=1).argmax()], self.unknown | ~wanted[:, None])
        count = f"{len(reports)} component{'s' * (len(reports) > 1)}"
        note = Note(f"Cleaned together, as they share {count}; ", Option("together", False), " cleans each alone.")
        common = {key: value for key, value in reports[0].settings.items() if key in _NOISE_SETTINGS}

        found = {}
        for i in np.flatnonzero(wanted).tolist():
            row, noise = self.y[i, self.places[i]], float(self.levels[i] * self.traces[i].scale.spread)
            row[:] = self.traces[i].samples - row * self.levels[i]
            settings = {"noise": noise, **common, "shared": len(reports), "delay": int(self.delays[i])}
            found[i] = Estimate(row, settings, (note,) if self.has_few else (note, *reports[0].notes))
        return found

    def _components(self) -> Array:
        """They leave out what one row shows alone, which would leak through them into the others."""
        components, innovation = self.basis.T @ self.y, self.innovation
        if self.has_few:  # what few components leave holds nothing of them, unlike a regression's
            innovation = (np.eye(len(self.y), dtype=np.float32) - self.basis @ self.basis.T) / self.unshared[:, None]
        # Between two rows, nothing says which of them departs from the other.
        for piece in cut(self.y.shape[1], _PIECE, 0) if len(self.y) > 2 else ():
            for i, lone in lone_signals(self.y[:, piece], innovation).items():
                components[:, piece] -= np.outer(self.basis[i], lone)
        return components

    def _take_own(self, rows: list[int]) -> None:
        """Takes from what the components leave of the `rows` the signal that each has of its own."""
        remainders = {i: self.y[i, self.places[i]] for i in rows}
        rows = [i for i in rows if remainders[i].std() > _NOTHING]
        rows = [i for i in rows if has_signal(remainders[i][~self.dead[i]] / np.sqrt(self.unshared[i]))]
        for batch in cut(len(rows), max(_PIECE // self.y.shape[1], thread_count()), 0) if rows else ():
            given = [self._as_trace(remainders[i], i, self.dead[i]) for i in rows[batch]]
            with progress.listening(lambda task, done: None):
                for i, signal in zip(rows[batch], map(_signal, given, self.alone(given)), strict=True):
                    remainders[i] -= signal

    def _audit(self, noise: Array, shared: Array, unused: Array) -> None:
        """Adds the components' `noise` to `y`, which is to be removed, and leaves there only what looks like noise."""
        # The audit takes the rows' noise to be independent, so what they share beyond that passes it by.
        independent = noise / np.maximum(noise.std(axis=1, keepdims=True), 1)
        for piece in cut(self.y.shape[1], _PIECE, 0):
            y = self.y[:, piece]
            y[unused[:, piece]] = 0
            # These two follow the components' noise a little, and so are matched before that is added.
            take_differences(y, shared[piece])
            take_differences(y, np.gradient(shared[piece]))
            y += self.basis @ independent[:, piece] * ~unused[:, piece]
            take_differences(y, np.ones_like(y[0]))
            y += self.basis @ (noise[:, piece] - independent[:, piece]) - lost_in_rows(y)

    def _cleaned(self, components: Array) -> tuple[Array, list[Estimate]]:
        """The components, and the method's word on each. Their floors are measured anew, as noise may be shared."""
        cleaned, reports, strongest = np.empty_like(components), [], np.abs(self.basis).argmax(axis=0)
        batches = cut(len(components), 2 * thread_count(), 0)
        for done, batch in enumerate(batches):
            given = [
                self._as_trace(row, i, self.nowhere, unit_noise=self.has_few and _is_continuum(row))
                for row, i in zip(components[batch], strongest[batch], strict=True)
            ]
            with progress.part(done, len(batches)):
                found = self.alone(given)
            cleaned[batch] = list(map(_signal, given, found))
            reports += [replace(each, samples=np.zeros(0)) for each in found]
        return cleaned, reports

    def _as_trace(self, row: Array, like: int, missing: Array, unit_noise: bool = False) -> Trace:
        scale, trace = Scale.of(row), self.traces[like]
        noise = None if trace.noise is None else trace.noise / self.levels[like]
        if unit_noise and noise is None:
            noise = np.random.default_rng(0).standard_normal(4096)
        noise = None if noise is None else noise / (scale.spread or 1)
        gaps = missing if missing.any() else None
        return replace(trace, samples=scale.apply(row), scale=scale, missing=gaps, noise=noise)


def _signal(trace: Trace, estimate: Estimate) -> Array:
    """A method that finds no signal hands its input back, all of which is then noise."""
    return trace.scale.undo(estimate.samples * estimate.ok)


def _is_continuum(row: Array) -> bool:
    """Whether the spectrum has valleys above the noise, but no floor. What lies in those valleys is signal too."""
    frame = min(128, len(row) // 8)
    valley, middle = np.quantile(periodograms(row, hann(frame), min(2 * len(row) // frame, 256)).mean(0), (0.1, 0.5))
    return bool(valley > _VALLEY and middle > 2 * valley)
