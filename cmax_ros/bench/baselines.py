"""The baselines that `cmax run --agent` offers beside the product's own agents."""

from cmax_ros.arm.scenario import Scenario
from cmax_ros.bench.cells.ompl_routers import Replanner
from cmax_ros.bench.thesis.arm_baselines import ROUTERS, true_model
from cmax_ros.execution.agents import RouterFactory
from cmax_ros.execution.task_settings import AGENTS
from cmax_ros.files import unknown


def baseline(name: str, scenario: Scenario) -> RouterFactory:
    """Return the factory of the baseline called `name`."""
    routers: dict[str, RouterFactory] = {**ROUTERS, "rrtconnect": Replanner}
    if name == "true-model":
        return true_model(scenario)
    if name not in routers:
        raise unknown("agent", name, [*AGENTS, *routers, "true-model"])
    return routers[name]
