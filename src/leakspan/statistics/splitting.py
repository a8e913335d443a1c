"""Aggregates that differ only by a filter share one measure, when a row cannot move them all.

The filters cut the rows into cells, one for each combination of them that can hold. Each aggregate is a sum
of cells, so parts add up to their whole. Privacy does not rest on the search for combinations: a `Split` puts
each row in one cell at most, whatever the filters are.
"""

import datetime
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from leakspan.core.errors import InputError
from leakspan.statistics.evaluating import applied
from leakspan.statistics.expressions import (
    Constant,
    Expression,
    Kind,
    Operation,
    Operator,
    all_of,
    condition,
    number,
)
from leakspan.statistics.measures import Bounding, Count, Measure, Moments, Split
from leakspan.statistics.plan import Aggregate, Plan, Statistic
from leakspan.statistics.ranges import grid_of, public_values
from leakspan.tables.schema import Schema

_MOST_CELLS = 128
_MOST_TRIED = 100_000
_LOGIC = (Operator.AND, Operator.OR, Operator.NOT)
_COMPARISONS = (Operator.IN, Operator.EQUAL, Operator.LESS, Operator.AT_MOST, Operator.IS_NULL)
_ALWAYS = Constant(True, Kind.CONDITION)
_NULL = Constant(None, Kind.NUMBER)


def with_splits(plan: Plan, bounding: Bounding, sources: Sequence[Measure]) -> tuple[Measure, ...]:
    """`sources`, with one `Split` in place of several measures wherever that leaves less noise."""
    families: dict[Expression | None, dict[Aggregate, tuple[Expression, Aggregate]]] = defaultdict(dict)
    measures = dict(zip(plan.aggregates, sources, strict=True))
    for aggregate, measure in measures.items():
        clamped = bounding.clamp_totals and aggregate.statistic is Statistic.SUM
        if not clamped and aggregate.statistic not in (Statistic.PEOPLE, Statistic.QUANTILE):
            test, plain = _unfiltered(aggregate, measure)
            families[plain.value][aggregate] = test, plain
    for value, family in families.items():
        kept = {measure for aggregate, measure in measures.items() if aggregate not in family}
        saved = len({measures[aggregate] for aggregate in family} - kept)
        split = _split(plan.schema, bounding, value, family) if saved > 1 else None
        # The variance of an aggregate grows with its cells, and with the measures that share the budget.
        if split is not None and sum(len(cells) for _, _, cells in split.members) < saved * len(family):
            measures |= dict.fromkeys(family, split)
    return tuple(measures.values())


def _unfiltered(aggregate: Aggregate, measure: Measure) -> tuple[Expression, Aggregate]:
    """A filter, and the aggregate that gives the same on the rows that pass it."""
    tests: list[Expression] = []
    value, is_sum = aggregate.value, aggregate.statistic is Statistic.SUM
    while isinstance(value, Operation) and value.operator is Operator.CASE:
        test, then, *others = value.operands
        idle = [Constant(None, value.kind), *([number(0)] if is_sum else [])]
        if any(other not in idle for other in (*others[1::2], others[-1])):
            break
        tests, value = [*tests, test], then
    counting = aggregate.statistic is Statistic.COUNT and not (
        isinstance(measure, Moments) and aggregate.value
    )
    if counting and value is not None and not (isinstance(value, Constant) and value.value is not None):
        tests.append(condition(Operator.NOT, condition(Operator.IS_NULL, value)))
    as_count = counting or (is_sum and value == number(1))
    return all_of(*tests) or _ALWAYS, Aggregate(Statistic.COUNT) if as_count else replace(
        aggregate, value=value
    )


def _split(
    schema: Schema,
    bounding: Bounding,
    value: Expression | None,
    family: Mapping[Aggregate, tuple[Expression, Aggregate]],
) -> Split | None:
    tests = tuple(dict.fromkeys(test for test, _ in family.values()))
    subjects = dict.fromkeys(_subject(leaf) for test in tests for leaf in _leaves(test))
    found = _combinations(tests, tuple((each, public_values(each, schema)) for each in subjects))
    if not found or len(found) > _MOST_CELLS or value == _NULL:
        return None
    # A row goes to the first cell whose filters it passes, so those with the most come first.
    cells = sorted(found, key=lambda held: (-len(held), held))
    try:
        branches = [
            (all_of(*(tests[at] for at in held)) or _ALWAYS, number(cell)) for cell, held in enumerate(cells)
        ]
        chooser = Operation(Operator.CASE, (*itertools.chain(*branches), _NULL), Kind.NUMBER)
    except InputError:
        return None
    inner: Count | Moments = Count(None, bounding.max_rows)
    if value is not None:
        spread = any(each.statistic in (Statistic.VARIANCE, Statistic.DEVIATION) for each in family)
        inner = Moments(value, grid_of(value, schema, "The value"), bounding.max_rows, 1 + spread, False)
    members = tuple(
        (aggregate, plain, tuple(cell for cell, held in enumerate(cells) if tests.index(test) in held))
        for aggregate, (test, plain) in family.items()
    )
    if not all(held for _, _, held in members):
        return None
    unusual = frozenset(cell for cell, held in enumerate(cells) if not found[held])
    # An aggregate of unusual rows alone shows them, so its whole must count them too.
    unusual = unusual.difference(*(held for _, _, held in members if unusual.issuperset(held)))
    return Split(chooser, len(cells), inner, schema.person is not None, members, unusual)


