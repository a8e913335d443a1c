"""What leaves is measured over every column, said on the first page, and measured again by `check`."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from leakspan.anonymise import anonymise
from leakspan.dossier import check, run
from leakspan.dossier.checking.faults import Fault
from leakspan.dossier.kinds.interface import OpenedDossier
from leakspan.dossier.kinds.tables.check import check_table
from leakspan.report.document import Tone


def panel(seed, people=120, rows=300):
    random = np.random.default_rng(seed)
    who = np.concatenate([np.arange(people), random.integers(people, size=rows - people)])
    return pl.DataFrame(
        {
            "who": who,
            "ward": random.choice(list("abc"), rows),
            "bill": random.integers(60, size=rows),
            "meal": random.choice(["fish", "rice"], rows),
            "illness": random.choice(["flu", "gout", "mumps"], rows),
        }
    )


def alone(rows, names, *, by_history):
    """By plain counting: the people whose row, or whole history, nobody shares."""
    if by_history:
        histories = defaultdict(list)
        for row in rows:
            histories[row["who"]].append(tuple(row[name] for name in names))
        return sum(times == 1 for times in Counter(tuple(sorted(own)) for own in histories.values()).values())
    classes = defaultdict(set)
    for row in rows:
        classes[tuple(row[name] for name in names)].add(row["who"])
    return len({next(iter(people)) for people in classes.values() if len(people) == 1})


ROLES = {"qi": "ward", "keep": ["bill", "meal"], "sensitive": "illness", "person": "who", "k": 5}


@pytest.mark.parametrize(("seed", "rows"), [(0, 120), (1, 300), (2, 300)])
@pytest.mark.parametrize("way", ["dropped", "pseudonym", "engine"])
def test_the_figures_are_those_of_plain_counting(seed, rows, way, tmp_path):
    frame = source = panel(seed, rows=rows)
    extra = {"pseudonymise": "who"} if way == "pseudonym" else {}
    if way == "engine":
        (source := tmp_path / "parts").mkdir()
        frame.write_parquet(source / "part.parquet")
        extra = {"out": tmp_path / "out.parquet"}
    result = anonymise(source, **ROLES, **extra)
    assert result.loss == 0
    by_history = way == "pseudonym" and rows > 120

    def expected(*names):
        return alone(frame.to_dicts(), ["ward", *names], by_history=by_history)

    found = result.as_released
    assert (found.k, found.unique_people) == (1, expected("bill", "meal", "illness"))
    assert found.unique_without_sensitive == expected("bill", "meal") > 0
    assert found.by_column == {name: expected(name) for name in ("bill", "meal", "illness")}
    assert found.unique_histories == (expected() if by_history else None)


def test_a_kept_column_that_gives_a_generalised_one_back_is_named():
    random = np.random.default_rng(0)
    job, days = random.integers(40, size=600), random.integers(900, size=600)
    frame = pl.DataFrame(
        {
            "job": [f"job {chr(65 + number)}" for number in job],
            "days": days,
            "job_no": job * 7,
            "months": days // 30,
            "noise": random.integers(40, size=600),
            "amount": random.permutation(600),
        }
    )
    request = {"k": 5, "qi": ["job", "days"], "keep": frame.columns[2:], "no_person": True}
    assert anonymise(frame, **request).gives_back == {"job_no": ("job",), "months": ("days",)}
    assert "job_no" not in anonymise(frame, **request, levels={"job": 0}).gives_back


@pytest.mark.parametrize("extra", ["", 'pseudonymise = ["who"]'])
def test_the_first_page_raises_the_alarm_and_check_measures_it_again(extra, tmp_path):
    panel(1).write_csv(tmp_path / "t.csv")
    (tmp_path / "s.toml").write_text(
        'person = "who"\n[columns]\nward.role = "quasi"\nbill.role = "other"\nmeal.role = "other"\n'
        'illness.role = "sensitive"\n'
    )
    (tmp_path / "plan.toml").write_text(f'table = "t.csv"\nschema = "s.toml"\n[tables.out]\nk = 5\n{extra}')
    folder = run(tmp_path / "plan.toml", out=tmp_path / "dossier").folder
    checked = check(folder)
    assert checked.faults == ()
    findings = checked.findings
    ((place, described),), finding = findings.described(), findings.tables["out"]
    grave = [alarm.words.en for alarm in described.alarms if alarm.tone is Tone.BAD]
    assert any(f"bill ({finding.as_released.by_column['bill']} people)" in words for words in grave)
    assert any("all their rows" in words for words in grave) == bool(extra)
    opened = OpenedDossier(folder, findings.facts, False, None)
    for change in ({"k": 5}, {"unique_people": 0}, {"by_column": {"bill": 0, "meal": 0, "illness": 0}}):
        flattered = finding.model_copy(update={"as_released": replace(finding.as_released, **change)})
        with pytest.raises(Fault, match="as_released"):
            check_table(opened, place, findings.plan.wanted(place), flattered)


def test_free_text_that_was_asked_for_raises_the_alarm():
    notes = ["flu"] * 18 + ["flu, says Dr Okafor", "caught from Marie Durand"]
    result = anonymise(
        pl.DataFrame({"q": [1, 2] * 10, "diagnosis": notes}), k=2, qi="q", sensitive="diagnosis"
    )
    assert result.exposed_identifiers == ("diagnosis",)


def test_an_engine_says_that_it_measured_no_histories(cli, tmp_path):
    (tmp_path / "parts").mkdir()
    panel(1).select("who", "ward").write_parquet(tmp_path / "parts/part.parquet")
    roles = ("--qi", "ward", "--person", "who", "--pseudonymise", "who")
    printed = cli("anonymise", tmp_path / "parts", "-k", 5, *roles, "--out", tmp_path / "out.parquet").out
    assert "Whole histories were not measured" in " ".join(printed.replace("│", " ").split())


@pytest.mark.parametrize("whose", [{"person": "who"}, {"no_person": True}])
def test_a_household_s_pseudonym_ties_its_members_together(whose):
    homes = [0, 0, 1, 2, 3, 4, 5, 6]
    frame = pl.DataFrame({"who": range(8), "home": homes, "q": list("abaaabbb")})
    result = anonymise(frame, k=4, qi="q", pseudonymise="home", drop="who", **whose)
    assert (result.linked_by, result.as_released.unique_people) == (("home",), 2)
