import numpy as np
import pytest
from arm_samples import READY, robot

from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.space import body

PART = Part((0.1, 0.03, 0.04), 0.1)


@pytest.mark.parametrize("least", [-0.03, 0.0, 0.01])
def test_the_compiled_depths_match_those_of_each_solid(least):
    panda = robot("panda")
    path = resample(np.array([READY, READY + 0.4]), 0.1)
    points = np.random.default_rng(0).uniform([-0.2, -0.2, 0.2], [0.6, 0.5, 0.9], (1500, 3))
    plain = np.full((len(path), len(points)), least)
    for row, frames in zip(plain, panda.frames(path), strict=True):
        for solid in body.solids(panda, PART):
            frame = frames[solid.joint]
            np.maximum(row, -solid.distances((points - frame[:3, 3]) @ frame[:3, :3]), out=row)
    assert (plain > least).sum() > 100
    assert body.depths(panda, PART, path, points, least) == pytest.approx(plain, abs=1e-6)
    assert np.array_equal(
        body.inside(panda, PART, path, points, least), (plain > least).any(axis=0)
    )


def test_fingers_that_hold_a_part_can_be_touched_only_where_they_are():
    panda = robot("panda")
    back = np.linalg.inv(panda.chain.tool)

    def span(solids):
        corners = np.vstack([each.vertices for each in solids if "finger" in each.name])
        return np.ptp(corners @ back[1, :3])

    narrower = span(body.solids(panda, PART)) - span(body.gripping(panda, PART))
    assert narrower == pytest.approx(panda.gripper.max_width - 0.03)
