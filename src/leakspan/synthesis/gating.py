"""Synthesis behind the gate: functions of records, and functions that select from private figures."""

import ast
import copy
import dataclasses
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from leakspan.core.errors import InputError, suggestion
from leakspan.core.guarantee import Adjacency
from leakspan.core.options import option
from leakspan.synthesis import worth
from leakspan.synthesis.compiling import emit
from leakspan.synthesis.errors import Undecided, Unsupported
from leakspan.synthesis.folding import deciding, made_up, selection, trees, writing
from leakspan.synthesis.folding.facts import Facts, singular
from leakspan.synthesis.folding.reading import Read, read
from leakspan.synthesis.folding.requests import UNKNOWN_REPEATS, Request, as_query
from leakspan.synthesis.folding.rewriter import Rewriter
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.frontend.lower import parse_formula
from leakspan.synthesis.frontend.source import Source, compiled, from_text
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.certificate import Certificate, digest
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.records.checker import check_gated
from leakspan.synthesis.records.sandbox import LISTED, isolated
from leakspan.synthesis.results import Step, Synthesis, Verdict
from leakspan.tables.schema import ColumnType, Schema

Prover = Callable[[Source, str, Differ], Synthesis]

_MECHANISMS = {"quantile": "exponential", "best": "exponential", "flip": "randomised response"}
_STEPS_PER_SENSITIVITY = 10**6
_PROTECTS = {
    Adjacency.ADD_REMOVE: "whether one person is in {names} at all.",
    Adjacency.SUBSTITUTE: "what one person's item in {names} holds.",
}


@dataclass(frozen=True)
class Terms:
    """What is asked of a function of records. A plan, which reads the table itself, is not `counted`.

    Otherwise the number of people is public under substitution, unless a person may have several rows.
    """

    private: tuple[str, ...]
    adjacency: Adjacency
    schema: Schema | None = None
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    keys: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    assume: Sequence[str] = ()
    delta: float | None = None
    counted: bool = True


def of_records(source: Source, terms: Terms, prove: Prover) -> Synthesis:
    found = read(source)
    function, columns = copy.copy(found.function), terms.schema.columns if terms.schema else {}
    names = syntax.Names({*syntax.mentioned(*found.bodies()), *found.helpers, *LISTED, function.name})
    facts = _facts(found, terms, names)
    person = terms.schema.person if terms.schema is not None and terms.counted else None
    if person and all(name in columns or singular(name) in columns for name in terms.private):
        raise InputError(
            f"The schema tells people apart by {person!r}, which {' and '.join(terms.private)} cannot show. "
            f"Take whole rows, or use a plan. If each person has one item, give {option('bounds')} or "
            f"{option('keys')} in place of the schema."
        )
    counted = terms.counted and terms.adjacency is Adjacency.SUBSTITUTE and person is None
    rewriter = Rewriter(facts, names, counted)
    function.body, requests = writing.pruned(rewriter.block(function.body), rewriter.requests)
    for request in (each for each in requests if UNKNOWN_REPEATS in each.repeats):
        raise Unsupported(
            request.at,
            "The budget is split between repeats, so their number must be known. Use a for loop over a list "
            "or a range.",
        )
    read_columns = _columns(requests, facts, terms.schema)
    paid = [request for request in requests if not request.is_free(counted)]
    mechanisms = [_MECHANISMS.get(request.method, "noise") for request in paid]
    steps = [
        Step(_line(each), _asked(each), mechanism, each.split(len(paid)))
        for each, mechanism in zip(paid, mechanisms, strict=True)
    ]
    decided = _decided(function, requests, facts, names, terms.adjacency, prove)
    if decided is None:
        calls = {
            each.name: (
                each.method,
                f"{terms.private[0]}.{each.method}({', '.join(each.arguments(facts, counted, len(paid)))})",
            )
            for each in requests
        }
        function.body = writing.with_calls(function.body, calls)
    else:
        function.body = syntax.build(f"answer = {decided[0]}\nreturn answer", function)
        steps = [dataclasses.replace(steps[0], mechanism="proved", split="1")]
    gate: dict[str, Any] = {
        "private": list(terms.private),
        "differ": "record",
        "adjacency": terms.adjacency.value,
    }
    gate |= ({"size": "public"} if counted else {}) | ({"person": person} if person else {})
    gate |= {"columns": read_columns} if read_columns and terms.counted else {}
    repeated = [step.split for step in steps if not step.split.isdigit()]
    gaussian = bool(terms.delta) and any(step.mechanism == "noise" and step.split != "1" for step in steps)
    protects = (
        _PROTECTS[terms.adjacency].format(names=" and ".join(terms.private))
        + " Their number is public." * counted
    )
    result = _written(source, found, function, gate, terms.assume, protects, gaussian, decided and decided[1])
    given, span = made_up.people(function, facts)
    for position, row in enumerate(given[terms.private[0]] if person else []):
        given[terms.private[0]][position] = {**(row if isinstance(row, dict) else {}), person: position}
    given |= made_up.arguments(function, terms.private, span) | ({"delta": terms.delta} if gaussian else {})
    chooses = all(step.mechanism == "proved" for step in steps) or all(each.method == "best" for each in paid)
    return dataclasses.replace(
        result,
        adjacency=terms.adjacency,
        steps=tuple(steps),
        grows_with=tuple(dict.fromkeys(repeated)),
        query=as_query(paid, facts),
        trial=worth.Trial(given, worth.MADE_UP_SIZE, chooses, gated=True),
    )


