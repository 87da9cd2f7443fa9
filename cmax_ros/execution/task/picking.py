"""Find the part at a station by touch, and close on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cmax_ros.arm.geometry.shapes import Part, vector
from cmax_ros.arrays import Array, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.report import Evidence
from cmax_ros.execution.task.approaches import whirls
from cmax_ros.execution.task.grips import corners, fingertips
from cmax_ros.execution.task.lengthwise import Lengthwise
from cmax_ros.execution.task.rail import SEARCH
from cmax_ros.execution.task.rocking import first_met
from cmax_ros.execution.task.seating import CLOSE, LEAD, InHand, Seating
from cmax_ros.execution.task.sites import millimetres
from cmax_ros.execution.task.visit import DetourError

REACH = 0.04  # m beyond its grip within which the open hand must meet something to tell a height
ASIDE = 0.02  # m to either side within which a part is looked for
WARILY = 0.75  # share of the creep in a search, since a finger lands harder than the palm
STRAY = 0.006  # m along the fingers from where the last part lay, which says little of the next


class Picking(Seating):
    """A visit with an empty hand."""

    in_hand = InHand()  # of the part that was picked
    _felt = False  # the part's height, at this pick
    _stray = False  # it lay elsewhere along the fingers than the last one

    def pick(self, load: Part) -> None:
        """Close on the part. Raises TaskError if there is none."""
        arm = self._arm
        if arm.state.feels is None:
            self._go(0.0)
            self._visit.align()
            held = arm.grasp(load)
        elif self._robot.gripper is None:
            held = self._suck(load)
        else:
            held = self._pick_as_known(load) or self._pick_by_touch(load)
        if not held:
            self._sites.doubt(self.site)
            nothing = "fingers closed on" if self._robot.gripper else "tool took"
            raise TaskError(Failure.GRASP_FAILED, f"the {nothing} nothing: is a part there?")
        if found := self._sites.expect(self.site):
            grip = self._rail.pose(found.offset)
            axes = grip[:3, :3].T
            tool = self._robot.tool_pose(arm.state.positions)
            shift = axes @ ((tool - grip)[:3, 3] - found.aside)
            shift[1] *= self._robot.gripper is None  # fingers centre the part
            rise = self.expected.rise if self.expected and not self._felt else 0.0
            felt = vector(axes @ self._rail.up * self._felt)
            centring: Evidence = "touch" if self._felt else "learned"
            self.in_hand = InHand(
                vector(shift), rise, felt, centring if found.centred else "unconfirmed"
            )
            self._visit.shift = self._shift(np.array(found.aside))
        if self._stray:
            self._sites.doubt(self.site)

    def _suck(self, load: Part) -> bool:
        """Come to the part's top, or where that should be; if nothing sticks, feel further down."""
        expected = self.expected
        aim = min(expected.offset, 0.0) if expected else 0.0
        start = SEARCH + LEAD
        if expected:
            start = expected.offset + expected.stretch + expected.stale * SEARCH
        height = self._feel(start, aim, usual=expected.offset if expected else None)
        if height is None:
            self._visit.align()
        elif height > SEARCH:
            raise self._in_the_way(height)
        if not self._arm.grasp(load):
            if height is not None or (height := self._feel(aim, -SEARCH)) is None:
                return False
            if not self._arm.grasp(load):
                return False
        self._felt = height is not None
        found = replace(self.site, felt=self._felt)
        self.moved = self._sites.met(found, aim if height is None else height)
        return True

    def _pick_as_known(self, load: Part) -> bool:
        """Go straight to where the part was last time. False: it must be searched for."""
        if (expected := self.expected) is None:
            return False
        shift = self._step_aside(np.array(expected.aside), self._rail.top)
        self._highest = self._rim(load) + SEARCH
        offset = expected.offset
        height = self._feel(offset + expected.stale * SEARCH, offset, shift, usual=offset)
        if height is None:
            self._visit.align()
        if (height is None or height < offset + CLOSE) and self._arm.grasp(load):
            self._sites.confirm(self.site)
            return True
        self._sites.doubt(self.site)
        self._go(self._rail.top)
        return False

    def _pick_by_touch(self, load: Part) -> bool:
        """Lower the open hand until its palm meets the part, or its fingers the stand.

        That tells the part's height. A finger that lands on the part means that it lies aside.
        """
        rail = self._rail
        rim = self._rim(load)
        reach = self._reach(load)
        if reach is not None and self._workspace.crowds_parts(rail.joints(-reach)):
            reach = None  # a neighbour would be pushed aside, and tell no height
        deepest = 0.0 if reach is None else -reach - SEARCH
        first = None
        for aside in self._asides(load):
            shift = self._step_aside(aside, min(rim + SEARCH + LEAD, rail.top))
            height = self._feel(rim + SEARCH + LEAD, deepest, shift, pace=WARILY)
            offset = 0.0 if height is None else height + (reach or 0.0)
            first = height if first is None else first
            if abs(offset) <= (CLOSE if reach is None else SEARCH):
                self._felt = height is not None
                if self._close_on(load, offset, aside, told=self._felt and reach is not None):
                    return True
            if height is None or abs(height - rim) > SEARCH:
                if aside.any():
                    continue
                if offset > CLOSE and height is not None:
                    raise self._in_the_way(height)
                return False
        if first is not None and first < CLOSE:
            return False
        raise self._error(
            first,
            f"the open fingers landed on something at {self._name}, {millimetres(first or 0.0)} "
            "before their grip, and found no part beside that: it may lie too far to one side, "
            "be turned, or be wider than declared",
        )

    def _close_on(self, load: Part, offset: float, aside: Array, told: bool) -> bool:
        """Grasp the part that the hand is around. If its height was `told`, find its ends first."""
        rail = self._rail
        along = rail.pose(0.0)[:3, 0]
        lengthwise = self._along(load, offset, aside) if told else None
        aside = aside + along * (lengthwise or 0.0)
        if not self._felt or abs(rail.height(self._arm.at) - offset) > CLOSE / 2:
            self._go(offset, self._shift(aside))
            self._visit.align(closely=True)
        if not self._arm.grasp(load):
            return False
        self._stray = bool(abs((aside - self._sites.aside(self.site)) @ along) > STRAY)
        found = replace(
            self.site, aside=vector(aside), felt=self._felt, centred=lengthwise is not None
        )
        self.moved = self._sites.met(found, offset)
        return True

    def _along(self, load: Part, offset: float, aside: Array) -> float | None:
        """Return how far the part lies along the fingers; None where that cannot be felt."""
        if self._name in self._visit.cramped or whirls(self._robot, self._rail.leg):
            return None
        rail = self._rail
        ends = Lengthwise(self._workspace, self._arm, self._visit, rail, load, offset, aside)
        try:
            along = ends.find()
        except DetourError:
            self._visit.cramped.add(self._name)
            raise
        if along and np.isinf(along):
            raise self._error(
                offset,
                f"a finger landed on something beyond one end of the part at {self._name}, and its "
                f"other end was not found: it may lie over {millimetres(ASIDE)} along the fingers",
            )
        return along

    def _rim(self, load: Part) -> float:
        """Return the height at which the fingertips are level with the part's top."""
        up = self._rail.up
        seat = self._rail.pose(0.0)
        top = (corners(load, seat) @ up).max() - seat[:3, 3] @ up
        return float(top + fingertips(self._robot) * max(float(-seat[:3, 2] @ up), 0.0))

    def _reach(self, load: Part) -> float | None:
        """Return how far past its grip the open hand goes, in the model, until it meets something.

        None if that tells nothing of the part's height, or would push the part over.
        """
        rail = self._rail
        resting = [load.declared.at(self._station.pose)]

        def meets(depth: float) -> bool:
            joints = rail.joints(-depth)[None]
            return self._workspace.exact.collision(joints, extra=resting) is not None

        from_above = rail.up @ rail.pose(0.0)[:3, 2] < -0.99
        return first_met(meets, min(REACH, -rail.bottom)) if from_above else None

    def _asides(self, load: Part) -> Iterator[Array]:
        """Yield shifts of the hand, across its fingers, one of which fits around the part."""
        assert self._robot.gripper is not None
        yield np.zeros(3)
        room = (self._robot.gripper.max_width - load.width) / 2
        if room < ASIDE:
            step = float(np.minimum((room + ASIDE) / 2, 1.8 * room))
            across = self._rail.pose(0.0)[:3, 1] * step
            yield across
            yield -across

    def _step_aside(self, aside: Array, height: float) -> Joints | None:
        """Go `aside` of the rail at `height`, and return the joints' shift; None for none."""
        if not aside.any():
            return None
        if self._rail.height(self._arm.at) < height - CLOSE:  # first clear of the part
            self._go(height, self._arm.at - self._rail.joints(self._rail.height(self._arm.at)))
        shift = self._shift(aside)
        self._go(height, shift)
        return shift

    def _shift(self, aside: Array) -> Joints | None:
        pose = self._rail.pose(0.0)
        pose[:3, 3] += aside
        return self._rail.shift(0.0, pose) if aside.any() else None
