"""`cmax bench adverse-cells`: the unified agent with poor feedback, and unexplained faults."""

from dataclasses import asdict
from typing import Any

from cmax_ros.bench.cells.folder import CYCLES, QUICK_CYCLES
from cmax_ros.bench.cells.summary import failure_row
from cmax_ros.bench.cells.trial import run_cell
from cmax_ros.bench.cells.unexplained import write_unexplained
from cmax_ros.bench.harness.results import Results
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.paths import cache, shipped

FEEDBACK: dict[str, dict[str, Any]] = {
    "noise and tracking error": {"noise": 0.005, "tracking_error": 0.01},
    "2% spurious misses": {"spurious_misses": 0.02},
    "efforts withheld": {"efforts": "none"},
    "reflex stops": {"reflex": True},
}
DRAWS = 5  # of each unexplained fault


def run(bench: Bench) -> Results:
    """Return the failed motions under each condition."""
    cells = sorted(shipped("config/scenarios").glob("*.yaml"))
    folder = cache("cells")
    folder.mkdir(parents=True, exist_ok=True)
    settings = {name: (cells, {"quirks": quirks}) for name, quirks in FEEDBACK.items()}
    if bench.quick:
        settings = {name: (cells[-1:], extra) for name, (_, extra) in list(settings.items())[:1]}
    for fault in ("jam",) if bench.quick else ("cable", "jam"):
        draws = [(folder, fault, seed) for seed in bench.seeds(DRAWS, 1)]
        settings[fault] = bench.trials(write_unexplained, draws, timed=True), {}
    rows = []
    notes = []
    details = {}
    cycles = QUICK_CYCLES if bench.quick else CYCLES
    for name, (paths, extra) in settings.items():
        runs = bench.trials(run_cell, [(p, "unified", cycles, bench.seed, extra) for p in paths])
        counts = [sum(run.failures) for run in runs]
        rows.append(failure_row(name, "unified", runs))
        notes.append(
            f"{name}: {sum(run.finished for run in runs)} of {len(runs)} cells finished, with"
            f" {sum(counts)} failed motions in all and {max(counts)} at worst."
        )
        details[name] = [asdict(run) for run in runs]
    return Results(rows, notes=notes, extra={"runs": details})
