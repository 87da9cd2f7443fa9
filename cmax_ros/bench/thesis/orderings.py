"""Judge the thesis's claims from our results. A failed trial counts as the step limit."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from cmax_ros.arrays import Array
from cmax_ros.bench.harness import Results
from cmax_ros.bench.thesis.episodes import Steps

AS_GOOD = 1.1  # a mean within this factor of another is as good
WINDOW = 0.25  # the share of the repetitions that counts as "the last"


@dataclass(frozen=True)
class Verdict:
    """One claim, and whether our means bear it out."""

    claim: str
    holds: bool
    evidence: str

    def __str__(self) -> str:
        return f"{'Holds' if self.holds else 'Does not hold'}: {self.claim} ({self.evidence})."


def capped(steps: Sequence[Steps] | Sequence[Sequence[Steps]], limit: int) -> Array:
    """Return `steps` as an array, with `limit` for each failure."""
    return np.nan_to_num(np.array(steps, dtype=float), nan=limit)


def fewer(claim: str, ours: Array, theirs: Array) -> Verdict:
    """Claim that the mean of `ours` is the lower. Both hold one figure for each instance."""
    return Verdict(claim, bool(ours.mean() < theirs.mean()), _evidence(ours, theirs))


def as_few(claim: str, ours: Array, theirs: Array) -> Verdict:
    """Claim that `ours` is no more than a little above `theirs`."""
    return Verdict(claim, bool(ours.mean() <= AS_GOOD * theirs.mean()), _evidence(ours, theirs))


def first_attempt(steps: Mapping[str, Array], rivals: Sequence[str], where: str) -> list[Verdict]:
    """Claim that CMAX beats each of `rivals`, given one figure for each instance."""
    return [
        fewer(f"cmax beats {rival} {where}", steps["cmax"], steps[rival])
        for rival in rivals
        if rival in steps
    ]


def over_repetitions(steps: Mapping[str, Array]) -> list[Verdict]:
    """Judge the claims of CMAX++ and A-CMAX++, given (instances, repetitions) for each agent."""
    window = max(1, round(WINDOW * steps["cmax"].shape[1]))
    first = {agent: table[:, 0] for agent, table in steps.items()}
    last = {agent: table[:, -window:].mean(axis=1) for agent, table in steps.items()}
    early = min("cmax", "cmaxpp", key=lambda agent: first[agent].mean())
    late = min("cmax", "cmaxpp", key=lambda agent: last[agent].mean())
    return [
        fewer("cmax degrades: it is better at first than at last", first["cmax"], last["cmax"]),
        fewer("cmaxpp improves: better at last than at first", last["cmaxpp"], first["cmaxpp"]),
        fewer("cmaxpp ends better than cmax", last["cmaxpp"], last["cmax"]),
        as_few(f"acmaxpp starts as well as the better, {early}", first["acmaxpp"], first[early]),
        as_few(f"acmaxpp ends as well as the better, {late}", last["acmaxpp"], last[late]),
    ]


def judged(results: Results, verdicts: Sequence[Verdict]) -> Results:
    """Add `verdicts` to the printed notes, and to the report as `orderings`."""
    return replace(
        results,
        notes=[*results.notes, *map(str, verdicts)],
        extra={**results.extra, "orderings": [asdict(verdict) for verdict in verdicts]},
    )


def _evidence(ours: Array, theirs: Array) -> str:
    text = f"{ours.mean():.1f} against {theirs.mean():.1f} steps"
    if len(ours) > 1:
        error = np.std(ours - theirs, ddof=1) / np.sqrt(len(ours))
        if 0 < abs(ours.mean() - theirs.mean()) < 2 * error:
            text += ", within two standard errors"
    return text
