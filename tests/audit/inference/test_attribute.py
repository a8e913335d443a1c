import numpy as np
import polars as pl
import pytest
from scipy import special

from leakspan.accounting.curves import trade_off
from leakspan.audit.canaries.design import Dataset
from leakspan.audit.inference.attribute import attack_attribute
from leakspan.core.errors import InputError
from leakspan.report.views.models.inference_attribute import attribute_view
from leakspan.training import Recipe
from tests.audit.inference import cases
from tests.audit.inference.cases import by_name

OPTIONS = {"label": "ill", "drop": ["id"], "seed": 0}


@pytest.mark.parametrize("secret", ["colour", "ill"])
def test_correlation_is_not_reported_as_leakage(secret):
    result = attack_attribute(cases.truth, **cases.tables(2000), secret=secret, references=4, **OPTIONS)
    assert result.best.members.low > result.majority.high
    assert result.best.members.value == pytest.approx(result.imputer.value, abs=0.02)
    assert not result.leaks


def test_members_that_are_simply_easier_are_not_leakage():
    # Mirrored, so that no linear blind attack sees it: the members' x0 is further from 0 on both sides.
    def table(spread, seed):
        generator = np.random.default_rng(seed)
        x = generator.normal(0, spread, 1500)
        return pl.DataFrame({"x0": x, "ill": np.where(x + generator.logistic(size=1500) > 0, "yes", "no")})

    def model(frame):
        return special.expit(frame["x0"].to_numpy())

    sides = {"members": table(2, 0), "non_members": table(1, 1)}
    result = attack_attribute(model, **sides, label="ill", references=0, seed=0)
    assert result.best.members.low > result.best.non_members.high
    assert not result.setting.tables_differ
    assert not result.leaks


@pytest.mark.slow
def test_a_model_that_saw_nobody_is_seldom_accused():
    # At a false-alarm rate of 2.5 %, more than 4 in 30 has probability 8e-4.
    results = (
        attack_attribute(cases.truth, **cases.tables(100, seed), secret="colour", references=0, **OPTIONS)
        for seed in range(30)
    )
    assert sum(result.leaks for result in results) <= 4


@pytest.mark.parametrize("secret", ["colour", None])
def test_memory_shows_as_an_excess_on_members(secret):
    sides = cases.tables(1000)
    result = attack_attribute(
        cases.remembering(sides["members"]), **sides, secret=secret, references=0, **OPTIONS
    )
    assert result.leaks
    assert result.best.members.low > result.imputer.high
    assert result.best.non_members.value == pytest.approx(result.imputer.value, abs=0.05)


def test_references_reveal_labels_that_confidence_alone_hides():
    """The model mostly repeats a rule that has nothing to do with the labels, and remembers them faintly."""

    def trainer(data, seed):
        remembered = cases.ridge(data, seed)
        return lambda rows: 0.1 * remembered(rows) + 0.9 * np.where(rows[:, 0] > 0, 0.7, 0.3)

    sides = cases.noise_arrays(200, 600)
    model = trainer(Dataset(*sides["members"], 2), 0)
    result = attack_attribute(model, **sides, trainer=trainer, references=8, seed=0)
    attacks = by_name(result)
    assert attacks["confidence"].excess.low < 0
    assert attacks["calibrated"].excess.low > 0.1
    assert result.best is attacks["calibrated"]


def test_our_model_is_asked_about_every_value_and_has_the_substitute_ceiling():
    sides = cases.tables()
    model = cases.private_model(sides["members"], recipe=Recipe(steps=20))
    result = attack_attribute(model, **sides, secret="x0", bands=3, references=4, seed=0)
    ceiling = attribute_view(result).json["ceiling"]
    assert len(result.values) == 3
    assert result.majority.value == pytest.approx(1 / 3, abs=0.06)
    assert not result.above_ceiling
    assert (
        ceiling["accuracy_from_even_odds"] == trade_off(model.accounting.schedule, "substitute").best_accuracy
    )


def test_one_row_of_each_person_with_a_secret_is_attacked():
    sides = {
        side: table.with_columns(pl.col("id") // 2, x1=pl.when(pl.col("id") >= 20).then("x1"))
        for side, table in cases.tables().items()
    }
    result = attack_attribute(cases.truth, **sides, label="ill", person="id", secret="x1", references=0)
    assert (result.members, result.non_members) == (140, 150)


def test_a_column_of_arrays_goes_by_its_number():
    sides, asked = cases.noise_arrays(width=3), []

    def model(rows):
        asked.append([len(np.unique(column)) for column in rows.T])
        return np.full(len(rows), 0.5)

    result = attack_attribute(model, **sides, secret=1, bands=2, references=0)
    assert asked == [[120, 120, 120], [120, 1, 120], [120, 1, 120]]
    assert "which of 2 ranges “1” lies in" in attribute_view(result).section.blocks[0].words.en


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"secret": "color"}, "Did you mean 'colour'"),
        ({"secret": "id"}, "a column that the model reads"),
        ({"secret": "x0", "bands": 1}, "bands must be"),
        ({"secret": "x0", "bands": 101}, "Too many values of a secret"),
        ({"secret": "x0", "model": pl.DataFrame({"probability_yes": [0.5] * 600})}, "FILE.py:FUNCTION"),
    ],
)
def test_a_secret_that_cannot_be_attacked_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        attack_attribute(**{"model": cases.truth, **cases.tables(), **OPTIONS, **settings})
