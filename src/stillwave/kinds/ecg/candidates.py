"""The peaks of one lead that may be QRS complexes, and what the classifier is shown of each.

All features are ratios or signless shapes, so neither the lead's gain nor its polarity matters. The shipped weights
were trained on exactly these, so after any change run `python -m training.beat_classifier`.
"""

import numpy as np
from scipy import fft, ndimage

from stillwave.core.arrays import Array
from stillwave.dsp.smoothing import triangular

RATE = 200
"""Every lead is brought to this many hertz."""
FRAME = 4
_BLOCK = 40  # frames in which the noise and the tallest peak are measured
_MARGIN = _BLOCK * FRAME
_CENTRES = np.log([0.4, 1.5, 6, 14, 32, 70])  # hertz. Between the ends: T waves, then wide to narrow complexes.
_APART, _SHADOW = 16, 0.06  # samples between peaks; and the share of a neighbour's height below which one is a ripple
_LEAST_NOISE = 0.01  # of a band's peak power, so that no quiet band takes all the weight
_NEAR, _FAR = np.arange(-24, 25, 2), np.arange(-84, 113, 7)  # samples that show the complex, and its P and T waves
_AROUND = np.array([-30, -22, -16, -12, -9, -6, -3, 0, 3, 6, 9, 12, 16, 22, 30])  # frames that show the power
_GROUP, _COMPARED = 32, 112  # each group of candidates is compared with so many around it
_NEAREST = np.array([1, 3, 8])
_ALIKE = np.array([10, 16, 10], np.float32)[:, None, None, None]  # how fast kinship falls with unlikeness, by view
_TINY = np.float32(1e-9)


