"""TOMS on the mountain car, against other ways of using a model class that has no rock."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from cmax_ros.bench.harness import Bench, Panel, Results, Row, summarise
from cmax_ros.bench.studies.mountain_car import (
    START,
    THRUST,
    TRUE_HILL,
    Car,
    Hill,
    Policy,
    drive,
    plan,
)
from cmax_ros.planning.toms import Experience, evaluate, search_model

Record = list[tuple[Car, int, Car]]
Learner = Callable[[Record, int], Hill]  # given the planner's grid

MAX_STEPS = 3000
UPDATE_EVERY = 50  # steps
EVALUATION_STEPS = 500
SEARCH_STEPS: Hill = (0.0012, 0.5)
SEARCH_ROUNDS = 9  # about 75 models
MISMATCH = 0.01  # L1; what CMAX counts as an incorrect transition
ACTION_GAP = 100.0  # keeps the two actions' transitions apart in the look-up
NON_OPTIMISTIC_HILL: Hill = (-0.002, 3.5)

GRID = 150  # points along each axis, as in the authors' code when they first drew their plots
FINE_GRID = 500  # as in their final code
ROCKS = (0.02, 0.022, 0.024, 0.026, 0.028, 0.03)
PUBLISHED: dict[str, dict[float, float]] = {  # read off the thesis's plots
    "true model": {0.02: 180, 0.026: 270, 0.028: 270, 0.03: 250},
    "toms": {0.02: 180, 0.026: 280, 0.028: 850, 0.03: 930},
    "rbms": {0.02: 410, 0.026: 750, 0.028: 1120, 0.03: 1800},
    "cmax": {0.02: 220, 0.026: 1050, 0.028: 2170, 0.03: 2980},
    "mle": {0.02: 1340, 0.026: 2150, 0.028: 2320, 0.03: 2510},
    "nominal model": {},  # never learns
    "toms, candidate fallback": {0.03: 1280},
    "toms, non-optimistic fallback": {0.03: 1970},
}


def most_likely(record: Record) -> Hill:
    """Fit the hill to the recorded changes of velocity, by least squares."""
    x, v, action, next_v = np.array([(*car, action, after[1]) for car, action, after in record]).T
    pull = next_v - v - (2 * action - 1) * THRUST

    def residuals(hill: Hill) -> object:
        return (hill[0] * np.cos(hill[1] * x) - pull) / THRUST

    return tuple(least_squares(residuals, TRUE_HILL, x_scale=SEARCH_STEPS).x.tolist())


def most_useful(
    record: Record, grid: int, fallback: Callable[[Hill, Car, int], Car], radius: float
) -> Hill:
    """Search for the hill whose plan fares best on `record`, and on `fallback` away from it."""
    experience = Experience(
        record, lambda car, a: (car[0] / 1.7, car[1] / 0.14, ACTION_GAP * a), radius
    )

    def hill_at(offset: tuple[float, ...]) -> Hill:
        return tuple(np.add(TRUE_HILL, np.multiply(offset, SEARCH_STEPS)).tolist())

    def score(offset: tuple[float, ...]) -> float:
        hill = hill_at(offset)
        policy = plan(hill, grid)
        if not policy.converged:
            return math.inf
        model = partial(fallback, hill)
        return evaluate(START, policy, experience, model, lambda *_: 1.0, EVALUATION_STEPS)

    # In whole sixteenths of a step, searches meet the same models and share their plans.
    fitted = np.round(np.subtract(most_likely(record), TRUE_HILL) / SEARCH_STEPS * 16) / 16
    return hill_at(search_model(score, [(0.0, 0.0), tuple(fitted)], (1.0, 1.0), SEARCH_ROUNDS))


def _searcher(radius: float, fallback: Callable[[Hill, Car, int], Car]) -> Learner:
    return partial(most_useful, fallback=fallback, radius=radius)


LEARNERS: dict[str, Learner] = {
    "toms": _searcher(0.015, lambda _, car, a: drive(TRUE_HILL, 0.0, car, a)),
    "rbms": _searcher(ACTION_GAP / 2, lambda _, car, a: car),  # the record alone, however far
    "mle": lambda record, _: most_likely(record),
    "toms, candidate fallback": _searcher(0.015, lambda hill, car, a: drive(hill, 0.0, car, a)),
    "toms, non-optimistic fallback": _searcher(
        0.01, lambda _, car, a: drive(NON_OPTIMISTIC_HILL, 0.0, car, a)
    ),
}


def steps_to_goal(agent: str, rock: float, grid: int, max_steps: int, seed: int) -> int | None:
    """Drive once, without resets, learning on the way. None if the car never arrives."""
    car = (START[0] + np.random.default_rng(seed).uniform(-0.1, 0.1), 0.0)
    policy = plan(TRUE_HILL, grid, rock if agent == "true model" else 0.0)
    record: Record = []
    incorrect: set[tuple[int, int]] = set()
    while (action := policy(car)) is not None:
        if len(record) == max_steps:
            return None
        after = drive(TRUE_HILL, rock, car, action)
        record.append((car, action, after))
        if agent in LEARNERS and len(record) % UPDATE_EVERY == 0:
            policy = plan(LEARNERS[agent](record, grid), grid)
        elif agent == "cmax" and math.dist(after, drive(TRUE_HILL, 0.0, car, action)) > MISMATCH:
            incorrect.add((policy.grid_point(car), action))
            policy = Policy(TRUE_HILL, grid, avoided=incorrect)
        car = after
    return len(record)


def run(bench: Bench) -> Results:
    max_steps = 500 if bench.quick else MAX_STEPS
    agents = [agent for agent in PUBLISHED if "fallback" not in agent]
    easier = [] if bench.quick else [(agent, rock, GRID) for rock in ROCKS[:-1] for agent in agents]
    hardest = [(agent, ROCKS[-1], GRID) for agent in PUBLISHED]
    fine = [] if bench.quick else [(agent, ROCKS[-1], FINE_GRID) for agent in agents]
    cases = [(*case, max_steps) for case in easier + hardest + fine]
    rows = {
        (agent, rock, grid): summarise(
            f"rock {rock:g}, grid {grid}",
            agent,
            [max_steps if each is None else each for each in steps],
            success=1 - steps.count(None) / len(steps),
            published=PUBLISHED[agent].get(rock),
            x=rock,
        )
        for (agent, rock, grid, _), steps in bench.sweep(
            steps_to_goal, cases, bench.seeds(10)
        ).items()
    }
    panels = [
        Panel("every rock", [rows[case] for case in easier + hardest if case[0] in agents], "rock"),
        Panel("the hardest rock", [replace(rows[case], x=None) for case in hardest + fine]),
    ]
    notes = [
        f"A run that does not arrive counts as {max_steps} steps.",
        *(_verdict([rows[case] for case in group]) for group in (hardest, fine) if not bench.quick),
    ]
    return Results(list(rows.values()), panels, notes)


def _verdict(rows: list[Row]) -> str:
    steps = {row.agent: row.mean or math.inf for row in rows}
    findings = (
        f"{rival}: {'yes' if steps['toms'] < steps[rival] else 'no'}"
        for rival in ("mle", "rbms", "cmax")
    )
    return f"At {rows[0].setting}, TOMS takes fewer steps on average than {'; '.join(findings)}."
