"""`cmax bench adverse-cells`: the unified agent with poor feedback, and unexplained faults."""

from dataclasses import asdict
from typing import Any

from cmax_ros.bench.cells.folder import CYCLES, QUICK_CYCLES
from cmax_ros.bench.cells.summary import failure_row
from cmax_ros.bench.cells.trial import run_cell
from cmax_ros.bench.harness import Bench, Results
from cmax_ros.paths import shipped

FEEDBACK: dict[str, dict[str, Any]] = {
    "efforts withheld": {"efforts": "none"},
    "reflex stops": {"reflex": True},
    "noise and tracking error": {"noise": 0.005, "tracking_error": 0.01},
    "2% spurious misses": {"spurious_misses": 0.02},
}
UNEXPLAINED: dict[str, dict[str, Any]] = {  # each is added to the accurate cells
    "cable": {"cable": {"anchor": [0.15, 0.0, 0.25], "stiffness": 3000.0, "length": 0.55}},
    "jam": {"jams": [{"joint": "panda_joint3", "range": [0.25, 2.9]}]},
}


def run(bench: Bench) -> Results:
    cells = sorted(shipped("config/scenarios").glob("*.yaml"))
    accurate = [path for path in cells if path.stem.startswith("accurate")]
    settings = {name: (cells, {"quirks": quirks}) for name, quirks in FEEDBACK.items()}
    settings |= {name: (accurate, fault) for name, fault in UNEXPLAINED.items()}
    rows, notes, details = [], [], {}
    for name, (paths, extra) in list(settings.items())[-1 if bench.quick else 0 :]:
        paths, cycles = (paths[:1], QUICK_CYCLES) if bench.quick else (paths, CYCLES)
        runs = bench.trials(run_cell, [(p, "unified", cycles, bench.seed, extra) for p in paths])
        counts = [sum(run.failures) for run in runs]
        rows.append(failure_row(name, "unified", runs))
        notes.append(
            f"{name}: {sum(run.finished for run in runs)} of {len(runs)} cells finished, with"
            f" {sum(counts)} failed motions in all and {max(counts)} at worst."
        )
        details[name] = [asdict(run) for run in runs]
    return Results(rows, notes=notes, extra={"runs": details})
