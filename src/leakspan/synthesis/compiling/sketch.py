"""Chooses sets of places whose noise covers every leak, and puts that noise into the function."""

import ast
import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from leakspan.synthesis import limits
from leakspan.synthesis.compiling.sites import Place
from leakspan.synthesis.compiling.taint import assignments, trace
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.proof.solver import Effort

_MOST_THRESHOLDS = 2
_STEPS_PER_TRACED_NODE = 20


@dataclass(frozen=True)
class Sketch:
    """A function with its draws in place.

    `scales` names the scale variable of each site. `site_of` maps each place to its site, and to the number
    that divides that site's scale there.
    """

    function: ast.FunctionDef
    scales: tuple[str, ...]
    site_of: Mapping[Place, tuple[int, int]]
    drawn: tuple[Place, ...]
    """The places, in the order in which their draws stand in the function."""

    def sharing(self, site: int) -> list[Place]:
        return [place for place, (own, _) in self.site_of.items() if own == site]


def choices(
    function: ast.FunctionDef,
    private: str,
    places: Sequence[Place],
    required: Sequence[Place],
    effort: Effort,
) -> Iterator[list[tuple[Place, ...]]]:
    """The sets of places to try, smallest first, since needless noise can destroy a cheap proof."""
    thresholds = [place for place in places if place.threshold]
    covers: list[frozenset[Place]] = []
    level = [frozenset(required)]
    for size in range(len(required), limits.NOISE_SITES.most + 1):
        wider: dict[frozenset[Place], None] = {}
        for chosen in (each for each in level if not any(cover <= each for cover in covers)):
            effort.spend(sum(1 for _ in ast.walk(function)) * _STEPS_PER_TRACED_NODE)
            leaks = trace(function, private, {use for place in chosen for use in place.uses}).leaks
            trail = next(iter(leaks.values()), frozenset())
            covers += [] if leaks else [chosen]
            wider |= {chosen | {p}: None for p in places if not trail.isdisjoint(p.uses) and _fits(p, chosen)}
        level = list(wider)
        yield [
            tuple(place for place in places if place in cover or place in extra)
            for cover in covers
            if size - len(cover) <= _MOST_THRESHOLDS
            for extra in itertools.combinations(thresholds, size - len(cover))
            if not extra or any(place.in_loop for place in cover)
        ]


def _fits(place: Place, chosen: frozenset[Place]) -> bool:
    """Whether `place` can join `chosen`: no noise goes inside a value that gets noise as a whole."""

    def contains(outer: Place, inner: Place) -> bool:
        is_same_value = outer.text == inner.text and outer.statement is not inner.statement
        return not is_same_value and any(node in inner.uses for node in syntax.walk(*outer.uses))

    return not any(contains(place, other) or contains(other, place) for other in chosen)


def sketch(function: ast.FunctionDef, chosen: Sequence[Place], tiers: Mapping[Place, int]) -> Sketch:
    """The places in `tiers` share one scale, each divided by its own number."""
    names = syntax.Names({*syntax.mentioned(function), function.name})
    owners = {use: place for place in chosen for use in place.uses}
    scales: list[str] = []
    site_of: dict[Place, tuple[int, int]] = {}
    for place in chosen:
        shared = [site for other, (site, _) in site_of.items() if other in tiers and place in tiers]
        scales += [] if shared else [names.fresh(f"{_label(place)}_scale")]
        site_of[place] = shared[0] if shared else len(scales) - 1, tiers.get(place, 1)
    before: dict[ast.AST, list[ast.stmt]] = {}
    noisy: dict[ast.AST, tuple[str, ast.expr]] = {}
    draws: dict[str, Place] = {}
    for place, (site, divisor) in site_of.items():
        uses = [use for use in place.uses if owners[use] is place]
        scale = scales[site] if divisor == 1 else f"{scales[site]} / {divisor}"
        draws[f"laplace({scale})"] = place
        draw = syntax.expression(f"laplace({scale})", place.statement)
        if len(uses) == 1 and not isinstance(place.statement, syntax.LOOPS):
            may_be_none = isinstance(place.statement, ast.Return) and _may_be_none(uses[0], function)
            noisy[uses[0]] = f"{'None if VALUE is None else ' * may_be_none}VALUE + NOISE", draw
        elif _can_copy(place):
            name = names.fresh(f"noisy_{_label(place)}")
            copying = syntax.build(
                "NAME = VALUE + NOISE", place.statement, NAME=name, VALUE=uses[0], NOISE=draw
            )
            before.setdefault(place.statement, []).extend(copying)
            noisy |= dict.fromkeys(uses, ("NOISE", syntax.expression(name, draw)))
        else:
            name = names.fresh(f"{_label(place)}_noise")
            before.setdefault(place.statement, []).extend(
                syntax.build("NAME = NOISE", draw, NAME=name, NOISE=draw)
            )
            noisy |= dict.fromkeys(uses, ("VALUE + NOISE", syntax.expression(name, draw)))
    result = _with_noise(function, before, noisy)
    order = [ast.unparse(node) for node in syntax.walk(result) if syntax.callee(node) == "laplace"]
    return Sketch(result, tuple(scales), site_of, tuple(draws[text] for text in order))


def _with_noise(
    function: ast.FunctionDef,
    before: Mapping[ast.AST, list[ast.stmt]],
    noisy: Mapping[ast.AST, tuple[str, ast.expr]],
) -> ast.FunctionDef:
    def replacement(node: ast.AST) -> ast.AST | list[ast.stmt] | None:
        if node not in before and node not in noisy:
            return None
        inner = syntax.rewritten(copy.copy(node), replacement)
        if isinstance(inner, ast.stmt):
            return [*before[node], inner]
        assert isinstance(inner, ast.expr)
        return syntax.expression(noisy[node][0], node, VALUE=inner, NOISE=noisy[node][1])

    return syntax.rewritten(function, replacement)


def _label(place: Place) -> str:
    match place.uses[0]:
        case ast.Name(name) | ast.Subscript(ast.Name(name)):
            return name
    return "threshold" if place.threshold else "value"


def _can_copy(place: Place) -> bool:
    """Whether the value can be computed before the statement, where a test may be guarding it."""
    value, own = place.uses[0], syntax.own_expression(place.statement)
    if isinstance(place.statement, syntax.LOOPS):
        return isinstance(value, ast.Name) and value.id not in syntax.assigned(place.statement)
    branching = [node for node in syntax.walk(own or value) if isinstance(node, ast.BoolOp | ast.IfExp)]
    guarded = [
        child
        for node in branching
        for child in list(ast.iter_child_nodes(node))[1 + isinstance(node, ast.BoolOp) :]
    ]
    return isinstance(value, ast.Name) or value not in syntax.walk(*guarded)


def _may_be_none(value: ast.expr, function: ast.FunctionDef) -> bool:
    given = [each for _, name, each in assignments(function.body) if name == ast.unparse(value)]
    return any(isinstance(each, ast.Constant) and each.value is None for each in given)
