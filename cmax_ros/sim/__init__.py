"""The MuJoCo world with its faults, behind the driver interface."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cmax_ros.arm.scenario import Scenario
    from cmax_ros.sim.driver import SimDriver
    from cmax_ros.sim.quirks import Quirks


def simulate(scenario: "Scenario", seed: int = 0, quirks: "Quirks | None" = None) -> "SimDriver":
    """Build the scenario's true world, and return its driver. Use it in a `with` block."""
    from cmax_ros.sim.driver import SimDriver  # importing `sim.quirks` must not load MuJoCo
    from cmax_ros.sim.world import World

    return SimDriver(World(scenario, seed), quirks, seed)
