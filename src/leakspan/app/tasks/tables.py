"""Looking at the table, for its owner. These figures are exact: they are shown, and stored nowhere."""

import dataclasses
import itertools
import math
import os
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from leakspan.anonymise.contributions import contributions
from leakspan.anonymise.treatments import Action, Rules, treated, treatments_of
from leakspan.app.documents import Key
from leakspan.app.project import Project, confine_siblings, stamp, text_of
from leakspan.core.errors import InputError
from leakspan.core.files import write_text
from leakspan.dossier import init, write_demo_files
from leakspan.dossier.kinds.registry import all_kinds
from leakspan.tables import (
    ColumnType,
    ReadOptions,
    Role,
    Scan,
    Table,
    load_schema,
    read_table,
    scan,
)
from leakspan.tables.cells import as_text
from leakspan.tables.detection.draft import column_draft, draft_text
from leakspan.tables.detection.guess import find_key, guess_columns, with_key
from leakspan.tables.excel import Workbook

_PREVIEW_ROWS = 12
_PREVIEW_COLUMNS = 60
_LONGEST_CELL = 80
_RARE_ROWS = 5
_BINS = 36
_MOST_VALUES = 60
_TAIL = 0.005

_last_read: dict[object, Table] = {}


@dataclass(frozen=True)
class Look:
    """The first rows as they were understood, and how the table was read."""

    table: Table
    rows: int
    columns: Sequence[str]


@dataclass(frozen=True)
class Redraft:
    """The schema's `changes`, which remove the user's work on the columns `lost`.

    The comments of the earlier `draft` are not the user's, and may go with their keys.
    """

    changes: Mapping[Key, object]
    lost: Sequence[str]
    draft: str


@dataclass(frozen=True)
class Histogram:
    """For a number, `labels` are where each bar begins, and the two outer bars also hold the tails.

    A cut point divides a bar, so `widths` gives each as a share of a whole one. `after` counts the rows of
    each value that the treatments leave, if there are few.
    """

    labels: Sequence[str]
    counts: Sequence[int]
    after: Mapping[str, int]
    widths: Sequence[float] = ()


def table_of(project: Project) -> Table:
    """Read once, for as long as neither the file nor what the schema says of its cells changes."""
    schema = project.schema
    columns = {name: column.model_copy(update={"role": None}) for name, column in schema.columns.items()}
    key = repr([stamp(project.table), schema.file, schema.person, columns])
    if key not in _last_read:
        _last_read.clear()
        _last_read[key] = read_table(project.table, schema=schema)
    return _last_read[key]


def start_plan(root: Path, table: Path, options: ReadOptions) -> Path:
    """Draft a schema, and a plan with no release yet. If their names are taken, they get a folder."""
    stem = table.name.partition(".")[0]
    folders = itertools.chain([table.parent], (table.parent / f"{stem}-{n}" for n in itertools.count(2)))
    names = (f"{stem}.plan.toml", f"{stem}.schema.toml")
    folder = next(
        each
        for each in folders
        if not (each.is_symlink() or each.is_file())
        and not any(os.path.lexists(each / name) for name in names)
    )
    for each in (folder, table.parent):
        confine_siblings(root, each)
    draft = init(table, out=folder / names[0], options=options)
    text, schema = text_of(draft.plan), load_schema(draft.schema)
    for kind in all_kinds():
        text = text.replace(kind.draft(schema, None), "")
    write_text(draft.plan, text, force=True)
    return draft.plan


def start_demo(folder: Path) -> Path:
    if not (folder / "plan.toml").exists():
        write_demo_files(folder)
    return folder / "plan.toml"


def look(project: Project) -> Look:
    table = table_of(project)
    head = pl.DataFrame([_short(column) for column in table.frame[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]])
    return Look(Table(head, table.dialect, table.notes), table.frame.height, table.frame.columns)


def repeating_key(project: Project) -> str | None:
    frame = table_of(project).frame
    key = find_key(frame, guess_columns(frame), project.schema.roles)
    return None if key is None else key.column


def sheets(table: Path) -> list[str]:
    return list(Workbook(table).sheets)


def read_otherwise(project: Project, key: str, value: object) -> Redraft:
    """With one reading option changed. Columns that the user has changed stay as they are, if they stay."""
    options = project.schema.file.options()
    stated = dataclasses.replace(options, **{key: value})  # type: ignore[arg-type]
    if key in ("sheet", "separator"):  # What was detected on the old grid says nothing of the new.
        stated = ReadOptions(sheet=stated.sheet, separator=stated.separator, encoding=stated.encoding)
    new, old_text = tomllib.loads(_drafted(project, stated)), "[columns]"
    with suppress(InputError):
        old_text = _drafted(project, options)
    old = tomllib.loads(old_text)
    own = project.facts.get("columns", {})
    changes: dict[Key, object] = {("columns", name): None for name in own if name not in new["columns"]}
    for name, facts in new["columns"].items():
        if name not in own or own[name] == old["columns"].get(name):
            changes |= _replacing(("columns", name), own.get(name, {}), facts)
    file = new.get("file", {}) | ({} if value is None else {key: value})
    if options.multiline is not None:
        file["multiline"] = options.multiline
    for name in ("people", "person"):
        if project.facts.get(name) == old.get(name):
            changes[name,] = new.get(name)
    if project.schema.person not in (None, *new["columns"]):
        changes["person",] = new.get("person")
    lost = [name for name in own if name not in new["columns"] and own[name] != old["columns"].get(name)]
    return Redraft(changes | _replacing(("file",), project.facts.get("file", {}), file), lost, old_text)


