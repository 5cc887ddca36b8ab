"""EEG. `separate` takes blinks and other artefacts out of the raw recording."""

from stillwave.denoising.kind import DenoiseKind
from stillwave.separation.kind import SeparateKind

DENOISE = DenoiseKind(
    name="eeg",
    summary="removes hum, and drift below 0.2 Hz; keeps the power of the brain's bands",
    least_rate=50,
    job="stillwave.kinds.eeg.method:Eeg",
    hum=True,
    drift=0.2,
    continuum=True,
    names=r"(?i)(?<![a-z])eeg|^(fp[12z]|[cop]z)\b",
)
SEPARATE = SeparateKind(
    name="eeg",
    summary="labels the sources that are eyes, heart, muscle or hum",
    least_rate=64,
    job="stillwave.kinds.eeg.job:run",
    labels=("eyes", "heart", "muscle", "hum"),
    foreign="e[ck]g|meg",
    types=("eeg", "eog", "seeg", "ecog", "dbs", "csd"),
)
