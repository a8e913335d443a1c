"""`verify`: a proof of a mechanism's claim, or a witness against it."""

import contextlib
import dataclasses
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.progress import announce
from leakspan.synthesis import request
from leakspan.synthesis.certificates import check_own_terms
from leakspan.synthesis.compiling import explain
from leakspan.synthesis.compiling.sealing import sealed
from leakspan.synthesis.errors import Exhausted, Undecided
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.lower import load, lower_claim
from leakspan.synthesis.frontend.source import Source, Target, check_untampered, find_source
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.certificate import Certificate
from leakspan.synthesis.proof.program import Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proving.claims import prove_claim
from leakspan.synthesis.refuting.refuter import refute
from leakspan.synthesis.results import Noise, Verdict, Verification


def verify(
    function: Target,
    *,
    private: str,
    differ: Differ | str,
    assume: Sequence[str] | str = (),
    claim: str = "epsilon",
    certificate: PathLike | None = None,
    force: bool = False,
    out: PathLike | None = None,
) -> Verification:
    """Prove or refute that `function` is `claim`-differentially private.

    A proof of a hand-written function covers whole-number data of sensitivity 1 and whole-number parameters.
    The guarantee is for the result's `function`, which is printed from the program that was proved and checks
    its arguments. The verdict on your own text is advice: it also trusts how that text was read.

    - `function`: a function or "FILE.py:FUNCTION". It is read and never run. It must have a parameter
      `epsilon`, and draw its noise with `leakspan.laplace`.
    - `private`: the parameter that holds the data.
    - `differ`: how one person can change the data: "one" value, "all" values, or all in one direction
      ("monotone").
    - `assume`: conditions on the other parameters, such as "N >= 1". The claim is about all that meet them.
    - `claim`: the privacy loss, as an expression such as "2 * epsilon".
    - `out`, `certificate`: files for the printed module and for the proof, written only if the verdict is
      proved. The certificate is for `out` if that is given, and else for your own file.
    - `force`: replace these files if they exist.

    Example:

        >>> result = verify("svt.py:sparse_vector", private="q", differ="all", assume="N >= 1")
        >>> print(result.verdict)
    """
    kind, assumptions = checks.choice("differ", differ, Differ), request.assumptions(assume)
    if kind is Differ.RECORD:
        raise InputError(
            "verify is for lists of figures. For records, give the plain function to synthesise."
        )
    request.check_outputs(function, [out, certificate], force=force)
    result = Verification(Verdict.UNKNOWN, request.name_of(function), private, kind, str(claim), assumptions)
    try:
        source = find_source(function)
        if "epsilon" not in [parameter.arg for parameter in syntax.parameters(source.function)]:
            raise InputError(f"{result.name} has no parameter epsilon. For a plain function, use synthesise.")
        program = load(source, private, assumptions)
        result = dataclasses.replace(
            result,
            sensitivity=Fraction(program.sensitivity),
            takes=program.takes,
            synthesised=bool(program.grid),
        )
        result = _decided(result, source, program)
        if (of_text := result.certificate) is None:
            return result
        text, of_module = sealed(source, program, of_text, Effort())
    except Undecided as error:
        unproved = dataclasses.replace(result, verdict=Verdict.UNKNOWN, certificate=None, noise=())
        return dataclasses.replace(unproved, reason=str(error))
    if out is not None:
        result = dataclasses.replace(result, certificate=of_module, out=Path(out))
    elif certificate is not None:
        check_own_terms(of_text, program)
    request.save(text, result.certificate, out, certificate, force=force)
    return dataclasses.replace(result, source=text)


def _decided(result: Verification, source: Source, program: Program) -> Verification:
    """Cheap attempts come first: a proof with small constants, a witness, a proof with larger ones."""
    claim, effort = lower_claim(result.claim, program), Effort()
    check_untampered(source)

    def proved(*, wide: bool) -> Verification:
        proof = prove_claim(
            source, program, result.differ, result.assumptions, result.claim, effort, wide=wide
        )
        return dataclasses.replace(
            result, verdict=Verdict.PROVED, certificate=proof, noise=_noise(program, proof)
        )

    announce("Searching for a proof…")
    try:
        return proved(wide=False)
    except Undecided as error:
        problem = error
    announce("Searching for a witness against the claim…")
    witness = None
    with contextlib.suppress(Undecided):
        witness = refute(program, result.differ, claim, effort)
    effort.seconds_left()
    if witness is not None:
        return dataclasses.replace(result, verdict=Verdict.REFUTED, witness=witness)
    if not isinstance(problem, Exhausted):
        with contextlib.suppress(Undecided):
            return proved(wide=True)
    raise Undecided(f"{problem} No witness against the claim was found either.{_advice(program)}")


def _advice(program: Program) -> str:
    in_scales = sorted(program.guessed & ir.names_read(*(draw.scale for draw in program.draws)))
    fractions = [f" {name} may be a fraction: if it never is, annotate it int." for name in in_scales]
    return "".join([_about_floats(program), *fractions])


def _about_floats(program: Program) -> str:
    """Rounding in a running total can really break a claim, on inputs too large for the refuter."""
    assigned = [
        pair
        for statement in ir.statements(program.body)
        if isinstance(statement, ir.Assign)
        for pair in zip(statement.targets, statement.values, strict=True)
    ]
    totals = {name for name, value in assigned if name in ir.names_read(value)}
    for name, value in assigned:
        if name in totals and program.grid is None and any(map(_is_float, ir.parts(value))):
            return (
                f" {name} is kept in floats, whose rounding no proof can follow. "
                "Start a total at 0, not 0.0, and count a budget in whole numbers."
            )
    return ""


def _is_float(part: ir.Expr) -> bool:
    match part:
        case ir.Const(_, ir.Kind.FLOAT) | ir.Name("epsilon") | ir.Apply("/" | "float"):
            return True
    return False


def _noise(program: Program, certificate: Certificate) -> tuple[Noise, ...]:
    return tuple(
        Noise(
            draw.line,
            "",
            explain.expression_text(draw.scale) if draw.site is None else "split_budget()",
            certificate.bounds[charge.counter],
            explain.alignment_texts(program, certificate, draw),
        )
        for draw, charge in zip(program.draws, certificate.charges, strict=True)
    )
