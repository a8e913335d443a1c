"""A bulletin's file: statements that end in `;`, each after `-- name: NAME` and perhaps `-- weight: W`."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import sqlglot

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, read_text
from leakspan.statistics.bulletins import limits
from leakspan.statistics.quoting import DIALECT

StatementSource: TypeAlias = PathLike | Mapping[str, str]

_HEADING = re.compile(r"^[ \t]*--[ \t]*(name|weight)[ \t]*:(.*)$", re.IGNORECASE | re.MULTILINE)
_LONGEST_NAME = 200
_WEIGHTS = (1e-6, 1e6)


@dataclass(frozen=True)
class Statement:
    """One table. The squared error of each of its figures counts `weight` times."""

    name: str
    sql: str
    weight: float = 1.0


def read_statements(source: StatementSource) -> tuple[Statement, ...]:
    """From a file, from the text of one, or from a mapping of names to SQL."""
    if isinstance(source, Mapping):
        found = [Statement(str(name), sql) for name, sql in source.items()]
    else:
        text = os.fspath(source) if is_text(source) else read_text(source, limits.FILE_BYTES)
        limits.FILE_BYTES.check(len(text))
        found = list(_split(text.replace("\r\n", "\n").replace("\r", "\n")))
    if not found:
        raise InputError("The bulletin has no statement. Write `-- name: NAME`, then a SELECT, then `;`.")
    limits.TABLES.check(len(found))
    names: set[str] = set()
    for name in (each.name for each in found):
        if not (name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
            raise InputError(f"A table's name is 1 to {_LONGEST_NAME} printable characters, unlike {name!r}.")
        if name.casefold() in names:
            raise InputError(f"Two tables are called {name!r}. Give each its own name.")
        names.add(name.casefold())
    return tuple(found)


def is_text(source: PathLike) -> bool:
    """Statements take at least two lines, and a file's name takes one."""
    return isinstance(source, str) and "\n" in source


def as_text(statements: tuple[Statement, ...]) -> str:
    """The statements as a file. The ledger records this, and request ids hash it, so it must not change."""
    return "\n".join(
        f"-- name: {each.name}\n-- weight: {each.weight!r}\n{each.sql}\n;" for each in statements
    )


def _split(text: str) -> Iterator[Statement]:
    """SQL's own tokens tell where a statement ends, so a `;` in a string or a comment ends nothing."""
    try:
        tokens = sqlglot.tokenize(text, read=DIALECT)
    except sqlglot.errors.SqlglotError:
        raise InputError("The bulletin is not valid SQL: a quote or a comment is never closed.") from None
    after, first, last = 0, None, 0
    for token in (*tokens, None):
        if token is not None and token.token_type is not sqlglot.TokenType.SEMICOLON:
            if first is not None and (heading := _HEADING.search(text[last : token.start])):
                line = text.count("\n", 0, last + heading.start()) + 1
                raise InputError(f"The statement before line {line} of the bulletin must end in `;`.")
            first, last = token.start if first is None else first, token.end + 1
        elif first is not None:
            yield _statement(text[after:first], text[first:last], text.count("\n", 0, first) + 1)
            after, first = last, None
    if heading := _HEADING.search(text[after:]):
        raise InputError(f"No statement follows `{heading[0].strip()}`.")


def _statement(comments: str, sql: str, line: int) -> Statement:
    headings = [(key.lower(), value.strip()) for key, value in _HEADING.findall(comments)]
    stated = dict(headings)
    if "name" not in stated or len(stated) < len(headings):
        raise InputError(
            f"The statement on line {line} of the bulletin needs one line `-- name: NAME` before it, and at "
            "most one `-- weight: W`."
        )
    try:
        weight = float(stated.get("weight", 1))
    except ValueError:
        weight = 0
    if not _WEIGHTS[0] <= weight <= _WEIGHTS[1]:
        raise InputError(
            f"The weight of {stated['name']!r} must be a number from {_WEIGHTS[0]:g} to {_WEIGHTS[1]:g}, "
            f"not {stated['weight']!r}."
        )
    return Statement(stated["name"], sql, weight)
