"""From a proof about a text to the module that runs: its core program, printed and laid out for a reader.

Nothing here is trusted: the checker compares the text with what the core prints as.
"""

import ast
import contextlib
import dataclasses
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from leakspan.synthesis.compiling import emit
from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.frontend.lower import lower_claim
from leakspan.synthesis.frontend.scopes import resolve
from leakspan.synthesis.frontend.source import Source
from leakspan.synthesis.proof import checker, module
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.budget import Budget
from leakspan.synthesis.proof.certificate import Certificate, Core, digest
from leakspan.synthesis.proof.printer import Printer
from leakspan.synthesis.proof.solver import Effort


def sealed(
    source: Source, program: ir.Program, certificate: Certificate, effort: Effort
) -> tuple[str, Certificate]:
    """The module and its certificate, which the checker has accepted. A text that is already so is kept."""
    if program.grid is not None:
        program = dataclasses.replace(
            program, grid=dataclasses.replace(program.grid, differ=certificate.differ)
        )
    claim = lower_claim(certificate.claim, program)
    program = _with_fewest_checks(program, claim, certificate, effort)
    text = source.text
    with checker.well_formed():
        try:
            module.check_text(text, program, certificate.differ)
        except Undecided:
            text = _laid_out(source, program, certificate)
        printer = Printer(program)
        stated = [ast.unparse(ast.parse(printer.public(each))) for each in (claim, *program.assumptions)]
    update = {
        "source_sha256": digest(text),
        "claim": stated[0],
        "assume": tuple(stated[1:]),
        "core": Core(program=program, claim=claim).model_dump(mode="json"),
    }
    certificate = certificate.model_copy(update=update)
    checker.check_module(certificate, text, effort)
    return text, certificate


def _with_fewest_checks(
    program: ir.Program, claim: ir.Expr, certificate: Certificate, effort: Effort
) -> ir.Program:
    """What a draw takes to be positive is checked at each draw, so it goes unless the proof needs it."""

    def bare(block: ir.Block) -> Iterator[ir.Stmt]:
        for statement in block:
            match statement:
                case ir.Draw():
                    yield dataclasses.replace(statement, positive=())
                case ir.If(test, then, otherwise):
                    yield ir.If(test, tuple(bare(then)), tuple(bare(otherwise)))
                case ir.Loop():
                    yield dataclasses.replace(statement, body=tuple(bare(statement.body)))
                case _:
                    yield statement

    if any(draw.positive for draw in program.draws):
        plain = dataclasses.replace(program, body=tuple(bare(program.body)))
        with contextlib.suppress(Undecided):
            Budget(plain, claim, effort).check(certificate.bounds, certificate.charges)
            return plain
    return program


def _laid_out(source: Source, program: ir.Program, certificate: Certificate) -> str:
    function, used = module.printed(program, certificate.differ)
    original = resolve(source)[0]
    one = Fraction(1)
    grid = program.grid or ir.Grid(program.private, certificate.differ, one, one, program.takes)
    body = [f"    {line}" for each in function.body for line in ast.unparse(each).split("\n")]
    head = emit.module_head(source, original, grid, used, certificate.claim)
    return "\n".join([*head, *_with_comments(list(map(emit.double_quoted, body)), source), ""])


def _with_comments(lines: Sequence[str], source: Source) -> Iterator[str]:
    """Each line, with the comments that stood above it or after it in the source."""
    notes: dict[str, tuple[list[str], str]] = {}
    above: list[str] = []
    for line in source.text.split("\n")[source.function.lineno : source.function.end_lineno]:
        if line.strip().startswith("#"):
            above.append(line.strip())
        elif line.strip():
            code, *after = re.split(r"\s+(?=# )", line.strip(), maxsplit=1)
            notes.setdefault(code, (above, "".join(f"  {comment}" for comment in after)))
            above = []
    for line in lines:
        before, comment = notes.pop(line.strip(), ([], ""))
        yield from (line[: -len(line.lstrip())] + each for each in before)
        yield line + comment
