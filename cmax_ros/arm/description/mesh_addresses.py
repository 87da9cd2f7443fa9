"""Find a description's meshes, whose addresses may be a CAD exporter's or another machine's."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from cmax_ros.arm.description.packages import (
    MissingFileError,
    enclosing_package,
    find_file,
    package_folders,
    resolve,
    split_address,
)


class MeshFinder:
    """Resolves the `addresses` of one description, which lies in `folder`."""

    def __init__(self, addresses: Iterable[str], folder: Path) -> None:
        self._folder = folder.resolve()
        own = enclosing_package(folder) or self._folder.parent
        self._nearby = [self._folder, self._folder.parent, own]
        self._found: dict[str, Path] = {}
        # An export names one package, its own. Among several, an absent one is someone else's,
        # and its base_link.stl is not ours.
        named = {package for package, inside in map(split_address, addresses) if inside}
        self._exported = len(named - {None}) == 1

    def find(self, address: str) -> Path:
        """Return the file at `address`, or raise MissingFileError."""
        if address not in self._found:
            self._found[address] = self._search(address)
        return self._found[address]

    def _search(self, address: str) -> Path:
        try:
            return resolve(address, self._folder)
        except MissingFileError:
            for root, relative in self._guesses(address):
                if found := find_file(root, relative):
                    return found
            raise

    def _guesses(self, address: str) -> Iterator[tuple[Path, str]]:
        package, inside = split_address(address)
        if package is not None:
            tails = [f"{package}/{inside}".rstrip("/")]  # Onshape: package://assets/part.stl
            if self._exported and not any(package_folders(package, self._folder)):
                tails.append(inside)  # SolidWorks, Fusion: the package has since been renamed
        elif inside.startswith("/") or ":/" in inside:  # an absolute path on another machine
            parts = PurePosixPath(inside).parts[-12:]
            if "share" in parts[:-2]:
                name, *rest = parts[parts.index("share") + 1 :]
                yield from ((root, "/".join(rest)) for root in package_folders(name, self._folder))
            tails = ["/".join(parts[start:]) for start in range(1, len(parts) - 1)]
        else:  # relative, but to the package and not to the file
            tails = [inside]
        yield from ((root, tail) for tail in tails for root in self._nearby)
