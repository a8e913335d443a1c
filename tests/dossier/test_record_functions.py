import json
from dataclasses import replace
from types import SimpleNamespace

import polars as pl
import pytest

from leakspan import InputError
from leakspan.dossier import check, run
from leakspan.dossier.kinds.algorithms import records, release
from leakspan.dossier.manifest import seal
from leakspan.ledger import open_ledger
from leakspan.ledger.costs import Cost
from leakspan.synthesis import worth
from leakspan.synthesis.folding import made_up
from leakspan.synthesis.synthesiser import as_written
from tests.dossier.parts import BUDGET

FUNCTIONS = """
def mean_by_sex(df):
    return df.groupby("sex")["income"].mean()


def earners(amounts, least):
    return sum(1 for amount in amounts if amount >= least)
"""
PARTS = """
[algorithms.means]
function = "functions.py:mean_by_sex"
private = "df"
epsilon = 2
probe_calls = 1000

[algorithms.earners]
function = "functions.py:earners"
private = "amounts"
columns = { amounts = "income" }
arguments = { least = 30000 }
epsilon = 1
probe_calls = 1000
"""


@pytest.mark.slow
def test_a_plan_runs_functions_of_records_pays_once_and_checks(plan):
    file = plan(BUDGET + 'ledger = "budget.db"', PARTS)
    (file.parent / "functions.py").write_text(FUNCTIONS)
    outputs = []
    for name in ("first", "again"):
        run(file, out=file.parent / name)
        check(file.parent / name)
        outputs.append(
            {
                path.parent.name: json.loads(path.read_text())["output"]
                for path in (file.parent / name).rglob("output.json")
            }
        )
    assert outputs[0] == outputs[1]
    assert len(open_ledger(file.parent / "budget.db").statement().paid) == 2
    incomes = pl.read_csv(file.parent / "applicants.csv")["income"]
    assert outputs[0]["earners"] == pytest.approx((incomes >= 30000).sum(), abs=25)
    assert len(outputs[0]["means"]) == 2
    assert json.loads(next((file.parent / "first").rglob("findings.json")).read_text())["format"] == 2

    file = plan(BUDGET + 'ledger = "budget.db"', PARTS.replace("least =", "lest ="))
    with pytest.raises(InputError, match="Did you mean 'least'"):
        run(file, out=file.parent / "wrong")


def test_the_order_of_a_plan_s_arguments_and_columns_is_no_part_of_the_request(monkeypatch):
    monkeypatch.setattr(records, "costs", lambda *_: (Cost(1), Cost(2)))
    certificate = SimpleNamespace(source_sha256="0", function="f")

    def details(names):
        stated = {name: name for name in names}
        wanted = SimpleNamespace(arguments=stated, columns=stated, epsilon=1.0)
        return json.dumps(records.record_charge(wanted, "substitute", certificate, 0.0).details)

    assert details("ab") == details("ba") != details("ac")


@pytest.mark.slow
def test_a_function_that_divides_by_noisy_counts_is_probed(plan):
    part = '[algorithms.rates]\nfunction = "rates.py:rates"\nprivate = "rows"\n'
    file = plan(BUDGET, part + "epsilon = 1\nprobe_calls = 1000\n")
    (file.parent / "rates.py").write_text(
        "from collections import Counter\n"
        "def rates(rows):\n"
        "    people = Counter(row['job'] for row in rows)\n"
        "    return [1 / people[job] for job in people]\n"
    )
    run(file, out=file.parent / "made", seed=1)
    check(file.parent / "made")


@pytest.mark.parametrize(
    ("program", "spent"),
    [
        (b"def f(d, *, epsilon, delta): pass", 1e-6),
        (b"# coding: utf-7\ndef f(d, *, epsilon): #+AAo- pass+AAo-def f(d, *, epsilon, delta):\n pass", 1e-6),
        (b"def f(d, *, epsilon): return g(lambda delta: 0, delta=1)", 0),
    ],
)
def test_only_the_function_s_own_keyword_spends_a_delta(program, spent):
    assert records.spent_delta(SimpleNamespace(delta=1e-6), program) == spent


@pytest.mark.slow
@pytest.mark.parametrize(("lucky", "withheld"), [(3, ()), (4, ("n",))])
@pytest.mark.parametrize("module", [records, release])
def test_a_probe_withholds_a_release_only_if_it_succeeds_four_times(
    module, lucky, withheld, plan, monkeypatch
):
    real, seeds = module.probe, []

    def lucky_at_first(*arguments, **named):
        seeds.append(named["seed"])
        found = real(*arguments, **named)
        return (
            replace(found, evidence=replace(found.evidence, epsilon=1.01)) if len(seeds) <= lucky else found
        )

    monkeypatch.setattr(module, "probe", lucky_at_first)
    part = '[algorithms.n]\nfunction = "f.py:n"\nprivate = "q"\nepsilon = 1\nprobe_calls = 100\n'
    figures = 'input = "SELECT sex, COUNT(*) FROM data GROUP BY sex"\n'
    file = plan(BUDGET, part, figures * (module is release))
    (file.parent / "f.py").write_text(f"def n(q):\n    return {'q[0]' if module is release else 'len(q)'}\n")
    made = run(file, out=file.parent / "made", seed=1)
    assert (len(set(seeds)), made.findings.withheld) == (4, withheld)


