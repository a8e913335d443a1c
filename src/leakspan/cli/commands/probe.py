"""`leakspan probe`: attack any function's claim to differential privacy."""

import ast
from typing import Annotated, Any

import typer

from leakspan.cli.shell import Common, shown
from leakspan.core.errors import InputError
from leakspan.report.document import View
from leakspan.synthesis.inputs import Differ


@shown
def command(
    function: Annotated[str, typer.Argument(metavar="FILE.py:FUNCTION", help="The function to run.")],
    differ: Annotated[Differ, typer.Option(help="Which values one person can change.")],
    epsilon: Annotated[float, typer.Option(help="The claim. Passed on if the function has this parameter.")],
    common: Common,
    private: Annotated[
        str | None, typer.Option(metavar="NAME", help="The private parameter. Default: the first.")
    ] = None,
    arg: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Another argument: a Python literal, or text."),
    ] = None,
    delta: Annotated[float, typer.Option(help="The δ of the claim.")] = 0.0,
    sensitivity: Annotated[float, typer.Option(help="How far one person can move a value.")] = 1.0,
    length: Annotated[int | None, typer.Option(help="Try only lists of this length.")] = None,
    bounds: Annotated[
        str | None, typer.Option(metavar="LOW,HIGH", help="Try only values in this range.")
    ] = None,
    float_bits: Annotated[
        bool, typer.Option("--float-bits", help="Also attack the last bits of floats.")
    ] = False,
    confidence: Annotated[float, typer.Option(help="The probability that the floor is true.")] = 0.99,
    calls: Annotated[
        int | None,
        typer.Option(help="How many times to run the function.", show_default="500000; more under ε = 1"),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            help="Make fewer calls if they would take longer than this.", show_default="30; more under ε = 1"
        ),
    ] = None,
) -> View:
    """Attack a function's claim to differential privacy, as a black box. This RUNS the file's code."""
    from leakspan.audit.probing.attack import probe
    from leakspan.report.views.algorithms.probe import probe_view

    work: dict[str, Any] = {"calls": calls, "seconds": seconds}
    result = probe(
        function,
        epsilon=epsilon,
        differ=differ,
        private=private,
        arguments=_arguments(arg or []),
        delta=delta,
        sensitivity=sensitivity,
        length=length,
        bounds=None if bounds is None else _bounds(bounds),
        float_bits=float_bits,
        confidence=confidence,
        seed=common.seed,
        **{name: limit for name, limit in work.items() if limit is not None},
    )
    return probe_view(result)


def _arguments(flags: list[str]) -> dict[str, Any]:
    arguments = {}
    for flag in flags:
        name, equals, text = (part.strip() for part in flag.partition("="))
        if not equals or not name.isidentifier():
            raise InputError(f"Write --arg as NAME=VALUE, as in threshold=10, not {flag!r}.")
        if name in arguments:
            raise InputError(f"--arg {name} is given twice. Give it once.")
        try:
            arguments[name] = ast.literal_eval(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            arguments[name] = text
    return arguments


def _bounds(flag: str) -> tuple[float, float]:
    try:
        low, high = map(float, flag.split(","))
    except ValueError:
        raise InputError(f"Write --bounds as LOW,HIGH, as in 0,100, not {flag!r}.") from None
    return low, high
