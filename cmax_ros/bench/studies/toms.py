"""TOMS on the mountain car: as published, with two quirks corrected, and where a fit misleads.

A run that never arrives counts as 3,000 steps. Unlike the authors', our CMAX removes an incorrect
transition, and a search's fitted start is rounded to a sixteenth of its first step. The ramp was
chosen on other seeds, without running TOMS.
"""

from dataclasses import replace

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Panel, Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.harness.verdicts import Verdict, judged, lower
from cmax_ros.bench.studies.car_learners import Method, steps_to_goal
from cmax_ros.bench.studies.mountain_car import Discretisation, Ground

LIMIT = 3000  # steps
QUICK_LIMIT = 300
SETUPS = {
    "published": Method(Discretisation(150, even=False), power=4),
    "corrected fit": Method(Discretisation(150, even=False), power=2),
    "corrected": Method(Discretisation(150, even=True), power=2),
    "fine grid": Method(Discretisation(500, even=True), power=2),
}
ROCKS = (0.02, 0.022, 0.024, 0.026, 0.028, 0.03)
HARDEST = Ground(ROCKS[-1])
# Of 36 ramps tried on other seeds, this one set least squares furthest behind learning nothing.
RAMP = Ground(rock=0.026, ramp=0.004, ramp_from=-0.5, ramp_to=-0.3)

AGENTS = ("true model", "toms", "rbms", "cmax", "mle", "nominal model")
RIVALS = ("mle", "rbms", "cmax")
ABLATIONS = ("toms, candidate fallback", "toms, non-optimistic fallback")
PUBLISHED = {  # at each of ROCKS, from the vector plots in github.com/vvanirudh/TOMS.jl
    "true model": (185, 188, 222, 269, 267, 249),
    "toms": (179, 180, 191, 276, 854, 931),
    "rbms": (408, 408, 409, 748, 1121, 1805),
    "cmax": (219, 206, 310, 1055, 2173, 2982),
    "mle": (1340, 1213, 1341, 2147, 2325, 2515),
    "toms, candidate fallback": (310, 314, 332, 346, 1229, 1278),
    "toms, non-optimistic fallback": (223, 251, 273, 413, 1434, 1966),
}

Case = tuple[str, Ground, str]  # the agent, and the name of the set-up


def run(bench: Bench) -> Results:
    """Run every set-up. The seeds go to the hardest rock, where the claims are made."""
    limit = QUICK_LIMIT if bench.quick else LIMIT
    easier = [(a, Ground(rock), "published") for rock in ROCKS[:-1] for a in AGENTS]
    hardest = [(a, HARDEST, "published") for a in (*AGENTS, *ABLATIONS)]
    hardest += [(a, HARDEST, "corrected fit") for a in ("toms", "mle")]
    hardest += [(a, HARDEST, "corrected") for a in AGENTS]
    ramp = [(a, RAMP, "corrected") for a in AGENTS]
    fine = [(a, HARDEST, "fine grid") for a in AGENTS]
    groups = [(hardest, 100), (ramp, 40)] + ([] if bench.quick else [(easier, 15), (fine, 10)])

    rows: dict[Case, Row] = {}
    steps: dict[Case, Array] = {}
    for cases, seeds in groups:
        for case, runs in bench.sweep(
            _trial, [(each, limit) for each in cases], bench.seeds(seeds)
        ).items():
            steps[case[0]] = np.array([each or limit for each in runs])
            rows[case[0]] = _row(case[0], steps[case[0]], 1 - runs.count(None) / len(runs))

    curves = [rows[case] for case in easier + hardest[: len(AGENTS)] if case in rows]
    bars = [replace(row, x=None) for case, row in rows.items() if case not in easier]
    panels = [
        Panel("The published set-up", curves, "rock"),
        Panel("Each set-up", [row for row in bars if row.agent in AGENTS]),
    ]
    note = f"A run that does not arrive counts as {limit} steps."
    return judged(Results(list(rows.values()), panels, [note]), _verdicts(steps))


def _trial(case: Case, limit: int, seed: int) -> int | None:
    agent, ground, setup = case
    return steps_to_goal(agent, ground, SETUPS[setup], limit, seed)


def _row(case: Case, steps: Array, success: float) -> Row:
    agent, ground, setup = case
    published = None
    if setup == "published" and agent in PUBLISHED:
        published = PUBLISHED[agent][ROCKS.index(ground.rock)]
    setting = f"rock {ground.rock:g}{' and ramp' if ground.ramp else ''}, {setup}"
    return summarise(setting, agent, steps, success=success, published=published, x=ground.rock)


def _verdicts(steps: dict[Case, Array]) -> list[Verdict]:
    def beats(ours: str, rival: str, ground: Ground, setup: str) -> Verdict:
        claim = f"{ours} beats {rival} {'on the ramp' if ground.ramp else f'({setup} set-up)'}"
        pair = steps[ours, ground, setup], steps[rival, ground, setup]
        return lower(claim, *pair, published=setup == "published")

    return [
        *(beats("toms", rival, HARDEST, "published") for rival in (*RIVALS, *ABLATIONS)),
        beats("toms", "mle", HARDEST, "corrected fit"),
        *(beats("toms", rival, HARDEST, "corrected") for rival in RIVALS),
        beats("nominal model", "mle", RAMP, "corrected"),
        *(beats("toms", rival, RAMP, "corrected") for rival in ("mle", "nominal model", "rbms")),
    ]
