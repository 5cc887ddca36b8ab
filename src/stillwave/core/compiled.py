"""The one way that a loop is compiled."""

import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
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

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the next run time, and need not stop this one
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        compiled_in = repr(list(_compiled_in(self._py_func.__code__, self._py_func.__globals__)))
        return *super()._index_key(signature, codegen), hashlib.sha256(compiled_in.encode()).hexdigest()


class _CheckedFiles(caching.IndexDataCacheFile):
    """Whatever is damaged counts as missing, so it is compiled and stored again. Damaged machine code would crash."""

    def save(self, key: Any, code: Any) -> None:
        content = self._dump((key, code))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a broken pickle may raise anything
            checksum, content = super().load(key)
            if checksum == zlib.crc32(content):
                stored_key, code = pickle.loads(content)
                return code if stored_key == key else None  # two processes may have chosen one file for two signatures
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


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
