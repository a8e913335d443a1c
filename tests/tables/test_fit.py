"""Next month's export gives the same figures, or stops before the charge with its cause."""

import datetime
import re
import unicodedata

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import tomlkit

from leakspan.core.errors import InputError
from leakspan.dossier import price_plan, run
from leakspan.ledger import create_ledger
from leakspan.statistics import query
from leakspan.tables import load_schema
from leakspan.tables.detection import sample
from leakspan.tables.detection.fit import check_fit
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.private import read_private
from leakspan.training import Recipe, train

PEOPLE = 300
JOBS = ["employé", "manager", "retraité", "self-employed", "technician"]
SCHEMA = {
    "person": "id",
    "people": PEOPLE,
    "file": {"separator": ";", "decimal": ",", "date_order": "dmy"},
    "columns": {
        "id": {"role": "identifier"},
        "born": {"type": "date", "bounds": ["1940-01-01", "2007-01-01"]},
        "sex": {"values": ["1", "2"]},
        "job": {"values": JOBS},
        "income": {"bounds": [0, 150_000], "step": 1},
        "balance": {"bounds": [-5000, 50_000], "step": 0.01},
        "late": {"values": ["no", "yes"]},
    },
}
SQL = """SELECT COUNT(*) n, COUNT_IF(job = 'employé') a, COUNT_IF(job = 'self-employed') b,
    COUNT_IF(sex = '2') c, COUNT_IF(late = 'yes') d, SUM(income) e, SUM(balance) f,
    COUNT_IF(MONTH(born) = 1) g, COUNT_IF(YEAR(born) < 1960) h FROM data"""
REHEARSAL = {"epsilon": 1, "adjacency": "add-remove", "seed": 1}


def people(count=PEOPLE):
    rng = np.random.default_rng(0)
    days = [
        datetime.date(1945, 1, 1) + datetime.timedelta(int(day)) for day in rng.integers(0, 20_000, count)
    ]
    columns = {
        "id": [f"C{number:06}" for number in rng.permutation(count)],
        "born": [f"{day:%d/%m/%Y}" for day in days],
        "sex": rng.choice(["1", "2"], count),
        "job": rng.choice(JOBS, count),
        "income": [str(amount) for amount in rng.integers(10_000, 90_000, count)],
        "balance": [f"{cents / 100:.2f}".replace(".", ",") for cents in rng.integers(0, 900_000, count)],
        "late": rng.choice(["no", "yes"], count),
    }
    return pl.DataFrame(columns)


ROWS = people()
TEXT = ROWS.write_csv(separator=";")
HEADER, BODY = TEXT.split("\n", 1)


def changed(name, change, rows=ROWS, only=None):
    cells = [change(cell) if only is None or at < only else cell for at, cell in enumerate(rows[name])]
    return rows.with_columns(pl.Series(name, cells))


def dated(form):
    return changed("born", lambda cell: datetime.datetime.strptime(cell, "%d/%m/%Y").strftime(form))


def saved(folder, content):
    text = content.write_csv(separator=";") if isinstance(content, pl.DataFrame) else content
    path = folder / "export.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def schema_with(name, **facts):
    return {**SCHEMA, "columns": {**SCHEMA["columns"], name: {**SCHEMA["columns"][name], **facts}}}


def checked(source, schema=SCHEMA, **keywords):
    facts = load_schema(schema)
    check_fit(source, facts, list(facts.columns), **keywords)


def trained(source, **keywords):
    request = {"schema": SCHEMA, "label": "late", "recipe": Recipe(steps=2), **REHEARSAL}
    return train(source, **request | keywords)


@pytest.fixture
def ledger(tmp_path):
    terms = {"epsilon": 10, "delta": 1e-4, "adjacency": "add-remove"}
    return create_ledger(tmp_path / "ledger.db", **terms, envelopes={"training": (5, 5e-5)})


