"""Stations that are a little off, parts that are awkward, and cycles that only seem to be done."""

import copy
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
import yaml
from arm_samples import robot

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.scenario import load_scenario
from cmax_ros.bench.stations import (
    Gauge,
    draw,
    measure,
    mishap,
    nest,
    raised,
    scenario_of,
    stations_off,
    true_model,
)
from cmax_ros.errors import Failure, InputError
from cmax_ros.execution.executor import Executor
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.task import Task
from cmax_ros.execution.task.grips import holds
from cmax_ros.execution.task.sites import Site, Sites
from cmax_ros.execution.task.stations import Stations
from cmax_ros.execution.task.workspace import Workspace
from cmax_ros.execution.task_settings import TaskSettings
from cmax_ros.sim import simulate
from cmax_ros.sim.run import simulated_task
from cmax_ros.sim.world import World

CELLS = Path(__file__).parent / "cells"
QUICK = {"unswept_speed": 5.0}


def document(name):
    return yaml.safe_load((CELLS / f"{name}.yaml").read_text())


def plain(**changes):
    return document("stand_20mm_high") | {"simulation": {}} | changes


def run(model, truth=None, arm="stiff", cycles=1):
    measured = measure(scenario_of(model), scenario_of(truth or model), arm, cycles, **QUICK)
    assert not any(cycle.failed_motions for cycle in measured.report.cycles)
    return measured


def assert_gentle(measured, cycles=1):
    assert measured.report.success, measured.report.error
    assert measured.done == measured.in_place == cycles
    assert measured.force < 80 and measured.drop < 0.002


def assert_stopped(measured, words, failure=Failure.STATION_OFF):
    assert measured.report.error_code == failure and words in measured.report.error
    assert measured.done == 0 and measured.force < 80 and measured.drop == 0
    assert measured.report.cycles[0].place_error is None


def choice(scenario):
    workspace = Workspace(scenario.cell, TaskSettings())
    with closing(workspace.exact):
        prior = Belief.prior(scenario.cell.robot)
        return Stations(workspace).choose("pick", "place", scenario.start, set(), prior)


def test_s1_a_stand_2_mm_high_is_met_gently():
    measured = run(document("stand_2mm_high"))
    assert_gentle(measured)
    stages = {"grasp": "width", "carry": "width", "rest": "touch", "release": "width"}
    assert measured.report.cycles[0].confirmed == stages | {"centring": "touch"}


@pytest.mark.parametrize(
    ("arm", "pick", "place", "quirks"),
    [
        ("stiff", 0.01, 0.02, {}),
        ("soft", -0.02, -0.02, {}),
        ("geared", -0.01, 0.012, {"efforts": "none"}),
    ],
)
def test_s2_s3_stations_that_are_off_are_found_reported_and_learned(arm, pick, place, quirks):
    truth = raised(plain(simulation={"quirks": quirks}), pick, place)
    measured = run(plain(), truth, arm, cycles=2)
    assert_gentle(measured, 2)
    report = measured.report
    told = {each.station: each.offset for each in report.diagnosis}
    assert told == pytest.approx({"pick": pick, "place": place}, abs=0.002)
    assert all(
        x.cause == "station" and ("coarser" in x.text) == bool(quirks) for x in report.diagnosis
    )
    assert report.cycles[0].place_error == pytest.approx(abs(place), abs=0.004)
    assert report.cycles[1].robot_seconds < report.cycles[0].robot_seconds - 5
    assert report.cycles[1].confirmed["centring"] == "learned"
    assert report.cycles[1].place_error == pytest.approx(abs(place), abs=0.004)


@pytest.mark.parametrize(
    ("arm", "force", "seconds", "period"),
    [
        ("stiff", (0, 0, 20), 0.03, 1.2),
        ("geared", (-2, -21, -43), 0.04, 60),
        pytest.param("geared", (0, 0, 50), 0.04, 0.6, marks=pytest.mark.slow),
        pytest.param("soft", (0, 0, 20), 0.1, 1.2, marks=pytest.mark.slow),
    ],
)
def test_knocks_on_the_elbow_are_not_the_stand(monkeypatch, arm, force, seconds, period):
    step, first = World.step, []

    def knock(world):
        if not first and world.feeder.held:
            x, y, z = world.tool_position() - scenario.cell.place[:3, 3]
            if np.hypot(x, y) < 0.01 and z < 0.012:  # 32 mm above the true stand
                first.append(world.time)
        lasts = bool(first) and world.feeder.held and (world.time - first[0]) % period < seconds
        world._data.body("link/panda_link4").xfrc_applied[:3] = np.multiply(force, lasts)
        step(world)

    monkeypatch.setattr(World, "step", knock)
    scenario = scenario_of(document("stand_20mm_low"))
    measured = measure(scenario, scenario, arm, cycles=1, **QUICK)
    assert first and measured.done == 1 and measured.force < 80 and measured.drop < 0.002
    assert measured.report.station_offsets["place"] == pytest.approx(-0.02, abs=0.002)


