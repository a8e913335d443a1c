"""The checks of arguments, and the writing of files, that `synthesise` and `verify` share."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, output_file
from leakspan.core.functions import split_reference
from leakspan.core.guarantee import Adjacency, as_adjacency
from leakspan.core.options import option
from leakspan.synthesis.frontend.source import Target
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import Certificate, write_certificate
from leakspan.synthesis.records.sandbox import plain
from leakspan.tables.schema import Schema, SchemaSource, load_schema


def assumptions(assume: Sequence[str] | str) -> tuple[str, ...]:
    listed = (assume,) if isinstance(assume, str) else tuple(assume)
    if not all(isinstance(each, str) for each in listed):
        raise InputError('Give each assumption as text, such as "N >= 1".')
    return listed


def private_names(private: str | Sequence[str], differ: Differ) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(private.split(",") if isinstance(private, str) else private))
    if not names or (names[1:] and differ is not Differ.RECORD):
        raise InputError(
            f"{option('private')} takes one name, and is given {' and '.join(map(repr, names)) or 'none'}. "
            f"Several lists with one item a person need {option('differ', 'record')}."
        )
    return names


def check_unused(options: Mapping[str, object], differ: Differ) -> None:
    for name in (name for name, value in options.items() if value):
        raise InputError(
            f"{option(name)} does not apply with {option('differ', differ.value)}. Leave it out."
        )


def record_facts(
    adjacency: Adjacency | str | None,
    schema: SchemaSource | None,
    bounds: Mapping[str, tuple[float, float]] | None,
    keys: Mapping[str, Sequence[Any]] | None,
) -> tuple[Adjacency, Schema | None, dict[str, tuple[float, float]], dict[str, list[Any]]]:
    if adjacency is None:
        raise InputError(
            f"Records need an adjacency: {option('adjacency', 'add-remove')} hides whether a person is in "
            "the "
            f"data, and {option('adjacency', 'substitute')} what their record holds."
        )
    facts = None if schema is None else load_schema(schema)
    if facts is not None:
        facts.require_checked()
    ends = {}
    for name, stated in (bounds or {}).items():
        try:
            low, high = map(float, stated)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(
                f"The bounds of {name} must be two finite numbers, the lower first.", about="bounds"
            )
        ends[name] = low, high
    listed: dict[str, list[Any]] = {
        name: [] if isinstance(values, str) else plain(list(values)) for name, values in (keys or {}).items()
    }
    for name, values in listed.items():
        if not values or not all(isinstance(value, str | int | float | tuple) for value in values):
            raise InputError(f"The keys of {name} must be a list of texts or numbers.", about="keys")
    return as_adjacency(adjacency), facts, ends, listed


def name_of(function: Target) -> str:
    return split_reference(function)[1] if isinstance(function, str) else getattr(function, "__name__", "")


def check_outputs(function: Target, outputs: Sequence[PathLike | None], *, force: bool) -> None:
    """Even `force` never lets an output replace the function that is read, or the other output."""
    taken = {split_reference(function)[0].resolve()} if isinstance(function, str) else set()
    for output in (each for each in outputs if each is not None):
        if Path(output).resolve() in taken:
            raise InputError(f"{output} is also the input or another output. Give it a name of its own.")
        taken.add(check_output_file(output, force=force).resolve())


def save(
    text: str, proof: Certificate | None, out: PathLike | None, certificate: PathLike | None, *, force: bool
) -> None:
    """Write the files. The function is put in place last, so it never exists without its certificate."""
    with contextlib.ExitStack() as stack:
        if out is not None:
            stack.enter_context(output_file(out, force=force)).write_text(text, encoding="utf-8", newline="")
        if certificate is not None and proof is not None:
            write_certificate(proof, certificate, force=force)
