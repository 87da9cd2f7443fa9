"""Rows, curves and verdicts for a task that is repeated."""

from collections.abc import Mapping, Sequence
from typing import Any

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Row, summarise
from cmax_ros.bench.harness.verdicts import Verdict, as_low, lower
from cmax_ros.bench.thesis.episodes import Steps

Figure = tuple[float | None, float | None, float | None]  # mean, standard error, success
Published = Mapping[str, Mapping[int, Figure]]  # by agent, then by repetition counted from 1
Runs = Mapping[str, Sequence[Sequence[Steps]]]  # for each agent: instances, then repetitions

UNPUBLISHED: Figure = (None, None, None)
WINDOW = 0.25  # the share of the repetitions that counts as "the last"


def beside(
    setting: str, agent: str, steps: Sequence[Steps], figure: Figure = UNPUBLISHED, **fields: Any
) -> Row:
    """Summarise one trial of each instance, beside the published `figure`."""
    mean, se, success = figure
    return summarise(
        setting, agent, steps, published=mean, published_se=se, published_success=success, **fields
    )


def tabulate(noun: str, runs: Runs, numbers: Sequence[int], published: Published) -> list[Row]:
    """Return a row for each agent at each of the repetitions `numbers`, counted from 1.

    The first instance of an agent is its longest. Others may have been run less often.
    """
    return [
        beside(
            f"{noun} {number}",
            agent,
            [instance[number - 1] for instance in instances if number <= len(instance)],
            published.get(agent, {}).get(number, UNPUBLISHED),
            x=number,
        )
        for number in numbers
        for agent, instances in runs.items()
        if number <= len(instances[0])
    ]


def at_last(steps: Array) -> Array:
    """Return each instance's mean over the last repetitions, given (instances, repetitions)."""
    return steps[:, -max(1, round(WINDOW * steps.shape[1])) :].mean(axis=1)


def over_repetitions(steps: Mapping[str, Array]) -> list[Verdict]:
    """Judge the claims of CMAX++ and A-CMAX++, given (instances, repetitions) for each agent."""
    first = {agent: table[:, 0] for agent, table in steps.items()}
    last = {agent: at_last(table) for agent, table in steps.items()}
    return [
        lower("cmax degrades: it is better at first than at last", first["cmax"], last["cmax"]),
        lower(
            "cmaxpp improves: it is better at last than at first", last["cmaxpp"], first["cmaxpp"]
        ),
        lower("cmaxpp ends better than cmax", last["cmaxpp"], last["cmax"]),
        as_low("acmaxpp starts as well as cmax", first["acmaxpp"], first["cmax"]),
        as_low("acmaxpp ends as well as cmaxpp", last["acmaxpp"], last["cmaxpp"]),
    ]
