"""Only the arm's own failure teaches: reflexes, stopped controllers and other nodes' commands."""

import numpy as np
import pytest
from arm_samples import READY
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from std_msgs.msg import Int16
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from wired_arm import PART, arrived, turn, wired

from cmax_ros.errors import Failure, TaskError
from cmax_ros.ros.port import LATCHED

FULL = {"managed": True, "tells_state": True}


def once(condition, action):
    """An `abort_with` that does `action` the first time that `condition` holds."""
    done = []
    return lambda: None if done or not condition() else done.append(True) or action()


def towards(arm, positions, seconds=0.05):
    point = JointTrajectoryPoint(
        positions=list(positions), time_from_start=Duration(nanosec=int(1e9 * seconds))
    )
    return JointTrajectory(joint_names=arm.names, points=[point])


def at_rest(arm):
    """Wait until the other node's motion is over, and the driver has heard so."""
    assert arm.port.wait(lambda: not arm.moving and not arm.follows_plan, 30)
    while arm.driver.read().foreign_commands != arm.driver.read().foreign_commands:
        pass


def other_node(arm, way):
    """Return a function that commands the arm, by a goal or on the topic, as another node would."""
    if way == "topic":
        publisher = arm.node.create_publisher(JointTrajectory, "arm/joint_trajectory", 1)
        assert arm.port.wait(lambda: publisher.get_subscription_count() > 1, 30)  # the arm, and we
        return publisher.publish
    client = ActionClient(arm.node, FollowJointTrajectory, "arm/follow_joint_trajectory")
    assert arm.port.wait(client.server_is_ready, 30)
    return lambda path: client.send_goal_async(FollowJointTrajectory.Goal(trajectory=path)) and None


@pytest.mark.parametrize("mock", [FULL, {}], ids=["managed", "bare"])
def test_d1_a_hardware_error_that_ends_the_joint_states_is_a_reflex(mock):
    with wired(mock=mock, feedback_timeout=0.5) as arm:
        arm.abort_with = once(lambda: arm.positions[0] > 0.2, arm.fail)
        outcome = turn(arm, 0, 0.5)
        assert outcome.fault.failure is Failure.REFLEX and outcome.missed
        assert outcome.transitions[-1].miss.trigger == "reflex"
        assert outcome.transitions[-1].miss.onset[0] == pytest.approx(0.2, abs=0.06)
        arm.restart()
        arm.executor.recover()
        np.testing.assert_allclose(arm.positions, READY, atol=0.01)
        assert arrived(turn(arm, 1, 0.1))


@pytest.mark.parametrize("mock", [FULL, {}], ids=["managed", "bare"])
@pytest.mark.parametrize("told_after", [0.0, 0.08], ids=["told at once", "told past xi"])
def test_d2_a_deactivated_controller_pauses_and_teaches_nothing(mock, told_after):
    with wired(mock=mock) as arm:
        arm.limit = lambda wanted, now, step: np.minimum(wanted, READY + 0.2)
        arm.abort_with = once(lambda: arm.target[0] > 0.2 + told_after, arm.deactivate)
        cancel = arm._cancel
        arm.server.register_cancel_callback(lambda goal: arm.deactivate() and cancel(goal))
        outcome = turn(arm, 0, 0.6)
        assert outcome.fault.failure is Failure.DRIVER_FAULT and not outcome.transitions
        assert "active" in str(outcome.fault)
        sent = len(arm.goals)
        arm.restart()
        arm.executor.recover()
        assert all(len(goal.trajectory.points) < 20 for goal in arm.goals[sent:])  # no back-off
        assert arrived(turn(arm, 1, 0.1))


def test_d2_a_driver_that_is_shut_down_teaches_nothing():
    def shut_down():
        arm.hardware, arm.silent = "inactive", True
        return arm.deactivate()

    with wired(mock=FULL, feedback_timeout=0.5) as arm:
        arm.abort_with = once(lambda: arm.positions[0] > 0.1, shut_down)
        outcome = turn(arm, 0, 0.5)
    assert outcome.fault.failure is Failure.DRIVER_FAULT and not outcome.transitions


@pytest.mark.parametrize(
    ("way", "mock", "tells_preempted"),
    [("topic", FULL, True), ("goal", FULL, False), ("goal", {}, False), ("goal", {}, True)],
)
def test_d3_another_nodes_hold_is_kept_until_recovery(way, mock, tells_preempted):
    with wired(mock=mock) as arm:
        arm.tells_preempted, command = tells_preempted, other_node(arm, way)
        arm.abort_with = once(
            lambda: arm.positions[0] > 0.1, lambda: command(towards(arm, arm.positions))
        )
        outcome = turn(arm, 0, 0.6)
        assert "another node" in str(outcome.fault) and not outcome.transitions
        at_rest(arm)
        assert turn(arm, 0, -0.1).fault is outcome.fault
        with pytest.raises(TaskError, match="another node"):
            arm.executor.grasp(PART)
        assert len(arm.goals) == 1 + (way == "goal") and not arm.cancels and not arm.grips
        assert 0.1 < arm.positions[0] < 0.3
        arm.executor.recover()
        assert arrived(turn(arm, 0, -0.1))


