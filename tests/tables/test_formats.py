"""Every command takes every format, and reads the same table from it."""

import datetime
import json
import zipfile

import openpyxl
import polars as pl
import pyreadstat
import pytest

from leakspan import InputError
from leakspan.anonymise import risk
from leakspan.audit import compare, link
from leakspan.dossier.manifest import table_hash
from leakspan.tables import draft_schema, load_schema, read_private, read_table, scan
from leakspan.tables.detection.fit import check_fit
from leakspan.tables.engines.opening import open_engine
from tests.tables.stores import WRITERS, ods_cell, write_ods

TABLE = pl.DataFrame(
    {
        "age": [30, 30, 41, 41, 41, 52],
        "town": ["Orléans", "Orléans", "Paris", "Paris", None, "Paris"],
        "pay": [10.5, None, 20.25, 30.0, 0.1, -7.0],
        "seen": [datetime.date(1950 + 10 * n, 1, 31) for n in range(6)],
    }
)
COLUMNS = {
    "age": {"bounds": [0, 100], "role": "quasi"},
    "town": {"values": ["Orléans", "Paris"], "role": "other"},
    "pay": {"bounds": [-10, 50], "role": "other"},
    "seen": {"type": "date", "role": "other"},
}
SCHEMA = load_schema({"columns": COLUMNS})


@pytest.mark.parametrize("kind", WRITERS)
def test_every_reader_takes_every_format(kind, tmp_path, cli):
    path = tmp_path / f"table.{kind}"
    WRITERS[kind](TABLE, path)
    assert read_table(path).frame.equals(TABLE)
    assert read_private(path, SCHEMA, TABLE.columns).rows() == TABLE.rows()
    check_fit(path, SCHEMA, TABLE.columns)
    assert scan(path, schema=SCHEMA).problems == ()
    assert risk(path, schema=SCHEMA).unique_rows == 1
    assert link(path, path, on="seen").unique_matches == 6
    assert compare(path, path).error.two_way == pytest.approx(0)
    with open_engine(path) as engine:
        assert list(engine.columns) == TABLE.columns
    assert len(table_hash(path)) == 64

    draft_schema(path, out=tmp_path / "schema.toml")
    text = (tmp_path / "schema.toml").read_text()
    (tmp_path / "schema.toml").write_text(text.replace("\ndrafted = true", "\n"))
    rehearsal = ("--epsilon", 1000, "--seed", 0, "--adjacency", "add-remove", "--json")
    sql = "SELECT COUNT(*) AS n FROM data WHERE age > 40"
    answer = cli("query", path, sql, "--schema", tmp_path / "schema.toml", *rehearsal)
    assert json.loads(answer.out)["rows"][0]["n"]["value"] == 4


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_labels_and_missing_codes(kind, tmp_path):
    path, refused = tmp_path / f"survey.{kind}", 9.0 if kind == "sav" else "a"
    frame = pl.DataFrame({"sex": pl.Series([1, 2, refused], dtype=pl.Object), "age": [30.0, 99.0, 41.0]})
    labels = {"sex": {1: "Homme", 2: "Femme âgée"}, "age": {99: "99 or more"}}
    if kind == "sav":
        frame = frame.with_columns(sex=pl.Series([1.0, 2.0, 9.0]))
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"sex": [9.0]})
    else:
        pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"sex": ["a"]})
    labelled = [("Homme", 30), ("Femme âgée", 99), (None, 41)]
    assert read_table(path).frame.rows() == labelled
    coded = [("1", 30), ("2", 99), (None, 41)]
    for sex, expected in [({"type": "category"}, labelled), ({"values": [1, 2]}, coded)]:
        schema = {"columns": {"sex": sex, "age": {"type": "number"}}}
        assert read_private(path, schema, ["sex", "age"]).rows() == expected
        assert read_table(path, schema=schema).frame.rows() == expected


@pytest.mark.parametrize("kind", ["sav", "dta", "xpt"])
def test_bad_bytes_and_a_far_date_change_no_other_row(kind, tmp_path):
    path = tmp_path / f"table.{kind}"
    day = {"sav": ("DATE11", 11_903_760_000.0), "dta": ("%td", 0.0), "xpt": ("DDMMYY10", 0.0)}[kind]
    frame = pl.DataFrame({"t": ["é", "cafX", "b"], "d": [day[1], 1e300, -1e15]})
    WRITERS[kind](frame, path, variable_format={"d": day[0]})
    path.write_bytes(path.read_bytes().replace(b"cafX", b"c\xff\xe9X"))
    rows = read_private(path, {"columns": {"t": {}, "d": {"type": "date"}}}, ["t", "d"]).rows()
    assert rows == [("é", datetime.date(1960, 1, 1)), (None, None), ("b", None)]


