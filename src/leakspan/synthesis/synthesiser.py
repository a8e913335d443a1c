"""`synthesise`: plain Python in, proved private Python out."""

import ast
import dataclasses
import textwrap
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, output_file
from leakspan.core.functions import load_function
from leakspan.core.progress import announce
from leakspan.core.randomness import simulation_seed
from leakspan.core.rounding import exact
from leakspan.synthesis import request
from leakspan.synthesis.compiling import emit, explain
from leakspan.synthesis.compiling.compiler import Design, Draft, design
from leakspan.synthesis.compiling.emit import SiteText
from leakspan.synthesis.compiling.swarm import Tuning, Utility, tune
from leakspan.synthesis.errors import Exhausted, Undecided, Unsupported
from leakspan.synthesis.frontend.program import Program
from leakspan.synthesis.frontend.source import Source, Target, compiled, find_source
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import Certificate, write_certificate
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proving import claims
from leakspan.synthesis.proving.prover import complete
from leakspan.synthesis.results import Noise, Synthesis, Verdict


def synthesise(
    function: Target,
    *,
    private: str,
    differ: Differ | str,
    assume: Sequence[str] | str = (),
    sensitivity: float | Fraction | None = None,
    utility: Utility | str | None = None,
    out: PathLike | None = None,
    certificate: PathLike | None = None,
    seed: int | None = None,
    force: bool = False,
) -> Synthesis:
    """Add the least noise that makes `function` provably ε-differentially private, for every ε.

    `function` is a function or "FILE.py:FUNCTION"; it is read and never run. One person may change the
    parameter `private` as `differ` says, by `sensitivity`. With no sensitivity the data is whole numbers of
    sensitivity 1. `assume` lists conditions on the other parameters, which the result enforces.

    `utility` is called with candidates and returns a score, higher for better; it is run, and must use no
    private data. `seed` repeats that tuning and never reaches the noise of the result. Files are written
    only if the verdict is proved.
    """
    kind, assumptions = checks.choice("differ", differ, Differ), request.assumptions(assume)
    if sensitivity is not None:
        checks.positive("sensitivity", sensitivity)
    reach = (
        None
        if sensitivity is None
        else exact(sensitivity if isinstance(sensitivity, Fraction) else float(sensitivity))
    )
    request.check_outputs(function, [out, certificate], force=force)
    if utility is not None and not isinstance(utility, str) and not callable(utility):
        raise InputError("utility must be a function, or FILE.py:FUNCTION.")
    unknown = Synthesis(Verdict.UNKNOWN, request.name_of(function), private, kind, reach or Fraction(1))
    try:
        source, effort = find_source(function), Effort()
        scoring = load_function(utility) if isinstance(utility, str) else utility
        announce("Searching for the least noise that can be proved…")
        try:
            best = design(source, private, kind, assumptions, reach, effort)
        except Unsupported as error:
            raise error.located(source.file) from None
        tuning = None if scoring is None else _tuned(best, scoring, simulation_seed(seed))
        result = _finished(unknown, best, tuning)
    except Undecided as error:
        return dataclasses.replace(unknown, reason=str(error))
    return _saved(result, out, certificate, force)


def _sites(best: Design, shares: Sequence[float] | None) -> list[SiteText]:
    sites = best.draft.sites(best.finding.bounds)
    if shares is None:
        return sites
    return [dataclasses.replace(site, share=repr(share)) for site, share in zip(sites, shares, strict=True)]


def _tuned(best: Design, utility: Utility, seed: int) -> Tuning:
    draft = best.draft

    def build(shares: Sequence[float] | None) -> Callable[..., Any]:
        text = emit.module_text(
            draft.source, draft.sketch, draft.grid, _sites(best, shares), draft.assumptions
        )
        return compiled(text, draft.sketch.function.name, keep_text=False)

    return tune(build, len(best.finding.bounds), utility, seed)


def _certified(best: Design, sites: Sequence[SiteText]) -> tuple[Draft, Source, Program, Certificate]:
    """The final text and its proof, with as few as it can do of the assumptions that the search made."""
    effort, plan = Effort(), best.finding.plan
    in_bounds = {f"{bound.base} >= 1" for bound in plan.bounds}
    spare = [assumption for assumption in best.optional if assumption not in in_bounds]

    def attempt(draft: Draft) -> tuple[Draft, Source, Program, Certificate]:
        written, program = draft.written(sites)
        goal = dataclasses.replace(best.goal, program=program)
        finding = complete(goal, plan, (), effort)
        certificate = claims.certified(
            written, program, goal.differ, (), "epsilon", goal.charges, finding, effort
        )
        return draft, written, program, certificate

    if spare:
        fewer = tuple(assumption for assumption in best.draft.assumptions if assumption not in spare)
        try:
            return attempt(dataclasses.replace(best.draft, assumptions=fewer))
        except Exhausted:
            raise
        except Undecided:
            pass
    return attempt(best.draft)


def _finished(unknown: Synthesis, best: Design, tuning: Tuning | None) -> Synthesis:
    sites = _sites(best, tuning.shares if tuning else None)
    draft, written, program, certificate = _certified(best, sites)
    noise = []
    for place, draw in zip(draft.sketch.drawn, program.draws, strict=True):
        site, divisor = draft.sketch.site_of[place]
        scale, alignments = (
            explain.scale_text(sites, site, divisor),
            explain.alignment_texts(program, certificate, draw),
        )
        noise.append(
            Noise(place.statement.lineno, place.text, scale, sites[site].bound, alignments, place.count)
        )
    original = ast.get_source_segment(draft.source.text, draft.source.function, padded=True) or ""
    return dataclasses.replace(
        unknown,
        verdict=Verdict.PROVED,
        original=textwrap.dedent(original),
        source=written.text,
        noise=tuple(noise),
        takes=draft.grid.takes,
        assumptions=draft.assumptions,
        added_assumptions=tuple(each for each in draft.assumptions if each in best.optional),
        leaks=best.leaks,
        answers=best.answers,
        grows_with_length=best.grows_with_length,
        tuning=tuning,
        certificate=certificate,
    )


def _saved(result: Synthesis, out: PathLike | None, certificate: PathLike | None, force: bool) -> Synthesis:
    """The function takes its place last, so it never stands without the certificate that was asked for."""

    def save_certificate() -> None:
        if certificate is not None and result.certificate is not None:
            write_certificate(result.certificate, certificate, force=force)

    if out is None:
        save_certificate()
        return result
    with output_file(out, force=force) as scratch:
        scratch.write_text(result.source, encoding="utf-8", newline="")
        save_certificate()
    return dataclasses.replace(result, out=Path(out))
