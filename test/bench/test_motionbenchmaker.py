"""The MotionBenchMaker benchmark, on problems written here in its format."""

import json

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

pytest.importorskip("ompl")

from cmax_ros.bench import motionbenchmaker
from cmax_ros.bench.harness.trials import Bench
from cmax_ros.bench.motionbenchmaker.planners import Attempt
from cmax_ros.cli import app
from cmax_ros.errors import InputError

NAMES = [f"panda_joint{number}" for number in range(1, 8)]
START = [1.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.785]
GOAL = [-1.0, *START[1:]]


def write_problem(folder, number, goal=GOAL, names=NAMES, fingers=0.065):
    """A post stands on the straight way."""
    post = {
        "id": "post",
        "primitives": [{"type": "cylinder", "dimensions": [0.8, 0.03]}],
        "primitive_poses": [{"position": [0.45, 0, 0.4], "orientation": [0, 0, 0, 1]}],
    }
    state = {"name": [*names, "panda_finger_joint1"], "position": [*START, fingers]}
    joints = [{"joint_name": n, "position": q} for n, q in zip(names, goal, strict=True)]
    request = {
        "start_state": {"joint_state": state},
        "goal_constraints": [{"joint_constraints": joints[::-1]}],
    }
    family = folder / "post_panda"
    family.mkdir(exist_ok=True)
    (family / f"scene{number}.yaml").write_text(yaml.dump({"world": {"collision_objects": [post]}}))
    (family / f"request{number}.yaml").write_text(yaml.dump(request))
    return family / f"request{number}.yaml"


def test_the_report_has_each_path_or_the_reason_for_none(tmp_path):
    write_problem(tmp_path, "0001")
    write_problem(tmp_path, "0002", goal=[-3.0, *GOAL[1:]])
    write_problem(tmp_path, "0003", goal=[0.0, *GOAL[1:]])
    report = tmp_path / "report.json"
    command = ["bench", "motionbenchmaker", str(tmp_path), "--report", str(report)]
    assert CliRunner().invoke(app, command).exit_code == 0
    solved, past_limit, in_post = json.loads(report.read_text())["problems"]
    assert solved["name"] == "post_panda/0001"
    assert solved["solved"] and solved["ompl_solved"] and solved["ms"] > 0
    assert solved["path"][0] == START and solved["path"][-1] == GOAL and len(solved["path"]) > 2
    assert not past_limit["solved"] and "panda_joint1" in past_limit["reason"]
    assert not in_post["solved"] and "goal" in in_post["reason"]


def test_a_colliding_path_is_not_counted(tmp_path, monkeypatch):
    write_problem(tmp_path, "0001")
    monkeypatch.setattr(
        motionbenchmaker, "plan_ours", lambda *_: Attempt(np.array([START, GOAL]), 1)
    )
    [entry] = motionbenchmaker.run(Bench(folder=tmp_path)).extra["problems"]
    assert not entry["solved"]


def test_fingers_are_not_clamped_and_bad_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="no problems"):
        motionbenchmaker.run(Bench(folder=tmp_path))
    assert motionbenchmaker.load_problem(write_problem(tmp_path, "0001")).gripper_position == 0.065
    with pytest.raises(InputError, match="panda_joint1"):
        motionbenchmaker.load_problem(write_problem(tmp_path, "0002", names=list("abcdefg")))
