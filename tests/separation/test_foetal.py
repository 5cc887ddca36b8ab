"""Both hearts out of generated abdominal leads."""

import numpy as np
import pytest

import stillwave as sw
from stillwave.kinds.foetal import job, rhythm

FS = 250
RIGHT = {(0, 0), (1, 0), (2, 0)}  # a beat right under one of the mother's may be lost


def abdomen(seconds=20, foetus=0.08, skipped=(), turn=None):
    """Raw leads, the foetal beats in seconds, and what the mother adds."""
    rng, t = np.random.default_rng(3), np.arange(seconds * FS) / FS
    beats = -0.2 + np.cumsum(0.42 + 0.02 * np.sin(np.arange(3 * seconds) / 5))
    beats = np.delete(beats[beats < seconds - 0.05], skipped)
    lag = (t - beats[:, None]) / 0.008
    pulses = ((1 - lag**2) * np.exp(-(lag**2) / 2)).sum(axis=0)
    gains = np.where(t < (turn or seconds), [[1], [-0.7], [0.5], [0.2]], [[-0.2], [0.5], [0.9], [-0.9]])
    ecg = sw.signals.ecg(seconds, FS, rate=78, ectopic=0)
    mother = rng.normal(size=(4, 3)) @ [ecg, np.roll(ecg, 2), np.roll(ecg, 5)] / np.abs(ecg).max()
    noise = 0.01 * rng.normal(size=mother.shape) * (1 + 4 * (np.sin(t + np.arange(4)[:, None] * 1.6) > 0.8))
    raw = 0.3 * np.sin(2 * np.pi * 50 * t + rng.random((4, 1)) * 6) + 3 * np.sin(t / 2 + rng.random((4, 1)) * 6)
    return mother + foetus * gains * pulses + noise + raw, beats, mother


def errors(result, beats):
    """How many beats were missed, and how many made up."""
    near = np.abs(beats[:, None] - [event.onset for event in result.events if event.text == "beat"]) < 0.02
    return np.count_nonzero(~near.any(axis=1)), np.count_nonzero(~near.any(axis=0))


def test_both_hearts_are_labelled_and_the_beats_listed():
    x, beats, mother = abdomen()
    result = sw.separate(x * [[1e-6], [1], [1e3], [1]], FS, kind="fetal")
    assert result.ok and result.labels == ("maternal", "foetal") and errors(result, beats) in RIGHT
    assert f"{len(result.events)} foetal beats" in result.summary
    assert result.settings["beats_a_minute"] == pytest.approx({"maternal": 78, "foetal": 143}, rel=0.04)
    assert np.median(result.sources[1, np.round(beats * FS).astype(int)]) > 3
    taken = x[1] - result.without("maternal")[1]
    assert np.std(np.diff(taken - mother[1])) < 0.15 * np.std(np.diff(mother[1]))


def test_a_beat_that_the_heart_skipped_is_not_made_up():
    x, beats, _ = abdomen(skipped=[20])
    result, pause = sw.separate(x, FS, kind="foetal"), round((beats[19] + beats[20]) / 2 * FS)
    assert errors(result, beats) in RIGHT
    assert np.abs(result.sources[1, pause - 10 : pause + 10]).max() < 0.4 * np.quantile(result.sources[1], 0.99)


def test_other_leads_stand_in_for_one_that_is_off_and_a_gap_in_all_is_doubtful():
    x, beats, _ = abdomen()
    x[0, 500:1500], x[:, 3000:3500] = 0, np.nan
    result = sw.separate(x, FS, kind="foetal")
    missed, made_up = errors(result, beats[(beats < 12) | (beats > 14)])
    assert missed <= 1 and made_up == 0
    np.testing.assert_array_equal(np.isnan(result.sources[1]), np.isnan(x[1]))
    (doubt,) = (event for event in result.events if event.text == "doubtful")
    assert doubt.onset <= 12 and doubt.onset + doubt.duration >= 14


def test_pieces_join_without_losing_or_doubling_a_beat(monkeypatch):
    monkeypatch.setattr(job, "_PIECE_SECONDS", 14)
    x, beats, _ = abdomen(24)
    result = sw.separate(x, FS, kind="foetal")
    assert errors(result, beats) in RIGHT and result.settings["beats"] <= len(beats)
    assert (result.sources[1, np.round(beats * FS).astype(int)] > 0).mean() > 0.95


def test_a_foetus_that_turns_is_followed():
    x, beats, _ = abdomen(26, turn=13)
    assert sum(errors(sw.separate(x, FS, kind="foetal"), beats)) <= 4


def test_a_foetus_as_large_as_its_mother_is_not_taken_for_her():
    x, beats, _ = abdomen(foetus=2)
    result = sw.separate(x, FS, kind="foetal")
    missed, made_up = errors(result, beats)
    assert missed <= 5 and made_up == 0 and result.settings["beats_a_minute"]["maternal"] < 85


def test_noise_gets_no_label():
    alone = sw.separate(abdomen(foetus=0)[0], FS, kind="foetal")
    assert not alone.ok and alone.labels == ("maternal",) and not alone.events
    noise = sw.separate(np.random.default_rng(0).laplace(size=(3, 6 * FS)), FS, kind="foetal")
    assert not noise.ok and not any(noise.labels)


def test_the_rhythm_passes_over_a_higher_peak_out_of_step():
    evidence, beats = np.full(2000, -3.0), np.arange(40, 2000, 105)
    evidence[beats], evidence[beats[7] + 40] = 2, 6
    found, total = rhythm.follow(evidence)
    assert found.tolist() == beats.tolist() and total == pytest.approx(2 * len(beats))


@pytest.mark.parametrize(
    ("shape", "options", "remedy"),
    [
        ((4, 2000), {}, "give fs"),
        ((4, 2000), {"fs": 50}, "at least 100 Hz"),
        ((4, 2000), {"fs": 1000}, "longer record"),
        ((2000,), {"fs": 250}, "two or more"),
        ((4, 2000), {"fs": 250, "method": "sobi"}, "leave out method"),
        ((4, 2000), {"fs": 250, "kind": "ecg"}, "one of eeg, foetal"),
    ],
)
def test_refusals_give_the_remedy(shape, options, remedy):
    with pytest.raises(sw.InputError, match=remedy):
        sw.separate(np.random.default_rng(0).normal(size=shape), **{"kind": "foetal", **options})
