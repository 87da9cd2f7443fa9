"""`cmax plot`: draw a run's report."""

from pathlib import Path
from typing import Annotated

import typer

from cmax_ros.cli.outputs import check_writable, writing
from cmax_ros.errors import InputError

FORMATS = (".png", ".svg", ".pdf")


def plot(
    report: Annotated[Path, typer.Argument(help="The file that cmax run --report wrote.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .png, .svg or .pdf file. Default: beside REPORT."),
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(help="The run's scenario. Default: the one the report names.")
    ] = None,
) -> None:
    """Draw a report's learning curves and routes."""
    from cmax_ros.arm.scenario import load_scenario
    from cmax_ros.files import unknown
    from cmax_ros.view.extra import require
    from cmax_ros.view.report_file import read_report, require_robot

    require("matplotlib")
    from cmax_ros.view.plot import plot as draw

    run = read_report(report)
    output = output or report.with_suffix(".png")
    if output.suffix.lower() not in FORMATS:
        raise unknown("--output format", output.suffix, FORMATS)
    check_writable(output, report)
    cell = load_scenario(scenario) if scenario else None
    if cell is None and run.scenario:
        try:
            cell = load_scenario(run.scenario)
        except InputError as error:  # as when the report comes from another machine
            typer.echo(f"Drawing without the cell: {error}", err=True)
    if cell is not None:
        require_robot(run, cell.cell.robot)
    with writing(output) as stream:
        draw(run, cell).savefig(stream, format=output.suffix[1:].lower())
    typer.echo(f"Wrote {output}")
