"""Checks on the files that a command will write."""

import os
from pathlib import Path

from cmax_ros.errors import InputError


def check_writable(path: Path, *inputs: Path | None) -> None:
    """Refuse now what would fail only after the work is done, or would overwrite an input."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")
    if any(each and each.resolve() == path.resolve() for each in inputs):
        raise InputError(f"cannot write {path}: this command also uses that file")
