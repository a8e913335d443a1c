"""Searches the sketches of a plain function for the one with the least noise that can be proved private.

A sketch is the function with noise added at some places, before the scales are known.
"""

import ast
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from leakspan.core.errors import InputError
from leakspan.synthesis import limits
from leakspan.synthesis.compiling import easing, emit
from leakspan.synthesis.compiling.emit import SiteText
from leakspan.synthesis.compiling.sites import Place, places
from leakspan.synthesis.compiling.sketch import Sketch, choices, sketch
from leakspan.synthesis.compiling.spending import Metered, metered
from leakspan.synthesis.compiling.taint import trace
from leakspan.synthesis.errors import Exhausted, Undecided, Unsupported
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.lower import load, lower, lower_claim, parse_formula
from leakspan.synthesis.frontend.roles import Roles
from leakspan.synthesis.frontend.signature import check_data_is_numeric
from leakspan.synthesis.frontend.simplify import simplify
from leakspan.synthesis.frontend.source import Source, from_text
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof.budget import Budget
from leakspan.synthesis.proof.program import Grid, Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proof.terms import less
from leakspan.synthesis.proving import claims
from leakspan.synthesis.proving.prover import Finding, prove
from leakspan.synthesis.proving.search import Goal
from leakspan.synthesis.proving.templates import Bound

_SCORE_UNITS = 1_000
_TYPICAL_LENGTH = 1_000
# The error goes as the score to the power 3/2, so a third of the score is a fifth of the error.
_MUCH_LESS = 3
_RESERVED = frozenset({"epsilon", "laplace", "mechanism", "split_budget", "Site", "InputError", "Fraction"})


@dataclass(frozen=True)
class Candidate:
    """A sketch with all that is needed to write it out, for any sites and assumptions."""

    source: Source
    sketch: Sketch
    grid: Grid
    assumptions: tuple[str, ...]

    def sites(self, bounds: Sequence[str]) -> list[SiteText]:
        sharing = [self.sketch.sharing(site) for site in range(len(self.sketch.scales))]
        return [
            SiteText(bound, self._weight(own), own[0].count)
            for bound, own in zip(bounds, sharing, strict=True)
        ]

    def written(self, sites: Sequence[SiteText]) -> tuple[Source, Program]:
        text = emit.module_text(self.source, self.sketch, self.grid, sites, self.assumptions)
        written = from_text(text, "the synthesised function", self.sketch.function.name)
        return written, load(written, self.grid.private)

    def _weight(self, sharing: Sequence[Place]) -> str:
        if any(place.piles_up for place in sharing) and self.grid.takes[self.grid.private].is_list:
            return f"len({self.grid.private})"
        return f"{sum(1 / self.sketch.site_of[place][1] ** 2 for place in sharing):g}"


@dataclass(frozen=True)
class Design:
    """A proved candidate. `optional` holds the assumptions that the search added by itself."""

    candidate: Candidate
    goal: Goal
    finding: Finding
    optional: tuple[str, ...]
    leaks: tuple[int, ...]
    answers: str | None
    abandoned: tuple[str, ...] = ()

    @property
    def score(self) -> int:
        return self.goal.total(self.finding.plan.bounds)

    @property
    def grows_with_length(self) -> bool:
        return any(bound.grows_with_length for bound in self.finding.plan.bounds)

    @property
    def is_good_enough(self) -> bool:
        """Whether adding noise sites could reduce its error by a constant factor at best."""
        positions = Roles(self.goal.program).is_position
        grows = self.grows_with_length or any(positions(bound.base) for bound in self.finding.plan.bounds)
        return not grows and not any(place.sums for place in self.candidate.sketch.drawn)


def design(
    source: Source,
    private: str,
    differ: Differ,
    assume: Sequence[str],
    sensitivity: Fraction | None,
    effort: Effort,
    eased: bool,
) -> Design:
    """The proved sketch with the least noise. Raises `Undecided` if no sketch is proved."""
    compiler = _Compiler(
        source, simplified(source, private, eased), private, differ, assume, sensitivity, effort
    )
    try:
        for wide in (False, True):
            for variant in compiler.variants:
                if compiler.best is None or compiler.best.grows_with_length:
                    compiler.explore(variant, wide)
    except Exhausted as error:
        if compiler.best is None or error.limit is not limits.SOLVER_STEPS:
            raise
    if compiler.best is None:
        raise compiler.problem
    better = [text for text, least in compiler.unsettled.items() if least * _MUCH_LESS < compiler.best.score]
    return dataclasses.replace(compiler.best, abandoned=tuple(better))


def simplified(source: Source, private: str, eased: bool) -> ast.FunctionDef:
    function, _ = simplify(source, private, faithful=False)
    return easing.with_safe_quotients(function, private) if eased else function


