"""The mother's and the foetus's ECG out of abdominal leads."""

from stillwave.separation.kind import SeparateKind

SEPARATE = SeparateKind(
    name="foetal",
    summary="finds the mother's and the foetus's ECG, and their beats, in abdominal leads",
    least_rate=100,
    job="stillwave.kinds.foetal.job:run",
    labels=("maternal", "foetal"),
    foreign="direct|scalp|[fm]hr",
)
