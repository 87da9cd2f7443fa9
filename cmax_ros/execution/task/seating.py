"""Meet a station by touch: what picking and placing have in common.

Heights are in m above the modelled station, along its rail. Each routine raises DetourError after
a miss, and StationError if what it feels is not the station.
"""

from dataclasses import dataclass

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.geometry.shapes import Vector, vector
from cmax_ros.arrays import Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.report import Evidence
from cmax_ros.execution.task.plans import Glide
from cmax_ros.execution.task.rail import SEARCH, Rail
from cmax_ros.execution.task.session import ArmSession
from cmax_ros.execution.task.sites import Site, Sites, millimetres
from cmax_ros.execution.task.visit import Meanwhile, Visit
from cmax_ros.execution.task.workspace import Workspace

LEAD = 0.005  # m of creep before the highest point at which something is looked for
RUN_UP = 0.0025  # m after a knock, over which the sense of touch begins anew
CLOSE = 0.002  # m; heights that differ by less are the same
STICTION = 0.003  # m by which an arm may rest below its command, and yet not sag
KNOCKS = 20  # on one way down, at the most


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
        self._highest = SEARCH + LEAD  # at which a touch is taken for the station's

    def _feel(
        self,
        start: float,
        to: float,
        shift: Joints | None = None,
        usual: float | None = None,
        enough: float | None = None,
        pace: float = 1.0,
    ) -> float | None:
        """Go down, creeping from `start` on; return the height of what stops the tool, if any.

        That must bear a push for a while, as a knock does not, unless it is as high as `usual`.
        The tool also stops once it has got down to `enough`. `pace` scales the creep.
        """
        rail = self._rail
        arm = self._arm
        expected = rail.bottom if usual is None else usual + CLOSE
        run_up = RUN_UP
        for _ in range(KNOCKS):
            sag = max(rail.height(arm.at) - rail.height(arm.state.positions) - STICTION, 0.0)
            creep_from = start + sag if start > to else None
            highest = max(start, self._highest) + LEAD
            self._make(Glide(rail, to, creep_from, shift, highest, expected, enough, pace))
            if arm.touched is None:
                return None
            if not arm.gave_way:
                return rail.height(arm.touched)
            rest = rail.height(arm.state.positions)
            sank = rail.height(arm.touched) - rest > CLOSE / 2
            run_up = RUN_UP if sank else run_up + RUN_UP  # the last was too short to tell
            start = rest + run_up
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
