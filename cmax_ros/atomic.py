"""Write a file so that it holds either its old content or all of the new."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a draft that takes the place of `path` only if the block ends without an error.

    A symbolic link is followed, and the old file's permissions are kept. A device or a pipe is
    written to directly. `durable` flushes the disk first, so that a power cut leaves one version.

    Raises:
        OSError: The draft could not be written. `path` is as it was.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}.draft")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
