import numpy as np
import pytest
from arm_samples import READY, robot
from attempts import AXES, PART, attempt, blocked

from cmax_ros.arm.agent import Query
from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import built_in_explanations
from cmax_ros.arm.explanations import Overload, StuckJoint
from cmax_ros.arm.explanations.obstacle import Obstructed
from cmax_ros.arm.explanations.unknown import Unexplained
from cmax_ros.arm.geometry.joint_paths import resample
from cmax_ros.arm.routing import Ends
from cmax_ros.arm.space.contact import Contact
from cmax_ros.arm.space.swept import SweptSpace
from cmax_ros.arm.unified.incorrect import IncorrectBalls


def sagging(mass):
    """Tilt the wrist until it can no longer hold `mass`."""
    panda, end = robot("panda"), READY + 1.2 * AXES[5]
    way = np.linspace(READY, end, 500)
    torques = panda.torques(way, payload=mass)[:, 5]
    onset = np.argmax(np.abs(torques) > panda.effort[5])
    return attempt(READY, end, PART, way[onset], -0.05 * np.sign(torques[onset]) * AXES[5])


@pytest.mark.parametrize("mass", [5.5, 6.5, 8.0])
def test_positions_alone_bound_the_mass(mass):
    failure = sagging(mass)
    unloaded = attempt(READY, READY + 1.2 * AXES[5])
    found = Overload(robot("panda")).explain([failure], [unloaded])
    assert np.median(found.masses) == pytest.approx(mass, rel=0.15)
    assert found.diagnosis.joint == "panda_joint6"
    beyond = resample(np.array([failure.start, failure.predicted]), 0.05)
    assert found.risk(beyond, PART) > 0.9
    assert found.risk(beyond, None) < 0.2
    assert found.risk(READY[None], PART) < 0.1


def test_a_joint_that_has_held_more_is_not_overloaded():
    failure = sagging(6.5)
    harder = attempt(READY + AXES[0], READY + AXES[0] + 1.2 * AXES[5], PART)
    overload = Overload(robot("panda"))
    assert overload.plausibility(failure, []) > 0.5
    assert overload.plausibility(failure, [harder]) < 0.15


def test_a_stuck_joint_is_pinned_where_it_is_until_it_is_seen_to_move():
    start, stuck = READY + 0.137 * AXES[2], StuckJoint(robot("panda"))
    failure = blocked(start, 2, 1.0)
    assert stuck.plausibility(failure, [attempt(start, start + AXES[0])]) == 1
    assert stuck.explain([failure], []).pinned == {2: pytest.approx(0.137)}
    assert stuck.plausibility(failure, [attempt(start, start + AXES[2])]) == 0


def test_a_joint_that_used_to_move_is_stuck_once_it_fails_both_ways():
    panda, there = robot("panda"), READY + 0.6 * AXES[0]
    belief = Belief.prior(panda, built_in_explanations(panda))
    belief = belief.updated([attempt(READY, there), blocked(there, 0, -1.0)])
    assert not belief.faults.pinned
    belief = belief.updated([blocked(there, 0, 1.0)])
    assert belief.faults.pinned == {0: pytest.approx(0.6)}


def test_spheres_grow_only_as_far_as_successes_allow():
    onset, far = READY + 0.3 * AXES[2], READY + 0.8 * AXES[2] + 0.6 * AXES[0]
    failure = attempt(READY, READY + AXES[2], None, onset, -0.05 * AXES[2])
    alone = Unexplained(robot("panda"), [failure], [])
    refuted = Unexplained(robot("panda"), [failure], [attempt(far, far + 0.1 * AXES[0])])
    assert alone.diagnosis.cause == "unknown"
    assert alone.risk(far[None], None) > 0.3 and refuted.risk(far[None], None) == 0
    assert refuted.risk((onset + 0.05 * AXES[2])[None], None) > 0.7
    assert alone.risk(READY[None], None) == 0


def test_a_route_is_blamed_only_for_a_failure_that_it_would_repeat():
    onset = READY + 0.5 * AXES[0]
    failure = attempt(READY, READY + AXES[0], PART, onset, -0.05 * AXES[0])
    belief = Belief.prior(robot("panda")).updated([failure])
    ends = Ends.free(READY[None]), Ends.free(failure.predicted[None])
    loaded, empty = (IncorrectBalls(Query(*ends, load, None, belief)) for load in (PART, None))
    through = np.array([onset - 0.3 * AXES[0], onset + 0.3 * AXES[0]]) + 0.01
    assert loaded.evidence(through) > 0
    assert loaded.evidence(through + 0.3 * AXES[1]) == 0
    assert empty.evidence(through) == 0


def test_the_oldest_of_many_contacts_still_counts():
    panda = robot("panda")
    beyond = READY + 0.5 * AXES[0]
    places = [
        panda.tool_pose(beyond)[:3, 3] + [0, 0, 0.08],
        *np.linspace([-0.6, 0, 0.2], [-0.6, 0.3, 0.8], 40),
    ]
    up = np.array([[0, 0, 1.0]])
    contacts = {
        blocked(READY, 0, 1.0): Contact(("link",), place[None], up, up, np.ones(1), 1.0)
        for place in places
    }
    obstacles = Obstructed(contacts, SweptSpace.empty(panda))
    assert obstacles.retouches(np.array([READY, READY + 1.2 * AXES[0]]), None) > 2
    assert obstacles.retouches(np.array([READY, READY - AXES[0]]), None) == 0