READ_ALIKE = {
    "capitals": changed("job", str.upper),
    "decomposed accents": changed("job", lambda cell: unicodedata.normalize("NFD", cell)),
    "space for hyphen": changed("job", lambda cell: cell.replace("-", " ")),
    "padded codes": changed("sex", "0{}".format),
    "ISO dates": dated("%Y-%m-%d"),
    "two-digit years": dated("%d/%m/%y"),
    "decimal points": changed("balance", lambda cell: cell.replace(",", ".")),
    "euro signs": changed("income", "{} €".format),
    "thousands": changed("income", lambda cell: f"{int(cell):,}"),
    "headings in capitals": f"{HEADER.upper()}\n{BODY}",
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "trailing separator": f"{HEADER}\n" + BODY.replace("\n", ";\n"),
    "total row": TEXT + "Total;;;;15000000;1 350 000,5;\n",
    "units row": f"{HEADER}\n;;;;(EUR);€;\n{BODY}",
    "repeated header": f"{HEADER}\n{TEXT}",
    "note below": TEXT + "\nSource: the loans desk;;;;;;\n",
}
STOPPED = {
    "commas": (ROWS.write_csv(), 'separator = ","'),
    "title": ("Export of 31 January\n" + TEXT, "header_row = 2"),
    "UTF-16": (TEXT.encode("utf-16"), 'encoding = "utf-16"'),
    "Windows-1252": (TEXT.encode("cp1252"), "'job'.*encoding = \"cp1252\""),
    "encoded twice": (TEXT.encode().decode("cp1252"), "'job'.*another encoding"),
    "month first": (dated("%m/%d/%Y"), "'born'.*date_order = \"mdy\""),
    "first of the month, month first": (dated("%m/01/%Y"), "'born'.*date_order = \"mdy\""),
    "dates in no known form": (dated("week %W of %Y"), "'born'.*not readable as a date"),
    "a unit in words": (changed("income", "{} a year".format, only=60), "'income': 20 %.*bare numbers"),
    "cents": (changed("income", "{}00".format), "'income': all.*outside the bounds"),
    "thousands among cents": (
        changed("balance", lambda cell: f"{int(cell.split(',')[0]):,}"),
        "'balance'.*thousands.*decimal = \"\\.\"",
    ),
    "labels in other words": (
        changed("late", {"no": "non", "yes": "oui"}.get),
        r"'late'.*aliases = \{ \".*under \[columns.late\]",
    ),
    "codes from zero": (changed("sex", {"1": "0", "2": "1"}.get), "'sex'.*aliases = \\{ \"0\""),
    "a value cut short": (changed("job", lambda cell: cell[:11]), '"self-employ" = "self-employed"'),
    "rounded keys": (changed("id", lambda cell: f"1,1{cell[-1]}E+12"), "'id'.*scientific notation"),
    "keys rounded to one": (changed("id", lambda cell: "1,2E+12"), "'id'.*scientific notation"),
    "no keys": (changed("id", lambda cell: ""), "'id'.*left out"),
    "three decimals": (changed("income", lambda cell: f"{int(cell) // 100},250"), "'income'.*step = 0.001"),
    "three decimal zeros": (changed("income", lambda cell: f"{cell[:2]},000"), "'income'.*step = 0.001"),
    "a second part with commas": (TEXT + ROWS.write_csv(include_header=False), "another separator"),
    "unquoted separators": (TEXT.replace("manager", "manager; senior"), "more cells than the header"),
}


@pytest.mark.parametrize("export", READ_ALIKE)
def test_another_spelling_passes_in_silence_and_reads_alike(export, tmp_path, caplog):
    columns = list(SCHEMA["columns"])
    reference = read_private(saved(tmp_path, TEXT), SCHEMA, columns)
    path = saved(tmp_path, READ_ALIKE[export])
    checked(path)
    assert read_private(path, SCHEMA, columns).equals(reference)
    assert not caplog.messages


@pytest.mark.parametrize("export", STOPPED)
def test_a_misread_export_stops_with_its_cause(export, tmp_path):
    content, cause = STOPPED[export]
    with pytest.raises(InputError, match=cause):
        checked(saved(tmp_path, content))


