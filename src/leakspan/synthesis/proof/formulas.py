"""The language of invariants, ranks and bounds: Python expressions over the state of the product program.

A variable stands for its number in the original run. `aligned(e)` and `shadow(e)` read another run, and
`d(e)` and `ds(e)` are how much larger `e` is there. `before(e)` reads the state on entering the loop.
`kind(x)` is the `Kind` of a variable, `cost(k)` a counter, `valid()` is `State.valid`, and
`changed()` the one index that differs.
"""

import ast
import functools
from collections.abc import Mapping

from leakspan.synthesis import limits
from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.product import ALIGNED, ORIGINAL, SHADOW, State
from leakspan.synthesis.proof.program import Kind
from leakspan.synthesis.proof.terms import Term
from leakspan.synthesis.proof.values import UNBOUND, of_kind

_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_ARITHMETIC = {ast.Add: t.add, ast.Sub: t.subtract, ast.Mult: t.multiply, ast.Div: t.divide}
_RUNS = {"aligned": ALIGNED, "d": ALIGNED, "shadow": SHADOW, "ds": SHADOW}


class Reader:
    """Reads formulas in one state. Whatever it accepts is a function of that state and of `entry`."""

    def __init__(self, state: State, entry: State, lengths: Mapping[str, Term], changed: Term) -> None:
        self._state, self._entry, self._lengths, self._changed = state, entry, lengths, changed
        self._read: dict[str, Term] = {}

    def truth(self, text: str) -> Term:
        if text not in self._read:
            self._read[text] = self._truth(_parsed(text), self._state, ORIGINAL)
        return self._read[text]

    def number(self, text: str) -> Term:
        return self._number(_parsed(text), self._state, ORIGINAL)

    def _truth(self, node: ast.expr, state: State, run: int) -> Term:
        match node:
            case ast.Constant(bool(truth)):
                return truth
            case ast.Call(ast.Name("valid"), [], []):
                return state.valid
            case ast.Call(ast.Name("implies"), [premise, conclusion], []):
                return t.implies(self._truth(premise, state, run), self._truth(conclusion, state, run))
            case ast.Compare(left, [operator], [right]) if type(operator) in _COMPARISONS:
                sides = self._number(left, state, run), self._number(right, state, run)
                return t.compare(_COMPARISONS[type(operator)], *sides)
        raise Undecided(f"{ast.unparse(node)} is not a condition that an invariant can state.")

    def _number(self, node: ast.expr, state: State, run: int) -> Term:
        def inner(part: ast.expr) -> Term:
            return self._number(part, state, run)

        match node:
            case ast.Constant(int(number)):
                return int(number)
            case ast.UnaryOp(ast.USub(), operand):
                return t.subtract(0, inner(operand))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)](inner(left), inner(right))
            case ast.Call(ast.Name("len"), [ast.Name(name)], []) if name in self._lengths:
                return self._lengths[name]
            case ast.Name() | ast.Call(ast.Name("len"), [ast.Name()], []):
                return state.runs[run].get(ast.unparse(node), UNBOUND).number
            case ast.Call(ast.Name("kind"), [variable], []):
                return state.runs[run].get(ast.unparse(variable), UNBOUND).kind
            case ast.Call(ast.Name("abs"), [operand], []):
                return t.absolute(inner(operand))
            case ast.Call(ast.Name("before"), [operand], []):
                return self._number(operand, self._entry, run)
            case ast.Call(ast.Name("cost"), [ast.Constant(int(counter))], []) if counter < len(state.costs):
                return state.costs[counter]
            case ast.Call(ast.Name("changed"), [], []):
                return self._changed
            case ast.Call(ast.Name(name), [operand], []) if _RUNS.get(name, len(state.runs)) < len(
                state.runs
            ):
                there = self._number(operand, state, _RUNS[name])
                return (
                    t.subtract(there, self._number(operand, state, ORIGINAL))
                    if name in ("d", "ds")
                    else there
                )
        raise Undecided(f"{ast.unparse(node)} is not a number that an invariant or a bound can state.")


def bound_value(text: str, numbers: Mapping[str, Term], lengths: Mapping[str, Term]) -> Term:
    """A bound, which may speak only of public numbers and lengths. Below 0 it counts as 0."""
    names = {node.id for node in ast.walk(_parsed(text)) if isinstance(node, ast.Name)}
    for name in names - {"len", *numbers, *lengths}:
        raise Undecided(f"The bound {text} depends on {name}, which is not a public number.")
    state = State(True, ({name: of_kind(Kind.NUMBER, number) for name, number in numbers.items()},), ())
    bound = Reader(state, state, lengths, 0).number(text)
    return t.choose(t.less(bound, 0), 0, bound)


@functools.lru_cache(maxsize=8192)
def _parsed(text: str) -> ast.expr:
    if len(text) > limits.FORMULA_CHARACTERS.most:
        raise Undecided("A formula is too long.")
    try:
        formula = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Undecided(f"{text!r} is not a formula.") from error
    limits.check_size(formula)
    return formula
