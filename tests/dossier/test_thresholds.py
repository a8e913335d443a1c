"""An organisation's thresholds: verdicts, remedies that work, and no budget wasted on a miss."""

import json
import pickle

import pytest
import tomlkit

from leakspan import InputError
from leakspan.dossier import ThresholdsMissed, check, init, price_plan, run
from leakspan.dossier.manifest import seal
from leakspan.dossier.plan import load_plan
from leakspan.ledger import open_ledger
from tests.dossier.parts import BUDGET, STATISTICS, TABLE

EXACT_AMOUNTS = '[tables.contractor]\nk = 5\nkeep = ["income"]\ntreat = { income = "round:10" }\n'
NAMES_KEPT = TABLE + 'keep = ["name"]\n'
BY_ACCURACY = STATISTICS.replace("epsilon = 1", "accuracy = 5")
GAUSSIAN = STATISTICS + 'noise = "gaussian"\ndelta = 0.08\n'
WIDE_BUDGET = BUDGET.replace("1e-5", "0.1")


def limits(*lines):
    return "\n".join(["\n[thresholds]", *lines, ""])


def apply(file, changes):
    document = tomlkit.parse(file.read_text())
    for path, value in changes.items():
        *headings, key = path.split(".")
        part = document
        for heading in headings:
            part = part[heading]
        if value is None:
            del part[key]
        else:
            part[key] = value
    file.write_text(tomlkit.dumps(document))


def english(words):
    return words.en.replace("\N{NO-BREAK SPACE}", " ")


@pytest.mark.parametrize(
    ("release", "threshold", "reason", "remedy"),
    [
        (BUDGET + STATISTICS, "max_risk = 0.3", "can reach 47 %, above 30 %", "`epsilon = 0.61`"),
        (BUDGET + STATISTICS, "max_epsilon = 0.4", "per person) has an ε above 0.4", "`epsilon = 0.4`"),
        (BUDGET + BY_ACCURACY, "max_epsilon = 0.4", "above 0.4", "remove `accuracy`"),
        (WIDE_BUDGET + GAUSSIAN, "max_risk = 0.05", "above 5 %", "`delta = 0.0005`"),
        (BUDGET + STATISTICS, "max_total_epsilon = 2", "its ε above 2", "[budget], write `epsilon = 2.0`"),
        (BUDGET + STATISTICS, "max_total_delta = 0", "its δ above 0", "`delta = 0.0`"),
        (BUDGET + STATISTICS, 'adjacency = "add-remove"', "is substitute", '`adjacency = "add-remove"`'),
        (TABLE, "min_k = 40", "below 40", "`k = 40`"),
        (TABLE, "max_risk = 0.15", "above 15 %", "`k = 7`, `t = 0.0"),
        (EXACT_AMOUNTS, "max_alone = 0", "stand alone", "remove `keep`, `treat.income`"),
        (NAMES_KEPT, "max_risk = 0.9", "no ceiling", '"name", "job"]`'),
        (TABLE, "min_usefulness = 0.99", "below 99 %", "`min_usefulness = 0."),
    ],
)
def test_a_miss_shows_in_the_price_and_its_remedy_works(plan, release, threshold, reason, remedy):
    file = plan(release, limits(threshold))
    (verdict,) = price_plan(file).verdicts
    assert (verdict.meets, verdict.missed) == (False, (threshold.split()[0],))
    assert reason in english(verdict.reason)
    assert remedy in english(verdict.remedy)
    apply(file, verdict.changes)
    (mended,) = price_plan(file).verdicts
    assert (mended.meets, mended.remedy, mended.changes) == (True, None, {})


def test_a_threshold_that_is_absent_or_does_not_apply_is_no_pass(plan):
    for thresholds, reason in (
        ("", "no threshold"),
        (limits(), "no threshold"),
        (limits("min_k = 5"), "None of"),
    ):
        (verdict,) = price_plan(plan(BUDGET, STATISTICS, thresholds)).verdicts
        assert verdict.meets is None
        assert reason in english(verdict.reason)


