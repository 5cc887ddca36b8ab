"""The one way that a loop is compiled."""

import hashlib
import logging
import pickle
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Number
from types import CodeType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite.binding import address_of_symbol
from numba.core import caching, event
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_OUTSIDE_SYMBOL = re.compile(r'(?m)^declare [^@]*@"?(?!llvm\.|NRT_)([^"(]+)')
"""A function that compiled code calls, other than those that LLVM and Numba's runtime always provide."""


def kernel(function: Function) -> Function:
    """Compile `function` on first use, free of the interpreter lock, and keep the result on disk.

    Sums may be reordered. Where one loop both stores and sums, the order depends on where short arrays happen to lie
    in memory, so give the store a loop of its own.
    """
    # Full fastmath would drop the tests for NaN.
    compiled = numba.njit(nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")(function)
    compiled._compilation_chain_init_hook = lambda: None  # extensions are loaded when something is compiled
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
        if not self._impl.check_cachable(compiled):
            return
        called = _OUTSIDE_SYMBOL.findall(compiled.library.get_llvm_str())
        with suppress(OSError):  # a full disk costs the next run time, and need not stop this one
            self._impl.locator.ensure_cache_path()
            self._cache_file.save(self._index_key(signature, compiled.codegen), called, self._impl.reduce(compiled))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load its whole compiler and its extensions, which takes a seventh of a short command."""
        if not (stored := self._cache_file.load(self._index_key(signature, context.codegen()))):
            return None
        called, code = stored
        rtsys.initialize(context)
        if not all(map(address_of_symbol, called)):
            context.refresh()
        return self._impl.rebuild(context, code)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        compiled_in = repr(list(_compiled_in(self._py_func.__code__, self._py_func.__globals__)))
        return *super()._index_key(signature, codegen), hashlib.sha256(compiled_in.encode()).hexdigest()


class _CheckedFiles(caching.IndexDataCacheFile):
    """Whatever is damaged counts as missing, so it is compiled and stored again. Damaged machine code would crash."""

    def save(self, key: Any, called: list[str], code: Any) -> None:
        content = self._dump((key, called, code))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a broken pickle may raise anything
            checksum, content = super().load(key)
            if checksum == zlib.crc32(content):
                stored_key, called, code = pickle.loads(content)
                return (called, code) if stored_key == key else None  # two processes may have chosen one file's name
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
