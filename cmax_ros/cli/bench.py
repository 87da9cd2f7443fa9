"""`cmax bench`: run a benchmark, then print, plot and report its figures."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import typer

from cmax_ros.cli.outputs import check_writable
from cmax_ros.errors import InputError


class Benchmark(NamedTuple):
    """A module under `cmax_ros.bench` that has `run(bench: Bench) -> Results`."""

    module: str
    summary: str
    folder: Literal["none", "optional", "required"] = "none"


BENCHMARKS = {
    "sweep": Benchmark("cells.sweep", "The lattice agents' step, δ, K and α floor"),
    "cells": Benchmark("cells.folder", "Every agent on the shipped cells, or DIR's", "optional"),
    "fresh-cells": Benchmark("cells.fresh", "The same on new draws, kept in DIR", "optional"),
    "adverse-cells": Benchmark("cells.adverse", "Poor feedback, and faults with no explanation"),
    "touch": Benchmark("cells.touch", "Failed motions, forces and weighing on imperfect arms"),
    "jobs": Benchmark("cells.jobs", "Poses that never repeat, and a pallet of 24 parts"),
    "analysis": Benchmark("cells.analysis", "cmax analyze on bags of each fault, and on an hour"),
    "features": Benchmark("speed.features", "Start-up, IK, runs and plots, at two sizes"),
    "goals": Benchmark("speed.goals", "The time from a new goal to its first trajectory"),
    "stations": Benchmark("stations", "Forces, drops and false successes at stations that are off"),
    "soak": Benchmark("speed.soak", "Memory use and decision time over 2,000 new poses"),
    "speed": Benchmark(
        "speed.checker", "Edge checks against PyBullet, and the search against heapq"
    ),
    "ros": Benchmark(
        "speed.ros_timing", "Waits for the planner, time to stop, and 1 kHz, over ROS 2"
    ),
    "moveit": Benchmark("moveit.guard", "A MoveIt application with the guard and without"),
    "motionbenchmaker": Benchmark(
        "motionbenchmaker", "The public planning problems in DIR, against OMPL", folder="required"
    ),
    "blind": Benchmark("blind", "The same problems in physics, every obstacle unseen", "required"),
    "toms": Benchmark("studies.toms", "Task-aware model search on a mountain car with a rock"),
    "gridworld": Benchmark("thesis.gridworld", "CMAX on a grid with ice or obstacles"),
    "icy-track": Benchmark("thesis.icy_track", "CMAX, CMAX++ and A-CMAX++ over laps of a track"),
    "heavy-object": Benchmark(
        "thesis.heavy_object", "Repeated carries of a part that is too heavy"
    ),
    "broken-joint": Benchmark("thesis.broken_joint", "Reaching with a stuck joint; kernel values"),
    "pick-3d": Benchmark("thesis.pick_3d", "Pick-and-place over or round a box, light and heavy"),
    "pushing": Benchmark("thesis.pushing", "Planar pushing among unmodelled boxes"),
    "exploration": Benchmark("studies.exploration", "Exploring parameters against actions"),
    "model-based-rl": Benchmark("studies.model_based_rl", "Learning the model against keeping it"),
    "ilc": Benchmark("studies.ilc", "Iterative learning control against naive use of the model"),
}

NAMES_HELP = "\n\n".join(f"{name}: {each.summary}." for name, each in BENCHMARKS.items())


def bench(
    name: Annotated[str, typer.Argument(metavar="NAME", help=NAMES_HELP)],
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="The problems, for a benchmark that reads them."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A small run, under a minute.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the figures here as JSON.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Draw here (.png, .svg or .pdf).",
            show_default="beside the report, or bench-NAME.png",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=20_000, help="Chooses the trials.")] = 0,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, help="Worker processes.", show_default="one per core; 1 with --quick"
        ),
    ] = None,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."),
    ] = None,
) -> None:
    """Run a benchmark. If it is interrupted, the same command resumes it."""
    benchmark = _choose(name, folder)
    plot = plot or (report.parent / f"{report.stem}.png" if report else Path(f"bench-{name}.png"))
    if report:
        check_writable(report, *_inputs(name, folder))
    check_writable(plot, report)
    if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot draw {plot}: its name must end in .png, .svg or .pdf")
    try:
        from cmax_ros.bench.harness import output
        from cmax_ros.bench.harness.trials import Bench

        one_process = quick and dask is None
        options = Bench(quick, seed, folder, jobs or (1 if one_process else -1))
        run = import_module(f"cmax_ros.bench.{benchmark.module}").run
        with options.resumable(name, dask):
            results = run(options)
            output.print_table(name, results)
            try:
                if report:
                    output.write_report(report, results)
                output.draw(plot, name, results)
            except OSError as error:
                raise InputError(f"cannot write the results: {error}") from error
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("cmax_ros"):
            raise
        raise InputError(
            f"this benchmark needs the module {error.name}, from the bench extra:"
            " run pip install '.[bench]' in the cmax_ros checkout"
        ) from error
    if options.resumed:
        typer.echo(f"Resumed an interrupted run, which had finished {options.resumed} trials.")
    typer.echo(f"Plot: {plot}")


def _inputs(name: str, folder: Path | None) -> set[Path]:
    """Return the files that the benchmark reads of its `folder`."""
    files = set(folder.rglob("*.y*ml")) if folder else set()
    if name == "cells":
        from cmax_ros.arm.scenario import load_scenario
        from cmax_ros.sim.truth import true_files

        for path in [each for each in files if each.parent == folder]:
            files |= true_files(load_scenario(path))
    return files


def _choose(name: str, folder: Path | None) -> Benchmark:
    if name not in BENCHMARKS:
        raise InputError(f"unknown benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")
    benchmark = BENCHMARKS[name]
    if folder is None and benchmark.folder == "required":
        raise InputError(f"{name} needs the folder of its problems: cmax bench {name} DIR")
    if folder is not None and benchmark.folder == "none":
        raise InputError(f"{name} takes no folder, but was given {folder}")
    if folder is not None and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    return benchmark