def test_query_and_train_stop_before_the_charge_and_in_rehearsals(tmp_path, ledger):
    path = saved(tmp_path, STOPPED["labels in other words"][0])
    for paying in ({"ledger": ledger, "seed": None}, {}):
        with pytest.raises(InputError, match="'late'"):
            query(path, SQL, schema=SCHEMA, **REHEARSAL | paying)
        with pytest.raises(InputError, match="'late'"):
            trained(path, **paying)
    assert not ledger.statement().paid


def test_the_check_changes_no_figure_and_the_named_line_mends_the_export(tmp_path):
    reference = query(saved(tmp_path, TEXT), SQL, schema=SCHEMA, fit_check=False, **REHEARSAL).rows
    path = saved(tmp_path, STOPPED["labels in other words"][0])
    mended = schema_with("late", aliases={"non": "no", "oui": "yes"})
    assert query(path, SQL, schema=mended, **REHEARSAL).rows == reference
    assert query(saved(tmp_path, READ_ALIKE["total row"]), SQL, schema=SCHEMA, **REHEARSAL).rows == reference


def test_only_the_columns_used_are_checked(tmp_path):
    path = saved(tmp_path, STOPPED["cents"][0])
    assert query(path, "SELECT COUNT(*) FROM data WHERE late = 'yes'", schema=SCHEMA, **REHEARSAL).rows
    assert trained(path, drop=["income"]).model


def test_a_filter_cannot_aim_the_check(tmp_path, caplog):
    path = saved(tmp_path, changed("income", "{} a year".format, only=1))
    for test in ("=", "<>"):
        sql = f"SELECT SUM(income) FROM data WHERE job {test} '{ROWS['job'][0]}'"
        query(path, sql, schema=SCHEMA, **REHEARSAL)
    assert len(caplog.messages) == 2
    assert len(set(caplog.messages)) == 1


def test_a_stored_answer_needs_no_check(tmp_path, ledger):
    paying = {"ledger": ledger, "seed": None}
    for content, replayed in ((TEXT, False), (STOPPED["cents"][0], True)):
        path = saved(tmp_path, content)
        assert query(path, SQL, schema=SCHEMA, request_id="q", **REHEARSAL | paying).replayed is replayed
        assert trained(path, request_id="t", **paying).replayed is replayed


@pytest.mark.parametrize("name", list(SCHEMA["columns"])[1:])
@pytest.mark.parametrize("count", [12, PEOPLE])
def test_nine_odd_people_only_warn_whatever_their_rows_and_are_not_quoted(name, count, caplog):
    rows = changed(name, lambda cell: "secret 7", people(count), only=9)
    checked(pl.concat([rows.head(9)] * 100 + [rows]))
    assert [message for message in caplog.messages if repr(name) in message]
    assert "secret" not in caplog.text


def test_one_persons_many_long_rows_only_warn(tmp_path, caplog):
    checked(saved(tmp_path, TEXT + "".join(f"C1;01/01/1990;1;a;{n};{n};1;no\n" for n in range(500))))
    assert "more cells than the header" in caplog.text


def test_a_few_cells_that_fit_do_not_save_a_column():
    with pytest.raises(InputError, match="'income'"):
        checked(changed("income", lambda cell: "high", only=PEOPLE - 5))


def test_missing_cells_are_no_misfit(caplog):
    for code in ("", "NA", "?", "-9", "refused"):
        rows = changed("income", lambda cell, code=code: code, only=PEOPLE - 5)
        checked(rows, schema_with("income", missing=[-9, "refused"]))
    assert not caplog.messages


def test_a_new_value_or_clamping_only_warns(caplog):
    checked(changed("job", lambda cell: "student", changed("income", "{}0".format, only=90), only=60))
    assert re.search("'job': 20 %.*student", caplog.text)
    assert re.search("'income'.*outside the bounds", caplog.text)


