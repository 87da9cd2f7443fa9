from dataclasses import dataclass

import pytest

from cmax_ros.planning.explanation import explain
from cmax_ros.planning.failure_rate import FailureRate


@dataclass
class Multiples:
    """Explains the failures that are multiples of `base`, unless such a number has succeeded."""

    base: int
    fit: float = 1.0

    def plausibility(self, failure, successes):
        return self.fit * (failure % self.base == 0)

    def explain(self, failures, successes):
        return None if any(n % self.base == 0 for n in successes) else (self.base, failures)


def test_several_causes_hold_at_once_and_the_likeliest_comes_first():
    found, left = explain([Multiples(2), Multiples(3)], [3, 4, 7, 9], [1, 5])
    assert found == [(3, [3, 9]), (2, [4])]
    assert left == [7]


def test_a_close_rival_holds_too_but_a_poor_one_does_not():
    rivals = [Multiples(2), Multiples(3, fit=0.5), Multiples(5, fit=0.1)]
    assert explain(rivals, [30], [])[0] == [(2, [30]), (3, [30])]


def test_a_cause_that_experience_refutes_gives_way():
    assert explain([Multiples(2)], [4], [6]) == ([], [4])


def believe(*failed, now=0):
    belief = FailureRate()
    for outcome in failed:
        belief = belief.after(outcome, now)
    return belief


def test_one_miss_among_many_successes_is_weak_evidence():
    spurious, plain = believe(*[False] * 10, True), believe(True)
    assert spurious.risk() < 0.2 < 0.9 < plain.risk()
    assert spurious.evidence(0) < plain.evidence(0) < believe(True, True).evidence(0)


def test_old_evidence_fades_and_a_changed_world_is_believed():
    assert believe(True, now=0).evidence(400) == pytest.approx(believe(True).evidence(0) / 4)
    assert believe(*[False] * 1000, *[True] * 8).risk() > 0.5