def of_figures(
    source: Source,
    private: str,
    differ: Differ,
    reach: Fraction | None,
    assume: Sequence[str],
    delta: float | None,
) -> Synthesis | None:
    """Selection, if the function only picks; else, if a δ is allowed, one draw on each figure."""
    found = read(source)
    picking = selection.with_selection(found.function, private)
    if picking is None and not delta:
        return None
    function = picking or selection.with_noise_first(found.function, private)
    step = Fraction(1) if reach is None else reach / _STEPS_PER_SENSITIVITY
    gaussian = picking is None and differ is not Differ.ONE
    gate = {"private": [private], "differ": differ.value, "sensitivity": str(reach or 1), "step": str(step)}
    moves = emit.NEIGHBOURS[differ].format(private=private, sensitivity=reach or 1)
    protects = f"a person who can change {moves}. Its length and keys are public."
    result = _written(source, found, function, gate, assume, protects, gaussian, None)
    counts = worth.ranked_counts(worth.MADE_UP_SIZE, int(reach or 1) or 1)
    has_keys = any(f"{private}.{method}" in result.original for method in ("get", "keys", "items", "values"))
    given = made_up.arguments(function, [private], (0, worth.MADE_UP_SIZE)) | (
        {"delta": delta} if gaussian else {}
    )
    given[private] = dict(enumerate(counts)) if has_keys else counts
    only = Step(
        source.function.body[-1].lineno,
        f"top({private})" if picking else private,
        "exponential" if picking else "noise",
        "1",
    )
    return dataclasses.replace(
        result, steps=(only,), trial=worth.Trial(given, len(counts), picking is not None, gated=True)
    )


