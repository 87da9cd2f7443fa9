"""Causes of failed motions. Each implements `planning.explanation.Explanation`."""

from cmax_ros.arm.explanations.hypothesis import ArmExplanation, Hypothesis
from cmax_ros.arm.explanations.obstacle import UnseenObstacle
from cmax_ros.arm.explanations.overload import Overload
from cmax_ros.arm.explanations.stuck_joint import StuckJoint

__all__ = ["ArmExplanation", "Hypothesis", "Overload", "StuckJoint", "UnseenObstacle"]
