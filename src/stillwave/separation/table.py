"""The methods that `separate` knows by name."""

from stillwave.core.methods import MethodTable

METHODS = MethodTable(
    "separate",
    {
        "auto": "stillwave.separation.auto:Auto",
        "linear": "stillwave.separation.linear:Linear",
    },
)
