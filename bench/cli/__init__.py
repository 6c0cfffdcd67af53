"""The `boostbench` command. Each subcommand imports what it needs when it runs, not before."""

import sys

import typer

from boostbench.cli import cache, compare, doctor, history, listing, log, report, run
from boostbench.errors import InputError

app = typer.Typer(
    help="Train the same XGBoost and LightGBM models on Beam and Spark, and see what each costs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(history.history)
app.command()(run.run)
app.command("list")(listing.listing)
app.command()(compare.compare)
app.command()(report.report)
app.command()(log.log)
app.command()(doctor.doctor)
app.command()(cache.cache)


def main() -> None:
    try:
        app()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
