"""The filters whose step a network sets, and the echo canceller."""

import numpy as np
import pytest
from scipy.signal import butter, fftconvolve, lfilter, resample_poly, sosfilt

import stillwave as sw
from stillwave.adaptive import BPLMS, LMS, NLMS, EchoCanceller, NeuralNLMS, StepNetwork
from stillwave.adaptive.bplms import greedy_samples

SYSTEM = np.array([0.25, 0.75, 1, 0.75, 0.25])


def identification_runs(count, seed, samples=600):
    white, noise = np.random.default_rng(seed).standard_normal((2, count, samples))
    return list(zip(lfilter(SYSTEM, 1, white) + 0.1 * noise, white, strict=True))


@pytest.fixture(scope="module")
def network():
    return StepNetwork.train(identification_runs(10, 0), 5, least=0.0005, most=0.05, task=(1, 0.01), epochs=15)


def test_a_greedy_step_beats_every_other_allowed_step():
    runs = identification_runs(1, 1, 4000)
    inputs, steps = greedy_samples(runs, 5, 0.001, 0.3)
    rows, errors = inputs[:-1].T, inputs[-1]
    best, w = np.linalg.lstsq(rows, runs[0][0][4:])[0], np.zeros(5)
    for u, e, step in zip(rows[:60], errors, steps, strict=False):
        tried = np.r_[step, np.linspace(0.001, 0.3, 30)]
        excess = np.mean((rows @ (w[:, None] + e * u[:, None] * tried - best[:, None])) ** 2, axis=0)
        assert excess[0] <= excess.min() + 1e-12
        w = w + step * e * u


def test_bplms_takes_its_step_from_the_network(network):
    ((x, u),) = identification_runs(1, 2, 200)
    w, errors = np.zeros(5), []
    for row, wanted in zip(np.lib.stride_tricks.sliding_window_view(np.r_[np.zeros(4), u], 5), x, strict=True):
        errors.append(wanted - w @ row)
        share = np.clip(network.network(np.r_[row, errors[-1]][:, None]).item(), 0, 1)
        w = w + (0.0005 + 0.0495 * share) * errors[-1] * row
    np.testing.assert_allclose(BPLMS(5, network, textbook=True).process(x, u), errors, atol=1e-5)


def test_bplms_converges_before_the_papers_baselines(network):
    def early_error(make):
        return np.mean([make().process(x, u)[60:120] ** 2 for x, u in identification_runs(20, 3, 120)])

    baselines = (lambda: LMS(5, 0.005, textbook=True), lambda: NLMS(5, 0.15, floor=2, textbook=True))
    assert early_error(lambda: BPLMS(5, network, textbook=True)) < 0.5 * min(map(early_error, baselines))


def test_a_network_is_reused_only_on_a_near_task_and_is_saved_with_its_filter(network, tmp_path):
    assert network.distance((1.21, 0.04)) == pytest.approx(0.212, abs=5e-4)
    assert StepNetwork.reuse([network], (1.21, 0.04), within=0.22) is network
    assert StepNetwork.reuse([network], (1.21, 0.04), within=0.2) is None
    ((x, u),) = identification_runs(1, 4)
    live = BPLMS(5, network, textbook=True)
    live.save(tmp_path / "bp.npz")
    np.testing.assert_array_equal(BPLMS.load(tmp_path / "bp.npz").process(x, u), live.process(x, u))
    with pytest.raises(sw.InputError, match="takes 5 taps"):
        BPLMS(6, network).process(x, u)


@pytest.mark.parametrize("pole", [0, 0.8])
def test_the_learned_step_beats_every_fixed_one_through_a_burst_and_a_change(pole):
    rng, n = np.random.default_rng(5), np.arange(12_000)
    u = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.standard_normal(len(n)))
    before, after = (lfilter(path, 1, u) for path in rng.standard_normal((2, 32)) / np.sqrt(32))
    near = rng.standard_normal(len(n)) * np.where(abs(n - 4000) < 600, 1.5, 0.02)
    x = np.where(n < 7000, before, after) + near
    fixed = min(np.mean((NLMS(32, step).process(x, u) - near) ** 2) for step in np.geomspace(0.01, 1, 10))
    assert np.mean((NeuralNLMS(32).process(x, u) - near) ** 2) < fixed / 2


def test_the_learned_step_is_free_of_scale():
    ((x, u),) = identification_runs(1, 6, 3000)
    np.testing.assert_allclose(NeuralNLMS(8).process(1e6 * x, 1e-6 * u) / 1e6, NeuralNLMS(8).process(x, u), atol=1e-9)


def test_the_echo_canceller_holds_through_double_talk_and_follows_a_new_room():
    rng, seconds = np.random.default_rng(7), np.arange(8 * 16000) / 16000
    far, talker = lfilter([1], [1, -0.8], rng.standard_normal((2, len(seconds)))) * (
        1.1 + np.sin(2 * np.pi * np.array([[3.1], [4.3]]) * seconds)
    )
    rooms = rng.standard_normal((2, 2000)) * np.exp(-np.arange(2000) / 400) / np.sqrt(200)
    echo = np.where(seconds < 5, *(fftconvolve(far, room)[: len(far)] for room in rooms))
    near = talker * (abs(seconds - 4) < 1) + 0.01 * rng.standard_normal(len(far))
    live = EchoCanceller(2048, fs=16000)
    out = np.r_[live.process(echo + near, far), live.flush()][live.latency :]
    reduction = 10 * np.log10(np.var(echo) / np.mean((out - near).reshape(8, -1) ** 2, axis=1))
    assert live.latency <= 256
    assert reduction[2:5].min() > 22
    assert reduction[5] > 3
    assert reduction[7] > 22


def test_the_echo_canceller_forgets_a_quiet_start_and_follows_a_skewed_clock():
    rng = np.random.default_rng(8)
    far = resample_poly(rng.standard_normal(64_000), 2, 1) * np.where(np.arange(128_000) < 16_000, 1e-4, 1)
    room = rng.standard_normal(500) * np.exp(-np.arange(500) / 100) / 7
    echo = fftconvolve(resample_poly(far, 8001, 8000), np.r_[np.zeros(300), room])[: len(far)]
    out = EchoCanceller(1024).process(echo + 0.003 * rng.standard_normal(len(far)), far)
    assert np.var(out[-16_000:]) < np.var(echo) / 500


@pytest.mark.parametrize("limit", [True, False])
def test_the_echo_canceller_adds_no_hiss_unless_the_limit_is_off(limit):
    rng, n = np.random.default_rng(3), 32_000
    far = sosfilt(butter(8, 0.1, output="sos"), rng.standard_normal(n)) * (1.1 + np.sin(np.arange(n) / 500))
    path = rng.standard_normal(600) * np.exp(-np.arange(600) / 100) / 7
    x = np.convolve(far, path)[:n] + 1e-4 * rng.standard_normal(n)
    live = EchoCanceller(1024, limit=limit)
    out = np.r_[live.process(x, far), live.flush()][live.latency :]
    before, after = sosfilt(butter(8, 0.5, "high", output="sos"), [x, out]).reshape(2, -1, 320).var(axis=2)
    assert (np.mean(after > 4 * before) < 0.1) == limit
    assert out[n // 2 :].var() < 0.01 * x.var()
