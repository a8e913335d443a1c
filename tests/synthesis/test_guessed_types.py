"""A frame whose types a reader guessed is refused, or reads the others as its neighbour does."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakspan import InputError
from leakspan.ledger import create_ledger
from leakspan.synthesis import drawing_from, gated, synthesise
from leakspan.tables import read_private

READERS = {
    "pandas": pd.read_csv,
    "pandas with Arrow": lambda file: pd.read_csv(file, engine="pyarrow"),
    "Polars": pl.read_csv,
    "Polars with dates": lambda file: pl.read_csv(file, try_parse_dates=True),
    "Arrow": pyarrow.csv.read_csv,
}
USUAL = ["52000", "0", "-3.25", "007", "1e5", "+3", " 12", ".5", "True", "false", "TRUE", "2020-03-15"]
ODD = [*USUAL, "?", "", " ", "NA", "n/a", "nan", "inf", "1_000", "٣", "9" * 30, "1e999", "1.2.3", "0x1F", "-"]
ODD += ["tRuE", "2020-13-45", "2020-03-15 10:00", "2020-03-15T10:00:00Z", "9999-12-31", "20200315", "12%"]
PEOPLE = 30


@gated(private=["d"], differ="record", adjacency="add-remove")
def texts(d, *, epsilon):
    """How many of the usual people have a cell of text."""
    return d.count(lambda r: r["usual"] == "y" and isinstance(r["x"], str))


def exactly(function, *arguments):
    with drawing_from(lambda scale: 0):
        return function(*arguments, epsilon=1)


def table(usual, odd=(), reader=pd.read_csv):
    rows = [f"y,{usual}"] * PEOPLE + [f"n,{each}" for each in odd]
    return reader(io.BytesIO("\n".join(["usual,x", *rows, ""]).encode()))


def answers_or_none(usual, odd, reader):
    try:
        frame = table(usual, odd, READERS[reader])
    except (pl.exceptions.ComputeError, pyarrow.ArrowInvalid):
        return None
    try:
        return exactly(texts, frame)
    except InputError:
        return None


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("usual", USUAL)
def test_tables_that_pass_read_the_others_alike(usual, reader):
    found = {odd: answers_or_none(usual, odd, reader) for odd in [(), *((each,) for each in ODD)]}
    passed = {odd: answer for odd, answer in found.items() if answer is not None}
    assert len(set(passed.values())) <= 1, passed
    assert passed or usual in ("+3", " 12")


@settings(max_examples=150, deadline=None)
@given(st.text("0123456789+-.eE_ xinfa:T", max_size=12), st.sampled_from(sorted(READERS)))
def test_no_odd_cell_passes_with_the_others_as_text(odd, reader):
    assert answers_or_none("52000", [odd], reader) in (0, None)


def test_all_the_rows_of_one_person_are_one_person_s():
    @gated(private=["d"], differ="record", adjacency="add-remove", person="id")
    def rich(d, *, epsilon):
        return d.count(lambda r: r["x"] > 5)

    frame = pd.DataFrame({"id": [1, 2, 3, *[4] * 50], "x": ["7", "8", "9", *["?"] * 50]})
    with pytest.raises(InputError, match="'x' holds numbers as text"):
        exactly(rich, frame)


@pytest.mark.parametrize("column", [pd.Series, pd.Index, np.array, pyarrow.array, pl.Series])
def test_a_lone_column_is_checked_and_a_list_is_not(column):
    @gated(private=["d"], differ="record", adjacency="add-remove")
    def rich(d, *, epsilon):
        return d.count(lambda x: float(x) > 5)

    cells = ["7"] * PEOPLE + ["secret"]
    with pytest.raises(InputError, match="'d' holds numbers as text") as refusal:
        exactly(rich, column(cells))
    assert "secret" not in str(refusal.value)
    assert exactly(rich, cells) == PEOPLE


def test_one_text_in_an_array_of_rows_is_refused():
    @gated(private=["d"], differ="record", adjacency="add-remove")
    def rich(d, *, epsilon):
        return d.count(lambda x: x[0] > 5)

    with pytest.raises(InputError, match="numbers as text"):
        exactly(rich, np.array([[7, 8]] * PEOPLE + [[7, "?"]]))


WANTED = "x"


def is_rich(row):
    return row[WANTED] > 5


def test_columns_that_a_helper_or_an_argument_names_are_checked_and_no_others():
    @gated(private=["d"], differ="record", adjacency="add-remove")
    def by_helper(d, *, epsilon):
        return d.count(lambda r: r["usual"] == "y" and is_rich(r))

    @gated(private=["d"], differ="record", adjacency="add-remove")
    def by_argument(d, column, *, epsilon):
        return d.count(lambda r: r["usual"] == "y" and r[column] > 5)

    frame = table("7", ["?"]).assign(age=40)
    for call in (lambda: exactly(by_helper, frame), lambda: exactly(by_argument, frame, "x")):
        with pytest.raises(InputError, match="'x' holds numbers"):
            call()
    assert exactly(by_argument, frame, "age") == PEOPLE


@pytest.mark.parametrize(
    "cells",
    [
        ["06000", "75011"],
        ["0", "1", "2", "3+"],
        ["2020-03-15", "1999-01-01"],
        ["15/03/2020"],
        ["a", "b", "1"],
    ],
)
def test_columns_that_are_meant_as_text_pass(cells):
    assert exactly(texts, pd.DataFrame({"usual": "y", "x": cells * PEOPLE})) == len(cells) * PEOPLE


def test_the_refusal_charges_nothing_and_its_advice_works(tmp_path, written):
    file, schema = (
        tmp_path / "people.csv",
        {"format": 1, "columns": {"x": {"type": "number", "bounds": [0, 9]}}},
    )
    file.write_text("x\n" + "7\n" * PEOPLE + "?\n")
    made = synthesise(
        written("def f(df):\n    return (df['x'] > 5).sum()\n"),
        private="df",
        differ="record",
        adjacency="add-remove",
    )
    ledger = create_ledger(tmp_path / "ledger.db", epsilon=3000, delta=0, adjacency="add-remove")
    with pytest.raises(InputError, match="read_private"):
        made.release(pd.read_csv(file), epsilon=1000, ledger=ledger)
    converted = pd.read_csv(file).apply(pd.to_numeric, errors="coerce")
    paid = [
        made.release(frame, epsilon=1000, ledger=ledger)
        for frame in (read_private(file, schema, ["x"]), converted)
    ]
    assert [(each.output, each.entry) for each in paid] == [(PEOPLE, 1), (PEOPLE, 3)]
