"""The search against a trial of every path."""

from itertools import combinations, product

import numpy as np
import pytest

from stillwave.dsp.viterbi import likeliest_train, train_chances, viterbi


@pytest.mark.parametrize("seed", range(12))
def test_no_path_is_likelier(seed):
    rng = np.random.default_rng(seed)
    scores, transitions = rng.normal(size=(1 + seed // 2, 4)), np.maximum(rng.normal(size=(4, 4)), -(seed % 3))

    def total(path):
        return scores[np.arange(len(path)), path].sum() + transitions[path[:-1], path[1:]].sum()

    best = max(total(np.array(path)) for path in product(range(4), repeat=len(scores)))
    assert total(viterbi(scores.copy(), transitions)) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(4))
def test_no_train_is_likelier(seed):
    evidence, intervals = np.random.default_rng(seed).normal(size=12), np.arange(2, 5)
    trains = [np.array(train) for count in range(3, 7) for train in combinations(range(12), count)]
    allowed = [train for train in trains if np.isin(np.diff(train), intervals).all() and train[0] < 4 < train[-1] - 3]
    best = max(allowed, key=lambda train: evidence[train].sum())
    places, total = likeliest_train(evidence, intervals, np.zeros((3, 3)))
    assert places.tolist() == best.tolist() and total == pytest.approx(evidence[best].sum())


def test_certain_pulses_have_all_the_chance_at_their_interval():
    evidence, intervals = np.full(400, -30.0), np.arange(10, 99)
    evidence[20::40] = 20
    chances = train_chances(evidence, intervals, np.full(89, -np.log(89)))
    np.testing.assert_allclose(chances.sum(axis=1), evidence > 0, atol=1e-6)
    assert (intervals[chances[60::40].argmax(axis=1)] == 40).all()
