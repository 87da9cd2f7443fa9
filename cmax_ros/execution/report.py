"""The report of a run, as `--report` writes it."""

from pydantic import BaseModel


class CycleReport(BaseModel):
    """One pick and place, or one move."""

    success: bool = False
    steps: int = 0  # planned edges attempted
    failed_motions: int = 0
    robot_seconds: float = 0.0  # on the arm's clock
    planning_seconds: float = 0.0  # wall time for which the arm stood waiting for the planner
    place_error: float | None = None  # m, from the measured tool to the place position
    tracking_error: float | None = None  # rad, root mean square over the carry
    carry_path: list[list[float]] = []  # measured joints from grasp to release


class DecisionTimes(BaseModel):
    """Milliseconds of wall time per decision."""

    median: float = 0.0
    p99: float = 0.0


class Finding(BaseModel):
    """One entry of the diagnosis."""

    cause: str
    joint: str | None = None
    text: str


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
