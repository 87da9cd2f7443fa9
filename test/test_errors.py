import pickle

import numpy as np
import pytest
from arm_samples import READY, robot

from cmax_ros.arm.collision.checker import Checker
from cmax_ros.errors import (
    Failure,
    JointCountError,
    JointLimitError,
    OutOfRangeError,
    TaskError,
    UnknownNameError,
)


def test_a_refusal_holds_the_value_and_what_was_allowed():
    panda = robot("panda")
    with pytest.raises(JointLimitError) as raised:
        panda.within_limits(np.where(np.arange(7) == 3, 1.0, READY))
    limit = raised.value
    assert (limit.joint, limit.value) == ("panda_joint4", 1.0)
    assert (limit.lower, limit.upper) == (panda.lower[3], panda.upper[3])
    with pytest.raises(JointCountError, match=r"7 joint values .*panda_joint7\), not 6"):
        panda.within_limits(READY[:6])
    with pytest.raises(OutOfRangeError, match=r"clearance must be from 0 to 1 m, not 2"):
        Checker(panda, (), clearance=2.0)


@pytest.mark.parametrize(
    "error",
    [
        JointLimitError("elbow", 3.0, -1.0, 1.0),
        UnknownNameError("agent", "astar", ["cmax", "rtaa"]),
        TaskError(Failure.NO_ROUTE, "no route"),
    ],
)
def test_an_error_crosses_to_another_process_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
