"""Proves a claim about a mechanism whose scales are already written."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from leakspan.synthesis.errors import Exhausted, Undecided
from leakspan.synthesis.frontend.lower import lower_claim
from leakspan.synthesis.frontend.signature import check_signature
from leakspan.synthesis.frontend.source import Source, check_untampered
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof import checker
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.budget import Budget
from leakspan.synthesis.proof.certificate import Certificate, ShiftCost, digest
from leakspan.synthesis.proof.program import Program, draws
from leakspan.synthesis.proof.solver import Effort, Solution
from leakspan.synthesis.proof.terms import Term
from leakspan.synthesis.proving.prover import Finding, prove
from leakspan.synthesis.proving.search import Goal
from leakspan.synthesis.proving.templates import Bound, repeating_lists

_TYPICAL_NUMBERS = (10, 2, 1)
_TYPICAL_LENGTHS = (1000, 100, 10, 5)
_SCORE_UNITS = 10**6
_LARGEST_WEIGHT = 8


def prove_claim(
    source: Source,
    program: Program,
    differ: Differ,
    assume: Sequence[str],
    claim: str,
    effort: Effort,
    *,
    wide: bool,
) -> Certificate:
    check_untampered(source)
    check_signature(source, program)
    budget = Budget(program, lower_claim(claim, program), effort)
    budget.check_scales()
    typical = typical_point(budget)
    problem: Undecided | None = None
    for charges in _ways_to_charge(program, budget, typical):
        try:
            finding = prove(_goal(program, differ, charges, budget, typical), effort, wide=wide)
            certificate = proposed(source, program, differ, assume, claim, charges, finding)
            checker.check(certificate, program, lower_claim(claim, program), effort)
            return certificate
        except Exhausted:
            raise
        except Undecided as error:
            problem = problem or error
    assert problem is not None
    raise problem


def proposed(
    source: Source,
    program: Program,
    differ: Differ,
    assume: Sequence[str],
    claim: str,
    charges: Sequence[ShiftCost],
    finding: Finding,
) -> Certificate:
    """The finding as a certificate. Nothing is called proved until the checker has accepted that."""
    return Certificate(
        function=program.name,
        source_sha256=digest(source.text),
        private=program.private,
        takes=dict(program.takes),
        differ=differ,
        sensitivity=str(program.sensitivity),
        assume=tuple(assume),
        claim=claim,
        bounds=finding.bounds,
        charges=tuple(charges),
        proofs=finding.proofs(),
    )


def typical_point(budget: Budget) -> Solution:
    """Parameters at which bounds are compared: ε = 1, a cut-off of 10 and 1,000 values, where allowed."""
    fixed: list[Term] = []
    short = repeating_lists(budget.program)
    preferences: list[tuple[Term, Sequence[int]]] = [(budget.epsilon, (1,))]
    preferences += [
        (n, _TYPICAL_NUMBERS if of in short else _TYPICAL_LENGTHS) for of, n in budget.lengths.items()
    ]
    for unknown, values in [
        *preferences,
        *((number, _TYPICAL_NUMBERS) for number in budget.numbers.values()),
    ]:
        allowed = (t.equal(unknown, v) for v in values if budget.solver(*fixed, t.equal(unknown, v)).solve())
        fixed.append(next(allowed, True))
    model = budget.solver(*fixed, *budget.even_split).solve()
    if model is None:
        raise Undecided("No value of the parameters meets the assumptions.")
    return model


def reference_values(budget: Budget, typical: Solution) -> Mapping[str, Fraction]:
    lengths = {f"len({name})": length for name, length in budget.lengths.items()}
    return {
        name: max(typical.number(unknown), Fraction(1))
        for name, unknown in (budget.numbers | lengths).items()
    }


def site_charges(program: Program) -> tuple[ShiftCost, ...]:
    """In a synthesised function, the draws that share a scale share a counter."""
    sites = sorted({draw.site or 0 for draw in program.draws})
    return tuple(
        ShiftCost(counter=sites.index(draw.site or 0), weight=draw.divisor) for draw in program.draws
    )


def _ways_to_charge(program: Program, budget: Budget, typical: Solution) -> list[tuple[ShiftCost, ...]]:
    """Ways to assign draws to counters.

    They are: one counter per draw; one for the draws of a loop whose scales are multiples of one another; and
    one per scale.
    """
    if program.grid is not None:
        return [site_charges(program)]
    rates = [typical.number(rate) for rate in budget.rates]
    by_loop = [[draw.number for draw in draws(loop.body)] for loop in program.loops]
    by_scale = [
        [number for number, rate in enumerate(rates) if rate == each] for each in dict.fromkeys(rates)
    ]
    return list(dict.fromkeys(_shared_within(groups, rates) for groups in ([], by_loop, by_scale)))


def _shared_within(groups: Sequence[Sequence[int]], rates: Sequence[Fraction]) -> tuple[ShiftCost, ...]:
    """Each draw joins the counter of the noisiest draw in its group whose scale is a multiple of its own."""
    leaders = list(range(len(rates)))
    for numbers in groups:
        for number in (each for each in numbers if rates[each]):
            multiples = {other: rates[number] / rates[other] for other in numbers if rates[other]}
            fitting = [other for other, m in multiples.items() if m.denominator == 1 and m <= _LARGEST_WEIGHT]
            leaders[number] = min(fitting, key=rates.__getitem__)
    counters = sorted(set(leaders))
    return tuple(
        ShiftCost(counter=counters.index(leader), weight=int(rate / rates[leader]) if rate else 1)
        for rate, leader in zip(rates, leaders, strict=True)
    )


def _goal(
    program: Program, differ: Differ, charges: tuple[ShiftCost, ...], budget: Budget, typical: Solution
) -> Goal:
    reference = reference_values(budget, typical)
    prices = {
        c.counter: typical.number(rate) / c.weight for c, rate in zip(charges, budget.rates, strict=True)
    }

    def score(counter: int, bound: Bound) -> int:
        return math.floor(bound.at(reference) * prices[counter] * _SCORE_UNITS)

    return Goal(program, differ, charges, score, math.floor(typical.number(budget.claim) * _SCORE_UNITS) + 1)
