"""The attacks on a synthetic table reach its ceiling, and catch planted mistakes."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from leakspan.audit import attack_generation, attack_rows
from leakspan.audit.synthetic import floor
from leakspan.generation import curator, generate, preview_generation
from leakspan.generation.layout import layout_of
from leakspan.tables import load_schema

SCHEMA = {"person": "id", "columns": {"a": {"values": ["x", "y"]}, "b": {"type": "category"}}}


def attacked(adjacency="substitute", **options):
    preview = preview_generation(schema=SCHEMA, epsilon=3, delta=1e-5, adjacency=adjacency, **options)
    return attack_generation(preview, runs=4, seed=1)


@pytest.mark.parametrize(("adjacency", "max_rows"), [("substitute", 1), ("add-remove", 3)])
def test_the_floor_is_near_the_ceiling(monkeypatch, adjacency, max_rows):
    """The floor passes the ceiling with probability below 0.05, and far less since 8 % goes on choices."""
    monkeypatch.setattr(floor, "_OUTLIER_RUNS", 2)
    found = attacked(adjacency, max_rows=max_rows, target="a")
    assert 0.8 * 3 < found.span.floor.epsilon <= 3
    assert 1 < found.strict_bound < found.curve_bound


def test_half_the_noise_is_caught(monkeypatch):
    honest = curator.noisy_totals
    monkeypatch.setattr(floor, "_OUTLIER_RUNS", 2)
    monkeypatch.setattr(
        curator, "noisy_totals", lambda totals, unit, sigma, source: honest(totals, unit, sigma / 2, source)
    )
    assert attacked().span.contradicted


@pytest.mark.slow
@pytest.mark.parametrize("mistake", ["bounds", "values", None])
def test_bounds_or_values_taken_from_the_data_are_caught(monkeypatch, mistake):
    honest = floor.synthesised

    def peeking(mechanism, table, source, **options):
        if "amount" in table.columns and mistake:
            columns = mechanism.layout.facts()["columns"]
            if mistake == "bounds":
                columns["amount"]["bounds"] = [table["amount"].min(), table["amount"].max()]
            else:
                columns["code"]["values"] = table["code"].unique().sort().to_list()
            layout = layout_of(load_schema({"person": "person", "columns": columns}))
            mechanism = replace(mechanism, layout=layout)
        return honest(mechanism, table, source, **options)

    monkeypatch.setattr(floor, "synthesised", peeking)
    found = attacked()
    assert found.span.contradicted == bool(mistake)
    assert (found.games["outlier"].curve_bound > 3) == bool(mistake)


def test_inference_tells_copied_rows_from_synthetic_ones():
    random = np.random.default_rng(0)
    schema = {"columns": {name: {"values": list(range(8))} for name in "abcdef"}}
    table, control = (pl.DataFrame({name: random.integers(8, size=1000) for name in "abcdef"}) for _ in "12")
    request = {"schema": schema, "epsilon": 3, "adjacency": "substitute"}
    preview, made = preview_generation(**request), generate(table, **request, seed=0)
    copied = replace(made, answer=replace(made.answer, frame=table))
    honest, leaky, twin = (
        attack_rows(table, preview, secrets=["a"], seed=0, **given).secrets[0]
        for given in ({"release": made, "control": control}, {"release": copied, "control": control}, {})
    )
    assert honest.low < 0 < honest.high < 0.15
    assert twin.low < 0 < twin.high
    assert min(leaky.low, honest.real_risk, twin.real_risk) > 0.9
