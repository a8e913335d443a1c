"""Made-up people and arguments that suit a function of records, to measure its error on."""

import ast
import contextlib
import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from leakspan.core.randomness import simulator
from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.facts import Facts, singular
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.worth import MADE_UP_SIZE, typical_number

_POINTS = 11


def people(function: ast.FunctionDef, facts: Facts) -> tuple[dict[str, Any], tuple[float, float]]:
    """Each private argument, with values spread evenly over their bounds or keys; and the first bounds."""
    code = [function, *facts.read.helpers.values()]
    nodes, generator = list(syntax.walk(*code)), simulator(0, "made-up people")
    columns = {
        item: [
            name
            for node in nodes
            if isinstance(node, ast.Subscript | ast.Call)
            and item in trees.free_names(node)
            and (name := facts.named(node))
        ]
        for item in facts.items
    }
    sources = [name for item, own in columns.items() for name in own or [facts.items[item]]]
    stated = [facts.stated(name, facts.bounds) for name in sources]
    span = next(filter(None, [*stated, *map(_clamped_to, nodes)]), (0, 100))
    compared = [
        side for node in nodes if isinstance(node, ast.Compare) for side in (node.left, *node.comparators)
    ]

    def values(name: str) -> list[Any]:
        if bounds := facts.stated(name, facts.bounds):
            return list(map(float, generator.uniform(bounds[0], bounds[1], MADE_UP_SIZE)))
        if ends := facts.stated(name, facts.dates):
            days = generator.integers((ends[1] - ends[0]).days + 1, size=MADE_UP_SIZE)
            return [ends[0] + datetime.timedelta(int(day)) for day in days]
        texts = [
            each.value
            for node in nodes
            if isinstance(node, ast.Compare) and facts.named(node.left) == name
            for each in ast.walk(node)
            if isinstance(each, ast.Constant) and isinstance(each.value, str) and each.value != name
        ]
        is_flag = singular(name).startswith(("is_", "has_", "answer")) and name not in map(
            facts.named, compared
        )
        pool = (
            facts.stated(name, facts.keys)
            or (texts and [*texts, "other"])
            or ([False, True] if is_flag else _points(span))
        )
        return [pool[at] for at in generator.integers(len(pool), size=MADE_UP_SIZE)]

    def rows(names: Sequence[str]) -> list[dict[str, Any]]:
        return [dict(zip(names, cells, strict=True)) for cells in zip(*map(values, names), strict=True)]

    return {
        name: rows(columns[item]) if columns[item] else values(name) for item, name in facts.items.items()
    }, span


def arguments(function: ast.FunctionDef, private: Sequence[str], span: tuple[float, float]) -> dict[str, Any]:
    """A guess at each public argument with no default: a list of points, or a number that suits its name."""
    lists = set()
    for node in ast.walk(function):
        match node:
            case (
                ast.For(iter=listed)
                | ast.comprehension(iter=listed)
                | ast.Subscript(listed)
                | ast.keyword("keys" | "among", listed)
            ):
                lists.add(ast.unparse(listed))
            case ast.Call(ast.Name("len" | "enumerate" | "zip" | "sorted"), given):
                lists.update(map(ast.unparse, given))
    wanted = [
        each.arg
        for each in syntax.parameters(function)
        if each.arg not in (*private, *syntax.defaults(function))
    ]
    return {name: _points(span) if name in lists else typical_number(name, *span) for name in wanted}


def _clamped_to(node: ast.AST) -> tuple[float, float] | None:
    """The bounds that a call of the gate gives, if they are numbers and not those of a share."""
    ends = [each.value for each in getattr(node, "keywords", []) if each.arg in ("low", "high")]
    with contextlib.suppress(ValueError):
        low, high = map(ast.literal_eval, ends)
        return (low, high) if high - low > 1 else None
    return None


def _points(span: tuple[float, float]) -> list[float]:
    return [int(point) if point.is_integer() else point for point in np.linspace(*span, _POINTS).tolist()]