def test_s3_a_part_is_let_go_in_the_air_only_if_that_is_asked_for():
    cell = document("place_in_air")
    assert_stopped(run(cell), "nothing bears the part")
    cell["place"]["drop"] = True
    measured = run(cell)
    [cycle] = measured.report.cycles
    assert cycle.success and cycle.place_error is None and cycle.confirmed["rest"] == "unconfirmed"


@pytest.fixture
def set_downs(monkeypatch):
    """When the simulator's held part came to bear on something at the place, each time."""
    step, times, last = World.step, [], [-1.0]

    def count(world):
        step(world)
        forces = world._contacts.forces(world.feeder.part.body, True) if world.feeder.held else ()
        if any(forces) and world.tool_position()[1] < 0:
            times.extend([world.time] * (world.time > last[0] + 0.25))
            last[0] = world.time

    monkeypatch.setattr(World, "step", count)
    return times


@pytest.mark.parametrize(
    ("name", "words"), [("nest_20mm_aside", "one side only"), ("place_occupied", "is occupied")]
)
def test_s4_a_place_that_is_blocked_is_named(set_downs, name, words):
    measured = run(document(name))
    assert_stopped(measured, words)
    assert [each.cause for each in measured.report.diagnosis] == ["station"]
    assert 1 <= len(set_downs) <= 3


@pytest.mark.parametrize(
    "signs",
    [(1, -1), *(pytest.param(x, marks=pytest.mark.slow) for x in [(1, 1), (-1, 1), (-1, -1)])],
)
def test_s4_a_part_on_two_walls_of_its_nest_is_felt_to_be_within_three_touches(set_downs, signs):
    cell = plain()
    walls = nest(cell, 0.012 * np.array(signs), 0.02)
    assert_stopped(run(cell, plain(simulation={"hidden_obstacles": walls})), "one side only")
    assert 1 <= len(set_downs) <= 3


def nested(cell, aside, height=0.02):
    walls = nest(cell, np.array([0, aside]), height)
    named = [each | {"name": f"wall {i}"} for i, each in enumerate(walls)]
    return cell | {"obstacles": [*cell["obstacles"], *named]}


def test_a_part_for_a_deep_nest_is_held_so_that_the_closed_fingers_clear_its_walls():
    assert_gentle(run(nested(plain(), 0.0, 0.03)))


def test_the_rim_of_a_low_nest_is_not_taken_for_its_floor():
    measured = run(nested(plain(), 0.0), nested(raised(plain(), 0.0, -0.018), 0.015))
    assert_stopped(measured, "one side only")


@pytest.mark.slow
def test_a_geared_arm_feels_a_slow_touch_and_a_soft_one_does_not_overrate_its_sag():
    assert mishap("geared", 1).force < 60
    assert not any(cycle.failed_motions for cycle in stations_off("soft", 116)[0].report.cycles)


@pytest.mark.slow
def test_a_soft_arm_whose_tilted_part_hovers_just_above_the_stand_finishes():
    assert_gentle(stations_off("soft", 1_500_005)[0], 3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1_100_042, 1_100_132, 1_100_141, 1_500_014])
def test_a_soft_arm_that_reaches_far_does_not_land_on_a_part_that_lies_as_modelled(seed):
    measured = true_model("soft", seed)
    assert_gentle(measured)
    assert measured.force < 50 and measured.report.diagnosis == []


@pytest.mark.slow
def test_the_errors_of_a_soft_arm_at_the_pick_and_at_the_place_do_not_add_up_to_a_miss():
    assert_gentle(true_model("soft", 1_500_098))


def test_s4_a_part_that_lies_aside_and_is_taller_is_found():
    truth = plain(object={"size": [0.12, 0.05, 0.08], "mass": 0.2})
    truth["pick"]["position"] += np.array([0.018 * np.sin(0.6), -0.018 * np.cos(0.6), 0.01])
    truth["pick"]["position"] = truth["pick"]["position"].tolist()
    truth["place"]["position"][2] += 0.01
    measured = run(plain(), truth, cycles=2)
    assert_gentle(measured, 2)
    assert any("aside" in each.text for each in measured.report.diagnosis)


