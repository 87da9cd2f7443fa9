"""Turn URDF, SRDF and xacro text into XML elements."""

import io
import re
from collections.abc import Mapping
from contextlib import redirect_stderr
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from cmax_ros.arm.description.packages import package_folder
from cmax_ros.arrays import Array
from cmax_ros.errors import InputError

MAX_DESCRIPTION_BYTES = 20_000_000


def parse_robot(text: str, source: Path, arguments: Mapping[str, str]) -> Element:
    """Return the <robot> element, with xacro expanded whatever the file is called."""
    text = text.lstrip("\ufeff \t\r\n")
    if len(text) > MAX_DESCRIPTION_BYTES:
        raise InputError(f"{source.name} is larger than {MAX_DESCRIPTION_BYTES / 1e6:g} MB")
    if "<!ENTITY" in text:
        raise InputError(f"{source.name} declares XML entities, which can expand without bound")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{source.name} is not well-formed XML: {error}") from None
    if any(_is_xacro(element) for element in root.iter()):
        root = ElementTree.fromstring(_expand(text, source, arguments))
    if root.tag != "robot":
        raise InputError(f"{source.name} starts with <{root.tag}>, not <robot>")
    return root


def attribute(element: Element | None, key: str, owner: str) -> str:
    """Return an attribute that must be there; `owner` says whose, for the message."""
    if element is None or not element.get(key):
        raise InputError(f"{owner} has no '{key}'")
    return element.attrib[key]


def numbers(element: Element | None, key: str, default: str, owner: str) -> Array:
    """Return as many finite numbers as `default` holds."""
    text = default if element is None else element.get(key, default)
    count = len(default.split())
    try:
        return np.asarray_chkfinite(text.split(), dtype=float).reshape(count)
    except ValueError:
        raise InputError(f"{owner}: {key}='{text:.60}' is not {count} finite number(s)") from None


def _is_xacro(element: Element) -> bool:
    substitutes = any(re.search(r"\$[({]", value) for value in element.attrib.values())
    return substitutes or "xacro" in element.tag


def _expand(text: str, source: Path, arguments: Mapping[str, str]) -> str:
    import xacro
    from xacro import substitution_args

    def find(package: str) -> str:  # xacro's own knows only sourced workspaces
        return str(package_folder(package, source.parent))

    try:
        with patch.object(substitution_args, "_eval_find", find), redirect_stderr(io.StringIO()):
            xacro.init_stacks(str(source))
            document = xacro.parse(text)
            xacro.process_doc(document, mappings=dict(arguments))
    except Exception as error:  # xacro passes on whatever an expression raises
        reason = " ".join(str(error).split())
        raise InputError(f"xacro cannot expand {source.name}: {reason:.300}") from None
    return str(document.toxml())
