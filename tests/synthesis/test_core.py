"""What runs is printed from the core that was proved, whatever the front end made of the user's text."""

import ast
import dataclasses
import json
import random
from pathlib import Path

import pytest

import leakspan.synthesis
from benchmarks.bench_synthesis import EXAMPLES
from leakspan import InputError, PrivacyError
from leakspan.audit import probe
from leakspan.core.functions import load_function
from leakspan.synthesis import Differ, Verdict, check_certificate, synthesise, verify
from leakspan.synthesis.certificates import matches_draft
from leakspan.synthesis.errors import Undecided, Unsupported
from leakspan.synthesis.frontend import lower, lower_expressions, sequences
from leakspan.synthesis.frontend.source import find_source
from leakspan.synthesis.proof import module
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.certificate import digest
from tests.synthesis.oracles import outcome
from tests.synthesis.random_programs import random_program
from tests.synthesis.test_semantics import ITERABLES, PAIRED


def printed_function(reference):
    """The printed core without its gate, so that it can be set against Python on any integers."""
    source = find_source(reference)
    function, _ = module.printed(lower.load(source, "q"), Differ.ALL)
    function.decorator_list, function.args = [], source.function.args
    namespace = {}
    exec(f"import math\n{ast.unparse(function)}", namespace)
    return namespace["f"]


def test_a_random_program_is_printed_as_what_python_computes(written):
    compared = 0
    for seed in range(300):
        text, draw = random_program(seed), random.Random(seed).randint
        reference = written(text)
        try:
            lower.load(find_source(reference), "q")
        except (Unsupported, Undecided):
            continue
        plain, printed = load_function(reference), printed_function(reference)
        for _ in range(6):
            arguments = {name: [draw(-1, 3) for _ in range(draw(0, 3))] for name in "qw"} | {"N": draw(0, 2)}
            assert outcome(printed, **arguments) == outcome(plain, **arguments), (text, arguments)
            compared += 1
    assert compared > 900


@pytest.mark.parametrize("iterable", [*ITERABLES, *PAIRED, "zip(q, q)", "enumerate(q)"])
def test_a_printed_loop_visits_what_python_visits(iterable, written):
    item = "x" if iterable in ITERABLES else "(x, y)"
    loop = f"for {item} in {iterable}:\n        if x == 6:\n            continue\n        yield {item}"
    reference = written(f"def f(q: list, a: int, b: int):\n    {loop}")
    plain, printed = load_function(reference), printed_function(reference)
    for a in (-9, -2, 0, 1, 3):
        for b in (-9, -1, 0, 2, 9):
            assert outcome(printed, [5, 6, 7, 8], a, b) == outcome(plain, [5, 6, 7, 8], a, b)


def reads_minus_as_plus(monkeypatch):
    monkeypatch.setitem(lower_expressions._OPERATORS, ast.Sub, "+")


def forgets_else(monkeypatch):
    statement = lower._Lowering._statement

    def without_else(self, node):
        return statement(self, ast.If(node.test, node.body, []) if isinstance(node, ast.If) else node)

    monkeypatch.setattr(lower._Lowering, "_statement", without_else)


def takes_every_read_for_in_range(monkeypatch):
    monkeypatch.setattr(
        lower_expressions, "Item", lambda name, index, in_range=True: ir.Item(name, index, True)
    )


def takes_a_changed_parameter_for_the_one_given(monkeypatch):
    inlined = lower._Lowering._inlined
    monkeypatch.setattr(
        lower._Lowering, "_inlined", lambda self, e: e if isinstance(e, ir.Name) else inlined(self, e)
    )


def takes_any_loop_to_make_its_end_positive(monkeypatch):
    monkeypatch.setattr(sequences.Sequences, "positive_during", lambda self, run: ir.Const(0))


def invents_a_precondition(monkeypatch):
    lowered = lower.lower

    def with_precondition(*arguments, **named):
        claimed = ir.Compare(">=", (ir.Name("N"), ir.Const(100)), 0)
        return dataclasses.replace(lowered(*arguments, **named), preconditions=(claimed,))

    monkeypatch.setattr(lower, "lower", with_precondition)


PLANTED = {
    reads_minus_as_plus: "return q[0] + laplace((101 - 100) / (201 * epsilon))",
    forgets_else: "if N > 5:\n        y = 0\n    else:\n        return q[0]\n    return 0",
    takes_every_read_for_in_range: "return q[-2] + q[0] + laplace(1 / epsilon)",
    takes_a_changed_parameter_for_the_one_given: "N = N / 100\n    return q[0] + laplace(N / epsilon)",
    takes_any_loop_to_make_its_end_positive: "for x in q:\n        return x + laplace(0.01 / epsilon)",
    invents_a_precondition: "return q[0] + laplace(N / (100 * epsilon))",
}


@pytest.mark.parametrize("plant", PLANTED, ids=lambda plant: plant.__name__)
def test_a_bug_in_the_front_end_gives_a_wrong_answer_or_none_and_never_a_leak(plant, written, monkeypatch):
    reference = written(f"def f(q, N: int, epsilon):\n    {PLANTED[plant]}\n")
    plant(monkeypatch)
    result = verify(reference, private="q", differ="one", assume="N >= 1")

    def floor(function):
        # A private function passes its claim on at most 1 % of seeds.
        pairs = [([0, 0], [1, 0])]
        return probe(function, epsilon=1, pairs=pairs, arguments={"N": 1}, calls=6_000, seed=1).strict_bound

    assert floor(load_function(reference)) > 1.3
    if plant is invents_a_precondition:
        assert (result.verdict, "precondition is not checked" in result.reason) == (Verdict.UNKNOWN, True)
    elif plant is takes_any_loop_to_make_its_end_positive:
        with pytest.raises(InputError, match="needs 0 > 0"):
            result.function([0, 0], 1, 1)
    else:
        assert floor(result.function) <= 1


