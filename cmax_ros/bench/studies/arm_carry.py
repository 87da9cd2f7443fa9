"""ILC as the product runs it: a compliant Panda carries a part far heavier than declared."""

from dataclasses import replace

from cmax_ros.arm.scenario import load_scenario
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim.run import run_scenario

MASS = 2.0  # kg, declared as 0.1
SPEED = 0.35  # share of the limits; much faster, so soft an arm strays past ξ even when empty


def carry_errors(cell: str, cycles: int, seed: int) -> list[float | None]:
    """Return the carry's tracking error in mrad for each cycle; None for one not completed."""
    scenario = replace(load_scenario(cell), simulation={"object_mass": MASS, "compliant": True})
    report = run_scenario(scenario, TaskSettings(seed=seed, speed=SPEED), cycles)
    errors = [each.tracking_error if each.success else None for each in report.cycles]
    errors += [None] * (cycles - len(errors))
    return [None if error is None else 1000 * error for error in errors]