@pytest.mark.parametrize("way", ["topic", "goal"])
def test_d3_a_command_between_two_motions_pauses_but_one_before_a_goal_does_not(way):
    with wired(mock=FULL) as arm:
        command, aside = other_node(arm, way), READY + 0.1 * np.eye(7)[0] + 0.02 * np.eye(7)[1]
        assert arrived(turn(arm, 0, 0.1))
        command(towards(arm, aside))
        assert arm.port.wait(lambda: np.allclose(arm.positions, aside), 30)
        at_rest(arm)
        with pytest.raises(TaskError, match="another node"):
            arm.executor.grasp(PART)
        arm.executor.recover()
        assert arrived(turn(arm, 0, 0.1))

        command(towards(arm, READY))
        assert arm.port.wait(lambda: np.allclose(arm.positions, READY), 30)
        at_rest(arm)
        assert arrived(turn(arm, 0, 0.1))


@pytest.mark.parametrize(("mode", "learned"), [(3, True), (5, False)])
def test_a_protective_stop_teaches_and_a_safeguard_stop_does_not(mode, learned):
    signal = {"topic": "/mock/mode", "type": "std_msgs/msg/Int16", "field": "data"}
    signal |= {"latched": True, "normal": [1, 2], "interruptions": [5, 6, 7]}
    with wired(profile={"fault": signal}) as arm:
        modes = arm.node.create_publisher(Int16, "mode", LATCHED)
        modes.publish(Int16(data=1))
        assert arm.port.wait(modes.get_subscription_count, 30) and arrived(turn(arm, 1, 0.1))
        arm.abort_with = once(
            lambda: arm.positions[0] > 0.1, lambda: modes.publish(Int16(data=mode))
        )
        outcome = turn(arm, 0, 0.5)
        assert f"data={mode}" in str(outcome.fault) and arm.cancels == 1
    assert outcome.missed == learned == (outcome.fault.failure is Failure.REFLEX)


@pytest.mark.parametrize("mock", [FULL, {}], ids=["told", "untold"])
def test_d7_no_goal_begins_with_a_step(mock):
    with wired(mock=mock) as arm:
        arm.abort_with = once(lambda: arm.positions[0] > 0.05, arm.executor.cancel)
        assert turn(arm, 0, 0.4).fault.failure is Failure.CANCELLED
        assert arrived(turn(arm, 0, 0.2, planned_from=0.02))
    assert max(arm.steps) < 1e-6


def test_d7_an_arm_that_sags_is_left_from_the_controllers_set_point():
    with wired(mock=FULL) as arm:
        arm.report = lambda positions: positions - 0.02
        assert arrived(turn(arm, 0, 0.2))
    assert max(arm.steps) < 1e-6


def test_speed_scaling_is_neither_a_miss_nor_a_takeover():
    with wired(mock=FULL) as arm:
        arm.speed_scaling = 0.5
        outcome = turn(arm, 0, 0.25)
    assert arrived(outcome) and outcome.phases[-1] == pytest.approx(outcome.times[-1] / 2, rel=0.2)


@pytest.mark.parametrize(("factor", "words"), [(0.0, "scaled to zero"), (1.5, "1 or less")])
def test_a_goal_that_begins_paused_or_sped_up_teaches_nothing(factor, words):
    with wired(mock=FULL, stall_timeout=1.0) as arm:
        arm.speed_scaling = factor
        outcome = turn(arm, 0, 0.25)
    assert words in str(outcome.fault) and not outcome.transitions


def test_a_goal_does_not_take_the_arm_from_a_trajectory_that_is_still_running():
    with wired(mock=FULL) as arm:
        command = other_node(arm, "topic")
        assert arrived(turn(arm, 0, 0.1))
        path = towards(arm, READY + 0.5)
        path.points[0].time_from_start = Duration(sec=60)
        command(path)
        assert arm.port.wait(lambda: arm.positions[1] > READY[1] + 0.005, 30)
        with pytest.raises(TaskError, match="another node"):
            arm.executor.state()
    assert len(arm.goals) == 1


@pytest.mark.parametrize("mock", [FULL, {}], ids=["told", "untold"])
def test_d7_a_continuous_joint_that_others_turned_far_gets_no_step(mock):
    with wired("six", np.zeros(6), mock=mock) as arm:
        assert arrived(turn(arm, 1, 0.1))
        arm.port.wait(lambda: False, 0.3)  # the time between two goals
        arm.target = arm.target + 4.0 * np.eye(6)[1]
        assert arm.port.wait(lambda: arm.positions[1] > 4, 30) and arrived(turn(arm, 1, 0.1))
        assert arm.positions[1] == pytest.approx(4.2)
    assert max(arm.steps) < 1e-6


def test_d3_a_hold_on_the_spot_between_two_motions_is_a_takeover_with_nothing_to_recover():
    absent = [{"name": "/mock/absent", "type": "std_srvs/srv/Trigger"}]
    with wired(profile={"recovery": absent}, mock=FULL) as arm:
        command, heard = other_node(arm, "topic"), arm.driver.read().foreign_commands
        assert arrived(turn(arm, 0, 0.1))
        command(towards(arm, arm.positions))
        assert arm.port.wait(lambda: arm.driver.read().foreign_commands > heard, 30)
        with pytest.raises(TaskError, match="another node"):
            arm.executor.release()
        at_rest(arm)
        arm.executor.recover()
        assert arrived(turn(arm, 0, 0.1))


def test_an_arm_that_was_moved_clear_after_a_reflex_is_not_dragged_back():
    with wired(mock=FULL, feedback_timeout=0.5) as arm:
        arm.abort_with = once(lambda: arm.positions[0] > 0.1, arm.fail)
        assert turn(arm, 0, 0.3).fault.failure is Failure.REFLEX
        clear = arm.target = READY + np.array([0, 0.4, 0.4, 0, 0, 0, 0])
        arm.restart()
        arm.executor.recover()
        np.testing.assert_allclose(arm.positions, clear)
