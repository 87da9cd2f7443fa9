"""Confirm a grasp, a carry and a release: by the fingers' width, the tool's signal, or weight."""

from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.transition import MassEstimate
from cmax_ros.errors import Failure, TaskError
from cmax_ros.execution.report import Evidence
from cmax_ros.execution.task.reporter import Reporter
from cmax_ros.execution.task.session import ArmSession


class Confirmation:
    """Notes the evidence for each stage in the report."""

    def __init__(self, arm: ArmSession, reporter: Reporter) -> None:
        self._arm = arm
        self._reporter = reporter

    def lifted(self, load: Part) -> bool:
        """Say whether the part, which should be clear of its station, may be in the hand."""
        weight = self._arm.weight
        weighed = bool(weight and weight.is_something)
        if not (self._arm.state.judged_by or weighed) and weight and weight.lacks(load.mass):
            return False
        self._note("grasp", weighed)
        return True

    def carried(self, lifted: MassEstimate | None, centring: Evidence, rests: bool) -> None:
        """Note what shows that the part has come down onto its station, and that it `rests`."""
        self._reporter.confirmed("centring", centring)
        self._note("carry", self._bears(lifted))
        self._reporter.confirmed("rest", "touch" if rests else "unconfirmed")

    def released(self) -> None:
        """Note what shows that the tool has let go."""
        self._note("release", False)

    def withdrawn(self, lifted: MassEstimate | None) -> None:
        """Confirm a release by weight. Raises TaskError if the part has come along."""
        weight = self._arm.weight
        if self._reporter.cycle.confirmed["release"] != "unconfirmed":
            return
        if self._bears(lifted):
            self._reporter.succeed(False)
            text = "the tool has not let go: it still bears the part's weight. Take the part off"
            raise TaskError(Failure.DRIVER_FAULT, text)
        self._note("release", bool(weight and lifted and weight.lacks(lifted.mass)))

    def _bears(self, lifted: MassEstimate | None) -> bool:
        weight = self._arm.weight
        return bool(weight and lifted and weight.is_something and weight.mass > lifted.mass / 2)

    def _note(self, stage: str, weighed: bool) -> None:
        evidence = self._arm.state.judged_by
        self._reporter.confirmed(stage, evidence or ("weight" if weighed else "unconfirmed"))