def test_statas_long_text_is_the_owners_alone(tmp_path):
    pyreadstat.write_dta(pl.DataFrame({"note": ["é🙂" * 1000, "é"], "n": [1, 2]}), tmp_path / "a.dta")
    assert read_table(tmp_path / "a.dta").frame["note"].to_list() == ["é🙂" * 1000, "é"]
    schema = {"columns": {"note": {}, "n": {"type": "number"}}}
    assert read_private(tmp_path / "a.dta", schema, ["n"])["n"].to_list() == [1, 2]
    check_fit(tmp_path / "a.dta", load_schema(schema), ["n"])
    with pytest.raises(InputError, match="strL"):
        read_private(tmp_path / "a.dta", schema, ["note"])


@pytest.mark.parametrize(
    ("odd", "read"),
    [
        ('<table:table-cell office:value-type="float" office:value="x"/>', "x"),
        ('<table:table-cell table:number-columns-repeated="999999999" office:value-type="float"/>', None),
        (f"<table:table-cell><text:p>{'<text:span>' * 3000}a{'</text:span>' * 3000}<text:s/>b</text:p>"
         "</table:table-cell>", "a b"),
    ],
    ids=["number", "repeat", "nesting"],
)  # fmt: skip
def test_an_odd_opendocument_cell_changes_no_other_row(odd, read, tmp_path):
    rows = [["n", "t"], [1, "a"], [2, ...], [3, "c"]]
    path = write_ods(rows, tmp_path / "a.ods", lambda value: odd if value is ... else ods_cell(value))
    schema = {"columns": {"n": {"type": "number"}, "t": {}}}
    assert read_private(path, schema, ["n", "t"]).rows() == [(1, "a"), (2, read), (3, "c")]


@pytest.mark.parametrize("kind", ["zip", "ods", "sav", "dta", "xpt", "sas7bdat"])
def test_a_damaged_file_is_named(kind, tmp_path):
    (tmp_path / f"a.{kind}").write_bytes(b"PK\x03\x05" + bytes(range(256)))
    with pytest.raises(InputError, match=f"a.{kind} is not a"):
        read_private(tmp_path / f"a.{kind}", SCHEMA, ["age"])


def test_a_zip_of_two_tables_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "x\n1\n")
        archive.writestr("b.csv", "x\n1\n")
    with pytest.raises(InputError, match="holds 2"):
        read_table(tmp_path / "a.zip")


def test_the_owner_reads_a_folder_whose_parts_differ(tmp_path):
    pl.DataFrame({"who": [7.0], "x": [1]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"who": ["7"], "x": [1.5], "y": [2]}).write_parquet(tmp_path / "b.parquet")
    assert read_table(tmp_path).frame.rows() == [("7", 1, None), ("7", 1.5, 2)]


@pytest.mark.parametrize("label", ["Sous-total", "Total", "Total Nord", "Nord Total"])
def test_subtotals_are_not_people_but_an_employer_called_total_is(label, tmp_path):
    people = ["Acme;F;10,5", "Total;;20", "Acme;M;30", "Acme;F;40"]
    lines = [*people[:2], f"{label};;30,5", *people[2:], f"{label};;70", "Total;;100,5", "", "Source : DIM"]
    (tmp_path / "a.csv").write_text("\n".join(["firm;sex;pay", *lines]))
    assert read_table(tmp_path / "a.csv").frame["pay"].to_list() == [10.5, 20, 30, 40]


def test_a_merged_heading_gives_way_to_the_names_below_it(tmp_path):
    book = openpyxl.Workbook()
    for row in [("sex", "Amounts", None, "ward"), (None, "pay", "debt", None), *[("F", 1, 2, "A")] * 4]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    frame = read_table(tmp_path / "a.xlsx").frame
    assert (frame.columns, frame.rows()) == (["sex", "pay", "debt", "ward"], [("F", 1, 2, "A")] * 4)


@pytest.mark.parametrize("separator", ",;")
def test_the_bars_of_set_labels_are_no_separator(separator, tmp_path):
    lines = [f"{n}{separator}{{a|b|c|d|e|f|g|h}}" for n in range(20)]
    (tmp_path / "a.csv").write_text("\n".join([f"n{separator}job", *lines]))
    assert read_table(tmp_path / "a.csv").frame.shape == (20, 2)


@pytest.mark.parametrize("name", ["one", "other"])
def test_a_table_inside_an_opendocument_cell_moves_no_other_row(tmp_path, name):
    inner = f'<table:table table:name="{name}"><table:table-row>{ods_cell(9)}</table:table-row></table:table>'

    def cell(value):
        return f"<table:table-cell>{inner}</table:table-cell>" if value == "odd" else ods_cell(value)

    path = write_ods([["x", "note"], [1, "a"], [2, "odd"], [3, "c"]], tmp_path / "t.ods", cell)
    assert read_private(path, {"columns": {"x": {"type": "number"}}}, ["x"])["x"].to_list() == [1, 2, 3]