class _Compiler:
    def __init__(
        self,
        source: Source,
        function: ast.FunctionDef,
        private: str,
        differ: Differ,
        assume: Sequence[str],
        sensitivity: Fraction | None,
        effort: Effort,
    ) -> None:
        self._source, self._private, self._differ = source, private, differ
        self._sensitivity, self._effort = sensitivity, effort
        function = self._prepared(function)
        parameters = [parameter.arg for parameter in syntax.parameters(function)]
        conditions = [parse_formula(text, [*parameters, "epsilon"]) for text in assume]
        self._assume = tuple(dict.fromkeys(map(ast.unparse, conditions)))
        if "epsilon" in syntax.mentioned(*conditions):
            raise InputError("A synthesised function is proved for every epsilon. Assume nothing about it.")
        self.variants = list(metered(function, private, syntax.mentioned(*conditions)))
        self._leaks = tuple(sorted({statement.lineno for statement in trace(function, private).leaks}))
        self.best: Design | None = None
        self.unsettled: dict[str, int] = {}
        self.problem = Undecided(
            f"No set of up to {limits.NOISE_SITES.most} places for noise stops all that leaks on line "
            f"{', '.join(map(str, self._leaks))}."
        )

    def explore(self, variant: Metered, wide: bool) -> None:
        function = variant.function
        grid, optional = self._grid_and_assumptions(function)
        possible = places(function, self._private)
        tiers = {
            place: price
            for statement, price in variant.tiers.items()
            for place in [each for each in possible if each.statement is statement][:1]
        }
        for level in choices(function, self._private, possible, list(tiers), self._effort):
            for chosen in sorted(level, key=lambda own: sum(map(_least_score, own))):
                if (
                    self.best is None
                    or sum(_least_score(p) for p in chosen if p not in tiers) < self.best.score
                ):
                    candidate = Candidate(
                        self._source, sketch(function, chosen, tiers), grid, (*self._assume, *optional)
                    )
                    self._try(candidate, optional, variant.answers, wide)
            if self.best is not None and self.best.is_good_enough:
                return

    def _prepared(self, function: ast.FunctionDef) -> ast.FunctionDef:
        if function.decorator_list or syntax.calls(function, "laplace"):
            raise Unsupported(
                function, "Give a plain function, with no decorator or noise. Use verify on this one."
            )
        own = {function.name, *syntax.assigned(function), *(each.arg for each in syntax.parameters(function))}
        for name in sorted(own & _RESERVED):
            raise Unsupported(function, f"The private function needs the name {name}. Rename yours.")
        function = emit.with_exact_arithmetic(function)
        check_data_is_numeric(lower(function, self._private, (), data=Takes.NUMBER))
        raw = trace(function, self._private).raw

        def opened(node: ast.AST) -> ast.AST | None:
            """Noise cannot be drawn in the test of a while loop, so private tests move into its body."""
            loop = syntax.opened(node, raw.__contains__) if isinstance(node, ast.While) else node
            return None if loop is node else syntax.rewritten(loop, opened)

        return syntax.rewritten(function, opened)

    def _grid_and_assumptions(self, function: ast.FunctionDef) -> tuple[Grid, tuple[str, ...]]:
        """What the decorator will declare, and the assumptions that the search may make by itself."""
        data = Takes.WHOLE if self._sensitivity is None else Takes.NUMBER
        plain = lower(function, self._private, self._assume, data=data)
        sensitivity, takes = self._sensitivity or Fraction(1), dict(plain.takes)
        if sensitivity.denominator != 1:
            takes[self._private] = Takes.NUMBERS if takes[self._private].is_list else Takes.NUMBER
        step = emit.step_for(function, takes[self._private], sensitivity)
        budget = Budget(plain, lower_claim("epsilon", plain), self._effort)
        budget.check_scales()
        optional = tuple(
            f"{name} >= 1"
            for name, kind in takes.items()
            if kind is Takes.COUNT and budget.solver(less(budget.numbers[name], 1)).solve()
            if budget.solver(less(0, budget.numbers[name])).solve()
        )
        return Grid(self._private, self._differ, sensitivity, step, takes), optional

    def _try(self, candidate: Candidate, optional: tuple[str, ...], answers: str | None, wide: bool) -> None:
        drawn, left_open = candidate.sketch.drawn, self._effort.left_open
        where = " and ".join(f"{place.text} (line {place.statement.lineno})" for place in drawn)
        try:
            _, program = candidate.written(candidate.sites(["1"] * len(candidate.sketch.scales)))
            goal = dataclasses.replace(
                self._goal(candidate.sketch, program), ceiling=self.best.score if self.best else None
            )
            finding = prove(goal, self._effort, wide=wide)
        except Undecided as error:
            if isinstance(error, Exhausted) or self._effort.left_open > left_open:
                self.unsettled[where] = sum(map(_least_score, drawn))
            if isinstance(error, Exhausted):
                raise
            self.problem = self.problem if wide else error
        except Unsupported as error:
            self.problem = Undecided(f"With its noise, the function leaves the language. {error.advice}")
        else:
            self.unsettled.pop(where, None)
            self.best = Design(candidate, goal, finding, optional, self._leaks, answers)

    def _goal(self, drafted: Sketch, program: Program) -> Goal:
        """With the best shares, the variance is the cube of the sum of (weight·bound²)^(1/3)."""
        budget = Budget(program, lower_claim("epsilon", program), self._effort)
        reference = dict(claims.reference_values(budget, claims.typical_point(budget)))
        positions = filter(Roles(program).is_position, budget.numbers)
        reference |= dict.fromkeys(positions, reference.get(f"len({self._private})", Fraction(1)))
        least = [max(map(_least_score, drafted.sharing(site))) for site in range(len(drafted.scales))]

        def score(counter: int, bound: Bound) -> int:
            return int(least[counter] * max(float(bound.at(reference)), 1.0) ** (2 / 3))

        return Goal(program, self._differ, claims.site_charges(program), score, None)


def _least_score(place: Place) -> int:
    """The lowest score that a place can have: that of a bound of 1. Ties favour places outside loops."""
    return round(_SCORE_UNITS * math.cbrt(max(place.sums * _TYPICAL_LENGTH, 1))) + place.in_loop
