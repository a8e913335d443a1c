"""Turns `budget_left()` into a counter, so that a loop runs until its budget is spent.

Each test of private data charges a constant on the branch that releases something. It never charges the real
shift, which depends on the neighbouring input. The loop goes on while the budget can still pay for its most
expensive iteration. The result is then proved like any other program.
"""

import ast
import copy
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from leakspan.synthesis.compiling.taint import trace
from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.frontend import syntax

DEFAULT_ANSWERS = 10
# A test that is followed by an `elif` can bear more noise, so passing it is charged this many times less.
_TIER_RATIO = 2


@dataclass(frozen=True)
class Metered:
    """A function with its budget counter.

    `tiers` maps each test of an if/elif chain to its charge, which also divides the scale of its noise.
    """

    function: ast.FunctionDef
    tiers: dict[ast.stmt, int]
    answers: str | None = None


def metered(function: ast.FunctionDef, private: str, assumed: Set[str]) -> Iterator[Metered]:
    """The counters to try: one that charges what a test releases, then one that charges every pass."""
    marks = [node for node in syntax.walk(function) if isinstance(node, ast.Call) and _is_mark(node)]
    if not marks:
        yield Metered(function, {})
        return
    loops = [
        each for each in function.body if isinstance(each, syntax.LOOPS) and marks[0] in syntax.walk(each)
    ]
    if len(marks) > 1 or not loops:
        raise Unsupported(marks[-1], "Call budget_left() once, in a loop that is inside no other statement.")
    answers = _answers(function, marks[0], assumed)
    for every_pass in (False, True):
        meter = _Meter(function, private, marks[0])
        result = meter.function_with(loops[0], answers, every_pass)
        if result is not None:
            yield Metered(result, meter.tiers if max(meter.tiers.values(), default=1) > 1 else {}, answers)


def _is_mark(node: ast.AST) -> bool:
    return syntax.callee(node) == "budget_left"


def _answers(function: ast.FunctionDef, mark: ast.Call, assumed: Set[str]) -> str:
    """An expression for how many of the most expensive iterations the budget pays for."""
    if mark.args:
        return ast.unparse(mark.args[0])
    unused = [p.arg for p in syntax.parameters(function) if p.arg not in syntax.mentioned(*function.body)]
    unused = [name for name in unused if name in assumed] or unused
    if len(unused) > 1:
        raise Unsupported(mark, f"Say which parameter counts the answers, as in budget_left({unused[0]}).")
    return unused[0] if unused else str(DEFAULT_ANSWERS)


class _Meter:
    def __init__(self, function: ast.FunctionDef, private: str, mark: ast.Call) -> None:
        self._function, self._mark = function, mark
        self._raw = trace(function, private).raw
        self._names = syntax.Names({*syntax.mentioned(function), function.name})
        self._spent = self._names.fresh("spent")
        self.tiers: dict[ast.stmt, int] = {}

    def function_with(
        self, loop: ast.For | ast.While, answers: str, every_pass: bool
    ) -> ast.FunctionDef | None:
        if every_pass:
            after = next((k + 1 for k, each in enumerate(loop.body) if self._mark in syntax.walk(each)), 0)
            body, costliest = [*map(copy.copy, loop.body)], 1
            body[after:after] = self._charge(1, loop)
        else:
            body, costliest = self._charged(loop.body, 1)
        if not costliest:
            return None
        room = f"< {answers}" if costliest == 1 else f"+ {costliest} <= {costliest} * {answers}"
        if answers.isdigit() and costliest > 1:
            room = f"+ {costliest} <= {costliest * int(answers)}"
        test = syntax.expression(f"{self._spent} {room}", self._mark)
        charged = copy.copy(loop)
        charged.body = body
        start = syntax.build("SPENT = 0", loop, SPENT=self._spent)
        result = syntax.rewritten(self._function, lambda node: [*start, charged] if node is loop else None)
        # In place, so that the statements in `tiers` stay those of the function.
        for statement in (charged, *body):
            if isinstance(statement, ast.If | ast.While) and self._mark in syntax.walk(statement.test):
                marked = statement.test
                statement.test = syntax.rewritten(marked, lambda node: test if node is self._mark else None)
        if any(map(_is_mark, syntax.walk(result))):
            raise Unsupported(self._mark, "Write `while budget_left():` or `if not budget_left(): break`.")
        return result

    def _charge(self, amount: int, at: ast.AST) -> list[ast.stmt]:
        return syntax.build(f"SPENT += {amount}", at, SPENT=self._spent)

    def _charged(self, block: Sequence[ast.stmt], price: int) -> tuple[list[ast.stmt], int]:
        """The block with its charges, and the charge of its most expensive path."""
        result: list[ast.stmt] = []
        costliest = 0
        for statement in block:
            own = syntax.own_expression(statement)
            if isinstance(statement, ast.If):
                branch, cost = self._branch(statement, price)
                result.append(branch)
            elif isinstance(own, ast.Compare) and own in self._raw:
                hit, cost = self._names.fresh("hit"), price
                named = syntax.expression(hit, own)
                result += syntax.build(
                    "HIT = TEST\nif HIT:\n CHARGE", own, HIT=hit, TEST=own, CHARGE=self._charge(price, own)
                )
                replacements: dict[ast.AST, ast.expr] = {own: named}
                result.append(syntax.rewritten(statement, replacements.get))
            else:
                cost = 0
                result.append(statement)
            costliest += cost
        return result, costliest

    def _branch(self, statement: ast.If, price: int) -> tuple[ast.If, int]:
        tests = [
            node
            for node in syntax.walk(statement.test)
            if isinstance(node, ast.Compare) and node in self._raw
        ]
        branch = copy.copy(statement)
        sides = [statement.body, statement.orelse]
        paying = (
            None if not tests or syntax.only_assigns([statement]) else 0 if _releases(statement.body) else 1
        )
        costs = []
        for side, block in enumerate(sides):
            has_second_chance = paying is not None and side != paying
            sides[side], cost = self._charged(block, price * _TIER_RATIO if has_second_chance else price)
            sides[side] = [*(self._charge(price, statement) if side == paying else []), *sides[side]]
            costs.append(cost + (price if side == paying else 0))
        branch.body, branch.orelse = sides
        if paying is not None:
            self.tiers[branch] = price
        return branch, max(costs)


def _releases(block: Sequence[ast.stmt]) -> bool:
    """Whether the block shows something other than a blank, such as False or 0."""
    shown = [
        syntax.own_expression(s) for s in syntax.statements(block) if isinstance(s, ast.Expr | ast.Return)
    ]
    return any(value and not (isinstance(value, ast.Constant) and not value.value) for value in shown)
