"""`cmax bench fresh-cells [DIR]`: the same comparison on newly drawn cells, kept in DIR."""

from cmax_ros.bench.cells.folder import run_agents
from cmax_ros.bench.cells.generator import FAMILIES, write_cell
from cmax_ros.bench.cells.summary import compare
from cmax_ros.bench.harness.results import Results
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.paths import cache

AGENTS = ("unified", "oracle", "acmaxpp", "cmax")


def run(bench: Bench) -> Results:
    """Draw new cells from the seed, and run the agents on them."""
    folder = bench.folder or cache("cells")
    folder.mkdir(parents=True, exist_ok=True)
    families = FAMILIES[:1] if bench.quick else FAMILIES
    draws = [(folder, family, seed) for family in families for seed in bench.seeds(2, 1)]
    paths = bench.trials(write_cell, draws, timed=True)  # never resumed: the files must be there
    return compare(run_agents(bench, paths, AGENTS), shipped=False)
