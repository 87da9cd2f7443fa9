"""What has been attempted, one record per distinct edge and load."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, pairwise
from types import MappingProxyType

from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath
from cmax_ros.planning.failure_rate import FailureRate

EdgeKey = tuple[bytes, bytes, Part | None]
PROVEN_EDGES = 2000  # the least recently travelled are let go beyond this


@dataclass(frozen=True, slots=True)
class Record:
    """The newest attempt at an edge, and the failure rate that all its attempts give."""

    transition: Transition
    rate: FailureRate


Records = MappingProxyType[EdgeKey, Record]


@dataclass(frozen=True, eq=False)
class Experience:
    """Edges by the outcome of their newest attempt, oldest first. It never changes."""

    proven: Records = field(default_factory=lambda: MappingProxyType({}))
    failed: Records = field(default_factory=lambda: MappingProxyType({}))
    attempts: int = 0

    def updated(self, transitions: Iterable[Transition]) -> "Experience":
        """Return this and `transitions`. `failed` stays the same object unless it changes.

        A call copies the table of proven edges once, so pass many transitions together.
        """
        proven = self.proven.copy()
        failed: dict[EdgeKey, Record] | None = None  # copied when it first changes
        now = self.attempts
        for transition in transitions:
            edge = (key(transition.start), key(transition.predicted), transition.load)
            missed = transition.miss is not None
            if failed is None and (missed or edge in self.failed):
                failed = self.failed.copy()
            before = proven.pop(edge, None) or (failed.pop(edge, None) if failed else None)
            now += 1
            rate = (before.rate if before else FailureRate()).after(missed, now)
            (failed if missed and failed is not None else proven)[edge] = Record(transition, rate)
        for edge in list(islice(proven, max(len(proven) - PROVEN_EDGES, 0))):
            del proven[edge]
        return Experience(
            MappingProxyType(proven),
            self.failed if failed is None else MappingProxyType(failed),
            now,
        )

    def is_proven(self, path: JointPath, load: Part | None) -> bool:
        """Return whether every edge of `path` worked when last attempted."""
        return all((*edge, load) in self.proven for edge in pairwise(map(key, path)))

    def evidence(self, path: JointPath, load: Part | None) -> float:
        """Return the weight of evidence that `path` fails; 0 if it crosses no known failure."""
        records = (self.failed.get((*edge, load)) for edge in pairwise(map(key, path)))
        return sum(record.rate.evidence(self.attempts) for record in records if record)

    def failures(self) -> list[Transition]:
        """Return the incorrect set."""
        return [record.transition for record in self.failed.values()]

    def successes(self, since: int = 0) -> list[Transition]:
        """Return the edges that worked when last attempted, after attempt number `since`."""
        return [r.transition for r in self.proven.values() if r.rate.updated > since]

    def facts(self) -> list[Transition]:
        """Return the newest attempt at each edge, oldest first."""
        records = [*self.proven.values(), *self.failed.values()]
        return [each.transition for each in sorted(records, key=lambda each: each.rate.updated)]
