from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from arms import load, rig

from cmax_ros.arm.geometry.poses import from_rpy, tool_down
from cmax_ros.arm.geometry.shapes import Part, Shape
from cmax_ros.execution.checks.cell import check_cell
from cmax_ros.execution.checks.driver import check_driver
from cmax_ros.execution.executor_settings import ExecutorSettings
from cmax_ros.execution.task.workspace import Workspace
from cmax_ros.execution.task_settings import TaskSettings


def troubles(cell, checks):
    with closing((workspace := Workspace(cell, TaskSettings())).exact):
        return {each.name: each for each in checks(workspace) if each.verdict != "ok"}


def driver_troubles(r, move):
    return troubles(r.cell, lambda space: check_driver(r.driver, space, ExecutorSettings(), move))


def test_the_arm_moves_only_when_asked_to():
    with rig() as r:
        send, r.driver.send = r.driver.send, lambda _: pytest.fail("a trajectory was sent")
        assert list(driver_troubles(r, move=False)) == ["echo"]
        r.driver.send = send
        assert not driver_troubles(r, move=True)
        np.testing.assert_allclose(r.truly(), r.start, atol=1e-3)


@pytest.mark.parametrize(
    ("quirks", "name", "verdict"),
    [
        ({"feedback_rate": 30}, "feedback rate", "warning"),
        ({"feedback_rate": 10}, "feedback rate", "failed"),
        ({"noise": 0.02}, "noise", "failed"),
        ({"tracking_error": 0.015}, "steady error", "warning"),
        ({"efforts": "none"}, "efforts", "warning"),
        ({"echo": True}, "echo", "failed"),
        ({"unresponsive": True}, "motion", "failed"),
    ],
)
def test_each_flaw_of_a_driver_is_named(quirks, name, verdict):
    settings = ExecutorSettings(xi=0.025 if name == "steady error" else 0.05)
    with rig(quirks=quirks) as r:
        found = troubles(r.cell, lambda space: check_driver(r.driver, space, settings, True))
    assert {key: each.verdict for key, each in found.items()} == {name: verdict}


def test_a_start_far_beyond_a_limit_is_named_and_nothing_moves():
    with rig(start=[0, -0.4, 0, -2, 0, 1.6, 2.89]) as r:
        read, beyond = r.driver.read, 0.3 * np.eye(7)[6]
        r.driver.read = lambda: replace(reading := read(), positions=reading.positions + beyond)
        r.driver.send = lambda _: pytest.fail("a trajectory was sent")
        text = driver_troubles(r, move=True)["limits"].text
    assert "panda_joint7 is 3.19" in text and "2.8973" in text


def box(size, position):
    return Shape("crate", "box", np.array(size), from_rpy(position))


@pytest.mark.parametrize(
    ("change", "name", "text"),
    [
        (lambda cell: {}, None, None),
        (lambda cell: {"pick": tool_down((2, 0, 0.1), 0)}, "pick", "unreachable"),
        (lambda cell: {"place": tool_down((0.3, -0.3, 0.4), 0)}, "place stand", "beneath"),
        (lambda cell: {"part": Part(cell.part.size, 50.0)}, "pick torque", "% of the limit"),
        (
            lambda cell: {"obstacles": (*cell.obstacles, box([0.1] * 3, cell.place[:3, 3]))},
            "place",
            "crate",
        ),
        (
            lambda cell: {"obstacles": (*cell.obstacles, box([0.1] * 3, (0.4, 0, 0.6)))},
            "start",
            "crate",
        ),
    ],
)
def test_each_flaw_of_a_cell_is_named(change, name, text):
    scenario = load("heavy_4")
    cell = replace(scenario.cell, **change(scenario.cell))
    found = troubles(cell, lambda space: check_cell(space, scenario.start))
    assert text in found[name].text if name else not found
