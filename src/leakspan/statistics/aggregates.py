"""The bounded, exact aggregates of a table: all that the noise ever sees of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from leakspan.mechanisms.quantiles import Histogram as Histogram
from leakspan.statistics.bounding import Statements
from leakspan.statistics.measures import HEADCOUNT, Bounding, Measure, Quantile
from leakspan.statistics.plan import GroupKey, Plan
from leakspan.statistics.rows import reading_rows
from leakspan.statistics.shuffling import Salt
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.base import Engine
from leakspan.tables.engines.opening import EngineSource

Parts: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Aggregates:
    """For each measure, one entry for each of `keys`. These are private: no noise has been added.

    With public keys every group is there, in the plan's order. Otherwise those that hold anyone are, sorted.
    """

    keys: Sequence[GroupKey]
    totals: Mapping[Measure, Sequence[Parts]]
    histograms: Mapping[Measure, Sequence[Histogram]]


@contextmanager
def aggregating(
    table: EngineSource,
    plan: Plan,
    bounding: Bounding,
    measures: Sequence[Measure],
    options: ReadOptions | None,
    salt: Salt,
    also: Mapping[str, EngineSource] | None = None,
) -> Iterator[Callable[[], Aggregates]]:
    """Open the table and check its columns, then yield the function that reads it.

    Entering touches no row, so it can come before the charge: a wrong path or column then costs nothing.
    """
    with reading_rows(table, plan, options, also) as rows:
        statements = Statements(plan, bounding, rows, salt)
        yield lambda: _aggregates(rows.engine, statements, plan, measures)


def _aggregates(
    engine: Engine, statements: Statements, plan: Plan, measures: Sequence[Measure]
) -> Aggregates:
    wanted = dict.fromkeys([*measures, *([HEADCOUNT] if plan.group_count is None else [])])
    summed = [measure for measure in wanted if not isinstance(measure, Quantile)]
    rows = engine.run(statements.totals(summed)).iter_rows() if summed else ()
    width = len(plan.keys)
    found = {_key(plan, row[:width]): [int(total or 0) for total in row[width:]] for row in rows}
    keys = sorted(found, key=_nulls_last) if plan.group_count is None else list(plan.public_groups())

    totals: dict[Measure, list[Parts]] = {}
    start = 0
    for measure in summed:
        size = measure.reach.parts
        totals[measure] = [
            tuple(found[key][start : start + size]) if key in found else (0,) * size for key in keys
        ]
        start += size

    histograms: dict[Measure, list[Histogram]] = {}
    for quantile in (measure for measure in wanted if isinstance(measure, Quantile)):
        alike = [made for other, made in histograms.items() if other.value == quantile.value]
        histograms[quantile] = (
            alike[0] if alike else _histograms(plan, engine.run(statements.histogram(quantile)), keys)
        )
    return Aggregates(keys, totals, histograms)


def _histograms(plan: Plan, rows: pl.DataFrame, keys: Sequence[GroupKey]) -> list[Histogram]:
    taken = defaultdict(list)
    for *key, point, count in rows.iter_rows():
        taken[_key(plan, key)].append((point, count))
    return [Histogram(*np.array(sorted(taken.get(key, ())), np.int64).reshape(-1, 2).T) for key in keys]


def _key(plan: Plan, found: Sequence[Any]) -> GroupKey:
    values = (key.public[each] if key.public else each for key, each in zip(plan.keys, found, strict=True))
    # A group of zeros might come back as −0.0 or not, according to one of its rows.
    return tuple(value + 0.0 if isinstance(value, float) else value for value in values)


def _nulls_last(key: GroupKey) -> list[tuple[bool, Any]]:
    return [(value is None, value) for value in key]
