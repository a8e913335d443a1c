"""A dossier names the keys of a plan, where a command's report names its flags."""

import ast
import re
from pathlib import Path

import polars as pl
import pytest

from leakspan import report
from leakspan.dossier import check, run
from leakspan.dossier.kinds.registry import KINDS
from leakspan.dossier.layout import Kind, Place
from leakspan.dossier.pages.keys import with_plan_keys
from leakspan.report.document import Facts, Section
from leakspan.report.reading import read_page
from leakspan.report.words import flag, joined, say
from tests.dossier.parts import ALGORITHM, BUDGET, MODEL, STATISTICS, TABLE

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
OTHER_KINDS = """
[synthetic.rows]
epsilon = 0.5
drop = ["postcode", "branch", "birth_date", "income", "account_balance", "card_payments", "loan_amount"]
attack_runs = 2
[bulletins.yearly]
statements = "-- name: Jobs\\nSELECT job, COUNT(*) AS n FROM data GROUP BY job;"
epsilon = 0.5
attack_trials = 200
[existing.current]
model = "current.py:predict"
label = "default"
drop = ["name", "birth_date", "postcode"]
non_members = "others.csv"
references = 0
"""


def test_no_view_types_a_flag():
    typed = [
        (file.name, found)
        for file in (Path(report.__file__).parent / "views").rglob("*.py")
        for tree in [ast.parse(file.read_text(encoding="utf-8"))]
        for docstrings in [{node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}]
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
        for found in FLAG.findall(node.value)
    ]
    assert typed == []


@pytest.mark.parametrize(
    ("kind", "option", "as_flag", "in_a_plan"),
    [
        ("models", flag("learning_rate", 0.05), "--learning-rate 0.05", "Try `learning_rate = 0.05`."),
        ("models", flag("recalibrate", True), "--recalibrate", "Try `recalibrate = true`."),
        ("models", flag("adjacency", "x"), "--adjacency x", 'Try `adjacency = "x"` under [budget].'),
        ("tables", flag("hierarchies"), "--hierarchy", "Try `hierarchies`."),
        ("tables", flag("country"), "--country", "Try `country` in the schema."),
        ("existing", flag("classes"), "--classes", "Try `classes`."),
        ("models", flag("classes"), "--classes", ""),
    ],
)
def test_an_option_is_spelt_for_its_reader(kind, option, as_flag, in_a_plan):
    words = joined("A fact.", say("Try {it}.", "Essayez {it}.", it=option))
    assert words.en == f"A fact. Try {as_flag}."
    section = with_plan_keys(Section("", [Section("", [Facts([("Name", words)])])]), Place(Kind(kind), "x"))
    ((_, respelt),) = section.blocks[0].blocks[0].pairs
    assert respelt.en == f"A fact. {in_a_plan}"
    assert "--" not in respelt.fr


@pytest.mark.slow
def test_a_dossier_of_every_kind_names_no_flag_but_its_own(plan, tmp_path):
    budget = BUDGET.replace("4", "6")
    thresholds = "[thresholds]\nmax_risk = 0.99\n"
    file = plan(budget, thresholds, TABLE, STATISTICS, MODEL + "hold_out = 0\n", ALGORITHM, OTHER_KINDS)
    file.with_name("current.py").write_text("def predict(rows):\n    return [0.2] * len(rows)\n")
    later = pl.read_csv(file.with_name("later_applicants.csv"), infer_schema=False)
    later.with_columns(pl.col(later.columns[0]) + "x").write_csv(file.with_name("others.csv"))
    made = run(file, out=tmp_path / "dossier", seed=1)
    assert set(made.findings.kinds()) == set(KINDS)
    text = " ".join(
        passage.text
        for page in made.folder.rglob("*.html")
        for passage in read_page(page.read_text()).passages
    )
    assert set(FLAG.findall(text)) == {"--expect", "--out"}
    for key in ("`test`", "`recalibrate = true`"):
        assert key in text
    (unproved,) = (each for each in made.verdicts if each.kind == "existing")
    assert (unproved.ceiling, unproved.missed) == (None, ("max_risk",))
    assert check(made.folder).faults == ()
