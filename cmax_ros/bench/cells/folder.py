"""`cmax bench cells [DIR]`: every agent on a folder of scenarios, by default the shipped cells."""

from collections.abc import Sequence
from pathlib import Path

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.bench.cells.summary import compare
from cmax_ros.bench.cells.trial import Result, run_cell
from cmax_ros.bench.harness.results import Results
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.errors import InputError
from cmax_ros.paths import shipped

AGENTS = ("unified", "oracle", "acmaxpp", "cmax", "cmaxpp", "rtaa", "rrtconnect")
QUICK_AGENTS = ("unified", "oracle", "cmax")
CYCLES = 20
QUICK_CYCLES = 2


def run(bench: Bench) -> Results:
    """Run every agent on the folder's cells. Raises InputError if it holds none."""
    originals = shipped("config/scenarios")
    paths = sorted(
        each for each in (bench.folder or originals).iterdir() if each.suffix in (".yaml", ".yml")
    )
    if not paths:
        raise InputError(f"{bench.folder} holds no scenario (.yaml) files")
    for path in paths:
        load_scenario(path)  # refuse a bad file before the long runs begin
    unchanged = all(_is_copy(path, originals / path.name) for path in paths)
    chosen = paths[:: max(1, len(paths) // 4)][:2] if bench.quick else paths
    return compare(run_agents(bench, chosen, AGENTS), unchanged)


def run_agents(bench: Bench, paths: Sequence[Path], agents: Sequence[str]) -> list[Result]:
    """Return a result for each of `agents` on each scenario file in `paths`."""
    agents, cycles = (QUICK_AGENTS, QUICK_CYCLES) if bench.quick else (agents, CYCLES)
    cases = [(path, agent, cycles, bench.seed) for agent in agents for path in paths]
    return bench.trials(run_cell, cases)


def _is_copy(path: Path, original: Path) -> bool:
    return original.is_file() and original.read_bytes() == path.read_bytes()
