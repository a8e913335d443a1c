"""The file that is written is the one that was measured, for a reader who shares no code with ours."""

import csv
import json
import math
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import fastexcel
import numpy as np
import polars as pl
import pyarrow.parquet
import pytest

from leakspan.anonymise import anonymise, places
from leakspan.core.errors import InputError, PrivacyError
from leakspan.tables import read_table

CODES = "age,sex,icd9,rate,ward,bed\n" + (
    "30,F,250.00,12%,NA,007\n30,F,250.0,-5%,ICU,010\n31,F,250.10,+5%,NA,\n31,F,401.9,5%,'=1+1,1\n"
)
_AUTUMN = datetime(2024, 10, 27, 0, 30, tzinfo=UTC)
STORED = [
    pl.Series([-0.0, 0.0, 0.5, math.nan, None, math.inf]),
    pl.Series([-0.0, 0.0, 0.1, math.nan, None], dtype=pl.Float32),
    pl.Series([0.1 + 0.2, 0.3, 1.0]),
    pl.Series([-0.001, 0.001, -0.002, 0.0015]),
    pl.Series([2**53, 2**53 + 1, 1, None]),
    pl.Series([Decimal("1.0"), Decimal("1.00"), Decimal("-0.00"), None]),
    pl.Series(["é", "e\u0301", " é", "a\u00a0b", "a b", "", None]),
    pl.Series(["=1", "'=1", "-", "@a", "+1", None]),
    pl.Series(["2024-01-31", "31/01/2024", "2024-01-31 00:00", "2024-02-13", None]),
    pl.Series([_AUTUMN, _AUTUMN + timedelta(hours=1), datetime(2024, 1, 1, tzinfo=UTC)]).dt.convert_time_zone(
        "Europe/Paris"
    ),
]
TYPED = [
    ["-0.0", "0", "0.00", "-0", "0.5", "NaN", ""],
    ["1", "1.0", "1e0", "100%", "2", "2.00", "?"],
    ["é", "e\u0301", " é ", "x", "NA", "NULL", ""],
    ["=1", "'=1", "''=1", "-a", ""],
    ["2024-01-31", "31/01/2024", "13/02/2024", "2024-02-13", "n.d."],
]


def cells_of(path):
    """Rows of text. `repr` tells apart whatever a format can hold apart."""
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    if path.suffix == ".jsonl":
        rows = [json.loads(line, parse_float=str, parse_int=str) for line in path.read_text().splitlines()]
    elif path.suffix == ".xlsx":
        rows = fastexcel.read_excel(path).load_sheet(0).to_polars().to_dicts()
    else:
        rows = pyarrow.parquet.read_table(path).to_pylist()
    return [{name: "" if cell is None else repr(cell) for name, cell in row.items()} for row in rows]


def k_and_l(path):
    classes = defaultdict(list)
    for row in cells_of(path):
        classes[row["a"], row["b"]].append(row["s"])
    missing = {"", "NA", "N/A", "NULL", "NaN", "?", "n.d."}
    return min(map(len, classes.values())), min(len(set(held) - missing) for held in classes.values())


def awkward(seed, folder):
    """Every kind of column takes every role as the seed runs from 0 to 14."""
    random = np.random.default_rng(seed)
    kinds = STORED if seed < len(STORED) else [pl.Series(cells) for cells in TYPED]
    chosen = (kinds[(seed + step) % len(kinds)] for step in range(3))
    columns = [kind.gather(random.integers(len(kind), size=70)) for kind in chosen]
    frame = pl.DataFrame(dict(zip("abs", columns, strict=True)))
    if kinds is STORED:
        return frame
    frame.write_csv(folder / "in.csv")
    return folder / "in.csv"


@pytest.mark.parametrize("seed", range(len(STORED) + len(TYPED)))
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_the_written_bytes_have_the_k_and_l_that_are_claimed(tmp_path, seed, suffix):
    out = tmp_path / f"out{suffix}"
    asked = {"l": 2} if (seed + len(suffix)) % 2 else {}
    result = anonymise(
        awkward(seed, tmp_path), k=3, qi=["a", "b"], sensitive="s", suppress=0.5, out=out, seed=1, **asked
    )
    k, diversity = k_and_l(out)
    assert len(cells_of(out)) == result.after.rows
    assert k >= result.after.k >= 3
    assert diversity >= result.after.sensitive["s"].distinct_l


