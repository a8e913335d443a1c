"""What every command shares: its flags, and how its result is shown."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from leakspan.core.errors import InputError
from leakspan.core.files import check_output_file
from leakspan.core.progress import showing_progress
from leakspan.core.stored import dumps
from leakspan.report.document import JSON_FORMAT, View
from leakspan.report.words import Language, say, spoken


def _flag(name: str, description: str, **settings: Any) -> Any:
    return typer.Option(name, help=description, rich_help_panel="Every command", **settings)


@dataclass(frozen=True)
class Common:
    as_json: Annotated[bool, _flag("--json", "Print one JSON object.")] = False
    report: Annotated[Path | None, _flag("--report", "Write a self-contained page.", metavar="FILE.html")] = (
        None
    )
    language: Annotated[Language, _flag("--lang", "The language of the text and the page.")] = Language.EN
    seed: Annotated[
        int | None, _flag("--seed", "Make the run repeatable. A seeded release has no guarantee.", min=0)
    ] = None
    force: Annotated[bool, _flag("--force", "Allow overwriting.")] = False
    debug: Annotated[bool, _flag("--debug", "Show a traceback on failure.")] = False


def names(listed: str | None) -> tuple[str, ...]:
    """The items of a comma-separated flag."""
    return tuple(name.strip() for name in (listed or "").split(",") if name.strip())


def shown(function: Callable[..., View]) -> Callable[..., None]:
    """Turn a function that returns a `View` into a Typer command that shows it.

    A parameter whose type is a dataclass stands for the flags that are its fields.
    Every command has one such parameter, `common: Common`.
    """
    own = inspect.signature(function, eval_str=True).parameters.values()
    groups = {p.name: p.annotation for p in own if dataclasses.is_dataclass(p.annotation)}
    flags = [p for p in own if p.name not in groups]
    for group in groups.values():
        flags += inspect.signature(group, eval_str=True).parameters.values()  # type: ignore[arg-type]

    naming = {flag.name: option for flag in flags if (option := _naming_option(flag)) is not None}
    flags = [_repeatable(flag, naming[flag.name]) if flag.name in naming else flag for flag in flags]

    @functools.wraps(function)
    def command(**values: Any) -> None:
        for name, option in naming.items():
            values[name] = _all_named(name, option, values[name])
        for name, group in groups.items():
            fields = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**fields)  # type: ignore[operator]
        common: Common = values["common"]
        if common.report is not None:
            _check_report(common.report, force=common.force)
        # What the user's own code prints must not end up inside the JSON.
        with showing_progress(), redirect_stdout(sys.stderr):
            view = function(**values)
        entry = view.json.get("entry")
        if entry is None or values.get("ledger") is None:
            _show(view, common)
            return
        from leakspan.ledger.accidents import answer_kept, saying_what_is_kept

        # A ledger's URL may hold a password, so it is not named.
        with saying_what_is_kept(answer_kept("LEDGER", entry)):
            _show(view, common)

    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return command


def _naming_option(flag: inspect.Parameter) -> Any:
    """The option, if it names columns or parameters.

    Of a repeated flag Typer keeps the last, which for these would leave the others unprotected.
    """
    kind, option = get_args(flag.annotation) or (None, None)
    is_naming = getattr(option, "metavar", None) in ("COLS", "COL", "NAME") and kind in (str, str | None)
    return option if is_naming and flag.default in (None, flag.empty) else None


def _repeatable(flag: inspect.Parameter, option: Any) -> inspect.Parameter:
    return flag.replace(annotation=Annotated[list[str] | None, option])


def _all_named(name: str, option: Any, given: list[str] | None) -> str | None:
    """The lists of a repeated flag add up. A flag that takes one name refuses a second."""
    distinct = list(dict.fromkeys(given or ()))
    if len(distinct) > 1 and option.metavar != "COLS":
        flag = option.default if isinstance(option.default, str) else f"--{name.replace('_', '-')}"
        raise InputError(f"{flag} takes one name, and is given {' and '.join(map(repr, distinct))}.")
    return ",".join(distinct) if distinct else None


def _check_report(report: Path, *, force: bool) -> None:
    """The suffix keeps --force from replacing a ledger, a table or the command's own output with a page."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page: its name must end in .html, unlike {report}.")
    check_output_file(report, force=force)


def _show(view: View, common: Common) -> None:
    if common.as_json:
        sys.stdout.write(dumps({"format": JSON_FORMAT, **view.json}, ascii_only=True))
    else:
        from leakspan.report.terminal import print_section

        print_section(view.section, common.language)
    if common.report is not None:
        from leakspan.report.html import write_page

        write_page(view.section, common.report, common.language, force=common.force)
        written = say("Report written to {file}", "Rapport écrit dans {file}", file=str(common.report))
        print(spoken(written, common.language), file=sys.stderr)
    if view.failed:
        raise typer.Exit(1)
