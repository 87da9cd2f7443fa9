"""The guard node, with move_group or its imitation, and a client in place of MoveIt's own."""

import ast
import signal
from contextlib import contextmanager

import arm_samples as samples
import numpy as np
import pytest
from action_msgs.msg import GoalStatus, GoalStatusArray
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTolerance
from move_groups import KINDS, attachment, box, move_group
from rclpy.action import ActionClient
from rclpy.serialization import serialize_message
from ros_cell import LONG, changed_scenario, outsider, write_yaml
from scipy.interpolate import BPoly
from trajectory_msgs.msg import JointTrajectoryPoint

from cmax_ros.bench.moveit.move_group import parameters
from cmax_ros.errors import InputError
from cmax_ros.files import read_yaml
from cmax_ros.paths import shipped
from cmax_ros.ros.guard.application import OWN_ID
from cmax_ros.ros.guard.goals import sampled
from cmax_ros.ros.guard.launching import GuardArguments, define_guard
from cmax_ros.ros.port import goal_statuses, time_message
from cmax_ros.ros.processes import first_failure, start_nodes

JOINTS = [f"panda_joint{i}" for i in range(1, 8)]
LEFT = np.array([0.8, 0.0, 0.0, -2.2, 0.0, 2.2, 0.785])
RIGHT = LEFT * [-1, 1, 1, 1, 1, 1, 1]
FAR_LEFT = LEFT + np.eye(7)[0]
FIELDS = "positions", "velocities", "accelerations"


def goal_of(times, *tables, joints=JOINTS):
    goal = FollowJointTrajectory.Goal()
    goal.trajectory.joint_names = joints
    for time, *rows in zip(times, *tables, strict=True):
        values = {field: list(map(float, row)) for field, row in zip(FIELDS, rows, strict=False)}
        point = JointTrajectoryPoint(time_from_start=time_message(Duration, time), **values)
        goal.trajectory.points.append(point)
    return goal


@pytest.mark.parametrize("given", [1, 2, 3])
def test_a_goal_is_sampled_as_the_controller_interpolates_it(given):
    times, knots = [0.0, 0.3, 1.0], np.random.default_rng(given).normal(size=(given, 3, 7))
    goal = goal_of(times, *knots[:, :, ::-1], joints=JOINTS[::-1])
    path = sampled(goal, JOINTS, knots[0, 0], np.zeros(7, bool))
    spline = BPoly.from_derivatives(times, knots.swapaxes(0, 1))
    for order, field in enumerate(FIELDS):
        np.testing.assert_allclose(
            getattr(path, field)[:-1], spline(path.times[:-1], order), 0, 1e-9
        )
    assert path.original is goal and path.duration == 1.0


def test_a_goal_starts_at_the_arm_whatever_its_first_time_and_its_turns():
    turning = np.eye(7, dtype=bool)[0]
    path = sampled(goal_of([1.0], [FAR_LEFT + 2 * np.pi * turning]), JOINTS, LEFT, turning)
    np.testing.assert_allclose(path.positions[[0, -1]], [LEFT, FAR_LEFT])
    assert sampled(goal_of([0.0], [LEFT]), JOINTS, LEFT, turning).duration > 0


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        (goal_of([], []), "needs points"),
        (goal_of([1.0, 1.0], [LEFT, LEFT]), "times that rise"),
        (goal_of([1e6], [LEFT]), "at most 3600"),
        (goal_of([1.0], [LEFT[:6]]), "7 positions"),
        (goal_of([1.0], [LEFT], [LEFT[:2]]), "7 velocities"),
        (goal_of([1.0], [LEFT * np.nan]), "not finite"),
        (goal_of([1.0], [LEFT], joints=["a"]), "are a, and not panda_joint1"),
    ],
)
def test_a_bad_goal_is_refused_with_its_cause(goal, words):
    with pytest.raises(InputError, match=words):
        sampled(goal, JOINTS, LEFT, np.zeros(7, bool))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_goal_statuses_are_read_from_their_serialised_form(count):
    statuses = {bytes(range(k, k + 16)): k + 1 for k in range(count)}
    message = GoalStatusArray(status_list=[GoalStatus(status=x) for x in statuses.values()])
    for each, goal in zip(message.status_list, statuses, strict=True):
        each.goal_info.goal_id.uuid = list(goal)
    assert goal_statuses(serialize_message(message)) == statuses


