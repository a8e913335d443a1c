"""Made-up people for a function of records, and the neighbouring tables that it tells apart best.

Nothing here needs to be right: the probe tests the pair afresh, so a poor choice only lowers the floor.
"""

import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from leakspan.audit.probing.outputs import Output, Sample, read, read_exception
from leakspan.audit.probing.search import FinalTest, best_lead
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.bounding import Bounding
from leakspan.synthesis.runtime import drawing_from
from leakspan.tables.schema import ColumnType, Schema

Row: TypeAlias = Mapping[str, Any]
Person: TypeAlias = Sequence[Row]
Pair: TypeAlias = tuple[list[Person], list[Person]]

_VALUES_OF_A_COLUMN = 8
_MOST_ROWS = 48
_ROWS_OF_A_PERSON = 50
_SHARES_OF_A_RANGE = 5
_CALLS_TO_A_PERSON = 100
_SMALL_CROWD, _LARGEST_CROWD, _MOST_CROWDS = 3, 1_000, 3
# At this ε a few runs rank the pairs, where thousands would be needed at the plan's.
_LOUD_EPSILON = 2.0
_RUNS, _CALLS_TO_A_LAST_RUN, _LAST_PEOPLE = 16, 150, 4_000
_TEST = FinalTest(trials=2_000, deviations=2.6, delta=0.0)


class Quick(Randomness):
    """A fast seeded source, for made-up people only."""

    rehearsal = True

    def __init__(self, seed: int) -> None:
        self._generator = random.Random(seed)

    def read(self, count: int) -> bytes:
        return self._generator.randbytes(count)

    def below(self, bound: int) -> int:
        return self._generator.randrange(bound)


def made_up_people(schema: Schema, columns: Sequence[str], count: int) -> list[Person]:
    """One row each, whose cells run from the schema's lowest bound or first value to its highest or last."""

    def cell(name: str, share: float) -> Any:
        column = schema.column(name)
        if column.bounds:
            low, high = column.bounds
            return low + (high - low) * share  # type: ignore[operator]
        values = column.values or [None]
        return values[min(int(share * len(values)), len(values) - 1)]

    return [[{name: cell(name, at / (count - 1)) for name in columns}] for at in range(count)]