@functools.lru_cache(maxsize=32)
def _combinations(
    tests: tuple[Expression, ...], subjects: tuple[tuple[Expression, tuple[Any, ...] | None], ...]
) -> dict[tuple[int, ...], bool]:
    """Each set of tests that can hold together, and whether it can with no null and no unlisted value.

    What a test compares with constants is tried on each side of each constant. These subjects are taken to
    be unrelated, which can only add combinations. The result is empty if there is too much to try.
    """
    leaves = dict.fromkeys(leaf for test in tests for leaf in _leaves(test))
    groups = [[leaf for leaf in leaves if _subject(leaf) == subject] for subject, _ in subjects]
    outcomes = [
        _outcomes(subject, listed, group) for (subject, listed), group in zip(subjects, groups, strict=True)
    ]
    if math.prod(map(len, outcomes)) * len(leaves) > _MOST_TRIED:
        return {}
    found: dict[tuple[int, ...], bool] = {}
    for choice in itertools.product(*(each.items() for each in outcomes)):
        truths = dict(
            zip(itertools.chain(*groups), itertools.chain(*(each for each, _ in choice)), strict=True)
        )
        if held := tuple(at for at, test in enumerate(tests) if _truth(test, truths)):
            found[held] = found.get(held, False) or all(usual for _, usual in choice)
    return found


def _leaves(test: Expression) -> Iterator[Expression]:
    if isinstance(test, Operation) and test.operator in _LOGIC:
        for term in test.operands:
            yield from _leaves(term)
    elif not isinstance(test, Constant):
        yield test


def _subject(leaf: Expression) -> Expression:
    """What a comparison sets against constants. Any other condition is its own subject."""
    if isinstance(leaf, Operation) and leaf.operator in _COMPARISONS:
        varying = [operand for operand in leaf.operands if not isinstance(operand, Constant)]
        if len(varying) == 1:
            return varying[0]
    return leaf


def _outcomes(
    subject: Expression, listed: Sequence[Any] | None, leaves: list[Expression]
) -> dict[tuple[Any, ...], bool]:
    """What the `leaves` can give together, and whether a usual value of the subject gives that."""
    compared = [leaf for leaf in leaves if isinstance(leaf, Operation) and leaf != subject]

    def outcome(value: Any) -> tuple[Any, ...]:
        return tuple(
            applied(
                leaf.operator, [each.value if isinstance(each, Constant) else value for each in leaf.operands]
            )
            if isinstance(leaf, Operation) and leaf != subject
            else value
            for leaf in leaves
        )

    constants = [each.value for leaf in compared for each in leaf.operands if isinstance(each, Constant)]
    tried = [*_ANY_VALUES[subject.kind], *(near for value in constants for near in _around(value))]
    asks_for_null = any(leaf.operator is Operator.IS_NULL for leaf in compared)
    usual = [*(listed or tried), *([None] if asks_for_null else [])]
    return dict.fromkeys(map(outcome, [None, *tried]), False) | dict.fromkeys(map(outcome, usual), True)


_ANY_VALUES: dict[Kind, list[Any]] = {
    Kind.CONDITION: [False, True],
    Kind.NUMBER: [0.0],
    Kind.DATE: [datetime.date.min],
    # No query holds this text.
    Kind.TEXT: ["\0"],
}


def _around(value: Any) -> list[Any]:
    if isinstance(value, float):
        return [math.nextafter(value, -math.inf), value, math.nextafter(value, math.inf)]
    if isinstance(value, datetime.date):
        days = range(
            max(1, value.toordinal() - 1), min(datetime.date.max.toordinal(), value.toordinal() + 1) + 1
        )
        return list(map(datetime.date.fromordinal, days))
    return [] if value is None else [value]


def _truth(test: Expression, truths: Mapping[Expression, Any]) -> Any:
    if isinstance(test, Operation) and test.operator in _LOGIC:
        return applied(test.operator, [_truth(term, truths) for term in test.operands])
    return test.value if isinstance(test, Constant) else truths[test]
