"""The methods and kinds that `cancel` knows by name."""

from stillwave.adaptive.table import HOMES
from stillwave.cancelling.streamed import adopt
from stillwave.core.kinds import Kind, KindTable
from stillwave.core.methods import MethodTable

KINDS = KindTable[Kind]("cancel", ("ppg",))
METHODS = MethodTable("cancel", {"auto": "stillwave.cancelling.auto:Auto", **HOMES}, adopt)
