"""Find the files that a description names: plain paths, file:// and package:// addresses."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from cmax_ros.errors import InputError


def resolve(address: str | Path, folder: Path) -> Path:
    """Return the existing file at `address`. A relative one starts from `folder`."""
    text = str(address).replace("\\", "/")
    if text.startswith("package:/"):
        package, _, inside = text.removeprefix("package:").lstrip("/").partition("/")
        roots = list(_package_folders(package, folder))
        candidates = [root / name for root in roots for name in (inside, unquote(inside))]
        hint = f"it is not in {roots[0]}" if roots else _not_installed(package)
    else:
        text = unquote(text.removeprefix("file://")) if text.startswith("file://") else text
        candidates = [folder / os.path.expanduser(text)]
        hint = f"there is no file {candidates[0]}"
    for candidate in candidates:
        if os.path.isfile(candidate):
            return candidate.resolve()
    raise InputError(f"cannot find {address}: {hint}")


def package_folder(package: str, folder: Path) -> Path:
    """Return where a ROS or pip package keeps its files; `folder` may lie inside its source."""
    for found in _package_folders(package, folder):
        return found
    raise InputError(_not_installed(package))


def _not_installed(package: str) -> str:
    return f"package '{package}' is not installed; source its workspace or set ROS_PACKAGE_PATH"


def _package_folders(package: str, folder: Path) -> Iterator[Path]:
    def listed(variable: str) -> list[Path]:
        return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]

    pip_prefixes = [Path(sys.prefix), *(Path(entry) / "cmeel.prefix" for entry in sys.path)]
    nearby = [folder.resolve(), *folder.resolve().parents]
    candidates = [
        *(prefix / "share" / package for prefix in listed("AMENT_PREFIX_PATH")),
        *(entry / package for entry in listed("ROS_PACKAGE_PATH")),
        *(entry for entry in listed("ROS_PACKAGE_PATH") if entry.name == package),
        *(parent / package for parent in nearby),
        *(prefix / "share" / package for prefix in pip_prefixes),
    ]
    module = importlib.util.find_spec(package) if package.isidentifier() else None  # no import
    if module:
        candidates += map(Path, module.submodule_search_locations or ())
    return filter(os.path.isdir, candidates)
