"""Compile a function with numba, with a disk cache that cannot go stale or be read damaged.

numba's own cache watches only the file a function is in, so it misses edits to its callees.
Here the cache folder is named after that file and every file of the package that it draws on.
"""

import functools
import hashlib
import inspect
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import IndexDataCacheFile

from cmax_ros.paths import cache
from cmax_ros.stored import intact, seal

Function = TypeVar("Function", bound=Callable[..., Any])

_defined: set[object] = set()  # every kernel so far


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` on first use. It releases the GIL, so callbacks keep running."""
    config: Any = numba.config
    previous = config.CACHE_DIR
    config.CACHE_DIR = str(cache("kernels") / _fingerprint(function.__module__))
    try:
        compiler = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
        dispatcher: Any = compiler(function)
    finally:
        config.CACHE_DIR = previous
    _defined.add(dispatcher)
    if not config.DISABLE_JIT:
        dispatcher._cache._cache_file.__class__ = _SealedFiles  # numba has no hook for this
    return cast(Function, dispatcher)


@contextmanager
def watching_compilation(tell: Callable[[str], object]) -> Iterator[None]:
    """Within the block, `tell` how far the compiling has come. A cached kernel tells nothing."""
    with event.install_listener("numba:compile", _Counter(tell)):
        yield


class _Counter(event.Listener):
    def __init__(self, tell: Callable[[str], object]) -> None:
        self._tell = tell
        self._begun: set[object] = set()

    def on_start(self, compiling: Any) -> None:
        if (dispatcher := compiling.data["dispatcher"]) in _defined:
            self._begun.add(dispatcher)
            count = f"function {len(self._begun)} of at most {len(_defined)}"
            self._tell(f"Compiling for this computer, at the first start only: {count}")

    def on_end(self, compiling: Any) -> None:
        """Nothing is told."""


class _SealedFiles(IndexDataCacheFile):
    """numba's cache files with checksums. numba itself would run damaged machine code."""

    def _load_index(self) -> Any:
        return super()._load_index() if intact(Path(self._index_path)) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if intact(Path(self._data_path(name))) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        content = io.BytesIO()
        yield content
        seal(Path(filepath), content.getvalue())


def borrowing(
    function: Function, from_python: bool = True, by_address: bool = False, **options: Any
) -> Function:
    """Compile a kernel that makes and returns no array, and so need count no references.

    It compiles sooner without the wrappers for being called `from_python`, or `by_address`.
    """
    wrappers = {"no_cpython_wrapper": not from_python, "no_cfunc_wrapper": not by_address}
    return kernel(function, _nrt=False, **wrappers, **options)


@functools.cache
def _fingerprint(name: str) -> str:
    module = sys.modules[name]
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    if name == __name__:  # what this module imports is no part of any kernel
        return digest.hexdigest()[:16]
    sources = {
        value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        for value in vars(module).values()
    }
    for source in sorted(sources):
        # A package gains its modules as names when anyone imports them.
        if source.startswith("cmax_ros.") and not f"{source}.".startswith(f"{name}."):
            digest.update(_fingerprint(source).encode())
    return digest.hexdigest()[:16]