def retyped(project: Project, name: str, kind: ColumnType) -> dict[Key, object]:
    """The schema's changes that give a column another type, with its bounds or values drafted afresh."""
    own = project.facts["columns"].get(name, {})
    kept = {key: own[key] for key in ("role", "missing", "hierarchy") if key in own}
    alone = {"file": project.facts.get("file", {}), "columns": {name: {**kept, "type": kind.value}}}
    cells = read_table(project.table, schema=alone).frame
    return _replacing(("columns", name), own, column_draft(cells[name], kind) | kept)


def examples(project: Project) -> dict[str, list[str]]:
    frame = table_of(project).frame.head(1000)
    return {each.name: _short(each.drop_nulls().unique(maintain_order=True)[:3]).to_list() for each in frame}


def risks(project: Project, treat: Rules) -> dict[str, float]:
    """Each column's part in the share of people who stand alone, once identifiers are gone."""
    schema, frame = project.schema, table_of(project).frame
    leaving = [name for name, role in schema.roles.items() if role is not Role.IDENTIFIER]
    columns = [name for name in leaving if name != schema.person and name in frame.columns]
    person = schema.person if schema.person in frame.columns else None
    return contributions(treated(frame, treatments_of(treat), person, b""), columns, person)


def review(project: Project) -> tuple[Scan, dict[str, list[str]]]:
    """Where the table departs from its schema, and the listed values that very few rows hold."""
    frame, rare = table_of(project).frame, {}
    for name, column in project.schema.columns.items():
        if column.values is not None and name in frame.columns:
            counts = dict(_counts(frame[name]))
            rare[name] = [value for value in column.values if 0 < counts.get(value, 0) < _RARE_ROWS]
    return scan(project.table, schema=project.schema), rare


def histogram(project: Project, name: str, rules: Sequence[str]) -> Histogram:
    frame = table_of(project).frame
    if name not in frame.columns or not frame[name].count():
        return Histogram([], [], {})
    cells = frame[name].drop_nulls()
    treatments = treatments_of({name: rules})
    result = treated(frame, treatments, None, b"")[name]
    ordered = result.gather(frame[name].arg_sort(nulls_last=True))
    after = dict(_counts(ordered)) if rules and result.n_unique() <= _MOST_VALUES else {}
    if cells.dtype == pl.String:
        commonest = sorted(_counts(cells), key=lambda pair: -pair[1])[:_MOST_VALUES]
        return Histogram([value for value, _ in commonest], [rows for _, rows in commonest], after)
    numbers = (cells.dt.year() if cells.dtype.is_temporal() else cells).cast(pl.Float64).to_numpy()
    *edges, end = _round_edges(*np.quantile(numbers, [_TAIL, 1 - _TAIL]), whole=not (numbers % 1).any())
    cuts = (cut for rule in treatments if rule.action is Action.BANDS for cut in rule.numbers)
    whole_bar, edges = end - edges[-1], sorted({*edges, *(cut for cut in cuts if edges[0] < cut < end)})
    bars = np.searchsorted([float(edge) for edge in edges[1:]], numbers, side="right")
    counts = np.bincount(bars, minlength=len(edges)).tolist()
    widths = [float((stop - start) / whole_bar) for start, stop in itertools.pairwise([*edges, end])]
    return Histogram([f"{edge.normalize():f}" for edge in edges], counts, after, widths)


def _round_edges(low: float, high: float, *, whole: bool) -> list[Decimal]:
    least = max(Decimal(str((high - low) / _BINS)), Decimal(1 if whole or high == low else 0))
    power = Decimal(1).scaleb(least.adjusted())
    width = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
    first, last = (math.floor(Decimal(str(end)) / width) for end in (low, high))
    return [multiple * width for multiple in range(first, last + 2)]


def _counts(cells: pl.Series) -> list[tuple[str, int]]:
    """In the order in which the values first come."""
    values = as_text(cells).drop_nulls()
    return list(zip(values.unique(maintain_order=True), values.unique_counts(), strict=True))


def _short(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.head(_LONGEST_CELL)


def _drafted(project: Project, options: ReadOptions) -> str:
    table = read_table(project.table, options)
    guesses = guess_columns(table.frame)
    key = find_key(table.frame, guesses, {})
    return draft_text(table, with_key(guesses, key), key)


def _replacing(at: Key, old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[Key, object]:
    """Key by key, so that comments stay beside theirs."""
    return {(*at, key): new.get(key) for key in (*new, *old)}
