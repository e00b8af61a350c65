"""The program and its commands."""

from typing import Annotated

import typer

from upstartnet import __version__
from upstartnet.cli.command import as_command
from upstartnet.cli.drift import drift
from upstartnet.cli.edit import edit
from upstartnet.cli.evaluate import evaluate
from upstartnet.cli.explain import explain
from upstartnet.cli.export import export
from upstartnet.cli.fit import fit
from upstartnet.cli.predict import predict
from upstartnet.cli.report import report
from upstartnet.cli.show import show
from upstartnet.cli.table import scorecard, table

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def upstartnet(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Grow a few readable nodes that predict a class or a number from a table.

    Try: upstartnet fit example:wine --output wine.upstart
    """
    if version:
        print(f"upstartnet {__version__}")
        raise typer.Exit


COMMANDS = fit, predict, evaluate, drift, show, table, scorecard, edit, explain, report, export
for command in COMMANDS:
    app.command()(as_command(command))
