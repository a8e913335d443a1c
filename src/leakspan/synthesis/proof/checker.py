"""Checks a certificate. It searches for nothing, and trusts no search and no front end.

A guarantee rests on this package, z3 and the run-time helpers. Everything else only proposes.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from leakspan.core.options import option
from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.proof import module, product
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.budget import Budget
from leakspan.synthesis.proof.certificate import Certificate, Core, Proof, Shift, ShiftCost
from leakspan.synthesis.proof.formulas import Reader, bound_value
from leakspan.synthesis.proof.printer import Printer, require
from leakspan.synthesis.proof.product import Alignment, Case, Cut
from leakspan.synthesis.proof.program import Program
from leakspan.synthesis.proof.solver import Effort, Solver
from leakspan.synthesis.proof.terms import Term
from leakspan.synthesis.proof.world import DIRECTIONS, Inputs


def check_module(certificate: Certificate, text: str | bytes, effort: Effort) -> None:
    """Raises `Undecided` unless the text is what the certificate's core prints as, and the core is proved."""
    with well_formed():
        core = Core.model_validate(certificate.core)
        program, printer = core.program, Printer(core.program)
        module.check_text(text, program, certificate.differ)
        terms = [ast.unparse(ast.parse(printer.public(each))) for each in (core.claim, *program.assumptions)]
        stated = [certificate.function, certificate.private, certificate.claim, *certificate.assume]
        is_own = stated == [program.name, program.private, *terms] and certificate.gate is None
        require(is_own, "it is for other terms than those stated")
        check(certificate, program, core.claim, effort)


@contextmanager
def well_formed() -> Iterator[None]:
    """A damaged core or file can trip any step. Whichever it is, nothing is proved."""
    try:
        yield
    except (ArithmeticError, LookupError, RecursionError, SyntaxError, ValueError) as error:
        raise Undecided("The core program, or the file, is malformed.") from error


def check(certificate: Certificate, program: Program, claim: ir.Expr, effort: Effort) -> None:
    """Raises `Undecided`, with the step that fails, unless the certificate is a proof about the program."""
    if certificate.takes not in (None, program.takes):
        raise Undecided("The function takes other types than those stated.")
    counters = {charge.counter for charge in certificate.charges}
    if certificate.sensitivity != str(program.sensitivity):
        raise Undecided(f"The function is for a sensitivity of {program.sensitivity}.")
    if len(certificate.charges) != len(program.draws) or counters != set(range(len(certificate.bounds))):
        raise Undecided("The draws, counters and bounds do not match.")
    if tuple(proof.direction for proof in certificate.proofs) != DIRECTIONS[certificate.differ]:
        raise Undecided(f"The proofs are not those that {option('differ', certificate.differ)} needs.")
    Budget(program, claim, effort).check(certificate.bounds, certificate.charges)
    for proof in certificate.proofs:
        _check_proof(program, proof, certificate, effort)


def _check_proof(program: Program, proof: Proof, certificate: Certificate, effort: Effort) -> None:
    inputs = Inputs(program, proof.direction, {})
    if Solver(effort).solve(*inputs.facts) is None:
        raise Undecided("No value of the parameters meets the assumptions.")
    built = product.build(program, inputs, alignments(program, proof.alignments, certificate.charges), effort)
    if len(proof.loops) != len(program.loops):
        raise Undecided("The loops and their proofs do not match.")
    solver = Solver(effort)
    solver.add(*inputs.facts)
    goals = [("The two runs may differ in what they show", t.every(*built.obligations))]
    for counter, bound in enumerate(certificate.bounds):
        goals.append((f"Counter {counter} may pass {bound}", stays_within(built, inputs, counter, bound)))
    for cut in built.cuts:
        stated, line = proof.loops[cut.loop.number], cut.loop.line
        entry, head, back = (
            t.every(*map(reader.truth, stated.invariants)) for reader in readers(cut, inputs)
        )
        solver.add(t.implies(cut.assumed, head))
        goals += [
            (f"The invariant of line {line} may fail on entry", t.implies(cut.entry.guard, entry)),
            (f"The invariant of line {line} may not last", t.implies(cut.back.guard, back)),
            (f"The loop on line {line} may not end", descends(cut, inputs, stated.rank)),
        ]
    for failure, goal in goals:
        if solver.solve(t.negation(goal)) is not None:
            raise Undecided(f"{failure}.")


def alignments(
    program: Program, shifts: Sequence[Sequence[Shift]], charges: Sequence[ShiftCost]
) -> list[Alignment]:
    known = {ir.show(part): part for part in ir.all_parts(program.body)}
    if len(shifts) != len(charges) or any(
        term not in known for own in shifts for s in own for term in s.factors
    ):
        raise Undecided("The alignments do not match the program.")

    def case(shift: Shift) -> Case:
        factors = tuple((known[term], factor) for term, factor in shift.factors.items())
        return Case(shift.when, shift.switch, shift.constant, factors)

    return [
        Alignment(tuple(map(case, own)), charge.counter, charge.weight)
        for own, charge in zip(shifts, charges, strict=True)
    ]


def readers(cut: Cut, inputs: Inputs) -> list[Reader]:
    """Formula readers for a loop's three states: on entry, at its head, and after one iteration."""
    return [
        Reader(state, cut.entry, inputs.lengths, inputs.changed) for state in (cut.entry, cut.head, cut.back)
    ]


def stays_within(built: product.Product, inputs: Inputs, counter: int, bound: str) -> Term:
    most = bound_value(bound, inputs.numbers, inputs.lengths)
    return t.implies(built.end.guard, t.at_most(built.end.costs[counter], most))


def descends(cut: Cut, inputs: Inputs, rank: str) -> Term:
    _, before, after = (reader.number(rank) for reader in readers(cut, inputs))
    return t.implies(cut.back.guard, t.every(t.at_most(0, before), t.at_most(t.add(after, 1), before)))