def lengthwise(metres):
    truth = plain()
    way = np.array([np.cos(0.6), np.sin(0.6), 0.0])
    truth["pick"]["position"] = (truth["pick"]["position"] + metres * way).tolist()
    return truth


@pytest.mark.parametrize(
    ("arm", "metres"), [("stiff", 0.019), pytest.param("soft", -0.012, marks=pytest.mark.slow)]
)
def test_s4_a_part_that_lies_aside_along_the_fingers_is_found_and_lifted_out_of_its_nest(
    arm, metres
):
    truth = lengthwise(metres)
    walls = nest(truth | {"place": truth["pick"]}, np.zeros(2), 0.025)[:2]  # at its ends
    measured = run(plain(), truth | {"simulation": {"hidden_obstacles": walls}}, arm, cycles=3)
    assert_gentle(measured, 3)
    [finding] = measured.report.diagnosis
    assert int(re.search(r"(\d+) mm aside", finding.text)[1]) == pytest.approx(
        1000 * abs(metres), abs=3
    )
    first, second, third = (cycle.robot_seconds for cycle in measured.report.cycles)
    assert third < second / 2 < first  # it is trusted once two parts have lain alike


def test_s4_a_part_too_far_along_the_fingers_is_left_and_a_neighbour_is_not_taken_for_it():
    assert_stopped(run(plain(), lengthwise(-0.035)), "along the fingers")
    neighbour = {"size": [0.05, 0.05, 0.06], **lengthwise(0.09)["pick"]}
    measured = run(plain(), plain(simulation={"hidden_obstacles": [neighbour]}))
    assert_gentle(measured)
    assert measured.report.diagnosis == []


@pytest.mark.parametrize(
    "quirks", [{"efforts": "none"}, {"tool_signal": True}, pytest.param({}, marks=pytest.mark.slow)]
)
def test_s5_a_part_that_suction_loses_is_not_called_placed(quirks):
    robot("xarm7")  # skips without its description
    cell = document("suction_lost")
    cell["simulation"]["quirks"] = quirks
    report = measure(scenario_of(cell), scenario_of(cell), "stiff", 1, **QUICK).report
    assert not report.cycles[0].success
    assert report.error_code in (Failure.GRASP_FAILED, Failure.PART_DROPPED, Failure.STATION_OFF)


@pytest.mark.parametrize(
    ("efforts", "evidence"),
    [("full", "weight"), pytest.param("none", "unconfirmed", marks=pytest.mark.slow)],
)
def test_s5_suction_is_confirmed_by_weight_or_said_to_be_unconfirmed(efforts, evidence):
    robot("xarm7")
    cell = document("suction_lost") | {"simulation": {"quirks": {"efforts": efforts}}}
    cell["object"]["mass"] = 1.0
    measured = run(cell)
    assert measured.in_place == 1
    stages = {"grasp": evidence, "carry": evidence, "rest": "touch", "release": evidence}
    [cycle] = measured.report.cycles
    assert cycle.confirmed == stages | {"centring": "unconfirmed"}  # a cup takes a part anywhere
    assert cycle.place_error is None


def test_s5_a_weight_that_goes_in_the_carry_is_a_lost_part_and_no_obstacle():
    robot("xarm7")
    scenario = scenario_of(document("suction_lost") | {"simulation": {"object_mass": 1.0}})
    report = measure(scenario, scenario, "stiff", 1, grip_lasts=1.8, **QUICK).report
    assert report.error_code == Failure.PART_DROPPED and report.cycles[0].failed_motions == 0
    assert "obstacle" not in [each.cause for each in report.diagnosis]
    assert report.cycles[0].confirmed == {"grasp": "weight"}


def test_s5_a_loss_that_shows_only_a_motion_later_leaves_no_obstacle():
    robot("xarm7")
    report = mishap("stiff", 189).report
    assert report.error_code == Failure.PART_DROPPED and report.cycles[0].failed_motions == 1
    assert report.diagnosis == []


def test_s5_a_weight_that_stays_on_the_tool_is_no_release(monkeypatch):
    robot("xarm7")
    monkeypatch.setattr(Gauge, "grip", lambda self, width: width or self.world.grip(width))
    measured = run(document("suction_lost") | {"simulation": {"object_mass": 1.0}})
    assert measured.done == 0 and "has not let go" in measured.report.error


@pytest.mark.parametrize(
    "name", ["machine_vise", pytest.param("shelf_deep", marks=pytest.mark.slow)]
)
def test_s6_vises_and_shelves(name):
    assert_gentle(run(document(name)))


