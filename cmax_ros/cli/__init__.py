"""The `cmax` command. Each subcommand imports what it needs only when it runs."""

import gc
import sys

import typer

from cmax_ros.cli.analyze import analyze, monitor
from cmax_ros.cli.bench import bench
from cmax_ros.cli.check import check
from cmax_ros.cli.init import init
from cmax_ros.cli.launch import guard, launch
from cmax_ros.cli.memory import memory
from cmax_ros.cli.plot import plot
from cmax_ros.cli.run import run
from cmax_ros.cli.view import view
from cmax_ros.errors import CmaxError

app = typer.Typer(
    help="Finish an arm's job when its planning model is wrong.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help is shown in a fraction of the time
)
app.command()(init)
app.command()(run)
app.command()(launch)
app.command()(guard)
app.command()(check)
app.command()(analyze)
app.command()(monitor)
app.command()(memory)
app.command()(plot)
app.command()(view)
app.command()(bench)


def main() -> None:
    """Exit with 0 when done, 1 if the task could not be done, and 2 for bad input."""
    gc.set_threshold(50_000)  # importing and compiling make many objects, and next to no garbage
    try:
        app()
    except CmaxError as error:
        typer.echo(f"cmax: {error}", err=True)
        sys.exit(error.exit_status)
