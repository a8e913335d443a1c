"""Finds the cheapest proof within reach: a search on short lists, then an induction for all lengths."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leakspan.synthesis.errors import Exhausted, Undecided
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.certificate import Proof
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proving.invariants import Induction
from leakspan.synthesis.proving.search import Goal, SearchScope, ShiftPlan, search
from leakspan.synthesis.proving.templates import Bound, gains, may_need_shadow, menu

_PASSES_BY_DEPTH = {0: 1, 1: 5, 2: 3, 3: 2}
_LONGER_BY = 3
_LARGEST_GAIN = 10
_NO_ALIGNMENT = "No way was found to shift the noise so that neighbouring inputs give the same output"


@dataclass(frozen=True)
class Finding:
    plan: ShiftPlan
    inductions: tuple[Induction, ...]

    @property
    def bounds(self) -> tuple[str, ...]:
        return tuple(bound.text for bound in self.plan.bounds)

    def proofs(self) -> tuple[Proof, ...]:
        return tuple(induction.proof(self.bounds) for induction in self.inductions)


def prove(goal: Goal, effort: Effort, *, wide: bool = False) -> Finding:
    """`wide` allows larger constants, at a price in time. Raises `Undecided` if nothing is proved."""
    best, problem = None, Undecided(f"{_NO_ALIGNMENT}{'' if goal.ceiling is None else ' within the budget'}.")
    for scope in _scopes(goal, wide):
        try:
            for finding in _attempts(goal, scope, effort):
                best, goal = finding, dataclasses.replace(goal, ceiling=goal.total(finding.plan.bounds))
        except Exhausted:
            raise
        except Undecided as error:
            problem = error
        if best is not None and not any(bound.grows_with_length for bound in best.plan.bounds):
            break
    if best is None:
        raise problem
    return best


def complete(goal: Goal, plan: ShiftPlan, options: Sequence[Bound], effort: Effort) -> Finding:
    """The plan proved for all lengths, with the cheapest of the bounds that really hold."""
    largest_weight = max((charge.weight for charge in goal.charges), default=1)
    used = {abs(shift.constant) for each in plan.shifts.values() for own in each for shift in own}
    multiples = {1, 2, 3, 4, largest_weight, *(b.multiple for b in plan.bounds), *(2 * c for c in used)} - {0}
    inductions = tuple(
        Induction(goal.program, direction, shifts, goal.charges, sorted(multiples), effort)
        for direction, shifts in plan.shifts.items()
    )
    bounds = []
    for counter, hoped in enumerate(plan.bounds):
        score = functools.partial(goal.score, counter)
        costlier = sorted((bound for bound in options if score(bound) >= score(hoped)), key=score)
        holding = (b for b in [hoped, *costlier] if all(each.bounds(counter, b.text) for each in inductions))
        bound = next(holding, None)
        if bound is None:
            raise Undecided("Shifts were found for short lists, but no bound on them for all lengths.")
        bounds.append(bound)
    return Finding(ShiftPlan(plan.shifts, tuple(bounds)), inductions)


def _scopes(goal: Goal, wide: bool) -> Iterator[SearchScope]:
    program = goal.program
    passes = _PASSES_BY_DEPTH[_depth(program.body)]
    options = menu(program, max((charge.weight for charge in goal.charges), default=1), wide=wide)
    largest = 2 * min(max(gains(program), default=1), _LARGEST_GAIN) if wide else 2
    if wide and largest == 2:
        return
    if may_need_shadow(program):
        yield SearchScope(passes, largest, True, options)
    yield SearchScope(passes, largest, False, options)


def _attempts(goal: Goal, scope: SearchScope, effort: Effort) -> Iterator[Finding]:
    """Ever cheaper proofs within one scope.

    Shifts can fit short lists by luck, or need invariants that are not among the guesses. So if their bounds
    do not extend to all lengths, the search is repeated once on longer lists, and then with shifts that do
    not depend on the outcome of a comparison.
    """
    longer = [dataclasses.replace(scope, passes=scope.passes + _LONGER_BY)] * (_depth(goal.program.body) == 1)
    plainer = [] if scope.shadow else [dataclasses.replace(scope, reads_outcomes=False)]
    problem = None
    for each in (scope, *longer, *plainer):
        plan = search(goal, each, effort)
        if plan is None:
            break
        try:
            finding = complete(goal, plan, scope.menu, effort)
        except Exhausted:
            raise
        except Undecided as error:
            problem = error
            continue
        total = goal.total(finding.plan.bounds)
        if goal.ceiling is None or total < goal.ceiling:
            goal = dataclasses.replace(goal, ceiling=total)
            yield finding
        if finding.plan.bounds == plan.bounds:
            return
    if problem is not None:
        raise problem


def _depth(block: ir.Block) -> int:
    loops = [statement for statement in ir.statements(block) if isinstance(statement, ir.Loop)]
    return max((1 + _depth(loop.body) for loop in loops), default=0)
