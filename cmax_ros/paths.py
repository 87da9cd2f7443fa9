"""Where shipped files and caches live."""

import sys
from pathlib import Path

from platformdirs import user_cache_path


def shipped(relative: str) -> Path:
    """Return a file under `config/` or `urdf/`, in a checkout, a pip install or a colcon one."""
    package = Path(__file__).resolve().parent
    prefixes = (*package.parents, Path(sys.prefix))
    for root in (package.parent, *(prefix / "share" / "cmax_ros" for prefix in prefixes)):
        if (root / "package.xml").exists():
            return root / relative
    raise FileNotFoundError("cmax_ros is installed without its share/cmax_ros folder")


def cache(name: str) -> Path:
    """Return a per-user folder for results that can be computed again."""
    return user_cache_path("cmax_ros") / name
