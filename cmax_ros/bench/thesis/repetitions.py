"""Rows and curves for a task that is repeated."""

from collections.abc import Mapping, Sequence

from cmax_ros.bench.harness import Row, summarise
from cmax_ros.bench.thesis.episodes import Steps

Figure = tuple[float | None, float | None, float | None]  # mean, standard error, success
Published = Mapping[str, Sequence[Figure]]  # for each agent, one figure a column
Runs = Mapping[str, Sequence[Sequence[Steps]]]  # for each agent: instances, then repetitions

UNPUBLISHED: Figure = (None, None, None)


def beside(setting: str, agent: str, steps: Sequence[Steps], figure: Figure = UNPUBLISHED) -> Row:
    """Summarise one trial of each instance, beside the published `figure`."""
    mean, se, success = figure
    return summarise(
        setting, agent, steps, published=mean, published_se=se, published_success=success
    )


def tabulate(noun: str, runs: Runs, columns: Sequence[int], published: Published) -> list[Row]:
    """Return a row for each agent at each of the repetitions `columns`, counted from 1."""
    return [
        beside(
            f"{noun} {number}",
            agent,
            [instance[number - 1] for instance in instances],
            published[agent][column] if agent in published else UNPUBLISHED,
        )
        for column, number in enumerate(columns)
        for agent, instances in runs.items()
        if number <= len(instances[0])
    ]


def curves(noun: str, runs: Runs) -> list[Row]:
    """Return a point for each agent and repetition."""
    return [
        summarise(f"{noun} {number}", agent, steps, x=number)
        for agent, instances in runs.items()
        for number, steps in enumerate(zip(*instances, strict=True), start=1)
    ]
