"""Keep slow results in the user's cache, named after what they were computed from."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from cmax_ros.errors import CmaxError
from cmax_ros.paths import cache


def digest(*inputs: object) -> str:
    """Return a short name for `inputs`, which must print the same whenever they are equal."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]


def stored(kind: str, name: str, compute: Callable[[], bytes]) -> Path:
    """Return the cache file `name`, computing it if need be. It appears whole or not at all."""
    path = cache(kind) / name
    if not os.path.isfile(path):
        content = compute()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, path)
        except OSError as error:
            raise CmaxError(
                f"cannot write to {path.parent}: {error.strerror}; set XDG_CACHE_HOME"
            ) from None
    return path
