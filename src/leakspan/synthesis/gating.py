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
from leakspan.mechanisms.bounding import Bounding
from leakspan.synthesis import worth
from leakspan.synthesis.compiling import emit
from leakspan.synthesis.errors import Undecided, Unsupported
from leakspan.synthesis.folding import deciding, guarding, made_up, selection, trees, writing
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

Prover = Callable[[Source, str, Differ, Sequence[str], Fraction | None], Synthesis]

_MECHANISMS = {
    "quantile": "exponential",
    "best": "exponential",
    "flip": "randomised response",
    "decide": "proved",
}
_STEPS_PER_SENSITIVITY = 10**6
# A function of sums is proved for this move. The gate divides ε by how many of them one person makes.
_SMALL_MOVE = Fraction(1, 10**6)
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
    limits: Bounding = field(default_factory=Bounding)


def of_records(source: Source, terms: Terms, prove: Prover) -> Synthesis:
    found = read(source)
    function, columns = copy.copy(found.function), terms.schema.columns if terms.schema else {}
    names = _names(found)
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
    decided = _decided(function, requests, facts, names, terms.adjacency, prove)
    if decided is not None:
        function.body = decided[0].body
        requests = [decided[0].request if each.name == decided[0].request.name else each for each in requests]
    paid = [request for request in requests if not request.is_free(counted)]
    calls, steps = {}, []
    for each in requests:
        method, arguments = each.method, each.arguments(facts, counted, len(paid))
        if decided and each is decided[0].request:
            method, arguments = (
                "decide",
                [*each.arguments(facts, False, len(paid)), f"arguments={decided[0].arguments}"],
            )
        calls[each.name] = method, f"{terms.private[0]}.{method}({', '.join(arguments)})"
        if not each.is_free(counted):
            steps.append(
                Step(_line(each), _asked(each), _MECHANISMS.get(method, "noise"), each.split(len(paid)))
            )
    function.body = writing.with_calls(function.body, calls)
    gate: dict[str, Any] = {
        "private": list(terms.private),
        "differ": "record",
        "adjacency": terms.adjacency.value,
    }
    gate |= ({"size": "public"} if counted else {}) | ({"person": person} if person else {})
    gate |= stated_limits(terms.limits)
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


def stated_limits(limits: Bounding) -> dict[str, int]:
    """The gate's arguments for these limits."""
    both = {"max_groups": limits.max_groups, "max_rows": limits.max_rows}
    return {name: most for name, most in both.items() if most != 1}


def of_figures(
    source: Source,
    private: str,
    differ: Differ,
    reach: Fraction | None,
    assume: Sequence[str],
    delta: float | None,
    prove: Prover,
) -> Synthesis | None:
    """A winner's lead, moving sums or a selection, if the function reads no more; else, with a δ, all."""
    found, proved = read(source), None
    windows = _windows(found, private)
    if selection.shows_only_lead(found.function, private):
        function, asks, mechanism = selection.on_answer(found.function, private, "lead"), "lead", "noise"
    elif windows and (decided := _with_proof(windows, differ is not Differ.ALL, _SMALL_MOVE, prove)):
        function, asks, mechanism = _on_windows(found.function, private, windows), "windows", "proved"
        proved = dataclasses.replace(decided[1], noise=())
    elif picking := selection.with_selection(found.function, private):
        function, asks, mechanism = picking, "top", "exponential"
    elif delta:
        function, asks, mechanism = selection.on_answer(found.function, private, "noisy"), "", "noise"
    else:
        return None
    step = Fraction(1) if reach is None else reach / _STEPS_PER_SENSITIVITY
    gaussian = not asks and differ is not Differ.ONE
    gate = {"private": [private], "differ": differ.value, "sensitivity": str(reach or 1), "step": str(step)}
    moves = emit.NEIGHBOURS[differ].format(private=private, sensitivity=reach or 1)
    protects = f"a person who can change {moves}. Its length and keys are public."
    result = _written(source, found, function, gate, assume, protects, gaussian, proved)
    counts = worth.ranked_counts(worth.MADE_UP_SIZE, int(reach or 1) or 1)
    has_keys = any(f"{private}.{method}" in result.original for method in ("get", "keys", "items", "values"))
    given = made_up.arguments(function, [private], (0, worth.MADE_UP_SIZE)) | (
        {"delta": delta} if gaussian else {}
    )
    given[private] = dict(enumerate(counts)) if has_keys else counts
    only = Step(source.function.body[-1].lineno, f"{asks}({private})" if asks else private, mechanism, "1")
    trial = worth.Trial(given, len(counts), mechanism != "noise", gated=True)
    return dataclasses.replace(result, steps=(only,), trial=trial)


def suits_gate(source: Source, private: str) -> bool:
    """Whether the function has a shape that the prover alone does slowly and badly."""
    try:
        found = read(source)
    except Unsupported:
        return False
    return selection.shows_only_lead(found.function, private) or _windows(found, private) is not None


def _windows(found: Read, private: str) -> deciding.Decision | None:
    return deciding.over_windows(found, private, _names(found))


def _on_windows(function: ast.FunctionDef, private: str, decision: deciding.Decision) -> ast.FunctionDef:
    request, result = decision.request, copy.copy(function)
    among = trees.text(request.among or function)
    windows = f"[{trees.text(request.fold.stream.value)} for {request.candidate} in {among}]"
    call = f"{private}.decide(windows={windows}, arguments={decision.arguments})"
    result.body = writing.with_calls(decision.body, {request.name: ("decide", call)})
    return syntax.substituted(result, {f"_{private}": trees.parsed(private)})


def _names(found: Read) -> syntax.Names:
    return syntax.Names({*syntax.mentioned(*found.bodies()), *found.helpers, *LISTED, found.function.name})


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
    dates = {name: column.bounds or () for name, column in columns if column.type is ColumnType.DATE}
    return Facts(found, items, {**bounds, **terms.bounds}, {**keys, **terms.keys}, dates)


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
) -> tuple[deciding.Decision, Synthesis] | None:
    """A function of sums and its private version, if that does better than noise on each sum."""
    decision = deciding.decision(function, requests, facts.read, names)
    if decision is None:
        return None
    request = decision.request
    is_count = request.method == "count"
    low = "0" if is_count else facts.interval(request.fold.stream.value, request.at)[0]
    one_way = adjacency is Adjacency.ADD_REMOVE and "-" not in low
    return _with_proof(decision, one_way, None if is_count else _SMALL_MOVE, prove)


def _with_proof(
    decision: deciding.Decision, one_way: bool, move: Fraction | None, prove: Prover
) -> tuple[deciding.Decision, Synthesis] | None:
    source = from_text(decision.text, "the function of sums", decision.name)
    try:
        proved = prove(source, decision.sums, Differ.MONOTONE if one_way else Differ.ALL, (), move)
    except (Undecided, InputError):
        return None
    is_poor = proved.grows_with_length or proved.grows_with or any(draw.count for draw in proved.noise)
    return None if is_poor else (decision, proved)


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
    guard = syntax.Names({*syntax.mentioned(function), *found.helpers, *found.constants}).fresh("or_nan")
    body = guarding.guarded(function, gate["private"], found.helpers, guard)
    function.body = [*syntax.build("\n".join(checks), function), *body]
    (helper,) = ast.parse(guarding.HELPER.format(name=guard)).body
    assert isinstance(helper, ast.FunctionDef)
    found = dataclasses.replace(found, helpers={**found.helpers, guard: helper})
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
