"""The prover's formulas and the refuter's tables against Python itself."""

import ast
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.bench_synthesis import EXAMPLES
from leakspan.core.functions import load_function
from leakspan.synthesis.errors import Undecided, Unsupported
from leakspan.synthesis.frontend.lower import load
from leakspan.synthesis.frontend.lower_expressions import Expressions, Scope
from leakspan.synthesis.frontend.source import from_text
from leakspan.synthesis.proof.program import Kind
from leakspan.synthesis.proof.terms import Node
from leakspan.synthesis.proof.values import Run
from leakspan.synthesis.proof.world import Direction, Inputs
from leakspan.synthesis.refuting.distribution import RAISES
from tests.synthesis.oracles import by_running, calculator, outcome
from tests.synthesis.random_programs import random_program

_FORMS = [
    *(f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "//", "%", "<", "<=", "==", "!=", "and", "or")),
    *("min({}, {})", "max({}, {})", "abs({})", "(not {})", "(-{})", "int({})", "({} is None)"),
    *("({} if {} else {})", "({} < {} <= {})"),
]
_LEAVES = ["0", "1", "-3", "2", "True", "False", "None", "0.0", "1.5", "float('inf')", "-float('inf')"]
expressions = st.recursive(
    st.sampled_from(_LEAVES),
    lambda inner: st.builds(str.format, st.sampled_from(_FORMS), inner, inner, inner),
    max_leaves=8,
)


@settings(max_examples=400)
@given(expressions)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_whatever_the_prover_takes_as_known_is_what_python_computes(text):
    lowered = Expressions(Scope(set(), set(), set(), None, exact=False)).value(
        ast.parse(text, mode="eval").body
    )
    inputs = Inputs(load(from_text("def f(q): pass", "f.py", "f"), "q"), Direction.ANY, {})
    run = Run(inputs, {}, False, {})
    value, expected = run.value(lowered), outcome(lambda: eval(text))
    happened = [event for event in run.events if event.when is not False]
    if happened:
        assert expected == RAISES or not (happened[0].fails and happened[0].when is True)
    elif not isinstance(value.number, Node) and not isinstance(value.kind, Node):
        shown = {
            Kind.NUMBER: int(value.number),
            Kind.BOOL: bool(value.number),
            Kind.FLOAT: float(value.number),
            Kind.NONE: None,
            Kind.LOWEST: -math.inf,
            Kind.HIGHEST: math.inf,
        }
        assert repr(shown[value.kind]) == expected


ITERABLES = [
    "q[a:b]", "q[a:]", "q[:b]", "q[1:]", "q[-2:]", "reversed(q[a:b])", "range(a, b)", "range(b, a, -2)",
    "reversed(range(a, b))",
]  # fmt: skip
PAIRED = ["enumerate(q[a:], b)", "enumerate(reversed(q))", "zip(q, q[a:])", "zip(range(a, b), q[1:])"]


@pytest.mark.parametrize("iterable", [*ITERABLES, *PAIRED])
def test_a_for_loop_visits_what_python_visits(iterable, written):
    item = "(x, y)" if iterable in PAIRED else "x"
    reference = written(f"def f(q: list, a, b):\n    return [{item} for {item} in {iterable}], q[a]")
    function, calculate = load_function(reference), calculator(reference).distribution
    for a in (-9, -2, 0, 1, 3):
        for b in (-9, -1, 0, 2, 9):
            arguments = {"q": [5, 6, 7, 8], "a": a, "b": b}
            assert calculate(arguments).probabilities == {outcome(function, **arguments): 1.0}


EXTREMES = [
    "return max(enumerate(q), key=lambda pair: pair[1])[0]",
    "return min(range(len(q)), key=q.__getitem__)",
    "i, x = min(enumerate(q), key=lambda pair: pair[1])\n    return x, i",
]


@pytest.mark.parametrize("body", EXTREMES)
def test_each_way_to_ask_for_the_place_of_an_extreme_gives_pythons_answer(body, written):
    reference = written(f"def f(q):\n    {body}\n")
    function, calculate = load_function(reference), calculator(reference).distribution
    for q in ([], [4], [2, 7, 7, 2], [5, 1, 9]):
        assert calculate({"q": q}).probabilities == {outcome(function, q): 1.0}


@pytest.mark.slow
def test_a_random_program_is_refused_or_lowered_to_what_python_computes(written):
    results = []
    for seed in range(400):
        text, draw = random_program(seed), random.Random(seed).randint
        reference = written(text)
        try:
            function, calculate = load_function(reference), calculator(reference).distribution
        except (Unsupported, Undecided):
            continue
        for _ in range(3):
            arguments = {name: [draw(-1, 3) for _ in range(draw(1, 3))] for name in "qw"} | {"N": draw(0, 2)}
            results.append(outcome(function, **arguments))
            assert calculate(arguments).probabilities == {results[-1]: 1.0}, (text, arguments)
    assert sum(result != RAISES for result in results) > 500


def test_the_refuter_keeps_the_two_zeros_apart(written):
    reference = written("def f(q, epsilon):\n    return round((q[0] + laplace(1 / epsilon)) / 100, 1)")
    arguments = {"q": [0], "epsilon": 1.0}
    expected = by_running(load_function(reference), arguments, reach=8)
    computed = calculator(reference).distribution(arguments).probabilities
    assert all(computed[zero] == pytest.approx(expected[zero]) for zero in ("0.0", "-0.0"))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("bad_gap_svt", {"q": [0, 1], "T": 0, "N": 1, "epsilon": 8.0}),
        ("raw_best", {"q": [0, 1, -1], "epsilon": 4.0}),
        ("underpaid_smart_sum", {"q": [1, 0], "M": 2, "epsilon": 2.0}),
        ("filtered_release", {"q": [1, 0, 2], "epsilon": 2.0}),
    ],
)
def test_computed_distributions_match_running_the_function_on_all_likely_noise(name, arguments):
    reference = f"{EXAMPLES}/mechanisms/{name}.py:{name}"
    expected = by_running(load_function(reference), arguments, reach=8)
    computed = calculator(reference).distribution(arguments)
    assert sum(computed.probabilities.values()) + computed.lost == pytest.approx(1, abs=1e-12)
    assert computed.lost < 1e-8
    for output in {*expected, *computed.probabilities}:
        assert computed.probabilities.get(output, 0) == pytest.approx(expected[output], abs=1e-7)
