"""The speed of the streaming filters against C and Python peers, and their state after 100 million samples."""

from functools import partial

import cmsisdsp
import numpy as np
import padasip

from benchmarks.measure import seconds, table
from benchmarks.scenes import SPEEX, Scenes, decibels, heard, speex
from stillwave.adaptive import FILTERS, EchoCanceller

SAMPLES, SLOW_SAMPLES = 400_000, 10_000


def cmsis_nlms(taps, x, reference):
    instance, zeros = cmsisdsp.arm_lms_norm_instance_f32(), partial(np.zeros, dtype=np.float32)
    cmsisdsp.arm_lms_norm_init_f32(instance, taps, zeros(taps), zeros(len(x) + taps - 1), 0.1)
    cmsisdsp.arm_lms_norm_f32(instance, reference, x, zeros(len(x)))


def fresh(name, taps, x, reference):
    FILTERS.build(name, taps=taps).process(x, reference)


def against_peers(pair, talkers):
    def row(name, peer_name, ours, peer, samples=(SAMPLES, SAMPLES)):
        mine, theirs = 1e9 * seconds(ours, peer, repeats=5) / samples
        return name, mine, peer_name, round(theirs), theirs / mine

    singles = pair.astype(np.float32)
    for taps in (8, 32, 256, 1024):
        jobs = partial(fresh, "nlms", taps, *singles), partial(cmsis_nlms, taps, *singles)
        yield row(f"NLMS, {taps} taps, float32", "CMSIS-DSP (C)", *jobs)
    history = padasip.input_from_history(pair[1, : SLOW_SAMPLES + 31], 32)
    for name in ("NLMS", "RLS"):
        peer = partial(
            getattr(padasip.filters, f"Filter{name}")(32, mu=0.999, w="zeros").run, pair[0, :SLOW_SAMPLES], history
        )
        yield row(f"{name}, 32 taps", "padasip", partial(fresh, name, 32, *pair), peer, (SAMPLES, SLOW_SAMPLES))
    if SPEEX:
        jobs = lambda: EchoCanceller(2048).process(*talkers), partial(speex, *talkers, 2048)
        yield row("EchoCanceller, 2048 taps", "SpeexDSP (C)", *jobs, len(talkers[0]))


def own_speeds(pair):
    blocks = list(zip(*pair[:, :64_000].reshape(2, -1, 64), strict=True))
    for name in FILTERS:
        live = FILTERS.build(name)
        whole, cut = seconds(partial(live.process, *pair), lambda live=live: [live.process(*block) for block in blocks])
        yield name, live.taps, SAMPLES / whole / 1e6, cut / len(blocks) * 1e6


def endurance():
    """In float32, with an offset. Every tenth million of samples is a tone, and the next is silence."""
    rng = np.random.default_rng(0)
    white, noise = rng.standard_normal((2, 10**6))
    sources = white, np.sin(0.3 * np.arange(len(white))), 0 * white
    pairs = [np.float32([heard(u, [0.8, -0.5, 0.3]) + 0.01 * noise, u]) + 5 for u in sources]
    for name in FILTERS:
        live, finite = FILTERS.build(name, taps=4), True
        for million in range(100):
            out = live.process(*pairs[{4: 1, 5: 2}.get(million % 10, 0)])
            finite &= bool(np.isfinite(out).all())
        yield name, finite, decibels(np.var((out - 0.01 * np.roll(noise, live.latency))[-100_000:]))


def run(data):
    pair = np.random.default_rng(0).standard_normal((2, SAMPLES))
    table(
        ["Filter", "ns a sample", "Peer", "ns a sample", "Times as fast"], against_peers(pair, Scenes(data).talkers(10))
    )
    table(["Filter", "Taps", "Million samples a second", "µs for a block of 64"], own_speeds(pair))
    table(["After 100 million samples", "Always finite", "Interference left, dB"], endurance())
