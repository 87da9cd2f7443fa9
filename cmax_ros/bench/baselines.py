"""The baselines that `cmax run --agent` offers beside the product's own agents."""

from cmax_ros.bench.cells.ompl_routers import Replanner
from cmax_ros.execution.agents import RouterFactory
from cmax_ros.execution.task_settings import AGENTS
from cmax_ros.files import unknown


def baseline(name: str) -> RouterFactory:
    """Return the factory of the baseline called `name`."""
    from cmax_ros.bench.thesis.arm_baselines import ROUTERS

    routers: dict[str, RouterFactory] = {**ROUTERS, "rrtconnect": Replanner}
    if name not in routers:
        raise unknown("agent", name, [*AGENTS, *routers])
    return routers[name]
