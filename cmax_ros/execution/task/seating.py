"""Meet a station by touch: find the part that is to be picked, or what is to bear the one held.

Heights are in m above the modelled station, along its rail. Each routine raises DetourError after
a miss, and StationError if what it feels is not the station.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.geometry.shapes import Part, Vector, vector
from cmax_ros.arrays import Array, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.report import Evidence
from cmax_ros.execution.task.alignment import OffTargetError
from cmax_ros.execution.task.approaches import whirls
from cmax_ros.execution.task.grips import corners, fingertips
from cmax_ros.execution.task.lengthwise import Lengthwise
from cmax_ros.execution.task.plans import Glide
from cmax_ros.execution.task.rail import SEARCH, Rail
from cmax_ros.execution.task.rocking import CLEAR, first_met, lowest, tilts
from cmax_ros.execution.task.session import ArmSession
from cmax_ros.execution.task.sites import Site, Sites, millimetres
from cmax_ros.execution.task.visit import DetourError, Meanwhile, Visit
from cmax_ros.execution.task.workspace import Workspace

LEAD = 0.005  # m of creep before the highest point at which something is looked for
BACK_UP = 0.01  # m, before touching again
RUN_UP = 0.0025  # m after a knock, over which the sense of touch begins anew
CLOSE = 0.002  # m; heights that differ by less are the same
STICTION = 0.003  # m by which an arm may rest below its command, and yet not sag
REACH = 0.04  # m beyond its grip within which the open hand must meet something to tell a height
OFF = 0.02  # m by which a stand that is occupied may also be off
ASIDE = 0.02  # m to either side within which a part is looked for
STRAY = 0.006  # m along the fingers from where the last part lay, which says little of the next
SUSPECT = 0.004  # m; a part that comes to rest this high may be on the rim of its nest
CONFIRMATIONS = 4  # touches, at the most, after the first
KNOCKS = 20  # on one way down, at the most
TILTED = 0.55  # share of a tilt that the arm must achieve
DIP = 0.0022  # m below the level of its stand, at which a corner of the part is borne by nothing


class StationError(TaskError):
    """`station` is not as modelled: something was felt `height` m above it or, if None, nothing."""

    def __init__(self, station: str, height: float | None, text: str) -> None:
        super().__init__(Failure.STATION_OFF, text)
        self.station = station
        self.height = height
        self.diagnosis = Diagnosis("station", text, station=station)


@dataclass(frozen=True)
class InHand:
    """How a part sits in the hand, beside its grip. Vectors are in the tool's frame."""

    shift: Vector = (0.0, 0.0, 0.0)  # m by which the tool was off the grip when it closed
    rise: float = 0.0  # m by which its pose was given higher than the last that was felt there
    felt: Vector = (0.0, 0.0, 0.0)  # the direction, if any, in which this pick's touch told that
    centring: Evidence = "unconfirmed"  # what shows that it does not lie aside in the hand


