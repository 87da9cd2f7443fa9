"""The report of a run, as `--report` writes it."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.execution.incident import Incident, Rows

CARRY_PERIOD = 0.025  # s between the rows of a carry path


Evidence = Literal["width", "signal", "weight", "touch", "learned", "unconfirmed"]


class MissReport(BaseModel):
    """A failed motion's edge, and the measured joints at which it was stopped."""

    start: list[float]
    predicted: list[float]
    stopped: list[float]


class CycleReport(BaseModel):
    """One pick and place, or one move."""

    success: bool = False
    steps: int = 0  # planned edges attempted
    failed_motions: int = 0
    robot_seconds: float = 0.0  # on the arm's clock
    planning_seconds: float = 0.0  # wall time for which the arm stood waiting for the planner
    place_error: float | None = None  # m; unless `rest` or `centring` is unconfirmed
    confirmed: dict[str, Evidence] = {}  # of the grasp, centring, carry, rest and release
    tracking_error: float | None = None  # rad, root mean square over the carry
    carry_path: Rows = Field(default_factory=lambda: np.empty(0))  # measured, grasp to release
    misses: list[MissReport] = []


class DecisionTimes(BaseModel):
    """Milliseconds of wall time per decision."""

    median: float = 0.0
    p99: float = 0.0


class Volume(BaseModel):
    """A box."""

    size: list[float]  # m
    pose: list[list[float]]  # (4, 4)


class Finding(BaseModel):
    """One entry of the diagnosis."""

    cause: str
    joint: str | None = None
    text: str
    volume: Volume | None = None  # where an unseen obstacle probably is
    remembered: bool = False  # all that it rests on came from the memory
    station: str | None = None
    offset: float | None = None  # m by which that station is higher than modelled

    @classmethod
    def of(cls, found: Diagnosis) -> "Finding":
        box = found.volume
        volume = Volume(size=box.size.tolist(), pose=box.pose.tolist()) if box else None
        return cls(
            cause=found.cause,
            joint=found.joint,
            text=found.text,
            volume=volume,
            remembered=found.remembered,
            station=found.station,
            offset=found.offset,
        )


class PlannedMotion(BaseModel):
    """A motion that a goal would make."""

    times: list[float]  # s from its start
    positions: Rows  # rad
    velocities: Rows  # rad/s
    loaded: bool


class Report(BaseModel):
    """A whole run."""

    agent: str
    success: bool = False
    error: str | None = None  # why the run ended early
    error_code: int = 0  # a `Failure`, or 0
    scenario: str | None = None  # the scenario file, for `cmax plot`
    cycles: list[CycleReport] = []
    decision_ms: DecisionTimes = DecisionTimes()
    diagnosis: list[Finding] = []  # most likely first
    station_offsets: dict[str, float] = {}  # m above its model at which each was last met
    incidents: list[Incident] = []  # oldest first
    plan: list[PlannedMotion] = []  # of a goal that was only to be planned

    def of_scenario(self, path: Path) -> "Report":
        """Return this report, naming the scenario file that it came from."""
        return self.model_copy(update={"scenario": str(path)})
