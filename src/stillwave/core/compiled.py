"""The one way that a loop is compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would drop the tests for NaN. Nothing calls a kernel from C, and each wrapper takes time to compile.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, free of the interpreter lock, and keep the result on disk.

    The stored code is renewed only when the kernel's own file changes, so keep what it calls in that file.

    Sums may be reordered. Where one loop both stores and sums, the order depends on where short arrays happen to lie
    in memory, so give the store a loop of its own.
    """
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:
        logging.getLogger("stillwave").debug("no folder for compiled code is writable; set NUMBA_CACHE_DIR")
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """A part of kernels. It is compiled only inside them, which takes less time than once alone and again there."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Says once why this run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("stillwave"):
            self.said = True
            logging.getLogger("stillwave").info("Compiling for this processor. Later runs reuse the result.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
