"""Naive use of a wrong model against iterative learning control with the same model."""

from collections.abc import Sequence

import numpy as np

from cmax_ros.bench.harness import Bench, Panel, Results, Row, summarise
from cmax_ros.bench.studies import ilqr
from cmax_ros.bench.studies.arm_carry import carry_errors
from cmax_ros.bench.studies.linear_system import linear_gaps
from cmax_ros.bench.studies.systems import Pendulum, Quadrotor, System

AGENTS = ("naive", "ilc")
GAP = "cost above optimum"
REGRET_WIND = 1.0
REGRET_ROLLOUTS = (1, 2, 5, 10, 20, 50, 100)
CELLS = ("accurate_1", "accurate_2", "accurate_3")

Gaps = tuple[float, float]  # naive, ILC


def pendulum_gaps(mass_error: float) -> Gaps:
    return _gaps(Pendulum(1 + mass_error), Pendulum(), iterations=200, first_step=0.1)


def quadrotor_gaps(wind: float) -> Gaps:
    return _gaps(Quadrotor(), Quadrotor(wind), iterations=100, first_step=1.0)


def _gaps(model: System, world: System, iterations: int, first_step: float) -> Gaps:
    optimum, learned = (
        ilqr.improve(gradients, world, ilqr.at_rest(world), iterations, first_step)[0].cost
        for gradients in (world, model)
    )
    return ilqr.naive(model, world, iterations, first_step).cost - optimum, learned - optimum


def regret(wind: float) -> list[Row]:
    """Sum the cost above the optimum over the quadrotor's first real rollouts."""
    model, world = Quadrotor(), Quadrotor(wind)
    optimum = ilqr.improve(world, world, ilqr.at_rest(world), 100)[0].cost
    gaps = ilqr.rollout_costs(model, world, 100, max(REGRET_ROLLOUTS)) - optimum
    return [
        Row(f"regret after {count}", agent, float(total), unit="summed cost above optimum", x=count)
        for count in REGRET_ROLLOUTS
        for agent, total in zip(AGENTS, (count * gaps[0], gaps[:count].sum()), strict=True)
    ]


def arm(bench: Bench) -> Panel:
    """Follow the tracking error of a heavy carry over the cycles."""
    cells, cycles = (CELLS[1:2], 3) if bench.quick else (CELLS, 10)
    runs = bench.trials(carry_errors, [(cell, cycles, bench.seed) for cell in cells])
    rows = [
        summarise(f"arm, cycle {cycle}", f"ilc in {cell}", [error], unit="mrad", x=cycle)
        for cell, errors in zip(cells, runs, strict=True)
        for cycle, error in enumerate(errors, start=1)
    ]
    return Panel("tracking error of a compliant arm", rows, "cycle", log_y=True)


def run(bench: Bench) -> Results:
    errors, mass_errors, winds = [0.01, 0.1, 1.0], [0.05, 0.1, 0.2], [0.1, 1.0, 5.0]
    if not bench.quick:
        errors += list(0.001 * 1.5 ** np.arange(20))
        mass_errors += [each / 100 for each in range(1, 26)]
        winds += [0.2, 0.5, 2.0, 3.0, 7.0, 10.0]
    panels = []
    for name, symbol, gaps, settings in (
        ("linear", "ε", linear_gaps, errors),
        ("pendulum", "Δm", pendulum_gaps, mass_errors),
        ("quadrotor", "η", quadrotor_gaps, winds),
    ):
        settings = sorted(set(settings))
        rows = _rows(f"{name} {symbol}", settings, bench.trials(gaps, [(x,) for x in settings]))
        panels.append(Panel(name, rows, symbol, log_x=name != "pendulum", log_y=True))
    (rows,) = bench.trials(regret, [(REGRET_WIND,)])
    panels.append(Panel(f"quadrotor at η={REGRET_WIND:g}", rows, "real rollouts"))
    panels.append(arm(bench))
    return Results([row for panel in panels for row in panel.rows], panels)


def _rows(label: str, settings: Sequence[float], gaps: Sequence[Gaps]) -> list[Row]:
    return [
        Row(f"{label}={x:.3g}", agent, gap, success=float(np.isfinite(gap)), unit=GAP, x=x)
        for x, pair in zip(settings, gaps, strict=True)
        for agent, gap in zip(AGENTS, pair, strict=True)
    ]
