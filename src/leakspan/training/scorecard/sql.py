"""A scorecard as one SELECT, in the SQL that DuckDB and PostgreSQL share.

Names and values from the user appear only as quoted identifiers and quoted strings, never in a comment.
"""

from collections.abc import Sequence

import numpy as np

from leakspan.core.arrays import Floats
from leakspan.core.rounding import round_up
from leakspan.tables.cells import Spelling, missing_values
from leakspan.tables.dialect import DateOrder
from leakspan.tables.schema import ColumnType, Schema
from leakspan.training.scorecard.axes import Axis, Groups, Ranges
from leakspan.training.scorecard.model import Scorecard

_SCORE = "scorecard_points"
# PostgreSQL's EXP fails, instead of giving 0 or infinity, a little beyond this.
_WIDEST_EXPONENT = 600
_NOTE = """\
-- Numbers and dates must be typed as such, and categories spelt as in the schema or its aliases.
-- The answers describe the people in the rows, and are not covered by the model's guarantee."""


def scoring_sql(model: Scorecard, table: str, threshold: float | None) -> str:
    """All the columns of `table`, then each row's score and the answers of `predict`."""
    outputs = len(model.points.base)
    names = [_SCORE] if outputs == 1 else [f"{_SCORE}_{place + 1}" for place in range(outputs)]
    scores = ",\n".join(f"{_score(model, place)}\n    AS {name}" for place, name in enumerate(names))
    answers = ",\n  ".join(f"{value} AS {_name(name)}" for name, value in _answers(model, names, threshold))
    source = ".".join(map(_name, table.split(".")))
    return (
        f"{_heading(model)}\n{_NOTE}\nSELECT scored.*,\n  {answers}\n"
        f"FROM (\n  SELECT t.*,\n{scores}\n  FROM {source} AS t\n) AS scored;\n"
    )


def _heading(model: Scorecard) -> str:
    guarantee = model.guarantee
    if guarantee.rehearsal:
        return "-- A REHEARSAL of a scorecard from leakspan. It has no guarantee and must not be released."
    return (
        f"-- A private scorecard from leakspan: epsilon = {round_up(guarantee.epsilon, 4):g}, "
        f"delta = {round_up(guarantee.delta, 4):g}, {guarantee.adjacency} adjacency, per person."
    )


def _answers(model: Scorecard, scores: list[str], threshold: float | None) -> list[tuple[str, str]]:
    classes = [_text(name) for name in model.classes]
    bounds = model.schema.column(model.label).numeric_bounds
    if not classes and bounds is not None:
        return [("prediction", f"LEAST(GREATEST({scores[0]}, {_number(bounds[0])}), {_number(bounds[1])})")]
    logits = ["0", *scores] if len(scores) == 1 else scores
    highest = f"GREATEST({', '.join(logits)})"
    powers = [f"EXP(GREATEST({logit} - {highest}, -{_WIDEST_EXPONENT}))" for logit in logits]
    shares = [f"{power} / ({' + '.join(powers)})" for power in powers]
    if threshold is None:
        choices = " ".join(f"WHEN {logit} THEN {name}" for logit, name in zip(logits, classes, strict=True))
        decision = f"CASE {highest} {choices} END"
    else:
        decision = f"CASE WHEN {shares[1]} >= {_number(threshold)} THEN {classes[1]} ELSE {classes[0]} END"
    named = (f"probability_{name}" for name in model.classes)
    return [("prediction", decision), *zip(named, shares, strict=True)]


def _score(model: Scorecard, place: int) -> str:
    parts = [_number(model.points.base[place])]
    for term in model.points.terms:
        points = term.points[:, place].reshape([axis.size for axis in term.axes])
        parts.append(_case(term.axes, points, model.schema, "      "))
    return "    " + "\n    + ".join(f"CAST({part} AS DOUBLE PRECISION)" for part in parts)


def _case(axes: Sequence[Axis], points: Floats, schema: Schema, indent: str) -> str:
    if not axes:
        return _number(float(points))
    values = [_case(axes[1:], inner, schema, indent + "  ") for inner in points]
    tests = _range_tests(axes[0], schema) if isinstance(axes[0], Ranges) else _group_tests(axes[0], schema)
    lines = [f"{indent}WHEN {test} THEN {values[place]}" for test, place in tests]
    return "\n".join(["CASE", *lines, f"{indent}ELSE {values[-1]} END"])


def _range_tests(axis: Ranges, schema: Schema) -> list[tuple[str, int]]:
    """Each test, and its bin. NULL passes none; nor does NaN, which SQL puts above every number."""
    kind = ColumnType.DATE if axis.is_date else ColumnType.NUMBER
    codes = missing_values(schema.column(axis.column), kind, _spelling(schema)).to_list()
    if axis.is_date:
        cell = f"CAST(t.{_name(axis.column)} AS DATE)"
        ends, absent = ([f"DATE '{day}'" for day in days] for days in (axis.ends, codes))
        tests, last = [], f"{cell} IS NOT NULL"
    else:
        cell, largest = f"CAST(t.{_name(axis.column)} AS DOUBLE PRECISION)", np.finfo(np.float64).max
        ends, absent = ([_number(value) for value in values] for values in (axis.cuts, codes))
        tests, last = [(f"{cell} < {_number(-largest)}", -1)], f"{cell} <= {_number(largest)}"
    if absent:
        tests.append((f"{cell} IN ({', '.join(absent)})", -1))
    return [*tests, *((f"{cell} < {end}", place) for place, end in enumerate(ends)), (last, len(ends))]


def _group_tests(axis: Groups, schema: Schema) -> list[tuple[str, int]]:
    column = schema.column(axis.column)
    cell = f"TRIM(CAST(t.{_name(axis.column)} AS VARCHAR))"
    if axis.by_prefix:
        # A postcode that is stored as a number has lost its first zero.
        whole = f"CASE WHEN {cell} SIMILAR TO '[1-9][0-9]{{3}}' THEN '0' || {cell} ELSE {cell} END"
        absent = [(_among(cell, column.missing), -1)] if column.missing else []
        return [*absent, *((_among(f"LEFT({whole}, 2)", each), at) for at, each in enumerate(axis.values))]
    aliases = column.aliases or {}
    spellings = [[*each, *(alias for alias in aliases if aliases[alias] in each)] for each in axis.values]
    listed = {*(each for group in spellings for each in group), *(column.missing or ())}
    ignores_case = len({each.lower() for each in listed}) == len(listed)
    tests = []
    for place, group in enumerate(spellings):
        # A whole number in a column of floats is written 1.0.
        group += [f"{each}.0" for each in group if each.lstrip("-").isdecimal() and f"{each}.0" not in listed]
        tests.append((_among(cell, group, "LOWER({})" if ignores_case else "{}"), place))
    return tests


def _spelling(schema: Schema) -> Spelling:
    options = schema.file.options()
    return Spelling(options.decimal or ".", DateOrder(options.date_order or DateOrder.YMD))


def _among(cell: str, values: Sequence[str], form: str = "{}") -> str:
    return f"{form.format(cell)} IN ({', '.join(form.format(_text(value)) for value in values)})"


def _number(value: float) -> str:
    """With an exponent, so that DuckDB reads a float and not a decimal."""
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
