"""A controller's state travels apart from its action's feedback and result, and may come later."""

import numpy as np
import pytest

from cmax_ros.arm.trajectory.primitives import straight
from cmax_ros.ros.executor.ownership import Hold, TrajectoryClock
from cmax_ros.ros.executor.reference import Reference

PATH = straight(np.zeros(2), np.ones(2), 2.0)
BEGAN = 10.0


def reference(time, phase):
    return Reference(time, phase, PATH.position(phase), True, 1.0)


def test_a_reference_older_than_the_feedback_is_no_takeover_but_a_restart_is():
    clock = TrajectoryClock(PATH, BEGAN)
    clock.note(BEGAN + 1.0, 1.0)
    assert clock.follows(reference(BEGAN + 0.8, 0.8))
    assert clock.at(BEGAN + 1.0) == pytest.approx(1.0)
    assert not clock.follows(reference(BEGAN + 1.1, 0.1))


def test_a_reference_older_than_the_result_is_no_takeover_but_a_newer_one_is():
    hold = Hold(BEGAN + 2.0, PATH.positions[-1])
    assert hold.is_kept(reference(BEGAN + 1.5, 1.5))
    assert not hold.is_kept(reference(BEGAN + 2.1, 1.5))


def test_the_hold_before_a_goal_that_arrives_late_is_not_taken_for_its_progress():
    clock = TrajectoryClock(PATH, BEGAN)
    assert clock.follows(Reference(BEGAN + 0.04, 0.08, PATH.positions[0], False, 1.0))
    assert clock.follows(reference(BEGAN + 0.05, 0.01))
    assert clock.at(BEGAN + 0.1) == pytest.approx(0.06)