def test_a_foreseen_miss_stops_the_run_before_any_ledger_exists(plan, cli, tmp_path):
    file = plan(BUDGET, TABLE, STATISTICS, limits("min_k = 40", "max_epsilon = 1"))
    with pytest.raises(
        ThresholdsMissed, match=r"Nothing was spent.\ntables\.contractor: .*`k = 40`"
    ) as raised:
        run(file, out=tmp_path / "dossier")
    assert [each.name for each in pickle.loads(pickle.dumps(raised.value)).verdicts] == ["contractor"]
    assert not [*file.parent.glob("*.db"), *file.parent.glob("*.editions.json"), *tmp_path.glob("*dossier*")]
    priced = cli("run", file, "--dry-run", "--json")
    assert (priced.status, priced.json["meets_thresholds"]) == (1, False)
    assert [each["meets"] for each in priced.json["verdicts"]] == [False, True]


@pytest.mark.slow
def test_thresholds_recipients_and_purposes_never_pay_again(plan, cli, tmp_path):
    first = run(plan(BUDGET, STATISTICS), out=tmp_path / "first")
    stated = STATISTICS + 'recipient = "The press"\npurpose = "An article"\n'
    file = plan(
        'recipient = "Anyone"\n', BUDGET, stated, limits("max_epsilon = 0.5", "max_total_epsilon = 3")
    )
    shown = cli("run", file, "--out", tmp_path / "second", "--json")
    assert len(open_ledger(first.ledger).statement().paid) == 1
    (verdict,) = shown.json["verdicts"]
    assert (shown.status, verdict["missed"]) == (1, ["max_epsilon", "max_total_epsilon"])
    assert "paid for again" in verdict["remedy"]
    assert verdict["changes"] == {"statistics.jobs.epsilon": 0.5}

    answer = (first.folder / "release/statistics/jobs/table.csv").read_bytes()
    assert (tmp_path / "second/evidence/statistics/jobs/withheld/table.csv").read_bytes() == answer
    assert [each.name for each in (tmp_path / "second/release").iterdir()] == ["data-sheet.html"]
    checked = cli("check", tmp_path / "second", "--json")
    assert (checked.status, checked.json["passed"], checked.json["verdicts"]) == (1, True, [verdict])


def test_a_release_of_little_use_is_reported_but_stays_where_it_is(plan, cli, tmp_path):
    drowned = STATISTICS.replace("epsilon = 1", "epsilon = 0.001")
    file = plan(BUDGET, drowned, limits("min_usefulness = 0.9"))
    assert "known only once it is made" in english(price_plan(file).verdicts[0].reason)
    made = run(file, out=tmp_path / "dossier")
    assert made.verdicts[0].missed == ("min_usefulness",)
    assert (made.folder / "release/statistics/jobs/table.csv").exists()
    assert check(made.folder).verdicts == made.verdicts
    assert cli("check", made.folder).status == 1
    assert "threshold" not in (made.folder / "release/data-sheet.html").read_text()


@pytest.mark.parametrize(
    "forge",
    [lambda found: found.pop("missed"), lambda found: found["plan"]["thresholds"].update(max_epsilon=0.5)],
)
def test_check_works_the_verdicts_out_again(plan, tmp_path, forge):
    drowned = STATISTICS.replace("job, COUNT(*) AS n", "job, SUM(overdrafts) AS n").replace(
        "= 1\n", "= 0.6\n"
    )
    file = plan(BUDGET, drowned, limits("min_usefulness = 1"))
    stored = run(file, out=tmp_path / "dossier", seed=1).folder / "evidence/findings.json"
    content = json.loads(stored.read_text())
    forge(content["findings"])
    stored.write_text(json.dumps(content))
    seal(tmp_path / "dossier")
    checked = check(tmp_path / "dossier")
    assert "thresholds" in [each.topic for each in checked.faults]
    assert checked.verdicts == ()


@pytest.mark.parametrize(
    ("line", "message"),
    [("max_risk = 50", "such as 0.5 for 50 %"), ("max_epsilom = 1", "Did you mean 'max_epsilon'")],
)
def test_a_mistaken_threshold_is_named(plan, line, message):
    with pytest.raises(InputError, match=message):
        price_plan(plan(TABLE, limits(line)))


def test_init_drafts_every_key_as_a_comment(inputs, tmp_path):
    file = init(inputs / "applicants.csv", out=tmp_path / "plan.toml").plan
    assert not load_plan(file).thresholds
    keys = ("recipient", "[thresholds]", *type(load_plan(file).thresholds).model_fields)
    lines = file.read_text().splitlines()
    file.write_text("\n".join(line[2:] if line[2:].split(" ")[0] in keys else line for line in lines))
    assert load_plan(file).recipient
    assert None not in dict(load_plan(file).thresholds).values()
