"""A grasp is judged by the fingers' width."""

import pytest
from arms import rig

from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.executor import Executor


def test_an_aborted_grasp_on_a_part_holds_and_a_successful_one_on_air_does_not():
    with rig(over_part=True, quirks={"grasp_result": "aborted"}) as r:
        assert not r.arm.grasp(r.cell.part).holding
        assert r.driver.controller.grip_result.succeeded
        r.arm.release()
        r.line(r.cell.pick)
        before = r.world.time
        assert r.arm.grasp(r.cell.part).holding
        assert r.world.time - before < 0.2
        assert not r.driver.controller.grip_result.succeeded
        assert not r.arm.release().holding and not r.world.feeder.held


def test_a_dropped_part_stops_the_motion_and_is_no_miss():
    with rig(over_part=True, object_mass=3.0, grip_strength=36.0) as r:
        assert r.pick(speed=0.1).fault is None
        outcome = r.go(r.turned(j1=1.5), load=r.cell.part)
    assert outcome.fault.failure is Failure.PART_DROPPED
    assert not outcome.missed and not outcome.state.holding


def test_a_part_held_at_start_up_is_never_released():
    with rig(over_part=True) as r:
        r.pick()
        restarted = Executor(r.driver, r.robot)
        assert restarted.state().holding
        with pytest.raises(TaskError) as raised:
            restarted.release()
        assert raised.value.failure is Failure.ALREADY_HOLDING
        assert restarted.grasp(r.cell.part).holding
        with pytest.raises(TaskError):
            restarted.release()
        assert r.world.feeder.held


def test_a_gripper_that_does_not_move_neither_holds_nor_lets_go():
    with rig(over_part=True) as r:
        r.line(r.cell.pick)
        grip, r.driver.grip = r.driver.grip, lambda width: None
        with pytest.raises(TaskError, match="did not close: is its controller active"):
            r.arm.grasp(r.cell.part)
        assert not r.arm.state().holding
        r.driver.grip = grip
        assert r.arm.grasp(r.cell.part).holding
        r.driver.grip = lambda width: None
        with pytest.raises(TaskError, match="did not open"):
            r.arm.release()
        assert r.arm.state().holding
