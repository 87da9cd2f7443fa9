"""Checks of a live driver, to make before trusting it with a task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.trajectory.primitives import straight
from cmax_ros.arrays import Array, JointPath, Joints
from cmax_ros.errors import InputError
from cmax_ros.execution.driver import Driver, Reading
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.executor.feedback import positions_of
from cmax_ros.execution.executor_settings import ExecutorSettings
from cmax_ros.execution.motion import Motion
from cmax_ros.execution.task.workspace import Workspace

Verdict = Literal["ok", "warning", "failed"]

LISTEN = 1.0  # s
MOST_READINGS = 1000
GOOD_RATE, LEAST_RATE = 50.0, 20.0  # Hz
TRIAL_TURN = 0.1  # rad
TRIAL_SECONDS = 1.0


@dataclass(frozen=True)
class Check:
    """One line of `cmax check`."""

    name: str
    verdict: Verdict
    text: str


def check_driver(
    driver: Driver, workspace: Workspace, settings: ExecutorSettings, move: bool
) -> Iterator[Check]:
    """Listen to the arm. If `move`, and nothing has failed, then turn its last joint a little."""
    cell, robot = workspace.cell, workspace.cell.robot
    heard = list(_check_feedback(driver, robot, settings.xi))
    yield from heard
    if not move:
        yield Check("echo", "warning", "not tested: it shows only in motion, so add --move")
    elif all(each.verdict != "failed" for each in heard):
        arm = Executor(driver, robot, settings)
        state = arm.state()
        path = _trial_path(robot, state.positions)
        if blocked := workspace.collision(path, cell.part if state.holding else None, False):
            yield Check("motion", "failed", f"there is no room to move: {blocked.text}")
        else:
            yield from _check_motion(arm, robot, path)


def _check_feedback(driver: Driver, robot: Robot, xi: float) -> Iterator[Check]:
    """Listen to an arm at rest. Nothing is sent to it."""
    readings = [driver.read()]
    while readings[-1].time - readings[0].time < LISTEN and len(readings) < MOST_READINGS:
        readings.append(driver.read())
    last, positions = readings[-1], positions_of(readings)

    if last.time <= readings[0].time:
        yield Check("feedback rate", "failed", "its clock stands still: check use_sim_time")
    else:
        rate = (len(readings) - 1) / (last.time - readings[0].time)
        verdict = _grade(-rate, -GOOD_RATE, -LEAST_RATE)
        advice = f"; a miss is seen late below {GOOD_RATE:g} Hz" * (verdict != "ok")
        yield Check("feedback rate", verdict, f"{rate:.0f} Hz{advice}")

    noise = positions.std(axis=0)
    yield _against_xi("noise", 4 * noise, robot, xi, "4 sigma is")
    try:
        robot.within_limits(positions.mean(axis=0))
        yield Check("limits", "ok", "every joint is within its limits")
    except InputError as error:
        yield Check("limits", "failed", str(error))
    if last.fault is not None:
        yield Check("fault", "failed", f"the arm has stopped itself: {last.fault}")
    if last.efforts is None:
        yield Check("efforts", "warning", "none reported: a contact stops the arm only at xi")
    else:
        yield Check("efforts", "ok", "reported, so the contact guard can work")
    if robot.gripper is not None:
        yield _check_fingers(last)


def _trial_path(robot: Robot, start: Joints) -> JointPath:
    """Turn the last joint, towards the middle of its range."""
    start = start.clip(robot.lower, robot.upper)
    end, turn = start.copy(), TRIAL_TURN / (10 if robot.prismatic[-1] else 1)
    end[-1] += turn if robot.upper[-1] - start[-1] >= start[-1] - robot.lower[-1] else -turn
    return np.array([start, end])


def _check_motion(arm: Executor, robot: Robot, path: JointPath) -> Iterator[Check]:
    """Move along `path` and back, to see that the arm follows and that its feedback is real."""
    errors = []
    for ends in (path, path[::-1]):
        timed = straight(ends[0], ends[1], TRIAL_SECONDS)
        efforts = robot.torques(timed.positions, timed.velocities, timed.accelerations)
        outcome = arm.move(Motion(ends, timed.times[[0, -1]], timed, efforts, None))
        if outcome.fault is not None:
            yield Check("motion", "failed", str(outcome.fault))
            return
        if (miss := outcome.transitions[-1].miss) is not None:
            name = robot.joint_names[np.abs(miss.error).argmax()]
            text = f"stopped by {miss.trigger}, with {name} {np.abs(miss.error).max():.3f} rad off"
            yield Check("motion", "failed", "; ".join([text, *arm.warnings.values()]))
            return
        errors.append(np.abs(outcome.state.positions - ends[1]))
    yield Check("motion", "ok", f"{robot.joint_names[-1]} went out and came back")
    yield _against_xi("steady error", np.max(errors, axis=0), robot, arm.settings.xi, "it is")
    if "echo" in arm.warnings:
        yield Check("echo", "failed", arm.warnings["echo"])
    else:
        yield Check("echo", "ok", "the feedback is not a copy of the commands")


def _check_fingers(reading: Reading) -> Check:
    if reading.width is None:
        return Check("gripper", "warning", "no width is reported, so a grasp cannot be judged")
    return Check("gripper", "ok", f"the fingers are {1000 * reading.width:.0f} mm apart")


def _against_xi(name: str, errors: Array, robot: Robot, xi: float, subject: str) -> Check:
    verdict, joint = _grade(errors.max(), xi / 2, xi), robot.joint_names[errors.argmax()]
    text = f"{subject} {errors.max():.4f} rad on {joint}, and xi is {xi:g}"
    return Check(name, verdict, text + ": raise xi" * (verdict != "ok"))


def _grade(value: float, good: float, bearable: float) -> Verdict:
    return "ok" if value <= good else "warning" if value <= bearable else "failed"
