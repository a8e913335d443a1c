import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from leakspan.accounting.curves import trade_off
from leakspan.audit.canaries.design import Dataset
from leakspan.audit.inference.membership import attack_membership
from leakspan.audit.inference.overfitted import attack_overfitted
from leakspan.core.errors import InputError
from leakspan.report.views.models.inference_membership import membership_view
from leakspan.tables.detection.draft import draft_schema
from leakspan.training import Recipe, train
from tests.audit.dask_cluster import local_cluster
from tests.audit.inference import cases
from tests.audit.inference.cases import by_name

QUICK = Recipe(steps=20)


@pytest.fixture(scope="module")
def german_credit(data):
    table = pl.read_csv(data / "german_credit" / "german_credit.csv").sample(fraction=1, shuffle=True, seed=0)
    schema = draft_schema(table).model_copy(update={"drafted": False, "people": 500})
    model = train(table[:500], schema=schema, label="class", epsilon=1, adjacency="substitute", seed=0).model
    return model, {"members": table[:500], "non_members": table[500:], "seed": 0}


@pytest.mark.slow
def test_an_overfitted_credit_model_gives_its_members_away(german_credit):
    model, settings = german_credit
    result = attack_overfitted(model, **settings, references=32)
    attacks = by_name(result)
    loss = attacks.pop("loss")
    assert result.leaks
    assert result.best.accuracy.low > 0.6
    for attack in attacks.values():
        assert attack.true_positive_rates[0.01].value > 2 * loss.true_positive_rates[0.01].value
        assert attack.true_positive_rates[0.001] is None
    exposed = [(kind.column, kind.value) for kind in result.exposed]
    assert exposed[0] == (None, None)
    assert ("class", "bad") in exposed
    assert ("class", "good") not in exposed


def test_the_private_credit_model_stays_near_chance_and_under_its_ceiling(german_credit):
    model, settings = german_credit
    result = attack_membership(model, **settings)
    curve = trade_off(model.accounting.schedule, "add-remove")
    assert not result.above_ceiling
    assert not result.exposed
    for attack in result.attacks:
        assert attack.auc.value == pytest.approx(0.5, abs=0.06)
        assert attack.accuracy.low < curve.best_accuracy
        assert attack.true_positive_rates[0.01].low < 1 - curve(0.01)


@pytest.mark.slow
def test_a_model_that_saw_nobody_is_seldom_accused():
    # At a false-alarm rate of 2.5 %, more than 4 in 30 has probability 8e-4.
    results = [
        attack_membership(cases.truth, **cases.tables(100, seed), label="ill", references=0, seed=seed)
        for seed in range(30)
    ]
    assert sum(result.leaks for result in results) <= 4
    assert not any(result.setting.tables_differ for result in results)


def test_tables_that_differ_are_not_called_leakage():
    sides = cases.tables(600)
    sides["members"] = sides["members"].filter(ill="no")
    result = attack_membership(cases.truth, **sides, label="ill", references=0, seed=0)
    assert result.best.beats_chance
    assert result.setting.tables_differ
    assert not result.leaks


def test_a_model_that_breaks_its_guarantee_passes_the_ceiling():
    sides = cases.noise_arrays(200, 400)
    features, labels = sides["members"]
    settings = {"epsilon": 1, "adjacency": "add-remove", "classes": 2, "people": 200, "recipe": QUICK}
    honest = train(sides["members"], **settings, seed=0).model
    by_heart = np.append(np.linalg.pinv(features) @ (2 * labels - 1), 0)[None]
    broken = dataclasses.replace(honest, weights=(by_heart,))
    views = [
        membership_view(attack_membership(each, **sides, references=4, seed=0)) for each in (honest, broken)
    ]
    assert [view.failed for view in views] == [False, True]


def test_the_ceiling_is_the_add_remove_curve_of_the_whole_schedule():
    sides = cases.tables()
    model = cases.private_model(sides["members"], recipe=QUICK)
    ceiling = membership_view(attack_membership(model, **sides, references=0)).json["ceiling"]
    assert len(model.accounting.schedule) == 2
    assert ceiling["epsilon"] == model.accounting.epsilon.add_remove < 0.6
    assert ceiling["accuracy"] == trade_off(model.accounting.schedule, "add-remove").best_accuracy


