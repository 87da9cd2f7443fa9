"""Say what keeps a tool pose out of reach."""

from dataclasses import replace

import numpy as np

from cmax_ros.arm import ik
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arrays import Pose

_SLIDE = 10.0  # m that a slide is allowed beyond each end, to see if that would do


def reach_advice(robot: Robot, pose: Pose) -> str | None:
    """Name the joint whose limit excludes `pose`, or say that none does. None if it is reached."""
    if len(ik.solutions(robot, pose, count=1)):
        return None
    extra = np.where(robot.prismatic, _SLIDE, 2 * np.pi)
    middle = np.where(robot.continuous, 0.0, np.nan_to_num(robot.lower) / 2)
    middle += np.where(robot.continuous, 0.0, np.nan_to_num(robot.upper) / 2)
    unbounded = replace(robot, lower=robot.lower - extra, upper=robot.upper + extra)
    postures = ik.solutions(unbounded, pose, middle)
    if not len(postures):
        few = ", or change its yaw" if len(robot.joint_names) < 6 else ""
        return f"no joint's limit is the cause, so move its position nearer to the base{few}"
    excess = np.maximum(np.maximum(robot.lower - postures, postures - robot.upper), 0.0)
    best = excess.sum(axis=1).argmin()
    joint = excess[best].argmax()
    return (
        f"{robot.joint_names[joint]} would have to be {postures[best, joint]:.2f}, and its limits "
        f"are {robot.lower[joint]:g} to {robot.upper[joint]:g}: change the position or yaw"
    )
