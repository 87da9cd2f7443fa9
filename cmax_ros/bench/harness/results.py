"""What a benchmark hands back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Row:
    """One figure of ours beside the published one. None stands for no figure."""

    setting: str
    agent: str
    mean: float | None
    se: float | None = None  # standard error of the mean
    success: float = 1.0  # share of the trials
    published: float | None = None
    published_se: float | None = None
    published_success: float | None = None
    unit: str = "steps"
    x: float | None = None  # where the setting lies on a curve's axis


@dataclass(frozen=True)
class Panel:
    """One chart: a curve per agent if every row has an `x`, otherwise bars by setting."""

    title: str
    rows: Sequence[Row]
    x_label: str = ""
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Results:
    """The table, the plot and the report of one benchmark."""

    rows: Sequence[Row]
    panels: Sequence[Panel] = ()  # by default, one chart of the rows for each unit
    notes: Sequence[str] = ()  # findings, printed under the table
    extra: dict[str, Any] = field(default_factory=dict)  # further keys of the report

    def joined(self, other: "Results") -> "Results":
        """Return these and `other` together. A key of `extra` in both holds lists or dicts."""
        extra = self.extra | other.extra
        for key in self.extra.keys() & other.extra.keys():
            first = self.extra[key]
            extra[key] = first | extra[key] if isinstance(first, dict) else first + extra[key]
        return Results(
            [*self.rows, *other.rows],
            [*self.panels, *other.panels],
            [*self.notes, *other.notes],
            extra,
        )


def summarise(
    setting: str,
    agent: str,
    values: Iterable[float | None],
    *,
    success: float | None = None,
    **fields: Any,
) -> Row:
    """Make a row from one value per trial; `fields` are further fields of `Row`.

    A trial whose value is None or not finite has failed, and is left out of the mean. Where
    failed trials have values that should count, such as a step limit, give `success` too.
    """
    trials = np.array(list(values), dtype=float)
    kept = trials[np.isfinite(trials)]
    if success is None:
        success = len(kept) / max(len(trials), 1)
    mean = float(kept.mean()) if len(kept) else None
    se = float(kept.std(ddof=1) / np.sqrt(len(kept))) if len(kept) > 1 else None
    return Row(setting, agent, mean, se, float(success), **fields)
