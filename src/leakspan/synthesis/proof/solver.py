"""Talks to z3, and counts a job's work against its limits."""

import time
from fractions import Fraction
from typing import Any

import z3

from leakspan.synthesis import limits
from leakspan.synthesis.errors import Exhausted, Undecided
from leakspan.synthesis.proof.terms import Node, Sort, Term, sort_of

_LISTED = {"+": z3.Z3_mk_add, "-": z3.Z3_mk_sub, "*": z3.Z3_mk_mul, "and": z3.Z3_mk_and, "or": z3.Z3_mk_or}
_FIXED = {
    "/": z3.Z3_mk_div,
    "div": z3.Z3_mk_div,
    "<": z3.Z3_mk_lt,
    "<=": z3.Z3_mk_le,
    "=": z3.Z3_mk_eq,
    "not": z3.Z3_mk_not,
    "if": z3.Z3_mk_ite,
    "real": z3.Z3_mk_int2real,
}
# Steps that take about as long as building one node in Python, or as starting one question.
STEPS_PER_NODE = 60
_STEPS_PER_QUERY = 2_000


class Effort:
    """A job's work so far. Steps are the same on every run; the clock is only a backstop."""

    def __init__(self) -> None:
        self.steps = self.left_open = 0
        self._deadline = time.monotonic() + limits.SECONDS.most
        self.context = z3.Context()
        self.counted_by_z3 = 0
        self._sorts = {
            Sort.BOOL: z3.BoolSort(self.context),
            Sort.INT: z3.IntSort(self.context),
            Sort.REAL: z3.RealSort(self.context),
        }
        self._translated: dict[object, Any] = {}

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.SOLVER_STEPS.most:
            raise Exhausted(limits.SOLVER_STEPS)
        self.seconds_left()

    def seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Exhausted(limits.SECONDS)
        return left

    def translate(self, term: Term) -> Any:
        done, waiting = self._translated, [term]
        before = len(done)
        while waiting:
            top = waiting[-1]
            missing = [part for part in getattr(top, "operands", ()) if _key(part) not in done]
            if missing:
                waiting += missing
            elif _key(waiting.pop()) not in done:
                wrap = z3.BoolRef if sort_of(top) is Sort.BOOL else z3.ArithRef
                done[_key(top)] = wrap(self._built(top), self.context)
        self.spend((len(done) - before) * STEPS_PER_NODE)
        return done[_key(term)]

    def _built(self, term: Term) -> Any:
        context, sort = self.context.ref(), self._sorts[sort_of(term)].ast
        if isinstance(term, bool):
            return z3.Z3_mk_true(context) if term else z3.Z3_mk_false(context)
        if not isinstance(term, Node):
            return z3.Z3_mk_numeral(context, str(term), sort)
        if not term.operands:
            return z3.Z3_mk_const(context, z3.Z3_mk_string_symbol(context, ascii(term.operator)), sort)
        operands = [self._translated[_key(operand)].ast for operand in term.operands]
        if term.operator in _LISTED:
            return _LISTED[term.operator](context, len(operands), (z3.Ast * len(operands))(*operands))
        return _FIXED[term.operator](context, *operands)


def _key(term: Term) -> object:
    return term if isinstance(term, Node) else (type(term), term)


class Solution:
    def __init__(self, effort: Effort, model: Any) -> None:
        self._effort, self._model = effort, model

    def evaluated(self, term: Term) -> Any:
        return self._model.eval(self._effort.translate(term), model_completion=True)

    def holds(self, term: Term) -> bool:
        return bool(
            z3.Z3_get_bool_value(self._effort.context.ref(), self.evaluated(term).ast) == z3.Z3_L_TRUE
        )

    def number(self, term: Term) -> Fraction:
        value = self.evaluated(term)
        return Fraction((value.approx() if z3.is_algebraic_value(value) else value).as_string())


class Solver:
    """A growing set of formulas. A question that z3 cannot settle raises `Undecided`."""

    def __init__(self, effort: Effort, *, nonlinear: bool = False) -> None:
        self._effort = effort
        context = effort.context
        self._solver = z3.SolverFor("QF_NRA", ctx=context) if nonlinear else z3.SimpleSolver(ctx=context)
        self._solver.set("rlimit", limits.QUERY_STEPS.most, "random_seed", 0)
        self._solver.set("timeout", max(int(1000 * effort.seconds_left()), 1))

    def add(self, *formulas: Term) -> None:
        for formula in formulas:
            self._assert(self._effort.translate(formula))

    def solve(self, *formulas: Term) -> Solution | None:
        """A model of all that was added, and of these formulas too; None if there is none."""
        if not formulas:
            return self._checked()
        self._solver.push()
        try:
            self.add(*formulas)
            return self._checked()
        finally:
            self._solver.pop()

    def _assert(self, formula: Any) -> None:
        z3.Z3_solver_assert(self._effort.context.ref(), self._solver.solver, formula.ast)

    def _checked(self, *assumptions: Any) -> Solution | None:
        effort = self._effort
        array = (z3.Ast * len(assumptions))(*(assumption.ast for assumption in assumptions))
        answer = z3.Z3_solver_check_assumptions(effort.context.ref(), self._solver.solver, len(array), array)
        counted = self._steps_counted()
        steps, effort.counted_by_z3 = (counted - effort.counted_by_z3) % 2**32, counted
        effort.spend(steps + _STEPS_PER_QUERY)
        if answer == z3.Z3_L_UNDEF:
            if "keyboard" in self._solver.reason_unknown():
                raise KeyboardInterrupt
            effort.left_open += 1
            raise Undecided(
                f"The solver left a question open (the limit is {limits.QUERY_STEPS.most:,} steps)."
            )
        return Solution(effort, self._solver.model()) if answer == z3.Z3_L_TRUE else None

    def _steps_counted(self) -> int:
        statistics = self._solver.statistics()
        for position in reversed(range(len(statistics))):
            name, value = statistics[position]
            if name == "rlimit count":
                return int(value)
        return self._effort.counted_by_z3
