import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from leakspan import InputError
from leakspan.core.limits import Limit
from leakspan.tables import ReadOptions, limits, read_table, sources
from leakspan.tables.detection import delimited
from leakspan.tables.table import Remark

CLEAN = """name,born,postcode,income,balance
Zoé,1990-01-31,01000,100000,1234.5
Noël,1985-12-02,75011,24000,-20.25
Léa,2001-07-14,20000,9000,0.75
"""
EXPECTED = pl.DataFrame(
    {
        "name": ["Zoé", "Noël", "Léa"],
        "born": [datetime.date(1990, 1, 31), datetime.date(1985, 12, 2), datetime.date(2001, 7, 14)],
        "postcode": ["01000", "75011", "20000"],
        "income": [100_000, 24_000, 9000],
        "balance": [1234.5, -20.25, 0.75],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, ROWS = CLEAN.split("\n", 1)


def changed(text, **new):
    for column, cells in new.items():
        for old, cell in zip(EXPECTED[column], cells, strict=True):
            text = text.replace(str(old), cell)
    return text


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cp1252": CLEAN.encode("cp1252"),
    "mac-roman": CLEAN.encode("mac-roman"),
    "marked-utf-8": CLEAN.encode("utf-8-sig"),
    "marked-utf-16": CLEAN.encode("utf-16"),
    "unmarked-utf-16": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decomposed-accents": CLEAN.replace("é", "e\u0301"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " , "),
    "sep-line": "sep=;\n" + SEMICOLONS,
    "titles": "Applicants, 2024\n\n" + CLEAN,
    "padded-titles": "Applicants,,,,\nExported,2024-01-05,,,\n,,,,\n" + CLEAN,
    "group-names": "Who,,,Money,\n" + CLEAN,
    "units": f"{HEADER}\n,,,EUR,(€)\n{ROWS}",
    "dashes": f"{HEADER}\n,,-,------,-\n{ROWS}",
    "blank-rows": CLEAN.replace("\n", "\n\n") + ",,,,\n",
    "trailing-separator": CLEAN.replace("\n", ",\n"),
    "repeated-header": CLEAN.replace("Léa", f"{HEADER}\nLéa"),
    "total-and-source": CLEAN + "Total,,,133000,\n\nSource: the bank,,,,\n",
    "decimal-comma": SEMICOLONS.replace(".", ","),
    "french-money": changed(SEMICOLONS, balance=["1\u202f234,50 €", "−20,25 €", "0,75 €"]),
    "thousands-points": changed(SEMICOLONS.replace(".", ","), income=["100.000", "24.000", "9.000"]),
    "accounts": changed(CLEAN, balance=['"$1,234.50"', "($20.25)", "75%"]),
    "exponent": CLEAN.replace("100000", "1.00E+05"),
    "day-first": changed(CLEAN, born=["31/01/1990", "02/12/1985", "14/07/2001"]),
    "month-first": changed(CLEAN, born=["1/31/90", "12/2/85", "7/14/01"]),
    "month-names": changed(CLEAN, born=["31 janvier 1990", "02-Dec-85", '"July 14, 2001"']),
    "midnight": changed(CLEAN, born=["1990-01-31 00:00:00", "1985-12-02T00:00", "2001/07/14"]),
    "postcodes-as-numbers": changed(CLEAN, postcode=["1000", "75011", "20000"]),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, form):
    assert_frame_equal(read_table(saved(SAVED_AS[form])).frame, EXPECTED)


@pytest.mark.parametrize(
    ("content", "message", "options", "value"),
    [
        (
            "a,b\n01/02/2024,x\n",
            'Line 2.*date_order="dmy"',
            {"date_order": "mdy"},
            datetime.date(2024, 1, 2),
        ),
        ("a;b\n1.234;x\n", r'1234.0 \(`ReadOptions.decimal=","`\)', {"decimal": ","}, 1234),
        ("a;b\n1,234;x\n", "ReadOptions.decimal", {"decimal": ","}, 1.234),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(saved, content, message, options, value):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))
    assert read_table(saved(content), ReadOptions(**options)).frame[0, "a"] == value


def test_the_chosen_encoding_is_said_and_can_be_overridden(saved, caplog):
    content = "a,b\nПривет,1\n".encode("cp1251")
    assert f"was read as {read_table(saved(content)).dialect.encoding}." in caplog.text
    assert read_table(saved(content), ReadOptions(encoding="cp1251")).frame[0, "a"] == "Привет"
    with pytest.raises(InputError, match="line 2: it is not utf-8"):
        read_table(saved(content), ReadOptions(encoding="utf-8"))


@pytest.mark.parametrize("cell", ["x" * 200_000, "x\0y"], ids=["long", "nul"])
def test_an_odd_cell_does_not_stop_the_separator_being_found(saved, cell):
    table = read_table(saved("a;b\n" + "word;1\n" * 30 + f'{cell};2\n"z";3\n'))
    assert table.frame["b"].to_list()[-2:] == [2, 3]


def test_plain_ascii_is_utf8(saved, caplog):
    assert read_table(saved("a,b\nx,1\n")).dialect.encoding == "utf-8"
    assert not caplog.text


def test_one_column_with_decimal_commas_is_read_with_a_stated_separator(saved):
    table = read_table(saved("amount\n1,5\n2,25\n"), ReadOptions(separator=";"))
    assert table.frame["amount"].to_list() == [1.5, 2.25]


@pytest.mark.parametrize("bad", ["31/02/1990", "12/25/1990"])
def test_a_date_that_does_not_exist_is_rejected_and_not_rolled_over(saved, bad):
    with pytest.raises(InputError, match=f"Line 3, column 'd': '{bad}' is not a date"):
        read_table(saved(f"d,n\n13/01/1990,1\n{bad},2\n"), ReadOptions(date_order="dmy"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells, where line 1 has 2"),
        ("a,b\n1,2,5\n3,4,5\n6,7,5\n", "line 2: 3 cells, where line 1 has 2"),
        (b"%PDF-1.7\n\xe2\xe3", "not a table"),
        ("<html><table></table></html>", "web page"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "not a whole gzip file"),
        (b"PK\x03\x04 broken", "not a workbook"),
        (b"PAR1 broken", "not a whole Parquet file"),
        ('{"a": 1}\n{"a": \n', "line 2: this is not one JSON object"),
        (",".join(["a"] * 20_001), "Too many columns"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_unreadable_file_gets_a_message_that_names_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_a_gzip_bomb_is_refused_before_it_is_unpacked(saved, monkeypatch):
    monkeypatch.setattr(sources, "_UNPACKED_BYTES_ALWAYS_ALLOWED", 2**20)
    with pytest.raises(InputError, match="unpacked for each byte"):
        read_table(saved(gzip.compress(b"0" * 2**22), "bomb.csv.gz"))


def test_a_workbook_that_would_fill_the_memory_is_refused(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", Limit(100, "bytes in an unpacked workbook"))
    with pytest.raises(InputError, match="unpacked workbook"):
        read_table(tmp_path / "far.xlsx")


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("a,,a,a_2\n1,2,3,4\n", ["a", "column_2", "a_3", "a_2"], 1),
        (ROWS, [f"column_{n}" for n in range(1, 6)], 3),
        ("land,2022,2023\nFR,5,7\nDE,8,3\n", ["land", "2022", "2023"], 2),
        ("0,1,2\n5,7,9\n4,4,1\n", ["0", "1", "2"], 2),
        (",a\n0,5\n1,7\n", ["column_1", "a"], 2),
        ("*,^a$\n1,2\n", ["*_", "^a$_"], 1),
        ("a;b;c\n", ["a", "b", "c"], 0),
        ('"two\nlines",b\n1,2\n', ["two lines", "b"], 1),
        ("Exported,2024-01-05\n\na,b\nx,1\ny,2\n", ["a", "b"], 2),
        ("employer,pay\nAxa,10\nEDF,20\nTotal,25\n", ["employer", "pay"], 3),
    ],
)
def test_headers(saved, content, names, rows):
    frame = read_table(saved(content)).frame
    assert (frame.columns, frame.height) == (names, rows)


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("x", ["1", "NA", "-", "?", "#DIV/0!", "inf"], [1, None, None, None, None, None]),
        ("x", ["flu", "NULL", "none", "NA", "?"], ["flu", None, "none", None, "?"]),
        ("x", ["FR", "NA"], ["FR", "NA"]),
        ("x", ["01", "2A", "75"], ["01", "2A", "75"]),
        ("x", ["007", "120"], ["007", "120"]),
        ("x", ["12345678901234567", "+33612345678"], ["12345678901234567", "+33612345678"]),
        ("x", ['"a ""b"",\nc"', "5'10\""], ['a "b",\nc', "5'10\""]),
        ("zip", ["1000", "9000"], ["1000", "9000"]),
        ("birth_date", ["32904", "19851202"], [datetime.date(1990, 1, 31), datetime.date(1985, 12, 2)]),
        ("x", ["1/13/2024 2:05 PM"], [datetime.datetime(2024, 1, 13, 14, 5)]),
    ],
)
def test_cells(saved, name, cells, values):
    content = f"{name},n\n" + "".join(f"{cell},1\n" for cell in cells)
    assert read_table(saved(content)).frame[name].to_list() == values


def test_what_the_reader_decided_is_noted_and_logged(saved, caplog):
    rows = "".join(f"{n},1{n}/01/85,flu\n" for n in range(3, 9))
    table = read_table(saved(f"n,d,illness\n{rows}about 5,13/01/85,Flu.\n7,13/01/85\n"))
    remarks = {Remark.MOSTLY_NUMBERS, Remark.TWO_DIGIT_YEARS, Remark.SPELLINGS, Remark.SHORT_ROWS}
    assert {note.remark for note in table.notes} == remarks
    assert "'n' was read as text, for its cells that are not numbers: 1, from line 8." in caplog.messages


def test_a_schema_fixes_types_and_names_a_headerless_file(saved):
    schema = {"file": {"header": False}, "columns": {"code": {"type": "category"}, "n": {"type": "number"}}}
    assert read_table(saved("1,007\n2,5\n"), schema=schema).frame.rows() == [("1", 7), ("2", 5)]
    with pytest.raises(InputError, match="Line 2, column 'n': 'five' is not a number"):
        read_table(saved("1,7\n2,five\n"), schema=schema)


def test_a_workbook_is_read_from_its_fullest_sheet_below_its_titles(tmp_path):
    rows = [["Applicants"], [], *([None, *row] for row in [EXPECTED.columns, *EXPECTED.rows()])]
    path = workbook(tmp_path / "book.xlsx", cover=[["a", "b"], [1e-12, 0.1234567890123]], data=rows)
    table = read_table(path)
    assert_frame_equal(table.frame, EXPECTED)
    assert (table.dialect.sheet, table.dialect.header_row) == ("data", 3)
    assert read_table(path, ReadOptions(sheet="1")).frame.rows() == [(1e-12, 0.1234567890123)]
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read_table(path, ReadOptions(sheet="dta"))


def test_numbers_typed_as_text_sit_beside_true_ones_in_a_sheet(tmp_path):
    path = workbook(tmp_path / "book.xlsx", data=[["a", "b"], [1.234, "1.234"], ["2,5", "7.000"]])
    assert read_table(path).frame.rows() == [(1.234, 1234), (2.5, 7000)]


def test_json_lines_json_arrays_and_parquet(saved, tmp_path):
    EXPECTED.write_parquet(tmp_path / "table.parquet")
    paths = saved(EXPECTED.write_ndjson(), "a.jsonl"), saved(EXPECTED.write_json(), "a.json")
    for path in (*paths, tmp_path / "table.parquet"):
        assert_frame_equal(read_table(path).frame, EXPECTED)


def test_frames_of_every_library_read_alike():
    pandas = EXPECTED.to_pandas().astype({"name": "category", "income": float}).set_axis([7, 3, 3])
    columns = EXPECTED.to_dict(as_series=False)
    for source in (
        EXPECTED,
        EXPECTED.lazy(),
        pandas,
        pa.table(columns),
        columns | {"income": [1e5, 24e3, 9e3]},
    ):
        assert_frame_equal(read_table(source).frame, EXPECTED)
    assert read_table(np.array([[1.5, np.nan]])).frame.rows(named=True) == [
        {"column_1": 1.5, "column_2": None}
    ]
    assert read_table(pd.DataFrame({"d": [1, "2A", None]})).frame["d"].to_list() == ["1", "2A", None]
    with pytest.raises(InputError, match="not this int"):
        read_table(3)


@settings(max_examples=80)
@given(
    st.lists(st.sampled_from(["1", "x", " ", ",", ",", '"', '"a,"', '""', "\n", "\r\n", "\r"]), max_size=14)
)
def test_the_fast_reader_agrees_with_the_careful_one(pieces):
    def outcome():
        stated = ReadOptions(separator=",", header_row=1)
        try:
            body, _ = delimited.read_delimited("a,b\n" + "".join(pieces), stated, ",", "file")
        except InputError as error:
            return str(error)
        return body.frame.rows(), body.lines.to_list(), body.notes

    fast = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_regular_columns", lambda *_: None)
        assert outcome() == fast


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("french_files/codes_postaux_019HexaSmal.csv", (39_192, 5), {"Code_postal": "01400"}),
        (
            "french_files/delinquance_departements_2016-2023.csv",
            (13_056, 11),
            {"Code.département": "01", "LOG": 308491.160051384},
        ),
        (
            "french_files/fr-en-ips_lycees.csv",
            (3607, 13),
            {"code_du_departement": "001", "ips_voie_gt": 107.2},
        ),
        (
            "french_files/insee_chomage_valeurs_trimestrielles.csv",
            (230, 171),
            {"idBank": "001515842", "Dernière mise à jour": datetime.datetime(2023, 12, 20, 12)},
        ),
        (
            "french_files/insee_populations_legales_2014.xlsx",
            (35_910, 10),
            {"Code commune": "001", "Population totale": 785},
        ),
        ("sst2/dev.tsv", (872, 2), {"column_2": 0}),
    ],
)
def test_public_files(data, name, shape, first):
    frame = read_table(data / name).frame
    assert frame.shape == shape
    assert first.items() <= frame.row(0, named=True).items()


@pytest.mark.parametrize(
    ("name", "separator"),
    [("credit_default/UCI_Credit_Card.csv", ","), ("bank_marketing/bank.csv", ";"), ("adult/adult.csv", ";")],
)
def test_public_tables_read_as_pandas_reads_them(data, name, separator):
    expected = pl.from_pandas(pd.read_csv(data / name, sep=separator))
    assert_frame_equal(read_table(data / name).frame, expected, check_dtypes=False, check_exact=True)


@pytest.mark.parametrize("block", [1, 2, 5, 1000])
def test_a_padded_cell_is_trimmed_wherever_the_blocks_end(tmp_path, monkeypatch, block):
    monkeypatch.setattr("leakspan.tables.detection.delimited._CACHED_BYTES", block)
    (path := tmp_path / "t.csv").write_text("job,n\nhead cook,1\nclerk ,2\n")
    assert read_table(path).frame["job"].to_list() == ["head cook", "clerk"]
