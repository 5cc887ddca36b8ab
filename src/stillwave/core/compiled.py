"""The one way that a loop is compiled."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from numbers import Number
from types import CodeType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, free of the interpreter lock, and keep the result on disk.

    Sums may be reordered. Where one loop both stores and sums, the order depends on where short arrays happen to lie
    in memory, so give the store a loop of its own.
    """
    # Full fastmath would drop the tests for NaN.
    compiled = numba.njit(nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        logging.getLogger("stillwave").debug("no folder for compiled code is writable; set NUMBA_CACHE_DIR")
    return cast(Function, compiled)


class _Cache(caching.FunctionCache):
    """Numba's own cache watches only a kernel's file, not the constants and kernels that it takes from others."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        compiled_in = repr(list(_compiled_in(self._py_func.__code__, self._py_func.__globals__)))
        return *super()._index_key(signature, codegen), hashlib.sha256(compiled_in.encode()).hexdigest()


def _compiled_in(code: CodeType, names: dict[str, Any]) -> Iterator[object]:
    yield code.co_code, code.co_names
    for value in (*code.co_consts, *map(names.get, code.co_names)):
        if isinstance(value, CodeType):
            yield from _compiled_in(value, names)
        elif isinstance(value, Dispatcher) and value.py_func.__code__ is not code:
            yield from _compiled_in(value.py_func.__code__, value.py_func.__globals__)
        elif isinstance(value, Number | str | tuple | np.ndarray):
            yield value.tobytes() if isinstance(value, np.ndarray) else value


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
