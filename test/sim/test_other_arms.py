"""The simulator and executor on arms that are not the Panda."""

import numpy as np
import pytest
from arm_samples import files
from arms import rig


@pytest.fixture(autouse=True)
def packaged_robots():
    files("gen3"), files("xarm7")  # skips the test where they are not installed


@pytest.mark.parametrize(
    ("name", "truth", "speed"),
    [
        ("gen3", {}, 1.0),
        ("gen3", {"compliant": True}, 0.2),
        ("gen3", {"arm": "stiff"}, 0.5),
        ("xarm7", {}, 1.0),
        ("ur5", {"arm": "soft"}, 0.2),
        ("ur5", {}, 1.0),
        ("ur5", {"arm": "geared", "quirks": {"efforts": "none"}}, 0.5),
    ],
    ids=str,
)
def test_the_part_is_carried_and_let_go(name, truth, speed):
    with rig(name, over_part=True, object_mass=1.0, **truth) as r:
        r.line(r.cell.pick, 0.02, speed=speed)
        assert not r.pick(speed=speed / 2).missed
        outcome = r.go(r.turned(j1=0.4, j6=0.5), r.turned(), load=r.cell.part, speed=speed)
        assert not outcome.missed and outcome.fault is None and outcome.state.holding
        assert r.world.part_pose()[2, 3] == pytest.approx(r.cell.pick[2, 3] + 0.1, abs=0.02)
        assert not r.line(r.cell.pick, 0.002, load=r.cell.part, touches=True, speed=0.2).missed
        assert not r.arm.release().holding
        assert not r.line(r.cell.pick, 0.1, speed=speed).missed
        np.testing.assert_allclose(r.world.part_pose()[:3, 3], r.cell.pick[:3, 3], atol=0.01)


def test_suction_takes_nothing_from_afar():
    with rig("xarm7", over_part=True) as r:
        r.arm.grasp(r.cell.part)
        assert not r.world.feeder.held


def test_a_continuous_joint_crosses_pi_under_wrapped_feedback():
    start = [3.10, 0.2, 0, -1.5, 0, -1.4, 1.57]
    with rig("gen3", start=start, quirks={"wrapped": True}) as r:
        outcome = r.go(r.turned(j1=2 * np.pi - 6.2))
        assert r.driver.controller.advance().positions[0] == pytest.approx(-3.10, abs=1e-3)
    assert not outcome.missed
    assert np.abs(np.diff(outcome.trace[:, 0])).sum() == pytest.approx(0.083, abs=2e-3)


def test_a_bounded_joint_of_two_turns_is_never_wrapped():
    with rig("xarm7", start=[3.10, -0.5, 0, 0.9, 0, 1.4, 0], quirks={"wrapped": True}) as r:
        assert not r.go(r.turned(j1=0.5)).missed
        assert r.driver.controller.advance().positions[0] == pytest.approx(3.6, abs=1e-3)
