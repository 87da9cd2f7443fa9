"""Things that are missing from the scene.

A contact suggests a surface that reaches out until swept space, or the goal, refutes it. That one
belief gives the risk of a motion, the hazard that routes are bent around, and what is reported.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cmax_ros.arm.diagnosis import Diagnosis, coordinates
from cmax_ros.arm.explanations.hypothesis import Hypothesis
from cmax_ros.arm.explanations.stuck_joint import StuckJoint
from cmax_ros.arm.geometry.joint_paths import key, resample
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.space.body import arm_length, depths, inside
from cmax_ros.arm.space.boxes import Boxes, Suspects, spread_over
from cmax_ros.arm.space.contact import Contact, locate_miss
from cmax_ros.arm.space.grouping import Obstacle, group
from cmax_ros.arm.space.hazard import Hazard
from cmax_ros.arm.space.swept import SweptSpace
from cmax_ros.arm.space.walls import Plane, suspected_wall
from cmax_ros.arm.transition import Miss, Transition
from cmax_ros.arrays import Array, Indices, JointPath, Mask

NO_FIT = 0.05  # efforts that fit a push worse than this rule one out
ROOMY = 0.1  # chance of its unswept points, below which a contact grows doubtful
CLEAR = 4.0  # spreads of the external torque
UNFELT = 0.25  # plausibility of a miss that only the position error showed
AT_ONCE = 0.004  # rad of a joint's travel
BOXES = 900  # drawn for each belief
UNPROVEN = 0.85  # the greatest risk of a motion that runs through no contact
CLUTTER = 0.02  # hazard about the goal, for each contact after the first
CLUTTER_WIDTH = 0.25  # arm's lengths
BESIDE = 0.03  # arm's lengths from a contact
DEEP = 0.007  # arm's lengths inside the arm at which a contact is run through
SURE = 0.75
WITNESSES = 10  # points that stand for a contact
SKIN = 0.003  # arm's lengths beneath a touched surface
STEP = 0.03  # rad between the configurations that are tested against contacts


class UnseenObstacle:
    """Fits a failure that one push, from outside `swept` space, would account for.

    The `earlier` failures are taken in too, where they fit.
    """

    def __init__(self, swept: SweptSpace, earlier: Sequence[Transition] = ()) -> None:
        self._swept = swept
        self._earlier = earlier
        self._contact = functools.cache(self._locate)

    def plausibility(self, failure: Transition, successes: Sequence[Transition]) -> float:
        miss = failure.known_miss
        found = self._contact(failure)
        # To hold one joint from the very start, an obstacle must have been touching already.
        unmoved = abs(miss.measured - miss.origin)[miss.joint] < AT_ONCE
        at_once = unmoved or len(failure.samples.positions) <= 1
        stuck = StuckJoint(self._swept.robot)
        if found is None or (at_once and stuck.plausibility(failure, successes)):
            return 0.0
        return found.fit * (UNFELT if miss.trigger == "error" else 1.0)

    def explain(
        self, failures: Sequence[Transition], successes: Sequence[Transition]
    ) -> Hypothesis | None:
        earlier = [each for each in self._earlier if self.plausibility(each, ()) > UNFELT / 2]
        contacts = {each: found for each in (*earlier, *failures) if (found := self._contact(each))}
        return Obstructed(contacts, self._swept) if contacts else None

    def _locate(self, failure: Transition) -> Contact | None:
        """Return the contact without the points that were swept; its fit falls with them."""
        miss = failure.known_miss
        if not miss.velocity.any() or (failure.samples.efforts is not None and _unpushed(miss)):
            return None
        found = locate_miss(self._swept.robot, miss, failure.load)
        if found is None:
            return None
        chances = found.chances * self._swept.leaves_room(found)
        fit = (1.0 if miss.effort_jump is None else found.fit) * min(chances.sum() / ROOMY, 1.0)
        return replace(found, chances=chances / chances.sum(), fit=fit) if fit > NO_FIT else None


def _unpushed(miss: Miss) -> bool:
    """Say whether an arm that reports efforts strayed without feeling a push."""
    if miss.trigger != "error":
        return False
    spread = 0.0 if miss.effort_spread is None else miss.effort_spread
    return miss.effort_jump is None or bool((np.abs(miss.effort_jump) < CLEAR * spread).all())


class Obstructed(Hypothesis):
    """Something lies at each of `contacts`, by the failure that felt it, and none in `swept`."""

    def __init__(self, contacts: dict[Transition, Contact], swept: SweptSpace) -> None:
        self.contacts = contacts
        self._swept = swept
        self._robot = swept.robot
        self._towards: dict[tuple[bytes, Part | None], tuple[Suspects, Hazard]] = {}

    @cached_property
    def diagnosis(self) -> Diagnosis:  # type: ignore[override]
        """The obstacle that was touched last."""
        return self.diagnoses[0]

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """One for each suspected obstacle, the last touched first."""
        return [self._describe(*each) for each in self._obstacles]

    @cached_property
    def wall(self) -> Plane | None:
        """The flat surface that was touched last, if it seems to have been touched before."""
        return suspected_wall(self._robot, self.contacts)

    def diagnosis_of(self, failure: Transition) -> Diagnosis:
        """Return the obstacle that `failure`, one of `contacts`, touched."""
        index = list(self.contacts).index(failure)
        return next(
            d for d, o in zip(self.diagnoses, self._obstacles, strict=True) if index in o[1]
        )

    def touches_of(self, obstacle: Diagnosis) -> list[Transition]:
        """Return the failures that touched `obstacle`, one of `diagnoses`."""
        failures = list(self.contacts)
        return [failures[index] for index in self._obstacles[self.diagnoses.index(obstacle)][1]]

    def risk(self, path: JointPath, load: Part | None) -> float:
        risk = self._hazard.risk(path, load)
        if risk > 0.5:
            depth = DEEP * arm_length(self._robot)
            within = inside(self._robot, load, path, self._witnesses[0].reshape(-1, 3), depth)
            if within.reshape(-1, WITNESSES).mean(axis=1).max() > SURE:
                return 1.0
        return min(risk, UNPROVEN)

    def towards(self, goals: JointPath, load: Part | None) -> tuple[Suspects, Hazard]:
        """Return the belief to route by, given that the arm can be at one of `goals`.

        The arm's own volume there is then free or, of several goals, that of the hand.
        """
        if (key(goals), load) not in self._towards:
            first_joint = 0 if len(goals) == 1 else goals.shape[1] - 1
            swept = self._swept.including(goals[:1], load, first_joint)
            suspects = self._suspects
            hazard = self._hazard
            if swept is not self._swept:
                suspects = Suspects.draw(list(self.contacts.values()), swept, BOXES)
                hazard = Hazard.of(suspects, swept)
            # Goals are at things, so where several were met, more are likely there.
            rate = CLUTTER * min(len(self.contacts) - 1, 5)
            tool = self._robot.tool_pose(goals[0])[:3, 3]
            hazard = hazard.raised(rate, tool, CLUTTER_WIDTH * arm_length(self._robot))
            self._towards = {(key(goals), load): (suspects, hazard.less_lessons())}
        return self._towards[key(goals), load]

    def retouches(self, path: JointPath, load: Part | None) -> float:
        """Return the evidence that `path` meets again what was touched: -log of the chance not.

        This is exact where the hazard's grid is coarse, and grows with each touch of one place.
        Points where the arm will be at the end of `path` are taken for misplaced.
        """
        points, normals = self._witnesses.reshape(2, -1, 3)
        points = points - SKIN * arm_length(self._robot) * normals
        possible = ~inside(self._robot, load, path[-1:], points, 0.0)
        met = np.zeros(len(points), dtype=bool)
        met[possible] = inside(self._robot, load, resample(path, STEP), points[possible], 0.0)
        counts = [each.reshape(-1, WITNESSES).sum(axis=1) for each in (met, possible)]
        return float(-np.log1p(-counts[0] / (counts[1] + 1.0)).sum())

    def beside(self, joints: JointPath, load: Part | None, share: float = BESIDE) -> Mask:
        """Mark the rows of `joints` at which a contact is within `share` of the arm's length."""
        near = share * arm_length(self._robot)
        within = depths(self._robot, load, joints, self._places, -near)
        return np.asarray((within > -near).any(axis=1))

    @cached_property
    def _witnesses(self) -> Array:
        """The points that stand for each contact, and their normals: (2, c, WITNESSES, 3)."""
        random = np.random.default_rng(0)
        drawn = ((c, spread_over(c.chances, WITNESSES, random)) for c in self.contacts.values())
        return np.stack([(c.points[rows], c.normals[rows]) for c, rows in drawn], axis=1)

    @cached_property
    def _suspects(self) -> Suspects:
        return Suspects.draw(list(self.contacts.values()), self._swept, BOXES)

    @cached_property
    def _hazard(self) -> Hazard:
        return Hazard.of(self._suspects, self._swept)

    @cached_property
    def _places(self) -> Array:
        return np.array([each.points[each.chances.argmax()] for each in self.contacts.values()])

    @cached_property
    def _obstacles(self) -> list[Obstacle]:
        near = BESIDE * arm_length(self._robot) / 2
        return group(self._suspects, list(self.contacts.values()), self._witnesses[0], near)

    def _describe(self, box: Boxes, touched: Indices) -> Diagnosis:
        [volume] = box.shapes("unseen obstacle")
        contact = list(self.contacts.values())[touched[-1]]
        [gaps] = box.gaps(contact.points[:, None]) / (BESIDE * arm_length(self._robot))
        place = contact.points[(np.log(contact.chances + 1e-12) - gaps**2).argmax()]
        times = "" if len(touched) == 1 else f" {len(touched)} times, last"
        text = (
            f"an unseen obstacle was touched{times} at "
            f"{coordinates(place)}; it may fill "
            f"{' by '.join(f'{side:.2f}' for side in volume.size)} m around "
            f"{coordinates(volume.pose[:3, 3])}"
        )
        return Diagnosis("obstacle", text, volume=volume)