class Candidates:
    """Those of a finite `row` of about unit size.

    Attributes
    ----------
    times : array
        In seconds.
    first_odds : array
        A first guess of the log odds that each is a beat, by its height alone.
    activity : array
        The size of the QRS bands in each frame.
    """

    def __init__(self, row: Array, fs: float) -> None:
        bands, length = _bands(row, fs), round(len(row) * RATE / fs)
        power = triangular(np.square(bands).reshape(len(bands), -1, FRAME) @ np.full(FRAME, 1 / FRAME, "f4"), 3)
        power += _TINY
        blocks = np.sort(power.reshape(len(bands), -1, _BLOCK))
        floor = np.log(blocks[..., _BLOCK // 3])
        tops = np.log(ndimage.maximum_filter1d(blocks[..., -1], 3))
        tops = np.array([ndimage.median_filter(top, 13, mode="mirror") for top in tops])
        # A matched filter for the noise of the moment.
        weights = np.exp(tops / 2) / (np.exp(floor) + _LEAST_NOISE * np.exp(tops))
        weights /= (weights * np.exp(tops / 2))[1:].sum(axis=0)
        weights = triangular(np.repeat(weights[1:], _BLOCK, axis=1), _BLOCK // 2 + 1)
        view = (bands[1:] * np.repeat(weights, FRAME, axis=1)).sum(axis=0)
        self.activity = np.sqrt((power[1:] * weights**2).sum(axis=0))
        at = _peaks(np.abs(view), self.activity, length)
        self.activity = self.activity[_BLOCK : _BLOCK + length // FRAME]
        self.times = (at - _MARGIN) / RATE
        self.first_odds = 4 * np.log(np.abs(view[at]) + _TINY) + 1
        if len(at) > 1:
            self._describe(at, np.sign(view[at, None]), bands, power, floor, tops)

    def _describe(self, at: Array, signs: Array, bands: Array, power: Array, floor: Array, tops: Array) -> None:
        """What no verdict changes: each one's waves, and against its own size the power around it."""
        frames, block = at // FRAME, at // _MARGIN
        near, far = bands.take(at[:, None] + _NEAR, axis=1), (bands[0] + bands[1]).take(at[:, None] + _FAR)
        whole = near.sum(axis=0)
        whole, far = (wave - wave.mean(axis=1, keepdims=True) for wave in (whole, far))
        scale = np.sqrt(np.square(whole).mean(axis=1, keepdims=True)) + _TINY
        sign, level = signs / scale, 2 * np.log(scale)
        self._sizes = np.log(power[:, frames].T)
        self._floor = floor[:, block].T
        around = np.log(ndimage.maximum_filter1d(power[1:], 3).take(frames[:, None] + _AROUND, axis=1))
        self._nearest = nearest = self._compare(near[1] + near[2], near[2] + near[3], far)
        powers = np.hstack([*around, self._sizes[:, :1], self._floor, tops[:, block].T])
        self._own = np.hstack([whole * sign, np.arcsinh(far * sign), np.maximum(powers - level, -10) / 2, nearest])

    def _compare(self, *views: Array) -> Array:
        """Finds each candidate's kin among its neighbours, in each view. Returns how unlike it the nearest are."""
        count = len(self.times)
        starts = np.arange(0, count, _GROUP)
        self._group = np.minimum(starts[:, None] + np.arange(_GROUP), count - 1)
        first = np.clip(starts - (_COMPARED - _GROUP) // 2, 0, max(count - _COMPARED, 0))
        self._others = first[:, None] + np.arange(min(_COMPARED, count))
        unlike = np.empty((len(views), *self._group.shape, self._others.shape[1]), np.float32)
        self._shapes = views
        for view, out in zip(views, unlike, strict=True):
            energy = np.square(view).sum(axis=1) + _TINY
            products = view[self._group] @ view[self._others].transpose(0, 2, 1)
            out[:] = 1 - 2 * products / (energy[self._group][..., None] + energy[self._others][:, None])
        unlike += self._group[..., None] == self._others[:, None]  # none is its own kin
        self._kinship = np.exp(-_ALIKE * unlike)
        nearest = np.sort(unlike)[..., np.minimum(_NEAREST, unlike.shape[-1]) - 1]
        return np.log(self._listed(nearest) + np.float32(0.003)) / 2 + 1

    def _listed(self, grouped: Array) -> Array:
        """From (views, groups, members, values) to a row for each candidate."""
        return np.hstack(list(grouped.reshape(len(grouped), -1, grouped.shape[-1])))[: len(self.times)]

    def features(self, odds: Array, beats: Array) -> Array:
        """A row for each candidate, given the last guess: each one's log `odds`, and the indices of the `beats`."""
        first = np.full(len(odds), odds is self.first_odds)
        odds = np.clip(odds, -8, 8).astype(np.float32)
        chance = 1 / (1 + np.exp(-odds))
        rhythm, neighbours = self._rhythm(odds, beats)
        # What was made of its kin: how many they are, whether they are beats, and how they fit the rhythm.
        votes = np.column_stack([np.ones_like(chance), chance, odds / 4, rhythm[:, :5]])
        sums = self._kinship @ votes[self._others]
        kin = np.concatenate([np.log(sums[..., :2] + 0.01) / 2, sums[..., 1:] / (sums[..., :1] + 0.02)], axis=-1)
        # The same for the usual beat nearby, and how well it matches that.
        shares = chance[self._others][:, None] + np.float32(1e-3)
        shares /= shares.sum(axis=-1, keepdims=True)
        usual = shares @ np.column_stack([self._sizes, votes[:, 2:], self._nearest])[self._others]
        usual, bands = self._listed(np.repeat(usual, _GROUP, axis=1)[None]), self._sizes.shape[1]
        matches = []
        for view in self._shapes:
            mean = shares @ view[self._others]
            mean = np.repeat(mean[:, 0], _GROUP, axis=0)[: len(view)]
            own, cross, other = (np.einsum("ij,ij->i", *pair) for pair in ((view, view), (view, mean), (mean, mean)))
            matches += [cross / np.sqrt(own * other + _TINY**2), np.arcsinh(cross / (other + _TINY**2))]
        levels = np.hstack([self._sizes - usual[:, :bands], self._floor - usual[:, :bands], *neighbours])
        columns = [self._own, self._listed(kin), rhythm, np.clip(levels, -10, 10) / 2, usual[:, bands:]]
        return np.column_stack([*columns, odds / 4, first, *matches]).astype(np.float32, copy=False)

    def _rhythm(self, odds: Array, beats: Array) -> tuple[Array, list[Array]]:
        """How each candidate would fit among the other beats, and its size in each band over theirs."""
        beats = beats if len(beats) > 1 else np.array([0, len(odds) - 1])
        times = self.times[beats]
        gaps = np.log(np.diff(times))
        usual = ndimage.median_filter(gaps, 9, mode="mirror")
        scatter = triangular(np.minimum(np.abs(gaps - usual), 0.5), 7)
        before, after = np.searchsorted(times, self.times - 0.11) - 1, np.searchsorted(times, self.times + 0.11)
        around = np.column_stack([before, after, before - 1, after + 1])
        known = (around >= 0) & (around < len(times))
        around, gap = np.clip(around, 0, len(times) - 1), np.clip(before, 0, len(gaps) - 1)
        usual = usual[gap, None]
        lags = np.where(known, np.abs(times[around] - self.times[:, None]), np.exp(usual))
        beyond = np.where(known[:, 2:], lags[:, 2:] - lags[:, :2], lags[:, 2:])
        steps = np.log(np.column_stack([lags[:, :2], lags[:, :2].sum(axis=1), beyond]))
        off = np.clip(steps - usual, -2, 2)
        errors = np.log(np.abs(off[:, :2]) + 0.03) / 2 + 1
        columns = [2 * off[:, :3], errors, 2 * off[:, 3:], 2 * steps[:, :2], usual, np.log(scatter[gap] + 0.01) / 2 + 1]
        columns += [odds[beats[around[:, :2]]] / 4, known[:, :2], after - before > 1]
        sizes = [(self._sizes - self._sizes[beats[around[:, side]]]) for side in range(2)]
        return np.column_stack(columns).astype(np.float32), sizes


def _peaks(size: Array, activity: Array, length: int) -> Array:
    """Among the `length` samples between the margins."""
    at = _MARGIN + np.flatnonzero((size == ndimage.maximum_filter1d(size, 2 * _APART + 1))[_MARGIN : _MARGIN + length])
    at = at[(activity > _SHADOW * ndimage.maximum_filter1d(activity, _BLOCK // 2))[at // FRAME]]
    return at[np.diff(at, prepend=0) > _APART]


def _bands(row: Array, fs: float) -> Array:
    """(bands, samples) at `RATE`, in whole blocks, with at least one mirrored block on each side."""
    length = (-(-round(len(row) * RATE / fs) // _MARGIN) + 2) * _MARGIN
    seconds = fft.next_fast_len(length // RATE + 2, real=True)
    padded = np.pad(row.astype(np.float32), round(_MARGIN * fs / RATE), "reflect")
    padded -= np.linspace(padded[0], padded[-1], len(padded), dtype=np.float32)
    spectrum = fft.rfft(padded, round(seconds * fs))[: seconds * RATE // 2]
    hertz = np.arange(len(spectrum), dtype=np.float32) / seconds
    index = np.interp(np.log(hertz + _TINY), _CENTRES, np.arange(len(_CENTRES))).astype(np.float32)
    gains = np.maximum(1 - np.abs(index - np.arange(1, len(_CENTRES) - 1, dtype=np.float32)[:, None]), 0)
    return fft.irfft(spectrum * (gains * np.float32(RATE / fs)), seconds * RATE)[:, :length]