@pytest.fixture(scope="module")
def sealed():
    return synthesise(f"{EXAMPLES}/algorithms/gap_svt.py:gap_svt", private="q", differ="all", sensitivity=1)


def check(folder, certificate, text):
    (folder / "f.py").write_text(text, encoding="utf-8")
    (folder / "f.json").write_text(json.dumps({"kind": "certificate", "format": 2, **certificate}))
    return check_certificate(folder / "f.json", folder / "f.py")


def test_a_stored_core_is_checked_with_no_front_end(sealed, tmp_path, monkeypatch):
    assert matches_draft(sealed.certificate)
    assert not matches_draft(
        sealed.certificate.model_copy(update={"draft": sealed.source.replace(">=", ">")})
    )
    monkeypatch.delattr(lower, "lower")
    assert check(tmp_path, sealed.certificate.model_dump(mode="json"), sealed.source) == sealed.certificate


def test_the_draft_is_the_text_that_format_1_paid_for(sealed):
    assert sealed.certificate.draft == (Path(__file__).parent / "format_1" / "gap_svt.txt").read_text("utf-8")


EDITS = [
    ("noisy_x - noisy_T", "noisy_x"),
    ("from leakspan import InputError, laplace", "from leakspan import InputError\nfrom math import laplace"),
    ("from leakspan import InputError, laplace", "from leakspan import InputError, budget_left as laplace"),
    ("from leakspan import InputError, laplace", "from leakspan import InputError, laplace\nlaplace = abs"),
    ("(q, T, N, *", "(q, T, N, laplace=abs, *"),
    ("(q, T, N, *", "(q, T, N=exec('1'), *"),
    ("(q, T, N, *", "(q, T: exec('1'), N, *"),
    ('sensitivity="1"', 'sensitivity="1/2"'),
    ("    return out\n", "    return out\n\n\ngap_svt = print\n"),
]


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_a_file_that_is_not_the_printed_core_is_rejected(old, new, sealed, tmp_path):
    assert old in sealed.source
    text = sealed.source.replace(old, new)
    with pytest.raises(PrivacyError, match="does not prove"):
        check(tmp_path, sealed.certificate.model_dump(mode="json") | {"source_sha256": digest(text)}, text)


@pytest.mark.parametrize(("key", "value"), [("claim", "epsilon / 2"), ("differ", "one"), ("private", "T")])
def test_the_stated_terms_are_those_of_the_core(key, value, sealed, tmp_path):
    with pytest.raises(PrivacyError, match="does not prove"):
        check(tmp_path, sealed.certificate.model_dump(mode="json") | {key: value}, sealed.source)


ZERO, END = ir.Const(0), ir.Stop(0, (ir.Const(0),))
FIRST = ir.Item("q", ZERO, True)
LIES = {
    "the data is read as a variable that was never set": (ir.Stop(0, (ir.Name("q"),)),),
    "a global is read as a variable": (ir.Stop(0, (ir.Name("laplace"),)),),
    "a value that would fail is not printed": (ir.Stop(0, (FIRST, ir.Name("N"))),),
    "two names are one to Python": (ir.Assign(("ﬁ", "fi"), (FIRST, ZERO)), END),
    "a name is code": (ir.Assign(("print(q); x",), (ZERO,)), END),
    "a variable hides a builtin": (ir.Assign(("abs",), (ir.Apply("abs", (ZERO,)),)), END),
    "a function is unknown": (ir.Stop(0, (ir.Apply("print", (FIRST,)),)),),
    "a list grows and its length does not": (
        ir.NewList("a"), ir.Assign(("len(a)",), (ZERO,)), ir.Emit("a", 0, (ZERO,)), END
    ),
    "the run has no end": (ir.Assign(("x",), (ZERO,)),),
    "a scale reads the data": (ir.Draw("z", FIRST, 0, 0, 1), END),
    "a draw is numbered wrongly": (ir.Draw("z", ir.Const(1), 1, 0, 1), END),
}  # fmt: skip


@pytest.mark.parametrize("lie", LIES)
def test_a_core_that_python_would_read_otherwise_is_not_printed(lie, written):
    honest = lower.load(find_source(written("def f(q: list, N: int, epsilon):\n    return 0")), "q")
    module.printed(honest, Differ.ALL)
    with pytest.raises(Undecided, match="malformed"):
        module.printed(dataclasses.replace(honest, body=LIES[lie]), Differ.ALL)


def test_verify_writes_the_function_that_it_proved(cli, tmp_path):
    out, proof = tmp_path / "proved.py", tmp_path / "proof.json"
    flags = ("--private", "q", "--differ", "all", "--assume", "N>=1", "--out", out, "--certificate", proof)
    assert cli("verify", f"{EXAMPLES}/mechanisms/sparse_vector.py:sparse_vector", *flags).status == 0
    assert check_certificate(proof, out).assume == ("N >= 1",)
    function = load_function(f"{out}:sparse_vector")
    assert function([-900, 900, 900], 0, 1, 1.0) == [False, True]
    for data, cut_off in (([0.5], 1), (["HIV"], 1), ([1], 0)):
        with pytest.raises(InputError):
            function(data, 0, cut_off, 1.0)


def test_the_trusted_base_stays_within_the_size_that_the_manual_gives():
    root = Path(leakspan.synthesis.__file__).parent
    files = [*root.glob("proof/*.py"), root / "runtime.py", root / "inputs.py"]
    assert sum(len(file.read_text("utf-8").splitlines()) for file in files) <= 2_880
