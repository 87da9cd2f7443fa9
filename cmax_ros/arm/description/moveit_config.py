"""Find an arm's files in a MoveIt configuration package, or in a description package."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from cmax_ros.arm.description.packages import MissingFileError, package_folders, resolve
from cmax_ros.errors import InputError
from cmax_ros.files import read_text

_SHOWN = 12  # files in a message


def configured_files(folder: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of a scenario's `robot`: those `given`, and the rest from package `folder`.

    Raises:
        InputError: No URDF is found, or there are several URDFs or SRDFs to choose from.
    """
    assistant = _setup_assistant(folder)
    keys = dict(given)
    if "srdf" not in keys:
        named = folder / str(assistant["srdf"].get("relative_path"))
        srdfs = [named] if named.is_file() else _whole(folder, "*.srdf", "*.srdf.xacro")
        if srdfs:
            keys["srdf"] = _only(srdfs, "--srdf", folder)
    if "urdf" not in keys:
        keys["urdf"] = _urdf(folder, assistant["urdf"], keys.get("srdf"))
    if "srdf" in keys:  # a description package's own limit files are read by its xacro
        for place in (Path(keys["srdf"]).parent, folder / "config"):
            if (place / "joint_limits.yaml").is_file():
                keys.setdefault("joint_limits", place / "joint_limits.yaml")
    words: list[str] = []
    with suppress(ValueError):
        words = shlex.split(str(assistant["urdf"].get("xacro_args") or ""))
    arguments = dict(word.split(":=", 1) for word in words if ":=" in word)
    return keys | {"xacro_args": arguments | given.get("xacro_args", {})}


def _setup_assistant(folder: Path) -> dict[str, dict[str, Any]]:
    """Return what the Setup Assistant recorded. ROS 1's wrote its keys in capitals."""
    sections: dict[str, dict[str, Any]] = {"urdf": {}, "srdf": {}}
    if (path := folder / ".setup_assistant").is_file():
        with suppress(yaml.YAMLError, AttributeError, LookupError, TypeError):  # it is only a hint
            content = yaml.safe_load(read_text(path))  # ROS 2's repeats keys
            recorded = content["moveit_setup_assistant_config"].items()
            sections |= {key.lower(): value for key, value in recorded if isinstance(value, dict)}
    return sections


def _urdf(folder: Path, recorded: dict[str, Any], srdf: Path | None) -> Path:
    missing = None
    if relative := recorded.get("relative_path"):
        package = recorded.get("package")
        for suffix in (".xacro", ""):  # the file that it was generated from, if that is there
            address = f"package://{package}/{relative}" if package else relative
            try:
                return resolve(f"{address}{suffix}", folder)
            except MissingFileError as error:
                missing = error
    found = _whole(folder, "*.urdf", "*.urdf.xacro") or _whole(folder, "*.xacro")
    found = [path for path in found if ".srdf" not in path.name]
    if not found and srdf is not None:  # in a package that this one depends on, under its name
        names = [f"{Path(srdf).name.partition('.')[0]}.urdf{end}" for end in (".xacro", "")]
        found = [path for each in _dependencies(folder) for path in _whole(each, *names)]
    if not found:
        hint = f" ({missing})" if missing else ""
        raise InputError(f"no URDF was found for {folder}{hint}; name it with --urdf")
    return _only(found, "--urdf", folder)


def _dependencies(folder: Path) -> Iterator[Path]:
    with suppress(OSError, ElementTree.ParseError):
        tags = ElementTree.parse(folder / "package.xml").getroot()
        for name in dict.fromkeys((tag.text or "").strip() for tag in tags if "depend" in tag.tag):
            yield from list(package_folders(name, folder))[:1]


def _whole(folder: Path, *patterns: str) -> list[Path]:
    """Return the files a few levels under `folder` that match, less those that another includes."""
    depths = ("", "*/", "*/*/")
    matches = {path for each in patterns for depth in depths for path in folder.glob(depth + each)}
    files = sorted(path for path in matches if path.is_file())
    lines = [
        line for path in files for line in path.read_bytes().splitlines() if b"include" in line
    ]
    included = b"".join(lines)
    return [
        path
        for path in files
        if all(f"{mark}{path.name}".encode() not in included for mark in "/\"'")
    ]


def _only(files: list[Path], option: str, folder: Path) -> Path:
    if len(files) > 1:
        listed = ", ".join(map(str, files[:_SHOWN])) + ", ..." * (len(files) > _SHOWN)
        raise InputError(f"{folder} has {len(files)} candidates; give {option} one of: {listed}")
    return files[0]
