"""Viterbi's search, for a hidden Markov model and for a train of pulses."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.compiled import kernel


def viterbi(scores: Array, transitions: Array) -> Array:
    """The likeliest state at each time.

    Parameters
    ----------
    scores : (times, states)
        The log likelihood of each state at each time. An array in double precision is used up as working space.
    transitions : (states, states)
        The finite log probability of going from the state of a row to that of a column.
    """
    return _search(np.ascontiguousarray(scores, float), transitions, np.ones(len(transitions), int))[1]


def likeliest_train(evidence: Array, intervals: Array, transitions: Array) -> tuple[Array, float]:
    """The places of the likeliest train of pulses, and its log likelihood.

    Parameters
    ----------
    evidence : (times,)
        The log likelihood ratio for a pulse at each time.
    intervals : (states,)
        The whole numbers of steps that may lie between two pulses. The state of a pulse is the interval before it.
    transitions : (states, states)
        The finite log probability that the interval of a row is followed by that of a column.
    """
    totals = _pulse_scores(evidence, intervals)
    times, states = _search(totals, transitions, intervals)
    return times[times < len(evidence)], float(totals[times[-1], states[-1]])


def train_chances(evidence: Array, intervals: Array, law: Array) -> Array:
    """(times, intervals): the chance of a pulse after each interval, by the forward-backward algorithm.

    The arguments are as for `likeliest_train`, but every interval has its log probability in `law`, whatever the last.
    """
    onward, back = _pulse_scores(evidence, intervals), _pulse_scores(evidence[::-1], intervals)
    through, rest = (_summed(totals, law, intervals) for totals in (onward, back))
    count = len(evidence)
    chances = onward[:count] + (rest[count - 1 :: -1] - evidence)[:, None]
    return np.exp(chances - np.logaddexp.reduce(through[count:]))


def _pulse_scores(evidence: Array, intervals: Array) -> Array:
    """Beyond the end nothing speaks for or against a pulse, so a train may leave at any phase."""
    return np.repeat(np.pad(evidence.astype(float), (0, intervals.max()))[:, None], len(intervals), axis=1)


def _search(totals: Array, transitions: Array, durations: Array) -> tuple[Array, Array]:
    """The times and states of the best path, where a state is reached `durations` after the one before it."""
    transitions = np.ascontiguousarray(transitions, float)
    _forward(totals, transitions, transitions.min(), transitions.max(), durations)
    start = max(len(totals) - durations.max(), 0)
    time, state = divmod(int(totals[start:].argmax()), len(durations))
    path = np.empty((2, len(totals)), int)
    times, states = path[:, _backtrack(totals, transitions, durations, start + time, state, path) :]
    return times, states


@kernel
def _forward(totals: Array, transitions: Array, worst: float, best: float, durations: Array) -> None:
    """Turns each score into the total of the best path that ends there.

    Every state can be reached from the leader at the `worst` price, so only states close behind it need a look.
    """
    times, states = totals.shape
    leaving = np.empty(states)
    for time in range(times):
        leader = -np.inf
        for state in range(states):
            leader = max(leader, totals[time, state])
        for state in range(states):
            leaving[state] = leader + worst
        for state in range(states):
            total = totals[time, state]
            if total + best > leader + worst:
                for to in range(states):
                    leaving[to] = max(leaving[to], total + transitions[state, to])
        for state in range(states):
            if time + durations[state] < times:
                totals[np.uintp(time + durations[state]), state] += leaving[state]


@kernel
def _backtrack(totals: Array, transitions: Array, durations: Array, time: int, state: int, path: Array) -> int:
    """Fills `path` with times and states from its end, and returns where it begins."""
    at = path.shape[1]
    while time >= 0:
        at -= 1
        path[0, at], path[1, at] = time, state
        time, to, highest = time - durations[state], state, -np.inf
        for before in range(len(durations)):
            total = totals[max(time, 0), before] + transitions[before, to]
            if total > highest:
                state, highest = before, total
    return at


@kernel
def _summed(totals: Array, law: Array, durations: Array) -> Array:
    """`_forward` with the sum over paths in place of the best. Returns the sum over the states at each time."""
    sums, ended = np.empty(len(totals)), len(totals) - durations.max()
    for time in range(len(totals)):
        for state in range(len(durations)):
            before = time - durations[state]
            totals[time, state] += -np.inf if before >= ended else law[state] + (sums[before] if before >= 0 else 0)
        leader = max(totals[time].max(), -1e300)
        sums[time] = leader + np.log(np.exp(totals[time] - leader).sum())
    return sums