@pytest.mark.slow
def test_a_selection_from_a_query_keeps_its_answers_if_it_fails(plan):
    part = (
        '[algorithms.top]\nfunction = "f.py:top"\nprivate = "q"\nepsilon = 1\nprobe_calls = 100\n'
        'input = "SELECT job, COUNT(*) FROM data GROUP BY job"\n'
    )
    file = plan(BUDGET, part)
    (file.parent / "f.py").write_text(
        "def top(q):\n    best = sorted(range(len(q)), key=lambda i: -q[i])[:2]\n"
        "    return best, 0 ** (3 - len(q))\n"
    )
    run(file, out=file.parent / "made", seed=1)
    stored = json.loads(next((file.parent / "made").rglob("output.json")).read_text())
    assert (stored["raised"], [len(each["top"]) for each in stored["answers"]]) == ("ZeroDivisionError", [2])


@pytest.mark.slow
def test_a_delta_buys_gaussian_noise_and_is_charged_only_if_the_program_takes_it(plan, monkeypatch):
    monkeypatch.setattr(worth, "MADE_UP_SIZE", 20)
    monkeypatch.setattr(made_up, "MADE_UP_SIZE", 20)
    part = '[algorithms.{0}]\nfunction = "f.py:{0}"\nprivate = "incomes"\n'
    part += "epsilon = 1\ndelta = 1e-6\nprobe_calls = 100\n"
    file = plan(BUDGET + 'ledger = "budget.db"\n', part.format("curve"), part.format("size"))
    (file.parent / "f.py").write_text(
        "def curve(incomes):\n    return [sum(x > -cut for x in incomes) for cut in range(1, 101)]\n"
        "def size(incomes):\n    return len(incomes)\n"
    )
    made = run(file, out=file.parent / "made")
    assert check(file.parent / "made").passed
    deltas = [
        float(each.charge.substitute.delta)
        for each in open_ledger(file.parent / "budget.db").statement().paid
    ]
    assert (deltas, made.findings.algorithms["curve"].span.ceiling.delta) == ([1e-6, 0], 1e-6)
    curve = json.loads((file.parent / "made/release/algorithms/curve/output.json").read_text())["output"]
    # σ is 45, and Laplace noise would give 141. A run in a million is five standard errors out.
    assert pl.Series(curve).std() == pytest.approx(45, rel=0.36)

    stored = made.folder / "evidence/findings.json"
    honest = stored.read_text()
    for deltas, confidence, fault in [
        (["ceiling"], 0.99, "delta"),
        (["plan"], 0.99, "delta"),
        (["ceiling", "floor", "plan"], 0.99, "algorithms.curve"),
        ([], 0.999, "span.floor.confidence"),
    ]:
        forged = json.loads(honest)
        found = forged["findings"]
        parts = {**found["algorithms"]["curve"]["span"], "plan": found["plan"]["algorithms"]["curve"]}
        parts["floor"]["confidence"] = confidence
        for name in deltas:
            parts[name]["delta"] = 1e-9
        stored.write_text(json.dumps(forged))
        seal(made.folder)
        assert fault in " ".join(f"{each.subject}: {each.fault}" for each in check(made.folder).faults)


@pytest.mark.slow
@pytest.mark.parametrize("adjacency", ["add-remove", "substitute"])
def test_the_floor_of_a_filtered_count_is_most_of_its_ceiling(adjacency, plan):
    part = '[algorithms.rich]\nfunction = "f.py:rich"\nprivate = "rows"\nepsilon = 1\nprobe_calls = 12000\n'
    file = plan(BUDGET.replace("substitute", adjacency), part)
    job = sorted(set(pl.read_csv(file.parent / "applicants.csv")["job"].drop_nulls()))[1]
    (file.parent / "f.py").write_text(
        "def rich(rows):\n"
        f"    return sum(r['job'] == {job!r} and 40_000 <= r['income'] < 41_000 for r in rows)\n"
    )
    span = run(file, out=file.parent / "made", seed=1).findings.algorithms["rich"].span
    assert 0.8 < span.floor.epsilon <= 1


@pytest.mark.slow
def test_a_plan_that_paid_for_a_program_with_no_rewrite_keeps_that_program(plan, monkeypatch):
    part = (
        '[algorithms.ratio]\nfunction = "f.py:ratio"\nprivate = "q"\nepsilon = 1\nprobe_calls = 100\n'
        'input = "SELECT sex, COUNT(*) FROM data GROUP BY sex"\n'
    )
    file = plan(BUDGET + 'ledger = "budget.db"\n', part)
    (file.parent / "f.py").write_text("def ratio(q):\n    return q[0] / q[1]\n")
    with monkeypatch.context() as patch:
        patch.setattr(
            release,
            "synthesise",
            lambda f, private, differ, assume, sensitivity: as_written(
                f, private, differ, assume, sensitivity
            ),
        )
        run(file, out=file.parent / "first")
    run(file, out=file.parent / "again")
    assert len(open_ledger(file.parent / "budget.db").statement().paid) == 1
    assert check(file.parent / "again").passed
