"""The exact, bounded sums that joint tables are measured from.

Claim: the result is a sum over people of a function of that person's rows alone. A person with n rows, more
than the limit R, has each of them scaled by R/n and then cut towards zero. So a person weighs at most R
rows, whichever keys those fall under, and every table sees the same weights.
"""

from collections.abc import Sequence
from typing import TypeAlias

import polars as pl
from sqlglot import exp

from leakspan.statistics.joining import PERSON
from leakspan.statistics.measures import Count, Moments, Total
from leakspan.statistics.rows import Rows, SqlArithmetic, row_parts
from leakspan.tables.engines import syntax
from leakspan.tables.engines.syntax import binary, call, cast, integer, select

Additive: TypeAlias = Count | Total | Moments

_UNITS_PER_COUNT = 2**32


def row_weight(measure: Additive) -> int:
    """The most that one row adds, in the units of `bounded_sums`. The measure's `max_rows` must be 1."""
    reach = measure.reach
    return _UNITS_PER_COUNT if isinstance(measure, Count) else max(-reach.low, reach.high)


def part_names(index: int, measure: Additive) -> list[str]:
    return [f"measure{index}_part{part}" for part in range(measure.reach.parts)]


def bounded_sums(rows: Rows, measures: Sequence[Additive], max_rows: int | None) -> pl.DataFrame:
    """A row for each group that holds anyone: `rows.keys`, then each measure's `part_names`.

    `max_rows` is None if each row is a person.
    """
    engine, keys = rows.engine, rows.keys
    named = {f"value{index}": measure for index, measure in enumerate(measures)}
    source, parts = rows.with_values(named), {}
    for index, (value, measure) in enumerate(named.items()):
        for name, part in zip(
            part_names(index, measure),
            row_parts(measure, exp.column(value), SqlArithmetic(rows.engine)),
            strict=True,
        ):
            counted = isinstance(measure, Count)
            parts[name] = binary(exp.Mul, part, integer(_UNITS_PER_COUNT)) if counted else part
    if max_rows is not None:
        sums = {name: engine.exact_sum(part) for name, part in parts.items()}
        pairs = select(source, person=PERSON, **keys, **sums, held=call("COUNT", exp.Star()))
        held = syntax.over(call("SUM", exp.column("held")), [PERSON])
        kept = {name: exp.column(name) for name in parts}
        source = select(
            pairs.group_by(PERSON, *keys.values()), **keys, **kept, everywhere=cast(held, "BIGINT")
        )
        divisor = call("GREATEST", exp.column("everywhere"), integer(max_rows))
        parts = {
            name: cast(engine.quotient(binary(exp.Mul, summed, integer(max_rows)), divisor), "BIGINT")
            for name, summed in kept.items()
        }
    totals = {name: engine.exact_sum(part) for name, part in parts.items()}
    found = engine.run(select(source, **keys, **totals).group_by(*keys.values()))
    return found.with_columns(pl.col(list(parts)).cast(pl.Int128).fill_null(0))


def people_by_rows(rows: Rows) -> dict[int, int]:
    """For each number of rows, how many people have that many."""
    people = select(rows.with_values({}), held=call("COUNT", exp.Star())).group_by(PERSON)
    held = exp.column("held")
    counted = select(people, held=held, people=call("COUNT", exp.Star())).group_by(held)
    return dict(rows.engine.run(counted).iter_rows())
