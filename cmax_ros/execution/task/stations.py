"""Choose the grip and the approaches to the stations, by experience and by the cycle's time."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.belief.fault_model import DOOMED, FAILURE_PRICE, SPACING, FaultModel
from cmax_ros.arm.geometry.joint_paths import key, length, matching, resample
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.routing import Ends
from cmax_ros.arrays import Array, JointPath, Joints, Mask
from cmax_ros.errors import Failure, InputError, TaskError, UnknownNameError
from cmax_ros.execution.task.approaches import ApproachLine, approaches, whirls
from cmax_ros.execution.task.grips import Hold, holds
from cmax_ros.execution.task.postures import Postures
from cmax_ros.execution.task.workspace import Workspace

RISK_BAND = 0.1  # approaches this much riskier than the safest are passed over
USUAL = 0.95  # share of its time that counts for the plainest grip, so that it wins a near tie
PROVEN = 0.8  # likewise for a grip that has worked, whose routes are known
ROOM = 0.008  # m between each open finger and the part; with less, one aside is hard to find
BLOCKED = 1.5  # evidence that a line meets what was touched, at which another way is looked for
POSTURES = 4  # of a way's lines that are asked that; the hand passes alike on all
KEPT_LINES = 256  # sets of them


@dataclass(frozen=True, eq=False)
class Candidates:
    """The best approaches to a station."""

    lines: list[ApproachLine]
    ends: Ends  # where each line begins
    risk: float  # 0 if they are expected to work; else how firmly they are expected to fail
    continuous: Mask  # the joints that may arrive whole turns away

    @functools.cached_property
    def exits(self) -> Ends:
        """Where each line ends."""
        return Ends(np.array([each.exit for each in self.lines]), self.ends.costs)

    def at(self, joints: Joints) -> ApproachLine | None:
        """Return the line that starts at `joints`, but for whole turns of continuous joints."""
        if not self.lines or (index := matching(joints, self.ends.joints, self.continuous)) is None:
            return None
        line = self.lines[index]
        turns = np.round((joints - line.above) / (2 * np.pi))
        return line.turned(2 * np.pi * turns) if turns.any() else line

    def ending_at(self, joints: Joints) -> ApproachLine | None:
        """Return the line that ends at `joints`."""
        index = matching(joints, self.exits.joints, self.continuous)
        return None if index is None else self.lines[index]

    def only(self, line: ApproachLine) -> "Candidates":
        """Return `line` as the one candidate."""
        return replace(self, lines=[line], ends=Ends.free(line.above[None]))

    def without(self, unreachable: set[bytes]) -> "Candidates":
        """Return those whose starts' keys are not among `unreachable`."""
        kept = [i for i, each in enumerate(self.lines) if key(each.above) not in unreachable]
        ends = Ends(self.ends.joints[kept], self.ends.costs[kept])
        risk = self.risk if kept else np.inf
        return Candidates([self.lines[i] for i in kept], ends, risk, self.continuous)


@dataclass(frozen=True, eq=False)
class Choice:
    """A hold, with its candidates at the station that it picks from and at the next."""

    hold: Hold
    picks: Candidates
    places: Candidates

    @property
    def risk(self) -> float:
        """That of both stations."""
        return self.picks.risk + self.places.risk