def _facts(found: Read, terms: Terms, names: syntax.Names) -> Facts:
    parameters = [each.arg for each in syntax.parameters(found.function)]
    for name in (name for name in terms.private if name not in parameters):
        raise InputError(f"{found.function.name} has no parameter {name!r}. {suggestion(name, parameters)}")
    texts = [
        node.value
        for node in syntax.walk(*found.bodies())
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    attributes = [node.attr for node in syntax.walk(*found.bodies()) if isinstance(node, ast.Attribute)]
    known = list(
        dict.fromkeys([*terms.private, *map(singular, terms.private), *found.helpers, *texts, *attributes])
    )
    for name in (name for name in (*terms.bounds, *terms.keys) if name not in known):
        raise InputError(
            f"{found.function.name} reads no private parameter or column {name!r}. {suggestion(name, known)}"
        )
    columns = terms.schema.columns.items() if terms.schema else {}.items()
    bounds = {
        name: ends
        for name, column in columns
        if column.type is ColumnType.NUMBER and (ends := column.numeric_bounds)
    }
    keys = {name: column.values for name, column in columns if column.values}
    taken = {*syntax.mentioned(*found.bodies()), *found.helpers, *LISTED}
    items = {names.fresh("one_" * (singular(name) in taken) + singular(name)): name for name in terms.private}
    return Facts(found, items, {**bounds, **terms.bounds}, {**keys, **terms.keys})


def _columns(requests: Sequence[Request], facts: Facts, schema: Schema | None) -> list[str]:
    """The columns that are read from the first private parameter. A schema must know them."""
    first, found = next(iter(facts.items)), []
    for request in requests:
        for node in syntax.walk(*request.parts()):
            match node:
                case ast.Subscript(ast.Name(item), ast.Constant(str(name))) if item == first:
                    if schema is not None and name not in schema.columns:
                        raise Unsupported(
                            request.at,
                            f"The schema has no column {name!r}. {suggestion(name, schema.columns)}",
                        )
                    found.append(name)
    return list(dict.fromkeys(found))


def _decided(
    function: ast.FunctionDef,
    requests: Sequence[Request],
    facts: Facts,
    names: syntax.Names,
    adjacency: Adjacency,
    prove: Prover,
) -> tuple[str, Synthesis] | None:
    """The gate's call, and the proved function of counts, if that does better than noise on each count."""
    decision = deciding.decision(function, requests, facts, names)
    if decision is None:
        return None
    differ = Differ.MONOTONE if adjacency is Adjacency.ADD_REMOVE else Differ.ALL
    try:
        proved = prove(
            from_text(decision.text, "the function of counts", decision.name), decision.counts, differ
        )
    except (Undecided, Unsupported):
        return None
    return None if proved.grows_with_length or proved.grows_with else (decision.call, proved)


def _line(request: Request) -> int:
    return getattr(request.at, "lineno", 1)


def _asked(request: Request) -> str:
    stream = request.fold.stream
    value = "" if request.wanted == {"count"} else ast.unparse(stream.value)
    key, tests = (
        f" by {ast.unparse(stream.key)}" if stream.key else "",
        f" if {trees.tidy(trees.every(stream.tests))}" * bool(stream.tests),
    )
    return f"{', '.join(sorted(request.wanted))}({value}){key}{tests}"


def _written(
    source: Source,
    found: Read,
    function: ast.FunctionDef,
    gate: Mapping[str, Any],
    assume: Sequence[str],
    protects: str,
    gaussian: bool,
    decision: Synthesis | None,
) -> Synthesis:
    """The module and its certificate, which the checker has accepted."""
    public = [each.arg for each in syntax.parameters(function) if each.arg not in gate["private"]]
    conditions = [ast.unparse(parse_formula(each, public)) for each in assume]
    checks = [f"if not ({each}): raise ValueError({f'The function needs {each}.'!r})" for each in conditions]
    function.body = [*syntax.build("\n".join(checks), function), *function.body]
    text = writing.module_text(
        found,
        function,
        gate,
        docstring=emit.docstring(source.function),
        protects=protects,
        delta=gaussian,
        decision=(decision.name, decision.source) if decision else None,
    )
    certificate = Certificate(
        function=function.name,
        source_sha256=digest(text),
        private=",".join(gate["private"]),
        differ=Differ(gate["differ"]),
        sensitivity=gate.get("sensitivity", "1"),
        assume=(),
        claim="epsilon",
        bounds=(),
        charges=(),
        proofs=(),
        gate=dict(gate),
        decision=decision.certificate if decision else None,
    )
    check_gated(certificate, text, Effort())
    isolated(inspect.unwrap(compiled(text, function.name)))
    return Synthesis(
        Verdict.PROVED,
        function.name,
        certificate.private,
        certificate.differ,
        Fraction(certificate.sensitivity),
        original=textwrap.dedent(ast.get_source_segment(source.text, source.function, padded=True) or ""),
        source=text,
        noise=decision.noise if decision else (),
        assumptions=(*conditions, *(decision.assumptions if decision else ())),
        certificate=certificate,
        public=tuple(public),
        gaussian=gaussian,
    )
