"""`generate`, judged by the file that it writes."""

import datetime
import json
import logging

import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.cli.main import run
from leakspan.generation import fit, generate, more_rows, preview_generation
from leakspan.ledger import create_ledger
from leakspan.tables import draft_schema, load_schema, read_private, read_table
from leakspan.tables.date_formats import DATE_FORMATS, spelt_dates

STAYS = """
person = "patient"
rules = ["admitted <= discharged", "billed > paid"]
[file]
separator = ";"
decimal = ","
encoding = "cp1252"
date_order = "dmy"
[columns]
ward = { values = ["chirurgie", "maternité"] }
admitted = { type = "date", bounds = [2015-01-01, 2024-12-31] }
discharged = { type = "date", bounds = [2015-01-01, 2024-12-31] }
paid = { bounds = [0, 5000], step = 0.05 }
billed = { bounds = [0, 5000], step = 0.05 }
weight = { bounds = [30, 200], step = 0.1, missing = [-9] }
postcode = { type = "postcode" }
doctor = { type = "category" }
notes = { type = "text" }
"""
SIMPLE = {"people": 600, "columns": {"a": {"values": [1, 2]}, "b": {"bounds": [0, 5], "step": 1}}}


def simple(count=600):
    return pl.DataFrame({"a": 1 + np.arange(count) % 2, "b": np.arange(count) % 2 * 5})


def rehearse(table, schema=SIMPLE, **options):
    return generate(table, schema=schema, **{"epsilon": 8, "adjacency": "substitute", "seed": 1, **options})


@pytest.fixture(scope="module")
def stays(tmp_path_factory):
    folder, count, random = tmp_path_factory.mktemp("stays"), 4000, np.random.default_rng(0)
    surgery = random.random(count) < 0.5
    admitted = random.integers(17_000, 19_500, count)
    paid = np.where(random.random(count) < 0.4, 0, random.integers(1, 20_000, count) / 20)
    rare = [f"69{at:03}" for at in random.integers(1, 999, count)]
    frame = pl.DataFrame(
        {
            "notes": "Mme Secret",
            "patient": [f"P{at // 2}" for at in range(count)],
            "ward": np.where(surgery, "chirurgie", "maternité"),
            "admitted": pl.Series(admitted, dtype=pl.Int32).cast(pl.Date),
            "discharged": pl.Series(admitted + random.poisson(np.where(surgery, 12, 3)), dtype=pl.Int32).cast(
                pl.Date
            ),
            "paid": paid,
            "billed": paid + 20,
            "weight": np.where(random.random(count) < 0.25, -9, random.normal(75, 10, count).round(1)),
            "postcode": np.where(random.random(count) < 0.5, "01000", rare),
            "doctor": np.where(surgery, "Dr Common", [f"Dr Rare {at}" for at in range(count)]),
        }
    )
    text = frame.write_csv(separator=";", decimal_comma=True, date_format="%d/%m/%Y", line_terminator="\r\n")
    (folder / "stays.csv").write_bytes(text.encode("cp1252"))
    (folder / "stays.toml").write_text(STAYS, encoding="utf-8")
    made = rehearse(
        folder / "stays.csv", folder / "stays.toml", epsilon=20, max_rows=2, out=folder / "out.csv"
    )
    return folder, frame, made


def test_the_file_has_the_inputs_headings_dialect_and_types(stays):
    folder, frame, made = stays
    written, read = (folder / "out.csv").read_bytes(), read_table(folder / "out.csv")
    assert written.startswith(";".join([*frame.columns, "rehearsal\r\n"]).encode())
    assert "maternité".encode("cp1252") in written
    assert b";-9;" in written
    assert (read.dialect.decimal, read.dialect.date_order) == (",", "dmy")
    assert made.to_frame().schema == frame.schema
    assert read.frame["discharged"].equals(made.to_frame()["discharged"])


def test_rules_hold_in_every_row_and_gaps_are_kept(stays):
    rows = stays[2].to_frame().with_columns(stay=(pl.col("discharged") - pl.col("admitted")).dt.total_days())
    assert rows["stay"].min() >= 0
    assert (rows["billed"] > rows["paid"]).all()
    assert rows["discharged"].max() <= datetime.date(2024, 12, 31)
    medians = dict(rows.group_by("ward").agg(pl.col("stay").median()).rows())
    assert medians == pytest.approx({"chirurgie": 12, "maternité": 3}, abs=1.5)


def test_point_masses_steps_and_missing_cells_are_kept(stays):
    rows = stays[2].to_frame()
    assert (rows["paid"] == 0).mean() == pytest.approx(0.4, abs=0.04)
    assert (rows["paid"] == (rows["paid"] * 20).round().to_numpy() / 20).all()
    assert rows["weight"].is_null().mean() == pytest.approx(0.25, abs=0.04)
    assert not rows["paid"].has_nulls()


