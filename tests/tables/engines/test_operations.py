"""The same cells and the same operations give the same answers on every engine."""

import math
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines import syntax
from leakspan.tables.engines.base import Storage
from leakspan.tables.engines.cells import date_cells, number_cells, text_cells, typed_cells
from leakspan.tables.engines.opening import open_engine
from leakspan.tables.schema import Column

HOSTILE = ["it's", 'a"b', "a\\", "%s ${env:HOME} {x}", "é🙂", "x'); DROP TABLE data; --", "a\nb", "A", "a"]


def typed(**facts):
    return lambda *column: typed_cells(*column, Column(**facts), ReadOptions())


# Each case: the stored cells, how they are read, and what must come out.
CELLS = {
    "floats": (
        [1.5, math.nan, math.inf, -math.inf, None, 1e300, 1e-300, -2.5],
        number_cells,
        [1.5, None, None, None, None, None, 0.0, -2.5],
    ),
    "integers": ([-(2**63), 2**63 - 1, None, 7], number_cells, [-(2.0**63), 2.0**63, None, 7.0]),
    "decimals": ([Decimal("0.10"), Decimal("-1234.57"), None], number_cells, [0.1, -1234.57, None]),
    "booleans": ([True, False, None], number_cells, [1.0, 0.0, None]),
    "numbers in text": (
        [" 2.5 ", "1.00E+05", "abc", "", "NaN", "1e999", "-.5", "+3.", "1e-99", "1\n2", "9" * 400],
        number_cells,
        [2.5, 1e5, None, None, None, None, -0.5, 3.0, 0.0, None, None],
    ),
    "decimal commas": (["2,5", "2.5"], lambda *column: number_cells(*column, ","), [2.5, 2.5]),
    'odd "name", `with` $marks.%': (
        [*HOSTILE, " b\t", "", "NA"],
        text_cells,
        [*HOSTILE, "b", None, None],
    ),
    "listed marks": (["NA", "NULL"], typed(values=["NA"]), ["NA", None]),
    "listed numbers": (
        ["1.0", "-2,00", "3.0", "4.0", "10", "1.5"],
        typed(values=["1", "-2", "3", "3.0"]),
        ["1", "-2", "3.0", "4.0", "10", "1.5"],
    ),
    "listed decimals": ([Decimal("1.00"), Decimal("2.50")], typed(values=["1"]), ["1", "2.50"]),
    "postcodes": ([1000, 75011, None], typed(type="postcode"), ["01000", "75011", None]),
    "FLOATS as text": ([2.0, -0.0, 2.5, math.nan, math.inf], text_cells, ["2", "0", "2.5", None, None]),
    "long numbers as text": ([2**62, 2**62 + 1], text_cells, [str(2**62), str(2**62 + 1)]),
    "booleans as text": ([True, False], text_cells, ["true", "false"]),
    "dates in text": (
        ["2024-02-29", "2023-02-29", "1900-02-29", "2000-02-29 10:00", "0000-01-01", "2024-04-31", "soon"],
        date_cells,
        [date(2024, 2, 29), None, None, date(2000, 2, 29), None, None, None],
    ),
    "day first": (
        ["13/01/2020", "01/13/2020", "2020-01-13"],
        lambda *column: date_cells(*column, "dmy"),
        [date(2020, 1, 13), None, date(2020, 1, 13)],
    ),
    "times": ([datetime(2024, 12, 31, 23, 59), None], date_cells, [date(2024, 12, 31), None]),
}
HEIGHT = max(len(cells) for cells, _, _ in CELLS.values())


def padded(cells):
    return [*cells, *[None] * (HEIGHT - len(cells))]


def test_cells_follow_one_rule(place):
    frame = pl.DataFrame({"row": range(HEIGHT)} | {name: padded(case[0]) for name, case in CELLS.items()})
    with open_engine(place(frame)) as engine:
        assert list(engine.columns) == frame.columns
        assert engine.columns["decimals"] is Storage.DECIMAL
        columns = {f"x{at}": read(engine, name) for at, (name, (_, read, _)) in enumerate(CELLS.items())}
        result = engine.run(syntax.select(engine.table, r=engine.column("row"), **columns)).sort("r")
        with pytest.raises(InputError, match="Did you mean 'floats'"):
            engine.column("flots")
        with pytest.raises(InputError, match="stored as timestamp"):
            number_cells(engine, "times")
    found = dict(zip(CELLS, result.drop("r").to_dict(as_series=False).values(), strict=True))
    assert found == {name: padded(case[2]) for name, case in CELLS.items()}


def test_arithmetic_is_exact_and_text_stays_text(place):
    frame = pl.DataFrame({"word": HOSTILE, "big": [2**62] * len(HOSTILE)})
    with open_engine(place(frame)) as engine:
        total = engine.exact_sum(engine.column("big"))
        listed = syntax.among(text_cells(engine, "word"), map(syntax.text, HOSTILE[:-1]))
        query = syntax.select(
            engine.table,
            total=total,
            share=engine.quotient(total, syntax.integer(-17)),
            found=syntax.call("COUNT", syntax.case((listed, syntax.integer(1)))),
            hexadecimal=engine.hex_integer(syntax.text("ffffff01")),
            below=engine.floor(syntax.double(-2.5)),
            huge=engine.floor(syntax.double(1e25)),
        )
        row = engine.run(query).row(0)
    assert row == (9 * 2**62, -(9 * 2**62 // 17), len(HOSTILE) - 1, 0xFFFFFF01, -3.0, 1e25)


def test_an_uploaded_mapping_is_joined_and_the_result_written(place, tmp_path):
    mapping = pl.DataFrame({"leaf": HOSTILE, "level": range(len(HOSTILE))})
    destination = "Result" if place.engine == "postgres" else str(tmp_path / "result.parquet")
    with open_engine(place(pl.DataFrame({"word": HOSTILE[::-1]}))) as engine:
        word = text_cells(engine, "word")
        query = syntax.select(engine.table, a=word, b=exp.column("level")).join(
            engine.upload(mapping), on=syntax.binary(exp.EQ, word, exp.column("leaf"))
        )
        with engine.writing(query, ['a "word"', "Level"], destination, force=False) as again:
            back = again.run(syntax.select(again.table, a=again.column('a "word"'), b=again.column("Level")))
        with pytest.raises(InputError, match="already exists"):
            engine.check_destination(destination, force=False)
    assert back.sort("b").rows() == mapping.rows()
