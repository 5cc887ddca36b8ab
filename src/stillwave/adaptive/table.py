"""The streaming filters by name."""

from stillwave.core.methods import MethodTable

HOMES = {
    "lms": "stillwave.adaptive.lms:LMS",
    "nlms": "stillwave.adaptive.nlms:NLMS",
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
_RLS_TAPS, _RLS_WORK = 256, 2e8  # the work is taps squared a second, and takes a twentieth of a core


def default_filter(taps: int | None, fs: float | None) -> str:
    """The name of a filter that leaves a slow wanted signal alone, which the LMS family follows and takes out."""
    too_costly = taps and (taps > _RLS_TAPS or taps**2 * (fs or 16000) > _RLS_WORK)
    return "echo" if too_costly else "rls"
