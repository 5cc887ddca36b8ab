"""Sorts candidate beats into families of one shape, aligning them as it goes."""

from dataclasses import dataclass

import numpy as np

from stillwave.core.arrays import Array

_VARIATION = 0.15  # the share of a shape's power by which the beats of one family may differ, noise aside


@dataclass(frozen=True, eq=False)
class Families:
    """Each beat's family and shift, and for each family, largest first, its size, mean shape and mean noise."""

    labels: Array
    shifts: Array
    sizes: Array
    shapes: Array
    levels: Array


def sort_into_families(shifted: Array, noise: Array) -> Families:
    """`shifted` holds each beat at each shift, as (beats, shifts, values). `noise` is the squared size of its noise."""
    everyone, moves = np.arange(len(shifted)), shifted.shape[1]
    weights = 1 / (noise + np.median(noise))

    def regroup(labels: Array, shifts: Array) -> tuple[Families, Array]:
        """The families with these members, and the mean of each at every shift."""
        member = labels == np.argsort(-np.bincount(labels), kind="stable")[: len(np.unique(labels)), None]
        shares = (member * weights / (member @ weights)[:, None]).astype(np.float32)
        aligned = shifted[everyone[:, None], np.clip(shifts[:, None] + np.arange(moves) - moves // 2, 0, moves - 1)]
        means = np.tensordot(shares, aligned, 1)
        return Families(member.argmax(axis=0), shifts, member.sum(axis=1), means[:, moves // 2], shares @ noise), means

    families, means = regroup(*_tight_groups(shifted, noise))
    for _ in range(3):
        kept = _distinct(families, means)
        distances, shifts = _misfit(shifted, families.shapes[kept])
        # A shape made of few beats holds their noise, and so fits them too well.
        handicap = 1.5 / families.sizes[kept] - 0.1 * np.log(families.sizes[kept])
        labels = (distances + (families.levels[kept] + noise[:, None]) * handicap).argmin(axis=1)
        families, means = regroup(labels, shifts[everyone, labels])
    return families


def _misfit(shifted: Array, shapes: Array) -> tuple[Array, Array]:
    """The squared distance of each beat from each shape, and the shift at which they agree most."""
    products = np.tensordot(shifted, shapes.T, 1)
    shifts = products.argmax(axis=1)
    own = np.take_along_axis((shifted**2).sum(axis=-1), shifts, 1)
    return own - 2 * products.max(axis=1) + (shapes**2).sum(axis=1), shifts


def _tight_groups(shifted: Array, noise: Array) -> tuple[Array, Array]:
    """Labels and shifts of groups that grow around the clear beats that are most like others."""
    count, middle = len(shifted), shifted.shape[1] // 2
    power = (shifted[:, middle] ** 2).sum(axis=-1)
    distances, pair_shifts = _misfit(shifted, shifted[:, middle])
    alike = (distances < _VARIATION * power + noise + noise[:, None]) | np.eye(count, dtype=bool)
    clearness = np.minimum(power / noise, 10)
    labels, shifts, votes = np.full(count, -1), np.full(count, middle), clearness @ alike
    while (free := labels < 0).any():
        seed = np.argmax(np.where(free, clearness * votes, -np.inf))
        members = free & alike[:, seed]
        labels[members], shifts[members] = seed, pair_shifts[members, seed]
        votes -= clearness[members] @ alike[members]
    return labels, shifts


def _distinct(families: Families, means: Array) -> list[int]:
    """The families that differ from every larger one by more than noise and the usual variation."""
    by_noise = families.levels * (0.4 + 3 / families.sizes)
    same = _misfit(means, families.shapes)[0] < _VARIATION * (families.shapes**2).sum(axis=1) + by_noise[:, None]
    kept: list[int] = []
    for family, row in enumerate(same):
        if not row[kept].any():
            kept.append(family)
    return kept