def test_a_person_with_several_rows_is_one_trial_and_joins_references_whole():
    sides = {side: table.with_columns(pl.col("id") // 3) for side, table in cases.tables().items()}
    model = cases.private_model(sides["members"], person="id", recipe=QUICK)
    result = attack_membership(model, **sides, references=4, seed=0)
    assert (result.setting.members, result.setting.rows, len(result.best.member_scores)) == (100, 600, 100)

    everyone, sizes = pl.concat(sides.values()), set()

    def trainer(data, seed):
        sizes.update(everyone.join(data.features, on="x0").group_by("id").len()["len"])
        return cases.truth

    attack_membership(cases.truth, **sides, label="ill", person="id", trainer=trainer, references=4)
    assert sizes == {3}


def test_a_person_on_both_sides_is_refused():
    sides = cases.tables()
    sides["non_members"] = sides["non_members"].with_columns(pl.col("id") - 2)
    with pytest.raises(InputError, match="both the members and the non-members: 2"):
        attack_membership(cases.truth, **sides, label="ill", person="id")


def test_overlapping_tables_are_refused_but_chance_twins_are_kept():
    sides = cases.tables()
    overlapping = pl.concat([sides["non_members"], sides["members"][:100]])
    with pytest.raises(InputError, match="both the members and the non-members: 100"):
        attack_membership(cases.truth, members=sides["members"], non_members=overlapping, label="ill")
    keyless = {"members": sides["members"].drop("id"), "non_members": overlapping.drop("id")}
    with pytest.raises(InputError, match="100 of the 400 non-members' rows are also among the members"):
        attack_membership(cases.truth, **keyless, label="ill")
    coarse = {side: table.select(pl.col("x0").round(), "colour", "ill") for side, table in sides.items()}
    setting = attack_membership(cases.truth, **coarse, label="ill", references=0).setting
    assert setting.twins > 250
    assert setting.non_members == 300


@pytest.mark.parametrize(("members", "each_in"), [(300, 4), (100, 2), (30, 2)])
def test_references_have_about_the_size_of_the_attacked_training(members, each_in):
    sides, seen = cases.tables(), []

    def trainer(data, seed):
        seen.append(data.features["id"])
        return cases.truth

    sides["members"] = sides["members"][:members]
    result = attack_membership(cases.truth, **sides, label="ill", trainer=trainer, references=8)
    assert set(pl.concat(seen).value_counts()["count"]) == {each_in}
    assert result.setting.references.each_person_in == each_in


def attack_ridge(trainer=cases.ridge, **settings):
    sides = cases.noise_arrays()
    model = cases.ridge(Dataset(*sides["members"], 2), 0)
    return attack_membership(model, **sides, trainer=trainer, references=8, **settings)


def all_scores(result):
    return [attack.member_scores.tolist() for attack in result.attacks]


def test_the_recorded_seed_repeats_the_attack_on_any_executor():
    first = attack_ridge()
    with ThreadPoolExecutor(3) as threads:
        again = attack_ridge(seed=first.setting.seed, executor=threads)
    assert all_scores(again) == all_scores(first) != all_scores(attack_ridge(seed=first.setting.seed + 1))


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_scores():
    sides = cases.tables()
    attack = functools.partial(
        attack_membership, cases.private_model(sides["members"], recipe=QUICK), **sides, references=4, seed=0
    )
    with local_cluster(1) as cluster:
        assert all_scores(attack(scheduler=cluster.scheduler_address)) == all_scores(attack())


def test_an_interrupted_attack_resumes_without_training_twice(tmp_path, monkeypatch):
    seeds, ridge = [], cases.ridge

    def interrupted_once(data, seed):
        seeds.append(seed)
        if len(seeds) == 6:
            raise KeyboardInterrupt
        return ridge(data, seed)

    def trainer(data, seed):
        return cases.counted(data, seed)

    monkeypatch.setattr(cases, "counted", interrupted_once, raising=False)
    with pytest.raises(KeyboardInterrupt):
        attack_ridge(trainer, checkpoint=tmp_path / "runs")
    resumed = attack_ridge(trainer, checkpoint=tmp_path / "runs")
    assert (len(seeds), len(set(seeds))) == (9, 8)
    assert all_scores(resumed) == all_scores(attack_ridge(seed=resumed.setting.seed))
    with pytest.raises(InputError, match="other work"):
        attack_ridge(checkpoint=tmp_path / "runs")
