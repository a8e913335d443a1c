"""`init`: a first plan and schema for a table, for its owner to check and edit."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, write_text
from leakspan.dossier.payments import LEDGER_SUFFIX, ledger_for
from leakspan.dossier.plan import PLAN_FORMAT
from leakspan.tables.detection.draft import draft_schema
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import ColumnType, Role, Schema

_MOST_QUASI_IDENTIFIERS = 12
_HEAD = """\
# What to release from a table, and within what budget. Paths start at this file's folder.
# `leakspan run PLAN --dry-run` checks and prices it; `leakspan run PLAN --out DIR` writes the dossier.
# Each [kind.NAME] is one release: keep those that you need, and add as many as you like.
format = {format}
title = {title}
table = {table}
schema = {schema}
# curator = "Who answers for the data"
# purpose = "Why these releases are made"

# The most that the statistics, models and algorithms may leak together. It is fixed at the first run.
# Up to 1 is strong, 2 to 5 a practical compromise, 10 or more weak.
[budget]
epsilon = 4
delta = 1e-5
# "substitute" protects what a person's record says; "add-remove" whether she is in the table at all.
adjacency = "substitute"
# One ledger for the table: every plan for it should name this one, since separate caps add up.
ledger = {ledger}
# training = [3, 5e-6]    # the (ε, δ) kept for models; by default just what this plan's models ask
"""
_TABLE = """
# A table in which at least k people share every combination of quasi-identifiers. It has no ε.
# Identifiers are dropped. Sensitive and other columns leave unchanged, unless `drop` lists them:
# an exact amount, date or text can identify someone as well as a quasi-identifier can.
[tables.anonymised]
k = 5
drop = {drop}
# l = 2                       # at least so many different sensitive values in each group
# outside = "register.csv"    # a table to attack the release with,
# identity = ["name"]         # and the columns that name a person in both
"""
_STATISTICS = """
# Counts, sums, means and quantiles, with noise and intervals. The table is called `data`.
[statistics.counts]
sql = {sql}
epsilon = 0.5
"""
_MODEL = """
# A model trained with DP-SGD. A fifth of the people are kept back, to test and attack it.
[models.classifier]
label = {label}
epsilon = 3
"""
_ALGORITHM = """
# A plain Python function, made private with a proof. Its list parameter gets one figure for each group.
# [algorithms.alerts]
# function = "alerts.py:first_over"
# private = "counts"
# input = {sql}
# arguments = {{ threshold = 100 }}
# epsilon = 0.5
"""


@dataclass(frozen=True)
class Draft:
    """The files that `init` wrote."""

    plan: Path
    schema: Path


def init(
    table: PathLike,
    *,
    out: PathLike | None = None,
    label: str | None = None,
    options: ReadOptions | None = None,
    no_person: bool = False,
    force: bool = False,
    ledger: PathLike | None = None,
) -> Draft:
    """Write a commented plan to `out`, and a drafted schema beside it. Both are named after the table.

    `label` is what the plan's model predicts: by default the last column, if it is a category.
    `ledger` is by default the one that has paid for this table, or else a new one named after it.
    `no_person` states that each row is a different person, though a key repeats.
    """
    stem = Path(table).name.partition(".")[0] or "table"
    plan = check_output_file(f"{stem}.plan.toml" if out is None else out, force=force)
    schema_file = check_output_file(plan.with_name(f"{stem}.schema.toml"), force=force)
    if plan.resolve() in (schema_file.resolve(), Path(table).resolve()) or plan.suffix != ".toml":
        raise InputError(f"{plan} cannot hold the plan. Give a name of its own, such as plan.toml.")
    if label is not None and draft_schema(table, options=options).column(label).values is None:
        raise InputError(f"A model predicts a category with few values, and {label!r} is not one.")
    schema = draft_schema(table, options=options, out=schema_file, no_person=no_person, force=force)
    head = _HEAD.format(
        format=PLAN_FORMAT,
        title=_string(stem),
        table=_string(Path(os.path.relpath(Path(table).resolve(), plan.parent.resolve())).as_posix()),
        schema=_string(schema_file.name),
        ledger=_string(ledger_for(plan.parent, Path(table), ledger) or f"{stem}{LEDGER_SUFFIX}"),
    )
    write_text(plan, "".join([head, *_releases(schema, label)]), force=force)
    return Draft(plan, schema_file)


def _releases(schema: Schema, label: str | None) -> Iterator[str]:
    exact = [name for name in schema.with_role(Role.OTHER) if schema.columns[name].values is None]
    table = _TABLE.format(drop=f"[{', '.join(map(_string, exact))}]")
    yield _kept_if(0 < len(schema.with_role(Role.QUASI)) <= _MOST_QUASI_IDENTIFIERS, table)
    categories = [
        name
        for name, column in schema.columns.items()
        if column.type is ColumnType.CATEGORY
        and column.role is not Role.IDENTIFIER
        and len(column.values or ()) > 1
    ]
    sql = "SELECT COUNT(*) AS people FROM data"
    if categories:
        key = exp.to_identifier(categories[0], quoted=True).sql()
        sql = f"SELECT {key}, COUNT(*) AS people FROM data GROUP BY {key}"
    yield _STATISTICS.format(sql=_string(sql))
    label = label or next((name for name in categories if name == list(schema.columns)[-1]), None)
    yield _kept_if(label is not None, _MODEL.format(label=_string(label or "a category")))
    yield _ALGORITHM.format(sql=_string(sql))


def _kept_if(applies: bool, part: str) -> str:
    lines = part.splitlines(keepends=True)
    return "".join(line if applies or line.startswith(("#", "\n")) else f"# {line}" for line in lines)


def _string(text: str) -> str:
    plain = '"' in text and "'" not in text and text.isprintable()
    return tomlkit.string(text, literal=plain).as_string()