def test_s6_a_part_is_carried_into_a_shelf_and_then_lowered_or_goes_as_it_is_told():
    def corners(cell):
        scenario = scenario_of(cell)
        line = choice(scenario).places.lines[0]
        ends = np.array([line.above, *(leg[-1] for leg in (*line.inward, *line.outward))])
        return np.diff(scenario.cell.robot.tool_pose(ends)[:, :3, 3], axis=0)

    cell = document("shelf_edge")
    assert corners(cell)[:2] == pytest.approx(np.array([[0.1, 0, 0], [0, 0, -0.04]]), abs=1e-3)
    cell["place"] |= {"approach": {"length": 0.05}, "lift": 0.02}
    cell["place"]["retreat"] = {"direction": [-2, 0, 0], "length": 0.08}
    wanted = [[0.05, 0, 0], [0, 0, -0.02], [-0.08, 0, 0]]
    assert corners(cell) == pytest.approx(np.array(wanted), abs=1e-3)


def test_s7_a_cylinder_and_a_mesh_are_picked(tmp_path):
    cylinder = {"type": "cylinder", "radius": 0.025, "height": 0.06, "mass": 0.2}
    assert_gentle(run(plain(object=cylinder)))

    # In millimetres, away from its origin, and too wide for the fingers but at its stem.
    stem = trimesh.creation.box([100, 30, 60]).apply_translation([250, 0, 30])
    head = trimesh.creation.box([20, 100, 60]).apply_translation([310, 0, 30])
    (stem + head).export(tmp_path / "tee.stl")
    tee = {"mesh": str(tmp_path / "tee.stl"), "scale": 0.001, "mass": 0.2}
    cell = plain(object=tee | {"centre_of_mass": [0.01, 0, 0]})
    grip = choice(scenario_of(cell)).hold.grip
    assert grip.width == pytest.approx(0.03, abs=0.004) and grip.position[0] == 0.01
    assert_gentle(run(cell))


def test_grips_suit_the_part_and_the_users_own_replace_them():
    def first(*size):
        return next(holds(robot("panda"), Part(size, 0.1), upright=False))

    box = first(0.2, 0.06, 0.06)
    assert [each.load for each in box] == [Part((0.2, 0.06, 0.06), 0.1)] * 2
    assert {each.load.width for each in first(0.05, 0.03, 0.06)} == {0.05, 0.03}
    assert {each.load.width for each in first(0.05, 0.2, 0.06)} == {0.05}
    assert first(0.1, 0.05, 0.008)[0].grip.position[2] > 0.004  # the fingertips clear the stand

    cell = plain()
    cell["object"]["grasps"] = [{"position": [0.04, 0, 0.005]}]
    scenario = scenario_of(cell)
    hold = choice(scenario).hold
    tool = scenario.cell.pick @ hold.grip.offset
    assert (tool - scenario.cell.pick)[:3, 3] == pytest.approx([0.033, 0.0226, 0.005], abs=1e-4)
    assert hold.load.at(tool).pose == pytest.approx(scenario.cell.pick)


@pytest.mark.parametrize(
    ("key", "change", "words"),
    [
        ("object", {"type": "sphere"}, "object.type"),
        ("object", {"type": "cylinder"}, "takes radius and height"),
        ("object", {"centre_of_mass": [20, 0, 0]}, "outside the part"),
        ("object", {"grasps": [{"position": [0, 0, 0.3]}]}, "none of its grasps"),
        ("place", {"approach": {"direction": [0, 0, 0]}}, "must not be zero"),
        ("place", {"retreat": {"length": 100}}, "retreat.length"),
    ],
)
def test_a_mistake_in_a_part_or_a_way_is_named(key, change, words):
    cell = plain()
    cell[key] |= change
    with pytest.raises(InputError, match=words):
        choice(scenario_of(cell))


def test_s8_approaches_keep_clear_of_the_joints_limits():
    cells = [document("shelf_joint_limit"), draw(np.random.default_rng(1))]
    for scenario in map(scenario_of, cells):
        arm = scenario.cell.robot
        chosen = choice(scenario)
        path = np.vstack([each.down for each in (*chosen.picks.lines, *chosen.places.lines)])
        assert np.minimum(path - arm.lower, arm.upper - path).min() >= 0.03


def test_s9_the_grip_is_the_quick_one_however_the_part_is_turned():
    seats = []
    for name in ("cell", "turned"):
        scenario = load_scenario(CELLS / "wrist_half_turn" / f"{name}.yaml")
        entries = choice(scenario).picks.ends.joints
        seats.append(entries[np.linalg.norm(entries - scenario.start, axis=1).argmin()])
    assert seats[0] == pytest.approx(seats[1], abs=0.01)
    assert np.abs(seats[0] - scenario.start).max() < np.pi / 2


