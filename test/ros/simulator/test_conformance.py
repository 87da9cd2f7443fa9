"""One suite for the imitation and for ros2_control itself: both must give these answers."""

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration, Time
from control_msgs.msg import JointTolerance, SpeedScalingFactor
from controller_bench import PANEL_TURN, SLOW, bench
from controller_manager_msgs.srv import SwitchController
from scipy.interpolate import BPoly

from cmax_ros.ros.port import seconds, time_message

SUCCEEDED = GoalStatus.STATUS_SUCCEEDED
CANCELED = GoalStatus.STATUS_CANCELED
ABORTED = GoalStatus.STATUS_ABORTED
RUNNING = {"hardware": "active", "arm": "active", "claims": True, "broadcaster": "active"}


@pytest.fixture(scope="module", params=["imitation", "ros2_control"])
def running(request, tmp_path_factory):
    with bench(tmp_path_factory.mktemp("bench"), request.param == "ros2_control") as arm:
        yield arm


@pytest.fixture
def arm(running):
    running.return_home()
    return running


def under_way(arm):
    """Send joint 1 on a slow turn, and return its goal once the arm moves."""
    goal = arm.send(arm.turn(0, 0.2, 1.0))
    arm.run_until(lambda: arm.reference[0] > arm.home[0] + 0.05)
    return goal


def test_a_malformed_goal_is_rejected(arm):
    def changed(change):
        trajectory = arm.trajectory([(0.5, arm.home), (1.0, arm.home)])
        change(trajectory, trajectory.points[-1])
        return trajectory

    faults = {
        "no points": lambda t, _: t.points.clear(),
        "a joint missing": lambda t, _: t.joint_names.pop(),
        "an unknown joint": lambda t, _: t.joint_names.__setitem__(0, "elbow"),
        "a position missing": lambda _, last: last.positions.pop(),
        "a time repeated": lambda t, last: setattr(t.points[0], "time_from_start", Duration(sec=1)),
        "a final velocity": lambda _, last: setattr(last, "velocities", [1e-6] * 7),
        "efforts": lambda _, last: setattr(last, "effort", [0.0] * 7),
        "an end in the past": lambda t, _: setattr(t.header, "stamp", Time(nanosec=1)),
    }
    arm.run_until(lambda: arm.now > 1.1)
    assert [name for name, fault in faults.items() if arm.send(changed(fault)).accepted] == []
    assert arm.send(changed(lambda *_: None)).accepted


@pytest.mark.parametrize("derivatives", [1, 2, 3])
def test_the_reference_is_linear_cubic_or_quintic(arm, derivatives):
    times = [0.0, 0.3, 0.5]
    tables = np.zeros((3, 3, 7))
    tables[:, 0] = arm.home
    tables[1, :, 0] += [0.05, 0.2, -1.0]
    tables = tables[:, :derivatives]
    goal = arm.send(arm.trajectory([(t, *rows) for t, rows in zip(times, tables, strict=True)]))
    assert arm.ending(goal) == (SUCCEEDED, 0)
    moving = [s.reference for s in arm.states if s.reference.positions[0] > arm.home[0] + 1e-6]
    expected = BPoly.from_derivatives(times, tables)
    assert len(moving) > 10
    for point in moving:
        np.testing.assert_allclose(
            point.positions, expected(seconds(point.time_from_start)), atol=1e-6
        )


def test_a_first_point_at_time_zero_is_a_step_and_a_later_one_is_approached(arm):
    def largest_step(start, angle):
        arm.states.clear()
        arm.run_until(lambda: arm.states)
        aside = arm.home + angle * np.eye(7)[0]
        arm.ending(arm.send(arm.trajectory([(start, aside), (start + 0.2, aside)])))
        rows = np.array([(seconds(s.header.stamp), s.reference.positions[0]) for s in arm.states])
        periods, steps = np.abs(np.diff(rows, axis=0)).T
        return steps.max(), (steps / periods).max()

    assert largest_step(0.0, 0.02)[0] == pytest.approx(0.02, abs=1e-6)
    assert largest_step(0.2, 0.04)[1] == pytest.approx(0.1, abs=0.01)  # rad/s


