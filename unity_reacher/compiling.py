"""Compiling numba kernels, with a cache that never serves old code.

numba's own cache watches only the kernel's file, although the functions and constants that it
takes from other files are compiled into it.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

from .errors import UserError, note

_LIBRARIES = {"builtins", "llvmlite", "math", "numba", "numpy", "typing"}


def compiled(**njit_options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, kept on disk until anything that goes into the kernel changes."""

    def decorate(function: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return _refuse
        kernel = numba.njit(**njit_options)(function)
        try:
            kernel._cache = _Cache(kernel)
        except RuntimeError:  # numba found no folder that it may write to
            kernel._cache = _NoCache()
        return kernel

    return decorate


def fingerprint(kernel: Any) -> str:
    """A digest of a kernel's code and options, and of every function and constant it reaches."""
    return hashlib.sha256(repr(list(_parts(kernel, (), set()))).encode()).hexdigest()[:16]


def _parts(thing: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[object]:
    """What the compiler reads of a thing. `names` are those in the code that refers to it."""
    inner: list[Any] = []
    if hasattr(thing, "targetoptions"):  # a function under njit
        inner = [thing.targetoptions, thing.py_func]
    elif hasattr(thing, "_defn"):  # an intrinsic
        inner = [thing._defn]
    elif isinstance(thing, FunctionType) and thing.__module__.split(".")[0] not in _LIBRARIES:
        if id(thing) not in seen:
            seen.add(id(thing))
            names = _names(thing.__code__)
            inner = [thing.__code__, thing.__defaults__]
            inner += [cell.cell_contents for cell in thing.__closure__ or ()]
            inner += [thing.__globals__[name] for name in names if name in thing.__globals__]
    elif isinstance(thing, ModuleType):
        if thing.__name__.split(".")[0] not in _LIBRARIES:
            inner = [vars(thing)[name] for name in names if name in vars(thing)]
            names = tuple(name for name in names if name not in vars(thing))
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names
        inner = list(thing.co_consts)
    elif isinstance(thing, tuple | list):
        inner = list(thing)
    elif isinstance(thing, dict):
        inner = sorted(thing.items())
    elif isinstance(thing, set | frozenset):
        inner = sorted(thing, key=repr)
    elif isinstance(thing, np.ndarray):
        yield thing.dtype, thing.shape, thing.tobytes()
    elif callable(thing):
        yield getattr(thing, "__name__", None), getattr(thing, "_fields", None)
    else:
        yield thing
    yield len(inner)
    for item in inner:
        yield from _parts(item, names, seen)


def _names(code: CodeType) -> tuple[str, ...]:
    nested = (_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return sum(nested, code.co_names)


class _Cache(FunctionCache):
    """numba's cache, in files named by the fingerprint. Trouble with them costs only time."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)
        self._kernel = kernel
        self._stem = f"{kernel.__module__}.{kernel.__name__}.{sys.implementation.cache_tag}."

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Only now, at the first call, does every name that the kernel uses have its value.
        self._current = self._stem + fingerprint(self._kernel)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._current, None)
        try:
            return super().load_overload(sig, target_context)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._delete(lambda name: name.startswith(self._current))
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        self._delete(lambda name: not name.startswith(self._current))
        try:
            super().save_overload(sig, data)
        except (OSError, EOFError, pickle.UnpicklingError):
            _say_unsaved()

    def _delete(self, chosen: Callable[[str], bool]) -> None:
        for file in Path(self.cache_path).glob(f"{self._stem}*.nb[ic]"):
            if chosen(file.name):
                with suppress(OSError):
                    file.unlink()


class _NoCache(NullCache):
    def save_overload(self, sig: Any, cres: Any) -> None:
        _say_unsaved()


@cache
def _say_unsaved() -> None:
    note(
        "The compiled code could not be saved, so every start compiles it again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write to."
    )


def _refuse(*args: object) -> NoReturn:
    raise UserError("NUMBA_DISABLE_JIT is set, but this code only runs compiled: unset it")
