"""`init`: a first plan and schema for a table, for its owner to check and edit."""

import os
from dataclasses import dataclass
from pathlib import Path

from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, check_output_file, write_text
from leakspan.core.results import Result
from leakspan.dossier.kinds.drafts import toml_string
from leakspan.dossier.kinds.registry import all_kinds
from leakspan.dossier.payments import LEDGER_SUFFIX, ledger_for
from leakspan.dossier.plan import PLAN_FORMAT
from leakspan.tables.detection.draft import draft_schema
from leakspan.tables.dialect import ReadOptions

_HEAD = """\
# What to release from a table, and within what budget. Paths start at this file's folder.
# `leakspan run PLAN --dry-run` checks and prices it; `leakspan run PLAN --out DIR` writes the dossier.
# Each [kind.NAME] is one release: keep those that you need, and add as many as you like.
format = {format}
title = {title}
table = {table}
schema = {schema}
# curator = "Who answers for the data"
# recipient = "Who gets the releases"    # a release may state its own recipient and purpose
# purpose = "Why these releases are made"

# Your organisation's limits; the figures here are only examples. A run stops before it spends on a miss.
# [thresholds]
# max_risk = 0.5             # of any release, from 0 (nothing learnt) to 1 (certainty); ε = 1 is 0.47
# max_epsilon = 3            # of one release
# max_total_epsilon = 4      # of the budget
# max_total_delta = 1e-5
# adjacency = "substitute"
# min_k = 5                  # of a table
# max_alone = 0              # people who stand alone in a table, its sensitive columns aside
# min_usefulness = 0.6       # the share of its usefulness that a release keeps

# The most that all releases with an ε may leak together. It is fixed at the first run.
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


@dataclass(frozen=True)
class Draft(Result):
    """The files that `init` wrote: the `plan` and its `schema`."""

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
    country: str | None = None,
) -> Draft:
    """Draft a commented plan and a schema for the file `table`, for its owner to check and edit.

    - `out` is the plan's file, by default named after the table. The schema is written beside it.
    - `label` is what the plan's model predicts: by default the last column, if it is a category.
    - `options` say how to read the table. What they leave unstated is detected.
    - `no_person` states that each row is a different person, though a key repeats.
    - `country` says whose postcodes these are, such as "US". By default it is guessed.
    - `force` replaces files that exist.
    - `ledger` is by default the one that has paid for this table, or else a new one named after it.

    Example:

        >>> draft = init("applicants.csv", out="plan.toml", label="default")
    """
    stem = Path(table).name.partition(".")[0] or "table"
    plan = check_output_file(f"{stem}.plan.toml" if out is None else out, force=force)
    schema_file = check_output_file(plan.with_name(f"{stem}.schema.toml"), force=force)
    if plan.resolve() in (schema_file.resolve(), Path(table).resolve()) or plan.suffix != ".toml":
        raise InputError(f"{plan} cannot hold the plan. Give a name of its own, such as plan.toml.")
    if label is not None and draft_schema(table, options=options).column(label).values is None:
        raise InputError(f"A model predicts a category with few values, and {label!r} is not one.")
    schema = draft_schema(
        table, options=options, out=schema_file, no_person=no_person, country=country, force=force
    )
    head = _HEAD.format(
        format=PLAN_FORMAT,
        title=toml_string(stem),
        table=toml_string(Path(os.path.relpath(Path(table).resolve(), plan.parent.resolve())).as_posix()),
        schema=toml_string(schema_file.name),
        ledger=toml_string(ledger_for(plan.parent, Path(table), ledger) or f"{stem}{LEDGER_SUFFIX}"),
    )
    parts = [kind.draft(schema, label) for kind in all_kinds()]
    write_text(plan, "".join([head, *parts]), force=force)
    return Draft(plan, schema_file)