def test_only_common_values_leave_and_identifiers_are_made_up(stays):
    rows = stays[2].to_frame()
    assert set(rows["doctor"]) == {"Dr Common", "(other)"}
    assert set(rows["postcode"]) == {"01000", "69000"}
    assert rows["patient"].is_unique().all()
    assert rows["notes"].str.starts_with("synthetic-").all()


def test_one_charge_pays_for_any_number_of_rows(tmp_path, capsys):
    book = create_ledger(tmp_path / "l.db", epsilon=9, delta=1e-5, adjacency="add-remove")
    request = {"schema": SIMPLE, "epsilon": 8, "ledger": book, "request_id": "r"}
    simple().write_csv(table := tmp_path / "t.csv")
    first = generate(table, **request)
    table.unlink()
    again, more = generate(table, **request), generate(table, **request, rows=5000)
    assert again.replayed
    assert again.to_frame().equals(first.to_frame())
    assert more.to_frame().equals(more_rows(book, first.entry, rows=5000).to_frame())
    assert more.to_frame().select(pl.corr("a", "b")).item() > 0.9
    assert run(["budget", "answer", book.name, str(first.entry), "--rows", "7", "--out", str(table)]) == 0
    assert pl.read_csv(table).shape == (7, 2)
    assert len(book.statement().paid) == 1
    assert (first.guarantee.delta, first.guarantee.rehearsal) == (1e-6, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": ["a", "b"]}, "No column is left"),
        ({"drop": ["a"], "target": "a"}, "is dropped"),
        ({"target": "c"}, "no column 'c'"),
        ({"delta": 0}, "Gaussian noise"),
        ({"rows": 10**9}, "Too many cells"),
        ({"epsilon": 1e-9}, "from 0.01 to 100"),
        ({"out": "rows.docx"}, "which format"),
        ({"schema": {"columns": {"a": {"type": "number"}}}}, "no public bounds"),
        ({"schema": {"columns": {"z": {"values": [1]}}}}, "no column 'z'"),
        ({"schema": {**SIMPLE, "drafted": True}}, "still a draft"),
    ],
)
def test_a_mistake_is_refused_before_the_charge(tmp_path, options, message):
    book = create_ledger(tmp_path / "l.db", epsilon=9, delta=1e-5, adjacency="substitute")
    with pytest.raises(InputError, match=message):
        generate(simple(), **{"schema": SIMPLE, "epsilon": 1, "ledger": book, **options})
    assert not book.statement().paid


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["x < z"], "no column 'z'"),
        (["x = y"], "compares two"),
        (["x < y", "y <= x"], "circle"),
        (["x < c"], "two numbers"),
    ],
)
def test_a_bad_rule_is_named(rules, message):
    columns = {"x": {"bounds": [0, 1]}, "y": {"bounds": [0, 1]}, "c": {"values": ["u"]}}
    with pytest.raises(InputError, match=message):
        load_schema({"rules": rules, "columns": columns})


def test_a_small_table_is_warned_of_from_the_schema(caplog):
    assert not preview_generation(schema=SIMPLE, epsilon=8, adjacency="substitute").too_small
    with caplog.at_level(logging.WARNING, "leakspan"):
        rehearse(simple(), epsilon=0.3)
    assert "states 600 people" in caplog.text


@pytest.mark.parametrize("epsilon", [0.01, 100])
@pytest.mark.parametrize("count", [0, 1])
def test_the_smallest_tables_and_extreme_budgets_give_rows(stays, count, epsilon):
    made = rehearse(
        stays[1].head(count),
        stays[0] / "stays.toml",
        epsilon=epsilon,
        rows=5,
        fit_check=False,
        drop=["paid", "billed", "doctor", "weight", "ward"],
    )
    assert made.rows == 5


def test_one_column_is_enough():
    assert rehearse(simple(), drop=["b"]).to_frame()["a"].mean() == pytest.approx(1.5, abs=0.02)


def test_a_failed_fit_is_reported(monkeypatch, caplog):
    assert rehearse(simple()).fits
    monkeypatch.setattr(fit.Regression, "redraw", lambda *arguments: None)
    with caplog.at_level(logging.WARNING, "leakspan"):
        assert not rehearse(simple()).fits
    assert "do not agree" in caplog.text


def test_the_command_previews_then_writes(tmp_path, capsys):
    simple().write_csv(tmp_path / "t.csv")
    (tmp_path / "s.toml").write_text("[columns]\na = { values = [1, 2] }\nb = { bounds = [0, 5], step = 1 }")
    line = f"generate {tmp_path}/t.csv --schema {tmp_path}/s.toml --epsilon 3 --adjacency substitute --json"
    assert run([*line.split(), "--preview"]) == 0
    assert json.loads(capsys.readouterr().out)["people_needed"] < 1000
    assert run(f"{line} --seed 1 --rows 50 --secret a --out {tmp_path}/o.parquet".split()) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["rows"], shown["guarantee"]["epsilon"], shown["measured"]) == (50, 3, [["a", "b"]])
    assert pl.read_parquet(tmp_path / "o.parquet").columns == ["a", "b", "rehearsal"]


