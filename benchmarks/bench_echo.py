"""EchoCanceller against SpeexDSP (the library libspeexdsp), in simulated rooms and on real devices."""

import numpy as np

from benchmarks.measure import table
from benchmarks.scenes import FS, SPEEX, Scenes, decibels, heard, speex
from stillwave.adaptive import EchoCanceller


def ours(microphone, far, taps):
    live = EchoCanceller(taps, fs=FS)
    return np.r_[live.process(microphone, far), live.flush()][live.latency :]


def simulated(scenes):
    talkers, rooms, second = scenes.talkers(10), scenes.rooms(2048), np.arange(10 * FS) / FS
    scores = {"far talker alone": [], "double talk from 4 to 8 s": [], "another room from 5 s": []}
    for far, talker in (talkers, talkers[::-1]):
        for room, other in zip(rooms, np.roll(rooms, 1, axis=0), strict=True):
            echo, hiss = heard(far, room), 0.01 * scenes.rng.standard_normal(len(far))
            moved = np.where(second < 5, echo, heard(far, other))
            scenarios = (echo, hiss), (echo, hiss + talker * (second > 4) * (second < 8)), (moved, hiss)
            for found, (wrong, near) in zip(scores.values(), scenarios, strict=True):
                notched = speex(near, 0 * far, 2048)  # SpeexDSP is not blamed for its notch
                left = speex(wrong + near, far, 2048) - notched, ours(wrong + near, far, 2048) - near
                found.append([decibels(wrong.var() / np.mean(error**2)) for error in left])
    for name, found in scores.items():
        leads = np.diff(found).ravel()
        yield name, *np.mean(found, axis=0), leads.mean(), leads.min()


def devices(scenes):
    for name in ("farend_singletalk", "doubletalk"):
        sides = [scenes.read(f"echo/{name}_{side}.wav")[0].astype(float) for side in ("mic", "lpb")]
        microphone, far = (side[: min(map(len, sides))] for side in sides)
        yield name, *(decibels(microphone.var() / cancel(microphone, far, 4096).var()) for cancel in (speex, ours))


def run(data):
    if not SPEEX:
        print("Skipped: install SpeexDSP (Debian: libspeexdsp1).")
        return
    table(["Echo taken out over 10 s, dB", "SpeexDSP", "EchoCanceller", "Lead", "Least lead"], simulated(Scenes(data)))
    if data:
        table(["Level taken out on a real device, dB", "SpeexDSP", "EchoCanceller"], devices(Scenes(data)))
