"""The `leakspan` program: finds the command, runs it, and turns errors into a message and an exit status."""

import importlib
import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from leakspan import __version__
from leakspan.core.errors import LeakspanError
from leakspan.core.options import as_flag, spelling_options

_COMMANDS = {
    "Dossier": ("app", "demo", "init", "run", "check"),
    "Tables": ("scan", "risk", "anonymise", "generate", "compare", "link"),
    "Statistics": ("budget", "query", "bulletin"),
    "Models": ("account", "calibrate", "train", "predict", "export", "embed", "audit", "attack"),
    "Algorithms": ("synthesise", "verify", "probe"),
}
_UNEXPECTED_FAILURE = 3


def _print_version(asked: bool) -> None:
    if asked:
        print(f"leakspan {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback on failure.")] = False,
) -> None:
    """Release tables, statistics, models and algorithms with a proved ceiling and an attacked floor."""


def application(only: str | None = None) -> typer.Typer:
    """The Typer application: with every command, or just the one named `only`."""
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    panels = {name: panel for panel, names in _COMMANDS.items() for name in names}
    for name in [only] if only is not None and only in panels else panels:
        command = importlib.import_module(f"leakspan.cli.commands.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panels[name])
        else:
            app.command(name, rich_help_panel=panels[name])(command)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    with spelling_options(as_flag):
        return _run(arguments)


def _run(arguments: Sequence[str]) -> int:
    try:
        application(arguments[0] if arguments else None)(list(arguments), prog_name="leakspan")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except Exception as error:
        if "--debug" in arguments:
            raise
        return _explain(error)
    return 0


def _explain(error: Exception) -> int:
    from leakspan.report.terminal import printable

    if isinstance(error, LeakspanError):
        message, status = str(error), error.exit_status
    elif isinstance(error, MemoryError):
        advice = getattr(error, "__notes__", ["Try a smaller input."])
        message, status = " ".join(["There is not enough memory.", *advice]), LeakspanError.exit_status
    else:
        # Another library's message may quote a cell of the data, so only its type is shown.
        message = (
            f"leakspan failed unexpectedly ({type(error).__name__}). Run again with --debug for details."
        )
        status = _UNEXPECTED_FAILURE
    print(f"Error: {printable(message)}", file=sys.stderr)
    return status


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A console that lacks ε gets an escape in its place, and no crash.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Unwinding, as on Ctrl-C, removes a half-written output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:]))
