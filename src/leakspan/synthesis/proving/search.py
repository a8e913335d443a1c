"""Counterexample-guided search for the cheapest shifts that work on short lists.

The *holes* are the unknown constants of the shifts, and the choice of bounds.
One solver proposes values for the holes, another looks for inputs that break them, and each such input
becomes a constraint on later proposals. No scale appears, so both problems are linear.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from leakspan.synthesis.frontend.roles import Roles
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof import product
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.certificate import Shift, ShiftCost
from leakspan.synthesis.proof.product import Alignment, Case
from leakspan.synthesis.proof.program import Program
from leakspan.synthesis.proof.solver import Effort, Solution
from leakspan.synthesis.proof.terms import Node, Sort, Term
from leakspan.synthesis.proof.world import DIRECTIONS, Direction, Inputs
from leakspan.synthesis.proving.solving import SearchSolver
from leakspan.synthesis.proving.templates import Bound, Template, templates

Holes = dict[Node, Term]


@dataclass(frozen=True)
class Goal:
    """The search minimises the sum of `score(counter, bound)`, and fails unless that is below `ceiling`."""

    program: Program
    differ: Differ
    charges: tuple[ShiftCost, ...]
    score: Callable[[int, Bound], int]
    ceiling: int | None

    @property
    def counters(self) -> range:
        return range(len({charge.counter for charge in self.charges}))

    def total(self, bounds: Sequence[Bound]) -> int:
        return sum(self.score(counter, bound) for counter, bound in enumerate(bounds))


@dataclass(frozen=True)
class SearchScope:
    """How far one search looks."""

    passes: int
    largest_constant: int
    shadow: bool
    menu: Sequence[Bound]
    reads_outcomes: bool = True


@dataclass(frozen=True)
class ShiftPlan:
    """For each direction and each draw, its shifts."""

    shifts: Mapping[Direction, tuple[tuple[Shift, ...], ...]]
    bounds: tuple[Bound, ...]


@dataclass(frozen=True)
class _Requirement:
    """What must hold of the holes for all values of `unknowns` that meet `facts`."""

    formula: Term
    facts: Term
    unknowns: list[Node]


def search(goal: Goal, scope: SearchScope, effort: Effort) -> ShiftPlan | None:
    return _Search(goal, scope, effort).best()


def _furthest_literal_index(program: Program) -> int:
    """Lists must be long enough for what reads a fixed place, as q[7] does, to be tried at all."""
    items = [part for part in ir.all_parts(program.body) if isinstance(part, ir.Item)]
    literals = [part for item in items for part in ir.parts(item.index) if isinstance(part, ir.Const)]
    return max((abs(int(literal.number)) for literal in literals), default=0)


class _Search:
    def __init__(self, goal: Goal, scope: SearchScope, effort: Effort) -> None:
        self._goal, self._scope, self._effort = goal, scope, effort
        self._proposer = SearchSolver(effort)
        self._holes: list[Node] = []
        self._choices = [self._choice(counter) for counter in goal.counters]
        forms = templates(goal.program)
        self._alignments = {
            direction: [
                self._alignment(form, charge) for form, charge in zip(forms, goal.charges, strict=True)
            ]
            for direction in DIRECTIONS[goal.differ]
        }
        self._requirements = [self._requirement(*each) for each in self._alignments.items()]

    def best(self) -> ShiftPlan | None:
        goal, found = self._goal, None
        score = t.total(
            t.choose(picked, goal.score(counter, bound), 0)
            for counter, choice in enumerate(self._choices)
            for picked, bound in choice.items()
        )
        if goal.ceiling is not None:
            self._proposer.add(t.less(score, goal.ceiling))
        while (proposal := self._proposer.solve()) is not None:
            holes = self._values(proposal)
            if self._survives(holes):
                found = holes
                self._proposer.add(t.less(score, goal.total(self._bounds(holes))))
        return None if found is None else self._plan(self._tidied(found))

    def _survives(self, holes: Holes) -> bool:
        for requirement in self._requirements:
            checker = SearchSolver(self._effort)
            checker.add(requirement.facts)
            checker.add_instance(t.negation(requirement.formula), self._holes, holes)
            counterexample = checker.solve()
            if counterexample is not None:
                self._proposer.add_instance(requirement.formula, requirement.unknowns, counterexample)
                return False
        return True

    def _tidied(self, holes: Holes) -> Holes:
        """Zero the parts of a solution that cancel or never apply, which makes the proof easier."""
        for alignments in self._alignments.values():
            for case in (case for alignment in alignments for case in alignment.cases):
                own = [
                    hole
                    for hole in (case.switch, case.constant, *dict(case.factors).values())
                    if isinstance(hole, Node)
                ]
                for group in (own, *([hole] for hole in own)):
                    zeroed = {hole: False if hole.sort is Sort.BOOL else 0 for hole in group if holes[hole]}
                    if zeroed and self._survives(holes | zeroed):
                        holes = holes | zeroed
        return holes

    def _hole(self, sort: Sort, largest: int = 0) -> Node:
        hole = t.variable(f"hole!{len(self._holes)}", sort)
        self._holes.append(hole)
        if sort is Sort.INT:
            self._proposer.add(t.some(*(t.equal(hole, value) for value in range(-largest, largest + 1))))
        return hole

    def _choice(self, counter: int) -> dict[Node, Bound]:
        ceiling = self._goal.ceiling
        affordable = [
            b for b in self._scope.menu if ceiling is None or self._goal.score(counter, b) < ceiling
        ]
        choice = {self._hole(Sort.BOOL): bound for bound in affordable}
        self._proposer.add(t.some(*choice))
        return choice

    def _alignment(self, form: Template, charge: ShiftCost) -> Alignment:
        cases = tuple(
            Case(
                when,
                self._scope.shadow and len(form.cases) > 1 and self._hole(Sort.BOOL),
                self._hole(Sort.INT, self._scope.largest_constant),
                tuple((term, self._hole(Sort.INT, 1)) for term in form.terms),
            )
            for when in form.cases
            if self._scope.reads_outcomes or not when
        )
        return Alignment(cases, charge.counter, charge.weight)

    def _requirement(self, direction: Direction, alignments: list[Alignment]) -> _Requirement:
        program, passes = self._goal.program, self._scope.passes
        literals = {
            each: t.variable(f"literal!{each.number}", Sort.INT) for each in Roles(program).cut_offs()
        }
        inputs = Inputs(program, direction, literals)
        built = product.build(program, inputs, alignments, self._effort, unroll=passes)
        bases: dict[str, Term] = {"1": 1, **inputs.numbers}
        bases |= {f"len({name})": length for name, length in inputs.lengths.items()}
        bases |= {str(literal.number): unknown for literal, unknown in literals.items()}

        def within(cost: Term, bound: Bound) -> Term:
            most = t.multiply(bound.multiple, t.add(bases[bound.base], bound.plus))
            return t.some(t.at_most(cost, most), t.at_most(cost, 0))

        costs = [
            t.implies(picked, within(cost, bound))
            for cost, choice in zip(built.end.costs, self._choices, strict=True)
            for picked, bound in choice.items()
        ]
        facts = [*inputs.facts, *(t.at_most(1, unknown) for unknown in literals.values())]
        facts += [
            t.at_most(length, passes + _furthest_literal_index(program)) for length in inputs.lengths.values()
        ]
        formula = t.every(*built.obligations, t.implies(built.end.guard, t.every(*costs)))
        return _Requirement(formula, t.every(*facts), [*inputs.unknowns, *dict.fromkeys(literals.values())])

    def _values(self, proposal: Solution) -> Holes:
        return {h: proposal.holds(h) if h.sort is Sort.BOOL else int(proposal.number(h)) for h in self._holes}

    def _bounds(self, holes: Holes) -> tuple[Bound, ...]:
        return tuple(
            min(
                (bound for picked, bound in choice.items() if holes[picked]),
                key=functools.partial(self._goal.score, counter),
            )
            for counter, choice in enumerate(self._choices)
        )

    def _plan(self, holes: Holes) -> ShiftPlan:
        def filled(hole: Term) -> int:
            value = holes[hole] if isinstance(hole, Node) else hole
            assert isinstance(value, int)
            return value

        def shifts(alignment: Alignment) -> tuple[Shift, ...]:
            own = [
                Shift(
                    when=case.when,
                    switch=bool(filled(case.switch)),
                    constant=filled(case.constant),
                    factors={ir.show(term): filled(hole) for term, hole in case.factors if filled(hole)},
                )
                for case in alignment.cases
            ]
            while own and not (own[-1].switch or own[-1].constant or own[-1].factors):
                own.pop()
            return tuple(own)

        found = {direction: tuple(map(shifts, each)) for direction, each in self._alignments.items()}
        return ShiftPlan(found, self._bounds(holes))
