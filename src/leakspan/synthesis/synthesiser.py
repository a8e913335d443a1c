"""`synthesise`: plain Python in, proved private Python out."""

import ast
import contextlib
import dataclasses
import functools
import textwrap
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.functions import load_function
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.core.progress import announce
from leakspan.core.randomness import simulation_seed
from leakspan.core.rounding import exact
from leakspan.mechanisms.bounding import person_limits
from leakspan.synthesis import gating, request, worth
from leakspan.synthesis.compiling import emit, explain
from leakspan.synthesis.compiling.compiler import Candidate, Design, design, simplified
from leakspan.synthesis.compiling.emit import SiteText
from leakspan.synthesis.compiling.sealing import sealed
from leakspan.synthesis.compiling.swarm import Tuning, Utility, tune
from leakspan.synthesis.errors import Exhausted, Undecided, Unsupported
from leakspan.synthesis.frontend.source import Source, Target, compiled, find_source
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import Certificate
from leakspan.synthesis.proof.program import Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proving import claims
from leakspan.synthesis.proving.prover import complete
from leakspan.synthesis.results import Noise, Synthesis, Verdict
from leakspan.tables.schema import SchemaSource


def synthesise(
    function: Target,
    *,
    private: str | Sequence[str],
    differ: Differ | str,
    assume: Sequence[str] | str = (),
    sensitivity: float | Fraction | None = None,
    utility: Utility | str | None = None,
    out: PathLike | None = None,
    certificate: PathLike | None = None,
    seed: int | None = None,
    force: bool = False,
    adjacency: Adjacency | str | None = None,
    schema: SchemaSource | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    keys: Mapping[str, Sequence[Any]] | None = None,
    delta: float | None = None,
    max_groups: int = 1,
    max_rows: int = 1,
) -> Synthesis:
    """Add the least noise that makes `function` provably ε-differentially private, for every ε.

    - `function`: a function or "FILE.py:FUNCTION". It is read and never run.
    - `private`: the parameter that holds the data. For records, there may be several.
    - `differ`: how one person can change the data: "one" value, "all" values, all in one direction
      ("monotone"), or their own "record", if the data holds one item a person.
    - `adjacency`: for records, "add-remove" or "substitute".
    - `schema`, `bounds`, `keys`: for records, the lowest and highest value and the public values of a private
      parameter or a column, where the code does not show them.
    - `max_groups`, `max_rows`: if the schema names a person, the most keys that one counts in, and the most
      rows in each.
    - `delta`: allow Gaussian noise, and measure the error at this δ. If the function then uses it, it gains
      the keyword `delta`.
    - `assume`: conditions on the other parameters, such as "N >= 1". The result enforces them.
    - `sensitivity`: the most by which a value can change. Without it, the data is whole numbers of
      sensitivity 1.
    - `utility`: a function, or "FILE.py:FUNCTION", that tunes the split of the budget. It is called with each
      candidate and returns a score, higher for better. It is run, and must use no private data.
    - `seed`: makes that tuning repeatable. It never reaches the noise of the result.
    - `out`, `certificate`: files for the private module and its proof, written only if the verdict is proved.
    - `force`: replace these files if they exist.

    Example:

        >>> result = synthesise("totals.py:total", private="q", differ="one", sensitivity=50)
        >>> result.function([1200.50, 310.25], epsilon=1)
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
    names, allowed = (
        request.private_names(private, kind),
        None if delta is None else checks.share("delta", delta, one=False),
    )
    for_records: dict[str, object] = {
        "adjacency": adjacency,
        "schema": schema,
        "bounds": bounds,
        "keys": keys,
    }
    for_records |= {"max_groups": max_groups != 1, "max_rows": max_rows != 1}
    request.check_unused(
        {"sensitivity": sensitivity, "utility": utility} if kind is Differ.RECORD else for_records, kind
    )
    try:
        if kind is Differ.RECORD:
            facts = request.record_facts(adjacency, schema, bounds, keys)
            limits = person_limits(max_groups, max_rows, has_person=bool(facts[1] and facts[1].person))
            terms = gating.Terms(names, *facts, assumptions, allowed, limits=limits)
            result = synthesise_records(function, terms)
        else:
            source = find_source(function)
            scoring = load_function(utility) if isinstance(utility, str) else utility
            announce("Searching for the least noise that can be proved…")
            result = _of_figures(source, names[0], kind, assumptions, reach, allowed, scoring, seed)
    except Undecided as error:
        name = request.name_of(function)
        return Synthesis(
            Verdict.UNKNOWN, name, ",".join(names), kind, reach or Fraction(1), reason=str(error)
        )
    request.save(result.source, result.certificate, out, certificate, force=force)
    return dataclasses.replace(result, out=None if out is None else Path(out))


def synthesise_records(function: Target, terms: gating.Terms) -> Synthesis:
    source = find_source(function)
    try:
        return gating.of_records(source, terms, _proved)
    except Unsupported as error:
        raise error.located(source.file) from None


def _of_figures(
    source: Source,
    private: str,
    differ: Differ,
    assume: Sequence[str],
    reach: Fraction | None,
    delta: float | None,
    utility: Utility | None,
    seed: int | None,
) -> Synthesis:
    """The prover comes first. Where it refuses or does badly, the gate selects, or adds Gaussian noise."""

    @functools.cache
    def gated() -> Synthesis | None:
        with contextlib.suppress(Unsupported, Undecided):
            return (
                None if utility else gating.of_figures(source, private, differ, reach, assume, delta, _proved)
            )
        return None

    if gating.suits_gate(source, private) and (result := gated()) is not None:
        return result
    try:
        proved = _proved(source, private, differ, assume, reach, utility, seed)
    except Unsupported as error:
        if (result := gated()) is not None:
            return result
        error.advice += f" If {private} holds one item for each person, use {option('differ', 'record')}."
        raise error.located(source.file) from None
    except Undecided:
        if (result := gated()) is None:
            raise
        return result
    other = gated() if delta and proved.grows_with_length else None
    errors = [each.expected_error for each in (other, proved)] if other else []
    sizes = [(error.is_large, error.rms or 0, error.wrong or 0) for error in errors if error]
    return other if other and sizes[1:] and sizes[0] < sizes[1] else proved


def _proved(
    source: Source,
    private: str,
    differ: Differ,
    assume: Sequence[str] = (),
    reach: Fraction | None = None,
    utility: Utility | None = None,
    seed: int | None = None,
) -> Synthesis:
    try:
        best = design(source, private, differ, assume, reach, Effort(), eased=True)
    except (Undecided, Unsupported):
        if not _is_eased(source, private):
            raise
        best = design(source, private, differ, assume, reach, Effort(), eased=False)
    tuning = None if utility is None else _tuned(best, utility, simulation_seed(seed))
    unknown = Synthesis(Verdict.UNKNOWN, source.function.name, private, differ, reach or Fraction(1))
    return _finished(unknown, best, tuning)


def as_written(
    function: Target, private: str, differ: Differ, assume: Sequence[str], reach: Fraction | None
) -> Synthesis | None:
    """What the prover makes of the function with no rewrite, if that is another program.

    Release 0.1 had none of these rewrites, and its ledgers name the programs that it made.
    """
    source = find_source(function)
    with contextlib.suppress(Undecided, Unsupported):
        if _is_eased(source, private) or gating.suits_gate(source, private):
            unknown = Synthesis(Verdict.UNKNOWN, source.function.name, private, differ, reach or Fraction(1))
            return _finished(
                unknown, design(source, private, differ, assume, reach, Effort(), eased=False), None
            )
    return None


def _is_eased(source: Source, private: str) -> bool:
    return len({ast.dump(simplified(source, private, eased)) for eased in (True, False)}) > 1


def _sites(best: Design, shares: Sequence[float] | None) -> list[SiteText]:
    sites = best.candidate.sites(best.finding.bounds)
    if shares is None:
        return sites
    return [dataclasses.replace(site, share=repr(share)) for site, share in zip(sites, shares, strict=True)]


def _tuned(best: Design, utility: Utility, seed: int) -> Tuning:
    candidate = best.candidate

    def build(shares: Sequence[float] | None) -> Callable[..., Any]:
        text = emit.module_text(
            candidate.source, candidate.sketch, candidate.grid, _sites(best, shares), candidate.assumptions
        )
        return compiled(text, candidate.sketch.function.name, keep_text=False)

    return tune(build, len(best.finding.bounds), utility, seed)


def _certified(best: Design, sites: Sequence[SiteText]) -> tuple[Candidate, str, Program, Certificate]:
    """The final text and its proof, without the search's own assumptions where it can do without them."""
    effort, plan = Effort(), best.finding.plan
    in_bounds = {f"{bound.base} >= 1" for bound in plan.bounds}
    spare = [assumption for assumption in best.optional if assumption not in in_bounds]

    def attempt(candidate: Candidate) -> tuple[Candidate, str, Program, Certificate]:
        written, program = candidate.written(sites)
        goal = dataclasses.replace(best.goal, program=program)
        finding = complete(goal, plan, (), effort)
        proposed = claims.proposed(written, program, goal.differ, (), "epsilon", goal.charges, finding)
        text, certificate = sealed(written, program, proposed, effort)
        return candidate, text, program, certificate.model_copy(update={"draft": written.text})

    if spare:
        fewer = tuple(assumption for assumption in best.candidate.assumptions if assumption not in spare)
        try:
            return attempt(dataclasses.replace(best.candidate, assumptions=fewer))
        except Exhausted:
            raise
        except Undecided:
            pass
    return attempt(best.candidate)


