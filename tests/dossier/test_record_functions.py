import json
from types import SimpleNamespace

import polars as pl
import pytest

from leakspan import InputError
from leakspan.dossier import check, run
from leakspan.dossier.kinds.algorithms import records
from leakspan.ledger import open_ledger
from leakspan.ledger.costs import Cost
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
        return json.dumps(records.record_charge(wanted, "substitute", certificate).details)

    assert details("ab") == details("ba") != details("ac")


@pytest.mark.slow
def test_a_function_that_divides_by_noisy_counts_is_probed_among_enough_people(plan):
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
