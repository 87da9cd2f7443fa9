"""The exact models, which have the last word on each motion before it is sent."""

from collections.abc import Sequence

from cmax_ros.arm.exact.model import Collision, ExactModel
from cmax_ros.arm.geometry.shapes import Shape
from cmax_ros.arm.model.robot import Robot
from cmax_ros.files import unknown

__all__ = ["MODELS", "Collision", "ExactModel", "make_model"]

MODELS = ("pybullet", "moveit")


def make_model(name: str, robot: Robot, obstacles: Sequence[Shape]) -> ExactModel:
    """Build the back end `name`. One that is not installed is refused, never replaced."""
    if name == "pybullet":
        from cmax_ros.arm.exact.bullet import BulletModel

        return BulletModel(robot, obstacles)
    if name == "moveit":
        from cmax_ros.arm.exact.moveit import MoveItModel

        return MoveItModel(robot, obstacles)
    raise unknown("model", name, MODELS)
