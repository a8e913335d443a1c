import dataclasses

import pytest

from leakspan.audit.probing.attack import probe, witness_bound
from leakspan.audit.probing.events import AmongOutputs, AmongPatterns, Comparison, Feature, Measure
from leakspan.core.stored import dumps
from leakspan.report.views.algorithms.probe import probe_view

SOURCE = """
from leakspan import laplace

def total(q, label, epsilon):
    print("chatter")
    return label, sum(q) + laplace(1 / epsilon)
"""


@pytest.fixture
def run(cli, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    fixed = ("--private", "q", "--epsilon", 1, "--calls", 6000, "--seed", 1, "--arg", "label=<b>x</b>")
    return lambda *flags: cli("probe", f"{tmp_path}/mine.py:total", *fixed, *flags)


def test_a_refutation_exits_1_with_a_witness_that_can_be_recomputed(run):
    outcome = run("--differ", "all", "--json")
    witness = outcome.json["witness"]
    assert (outcome.status, outcome.json["refuted"]) == (1, True)
    assert outcome.json["strict_bound"] == witness_bound(*witness["counts"], witness["trials"], 0, 0.99) > 1
    assert abs(sum(witness["inputs"][0]) - sum(witness["inputs"][1])) > 1
    assert "Running your code" in outcome.err


def test_surviving_is_not_called_a_proof(run):
    outcome = run("--differ", "one")
    assert outcome.status == 0
    assert "This is no proof" in outcome.out
    assert run("--differ", "one", "--json").json["witness"] is None


def test_the_page_keeps_an_argument_as_text(run, tmp_path):
    run("--differ", "all", "--lang", "fr", "--report", tmp_path / "probe.html")
    page = (tmp_path / "probe.html").read_text()
    assert "Réfuté" in page
    assert "<b>x" not in page


@pytest.mark.parametrize("flags", [("--arg", "x"), ("--arg", "label=2"), ("--bounds", "3"), ("--calls", 1)])
def test_bad_flags_exit_2(run, flags):
    outcome = run("--differ", "one", *flags)
    assert outcome.status == 2
    assert flags[0].lstrip("-") in outcome.err


def test_every_condition_has_its_own_words():
    result = probe(lambda q: 0, epsilon=1, pairs=[(object(), object())], calls=100)
    conditions = [Comparison(Feature(measure, 0, "True", (1.0, -0.5)), 2.5, True) for measure in Measure]
    conditions += [
        AmongPatterns((("[", "False", "<int>", "]"),) * 9),
        AmongOutputs(((("<float>",), (0.5,)),)),
    ]
    sentences = set()
    for condition in conditions:
        witness = dataclasses.replace(result.witness, event=(condition,))
        view = probe_view(dataclasses.replace(result, witness=witness))
        assert dumps(view.json)
        sentences.add(view.json["test"]["event"])
    assert len(sentences) == len(conditions)
    assert "the output is 0.5" in sentences
