"""Cleans an ECG by what its beats have in common."""

from stillwave.denoising.kind import DenoiseKind

DENOISE = DenoiseKind(
    name="ecg",
    summary="uses the beats; removes hum, wander, muscle and electrode noise",
    least_rate=80,
    job="stillwave.kinds.ecg.method:ECG",
    hum=True,
    drift=0.5,
    together=True,
    names=r"(?i:(?<![a-z])e[ck]g)|^(?i:lead )?(MLI{1,3}|MCL\d|III?|(?i:av[rlf]))$",
)
