"""The guard on simulated physics, with a sampler of our own in the application's place."""

from contextlib import closing, contextmanager
from dataclasses import replace

import arm_samples as samples
import numpy as np
import pytest

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.arm.collision.constraints import TorqueBound
from cmax_ros.arm.collision.sampler import find_route
from cmax_ros.arm.exact import make_model
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.meshes import triangles
from cmax_ros.arm.geometry.poses import from_rpy
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.arm.scene.planning_scene import Attachment, Scene
from cmax_ros.arm.trajectory.blending import blend
from cmax_ros.arm.trajectory.timing import time_curve
from cmax_ros.bench.moveit.cells import draw_errand
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.guard import Guard
from cmax_ros.execution.guard.loads import as_load, on_tool
from cmax_ros.execution.task_settings import GuardSettings
from cmax_ros.sim import simulate

LEFT = np.array([0.8, 0.0, 0.0, -2.2, 0.0, 2.2, 0.785])
RIGHT = LEFT * [-1, 1, 1, 1, 1, 1, 1]


class Application:
    def __init__(self, scenario, driver, guard):
        self.cell, self.driver, self.guard = scenario.cell, driver, guard
        self.sent = []
        send = driver.send
        driver.send = lambda trajectory: self.sent.append(trajectory) or send(trajectory)

    @property
    def at(self):
        return self.driver.read().positions

    def timed(self, *waypoints):
        robot, curve = self.cell.robot, blend(np.array([self.at, *waypoints]), lambda *_: False)
        trajectory, _ = time_curve(robot, curve, 0.3, TorqueBound(0.0, robot.effort))
        return replace(trajectory, original="the goal")

    def plan(self, goal):
        obstacles = (*self.cell.obstacles, *self.guard.suspects(self.at))
        checker = Checker(self.cell.robot, obstacles, clearance=0.005)
        return self.timed(*find_route(checker, self.at[None], goal[None])[1:])


@contextmanager
def application(scenario, truth=None, **settings):
    if isinstance(scenario, str):
        scenario = replace(load_scenario(scenario), start=LEFT)
    scenario = scenario if truth is None else replace(scenario, simulation=truth)
    robot = scenario.cell.robot
    with (
        simulate(scenario, 0) as driver,
        closing(Guard(robot, Executor(driver, robot), GuardSettings(**settings))) as guard,
    ):
        guard.see(Scene(scenario.cell.obstacles))
        guard.locate()
        yield Application(scenario, driver, guard)


def test_a_sound_trajectory_is_sent_as_it_came_and_succeeds_on_arrival():
    with application("hidden_1", {}) as app:
        for goal in (RIGHT, LEFT):
            trajectory = app.timed(goal)
            report = app.guard.follow(trajectory)
            assert report.success and not report.incidents and app.sent[-1] is trajectory
            assert np.abs(app.at - goal).max() < 0.01
        assert len(app.sent) == 2 and not app.guard.suspects(app.at)


@pytest.mark.parametrize(("at", "is_contact"), [(0.02, False), (0.5, True)])
def test_the_jolt_with_which_a_trajectory_starts_is_no_contact(at, is_contact):
    with application("hidden_1", {}) as app:
        assert app.guard.follow(app.timed(RIGHT)).success
        path, read = app.timed(LEFT), app.driver.read

        def jolted():
            reading = read()
            jolt = 25.0 * np.eye(7)[0] * (at < reading.progress < at + 0.025)
            return replace(reading, efforts=reading.efforts + jolt)

        app.driver.read = jolted
        assert app.guard.follow(path).success != is_contact


def test_a_panel_is_backed_off_from_refused_and_planned_around():
    with application("hidden_1") as app:
        guard = app.guard
        report = guard.follow(app.timed(RIGHT))
        assert not report.success and "unseen obstacle" in report.error and report.incidents
        boxes = guard.suspects(app.at)
        with make_model("pybullet", app.cell.robot, boxes) as model:
            assert not model.collision(app.at) and not model.collision(RIGHT)
            assert model.collision([LEFT, RIGHT])
        guard.hold(plank := Part((0.1, 0.6, 0.05), 0.0))
        with make_model("pybullet", app.cell.robot, guard.suspects(app.at)) as model:
            assert not model.collision(app.at, plank)
        sent = len(app.sent)
        assert "not sent" in guard.follow(app.timed(RIGHT)).error and len(app.sent) == sent
        assert any(guard.follow(app.plan(RIGHT)).success for _ in range(2))

        volumes = []
        while boxes := guard.suspects(app.at):
            volumes.append(sum(np.prod(box.size) for box in boxes))
            guard.give_way()
        assert volumes == sorted(set(volumes), reverse=True) and volumes
        assert "not sent" in guard.follow(app.timed(LEFT)).error
        assert guard.suspects(app.at)  # or the application would plan the same for ever


def test_a_stuck_joint_is_refused_until_somebody_asks_for_a_retry():
    with application("hidden_1", {"stuck_joints": ["panda_joint5"]}) as app:
        twisted = LEFT + 0.5 * np.eye(7)[4]
        assert "panda_joint5 is stuck" in app.guard.follow(app.timed(twisted)).error
        refusal = app.guard.follow(app.timed(twisted))
        assert "not sent" in refusal.error and not refusal.cycles[0].failed_motions
        app.guard.retry(recover=False)
        assert app.guard.follow(app.timed(twisted)).cycles[0].failed_motions == 1


