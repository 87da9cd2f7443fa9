"""What has been attempted, one record per distinct edge and load."""

from dataclasses import dataclass
from itertools import pairwise

from cmax_ros.arm.geometry.joint_paths import key
from cmax_ros.arm.geometry.shapes import Part
from cmax_ros.arm.transition import Transition
from cmax_ros.arrays import JointPath, Joints
from cmax_ros.planning.failure_rate import FailureRate

EdgeKey = tuple[bytes, bytes, Part | None]
PROVEN_EDGES = 5000  # the least recently travelled are let go beyond this


@dataclass(slots=True)
class Record:
    """The newest attempt at an edge, and the belief that all attempts have formed."""

    transition: Transition
    belief: FailureRate


class Experience:
    """Edges by the outcome of their newest attempt, oldest first."""

    def __init__(self) -> None:
        self.proven: dict[EdgeKey, Record] = {}
        self.failed: dict[EdgeKey, Record] = {}
        self.attempts = 0

    def add(self, transition: Transition) -> bool:
        """Take in `transition`, and return whether that changed the known failures."""
        edge = (key(transition.start), key(transition.predicted), transition.load)
        missed = transition.miss is not None
        changed = missed or edge in self.failed
        record = self.proven.pop(edge, None) or self.failed.pop(edge, None)
        belief = record.belief if record else FailureRate()
        self.attempts += 1
        belief = belief.after(missed, self.attempts)
        (self.failed if missed else self.proven)[edge] = Record(transition, belief)
        if len(self.proven) > PROVEN_EDGES:
            del self.proven[next(iter(self.proven))]
        return changed

    def belief(self, start: Joints, end: Joints, load: Part | None) -> FailureRate | None:
        """Return the belief about an edge; None if it was never attempted under `load`."""
        edge = (key(start), key(end), load)
        record = self.proven.get(edge) or self.failed.get(edge)
        return record.belief if record else None

    def is_proven(self, path: JointPath, load: Part | None) -> bool:
        """Return whether every edge of `path` worked when last attempted."""
        return all((*edge, load) in self.proven for edge in pairwise(map(key, path)))

    def evidence(self, path: JointPath, load: Part | None) -> float:
        """Return the weight of evidence that `path` fails; 0 if it crosses no known failure."""
        records = (self.failed.get((*edge, load)) for edge in pairwise(map(key, path)))
        return sum(record.belief.evidence(self.attempts) for record in records if record)

    def failures(self) -> list[Transition]:
        """Return the incorrect set."""
        return [record.transition for record in self.failed.values()]

    def successes(self, since: int = 0) -> list[Transition]:
        """Return the edges that worked when last attempted, after attempt number `since`."""
        return [r.transition for r in self.proven.values() if r.belief.updated > since]

    def facts(self) -> list[Transition]:
        """Return the newest attempt at each edge, oldest first."""
        records = [*self.proven.values(), *self.failed.values()]
        return [each.transition for each in sorted(records, key=lambda each: each.belief.updated)]