def test_a_first_point_beyond_the_path_tolerance_is_never_commanded(arm):
    aside = arm.home + 0.2 * np.eye(7)[0]
    limit = [JointTolerance(name=arm.names[0], position=0.1)]
    goal = arm.send(arm.trajectory([(0.0, aside), (0.5, aside)]), path_tolerance=limit)
    assert arm.ending(goal) == (ABORTED, -4)
    np.testing.assert_allclose(arm.resting_place(), arm.home, atol=2e-3)


def test_without_tolerances_a_joint_left_behind_succeeds_and_is_still_commanded(arm):
    goal = arm.send(arm.turn(SLOW, 0.3, 0.1))
    assert arm.ending(goal) == (SUCCEEDED, 0)
    rest = arm.resting_place()
    arrived = next(s for s in arm.states if s.reference.positions[SLOW] > arm.home[SLOW] + 0.2999)
    assert arrived.error.positions[SLOW] > 0.2
    assert rest[SLOW] == pytest.approx(arm.home[SLOW] + 0.3, abs=2e-3)


@pytest.mark.parametrize(
    ("field", "goal_time", "stranger", "ending"),
    [
        ("path_tolerance", 0.0, False, (ABORTED, -4)),
        ("goal_tolerance", 0.1, False, (ABORTED, -5)),
        ("goal_tolerance", 0.0, False, (SUCCEEDED, 0)),  # it waits, however long
        ("path_tolerance", 0.0, True, (SUCCEEDED, 0)),  # an unknown joint discards them all
    ],
)
def test_a_violated_tolerance_aborts_and_holds_the_measured_position(
    arm, field, goal_time, stranger, ending
):
    names = [arm.names[SLOW], *["elbow"] * stranger]
    fields = {field: [JointTolerance(name=name, position=0.05) for name in names]}
    goal_time = time_message(Duration, goal_time)
    goal = arm.send(arm.turn(SLOW, 0.3, 0.1), goal_time_tolerance=goal_time, **fields)
    assert arm.ending(goal) == ending
    if ending[0] == SUCCEEDED and not stranger:
        assert arm.positions[SLOW] > arm.home[SLOW] + 0.24
    moved = arm.resting_place()[SLOW] - arm.home[SLOW]
    assert moved < 0.15 if ending[0] == ABORTED else moved == pytest.approx(0.3, abs=2e-3)


def test_a_cancel_holds_the_measured_position_and_its_code_is_zero(arm):
    goal = arm.send(arm.turn(SLOW, 2.0, 2.0))
    arm.run_until(lambda: arm.reference[SLOW] > arm.positions[SLOW] + 0.1)
    assert arm.port.answer(goal.cancel_goal_async(), 60).goals_canceling
    stopped = arm.positions[SLOW]
    assert arm.ending(goal) == (CANCELED, 0)
    assert arm.resting_place()[SLOW] == pytest.approx(stopped, abs=0.02)


def test_a_new_goal_takes_the_arm_and_the_old_client_is_told_only_when_it_is_over(arm):
    old = under_way(arm)
    new = arm.send(arm.turn(0, -0.1, 1.0))
    arm.run_until(lambda: arm.reference[0] < arm.home[0])
    assert arm.status(new) == GoalStatus.STATUS_EXECUTING
    if arm.aborts_on_preemption:
        assert arm.ending(old) == (ABORTED, -1)
    else:
        assert arm.status(old) == GoalStatus.STATUS_EXECUTING
        assert arm.ending(old) == (CANCELED, 0)
    assert arm.ending(new) == (SUCCEEDED, 0)
    assert arm.resting_place()[0] == pytest.approx(arm.home[0] - 0.1, abs=2e-3)


