import dataclasses

import pytest
import tomlkit

from leakspan.audit.bounds import sharpest_limits
from leakspan.audit.queries.floor import attack_query
from leakspan.statistics import bounding, pricing, rows
from leakspan.statistics.measures import Sensitivity, sensitivity
from leakspan.tables.engines import syntax
from tests.statistics.samples import BY_PERSON, BY_ROW, loans, priced

COUNT = "SELECT region, COUNT(*) FROM data GROUP BY 1"
SUM = "SELECT region, SUM(amount) FROM data WHERE \"default\" = 'yes' AND day = '2023-03-04' GROUP BY 1"


@pytest.mark.parametrize("adjacency", ["add-remove", "substitute"])
@pytest.mark.parametrize(
    ("sql", "options", "trials", "least"),
    [
        (COUNT, {"max_rows": 3}, 8000, 0.7),
        (SUM, {"schema": BY_ROW}, 8000, 0.7),
        ("SELECT shop, AVG(age) FROM data GROUP BY 1", {"epsilon": 2}, 6000, 0.9),
        (COUNT, {"max_groups": 2, "noise": "gaussian", "delta": 1e-5, "epsilon": 4}, 2000, 0.7),
        ("SELECT MEDIAN(amount) FROM data", {"epsilon": 12}, 300, 0.5),
    ],
    ids=["count", "filtered sum", "private keys", "gaussian", "median"],
)
def test_the_floor_is_well_above_zero_and_below_the_charge(sql, options, trials, least, adjacency):
    preview = priced(sql, adjacency=adjacency, **options)
    found = attack_query(preview, trials=trials, seed=0)
    assert found.span.ceiling == preview.guarantee
    assert least < found.span.floor.epsilon <= found.span.ceiling.epsilon
    delta = found.span.ceiling.delta
    assert sharpest_limits(*found.scores, delta=delta).strict_bound(delta) == found.span.floor.epsilon


def test_substitution_passes_the_add_remove_epsilon_but_not_its_own():
    span = attack_query(priced(COUNT), adjacency="substitute", trials=4000, seed=0).span
    assert 1 < span.floor.epsilon <= span.ceiling.epsilon == 2


def forget_substitution(monkeypatch):
    monkeypatch.setattr(
        pricing, "sensitivity", lambda *call: sensitivity(*call[:3], pricing.Adjacency.ADD_REMOVE)
    )


def forget_max_rows(monkeypatch):
    def of_one_row(*call):
        right = sensitivity(*call)
        return Sensitivity(right.l1 // 2, right.l2_squared // 4)

    monkeypatch.setattr(pricing, "sensitivity", of_one_row)


def keep_one_group_too_many(monkeypatch):
    build = bounding.Statements.__init__

    def lax(self, plan, limits, *rest):
        build(self, plan, dataclasses.replace(limits, max_groups=limits.max_groups + 1), *rest)

    monkeypatch.setattr(bounding.Statements, "__init__", lax)


def skip_clamping(monkeypatch):
    monkeypatch.setattr(rows, "_index", lambda steps, measure: syntax.cast(steps, "BIGINT"))


@pytest.mark.parametrize(
    ("plant", "sql", "adjacency"),
    [
        (forget_substitution, COUNT, "substitute"),
        (forget_max_rows, COUNT, "add-remove"),
        (keep_one_group_too_many, COUNT, "add-remove"),
        (skip_clamping, SUM, "substitute"),
    ],
)
def test_a_planted_bug_is_caught(plant, sql, adjacency, monkeypatch):
    plant(monkeypatch)
    assert attack_query(priced(sql, adjacency=adjacency, max_rows=2), trials=4000, seed=0).span.contradicted


def test_a_filter_that_nothing_passes_gives_no_floor():
    assert attack_query(priced("SELECT COUNT(*) FROM data WHERE age < age"), seed=0).span.floor is None


def test_the_command_releases_nothing_that_the_attack_refutes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("leakspan.audit.queries.floor._DEFAULT_DRAWS", 4000)
    loans(50).write_csv("loans.csv")
    (tmp_path / "loans.toml").write_text(tomlkit.dumps(BY_PERSON))
    flags = "--schema loans.toml --adjacency add-remove --epsilon 1 --max-rows 2 --seed 0 --attack --json"
    sound = cli("query", "loans.csv", COUNT, *flags.split())
    assert (sound.status, len(sound.json["rows"])) == (0, 4)
    assert 0 < sound.json["floor"]["epsilon"] <= 1
    forget_max_rows(monkeypatch)
    broken = cli("query", "loans.csv", COUNT, *flags.split())
    assert (broken.status, broken.json["rows"], broken.json["refuted"]) == (1, [], True)
