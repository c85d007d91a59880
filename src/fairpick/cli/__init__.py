"""The command line. Each command imports its work when it runs, so that starting is quick."""

import atexit
import codecs
import gc
import io
import os
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from fairpick.cli import labelling, project, results, review
from fairpick.cli.add import add
from fairpick.cli.alternatives import alternatives
from fairpick.cli.audit import audit
from fairpick.cli.fit import fit
from fairpick.cli.monitor import monitor
from fairpick.cli.options import with_groups
from fairpick.cli.serve import serve
from fairpick.cli.simulate import demo, reproduce, simulate
from fairpick.errors import FairpickError, notices_to
from fairpick.io.started import one_command

app = typer.Typer(
    help="Pick which rows to label, and get a model that meets a fairness target on new rows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Command(TyperCommand):
    """Refuses an option that takes one value and is given twice, of which the parser would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[0]} is given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"fairpick {metadata.version('fairpick')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """The options that come before a command."""


_COMMANDS = (  # in the order of --help
    *(demo, simulate, reproduce, project.example, project.init, add),
    *(labelling.next_rows, labelling.import_sheet, labelling.correct, labelling.pending, labelling.release, serve),
    *(review.review, review.discard),
    *(
        results.status,
        results.estimate,
        results.plan,
        alternatives,
        results.report,
        project.change,
        results.export,
        results.predict,
    ),
    *(monitor, fit, audit),
)
for command in _COMMANDS:
    # A label may be a negative number, which looks like an option.
    settings = {"ignore_unknown_options": command is labelling.correct}
    name, summary = command.__name__.partition("_")[0], (command.__doc__ or "").partition("\n")[0]
    app.command(name, cls=_Command, context_settings=settings, short_help=summary)(with_groups(command))


_ASCII_SIGNS = {"−": "-", "–": "-", "×": "x", "±": "+/-", "≤": "<=", "≥": ">=", "…": "..."}


def _in_ascii(error: Any) -> tuple[str, int]:
    """For a terminal that lacks a character. A minus sign must stay a minus sign, and the command must not fail."""
    return "".join(_ASCII_SIGNS.get(each, "?") for each in error.object[error.start : error.end]), error.end


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input gives one message and status 1, never a traceback."""
    if arguments is None:  # the process is ours, and searching its imports for garbage would take a fifth of its time
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Idle threads of OpenBLAS spin for 2 to this power of cycles, by default 28, and keep Polars from the cores.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # read when NumPy is imported, which is later
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("fairpick", _in_ascii)
        sys.stdout.reconfigure(errors="fairpick")
    with notices_to(lambda notice: print(f"Note: {notice}", file=sys.stderr)), one_command():
        try:
            app(arguments, prog_name="fairpick")
        except FairpickError as error:
            sys.exit(f"Error: {error}")
        except OSError as error:
            sys.exit(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
