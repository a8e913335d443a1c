"""The search for a repeating person key, on a table that stays in its engine."""

from collections.abc import Mapping

import polars as pl
from sqlglot import exp

from leakspan.anonymise.reduction import EngineTable
from leakspan.tables.detection.people import RepeatingKey, possible_keys, repeating_key
from leakspan.tables.engines.syntax import binary, call, select
from leakspan.tables.schema import Role

_SAMPLE_ROWS = 50_000
_SAMPLE_KEYS = 1000
# A column that repeats more than this in the first rows can be judged on them.
_RARE_REPEATS = 0.1


def repeating_key_in(stored: EngineTable, roles: Mapping[str, Role | None]) -> RepeatingKey | None:
    """A column that looks like a person's key and repeats, if there is one.

    The first rows are tried. Then, for each column that hardly repeats there, the rows where it does are
    fetched: the first rows alone would miss a panel that is stored wave after wave.
    """
    first = stored.first_rows(stored.names, _SAMPLE_ROWS)
    found = repeating_key(first, roles)
    if found is not None or first.height < _SAMPLE_ROWS:
        return found
    for name in possible_keys(first, roles):
        if first[name].drop_nulls().n_unique() < (1 - _RARE_REPEATS) * first[name].count():
            continue
        shared = _rows_that_share(stored, name)
        if shared.is_empty():
            continue
        rows = pl.concat([shared, first], how="vertical_relaxed")
        is_new = ~rows[name].is_in(rows[name].head(shared.height).implode()).fill_null(False)
        rows = rows.filter(is_new | (pl.int_range(rows.height, eager=True) < shared.height))
        found = repeating_key(rows.head(shared.height + _SAMPLE_KEYS), roles, among=[name])
        if found is not None:
            return found
    return None


def _rows_that_share(stored: EngineTable, name: str) -> pl.DataFrame:
    """Whole rows, for some of the column's values that repeat."""
    value = exp.column("shared_value")
    values = (
        select(select(stored.engine.table, shared_value=stored.spelling(name)), shared_value=value)
        .group_by(value)
        .having(binary(exp.GT, call("COUNT", value), exp.Literal.number(1)))
        .limit(_SAMPLE_KEYS)
    )
    return stored.first_rows(stored.names, _SAMPLE_ROWS, where=stored.spelling(name).isin(query=values))