@pytest.mark.slow
def test_columns_that_determine_each_other_are_fitted_under_little_noise(data):
    """A client who was never called has no days, calls or outcome: many cells must stay empty."""
    table = pl.read_csv(data / "bank_marketing/bank-full.csv", separator=";")
    columns = {name: {"values": table[name].unique().sort().to_list()} for name in ("contact", "poutcome")}
    columns |= {"pdays": {"bounds": [-1, 900], "step": 1}, "previous": {"bounds": [0, 300], "step": 1}}
    made = rehearse(table[list(columns)], {"columns": columns}, epsilon=30)
    rows = made.to_frame()
    assert made.fits
    assert ((rows["pdays"] == -1) == (rows["previous"] == 0)).mean() > 0.99


SPELLINGS = {
    "dots": ("01.09.2025", "21.10.2025", "%d.%m.%Y"),
    "usual": ("01/09/2025", "21/10/2025", None),
    "short": ("1-9-25", "21-10-25", "%-d-%-m-%y"),
    "iso": ("2025-09-01", "2025-10-21", "%Y-%m-%d"),
    "date": ("20250901", "20251021", "%Y%m%d"),
    "named": ("01 Sep 2025", "21 Oct 2025", "%d %b %Y"),
    "timed": ("2025/09/01 00:00", "2025/10/21 00:00", "%Y/%m/%d %H:%M"),
}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_dates_are_spelt_as_the_drafted_schema_says(tmp_path, suffix):
    real = pl.DataFrame({name: cells[:2] * 300 for name, cells in SPELLINGS.items()})
    write, read = (
        (real.write_csv, lambda path: pl.read_csv(path, infer_schema=False))
        if suffix == ".csv"
        else (real.write_ndjson, pl.read_ndjson)
    )
    write(table := tmp_path / f"t{suffix}")
    draft = draft_schema(table)
    formats = {name: cells[2] for name, cells in SPELLINGS.items()}
    if suffix == ".jsonl":
        formats |= {"usual": "%d/%m/%Y", "iso": None}
    assert {name: column.date_format for name, column in draft.columns.items()} == formats
    schema = draft.model_copy(update={"drafted": False})
    rows = rehearse(table, schema, rows=50, out=(out := tmp_path / f"out{suffix}")).to_frame()
    for name, (*_, date_format) in SPELLINGS.items():
        assert read(out)[name].to_list() == [day.strftime(date_format or "%d/%m/%Y") for day in rows[name]]


def test_the_spelling_comes_from_the_schema_alone_and_another_costs_nothing(tmp_path):
    book = create_ledger(tmp_path / "l.db", epsilon=9, delta=1e-5, adjacency="add-remove")
    (table := tmp_path / "t.csv").write_text("day,n\n" + "01.09.2025,1\n99.99.9999,1\n" * 300)
    day = {"type": "date", "bounds": ["2025-09-01", "2025-09-02"], "missing": ["99.99.9999"]}

    def written(request_id, **stated):
        schema = {"file": {"date_order": "dmy"}, "columns": {"day": day | stated, "n": {"values": [1]}}}
        out = tmp_path / "out.csv"
        generate(table, schema=schema, epsilon=4, ledger=book, request_id=request_id, out=out, force=True)
        return set(pl.read_csv(out)["day"].value_counts().filter(pl.col("count") > 200)["day"])

    assert written("r") == {"01/09/2025", "99.99.9999"}
    assert written("r", date_format="%d.%m.%Y") == {"01.09.2025", "99.99.9999"}
    assert len(book.statement().paid) == 1
    written("another", date_format="%d.%m.%Y")
    more_rows(book, book.statement().paid[-1].number, rows=50, out=tmp_path / "more.csv")
    assert "01.09.2025" in (tmp_path / "more.csv").read_text()


@pytest.mark.parametrize("order", ["dmy", "mdy"])
def test_every_date_format_reads_back(order):
    days = pl.Series([datetime.date(2025, 9, 1), datetime.date(1999, 12, 31)])
    spelt = [spelt_dates(days, each) for each, needed in DATE_FORMATS.items() if needed in (None, order)]
    schema = {"file": {"date_order": order}, "columns": {"day": {"type": "date"}}}
    read = read_private(pl.DataFrame({"day": pl.concat(spelt)}), schema, ["day"])
    assert read["day"].to_list() == days.to_list() * len(spelt)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"type": "date", "date_format": "DD.MM.YYYY"}, "no spelling of a date.*%d.%m.%Y"),
        ({"type": "date", "date_format": "%m/%d/%Y"}, 'needs date_order = "mdy"'),
        ({"type": "text", "date_format": "%Y%m%d"}, "is for dates"),
    ],
)
def test_a_date_format_that_would_mislead_is_refused(column, message):
    with pytest.raises(InputError, match=message):
        load_schema({"file": {"date_order": "dmy"}, "columns": {"day": column}})
