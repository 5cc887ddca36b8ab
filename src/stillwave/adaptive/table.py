"""The streaming filters by name."""

from stillwave.core.methods import MethodTable

HOMES = {
    "lms": "stillwave.adaptive.lms:LMS",
    "nlms": "stillwave.adaptive.lms:NLMS",
    "vss": "stillwave.adaptive.lms:VSSLMS",
    "pnlms": "stillwave.adaptive.lms:PNLMS",
    "apa": "stillwave.adaptive.projection:AffineProjection",
    "rls": "stillwave.adaptive.rls:RLS",
    "kernel": "stillwave.adaptive.rbf:KernelLMS",
    "fxlms": "stillwave.adaptive.filtered_x:FilteredXLMS",
    "bplms": "stillwave.adaptive.bplms:BPLMS",
    "neural": "stillwave.adaptive.neural:NeuralNLMS",
    "echo": "stillwave.adaptive.echo:EchoCanceller",
}
FILTERS = MethodTable("adaptive", HOMES)
