"""The methods that `cancel` knows by name."""

from stillwave.adaptive.table import HOMES
from stillwave.cancelling.streamed import adopt
from stillwave.core.methods import MethodTable

METHODS = MethodTable("cancel", {"auto": "stillwave.cancelling.auto:Auto", **HOMES}, adopt)
