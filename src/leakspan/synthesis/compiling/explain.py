"""Scales and alignments as text that a reviewer can read."""

import ast
import re
from collections.abc import Sequence

from leakspan.synthesis.compiling.emit import SiteText
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.certificate import Certificate, Shift
from leakspan.synthesis.proof.program import Program


def scale_text(sites: Sequence[SiteText], site: int, divisor: int) -> str:
    """What `split_budget` computes, as a Python expression."""
    bound = sites[site].bound
    shares = [each.share or _default_share(each) for each in sites]
    if len(set(shares)) == 1:
        factors, divisors = [str(len(sites)), bound], []
    else:
        factors, divisors = [bound, " + ".join(shares)], [shares[site]]
    top, bottom = (
        " * ".join(f"({each})" for each in part if each != "1") or "1"
        for part in (factors, [str(divisor), *divisors, "epsilon"])
    )
    return _tidy(f"{top} / ({bottom})")


def _default_share(site: SiteText) -> str:
    of_weight = [] if site.weight == "1" else [f"({site.weight}) ** (1 / 3)"]
    of_bound = [] if site.bound == "1" else [f"({site.bound}) ** (2 / 3)"]
    return " * ".join(of_weight + of_bound) or "1"


def alignment_texts(program: Program, certificate: Certificate, draw: ir.Draw) -> dict[str, str]:
    """For each direction, the shift of this draw. d(x) is how much larger x is on the neighbouring input."""
    comparisons = {part.number: part for part in ir.all_parts(program.body) if isinstance(part, ir.Compare)}

    def condition(offset: int, outcome: bool) -> str:
        shown = expression_text(comparisons[draw.next_comparison + offset])
        return shown if outcome else f"not {shown}"

    def text(shifts: Sequence[Shift]) -> str:
        default = next((_amount(shift) for shift in shifts if not shift.when), "0")
        cases = [(_amount(s), " and ".join(condition(*each) for each in s.when)) for s in shifts if s.when]
        while cases and cases[-1][0] == default:
            cases.pop()
        return " else ".join([*(f"{amount} if {test}" for amount, test in cases), default])

    return {proof.direction.value: text(proof.alignments[draw.number]) for proof in certificate.proofs}


def expression_text(expression: ir.Expr) -> str:
    return re.sub(r"\b_noise(_\d+)?\b", "noise", _tidy(ir.show(expression)))


def _amount(shift: Shift) -> str:
    terms = [f"{'-' if factor < 0 else '+'} d({term})" for term, factor in shift.factors.items()]
    amount = _tidy(" ".join([str(shift.constant)] * bool(shift.constant or not terms) + terms).lstrip("+ "))
    return f"switch({amount})" if shift.switch else amount


def _tidy(text: str) -> str:
    return ast.unparse(ast.parse(text, mode="eval"))
