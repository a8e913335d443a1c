"""Who is really who, for scoring the attack."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from leakspan.core.arrays import Integers
from leakspan.core.errors import InputError
from leakspan.tables.cells import as_text
from leakspan.tables.names import require_columns

_log = logging.getLogger("leakspan")


@dataclass(frozen=True, eq=False)
class TruePairs:
    """Row `rows[i]` of the private table belongs to row `people[i]` of the outside table."""

    rows: Integers
    people: Integers


def listed_pairs(pairs: pl.DataFrame, private: pl.DataFrame, outside: pl.DataFrame) -> TruePairs:
    if pairs.width != 2 or not all(cells.dtype.is_integer() and not cells.has_nulls() for cells in pairs):
        raise InputError(
            "The true pairs must be two columns of row numbers, counted from 0: "
            "the row of the private table, then the row of the outside table."
        )
    for cells, table, name in zip(pairs, (private, outside), ("private", "outside"), strict=True):
        wrong = cells.filter(~cells.is_between(0, table.height - 1))
        if len(wrong):
            raise InputError(
                f"The true pairs name row {wrong[0]} of the {name} table, whose rows run from 0 to "
                f"{table.height - 1}. Check the order of the two columns."
            )
    return TruePairs(*(cells.to_numpy() for cells in pairs.unique()))


def pairs_by_identity(names: Sequence[str], private: pl.DataFrame, outside: pl.DataFrame) -> TruePairs:
    """The rows that agree on these columns, none of them empty."""
    sides = []
    for table in (private, outside):
        require_columns(names, table.columns)
        identities = pl.DataFrame({str(place): as_text(table[name]) for place, name in enumerate(names)})
        sides.append(identities.with_row_index("row"))
    joined = sides[0].join(sides[1], on=sides[0].columns[1:], suffix="_outside")
    if shared := joined.filter(pl.col("row").is_duplicated())["row_outside"].n_unique():
        _log.warning(
            "%s outside people share their %s with another, so the truth counts too many. Add a column to "
            "--identity.",
            f"{shared:,}",
            ", ".join(names),
        )
    return TruePairs(*(joined[name].cast(pl.Int64).to_numpy() for name in ("row", "row_outside")))
