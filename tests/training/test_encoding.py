import datetime

import numpy as np
import polars as pl
import pytest

from leakspan.core.errors import InputError
from leakspan.core.randomness import Rehearsal
from leakspan.mechanisms.rounded_gaussian import NoiseGrid, noise_grid
from leakspan.tables.schema import load_schema
from leakspan.training.encoding import Encoding, Scaled, layout
from leakspan.training.examples import group_rows, schema_classes
from leakspan.training.networks.plain import plain_examples
from leakspan.training.networks.standardising import QUERIES, privately_standardised


def standardised(frame, bounds, *, starts=None, noise=15, seed=0):
    low, high = bounds
    numbers = tuple(Scaled(name, low, high, (low + high) / 2, (high - low) / 2) for name in frame.columns)
    starts = np.arange(frame.height + 1) if starts is None else starts
    return privately_standardised(
        Encoding(numbers), frame, starts, people=5000, noise_multiplier=noise, randomness=Rehearsal(seed)
    ).scaled


def test_identifiers_text_and_the_label_are_never_features(schema):
    schema["columns"]["income"]["role"] = "identifier"
    assert layout(load_schema(schema), "default", ["job"]).columns == ("opened", "postcode")


def test_cells_are_encoded_from_the_schema_alone(schema):
    schema["columns"]["opened"]["bounds"] = ["2020-01-01", "2020-01-05"]
    encoding = layout(load_schema(schema), "default")
    frame = pl.DataFrame(
        {
            "income": [7.5e8, 1e300, None],
            "job": ["nurse", "pirate", None],
            "opened": [datetime.date(2020, 1, 2), datetime.date(1900, 1, 1), None],
            "postcode": ["01100", "75001", None],
        }
    )
    inputs = encoding.encode(frame)
    rows = [{name: x for name, x in zip(encoding.feature_names, row, strict=True) if x} for row in inputs]
    assert rows == [
        {"income": 0.5, "job=nurse": 1, "opened": -0.5, "postcode#01": 1},
        {"income": 1, "opened": -1, "postcode#75": 1},
        {},
    ]


def test_categories_with_no_public_list_are_hashed_to_fixed_buckets():
    encoding = layout(load_schema({"columns": {"shop": {"type": "category"}, "y": {"values": [0, 1]}}}), "y")
    # The CRC-32 of "123456789" is the standard's check value, 3421780262.
    assert np.flatnonzero(encoding.encode(pl.DataFrame({"shop": ["123456789"]}))[0]).tolist() == [62]


def test_rows_are_grouped_by_person_and_those_without_a_label_or_person_are_left_out():
    labels, persons = pl.Series(["b", "a", "?", "a", "b", None]), pl.Series(["x", "y", "x", "x", None, "z"])
    grouping = group_rows(labels, persons, ["a", "b"])
    assert (grouping.rows.tolist(), grouping.starts.tolist(), grouping.labels.tolist()) == (
        [0, 3, 1],
        [0, 2, 3],
        [1, 0, 0],
    )


def test_classes_come_from_the_schema_or_not_at_all():
    columns = {
        "stars": {"bounds": [1, 3], "step": 1},
        "price": {"bounds": [1, 3]},
        "shop": {"type": "category"},
    }
    schema = load_schema({"columns": columns})
    assert schema_classes(schema, "stars") == ("1", "2", "3")
    for label in ("price", "shop"):
        with pytest.raises(InputError, match="never read from the data"):
            schema_classes(schema, label)


@pytest.mark.parametrize("bounds", [(-2000, 30_000), (-1e6, 1e6), (-1e15, 1e15)])
def test_means_and_scales_are_found_however_loose_the_bounds(bounds):
    normal = np.random.default_rng(0).normal(size=5000)
    columns = {
        "age": 40 + 12 * normal,
        "rate": 0.003 * normal,
        "debt": -200 * np.exp(normal / 2),
        "day": 19_000 + 400 * normal,
    }
    frame = pl.DataFrame(columns).with_columns(gappy=pl.when(pl.int_range(5000) % 2 == 0).then("age"))
    for number in standardised(frame, bounds):
        values = frame[number.column]
        assert abs(number.mean - values.mean()) < 0.3 * number.scale
        assert 0.5 < number.scale / values.std() < 2


@pytest.mark.parametrize("values", [[], [None] * 50, [7.0] * 5000, [1e300] * 5000])
def test_degenerate_columns_get_a_usable_scale(values):
    frame = pl.DataFrame({"x": pl.Series(values, dtype=pl.Float64)})
    (number,) = standardised(frame, (0, 100))
    assert 0 <= number.low <= number.mean <= number.high <= 100
    assert np.all(np.abs(Encoding((number,)).encode(frame)) <= 6.001)


@pytest.mark.parametrize("own_rows", [1, 40])
def test_a_person_moves_the_queries_by_no_more_than_is_priced(monkeypatch, own_rows):
    """The sums that reach the noise are compared on neighbouring tables, with the answers held equal."""
    frame = pl.DataFrame(np.random.default_rng(1).normal(50, 5, (2000, 3)), schema=["a", "b", "c"])
    sums, answers, noisy = [], [], NoiseGrid.noisy

    def recorded(grid, total, randomness):
        sums.append(total)
        if len(answers) < 3 * QUERIES:
            answers.append(noisy(grid, total, randomness))
        return answers[(len(sums) - 1) % (3 * QUERIES)]

    monkeypatch.setattr(NoiseGrid, "noisy", recorded)
    standardised(frame, (0, 1000))
    larger = pl.concat([frame, pl.DataFrame({name: [1e9] * own_rows for name in frame.columns})])
    standardised(larger, (0, 1000), starts=np.append(np.arange(2001), larger.height))
    assert len(sums) == 2 * 3 * QUERIES
    moved = sum(
        int(step) ** 2
        for before, after in zip(sums, sums[3 * QUERIES :], strict=False)
        for step in after - before
    )
    assert 0.999 < moved / (QUERIES * noise_grid(15).radius ** 2) <= 1


def test_the_plain_encoder_has_the_same_layout_with_exact_moments(table, schema):
    examples, encoding = plain_examples(table, "default", schema=schema)
    assert encoding.feature_names == layout(load_schema(schema), "default").feature_names
    assert (encoding.scaled[0].mean, encoding.scaled[0].scale) == pytest.approx(
        (table["income"].mean(), table["income"].std(ddof=0))
    )
    assert np.array_equal(np.array(examples.classes)[examples.labels], table["default"].to_numpy())


def test_the_plain_encoder_needs_no_schema(table):
    examples, encoding = plain_examples(table, "default", drop=["note"])
    assert encoding.columns == ("income", "job", "opened", "postcode")
    assert examples.classes == ("no", "yes")