def test_a_table_or_a_used_column_with_nothing_in_it_stops(tmp_path):
    with pytest.raises(InputError, match="'late' is all but empty"):
        trained(changed("late", lambda cell: ""))
    with pytest.raises(InputError, match="'job' has no value"):
        trained(changed("job", lambda cell: ""))
    assert trained(changed("job", lambda cell: ""), drop=["job"]).model
    with pytest.raises(InputError, match="no rows"):
        query(saved(tmp_path, HEADER + "\n"), "SELECT COUNT(*) FROM data", schema=SCHEMA, **REHEARSAL)


def test_percentages_and_centuries_are_judged_by_the_bounds():
    with pytest.raises(InputError, match="percentages"):
        checked(changed("income", lambda cell: cell[:2] + "%"), schema_with("income", bounds=[0, 100]))
    with pytest.raises(InputError, match="two-digit years"):
        checked(
            changed("born", lambda cell: "01/02/25", only=30),
            schema_with("born", bounds=["1900-01-01", "2007-01-01"]),
        )


def test_every_local_source_is_checked(tmp_path):
    rows = STOPPED["labels in other words"][0]
    (tmp_path / "parts").mkdir()
    rows.write_parquet(tmp_path / "parts" / "0.parquet")
    rows.write_ndjson(tmp_path / "rows.jsonl")
    rows.write_excel(tmp_path / "rows.xlsx")
    files = [tmp_path / name for name in ("parts", "parts/0.parquet", "rows.jsonl", "rows.xlsx")]
    for source in (*files, rows, rows.lazy(), rows.to_arrow()):
        with pytest.raises(InputError, match="'late'"):
            checked(source)


def test_a_stream_is_not_used_up_by_the_check():
    stream = pa.RecordBatchReader.from_stream(ROWS)
    assert (
        query(stream, SQL, schema=SCHEMA, **REHEARSAL).rows
        == query(ROWS, SQL, schema=SCHEMA, **REHEARSAL).rows
    )


