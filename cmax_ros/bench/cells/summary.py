"""Rows and findings from the runs of `cmax bench cells`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from cmax_ros.bench.cells.trial import Result
from cmax_ros.bench.harness.results import Results, Row, summarise

SETTLED_AFTER = 10  # cycles
# Joint travel from grasp to release, in rad, of the shortest of six shortened RRT-Connect plans
# made with the truth known. It is a good route, not a proven optimum.
KNOWN_TRAVEL = {
    f"{family}_{number}": travel
    for family, travels in {
        "heavy": (2.87, 3.15, 3.09, 3.87, 3.04, 3.14),
        "hidden": (2.82, 2.36, 2.04, 2.58),
        "stuck": (2.37, 2.48, 2.38),
        "weak": (3.41, 3.57, 2.90),
        "accurate": (2.46, 2.56, 3.01),
    }.items()
    for number, travel in enumerate(travels, start=1)
}


def failure_row(setting: str, agent: str, runs: Sequence[Result]) -> Row:
    """A run that gave up counts the failed motions that it had made by then."""
    failures = [sum(run.failures) for run in runs]
    finished = float(np.mean([run.finished for run in runs]))
    return summarise(setting, agent, failures, success=finished, unit="failed motions")


def compare(runs: Sequence[Result], shipped: bool) -> Results:
    """Summarise every agent's `runs`. The known travels apply only to the `shipped` cells."""
    groups: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
    for run in runs:
        groups[run.family, run.agent].append(run)
    rows = [failure_row(*group, members) for group, members in groups.items()]
    for (family, agent), members in groups.items():
        if agent in ("unified", "oracle"):
            rows.append(summarise(family, agent, [r.travel for r in members], unit="rad carried"))
            rows.append(summarise(family, agent, [r.seconds for r in members], unit="s a cycle"))
    rows.sort(key=lambda row: row.unit)
    notes = [*_failure_notes(runs), *_route_notes(runs, shipped)]
    return Results(rows, notes=notes, extra={"runs": [asdict(run) for run in runs]})


def _failure_notes(runs: Sequence[Result]) -> list[str]:
    ours = [run for run in runs if run.agent == "unified"]
    totals: defaultdict[str, int] = defaultdict(int)
    for run in runs:
        totals[run.agent] += sum(run.failures)
    late = sum(sum(run.failures[SETTLED_AFTER:]) for run in ours)
    needless = sum(sum(run.failures) for run in ours if not run.causes)
    single = [run.named[:1] == run.causes for run in ours if len(run.causes) == 1]
    restarts = [run.restart_failures for run in ours if run.restart_failures is not None]
    worst_placement = max((run.place_error or 0.0 for run in ours), default=0.0)
    return [
        "Failed motions in all: " + ", ".join(f"{agent} {n}" for agent, n in totals.items()) + ".",
        f"unified finished {sum(run.finished for run in ours)} of {len(ours)} cells,"
        f" placing within {1000 * worst_placement:.1f} mm.",
        _spread("Its failed motions per faulty cell", [sum(r.failures) for r in ours if r.causes]),
        f"It made {late} after cycle {SETTLED_AFTER}, {needless} on accurate cells, and"
        f" {sum(restarts)} in the {len(restarts)} restarts on a trained memory that finished.",
        f"It named the cause rightly in {sum(single)} of {len(single)} single-fault cells.",
    ]


def _route_notes(runs: Sequence[Result], shipped: bool) -> list[str]:
    oracle = {run.cell: run for run in runs if run.agent == "oracle"}
    travel = []
    known = []
    seconds = []
    accurate = []
    for run in runs:
        if run.agent != "unified" or run.travel is None or run.seconds is None:
            continue
        if shipped and run.cell in KNOWN_TRAVEL:
            known.append(run.travel / KNOWN_TRAVEL[run.cell])
        if (rival := oracle.get(run.cell)) and rival.travel and rival.seconds:
            travel.append(run.travel / rival.travel)
            seconds.append(run.seconds / rival.seconds)
            accurate += [] if run.causes else seconds[-1:]
    ratios = {
        "Its last carry's travel over the known route's": known,
        "Its last carry's travel over the oracle's": travel,
        "Its last cycle's time over the oracle's": seconds,
        "The same on accurate cells": accurate,
    }
    return [_spread(name, values) for name, values in ratios.items() if values]


def _spread(name: str, values: Sequence[float]) -> str:
    if not values:
        return f"{name}: none to count."
    return f"{name}: median {np.median(values):.3g}, worst {max(values):.3g}."
