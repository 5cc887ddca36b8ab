"""The methods and kinds that `separate` knows by name."""

from stillwave.core.kinds import KindTable
from stillwave.core.methods import MethodTable
from stillwave.separation.kind import SeparateKind

KINDS = KindTable[SeparateKind]("separate", ("eeg", "foetal"))
METHODS = MethodTable(
    "separate",
    {
        "auto": "stillwave.separation.auto:Auto",
        "linear": "stillwave.separation.linear:Linear",
        "sobi": "stillwave.separation.sobi:Sobi",
        "nonlinear": "stillwave.separation.nonlinear:Nonlinear",
        "convolutive": "stillwave.separation.convolutive:Convolutive",
        "misep": "stillwave.separation.published:MISEP",
        "emisep": "stillwave.separation.published:EMISEP",
        "emisep2": "stillwave.separation.published:EMISEP2",
    },
)
