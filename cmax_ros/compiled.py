"""Compile a function with numba, with a disk cache that cannot go stale.

numba's own cache watches only the file a function is in, so it misses edits to its callees.
Here the cache folder is named after that file and every file of the package that it draws on.
"""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from cmax_ros.paths import cache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` on first use. It releases the GIL, so callbacks keep running."""
    config: Any = numba.config
    previous = config.CACHE_DIR
    config.CACHE_DIR = str(cache("kernels") / _fingerprint(function.__module__))
    try:
        compiler = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
        return cast(Function, compiler(function))
    finally:
        config.CACHE_DIR = previous


@functools.cache
def _fingerprint(name: str) -> str:
    module = sys.modules[name]
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    sources = {
        value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        for value in vars(module).values()
    }
    for source in sorted(sources):
        if source.startswith("cmax_ros.") and source != name:
            digest.update(_fingerprint(source).encode())
    return digest.hexdigest()[:16]
