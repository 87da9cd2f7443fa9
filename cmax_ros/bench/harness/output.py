"""Show results as a table, a plot and a JSON report."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table

from cmax_ros.arrays import Array
from cmax_ros.bench.harness.results import Panel, Results, Row

PANELS_ACROSS = 3


def print_table(name: str, results: Results) -> None:
    """Print the rows of `results` under the title `name`, and then its notes."""
    table = Table("setting", "agent", title=name, box=box.SIMPLE_HEAD)
    for heading in ("mean ± se", "unit", "success", "published"):
        table.add_column(heading, justify="left" if heading == "unit" else "right")
    for row in results.rows:
        published = _figure(row.published, row.published_se)
        if row.published_success is not None:
            published += f" ({row.published_success:.0%})"
        ours = _figure(row.mean, row.se)
        table.add_row(row.setting, row.agent, ours, row.unit, f"{row.success:.0%}", published)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # a log keeps each row on one line
    console.print(table)
    for note in results.notes:
        console.print(note)


def _figure(mean: float | None, se: float | None) -> str:
    if mean is None or not math.isfinite(mean):
        return "-"
    return _number(mean, 4) + (f" ± {_number(se, 2)}" if se is not None else "")


def _number(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e7 else f"{value:.{digits}g}"


def write_report(path: Path, results: Results) -> None:
    """Write strict JSON, in which a figure that is not finite is null."""
    report = {"rows": results.rows, "notes": results.notes, **results.extra}
    path.write_bytes(to_json(report, indent=1, inf_nan_mode="null", fallback=lambda x: x.tolist()))


def draw(path: Path, name: str, results: Results) -> None:
    """Draw the panels of `results` in the image `path`. Raises OSError if it cannot be written."""
    panels = results.panels or [
        Panel("", [row for row in results.rows if row.unit == unit])
        for unit in dict.fromkeys(row.unit for row in results.rows)
    ]
    across = max(min(len(panels), PANELS_ACROSS), 1)
    down = max(math.ceil(len(panels) / across), 1)
    figure = Figure(figsize=(6 * across, 4.5 * down), layout="constrained")
    figure.suptitle(name)
    for index, panel in enumerate(panels, start=1):
        if panel.rows:
            _draw_panel(figure.add_subplot(down, across, index), panel)
    figure.savefig(path)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    agents = list(dict.fromkeys(row.agent for row in panel.rows))
    settings = list(dict.fromkeys(row.setting for row in panel.rows))
    curves = all(row.x is not None for row in panel.rows)
    style = "D--" if curves else "D"  # of the published figures
    width = 0.8 / len(agents)
    for index, agent in enumerate(agents):
        rows = [row for row in panel.rows if row.agent == agent]
        mean = _column(rows, "mean")
        se = _column(rows, "se")
        colour = f"C{index}"
        if curves:
            x = _column(rows, "x")
            axes.plot(x, mean, ".-", color=colour, label=agent)
            axes.fill_between(x, mean - se, mean + se, color=colour, alpha=0.2, linewidth=0)
        else:
            x = (
                np.array([settings.index(row.setting) for row in rows])
                + (index + 0.5) * width
                - 0.4
            )
            axes.bar(x, mean, width, yerr=np.nan_to_num(se), color=colour, label=agent)
        published = _column(rows, "published")
        known = np.isfinite(published)
        axes.plot(x[known], published[known], style, color=colour, markeredgecolor="black", ms=4)
    if any(row.published is not None for row in panel.rows):
        axes.plot([], [], style, color="grey", markeredgecolor="black", ms=4, label="published")
    if not curves:
        axes.set_xticks(range(len(settings)), settings, rotation=30, ha="right", parse_math=False)
    means = _column(panel.rows, "mean")  # a log axis needs at least one positive point
    if panel.log_x and (_column(panel.rows, "x")[np.isfinite(means)] > 0).any():
        axes.set_xscale("log")
    if panel.log_y and (means > 0).any():
        axes.set_yscale("log")
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.rows[0].unit)
    axes.legend(fontsize="small")


def _column(rows: Sequence[Row], field: str) -> Array:
    values = np.array([getattr(row, field) for row in rows], dtype=float)
    return np.where(np.isfinite(values), values, np.nan)
