"""The one way that a loop is compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, free of the interpreter lock, and keep the result on disk.

    Keep a kernel in one file with the kernels that it calls: the cache sees changes to that file alone.
    """
    # Full fastmath would drop the tests for NaN.
    compiled = numba.njit(nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        logging.getLogger("stillwave").debug("no folder for compiled code is writable; set NUMBA_CACHE_DIR")
    return cast(Function, compiled)


class _CompileNotice(event.Listener):
    """Says once why this run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("stillwave"):
            self.said = True
            logging.getLogger("stillwave").info("Compiling for this processor. Later runs reuse the result.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