def test_the_topic_takes_the_arm_and_the_old_goal_succeeds_somewhere_else(arm):
    old = under_way(arm)
    arm.topic.publish(arm.turn(0, -0.05, 0.3))
    assert arm.ending(old) == (SUCCEEDED, 0)
    assert arm.resting_place()[0] == pytest.approx(arm.home[0] - 0.05, abs=2e-3)


def test_speed_scaling_stretches_the_trajectory_and_zero_pauses_it(arm):
    def rate(factor):
        arm.scaling.publish(SpeedScalingFactor(factor=factor))
        arm.run_until(lambda: arm.states[-1].speed_scaling_factor == factor)
        arm.run(0.05)
        first = arm.states[-1]
        arm.run(0.2)
        spans = [
            seconds(part(arm.states[-1])) - seconds(part(first))
            for part in (
                lambda state: state.reference.time_from_start,
                lambda state: state.feedback.time_from_start,
                lambda state: state.header.stamp,
            )
        ]
        assert spans[1] == pytest.approx(spans[2], abs=1e-6)
        return spans[0] / spans[2]

    goal = under_way(arm)
    assert [rate(0.5), rate(0.0), rate(1.0)] == pytest.approx([0.5, 0.0, 1.0], abs=1e-3)
    assert arm.ending(goal) == (SUCCEEDED, 0)


def test_deactivation_aborts_and_rejects_while_joint_states_go_on(arm):
    goal = under_way(arm)
    assert arm.switch(deactivate_controllers=[arm.controller])
    assert arm.ending(goal) == (ABORTED, -1)
    assert not arm.send(arm.turn(0, 0.1, 0.5)).accepted
    assert arm.lifecycle() == RUNNING | {"arm": "inactive", "claims": False}
    stopped = arm.resting_place()
    assert arm.heard_in(0.1) == {"joint_states"}
    assert not arm.switch(deactivate_controllers=[arm.controller])
    assert not arm.switch(activate_controllers=["absent", arm.controller])

    lenient = SwitchController.Request.BEST_EFFORT
    assert arm.switch(activate_controllers=["absent", arm.controller], strictness=lenient)
    assert arm.heard_in(0.1) == {"joint_states", "controller_state"}
    np.testing.assert_allclose(arm.resting_place(), stopped, atol=2e-3)


def test_a_hardware_error_stops_the_broadcaster_too_until_all_is_restarted(arm):
    both = [arm.controller, "joint_state_broadcaster"]
    failed = RUNNING | {"hardware": "unconfigured", "arm": "inactive", "broadcaster": "inactive"}
    goal = arm.send(arm.turn(0, PANEL_TURN, 1.0))
    assert arm.ending(goal) == (ABORTED, -1)
    assert arm.lifecycle() == failed
    assert arm.heard_in(0.1) == set()
    assert not arm.send(arm.turn(0, 0.0, 0.5)).accepted
    assert not arm.switch(activate_controllers=both)

    arm.activate_hardware()  # in vain, while the arm's own stop stands
    arm.run_until(lambda: arm.lifecycle() == failed)

    assert arm.clear_reflex() and arm.activate_hardware()
    assert arm.lifecycle() == failed | {"hardware": "active"}
    assert arm.switch(activate_controllers=both) and arm.lifecycle() == RUNNING
    assert arm.ending(arm.send(arm.turn(0, 0.0, 0.5))) == (SUCCEEDED, 0)
    np.testing.assert_allclose(arm.resting_place(), arm.home, atol=2e-3)


def test_the_gripper_reaches_its_goal(arm):
    for position in (0.02, 0.04):
        outcome = arm.grip(position)
        assert outcome.status == SUCCEEDED and outcome.result.reached_goal
        assert outcome.result.state.position[0] == pytest.approx(position, abs=1e-3)
