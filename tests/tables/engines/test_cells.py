"""Each engine reads a cell as the reader of files does."""

import functools
import itertools
import secrets
from datetime import date
from decimal import Decimal
from urllib.parse import urlsplit

import polars as pl
import pytest

from leakspan.tables.cells import Spelling, person_keys, typed
from leakspan.tables.dialect import DateOrder, ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.cells import person_cells, typed_cells
from leakspan.tables.engines.opening import open_engine
from leakspan.tables.engines.sources import PostgresTable
from leakspan.tables.schema import Column
from tests.tables.spellings import CATEGORIES, DATES, KEYS, NUMBERS, POSTCODES

ODD = [
    "",
    " ",
    "NA",
    "\\N",
    "a\ufffd",
    "'=1",
    "a\u00a0b",
    "1\n2",
    "2\u2028",
    "9" * 400,
    "1e999",
    "$1 \\1",
    "🙂",
]


def text(cases):
    return pl.Series([*cases.cells, *ODD]), cases.column


COLUMNS = {
    "categories": text(CATEGORIES),
    "numbers": text(NUMBERS),
    "dates": text(DATES),
    "postcodes": text(POSTCODES),
    "person": text(KEYS),
    "whole codes": (pl.Series([1, 2, 3, -9]), Column(values=["01", "2.0"], missing=[-9])),
    "float codes": (pl.Series([2.0, 2.5, -0.0, float("inf")]), Column(values=["02", "2.50", "0"])),
    "decimal codes": (pl.Series([Decimal("2.000"), Decimal("2.500")]), Column(values=["2", "2.5"])),
    "flags": (pl.Series([True, False]), Column(values=["True", "no"], aliases={"false": "no"})),
    "whole dates": (pl.Series([20240131, 45322, 0]), Column(type="date")),
}
OPTIONS = ReadOptions(decimal=",", date_order="dmy")


def in_engine(engine, name, column):
    return (
        person_cells(engine, name, column) if name == "person" else typed_cells(engine, name, column, OPTIONS)
    )


def in_file(cells, name, column):
    return (
        person_keys(cells, column) if name == "person" else typed(cells, column, Spelling(",", DateOrder.DMY))
    )


@pytest.mark.parametrize(
    "place", ["duckdb", "postgres", pytest.param("spark", marks=pytest.mark.slow)], indirect=True
)
def test_an_engine_agrees_with_the_reader_cell_for_cell(place):
    height = max(len(cells) for cells, _ in COLUMNS.values())
    frame = pl.DataFrame(
        {name: cells.extend_constant(None, height - len(cells)) for name, (cells, _) in COLUMNS.items()}
    )
    with open_engine(place(frame.with_row_index("row").cast({"row": pl.Int64}))) as engine:
        read = {f"x{at}": in_engine(engine, name, COLUMNS[name][1]) for at, name in enumerate(COLUMNS)}
        result = engine.run(syntax.select(engine.table, r=engine.column("row"), **read)).sort("r").drop("r")
    for found, (name, (_, column)) in zip(result, COLUMNS.items(), strict=True):
        pairs = zip(frame[name], found, in_file(frame[name], name, column), strict=True)
        assert [(name, *pair) for pair in pairs if pair[1] != pair[2]] == []


def read_postgres(url, name, layout, rows, read):
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE TABLE {name} (x {layout}); INSERT INTO {name} VALUES {rows}")
    with open_engine(PostgresTable(url, name)) as engine:
        return engine.run(syntax.select(engine.table, x=read(engine, "x")))["x"].to_list()


_tables = itertools.count()


@pytest.mark.parametrize(
    ("layout", "rows", "keys"),
    [
        (
            "numeric",
            "(7), (7.0), (7.000), (7.5), (7.50), (70), ('NaN')",
            ["7", "7", "7", "7.5", "7.5", "70", None],
        ),
        ("char(8)", "('7'), (' 7'), ('7.0')", ["7", "7", "7"]),
        ("real", "(7), (0.1), (0), ('-0')", ["7", "0.1", "0", "0"]),
    ],
)
def test_postgres_spellings_of_one_key_are_one_person(postgres_url, layout, rows, keys):
    assert read_postgres(postgres_url, f"keys_{next(_tables)}", layout, rows, person_cells) == keys


def test_a_float_of_32_bits_is_the_number_that_it_prints_as(place, request):
    def read(engine, name):
        return typed_cells(engine, name, Column(type="number"), OPTIONS)

    if place.engine == "postgres":
        url = request.getfixturevalue("postgres_url")
        found = read_postgres(url, "singles", "real", "(0.1), (2.7), ('NaN'), ('Infinity')", read)
    else:
        cells = pl.Series([0.1, 2.7, float("nan"), float("inf")], dtype=pl.Float32)
        with open_engine(place(pl.DataFrame({"x": cells}))) as engine:
            found = engine.run(syntax.select(engine.table, x=read(engine, "x")))["x"].to_list()
    assert found == [0.1, 2.7, None, None]


def test_postgres_reads_cells_in_a_database_that_is_not_unicode(postgres_url):
    import psycopg

    name = f"latin_{secrets.token_hex(4)}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    url = urlsplit(postgres_url)._replace(path=f"/{name}").geturl()
    for kind, cases, cell, value in [
        ("words", CATEGORIES, "EMPLOYÉ", "employé"),
        ("numbers", NUMBERS, "£1\u00a0250", 1250),
        ("days", DATES, "1 FÉVRIER 2024", date(2024, 2, 1)),
    ]:
        read = functools.partial(typed_cells, column=cases.column, options=OPTIONS)
        assert read_postgres(url, kind, "text", f"('{cell}')", read) == [value]
