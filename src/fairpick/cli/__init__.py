"""The command line. Each command imports its work when it runs, so that starting is quick."""

import io
import sys
import warnings
from typing import Any

import typer

from fairpick.cli import evidence, labelling, results, starting
from fairpick.cli.reproduce import reproduce
from fairpick.cli.serve import serve
from fairpick.cli.simulate import demo, simulate
from fairpick.errors import FairpickError, FairpickNotice

app = typer.Typer(
    help="Pick which rows to label, and get a model that meets a fairness target on new rows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

# The commands, in the order of --help.
for command in (demo, simulate, reproduce):
    app.command()(command)
app.command()(starting.example)
app.command()(starting.init)
app.command("next")(labelling.next_rows)
app.command("import")(labelling.import_sheet)
# A label may be a negative number, which looks like an option.
app.command(context_settings={"ignore_unknown_options": True})(labelling.correct)
app.command()(labelling.pending)
app.command()(labelling.release)
app.command()(serve)
app.command()(results.status)
app.command()(evidence.plan)
app.command()(evidence.report)
app.command()(starting.change)
app.command()(results.export)
app.command()(results.predict)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input gives one message and status 1, never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks ± or × must not end the command
    show_warning = warnings.showwarning

    def show(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, FairpickNotice):
            print(f"Note: {message}", file=sys.stderr)
        else:
            show_warning(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            app(arguments, prog_name="fairpick")
        except FairpickError as error:
            sys.exit(f"Error: {error}")
        except OSError as error:
            sys.exit(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
