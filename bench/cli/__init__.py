"""The `boostbench` command. Each subcommand imports what it needs when it runs, not before."""

import sys

import typer

from boostbench.cli.cache import cache
from boostbench.cli.compare import compare
from boostbench.cli.doctor import doctor
from boostbench.cli.history import history
from boostbench.cli.listing import listing
from boostbench.cli.log import log
from boostbench.cli.report import report
from boostbench.cli.run import run
from boostbench.errors import InputError

app = typer.Typer(
    help="Train the same XGBoost and LightGBM models on Beam and Spark, and see what each costs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(history)
app.command()(run)
app.command("list")(listing)
app.command()(compare)
app.command()(report)
app.command()(log)
app.command()(doctor)
app.command()(cache)


def main() -> None:
    try:
        app()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