def test_the_launch_file_and_the_shipped_configuration_match_the_node(tmp_path):
    source = ast.parse(shipped("launch/guard.launch.py").read_text())
    (table,) = (
        ast.literal_eval(each.value) for each in source.body if isinstance(each, ast.Assign)
    )
    shown = {name: description.rpartition("[")[2][:-1] for name, description in table.items()}
    assert shown == {name: str(value).lower().lstrip("/") for name, value in GuardArguments()}

    own = {"guard": {"ros__parameters": {"xi": 0.08, "on_miss": "finish"}}}
    arguments = GuardArguments(driver="fr3", params=write_yaml(tmp_path / "own.yaml", own))
    (node,) = define_guard(arguments)
    assert node.parameters == {"xi": 0.08, "on_miss": "finish", "driver": "fr3"}
    with pytest.raises(InputError, match=r"abort.*finish"):
        define_guard(GuardArguments(on_miss="ignore"))

    key = "moveit_simple_controller_manager"
    theirs = read_yaml(shipped("config/moveit_controllers.yaml"))[key]
    theirs[node.namespace]["joints"] = JOINTS
    assert theirs == parameters(samples.robot("panda"), node.namespace)[key]


@contextmanager
def guarded(kind, folder):
    scenario = changed_scenario(folder, "hidden_1", start=LEFT.tolist())
    specs = define_guard(GuardArguments(scenario=scenario), {"scene_timeout": 10.0})
    with (
        start_nodes(specs, "info") as nodes,
        move_group(kind, samples.robot("panda")) as application,
        outsider() as seen,
    ):
        client = ActionClient(seen.port.node, FollowJointTrajectory, "follow_joint_trajectory")
        seen.until(lambda: client.server_is_ready() or first_failure(nodes), LONG)
        assert not first_failure(nodes)
        states, seen.feedback = seen.joint_states(), []

        def send(end, seconds, tolerance=0.0):
            goal = goal_of([0.0, seconds], [seen.resting_place(states), end], np.zeros((2, 7)))
            goal.goal_tolerance = [JointTolerance(name=x, position=tolerance) for x in JOINTS]
            return seen.port.answer(client.send_goal_async(goal, seen.feedback.append), LONG)

        def result(handle):
            return seen.port.answer(handle.get_result_async(), LONG)

        seen.send, seen.result, seen.states, seen.guard = send, result, states, nodes[0].process
        yield seen, application


@pytest.mark.parametrize("kind", KINDS)
def test_the_guard_passes_aborts_tells_move_group_and_stops_the_arm_when_it_dies(kind, tmp_path):
    with guarded(kind, tmp_path) as (seen, application):
        for end in (FAR_LEFT, LEFT):
            assert seen.result(seen.send(end, 1.5)).status == GoalStatus.STATUS_SUCCEEDED
            assert np.abs(seen.resting_place(seen.states) - end).max() < 0.01
        assert not application.objects()
        turned = [each.feedback.actual.positions[0] for each in seen.feedback]
        assert any(LEFT[0] + 0.2 < each < FAR_LEFT[0] - 0.2 for each in turned)
        outcome = seen.result(seen.send(LEFT + 0.01, 0.2, tolerance=1e-9))
        assert outcome.result.error_code == outcome.result.GOAL_TOLERANCE_VIOLATED

        outcome = seen.result(seen.send(RIGHT, 4.0))
        assert application.objects().keys() == {OWN_ID}  # before the application hears of it
        assert outcome.status == GoalStatus.STATUS_ABORTED
        assert "unseen obstacle" in outcome.result.error_string
        assert "not sent" in seen.result(seen.send(RIGHT, 4.0)).result.error_string

        application.apply(attached=[attachment(box("tag", (0.02,) * 3, (0, 0, 0.1), "panda_hand"))])
        assert seen.result(seen.send(LEFT, 2.0)).status == GoalStatus.STATUS_SUCCEEDED
        seen.until(lambda: seen.transitions[-1].loaded)

        for stop in (
            lambda h: h.cancel_goal_async(),
            lambda _: seen.guard.send_signal(signal.SIGKILL),
        ):
            handle = seen.send(FAR_LEFT + 0.9 * np.eye(7)[0], 30.0)
            seen.until_moving(seen.states)
            stop(handle)
            assert seen.resting_place(seen.states)[0] < FAR_LEFT[0] + 0.5
