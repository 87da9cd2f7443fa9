"""Keep slow results in the user's cache, named after what they were computed from.

Each file has a checksum beside it. One that does not match, as after a power cut, is rebuilt.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path

from cmax_ros.atomic import replacing
from cmax_ros.errors import CmaxError
from cmax_ros.paths import cache


def digest(*inputs: object) -> str:
    """Return a short name for `inputs`, which must print the same whenever they are equal."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]


def stored(kind: str, name: str, compute: Callable[[], bytes]) -> Path:
    """Return the file `name` in the cache's folder `kind`, computing it unless it is intact.

    Raises:
        CmaxError: The cache cannot be written to.
    """
    path = cache(kind) / name
    if not intact(path):
        seal(path, compute())
    return path


def intact(path: Path) -> bool:
    """Return whether `path` holds what `seal` wrote there."""
    try:
        return _checksum_file(path).read_bytes() == _checksum(path.read_bytes())
    except OSError:
        return False


def seal(path: Path, content: bytes) -> None:
    """Write `content` and its checksum, or raise CmaxError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, data in ((path, content), (_checksum_file(path), _checksum(content))):
            with replacing(file, durable=False) as draft:
                draft.write(data)
    except OSError as error:
        raise CmaxError(
            f"cannot write to {path.parent}: {error.strerror}; set XDG_CACHE_HOME"
        ) from None


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")