class Seating:
    """One visit to the station `name`, whose `rail` the tool is at the top of."""

    def __init__(
        self,
        workspace: Workspace,
        arm: ArmSession,
        visit: Visit,
        sites: Sites,
        name: str,
        rail: Rail,
        tolerance: float,
        meanwhile: Meanwhile,
    ) -> None:
        """`tolerance` is the tool's, in m. `meanwhile` is done during the first move."""
        self._workspace = workspace
        self._robot = workspace.cell.robot
        self._arm = arm
        self._visit = visit
        self._sites = sites
        self._name = name
        self._station = workspace.stations[name]
        self._rail = rail
        self._tolerance = tolerance
        self._meanwhile = meanwhile
        self.site = Site(
            self._station.grid or name,
            picking=arm.load is None,
            position=vector(self._station.pose[:3, 3]),
            up=vector(rail.up),
            coarse=arm.state.feels == "positions",
            grid=self._station.grid is not None,
        )
        self.expected = sites.expect(self.site)
        self.moved = False  # the station was not where it was last time
        self.in_hand = InHand()  # of the part that was picked
        self.rests = False  # the part was felt to rest on it
        self._felt = False  # the part's height, at this pick
        self._stray = False  # it lay elsewhere along the fingers than the last one
        self._highest = SEARCH + LEAD  # at which a touch is taken for the station's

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
            shift = axes @ (self._robot.tool_pose(arm.state.positions) - grip)[:3, 3]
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
        if not known and height > min(usual, raised) + SUSPECT:
            doubt = CLOSE if height < raised + SEARCH else LEAD if expected else OFF + LEAD
            if abs(height - usual - tall) < doubt:
                raise self._error(
                    height,
                    f"{self._name} is occupied: the part met something {millimetres(height)} "
                    "above its stand, which is about the height of such a part"
                    + ", unless that is the rim of a nest that lies aside"
                    * (height < raised + SEARCH),
                )
            if height > raised + SEARCH:
                raise self._in_the_way(height)
            self._make_sure(load, height)
        if not known:
            height = self._confirm(height)
        height = self._squarely(height)
        self.site = replace(self.site, blind=bool(upwards @ in_hand.felt < 0.9))
        self.moved = self._sites.met(self.site, height - raised)
        self.rests = True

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
            height = self._feel(rim + SEARCH + LEAD, deepest, shift)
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
            self._visit.align()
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

    def _make_sure(self, load: Part, height: float) -> None:
        """Raise unless the part, which has come to rest high, is borne at each corner."""
        rail = self._rail
        arm = self._arm

        def level(joints: Joints | None) -> float:
            tool = self._robot.tool_pose(arm.state.positions if joints is None else joints)
            return lowest(load, tool, rail)

        stand = level(arm.touched)
        upright = level(rail.joints(height)) - height  # the same, with the tool at height 0
        for tilt in tilts(self._workspace, rail, load, self._station.pose, height, arm.reaction):
            above = height + tilt.drop + CLEAR
            self._go(above, tilt.shift)
            if upright + rail.height(arm.state.positions) - level(None) < TILTED * tilt.drop:
                raise self._error(
                    height,
                    f"the part came to rest {millimetres(height)} above {self._name}, and was not "
                    "let go: the arm could not tilt it to feel whether that is level",
                )
            free = stand - tilt.overhang - min(DIP, tilt.drop / 2)  # a level that nothing bears
            enough = rail.height(arm.state.positions) - (level(None) - free) - CLOSE / 4
            deepest = height + tilt.drop - tilt.overhang - DIP - LEAD
            touched = self._feel(above, deepest, tilt.shift, enough=enough)
            if level(arm.touched) < free or (touched is not None and touched < enough):
                raise self._error(
                    height,
                    f"the part rests on one side only, {millimetres(height)} above {self._name}, "
                    "so it was not let go: its nest may lie to one side, or something lies on the "
                    "stand",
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
        self._visit.align()
        if (again := self._feel(height + LEAD, -SEARCH)) is None:
            raise self._error(None, f"what first bore the part at {self._name} has given way")
        return again

    def _feel(
        self,
        start: float,
        to: float,
        shift: Joints | None = None,
        usual: float | None = None,
        enough: float | None = None,
    ) -> float | None:
        """Go down, creeping from `start` on; return the height of what stops the tool, if any.

        That must bear a push for a while, as a knock does not, unless it is as high as `usual`.
        The tool also stops once it has got down to `enough`.
        """
        rail = self._rail
        arm = self._arm
        expected = rail.bottom if usual is None else usual + CLOSE
        for _ in range(KNOCKS):
            sag = max(rail.height(arm.at) - rail.height(arm.state.positions) - STICTION, 0.0)
            creep_from = start + sag if start > to else None
            highest = max(start, self._highest) + LEAD
            self._make(Glide(rail, to, creep_from, shift, highest, expected, enough))
            if arm.touched is None:
                return None
            if not arm.gave_way:
                return rail.height(arm.touched)
            start = rail.height(arm.state.positions) + RUN_UP
            self._go(start, shift)
        raise self._unsteady(start)

    def _go(self, height: float, shift: Joints | None = None) -> None:
        self._make(Glide(self._rail, height, None, shift))

    def _make(self, glide: Glide) -> None:
        meanwhile = self._meanwhile
        self._meanwhile = None
        self._visit.make(glide, meanwhile)

    def _in_the_way(self, height: float) -> StationError:
        return self._error(
            height, f"something is in the way at {self._name}, {millimetres(height)} short of it"
        )

    def _unsteady(self, height: float) -> StationError:
        return self._error(
            height,
            f"the tool never came to rest twice at one height at {self._name}: what it met may "
            "give, or something knocks the arm",
        )

    def _error(self, height: float | None, text: str) -> StationError:
        return StationError(self._name, height, text)
