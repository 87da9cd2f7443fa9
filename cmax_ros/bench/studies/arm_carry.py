"""ILC as the product runs it: an imperfect Panda carries a part far heavier than declared."""

from dataclasses import replace

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim.run import run_scenario

MASS = 2.0  # kg, declared as 0.1
SPEEDS = {"soft": 0.3, "geared": 0.5}  # for each simulated arm, as a share of its limits
CELLS = ("accurate_1", "accurate_2", "accurate_3")


def carry_errors(arm: str, cycles: int, seed: int) -> list[float | None]:
    """Return the carry's tracking error in mrad for each cycle; None for one not completed.

    The seed chooses the cell, and draws the arm's flaws. Efforts are withheld, so that nothing but
    the position error can change the command.
    """
    simulation = {"object_mass": MASS, "arm": arm, "quirks": {"efforts": "none"}}
    scenario = replace(load_scenario(CELLS[seed % len(CELLS)]), simulation=simulation)
    report = run_scenario(scenario, TaskSettings(seed=seed, speed=SPEEDS[arm]), cycles)
    errors = [each.tracking_error if each.success else None for each in report.cycles]
    errors += [None] * (cycles - len(errors))
    return [None if error is None else 1000 * error for error in errors]
