"""Which nodes to start, and with what. The launch file and the command line both ask here."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from cmax_ros.errors import InputError
from cmax_ros.files import Strict, parse, read_yaml, unknown
from cmax_ros.paths import shipped
from cmax_ros.ros.isolation import select_profile
from cmax_ros.ros.settings import (
    NAMESPACE,
    ExecutorParameters,
    PlannerParameters,
    SimulatorParameters,
)

MODELS: dict[str, type[BaseModel]] = {
    "planner": PlannerParameters,
    "executor": ExecutorParameters,
    "simulator": SimulatorParameters,
}


class Arguments(Strict):
    """The launch arguments. One that is not given leaves the parameter files' value."""

    scenario: str = Field(default="heavy_4", description="A scenario file, or a shipped one's name")
    agent: str = Field(default="unified", description="unified, acmaxpp, cmaxpp, cmax or rtaa")
    cycles: int = Field(
        default=3, description="Cycles to simulate; 0 waits for goals, as a real arm always does"
    )
    driver: str = Field(
        default="sim", description="sim, generic, fr3, gen3, iiwa, xarm7, or a profile's file"
    )
    simulate: bool = Field(default=False, description="Rehearse that driver in the simulator")
    robot_from_topic: bool = Field(default=False, description="Use the driver's robot_description")
    model: str = Field(default="pybullet", description="The exact model: pybullet or moveit")
    memory: str = Field(default="", description="The memory file, or none. A real arm has one")
    rviz: bool = Field(default=False, description="Open RViz, simulate in real time, and stay")
    namespace: str = Field(default=NAMESPACE, description="The namespace of every name")
    params: str = Field(default="", description="A parameter file like config/parameters.yaml")


@dataclass(frozen=True)
class NodeSpec:
    """One process. colcon and pip install it as `cmax_<name>`."""

    name: str
    namespace: str
    parameters: dict[str, Any]
    environment: dict[str, str]


def define_nodes(arguments: Arguments, overrides: Mapping[str, Any] = {}) -> list[NodeSpec]:
    """Return the nodes of a cell. Each of `overrides` goes to the nodes that have it."""
    namespace = "/" + arguments.namespace.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_]\w*)+", namespace, re.ASCII):
        raise InputError(f"'{arguments.namespace}' is not a ROS namespace, such as {NAMESPACE}")
    watched = {"time_scale": 1.0, "stay": True} if arguments.rviz else {}
    given = arguments.model_dump(exclude_unset=True)
    defaults = _parameter_file(shipped("config/parameters.yaml"))
    own = _parameter_file(Path(arguments.params)) if arguments.params else {}
    parameters = {}
    for name, model in MODELS.items():
        parameters[name] = {
            **defaults.get(name, {}),
            **_known(model, {"cycles": arguments.cycles, **watched}),
            **own.get(name, {}),
            **_known(model, {**given, **overrides}),
        }
        parse(model, parameters[name], f"{name} parameters")

    drivers = {(each.get("driver", "sim"), each.get("simulate", False)) for each in (
        parameters["planner"], parameters["executor"]
    )}  # fmt: skip
    if len(drivers) > 1:
        raise InputError("the planner and the executor must have the same driver and simulate")
    if select_profile(*drivers.pop()).real:
        return [NodeSpec(name, namespace, parameters[name], {}) for name in ("planner", "executor")]
    return [NodeSpec(name, namespace, parameters[name], local_discovery()) for name in MODELS]


def local_discovery() -> dict[str, str]:
    """Return the environment that keeps a simulation off the network, unless the user chose."""
    variable = "ROS_AUTOMATIC_DISCOVERY_RANGE"
    return {variable: os.environ.get(variable, "LOCALHOST")}


def _known(model: type[BaseModel], values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in model.model_fields}


class _Section(Strict):
    ros__parameters: dict[str, Any]


def _parameter_file(path: Path) -> dict[str, dict[str, Any]]:
    """Read a ROS parameter file whose keys end in a node's name."""
    sections = {}
    for key, section in read_yaml(path).items():
        name = str(key).rpartition("/")[2]
        if name not in MODELS:
            raise unknown(f"node in {path}", key, MODELS)
        sections[name] = parse(_Section, section, f"{path}: {key}").ros__parameters
    return sections
