"""Checks a certificate against a function's text. It searches for nothing and trusts no search.

A guarantee rests on this module, the front end, the product program, the budget sum, z3 and the run-time
helpers. Everything else in the package only proposes.
"""

from collections.abc import Sequence

from leakspan.core import limits as core_limits
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, read_text
from leakspan.core.options import option
from leakspan.synthesis.errors import InvalidCertificate, Undecided
from leakspan.synthesis.frontend import program as ir
from leakspan.synthesis.frontend.lower import load, lower_claim
from leakspan.synthesis.frontend.program import Program
from leakspan.synthesis.frontend.signature import check_signature
from leakspan.synthesis.frontend.source import Source, from_file
from leakspan.synthesis.proof import product
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.budget import Budget
from leakspan.synthesis.proof.certificate import (
    Certificate,
    Proof,
    Shift,
    ShiftCost,
    digest,
    read_certificate,
)
from leakspan.synthesis.proof.formulas import Reader, bound_value
from leakspan.synthesis.proof.product import Alignment, Case, Cut
from leakspan.synthesis.proof.solver import Effort, Solver
from leakspan.synthesis.proof.terms import Term
from leakspan.synthesis.proof.world import DIRECTIONS, Inputs


def check_certificate(certificate: Certificate | PathLike, file: PathLike) -> Certificate:
    """Check that a certificate proves its claim about a Python file.

    `certificate` is a `Certificate` or the path of one. `file` defines the function; it is read and never
    run. Returns the certificate, whose fields say what is proved. Raises `PrivacyError` if it proves nothing.
    For a synthesised function, the claim must be the one that the function makes of itself.

    Example:

        >>> proof = check_certificate("flag.json", "flag.py")
        >>> print(proof.function, proof.claim)
    """
    stated = certificate if isinstance(certificate, Certificate) else read_certificate(certificate)
    if digest(read_text(file, core_limits.STORED_FILE_BYTES)) != stated.source_sha256:
        raise InvalidCertificate(f"{file} is not the file that the certificate is for: its digest differs.")
    try:
        program = check(stated, from_file(file, stated.function), Effort())
        check_own_terms(stated, program)
    except (Undecided, InputError) as error:
        raise InvalidCertificate(f"The certificate does not prove {file} private. {error}") from error
    return stated


def check_own_terms(certificate: Certificate, program: Program) -> None:
    stated = certificate.differ, certificate.claim, certificate.assume
    if program.grid is not None and stated != (program.grid.differ, "epsilon", ()):
        raise InputError(
            "A certificate of a synthesised function is for its own kind of neighbours, "
            "the claim epsilon and no further assumption."
        )


def check(certificate: Certificate, source: Source, effort: Effort) -> Program:
    """Raises `Undecided`, with the step that fails, unless the certificate is a proof."""
    check_untampered(source)
    program = load(source, certificate.private, certificate.assume)
    check_signature(source, program)
    if certificate.takes not in (None, program.takes):
        raise Undecided("The function takes other types than those stated.")
    counters = {charge.counter for charge in certificate.charges}
    if certificate.sensitivity != str(program.sensitivity):
        raise Undecided(f"The function is for a sensitivity of {program.sensitivity}.")
    if len(certificate.charges) != len(program.draws) or counters != set(range(len(certificate.bounds))):
        raise Undecided("The draws, counters and bounds do not match.")
    if tuple(proof.direction for proof in certificate.proofs) != DIRECTIONS[certificate.differ]:
        raise Undecided(f"The proofs are not those that {option('differ', certificate.differ)} needs.")
    Budget(program, lower_claim(certificate.claim, program), effort).check(
        certificate.bounds, certificate.charges
    )
    for proof in certificate.proofs:
        _check_proof(program, proof, certificate, effort)
    return program


def check_untampered(source: Source) -> None:
    if source.tampering is not None:
        raise Undecided(
            f"Line {source.tampering} of {source.file} could change what the function's names mean. "
            "Put the function in a file without it."
        )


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
