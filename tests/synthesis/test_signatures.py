"""A proof is about integers, so a function that is meant for other values gets none."""

import ast
import shutil
from pathlib import Path

import pytest

from leakspan import PrivacyError
from leakspan.core.errors import InputError
from leakspan.synthesis import Verdict, check_certificate, synthesise, verify
from tests.synthesis.oracles import proof

CASES = Path(__file__).parent / "cases"
ASSUMED = {"multiplier": ("noise_multiplier > 0",), "share": ("0 < fraction <= 1",)}
DIFFER = {"all": "all", "one": "one", "mono": "monotone"}
NOISY_SUM = "    return sum(q) + laplace(1 / epsilon)\n"


def functions(case):
    module = ast.parse((CASES / f"{case}.txt").read_text())
    return {node.name: node.args.args[0].arg for node in module.body if isinstance(node, ast.FunctionDef)}


def reference(case, name, folder):
    return f"{shutil.copy(CASES / f'{case}.txt', folder / f'{case}.py')}:{name}"


@pytest.mark.parametrize(("name", "private"), functions("wrongly_proved").items())
@pytest.mark.slow
def test_a_function_that_leaks_on_the_values_it_asks_for_is_not_proved(name, private, tmp_path):
    function = reference("wrongly_proved", name, tmp_path)
    result = verify(function, private=private, differ="one", assume=ASSUMED.get(name, ()))
    assert result.verdict is Verdict.UNKNOWN
    assert any(cause in result.reason for cause in ("is annotated", "is compared with", "may be a fraction"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in functions("never_prove") if name.split("_")[-1] in DIFFER])
def test_a_function_that_leaks_on_integers_is_not_proved(name, tmp_path):
    try:
        found = proof(reference("never_prove", name, tmp_path), DIFFER[name.split("_")[-1]])
    except InputError:
        found = None
    assert found is None


@pytest.mark.parametrize(
    "start",
    [
        "def f(q: list[int], epsilon):",
        "def f(q: list, epsilon: float):",
        "def f(q: 'tuple[int, ...]', epsilon):",
        "from collections.abc import Sequence\ndef f(q: Sequence[int], epsilon):",
        "import typing\nCounts = typing.List[int]\ndef f(q: Counts, epsilon):",
        "def f(q, epsilon):\n    b = None\n    for _ in q:\n        if b is None:\n            b = 1",
    ],
)
def test_known_annotations_and_the_functions_own_sentinels_are_proved(start, written):
    assert proof(written(f"{start}\n{NOISY_SUM}"), "one") is not None


@pytest.mark.parametrize(
    "start",
    [
        "def f(q: list[bool], epsilon):",
        "def f(q: tuple[int, float], epsilon):",
        "from numpy import int64 as int\ndef f(q: list[int], epsilon):",
        "from numpy.typing import NDArray as List\ndef f(q: List[int], epsilon):",
        "def f(q, epsilon):\n    if epsilon is None:\n        return sum(q)",
        "def f(q, cap, epsilon):\n    if abs(cap) >= float('inf'):\n        return sum(q)",
        "def f(q, cap, epsilon):\n    if cap == None:\n        return sum(q)\n    cap = None\n    y = cap",
        "def f(q, epsilon):\n    rare = 'HIV'\n    for x in q:\n        if rare == x:\n            return 0",
    ],
)
def test_other_annotations_and_comparisons_with_a_fixed_outcome_are_not(start, written):
    assert proof(written(f"{start}\n{NOISY_SUM}"), "one") is None


def test_a_multiplier_that_is_said_to_be_whole_is_at_least_one(written):
    function = written("def f(q, m: int, epsilon):\n    return sum(q) + laplace(m / epsilon)\n")
    assert proof(function, "one", assume=("m > 0",)) is not None


@pytest.mark.parametrize(
    "body",
    [
        "return max(q) == 'HIV'",
        "last = 0\n    for d in q:\n        last = d\n    return last == 'HIV'",
        "last = None\n    for d in q:\n        last = d\n    return last == 'HIV'",
        "return sum(1 for d in q if d == ('HIV' if epsilon > 0 else 0))",
        "return sum(1 for d in q if d != d)",
        "return sum(1 for d in q if d + 0 == float('inf'))",
    ],
)
def test_a_test_for_what_is_no_number_is_found_behind_other_steps(body, written):
    result = verify(written(f"def f(q, epsilon):\n    {body}\n"), private="q", differ="one")
    assert (result.verdict, "is compared with" in result.reason) == (Verdict.UNKNOWN, True)


def test_no_private_version_is_made_of_a_function_of_text(written):
    result = synthesise(
        written("def f(q):\n    return sum(1 for d in q if d == 'HIV')\n"), private="q", differ="one"
    )
    assert (result.verdict, "compared with text" in result.reason) == (Verdict.UNKNOWN, True)


def test_the_certificate_states_the_types_and_is_held_to_them(written):
    function = written(f"def f(q, epsilon):\n{NOISY_SUM}")
    certificate = proof(function, "one")
    assert certificate.takes == {"q": "list of whole numbers"}
    with pytest.raises(PrivacyError, match="other types"):
        check_certificate(
            certificate.model_copy(update={"takes": {"q": "list of numbers"}}), function.rpartition(":")[0]
        )


def test_a_second_private_list_is_refused_and_a_public_one_is_named(cli, written, tmp_path):
    function = written("def f(patients, incomes):\n    return sum(patients), sum(incomes)\n")
    command = ("synthesise", function, "--differ", "one", "--out", tmp_path / "f.py", "--private", "incomes")
    refused = cli(*command, "--private", "patients")
    assert (refused.status, "--private takes one name" in refused.err) == (2, True)
    assert cli(*command, "--json").json["public"] == ["patients"]
    assert "patients, len(incomes)" in cli(*command, "--force").out