@pytest.mark.parametrize("seed", [0, 1, 6, 8, 9])
def test_so_has_what_an_engine_writes(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(places, "MOST_PARQUET_ROWS_IN_MEMORY", 0)
    awkward(seed, tmp_path).write_parquet(source := tmp_path / "in.parquet")
    out = tmp_path / "out.parquet"
    result = anonymise(source, k=3, qi=["a", "b"], sensitive="s", suppress=0.5, out=out)
    k, diversity = k_and_l(out)
    assert k >= result.after.k >= 3
    assert diversity >= result.after.sensitive["s"].distinct_l


@pytest.mark.parametrize("options", [{}, {"method": "local"}, {"method": "local", "labels": "means"}])
def test_minus_zero_is_no_class_of_its_own(tmp_path, options):
    frame = pl.DataFrame({"z": [0.0] * 5 + [-0.0] + [0.5] * 5, "s": list("ab" * 5 + "c")})
    anonymise(frame, k=5, qi="z", sensitive="s", out=tmp_path / "out.csv", **options)
    assert sorted(row["z"] for row in cells_of(tmp_path / "out.csv")) == ["0"] * 6 + ["0.5"] * 5


def test_a_row_that_is_all_missing_stays_in_its_class(tmp_path):
    frame = pl.DataFrame({"a": [None] * 3 + ["x"] * 3, "s": [None, *"uvuvu"]})
    anonymise(frame, k=3, qi="a", sensitive="s", out=tmp_path / "out.csv")
    assert sorted(row["a"] for row in cells_of(tmp_path / "out.csv")) == ["N/A"] * 3 + ["x"] * 3


def test_cells_that_would_split_a_class_are_refused(tmp_path, monkeypatch):
    for module in ("tables.detection.infer", "anonymise.recoding"):
        monkeypatch.setattr(f"leakspan.{module}.one_zero", lambda values: values)
    frame = pl.DataFrame({"z": [0.0, -0.0, 0.5, 0.5], "s": list("abab")})
    with pytest.raises(PrivacyError, match="'z' would not be written as they were measured"):
        anonymise(frame, k=2, qi="z", sensitive="s", out=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def codes(tmp_path):
    (tmp_path / "codes.csv").write_text(CODES)
    return tmp_path / "codes.csv"


@pytest.mark.parametrize("role", ["keep", "sensitive"])
def test_unchanged_columns_are_kept_as_typed(codes, tmp_path, role):
    out = tmp_path / "out.csv"
    anonymise(codes, k=2, qi=["age", "sex"], out=out, **{role: ["icd9", "rate", "ward", "bed"]})
    assert sorted(out.read_text().splitlines()) == sorted(CODES.splitlines())


def test_typed_formats_keep_text_only_where_numbers_would_say_less(tmp_path):
    (path := tmp_path / "in.csv").write_text("age,code,price,rate\n30,250.10,1.50,1%\n30,401.9,2.25,2%\n")
    table = anonymise(path, k=2, qi="age", keep=["code", "price", "rate"]).table
    assert sorted(table.rows()) == [(30, "250.10", 1.5, "1%"), (30, "401.9", 2.25, "2%")]


def test_spellings_add_no_diversity(codes):
    result = anonymise(codes, k=2, qi=["age", "sex"], sensitive=["icd9", "ward"], drop=["rate", "bed"])
    assert [column.distinct_l for column in result.after.sensitive.values()] == [1, 1]


def test_t_holds_for_spellings_told_apart(tmp_path):
    rows = ["30,250.0", "30,401.9", "50,250.00", "50,401.9"] * 3
    (path := tmp_path / "in.csv").write_text("\n".join(["age,icd9", *rows]))
    asked = {"k": 2, "qi": "age", "sensitive": "icd9"}
    with pytest.raises(InputError, match=r"several ways.*a t of 0\.25, above 0\.2"):
        anonymise(path, t=0.2, **asked)
    assert anonymise(path, t=0.25, **asked).levels == {"age": 0}


def test_under_t_a_sensitive_date_has_one_spelling(tmp_path):
    rows = ["30,31/01/2024", "30,13/02/2024", "50,2024-01-31", "50,2024-02-13"]
    (path := tmp_path / "in.csv").write_text("\n".join(["age,seen", *rows]))
    anonymise(path, k=2, t=0.1, qi="age", sensitive="seen", out=tmp_path / "out.csv")
    assert {row["seen"] for row in cells_of(tmp_path / "out.csv")} == {"31/01/2024", "13/02/2024"}


def test_spellings_never_outlive_their_rows(codes):
    table = read_table(codes)
    turned = replace(table, frame=table.frame.reverse())
    result = anonymise(turned, k=2, qi=["age", "sex"], keep="icd9", drop=["rate", "ward", "bed"])
    assert result.table.filter(age=30)["icd9"].to_list() == [250, 250]