@pytest.mark.parametrize("person", ["id", False])
def test_a_large_table_is_sampled_to_its_end(person, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_PEOPLE", 400)
    schema, rows = {**SCHEMA, "person": person}, people(2000)
    drawn = sample.draw_sample(rows, load_schema(schema), ["id"], ReadOptions())
    assert drawn.rows == 2000
    assert 100 < drawn.cells.height <= 400
    with pytest.raises(InputError, match="'income'"):
        checked(changed("income", lambda cell: "1 or 2", rows, only=800).reverse(), schema)


def test_one_persons_many_rows_do_not_crowd_the_others_out_of_the_sample(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 1000)
    with pytest.raises(InputError, match="'income'"):
        checked(pl.concat([ROWS.head(1)] * 1500 + [changed("income", lambda cell: "1 or 2")]))


def test_a_key_that_repeats_only_far_down_is_found(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_PEOPLE", 1500)
    with pytest.raises(InputError, match='person = "id"'):
        checked(pl.concat([people(2000)] * 2), {key: SCHEMA[key] for key in ("file", "columns")})


def test_people_are_not_taken_for_totals_in_silence(tmp_path):
    schema = {"person": False, "columns": {"age": {"bounds": [0, 99]}, "pay": {"bounds": [0, 99]}}}
    text = "place,age,pay\n" + "".join(f"{place},{n},5\n" for n in range(30) for place in ("Oise", "Somme"))
    assert read_private(saved(tmp_path, text), schema, ["age"]).height == 60
    with pytest.raises(InputError, match=r"totals or notes.*30 of 60"):
        checked(saved(tmp_path, text.replace("Somme", "Total")), schema)


def test_a_repeating_key_stops_until_a_person_is_stated_or_denied(tmp_path):
    path = saved(tmp_path, pl.concat([ROWS, ROWS]).rename({"id": "mrn"}))
    columns = {name: facts for name, facts in SCHEMA["columns"].items() if name != "id"}
    schema = {"people": PEOPLE, "file": SCHEMA["file"], "columns": columns}
    sql = "SELECT COUNT(*) FROM data"
    with pytest.raises(InputError, match='person = "mrn"'):
        query(path, sql, schema=schema, **REHEARSAL)
    with pytest.raises(InputError, match='person = "mrn"'):
        trained(path, schema=schema)
    assert query(path, sql, schema=schema, no_person=True, **REHEARSAL).rows
    assert trained(path, schema=schema, no_person=True).model
    for person in ("mrn", False):
        checked(path, {**schema, "person": person})


def test_the_flag_keeps_silence_and_warnings_stay_out_of_the_answer(tmp_path, cli, caplog):
    (tmp_path / "schema.toml").write_text(tomlkit.dumps(SCHEMA))
    flags = ["--schema", tmp_path / "schema.toml", "--epsilon", 1, "--adjacency", "add-remove", "--seed", 1]
    path = saved(tmp_path, STOPPED["cents"][0])
    assert cli("query", path, SQL, *flags).status == 2
    assert cli("query", path, SQL, *flags, "--no-fit-check").status == 0
    assert not caplog.messages
    path = saved(tmp_path, changed("job", lambda cell: "student", only=30))
    assert (
        cli("query", path, SQL, *flags, "--json").out
        == cli("query", path, SQL, *flags, "--json", "--no-fit-check").out
    )
    assert "student" in caplog.text


def test_a_plan_is_checked_before_its_first_charge(tmp_path):
    saved(tmp_path, STOPPED["cents"][0])
    (tmp_path / "schema.toml").write_text(tomlkit.dumps(SCHEMA))
    queries = {"count": "SELECT COUNT(*) FROM data", "sum": "SELECT SUM(income) FROM data"}
    content = {
        "table": "export.csv",
        "schema": "schema.toml",
        "budget": {"epsilon": 2, "delta": 1e-6, "adjacency": "add-remove"},
        "statistics": {name: {"sql": sql, "epsilon": 1} for name, sql in queries.items()},
    }
    plan = tmp_path / "plan.toml"
    plan.write_text(tomlkit.dumps(content))
    with pytest.raises(InputError, match="'income'"):
        run(plan, out=tmp_path / "dossier")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["export.csv", "plan.toml", "schema.toml"]
    assert len(price_plan(plan, fit_check=False).quotes) == 2


def test_a_plans_test_table_is_checked_too(tmp_path):
    saved(tmp_path, STOPPED["cents"][0]).rename(tmp_path / "later.csv")
    saved(tmp_path, TEXT)
    (tmp_path / "schema.toml").write_text(tomlkit.dumps(SCHEMA))
    content = {
        "table": "export.csv",
        "schema": "schema.toml",
        "budget": {"epsilon": 2, "delta": 1e-5, "adjacency": "add-remove"},
        "models": {"late": {"label": "late", "epsilon": 1, "steps": 2, "test": "later.csv"}},
    }
    (tmp_path / "plan.toml").write_text(tomlkit.dumps(content))
    with pytest.raises(InputError, match=r"later\.csv.*'income'"):
        price_plan(tmp_path / "plan.toml")


@pytest.mark.parametrize("name", ["Total", "Total Énergies", "Sum"])
def test_a_row_is_no_total_where_the_word_could_be_a_value(name, tmp_path):
    schema = {"columns": {"employer": {"type": "text"}, "age": {"type": "number"}, "pay": {"type": "number"}}}
    path = saved(tmp_path, f"employer,age,pay\n{name},40,\n")
    assert read_private(path, schema, ["employer"])["employer"].to_list() == [name]


@pytest.mark.parametrize(
    ("name", "cell", "is_code"),
    [
        ("income", "250000", False),
        ("income", "-1500", False),
        ("income", "999999", True),
        ("income", "999998", True),
        ("income", "-1", True),
        ("born", "14/07/1931", False),
        ("born", "01/01/1900", True),
        ("born", "31/12/9999", True),
    ],
)
def test_only_a_value_that_looks_like_a_code_is_offered_as_missing(name, cell, is_code, tmp_path, caplog):
    changed(name, lambda _: cell, only=30).write_csv(file := tmp_path / "people.csv", separator=";")
    check_fit(file, load_schema(SCHEMA), [name])
    assert "10 % of its cells lie outside the bounds" in caplog.text
    assert ("`missing = " in caplog.text) == is_code
