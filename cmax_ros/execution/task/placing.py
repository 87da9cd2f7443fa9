"""Lower the held part until its station bears it, and name whatever else it meets."""

from dataclasses import replace

import numpy as np

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arrays import Joints
from cmax_ros.execution.task.alignment import OffTargetError
from cmax_ros.execution.task.grips import corners
from cmax_ros.execution.task.rail import SEARCH
from cmax_ros.execution.task.rocking import CLEAR, is_nested, lowest, tilts
from cmax_ros.execution.task.seating import CLOSE, LEAD, InHand, Seating
from cmax_ros.execution.task.sites import millimetres

BACK_UP = 0.01  # m, before touching again
OFF = 0.02  # m by which a stand that is occupied may also be off
SUSPECT = 0.004  # m; a part that comes to rest this high may be on the rim of its nest
CONFIRMATIONS = 4  # touches, at the most, after the first
TILTED = 0.55  # share of a tilt that the arm must achieve
DIP = 0.0022  # m below the level of its stand, at which a corner of the part is borne by nothing


class Placing(Seating):
    """A visit with a part in the hand."""

    rests = False  # the part was felt to rest on the station

    def set_down(self, load: Part, in_hand: InHand) -> None:
        """Lower the part until it rests, where that can be felt and no drop is asked for."""
        if self._arm.state.feels is None or self._station.drop:
            self._go(0.0)
            return self._visit.align()
        tall = float(np.ptp(corners(load, self._rail.pose(0.0)) @ self._rail.up))
        self.site = replace(self.site, gripped=in_hand.rise)
        expected = self._sites.expect(self.site)
        upwards = self._rail.up @ self._rail.pose(0.0)[:3, :3]  # in the tool's frame
        raised = float(upwards @ in_hand.shift)
        usual = raised + (expected.offset if expected else 0.0)
        self._highest = usual + max(SEARCH, tall + (0.0 if expected else OFF)) + LEAD
        start = raised + max(SEARCH, tall) + LEAD
        if expected:
            start = usual + expected.stretch + (0.0 if expected.still else abs(in_hand.rise))
            start += expected.stale * max(SEARCH, tall)
        height = self._feel(start, -SEARCH, usual=usual if expected else None)
        if height is not None:
            overshoot = start - self._rail.braked_at(*self._arm.way)
            self.site = replace(self.site, overshoot=min(max(overshoot, 0.0), LEAD))
        if height is not None and height > start + CLOSE and abs(height - usual - tall) > LEAD:
            height = self._feel_again(height)  # that was at speed, and is no measurement
        known = bool(expected and height is not None and abs(height - usual) < SUSPECT)
        if not known:
            self._sites.doubt(self.site)
        unseen = self._arm.state.judged_by is None  # whether the part is still held
        if height is None or (unseen and not known and abs(height - usual + tall) < CLOSE):
            if unseen:
                raise self._error(
                    height,
                    f"no part was felt to come to rest at {self._name}: it has been lost, or else "
                    "it is still held and nothing bears it there",
                )
            reach = millimetres(min(0.03, -self._rail.bottom))
            raise self._error(
                None,
                f"nothing bears the part at {self._name}, down to {reach} below its modelled "
                "height, so it was not let go. To let it fall there, set the station's `drop`",
            )
        known = known or self._sites.has_been(self.site, height - raised)
        can_tilt = in_hand.centring == "touch"  # or it might wedge between a nest's walls
        if not known and height > min(usual, raised) + SUSPECT:
            doubt = CLOSE if height < raised + SEARCH else LEAD if expected else OFF + LEAD
            if abs(height - usual - tall) < doubt:
                raise self._error(
                    height,
                    f"{self._name} is occupied: the part met something {millimetres(height)} "
                    "above its stand, which is about the height of such a part"
                    + ", unless that is the rim of a nest, or the stand is that much higher"
                    * (height < raised + SEARCH),
                )
            if height > raised + SEARCH:
                raise self._in_the_way(height)
            self._make_sure(load, height)
        elif not known and can_tilt and is_nested(self._workspace, self._rail, load):
            self._make_sure(load, height)  # a nest that is low has its rim at the usual height
        if not known:
            height = self._confirm(height)
        height = self._squarely(height)
        self.site = replace(self.site, blind=bool(upwards @ in_hand.felt < 0.9))
        self.moved = self._sites.met(self.site, height - raised)
        self.rests = True

    def _make_sure(self, load: Part, height: float) -> None:
        """Raise unless the part, which may have come to rest on a rim, is borne at each corner."""
        rail = self._rail
        arm = self._arm

        def level(joints: Joints | None) -> float:
            tool = self._robot.tool_pose(arm.state.positions if joints is None else joints)
            return lowest(load, tool, rail)

        where = f"{millimetres(height)} {'below' if height < 0 else 'above'} {self._name}"
        stand = level(arm.touched)
        upright = level(rail.joints(height)) - height  # the same, with the tool at height 0
        for tilt in tilts(self._workspace, rail, load, self._station.pose, height, arm.reaction):
            above = height + tilt.drop + CLEAR
            self._go(above, tilt.shift)
            if upright + rail.height(arm.state.positions) - level(None) < TILTED * tilt.drop:
                raise self._error(
                    height,
                    f"the part came to rest {where}, and was not let go: the arm could not tilt "
                    "it to feel whether that is level",
                )
            free = stand - tilt.overhang - min(DIP, tilt.drop / 2)  # a level that nothing bears
            enough = rail.height(arm.state.positions) - (level(None) - free) - CLOSE / 4
            deepest = height + tilt.drop - tilt.overhang - DIP - LEAD
            touched = self._feel(above, deepest, tilt.shift, enough=enough)
            if level(arm.touched) < free or (touched is not None and touched < enough):
                raise self._error(
                    height,
                    f"the part rests on one side only, {where}, so it was not let go: its nest "
                    "may lie to one side, or something lies on the stand",
                )

    def _squarely(self, height: float) -> float:
        """Have the part rest where it should. A pose is corrected only once it is lifted clear."""
        for retry in (True, False):
            distance, _ = self._arm.corrections.tool_error(
                self._rail.joints(height), self._arm.state.positions, ()
            )
            if distance <= self._tolerance:
                return height
            if retry:
                height = self._confirm(height)
        raise OffTargetError(distance, self._tolerance)

    def _confirm(self, height: float) -> float:
        """Touch until two heights agree: a knock on the arm feels like the stand, but is higher."""
        for _ in range(CONFIRMATIONS):
            again = self._feel_again(height)
            if self.site.coarse or abs(again - height) < CLOSE:  # no knock stalls the arm
                return again
            height = min(height, again)
        raise self._unsteady(height)

    def _feel_again(self, height: float) -> float:
        self._go(height + BACK_UP)
        self._visit.align(closely=True)
        if (again := self._feel(height + LEAD, -SEARCH)) is None:
            raise self._error(None, f"what first bore the part at {self._name} has given way")
        return again