@pytest.mark.parametrize("truth", [None, {"stuck_joints": ["panda_joint5"]}])
def test_finish_reaches_the_same_end_by_another_route(truth):
    with application("hidden_1", truth, on_miss="finish") as app:
        detour = [LEFT + 0.5 * np.eye(7)[4]] * bool(truth)
        report = app.guard.follow(app.timed(*detour, RIGHT))
        assert report.success and report.cycles[0].failed_motions
        assert np.abs(app.at - RIGHT).max() < 0.01
        shares = [np.abs(each.velocities / app.cell.robot.velocity).max() for each in app.sent]
        assert max(shares) < 0.33  # the application's 0.3


def test_finish_starts_from_the_arm_and_the_scene_as_they_are_now():
    with application("hidden_1", {"stuck_joints": ["panda_joint5"]}, on_miss="finish") as app:
        twisted = LEFT + 0.5 * np.eye(7)[4]
        assert app.guard.follow(app.timed(twisted, LEFT)).success
        app.driver.send(jog := app.timed(LEFT + 0.3 * np.eye(7)[0]))
        while app.driver.read().progress < jog.duration + 0.2:
            pass
        assert app.guard.follow(app.timed(twisted, LEFT)).success
        assert np.abs(app.at - LEFT).max() < 0.01

        crate = Shape("crate", "box", np.full(3, 0.1), app.cell.robot.tool_pose(RIGHT))
        app.guard.look_again = lambda: app.guard.see(Scene((crate,)))
        sent = len(app.sent)
        assert "crate" in app.guard.follow(app.timed(twisted, RIGHT)).error
        assert len(app.sent) == sent


@pytest.mark.parametrize("end_point", ["joints", "tool"])
def test_an_end_that_a_stuck_joint_rules_out_is_reached_only_as_a_tool_pose(end_point):
    truth, settings = {"stuck_joints": ["panda_joint3"]}, {"end_point": end_point, "real": True}
    with application("hidden_1", truth, on_miss="finish", **settings) as app:
        goal, tool_pose = LEFT - 0.4 * np.eye(7)[2], app.cell.robot.tool_pose
        assert app.guard.follow(app.timed(goal)).success == (end_point == "tool")
        assert np.allclose(tool_pose(app.at), tool_pose(goal), atol=0.02) == (end_point == "tool")


def test_finish_carries_an_undeclared_heavy_part_to_the_end(tmp_path):
    errand = draw_errand(tmp_path, "heavy", 0)
    cell = errand.scenario.cell
    with application(errand.scenario, on_miss="finish") as app:
        app.driver.grip(0.0)
        for _ in range(200):
            app.driver.read()
        load = replace(cell.part, mass=0.0)
        assert app.guard.follow(app.timed(errand.goals[0]), load).success
        checker = Checker(cell.robot, cell.obstacles, clearance=0.05)
        route = find_route(checker, app.at[None], errand.goals[1:])
        report = app.guard.follow(app.timed(*route[1:]), load)
        assert report.success and "overloaded" in report.diagnosis[0].text
        assert np.abs(app.at - errand.goals[1]).max() < 0.02


def top_speed(robot, trajectory):
    steps = np.diff(robot.tool_pose(trajectory.positions)[:, :3, 3], axis=0)
    return (np.linalg.norm(steps, axis=1) / np.diff(trajectory.times)).max()


def test_slowing_keeps_the_path_and_ends_where_space_has_been_swept():
    with application("hidden_1", {}, slow=True) as app:
        planned = app.timed(RIGHT + 0.2 * np.eye(7)[3], RIGHT)
        assert app.guard.follow(planned).success
        [sent], path = app.sent, resample(planned.positions, 0.002)
        assert np.abs(sent.positions[:, None] - path).max(axis=2).min(axis=1).max() < 0.01
        assert top_speed(app.cell.robot, sent) < 0.25 < top_speed(app.cell.robot, planned)
        back = app.timed(RIGHT + 0.2 * np.eye(7)[3], LEFT)
        assert app.guard.follow(back).success and app.sent[-1] is back


def test_what_is_attached_to_the_hand_becomes_a_load_in_the_same_place():
    robot = samples.robot("panda")
    box = Shape("box", "box", np.array([0.1, 0.2, 0.3]), from_rpy((0.1, 0.0, 0.2), (0.3, 0.2, 0.1)))
    part, cable = (Attachment("x", link, (box,), ()) for link in ("panda_hand", "panda_link4"))
    assert on_tool(robot, [part, cable]) == [part] and as_load(robot, [], 0.0) is None
    poses = robot.link_poses(LEFT)
    corners = [
        np.sort(triangles(shape)[0], axis=0)
        for shape in (
            as_load(robot, [part], 2.0).at(poses[robot.tool]),
            box.moved(poses[part.link]),
        )
    ]
    np.testing.assert_allclose(*corners, atol=3e-4)
