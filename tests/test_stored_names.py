"""No Python name or field order is part of a ledger, a stored answer or a model's files."""

import dataclasses
import json
from typing import get_args

import numpy as np
import pytest

from leakspan.core.stored import dumps
from leakspan.ledger import create_ledger
from leakspan.ledger.chain import charge_record, parse_charge
from leakspan.ledger.costs import Charge, Cost, charge_facts
from leakspan.statistics import measures, preview_query
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.results import encode_answer
from leakspan.tables.schema import Column, FileFacts, Schema
from leakspan.training import Recipe, train
from leakspan.training.records import recipe_record
from leakspan.training.storage import model_bytes, schema_facts

SCHEMA = {"columns": {name: {"bounds": [0, 9], "step": 1} for name in "abcd"}}


def add_unused_field(monkeypatch, kind):
    fields = kind.__dataclass_fields__
    unused = dataclasses.fields(dataclasses.make_dataclass("Extra", ["unused"]))[0]
    monkeypatch.setattr(kind, "__dataclass_fields__", {"unused": unused, **dict(reversed(fields.items()))})
    monkeypatch.setattr(kind, "unused", 0, raising=False)


def test_renaming_a_measure_or_adding_a_field_changes_no_charge(monkeypatch):
    def stored():
        sql = "SELECT COUNT(a), SUM(b), AVG(c), MEDIAN(d) FROM data"
        charge = preview_query(sql, schema=SCHEMA, adjacency="substitute", epsilon=1).charge
        return dumps([charge_record(charge), charge_facts(charge)])

    before = stored()
    for kind in (measures.Bounding, Cost, Charge):
        add_unused_field(monkeypatch, kind)
    names = {kind: kind.__name__ for kind in get_args(measures.Measure)}
    try:
        for kind in names:
            kind.__name__ = "Renamed"
        after = stored()
    finally:
        for kind, name in names.items():
            kind.__name__ = name
    assert after == before
    tags = [noise["measure"] for noise in parse_charge(json.loads(before)[0]).details["noise"]]
    assert tags == ["count", "total", "moments", "quantile"]


def test_an_added_field_changes_no_stored_answer(monkeypatch):
    add_unused_field(monkeypatch, Estimate)
    assert json.loads(encode_answer([["a", Estimate(2, 1, 3)]]))["rows"] == [
        ["a", {"value": 2, "low": 1, "high": 3}]
    ]


def test_an_added_field_neither_changes_a_model_nor_makes_it_pay_again(monkeypatch, tmp_path):
    ledger = create_ledger(
        tmp_path / "l.db", epsilon=4, delta=1e-4, adjacency="add-remove", envelopes={"training": (4, 1e-4)}
    )
    data = (np.eye(40, 2), np.arange(40) % 2)

    def trained():
        return train(
            data,
            classes=[0, 1],
            people=40,
            epsilon=1,
            adjacency="add-remove",
            recipe=Recipe(steps=2),
            ledger=ledger,
            request_id="r",
        )

    first = trained()
    before = model_bytes(first.model)
    for value in (first.model.recipe, first.model.accounting, first.model.accounting.schedule[0]):
        add_unused_field(monkeypatch, type(value))
    again = trained()
    assert again.replayed
    assert model_bytes(again.model) == before


@pytest.mark.parametrize(
    ("kind", "left_out"),
    [
        (Schema, {"no_person", "country", "weight", "rules"}),
        (FileFacts, set()),
        (Column, {"hierarchy", "date_format"}),
    ],
)
def test_a_new_schema_key_must_be_stored_or_left_out_on_purpose(kind, left_out):
    """A key that shapes an answer and is not stored would let a new request pass for a retry."""
    file = dict.fromkeys(FileFacts.model_fields, 1)
    column = dict.fromkeys(Column.model_fields, 1)

    class Full:
        def model_dump(self, **_):
            return {**dict.fromkeys(Schema.model_fields, 1), "file": file, "columns": {"a": column}}

    facts = schema_facts(Full())
    stored = {Schema: facts, FileFacts: facts["file"], Column: facts["columns"]["a"]}[kind]
    assert set(kind.model_fields) - set(stored) == left_out


def test_every_setting_of_a_recipe_is_stored():
    settings = {field.name for field in dataclasses.fields(Recipe)}
    assert set(recipe_record(Recipe(model="mlp", activation="tanh"))) == settings
    # A setting that 0.1.0 lacked is left out at its default, so that its requests keep their ids.
    assert set(recipe_record(Recipe())) == settings - {"activation"}