def test_s7_s10_a_tall_part_is_picked_and_its_place_is_planned_for_it():
    true = scenario_of(document("tall_part"))
    told = replace(true.cell, part=Part((0.3, 0.06, 0.3), 0.1))  # would sink into the fixture
    driver = simulate(true)
    with closing(Task(told, Executor(driver, told.robot), TaskSettings(**QUICK))) as task:
        assert task.pick_place(pick_only=True, part=true.cell.part).success
        assert task.pick_place(place_only=True).success
    assert driver.world.placements[0][:3, 3] == pytest.approx(true.cell.place[:3, 3], abs=0.003)


def test_a_learned_station_that_is_lower_than_before_is_followed_down():
    cell = plain()
    lifted = copy.deepcopy(cell)
    lifted["place"]["position"][2] += 0.007  # within one site, and to the task as if it had sunk
    with simulated_task(scenario_of(cell), TaskSettings(**QUICK)) as (task, _):
        assert task.pick_place().diagnosis == []
        report = task.pick_place(2, place=scenario_of(lifted).cell.place)
        assert report.success and report.station_offsets["place"] < -0.004
        assert task.forget_finding("station").station == "place"


def test_stations_that_were_raised_in_a_pause_are_met_gently():
    cell = scenario_of(plain())
    driver = Gauge(World(cell), 0)
    with closing(Task(cell.cell, Executor(driver, cell.cell.robot), TaskSettings(**QUICK))) as task:
        assert task.pick_place(2).success
        changed = replace(scenario_of(raised(plain(), 0.02, 0.015)), start=driver.read().positions)
        paused = driver.world.time + 31
        driver.__init__(World(changed), 0)
        while driver.read().time < paused:
            pass
        report = task.pick_place()
    assert report.success and driver.world.peak_station_force < 80
    assert report.station_offsets == pytest.approx({"pick": 0.02, "place": 0.015}, abs=0.002)
    assert all("now" in each.text for each in report.diagnosis)


def test_offsets_grow_certain_are_shared_by_neighbours_and_are_checked_after_a_restart(tmp_path):
    here = Site("tray", False, (0.4, 0.0, 0.1), (0.0, 0.0, 1.0))
    with closing(Memory(tmp_path / "memory.sqlite", robot("panda"))) as memory:
        sites = Sites(memory)
        assert sites.expect(here) is None
        stretches = []
        for _ in range(3):
            assert not sites.met(here, 0.007)
            stretches.append(sites.expect(here).stretch)
        assert stretches[0] > stretches[1] > stretches[2]
        assert sites.expect(replace(here, position=(0.5, 0.0, 0.1))).stretch > stretches[2]
        assert sites.expect(replace(here, position=(0.4, 0.0, 0.16))) is None  # the next layer

        restarted = Sites(memory)
        [finding] = restarted.diagnosis()
        assert finding.text == "the stand at tray is 7 mm higher than modelled"
        assert restarted.expect(here) is None
        assert restarted.met(here, -0.003) and "now 3 mm lower" in restarted.diagnosis()[0].text


def test_a_grid_shares_its_offset_and_an_arm_that_brakes_late_creeps_from_higher():
    slot = Site("tray", False, (0.4, 0.0, 0.1), (0.0, 0.0, 1.0), grid=True)
    sites = Sites(None)
    sites.met(slot, 0.007)
    assert sites.expect(replace(slot, position=(0.4, 0.4, 0.1))).offset == 0.007
    prompt = Sites(None)
    prompt.met(slot, 0.007)
    prompt.met(slot, 0.007)
    sites.met(replace(slot, overshoot=0.003), 0.007)
    assert sites.expect(slot).stretch == pytest.approx(prompt.expect(slot).stretch + 0.003)


def test_an_offset_that_may_be_the_parts_is_said_to_be_and_a_moved_pick_puts_it_in_doubt():
    place = Site("place", False, (0.4, 0.0, 0.1), (0.0, 0.0, 1.0))
    pick = replace(place, station="pick", picking=True)
    sites = Sites(None)
    sites.met(pick, 0.01)
    sites.met(place, 0.011)
    assert "unless the part is that much taller" in sites.diagnosis()[0].text
    assert sites.met(replace(place, blind=True), 0.02)
    assert "unless the part was that far off" in sites.diagnosis()[0].text
    assert sites.expect(place)
    assert sites.met(pick, 0.0) and sites.expect(place) is None
