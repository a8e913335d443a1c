"""Child tables and earlier deliveries in a plan."""

import datetime

import polars as pl
import pytest

from leakspan import InputError
from leakspan.anonymise import anonymise
from leakspan.dossier import check, price_plan, run
from leakspan.dossier.findings import read_findings
from leakspan.dossier.manifest import seal
from tests.dossier.test_thresholds import apply

SCHEMA = """person = "patient_id"
[columns.town]
role = "quasi"
type = "category"
[columns.born]
role = "other"
type = "date"
"""
PLAN = """title = "Visits"
table = "people.csv"
schema = "schema.toml"
[tables.open]
k = 5
pseudonymise = ["patient_id"]
key = "key"
treat = { born = "shift:30" }
"""
CHILD = """[tables.open.children.visits]
table = "visits.csv"
person = "pid"
keep = ["day"]
sensitive = ["code"]
drop = ["visit"]
treat = { day = "shift:30" }
"""
DAY = datetime.date(2020, 6, 1)
# Person 20 is alone in her town, so she is suppressed.
PEOPLE = pl.DataFrame({"patient_id": range(21), "town": ["A"] * 10 + ["B"] * 10 + ["C"], "born": DAY})


@pytest.fixture
def made(tmp_path):
    PEOPLE.write_csv(tmp_path / "people.csv")
    keys = [*map(str, range(21)), "0.0", "99"]
    pl.DataFrame({"visit": range(23), "pid": keys, "day": DAY, "code": "250.00"}).write_csv(
        tmp_path / "visits.csv"
    )
    (tmp_path / "schema.toml").write_text(SCHEMA)
    (tmp_path / "key").write_bytes(b"k" * 32)

    def make(plan):
        (tmp_path / "plan.toml").write_text(plan)
        run(tmp_path / "plan.toml", out=tmp_path / "dossier")
        return read_findings(tmp_path / "dossier").tables["open"]

    return make


def test_a_child_shares_pseudonyms_and_shifts_and_loses_the_suppressed(made, tmp_path):
    finding = made(PLAN + "save_recipe = true\n" + CHILD)
    dossier = tmp_path / "dossier"
    folder = dossier / "release" / "tables" / "open"
    parent, child = (
        pl.read_csv(folder / name, infer_schema=False) for name in ("table.csv", "table-visits.csv")
    )
    both = child.join(parent, left_on="pid", right_on="patient_id")
    assert (child.columns, both.height, finding.children["visits"].left_out) == (
        ["pid", "day", "code"],
        21,
        2,
    )
    assert (both["day"] == both["born"]).all()
    assert (set(child["code"]), str(DAY) in child["day"]) == ({"250.00"}, False)
    # Only person 0 has two visits.
    assert finding.joined.by_count.model_dump() == {"k": 1, "below_k": 1, "unique_people": 1}
    assert "k does not cover the child tables" in (dossier / "report.html").read_text()
    assert (dossier / "evidence" / "tables" / "open" / "recipe.json").is_file()
    assert check(dossier).passed

    for altered, fault in [
        (child.with_columns(pid=pl.lit("p0")), "not in table.csv"),
        (child.with_columns(code=pl.int_range(21)), "joined.by_column"),
    ]:
        altered.write_csv(folder / "table-visits.csv")
        seal(dossier)
        assert fault in str(vars(check(dossier)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('drop = ["visit"]', "", "No role was stated for 'visit'"),
        ('pseudonymise = ["patient_id"]', "", "person's pseudonym"),
        ('day = "shift:30"', 'day = "shift:9"', "move together"),
        ('person = "pid"', 'person = "pi"', "no column 'pi'"),
        ('keep = ["day"]', 'keep = ["day", "pid"]', "two roles"),
    ],
)
def test_a_child_that_cannot_leave_safely_is_refused(made, old, new, message):
    with pytest.raises(InputError, match=message):
        made((PLAN + CHILD).replace(old, new))


def test_a_shared_pseudonym_shows_who_moved(made, tmp_path):
    before = PEOPLE.with_columns(town=pl.Series(["A"] * 8 + ["B"] * 13))
    stated = {"qi": "town", "drop": "born", "pseudonymise": "patient_id", "key": b"k" * 32}
    anonymise(before, k=5, **stated, out=tmp_path / "before.csv")
    earlier = made(PLAN + 'earlier = ["before.csv"]\n').earlier
    assert (earlier.by_pseudonym, earlier.crowding.k, earlier.crowding.below_k) == (("before.csv",), 2, 2)


def test_two_deliveries_at_k_5_cut_each_others_classes(made, tmp_path):
    PEOPLE.head(20).with_columns(town=pl.Series([f"t{n:02}" for n in range(20)])).write_csv(
        tmp_path / "people.csv"
    )

    def groups(*cuts):
        return {
            f"t{n:02}": "{" + "|".join(f"t{m:02}" for m in range(*cut)) + "}"
            for cut in cuts
            for n in range(*cut)
        }

    pl.DataFrame({"town": list(groups((0, 9), (9, 20)).values())}).write_csv(tmp_path / "before.csv")
    now = "".join(f"{town};{label};*\n" for town, label in groups((0, 10), (10, 20)).items())
    (tmp_path / "tree.csv").write_text(now)
    finding = made(PLAN + 'earlier = ["before.csv"]\nhierarchies = { town = "tree.csv" }\n')
    assert (finding.after.k, finding.earlier.crowding.model_dump()) == (
        10,
        {"k": 1, "below_k": 1, "unique_people": 1},
    )
    assert "Joined to the earlier deliveries" in (tmp_path / "dossier" / "report.html").read_text()
    with (tmp_path / "plan.toml").open("a") as plan:
        plan.write("[thresholds]\nmin_k = 5\nmax_alone = 0\nmax_risk = 0.9\n")
    (verdict,) = price_plan(tmp_path / "plan.toml").verdicts
    assert (verdict.ceiling, verdict.missed) == (None, ("max_risk", "min_k", "max_alone"))
    assert "`like`" in verdict.remedy.en


def test_who_stands_alone_in_a_child_table_is_foreseen_and_holds_the_table_back(made, tmp_path):
    made(PLAN + CHILD + "[thresholds]\nmax_alone = 0\n")
    (verdict,) = price_plan(tmp_path / "plan.toml").verdicts
    checked = check(tmp_path / "dossier")
    assert (verdict.missed, checked.passed, checked.verdicts) == (("max_alone",), True, (verdict,))
    assert not (tmp_path / "dossier/release/tables").exists()
    apply(tmp_path / "plan.toml", verdict.changes)
    assert price_plan(tmp_path / "plan.toml").verdicts[0].meets


@pytest.mark.slow
def test_a_plan_saves_and_follows_a_recipe_of_local_recoding(made, tmp_path):
    local = 'method = "local"\nlabels = "means"\n'
    made(PLAN + local + "save_recipe = true\n")
    (tmp_path / "dossier").rename(tmp_path / "first")
    PEOPLE[1:].write_csv(tmp_path / "people.csv")
    follows = PLAN + 'like = "first/evidence/tables/open/recipe.json"\n'
    with pytest.raises(InputError, match='repeat it: method = "local" and labels = "means"'):
        made(follows)
    finding = made(follows + local + 'earlier = ["first/release/tables/open/table.csv"]\n')
    assert (finding.after.rows, finding.after.k, finding.earlier.crowding.below_k) == (20, 10, 0)
    assert check(tmp_path / "dossier").passed
