"""Planning with a model that is wrong: one search, and the agents built on it. No robot, no ROS."""

from cmax_ros.planning import schedules
from cmax_ros.planning.agents import (
    AdaptiveCmaxPP,
    Agent,
    Cmax,
    CmaxPP,
    Episode,
    NoRouteError,
    Rtaa,
)
from cmax_ros.planning.choice import Decision
from cmax_ros.planning.estimators import KernelQ, KernelValues, QValues, TabularQ, Values
from cmax_ros.planning.incorrect import IncorrectSet, Spheres
from cmax_ros.planning.model import ArrayModel, Model

__all__ = [
    "AdaptiveCmaxPP",
    "Agent",
    "ArrayModel",
    "Cmax",
    "CmaxPP",
    "Decision",
    "Episode",
    "IncorrectSet",
    "KernelQ",
    "KernelValues",
    "Model",
    "NoRouteError",
    "QValues",
    "Rtaa",
    "Spheres",
    "TabularQ",
    "Values",
    "schedules",
]