def _finished(unknown: Synthesis, best: Design, tuning: Tuning | None) -> Synthesis:
    sites = _sites(best, tuning.shares if tuning else None)
    candidate, text, program, certificate = _certified(best, sites)
    noise = []
    for place, draw in zip(candidate.sketch.drawn, program.draws, strict=True):
        site, divisor = candidate.sketch.site_of[place]
        scale, alignments = (
            explain.scale_text(sites, site, divisor),
            explain.alignment_texts(program, certificate, draw),
        )
        noise.append(
            Noise(place.statement.lineno, place.text, scale, sites[site].bound, alignments, place.count)
        )
    original = ast.get_source_segment(candidate.source.text, candidate.source.function, padded=True) or ""
    return dataclasses.replace(
        unknown,
        verdict=Verdict.PROVED,
        original=textwrap.dedent(original),
        source=text,
        noise=tuple(noise),
        takes=candidate.grid.takes,
        assumptions=candidate.assumptions,
        added_assumptions=tuple(each for each in candidate.assumptions if each in best.optional),
        leaks=best.leaks,
        answers=best.answers,
        grows_with_length=best.grows_with_length,
        public=tuple(name for name in program.takes if name != program.private),
        grows_with=tuple(
            dict.fromkeys(b for b in certificate.bounds if "len(" in b and f"len({program.private})" not in b)
        ),
        piles_up=any(place.sums for place in candidate.sketch.drawn),
        abandoned=best.abandoned,
        trial=worth.trial_of(program),
        tuning=tuning,
        certificate=certificate,
    )
