"""Post-processing: figures from the noisy measures, formulas of them, then HAVING, ORDER BY and LIMIT."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from leakspan.statistics.composition import Composition
from leakspan.statistics.estimates import Estimate, pooled
from leakspan.statistics.evaluating import evaluated
from leakspan.statistics.expressions import Value
from leakspan.statistics.formulas import combined, plain_values
from leakspan.statistics.noising import ALPHA, Noisy
from leakspan.statistics.plan import Figure, GroupKey, Query, Select, slot_name

Cell: TypeAlias = Value | Estimate


@dataclass(frozen=True)
class Answered:
    """A plan's published groups, and `estimate(position of an aggregate, position of a group, α)`."""

    keys: Sequence[GroupKey]
    estimate: Callable[[int, int, float], Estimate]


def finish(
    composition: Composition, noisy: Sequence[Noisy], *, simultaneous: bool = False
) -> list[list[Cell]]:
    """The rows of the answer, from the noisy measures of each part."""
    query = composition.query
    answered = [_answered(composition, noisy, plan, simultaneous) for plan in range(len(query.plans))]
    return answer_rows(query, answered, query.alpha(ALPHA, simultaneous))


def answer_rows(query: Query, answered: Sequence[Answered], alpha: float) -> list[list[Cell]]:
    """The rows of the answer, with one cell for each heading. `answered` has an entry for each plan."""
    rows = [row for select in query.selects for row in _rows(query, select, answered, alpha)]
    # A sort is stable, so the last term goes first.
    for position, ordering in reversed(list(enumerate(query.order))):
        known = [row for row in rows if row[1][position] is not None]
        known.sort(key=lambda row: row[1][position], reverse=ordering.descending)
        nulls = [row for row in rows if row[1][position] is None]
        rows = nulls + known if ordering.nulls_first else known + nulls
    return [cells for cells, _ in rows[query.offset :][: query.limit]]


def _rows(
    query: Query, select: Select, answered: Sequence[Answered], alpha: float
) -> Iterator[tuple[list[Cell], list[Any]]]:
    """The rows that pass HAVING, each with the values that it is sorted by."""

    def column(figure: Figure, level: float) -> Callable[[GroupKey], Estimate]:
        answer, position = answered[figure.plan], query.plans[figure.plan].aggregates.index(figure.aggregate)
        places = {key: at for at, key in enumerate(answer.keys)}
        estimate = functools.cache(lambda at: answer.estimate(position, at, level))
        return lambda key: estimate(places[tuple(key[at] for at in figure.keys)])

    # A formula of k figures needs each at α/k.
    terms = [max(1, len(select.figures_in(formula))) for formula in select.shown]
    columns = {count: [column(figure, alpha / count) for figure in select.figures] for count in set(terms)}
    names = list(map(slot_name, range(select.width + len(select.figures))))
    for key in answered[select.plan].keys:
        slots = {
            count: dict(zip(names, [*key, *(each(key) for each in figures)], strict=True))
            for count, figures in columns.items()
        }
        values = plain_values(slots[terms[0]])
        if select.having is None or evaluated(select.having, values):
            cells = [
                combined(formula, slots[count]) if heading.is_figure else evaluated(formula, values)
                for formula, count, heading in zip(select.shown, terms, query.headings, strict=True)
            ]
            yield cells, [evaluated(term, values) for term in select.order]


def _answered(
    composition: Composition, noisy: Sequence[Noisy], position: int, simultaneous: bool
) -> Answered:
    plan = composition.query.plans[position]
    homes = [composition.home(Figure(position, aggregate, ())) for aggregate in plan.aggregates]
    keys = noisy[homes[0]].keys if plan.group_count is None else list(plan.public_groups())
    figures = len(keys) * len(plan.aggregates) if simultaneous else 1
    # For each group of this plan, the measured groups that it is made of.
    members: dict[int, dict[GroupKey, list[int]]] = {home: defaultdict(list) for home in homes}
    for home, groups in members.items():
        places = [composition.parts[home].plan.keys.index(key) for key in plan.keys]
        for at, key in enumerate(noisy[home].keys):
            groups[tuple(key[place] for place in places)].append(at)
    sources = [
        composition.parts[home].source_of(each) for home, each in zip(homes, plan.aggregates, strict=True)
    ]
    noises = [composition.parts[home].noises[each] for home, each in zip(homes, sources, strict=True)]
    parts = [noisy[home].parts[each] for home, each in zip(homes, sources, strict=True)]

    def estimate(which: int, group: int, alpha: float) -> Estimate:
        held = [parts[which][at] for at in members[homes[which]][keys[group]]]
        whole_rows = plan.schema.person is None
        return pooled(
            plan.aggregates[which],
            sources[which],
            noises[which],
            held,
            alpha / figures,
            whole_rows=whole_rows,
        )

    return Answered(keys, estimate)