class Stations:
    """The ways to the workspace's stations, by name, for its part."""

    def __init__(self, workspace: Workspace, postures: Postures | None = None) -> None:
        """`postures` are those found for earlier stations."""
        self._workspace = workspace
        self.postures = postures or Postures()
        self._lines = functools.lru_cache(KEPT_LINES)(self._solve)
        self._every_way = functools.lru_cache(KEPT_LINES)(lambda *key: list(self._ways(*key)))
        self._ranked: Callable[[FaultModel], dict[tuple[str, Hold, bool], Candidates]]
        self._ranked = functools.lru_cache(1)(lambda _: {})

    def check(self, *stations: str) -> None:
        """Raise InputError unless the model lets one grip serve `stations`: a pick and a place."""
        for station in stations:
            if station not in self._workspace.stations:
                raise UnknownNameError("station", station, self._workspace.stations)
        if not stations:
            return
        first: InputError | None = None
        for hold in (hold for group in self.holds() for hold in group):
            for picks_first in (True, False)[: 1 + (len(stations) == 1)]:
                found = (
                    self._lines(station, hold, picks_first and not index, ())
                    for index, station in enumerate(stations)
                )
                error = next((each for each in found if isinstance(each, InputError)), None)
                if error is None:
                    return
                first = first or error
        if first:
            raise first

    def holds(self) -> Iterator[tuple[Hold, ...]]:
        """Yield the ways to hold the part, in groups, the best first."""
        cell = self._workspace.cell
        return holds(cell.robot, cell.part, cell.upright)

    def candidates(self, station: str, hold: Hold, picking: bool, belief: Belief) -> Candidates:
        """Return the best approaches to pick or to place by, ranked once for each fault model."""
        ranked = self._ranked(belief.faults)
        if (station, hold, picking) not in ranked:
            ranked[station, hold, picking] = self._rank(station, hold, picking, belief)
        return ranked[station, hold, picking]

    def choose(
        self,
        station: str,
        destination: str | None,
        start: Joints,
        unreachable: set[bytes],
        belief: Belief,
    ) -> Choice:
        """Return the least risky hold and, of those, the one with the quickest cycle from `start`.

        One that leaves the fingers room goes before one that does not.
        A later group of holds is tried only if no earlier one reaches both stations without
        passing a singularity or what has been touched. Raises TaskError if none reaches them.
        """
        blocked = station
        whirling: Choice | None = None
        barred: Choice | None = None
        for group in self.holds():
            choices = []
            for hold in group:
                picks = places = self.candidates(station, hold, True, belief).without(unreachable)
                if picks.lines and destination is not None:
                    blocked = destination
                    places = self.candidates(destination, hold, False, belief)
                if places.lines and not (
                    barred
                    and (
                        _meets_wall(picks.lines, hold, True, belief)
                        or _meets_wall(places.lines, hold, places is picks, belief)
                    )
                ):
                    choices.append(Choice(hold, picks, places))
            if choices:
                least = min(each.risk for each in choices)
                choices = [each for each in choices if each.risk == least]
                choices = [each for each in choices if not self._whirls(each)] or choices
                choices = [each for each in choices if self._is_roomy(each.hold)] or choices
                seconds = [self._seconds(each, start, belief) for each in choices]
                seconds[0] *= USUAL
                best = choices[int(np.argmin(seconds))]
                if best.risk and belief.faults.obstacles:
                    barred = barred or best
                elif not self._whirls(best) and not (whirling and whirling.risk < best.risk):
                    return best
                else:
                    whirling = whirling or best
        if fallback := whirling or barred:
            return fallback
        raise TaskError(Failure.NO_ROUTE, f"the model has no route to the {blocked} pose")

    def _whirls(self, choice: Choice) -> bool:
        robot = self._workspace.cell.robot
        lines = choice.picks.lines[0], choice.places.lines[0]  # all of a station's do, or none
        return any(whirls(robot, each.down, each.up) for each in lines)

    def _is_roomy(self, hold: Hold) -> bool:
        gripper = self._workspace.cell.robot.gripper
        return gripper is None or gripper.max_width - hold.load.width >= 2 * ROOM

    def _seconds(self, choice: Choice, start: Joints, belief: Belief) -> float:
        """Estimate the time to reach the part, carry it and come back, with nothing in the way."""
        robot = self._workspace.cell.robot
        picks = choice.picks
        places = choice.places

        def at_station(candidates: Candidates) -> Array:
            ways = [(each.above, each.down[-1], each.exit) for each in candidates.lines]
            entry, seat, leaving = np.array(ways).swapaxes(0, 1)
            return _seconds(robot, entry, seat) + _seconds(robot, seat, leaving)

        seconds = (_seconds(robot, start, picks.ends.joints) + at_station(picks))[:, None]
        if places is not picks:
            seconds = seconds + at_station(places)
            seconds += _seconds(robot, picks.exits.joints[:, None], places.ends.joints)
            seconds += _seconds(robot, picks.ends.joints[:, None], places.exits.joints)
        proven = any(belief.experience.is_proven(x.up, choice.hold.load) for x in picks.lines)
        return float(seconds.min()) * (PROVEN * belief.faults.steers if proven else 1.0)

    def _solve(
        self, station: str, hold: Hold, picking: bool, pinned: tuple[tuple[int, float], ...]
    ) -> list[ApproachLine] | InputError:
        try:
            return next(self._ways(station, hold, picking, pinned))
        except InputError as error:
            return error

    def _ways(
        self, station: str, hold: Hold, picking: bool, pinned: tuple[tuple[int, float], ...]
    ) -> Iterator[list[ApproachLine]]:
        return approaches(self._workspace, station, hold, picking, self.postures, dict(pinned))

    def _rank(self, station: str, hold: Hold, picking: bool, belief: Belief) -> Candidates:
        found = self._with_pins(station, hold, picking, belief.faults.pinned, belief)
        found = found or self._with_pins(station, hold, picking, {}, belief)  # they give way
        continuous = self._workspace.cell.robot.continuous
        if not found:
            return Candidates([], Ends.free(np.empty((0, 0))), np.inf, continuous)
        evidence, risks = np.array([_prospects(each, hold, picking, belief) for each in found]).T
        against = evidence + np.where(risks > DOOMED, risks, 0.0)
        best = np.flatnonzero(against == against.min())
        best = best[risks[best] <= risks[best].min() + RISK_BAND]
        calm = [not whirls(self._workspace.cell.robot, found[i].down, found[i].up) for i in best]
        best = best[calm] if any(calm) else best
        if picking and not belief.faults.steers:  # the thesis's agents learn from one same start
            used = [belief.experience.is_proven(found[i].up, hold.load) for i in best]
            best = best[used] if any(used) else best
        chosen = [found[i] for i in best]
        travel = np.array([length(each.down) + length(each.up) for each in chosen]) / 2
        ends = Ends(np.array([each.above for each in chosen]), travel + FAILURE_PRICE * risks[best])
        return Candidates(chosen, ends, against.min(), continuous)

    def _with_pins(
        self, station: str, hold: Hold, picking: bool, pinned: Mapping[int, float], belief: Belief
    ) -> list[ApproachLine]:
        """Return the lines of the best way that does not run through what has been touched."""
        asked = station, hold, picking, tuple(sorted(pinned.items()))
        if isinstance(best := self._lines(*asked), InputError):
            return []
        if _is_open(best, hold, picking, belief):
            return best
        others = (
            x for x in self._every_way(*asked)[1:] if not _meets_wall(x, hold, picking, belief)
        )
        return next((each for each in others if _is_open(each, hold, picking, belief)), best)


