"""The SQL that bounds each person's contribution and aggregates what is left, in exact integers.

Claim: for any salt, the result is a sum over people of a function of that person's rows alone, which is
within each measure's `reach` in at most `max_groups` groups and zero elsewhere. Joins and subqueries
(see `relations`), filters, keys and values come first. Every later step partitions by person, and breaks ties
by key or by value, never by the order of rows. The tests compare neighbouring tables with `sensitivity`.
"""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from leakspan.statistics.joining import PERSON
from leakspan.statistics.measures import Bounding, Count, Moments, Quantile, Summed
from leakspan.statistics.plan import Plan
from leakspan.statistics.rows import Rows, SqlArithmetic, row_parts
from leakspan.statistics.shuffling import Salt, Shuffle
from leakspan.tables.engines import syntax
from leakspan.tables.engines.syntax import Sql, binary, call, cast, integer, select


class Statements:
    """Builds the statements of one plan on one engine. Their first columns are the keys of `Rows`."""

    def __init__(self, plan: Plan, bounding: Bounding, rows: Rows, salt: Salt) -> None:
        self._plan, self._bounding, self._rows, self._engine = plan, bounding, rows, rows.engine
        self._keys, self._by = rows.keys, SqlArithmetic(rows.engine)
        self._shuffle = Shuffle(salt, plan.keys, list(self._keys.values()), rows.engine)

    def totals(self, measures: Sequence[Summed]) -> exp.Select:
        """A row for each group that holds anyone: its keys, then the parts of each measure in turn."""
        named = {f"value{index}": measure for index, measure in enumerate(measures)}
        rows = self._rows.with_values(named)
        if self._plan.schema.person is None:
            parts = [
                part
                for name, measure in named.items()
                for part in row_parts(measure, exp.column(name), self._by)
            ]
        else:
            rows, parts = self._by_person(rows, named)
        sums = {f"total{index}": self._engine.exact_sum(part) for index, part in enumerate(parts)}
        return select(rows, **self._keys, **sums).group_by(*self._keys.values())

    def histogram(self, measure: Quantile) -> exp.Select:
        """A row for each group and grid point that is taken: the keys, the point's index, and its rows."""
        point = exp.column("point")
        rows, kept = self._rows.with_values({point.name: measure}), [syntax.negated(syntax.is_null(point))]
        if self._plan.schema.person is not None:
            pair = [PERSON, *self._keys.values()]
            rows = select(
                rows,
                **self._keys,
                point=point,
                place=self._place("DENSE_RANK"),
                turn=syntax.over(call("ROW_NUMBER"), pair, [point]),
                held=syntax.over(call("COUNT", point), pair),
                phase=self._shuffle.phase(),
            )
            kept += self._within_groups(), _sampled(measure.max_rows)
        counted = select(rows, **self._keys, point=point, total=call("COUNT", exp.Star()))
        return counted.where(syntax.every(kept)).group_by(*self._keys.values(), point)

    def _by_person(self, rows: exp.Select, measures: Mapping[str, Summed]) -> tuple[exp.Select, list[Sql]]:
        """One row per person and group kept, and the columns of its contribution to each part."""
        sums: dict[str, Sql] = {}
        limited: dict[str, Sql] = {}
        for name, measure in measures.items():
            every_row = isinstance(measure, Moments) and measure.counts_nulls
            held = exp.column(f"{name}_rows")
            sums[held.name] = call("COUNT", exp.Star() if every_row else exp.column(name))
            for index, part in enumerate(row_parts(measure, exp.column(name), self._by)):
                summed = exp.column(f"{name}_part{index}")
                if not isinstance(measure, Count):
                    sums[summed.name] = self._engine.exact_sum(part)
                limited[summed.name] = cast(measure.limited(summed, held, self._by), "BIGINT")
        pairs = select(rows, person=PERSON, **self._keys, **sums).group_by(PERSON, *self._keys.values())
        # Narrowed to 64 bits before they are sorted.
        narrow = select(pairs, person=PERSON, **self._keys, **limited)
        columns = {name: exp.column(name) for name in limited}
        placed = select(narrow, **self._keys, **columns, place=self._place("ROW_NUMBER"))
        return select(placed, **self._keys, **columns).where(self._within_groups()), list(columns.values())

    def _place(self, ranking: str) -> Sql:
        """The rank of a group among its person's groups. If nobody can have too many, nothing is sorted."""
        if self._bounding.max_groups == self._plan.group_count:
            return integer(1)
        return syntax.over(call(ranking), [PERSON], self._shuffle.order())

    def _within_groups(self) -> Sql:
        return binary(exp.LTE, exp.column("place"), integer(self._bounding.max_groups))


def _sampled(max_rows: int) -> Sql:
    """A systematic sample of c = `max_rows` of a person's n sorted values in a group, each with chance c/n.

    Value i is kept when i·c + phase passes a multiple of n. As i goes from 1 to n > c, that is c times.
    """
    most, held = integer(max_rows), call("GREATEST", exp.column("held"), integer(1))
    position = binary(exp.Add, binary(exp.Mul, exp.column("turn"), most), exp.column("phase"))
    return binary(exp.LT, binary(exp.Mod, position, held), most)
