"""The pictures' libraries are optional."""

from importlib.util import find_spec

from cmax_ros.errors import InputError


def require(library: str) -> None:
    """Say how to install `library` if it is missing."""
    if find_spec(library) is None:
        raise InputError(f"this needs {library}: run 'pip install {library}', or 'make setup'")
