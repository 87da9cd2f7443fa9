"""The baselines that `cmax run --agent` offers beside the product's own agents."""

from typing import Any

from cmax_ros.arm.scenario import Scenario
from cmax_ros.bench.cells.ompl_routers import Replanner
from cmax_ros.bench.cells.truth import KnownFaults
from cmax_ros.bench.thesis.arm_baselines import ROUTERS, true_model
from cmax_ros.errors import UnknownNameError
from cmax_ros.execution.task.agents import RouterFactory
from cmax_ros.execution.task_settings import AGENTS


def baseline(name: str, scenario: Scenario) -> dict[str, Any]:
    """Return the arguments of `Task` that make it run the baseline called `name`."""
    routers: dict[str, RouterFactory] = {**ROUTERS, "rrtconnect": Replanner}
    if name == "true-model":
        return {"router_factory": true_model(scenario), "assumed": [KnownFaults(scenario)]}
    if name not in routers:
        raise UnknownNameError("agent", name, [*AGENTS, *routers, "true-model"])
    return {"router_factory": routers[name]}
