"""What the searches ask of z3, beyond what the checker does."""

from collections.abc import Iterable, Mapping, Sequence

import z3

from leakspan.synthesis.proof.solver import STEPS_PER_NODE, Solution, Solver
from leakspan.synthesis.proof.terms import Node, Term


class SearchSolver(Solver):
    def add_instance(
        self, formula: Term, variables: Sequence[Node], values: Solution | Mapping[Node, Term]
    ) -> None:
        """Add the formula, with these variables fixed at the given values."""
        translate, context = self._effort.translate, self._effort.context
        fixed = [
            values.evaluated(v) if isinstance(values, Solution) else translate(values[v]) for v in variables
        ]
        array = z3.Ast * len(variables)
        old, new = array(*(translate(v).ast for v in variables)), array(*(value.ast for value in fixed))
        instance = z3.Z3_substitute(context.ref(), translate(formula).ast, len(variables), old, new)
        self._effort.spend(len(variables) * STEPS_PER_NODE)
        self._assert(z3.BoolRef(instance, context))

    def needed(self, goal: Term, switches: Iterable[Node]) -> set[Node] | None:
        """An unsat core: switches that are enough to prove the goal. None if even all of them are not."""
        by_identity = {self._effort.translate(switch).get_id(): switch for switch in switches}
        self._solver.push()
        try:
            self._assert(z3.Not(self._effort.translate(goal)))
            if self._checked(*map(self._effort.translate, by_identity.values())) is not None:
                return None
            return {by_identity[part.get_id()] for part in self._solver.unsat_core()}
        finally:
            self._solver.pop()
