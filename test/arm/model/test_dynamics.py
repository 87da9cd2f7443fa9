"""The seam for torques, against the slope of the arm's potential energy."""

from dataclasses import replace

import numpy as np
import pytest
from arm_samples import random_joints, robot


def potential(dynamics, q, payload):
    frames = dynamics.chain.frames(q)
    centres = np.einsum("jik,jk->ji", frames[:, :3, :3], dynamics.centres) + frames[:, :3, 3]
    held = frames[-1, :3, :3] @ dynamics.payload_centre + frames[-1, :3, 3]
    return -(dynamics.masses @ centres + payload * held) @ dynamics.gravity


@pytest.mark.parametrize("gravity", [(0, 0, -9.81), (9.81, 0, 0), (3, -4, 8)])
@pytest.mark.parametrize("name", ["panda", "six"])
def test_holding_still_balances_gravity_from_any_side(name, gravity):
    arm = robot(name)
    old = arm.dynamics
    dynamics = replace(old, masses=old.masses[::-1] + 0.5, gravity=np.array(gravity))
    for q in random_joints(arm, 5):
        slope = [
            (potential(dynamics, q + step, 2.0) - potential(dynamics, q - step, 2.0)) / 2e-6
            for step in 1e-6 * np.eye(len(q))
        ]
        assert dynamics.torques(q, payload=2.0) == pytest.approx(slope, abs=1e-5)


def test_the_regressor_gives_the_torques_of_any_payload():
    dynamics = robot("six").dynamics
    q, v, a = (random_joints(robot("six"), 4, seed) for seed in range(3))
    [predicted] = dynamics.regressor(q, v, a).at(np.array([3.5]))
    assert predicted == pytest.approx(dynamics.torques(q, v, a, payload=3.5))
