"""The finished trials of unfinished sweeps, kept so that an interrupted sweep resumes."""

import hashlib
import pickle
import sqlite3
import sys
import time
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

import joblib

import cmax_ros
from cmax_ros.paths import cache, shipped

KEEP_SECONDS = 30 * 24 * 3600  # an abandoned sweep is then dropped
MAX_INPUT_FILES = 100_000


def source_digest() -> str:
    """Identify the package's source, wherever it is installed."""
    digest = hashlib.sha256()
    for file in sorted(Path(cmax_ros.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def sweep_identity(settings: object, folder: Path | None) -> str:
    """Identify all that a result depends on: settings, source, libraries and input files."""
    libraries = sorted(f"{each.name} {each.version}" for each in metadata.distributions())
    inputs = sorted(
        (str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns)
        for root in (shipped("config"), shipped("urdf"), folder)
        if root is not None
        for file in islice(root.rglob("*"), MAX_INPUT_FILES)
        if file.is_file()
    )
    return str(joblib.hash((settings, source_digest(), sys.version, libraries, inputs)))


class Journal:
    """The results of one sweep by trial, in a database that all sweeps share."""

    def __init__(self, sweep: str) -> None:
        self._sweep = sweep
        folder = cache("bench")
        folder.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(folder / "trials.db", timeout=60, isolation_level=None)
        self._database.execute("PRAGMA synchronous = OFF")  # results can be computed again
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS trials"
            " (sweep TEXT, trial TEXT, time REAL, result BLOB, PRIMARY KEY (sweep, trial))"
        )
        self._database.execute("DELETE FROM trials WHERE time < ?", (time.time() - KEEP_SECONDS,))
        found = self._database.execute("SELECT trial, result FROM trials WHERE sweep = ?", (sweep,))
        self.earlier: dict[str, Any] = {trial: pickle.loads(result) for trial, result in found}

    def record(self, trial: str, result: object) -> None:
        """Keep `result`, which must pickle, under the key `trial`."""
        self._database.execute(
            "INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?)",
            (self._sweep, trial, time.time(), pickle.dumps(result)),
        )

    def discard(self) -> None:
        """Forget a completed sweep, so that running it again measures again."""
        self._database.execute("DELETE FROM trials WHERE sweep = ?", (self._sweep,))

    def close(self) -> None:
        """Close the database, and keep what was recorded."""
        self._database.close()
