"""Keep the report of a goal, and tell the observers and the log what is going on."""

import logging
from collections import deque
from collections.abc import Sequence

import numpy as np

from cmax_ros.arm.belief import Belief
from cmax_ros.arm.diagnosis import Diagnosis
from cmax_ros.arm.model.robot import Robot
from cmax_ros.arm.scenario import Cell
from cmax_ros.arm.trajectory.primitives import rows_at
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.incident import Incident
from cmax_ros.execution.memory import Memory
from cmax_ros.execution.memory.incidents import store_incident
from cmax_ros.execution.motion import Motion, Outcome
from cmax_ros.execution.observer import Observer
from cmax_ros.execution.report import (
    CARRY_PERIOD,
    CycleReport,
    DecisionTimes,
    Evidence,
    Finding,
    MissReport,
    Report,
)
from cmax_ros.execution.task.incident_log import IncidentLog
from cmax_ros.execution.task.sites import Sites

logger = logging.getLogger(__name__)

EXPLAINED = {Failure.BUDGET_SPENT, Failure.NO_ROUTE}  # endings that the diagnosis accounts for
TIMED_DECISIONS = 10_000  # the newest


class Reporter:
    """Writes each goal's report. Nothing that it is told comes back into the task."""

    def __init__(
        self,
        agent: str,
        observers: Sequence[Observer],
        robot: Robot,
        memory: Memory | None,
        sites: Sites,
    ) -> None:
        """`memory` keeps the incidents."""
        self.cycle = CycleReport()  # the running one
        self._agent = agent
        self._observers = observers
        self._cycles: list[CycleReport] = []
        self._decisions: deque[float] = deque(maxlen=TIMED_DECISIONS)
        self._began = 0.0  # the cycle, on the arm's clock
        self._logged: list[str] = []
        self._memory = memory
        self._sites = sites
        self._stations: list[Diagnosis] = []  # those that were announced to be off
        self._belief: Belief | None = None  # the last that was announced
        self._log = IncidentLog(robot)
        self._incidents: list[Incident] = []
        self._stop: list[Diagnosis] = []  # what was felt at the station that ended the goal

    @property
    def has_moved(self) -> bool:
        """Whether any edge has been attempted for this goal."""
        return any(cycle.steps for cycle in self._cycles)

    def begin_goal(self) -> None:
        """Start a new report."""
        self._cycles = []
        self._decisions.clear()
        self._incidents = []
        self._stop = []

    def begin_cycle(self, now: float) -> None:
        """Start a cycle at `now`, in s on the arm's clock."""
        self.cycle = CycleReport()
        self._cycles.append(self.cycle)
        self._began = now
        self._log.begin_cycle(len(self._cycles), now)

    def succeed(self, done: bool = True) -> None:
        """Count the cycle as `done`, whatever becomes of the arm after this."""
        self.cycle.success = done

    def end_cycle(self, now: float, waited: float) -> None:
        """End the cycle at `now`, in which the arm `waited` so many s for the planner."""
        self.cycle.planning_seconds = waited
        self.cycle.robot_seconds = now - self._began
        self.stations_met()
        for observer in self._observers:
            observer.cycle_ended(len(self._cycles), self.cycle)

    def end_goal(self, belief: Belief, error: TaskError | None) -> Report:
        """Return the report of a goal that was done, or else ended with `error`."""
        if error is not None:
            self._log.faulted(error)
        spent = error is not None and error.failure is Failure.BUDGET_SPENT
        try:
            self._announce(f"{error}, so the goal has ended" if spent else "the goal has ended")
        except TaskError as unstored:
            error = error or unstored
        self._log.end_goal()
        diagnosis = belief.faults.diagnosis()
        report = Report(agent=self._agent, success=error is None, incidents=self._incidents)
        report.cycles = self._cycles
        report.diagnosis = [
            Finding.of(each) for each in (*self._stop, *diagnosis, *self._sites.diagnosis())
        ]
        report.station_offsets = self._sites.offsets()
        if error is not None:
            cause = f": {diagnosis[0].text}" if diagnosis and error.failure in EXPLAINED else ""
            report.error = f"{error}{cause}"
            report.error_code = int(error.failure)
        if self._decisions:
            median, p99 = 1000 * np.quantile(self._decisions, [0.5, 0.99])
            report.decision_ms = DecisionTimes(median=median, p99=p99)
        for observer in self._observers:
            observer.finished(report)
        return report

    def phase(self, name: str) -> None:
        """Announce the next part of the cycle."""
        self._log.phase(name)
        for observer in self._observers:
            observer.phase(len(self._cycles), name)

    def decided(self, seconds: float) -> None:
        """Note the wall time of one decision."""
        self._decisions.append(seconds)

    def planned(self, motion: Motion) -> None:
        """Announce a motion that is about to be sent. Raises TaskError if the memory fails."""
        self._announce()
        self._log.sent()
        for observer in self._observers:
            observer.planned(motion)

    def executed(self, motion: Motion, outcome: Outcome) -> None:
        """Count a motion's edges and its miss."""
        cycle = self.cycle
        self._log.executed(outcome)
        cycle.steps += len(outcome.transitions)
        if outcome.missed:
            edge = outcome.transitions[-1]
            start, end, stop = np.array([edge.start, edge.predicted, edge.known_miss.measured])
            cycle.failed_motions += 1
            cycle.misses.append(MissReport(start=start, predicted=end, stopped=stop))
        if motion.load is not None and not motion.touches and len(outcome.times):
            path = motion.trajectory
            phases = outcome.times if outcome.phases is None else outcome.phases
            errors = outcome.trace - rows_at(path.times, path.positions, phases)
            cycle.tracking_error = float(np.sqrt(np.mean(errors**2)))
        for observer in self._observers:
            observer.executed(motion, outcome)

    def grasped(self, joints: Joints) -> None:
        """Begin the carry path."""
        self.cycle.carry_path = joints[None]

    def carried(self, outcome: Outcome) -> None:
        """Add a motion with the part to the carry path."""
        path = self.cycle.carry_path.reshape(-1, len(outcome.state.positions))
        self.cycle.carry_path = np.vstack([path, _thinned(outcome)])

    def placed(self, error: float) -> None:
        """Note how far the part was measured to rest from its place, in m."""
        self.cycle.place_error = error

    def faulted(self, fault: TaskError) -> None:
        """Make an incident of `fault`, even if the task can go on."""
        self._log.faulted(fault)

    def confirmed(self, stage: str, evidence: Evidence) -> None:
        """Note what showed that a `stage` of the cycle took place."""
        self.cycle.confirmed[stage] = evidence

    def stopped_at(self, station: Diagnosis) -> None:
        """Note why the goal ends at a station."""
        self._stop = [station]

    def paused(self, cause: TaskError) -> None:
        """Announce that the task waits for `resume`."""
        self._log.faulted(cause)
        self._announce("the task waits for resume")
        for observer in self._observers:
            observer.paused(cause)

    def cell_changed(self, cell: Cell) -> None:
        """Announce a new scene, part or station."""
        for observer in self._observers:
            observer.cell_changed(cell)

    def learned(self, belief: Belief) -> None:
        """Announce what is known to fail, and why."""
        self._belief = belief
        self._stations = self._sites.diagnosis()
        diagnosis = [*(belief.faults.diagnosis() if belief.faults.steers else ()), *self._stations]
        texts = [each.text for each in diagnosis]
        if texts and texts != self._logged:
            logger.info("diagnosis: %s", "; ".join(texts))
        self._logged = texts
        self._log.learned(belief.faults)
        for observer in self._observers:
            observer.learned(belief.experience.failures(), diagnosis)

    def stations_met(self) -> None:
        """Announce any change in which stations are off."""
        now, told = ([e.text for e in each] for each in (self._sites.diagnosis(), self._stations))
        if self._belief is not None and now != told:
            self.learned(self._belief)

    def _announce(self, reaction: str | None = None) -> None:
        """Give the open incidents to the report, the log, the observers and, last, the memory."""
        incidents = self._log.close(reaction)
        self._incidents += incidents
        for incident in incidents:
            logger.info("%s", incident)
            for observer in self._observers:
                observer.incident(incident)
        if self._memory is not None:
            for incident in incidents:
                store_incident(self._memory, incident)


def _thinned(outcome: Outcome) -> JointPath:
    """Return the first reading of each CARRY_PERIOD, and the last of all."""
    firsts = np.unique(outcome.times // CARRY_PERIOD, return_index=True)[1]
    return np.vstack([outcome.trace[firsts], outcome.trace[-1:]])
