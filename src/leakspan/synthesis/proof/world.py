"""The inputs of a program and of its neighbour, as unknowns with the facts that bind them."""

from collections.abc import Mapping
from enum import StrEnum
from fractions import Fraction

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.program import Kind, Program
from leakspan.synthesis.proof.terms import Node, Sort, Term
from leakspan.synthesis.proof.values import Run, Value, of_kind, of_truth


class Direction(StrEnum):
    """The neighbours that one proof covers."""

    ANY = "any"
    ONE = "one"
    UP = "up"
    DOWN = "down"


DIRECTIONS = {
    Differ.ALL: (Direction.ANY,),
    Differ.ONE: (Direction.ONE,),
    # Privacy compares both orders of a pair, so one direction alone proves nothing.
    Differ.MONOTONE: (Direction.UP, Direction.DOWN),
}


class Inputs:
    """Symbolic inputs. `literals` replaces some constants by unknowns: the search does so, a proof never."""

    def __init__(self, program: Program, direction: Direction, literals: Mapping[ir.Const, Term]) -> None:
        self._program, self._direction, self._literals = program, direction, literals
        self.step = Fraction(1) if program.grid is None else program.grid.step
        self.facts: list[Term] = []
        self.unknowns: list[Node] = []
        self._applications: list[tuple[str, tuple[Term, ...], Term]] = []
        self.lengths = {name: self._declared(f"len({name})", Sort.INT) for name in self._lists()}
        self.facts += [t.at_most(0, length) for length in self.lengths.values()]
        self.changed = self._declared("changed()", Sort.INT)
        self._change = self._declared("change()", Sort.REAL)
        self.facts.append(self._is_allowed(self._change))
        self.parameters = {
            name: self._typed(kind, self._declared(name, _sort(kind)))
            for name, kind in program.takes.items()
            if not kind.is_list and name != program.private
        }
        self.parameters["epsilon"] = of_kind(Kind.OTHER, 0)
        self.parameters[ir.ASSERTS_ARE_ON] = of_truth(self._declared(ir.ASSERTS_ARE_ON, Sort.BOOL))
        for assumption in program.assumptions:
            run = Run(self, self.parameters, False, {})
            truth = run.truth(assumption)
            if "epsilon" not in ir.names_read(assumption):
                if any(event.when is not False and not event.fails for event in run.events):
                    raise Undecided(f"The assumption {ir.show(assumption)} is not exact arithmetic.")
                self.facts.append(truth)

    @property
    def numbers(self) -> dict[str, Term]:
        """The public parameters that are numbers, as they were given."""
        return {name: value.number for name, value in self.parameters.items() if Kind.NUMBER in value.kinds}

    def constant(self, literal: ir.Const) -> Term:
        return self._literals.get(literal, literal.number)

    def length(self, name: str) -> Term:
        return self.lengths[name]

    def fresh(self, preferred: str, sort: Sort) -> Node:
        return self._declared(f"{preferred}!{len(self.unknowns)}", sort)

    def item(self, name: str, index: Term, neighbour: bool) -> Value:
        kind = self._program.takes[name].element
        value = self.applied(f"item {name}", (index,), _sort(kind))
        if name == self._program.private and neighbour:
            value = t.add(value, self._difference(index))
        return self._typed(kind, value)

    def applied(self, function: str, arguments: tuple[Term, ...], sort: Sort) -> Term:
        """A function of which nothing is known, except that equal arguments give equal results."""
        name = f"{function} {len(arguments)} {sort.name}"
        earlier = [
            (t.every(*map(t.equal, arguments, others)), result)
            for known, others, result in self._applications
            if known == name
        ]
        for same, result in earlier:
            if same is True:
                return result
        result = self.fresh(function, sort)
        if function == "difference":
            self.facts.append(self._is_allowed(result))
        for same, other in earlier:
            result = t.choose(same, other, result)
        self._applications.append((name, arguments, result))
        return result

    def mark(self) -> tuple[int, int]:
        return len(self.facts), len(self._applications)

    def forget_since(self, mark: tuple[int, int]) -> None:
        del self.facts[mark[0] :], self._applications[mark[1] :]

    def _difference(self, index: Term) -> Term:
        if self._direction is Direction.ONE:
            return t.choose(t.equal(index, self.changed), self._change, Fraction(0))
        return self.applied("difference", (index,), Sort.REAL)

    def _is_allowed(self, difference: Term) -> Term:
        reach = self._program.sensitivity
        lowest = 0 if self._direction is Direction.UP else -reach
        highest = 0 if self._direction is Direction.DOWN else reach
        return t.every(t.at_most(lowest, difference), t.at_most(difference, highest))

    def _lists(self) -> list[str]:
        return [name for name, kind in self._program.takes.items() if kind.is_list]

    def _declared(self, name: str, sort: Sort) -> Node:
        self.unknowns.append(t.variable(name, sort))
        return self.unknowns[-1]

    @staticmethod
    def _typed(kind: Takes, number: Term) -> Value:
        if kind is Takes.FLAG:
            return of_truth(number)
        return of_kind(Kind.LABEL if kind is Takes.LABEL else Kind.NUMBER, number)


def _sort(kind: Takes) -> Sort:
    return {Takes.FLAG: Sort.BOOL, Takes.COUNT: Sort.INT, Takes.LABEL: Sort.INT}.get(kind, Sort.REAL)
