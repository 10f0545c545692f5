"""The command line. Each command imports its work when it runs, so that help is instant."""

import errno
import gc
import io
import os
import sys
from typing import Annotated

import typer

from agebias import __version__
from agebias._base.errors import Incomplete, InputError
from agebias._base.files import NO_ROOM
from agebias._base.text import printable
from agebias._cli import datasets, power, run, scoring, space

_UNWRITABLE = (*NO_ROOM, errno.EBADF, errno.EPIPE)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    run.run,
    scoring.score,
    scoring.report,
    scoring.compare,
    scoring.check,
    datasets.build,
    datasets.match,
    power.power,
    space.space,
    datasets.publish,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"agebias {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Does a vision-language model show the same age bias on synthetic and real portraits?

    Exit codes: 0 done, 1 incomplete (run again to resume), 2 bad input; `check` adds 3 and 4.
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command; a user's mistake becomes a message and exit code 2."""
    gc.set_threshold(100_000)  # by default, collecting takes seconds while torch is imported
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows can't encode "−"
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(arguments, prog_name="agebias")
        finally:
            sys.stdout.flush()
    except (InputError, Incomplete) as error:
        print(f"agebias: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.filename or error.errno not in _UNWRITABLE:
            raise
        # Python flushes once more on its way out, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno != errno.EPIPE:
            print(
                f"agebias: Can't write the output: {error.strerror}. Send it somewhere else.",
                file=sys.stderr,
            )
        sys.exit(2)