def worst_neighbours(
    call: Callable[..., Any],
    schema: Schema,
    columns: Sequence[str],
    public: Sequence[Any],
    limits: Bounding,
    guarantee: Guarantee,
    calls: int,
) -> Pair:
    """Tables that differ in one extreme person, among nobody, a few others, or enough to reach a threshold.

    `call` takes the people and `epsilon`. `public` has the function's arguments and literals. The probe
    will make so many `calls`, which limit this search too.
    """
    hints = list(dict.fromkeys(_flattened(public)))
    rows = _extreme_rows([_cells(schema, name, hints) for name in columns])
    people = [_person(dict(zip(columns, row, strict=True)), schema, limits) for row in rows]

    seen: dict[tuple[int, ...], list[Output]] = {}

    def outputs(table: list[Person], runs: int = _RUNS) -> list[Output]:
        """Each table meets the same noise."""
        found = seen.setdefault(tuple(map(id, table)), [])
        for seed in range(len(found), runs):
            symbols: list[str] = []
            values: list[float] = []
            try:
                with drawing_from(Quick(seed)):
                    read(
                        call(table, epsilon=_LOUD_EPSILON, **{"delta": 0} if guarantee.delta else {}),
                        symbols,
                        values,
                    )
            except Exception as error:
                read_exception(error, symbols)
            found.append((tuple(symbols), tuple(values)))
        return found

    def apart(pair: Pair) -> float:
        return _distance(*map(outputs, pair))

    def pairs(crowd: list[Person], among: Sequence[Person]) -> list[Pair]:
        if guarantee.adjacency is Adjacency.ADD_REMOVE:
            return [(crowd, [*crowd, one]) for one in among]
        return [([*crowd, one], [*crowd, other]) for one, other in itertools.combinations(among, 2)]

    alone = sorted(pairs([], people), key=apart, reverse=True)[:2]
    few = list({id(one): one for pair in alone for table in pair for one in table}.values())
    few = list({id(one): one for one in (*few, people[0], people[-1])}.values())

    def crowded(size: int) -> list[Pair]:
        return sorted((pair for one in few for pair in pairs([one] * size, few)), key=apart, reverse=True)

    best = [*alone, *crowded(_SMALL_CROWD)[:2]]
    # A quantile shows most when the others lie near one bound, and somebody lands on either side of them.
    inner = made_up_people(schema, columns, _SHARES_OF_A_RANGE)
    best += pairs([inner[1]] * _SMALL_CROWD, [inner[0], inner[-1]])
    largest = min(calls // _CALLS_TO_A_PERSON, _LARGEST_CROWD)
    sizes = sorted({math.ceil(each) for each in hints if _is_number(each) and _SMALL_CROWD < each <= largest})
    for size in sizes[:_MOST_CROWDS]:
        # A large crowd is slow, so it must do much better.
        most = max(map(apart, best), default=0)
        if most < 1 and (found := crowded(size)[:2]) and apart(found[0]) > 2 * most:
            best = found

    def promise(pair: Pair) -> float:
        """Clamping and ratios can hide much of a move, so the last choice is made as the probe would."""
        runs = max(min(calls // _CALLS_TO_A_LAST_RUN, _LAST_PEOPLE // len(pair[1])), _RUNS)
        sample = Sample(*(Counter(outputs(table, runs)) for table in pair))
        return best_lead(sample, _TEST, conditions=2, float_bits=False).promise

    return max(best, key=promise, default=([], people[:1]))


def _distance(first: list[Output], second: list[Output]) -> float:
    """How far the outputs move under the same noise, in units of that noise: about ε for a noisy count."""
    runs = list(zip(first, second, strict=True))
    alike = [(one, other) for (shape, one), (same, other) in runs if shape == same]
    changed = _LOUD_EPSILON * (len(runs) - len(alike))
    width = max((len(one) for one, _ in alike), default=0)
    numbers = np.array([[[*side, *[0] * (width - len(side))] for side in pair] for pair in alike], float)
    if not width:
        return changed / len(runs)
    spread = abs(numbers - np.median(numbers, axis=0)).mean(axis=(0, 1))
    moves = abs(numbers[:, 0] - numbers[:, 1]) / np.maximum(spread, np.finfo(float).tiny ** 0.5)
    return float(changed + np.minimum(moves, 2 * _LOUD_EPSILON).sum()) / len(runs)


def _flattened(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for each in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _flattened(each)
    else:
        yield value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _cells(schema: Schema, name: str, hints: Sequence[Any]) -> list[Any]:
    """A column's two ends, then the values that the function names, and others between."""
    column = schema.column(name)
    found: list[Any]
    if column.values:
        found = [column.values[0], column.values[-1], *(each for each in column.values if each in hints)]
        found += column.values
    elif column.type is ColumnType.NUMBER:
        low, high = column.numeric_bounds or (-(10**12), 10**12)
        found = [
            low,
            high,
            *(each for each in hints if _is_number(each) and low < each < high),
            (low + high) / 2,
        ]
    else:
        found = list(
            column.bounds or [None, *(each for each in hints if isinstance(each, str) and "\n" not in each)]
        )
    return list(dict.fromkeys(found))[:_VALUES_OF_A_COLUMN]


def _extreme_rows(cells: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Every combination if they are few; else those of the ends, and a fixed random choice of the others."""
    if math.prod(map(len, cells)) <= _MOST_ROWS:
        return list(itertools.product(*cells))
    ends = itertools.islice(itertools.product(*(each[:2] for each in cells)), _MOST_ROWS // 2)
    source = Quick(0)
    others = (tuple(each[source.below(len(each))] for each in cells) for _ in range(_MOST_ROWS))
    return list(dict.fromkeys([*ends, *others]))[:_MOST_ROWS]


def _person(row: Row, schema: Schema, limits: Bounding) -> Person:
    """As many rows as count, in as many groups: each listed column moves on by one value for each."""

    def moved(name: str, by: int) -> Any:
        values = list(schema.column(name).values or ())
        return values[(values.index(row[name]) + by) % len(values)] if values else row[name]

    groups = [
        {name: moved(name, by) for name in row} for by in range(min(limits.max_groups, _ROWS_OF_A_PERSON))
    ]
    return groups * min(limits.max_rows, _ROWS_OF_A_PERSON)