def _meets_wall(lines: list[ApproachLine], hold: Hold, picking: bool, belief: Belief) -> bool:
    """Say whether `lines` pass close by a contact, while that may be of a wall, which goes on."""
    obstacles = belief.faults.obstacles
    if obstacles is None or obstacles.wall is None:
        return False
    passed = resample(lines[0].down, SPACING)
    return bool(obstacles.beside(passed, None if picking else hold.load).any())


def _is_open(lines: list[ApproachLine], hold: Hold, picking: bool, belief: Belief) -> bool:
    """Say whether one of `lines` keeps clear of the contacts, but for those at its very end."""
    obstacles = belief.faults.obstacles
    inward, outward = (None, hold.load) if picking else (hold.load, None)
    return obstacles is None or any(
        belief.experience.is_proven(line.up, outward)
        or max(obstacles.retouches(line.down, inward), obstacles.retouches(line.up[::-1], outward))
        < BLOCKED
        for line in lines[:: len(lines) // POSTURES + 1]
    )


def _prospects(
    line: ApproachLine, hold: Hold, picking: bool, belief: Belief
) -> tuple[float, float]:
    """Return the evidence that `line` has failed, and the risk that it will."""
    loads = (None, hold.load) if picking else (hold.load, None)
    moves = list(zip((line.down, line.up), loads, strict=True))
    evidence = sum(belief.experience.evidence(*move) for move in moves)
    untried = [move for move in moves if not belief.experience.is_proven(*move)]
    return evidence, max((belief.faults.risk(*move) for move in untried), default=0.0)


def _seconds(robot: Robot, starts: JointPath, ends: JointPath) -> Array:
    """Return the least time of each move from rest to rest, by the joints' limits alone."""
    ways = ends - starts
    ways = np.abs(np.where(robot.continuous, (ways + np.pi) % (2 * np.pi) - np.pi, ways))
    speeds = np.minimum(robot.velocity, np.sqrt(ways * robot.acceleration) + 1e-9)
    return (ways / speeds + speeds / robot.acceleration).max(axis=-1)
