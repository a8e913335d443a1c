"""A table that differs only in how it spells a category, a number or a heading gives the same release."""

import json
import unicodedata

import numpy as np
import polars as pl
import pytest

from leakspan.anonymise.tally import tally
from leakspan.core.errors import InputError
from leakspan.statistics import preview_query, query
from leakspan.tables import folding
from leakspan.tables.cells import Spelling, person_keys, typed, without_missing
from leakspan.tables.dialect import DateOrder
from leakspan.tables.names import as_known
from leakspan.tables.private import read_private
from leakspan.tables.schema import Column, load_schema
from leakspan.training import predict, train
from leakspan.training.storage import schema_facts
from tests.tables.spellings import CATEGORIES, DATES, KEYS, NUMBERS, POSTCODES

JOBS = ["employé", "self-employed", "retraité"]
COLUMNS = {
    "sex": {"values": ["1", "2"]},
    "job": {"values": JOBS},
    "income": {"bounds": [0, 150_000], "step": 1},
    "account_balance": {"bounds": [-5000, 50_000], "step": 0.01},
    "late": {"values": ["no", "yes"], "aliases": {"oui": "yes", "non": "no", "1": "yes", "0": "no"}},
}
SCHEMA = {"person": "id", "people": 60, "file": {"separator": ";", "decimal": ","}, "columns": COLUMNS}
SQL = """SELECT job, COUNT_IF(sex = '2') f, COUNT_IF(late = 'yes') l, SUM(income) i, SUM(account_balance) b
    FROM data WHERE job <> 'retraité' GROUP BY job"""
REFERENCE = [
    {
        "id": str(n // 2),
        "sex": str(1 + n % 2),
        "job": JOBS[n % 3],
        "income": str(1250 * n),
        "account_balance": f"{97 * n - 900},{n % 99}",
        "late": "yes" if n % 5 < 2 else "no",
    }
    for n in range(120)
]
RESPELT = {
    "decomposed": ("job", lambda cell: unicodedata.normalize("NFD", cell)),
    "padded": ("job", "{:20}".format),
    "space for hyphen": ("job", lambda cell: cell.replace("-", " ")),
    "capitals": ("job", str.upper),
    "no accents": ("job", lambda cell: cell.replace("é", "e")),
    "leading zero": ("sex", "0{}".format),
    "label in capitals": ("late", str.title),
    "label in French": ("late", {"yes": "OUI", "no": "Non"}.get),
    "label as a number": ("late", {"yes": "1.0", "no": "0.0"}.get),
    "decimal point": ("account_balance", lambda cell: cell.replace(",", ".")),
    "decimal zero": ("income", "{}.0".format),
    "euro sign": ("income", "{} €".format),
    "euros": ("income", "{} euros".format),
    "thousands comma": ("income", lambda cell: f"{int(cell):,}"),
    "thousands space": ("income", lambda cell: f"{int(cell):,}".replace(",", "\u202f")),
    "key as a float": ("id", "{}.0".format),
}


def saved(path, *changes, heading=str):
    """The reference with each change made in every row but one in seven, so that spellings are mixed."""
    rows = [dict(row) for row in REFERENCE]
    for name, respelt in changes:
        for number, row in enumerate(rows):
            row[name] = respelt(row[name]) if number % 7 else row[name]
    pl.DataFrame(rows).rename(heading).write_csv(path, separator=";")
    return path


def read(source):
    return read_private(source, SCHEMA, list(REFERENCE[0]))


@pytest.fixture
def reference(tmp_path):
    return saved(tmp_path / "reference.csv")


@pytest.fixture
def export(tmp_path):
    names = ("capitals", "space for hyphen", "leading zero", "label in French", "decimal point", "euros")
    changes = [RESPELT[name] for name in (*names, "key as a float")]
    return saved(tmp_path / "export.csv", *changes, heading=lambda name: name.upper().replace("_", " "))


@pytest.mark.parametrize("change", RESPELT)
def test_another_spelling_reads_as_the_reference(reference, tmp_path, change):
    expected = read(reference)
    assert sum(expected.null_count().row(0)) == 0
    assert read(saved(tmp_path / "export.csv", RESPELT[change])).equals(expected)


def test_a_query_gives_the_figures_of_the_reference(reference, export):
    def rows(table):
        return query(table, SQL, schema=SCHEMA, epsilon=100, adjacency="add-remove", seed=1).rows

    assert rows(export) == rows(reference)


def test_a_model_learns_and_predicts_as_on_the_reference(reference, export):
    settings = {"schema": SCHEMA, "label": "late", "epsilon": 3, "adjacency": "add-remove", "seed": 1}
    model, other = (train(table, **settings).model for table in (reference, export))
    assert model.classes == other.classes == ("no", "yes")
    assert all(map(np.array_equal, model.weights, other.weights))
    assert predict(model, export).frame.equals(predict(model, reference).frame)
    assert np.array_equal(model.examples(export).starts, model.examples(reference).starts)


def test_headings_in_another_case_are_found_in_every_format(reference, tmp_path):
    expected = read(reference)
    frame = expected.rename(str.upper)
    frame.write_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, frame.to_dicts())))
    for source in (frame, tmp_path / "t.parquet", tmp_path / "t.jsonl"):
        assert read(source).equals(expected)


def test_a_heading_is_never_guessed_between_two():
    assert as_known(["AGE", "age"], ["age"]) == ["AGE", "age"]
    assert as_known(["AGE", "Age"], ["age"]) == ["AGE", "Age"]
    assert as_known(["AGE"], ["age", "Age"]) == ["AGE"]
    assert as_known(["Age"], ["age", "Age"]) == ["Age"]


@pytest.mark.parametrize("cases", [CATEGORIES, NUMBERS, DATES, POSTCODES, KEYS])
def test_each_cell_reads_as_stated_alone_and_among_others(cases):
    def values(cells):
        if cases is KEYS:
            return person_keys(pl.Series(cells), cases.column).to_list()
        return typed(pl.Series(cells), cases.column, Spelling(",", DateOrder.DMY)).to_list()

    assert values(cases.cells) == cases.values
    assert [value for cell in cases.cells for value in values([cell])] == cases.values


def test_three_decimals_stay_decimals_unless_the_schema_says_whole_and_the_mark_is_a_comma():
    def value(cell, decimal, **facts):
        return typed(pl.Series([cell]), Column(bounds=[0, 1e6], **facts), Spelling(decimal)).item()

    assert value("74,460", ",") == value("74,460", ",", step=0.01) == value("74.460", ".", step=1) == 74.46


def test_a_folded_character_folds_no_further():
    table = folding.characters()
    assert [plain for plain in table.values() if plain in table or len(plain) > 1] == []


def test_codes_alone_are_made_missing():
    column = Column(values=["flu"], missing=["?", -9])
    assert without_missing(pl.Series(["FLU", "?", "NA"]), column, Spelling()).to_list() == ["FLU", None, "NA"]
    assert without_missing(pl.Series([3, -9]), column, Spelling()).to_list() == [3, None]


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"missing": -9}, "columns.x.missing: list the codes"),
        ({"values": ["a"], "missing": ["a"]}, "'a' is under both missing and values"),
        ({"values": ["a"], "missing": ["b"], "aliases": {"b": "a"}}, "under both missing and aliases"),
        ({"aliases": {"oui": "yes"}}, "it lists no values"),
        ({"values": ["yes"], "aliases": {"oui": "yess"}}, "not listed. Did you mean 'yes'"),
        ({"values": ["a", "b"], "aliases": {"a": "b"}}, "'a' is a listed value"),
        ({"values": ["a"], "aliases": {"1": {"5": "a"}}}, "needs its quotes"),
        ({"values": ["a", "b"], "aliases": {"c": "a", " c": "b"}}, "'c' is given two values"),
    ],
)
def test_bad_codes_and_aliases_are_explained(facts, message):
    with pytest.raises(InputError, match=message):
        load_schema({"columns": {"x": facts}})


def test_codes_and_aliases_make_a_new_request_only_when_stated():
    def request(**columns):
        schema = load_schema({"person": "id", "columns": {"id": {}, "x": {"values": ["a"]}} | columns})
        cost = preview_query("SELECT COUNT(x) FROM data", schema=schema, epsilon=1, adjacency="add-remove")
        return json.dumps(schema_facts(schema)), repr(cost.charge)

    plain = request()
    assert request(x={"values": ["a"], "missing": [], "aliases": {}}) == plain
    assert not any(key in "".join(plain) for key in ("missing", "aliases"))
    for stated in (
        request(x={"values": ["a"], "missing": [-9]}),
        request(x={"values": ["a"], "aliases": {"b": "a"}}),
        request(id={"missing": [0]}),
    ):
        assert not set(stated) & set(plain)


@pytest.mark.parametrize("ids", [[0, 0, 1, 2], ["0", "0.0", "1", "2"]])
def test_a_row_whose_person_is_a_missing_code_is_dropped(ids):
    schema = {"person": "id", "columns": {"id": {"missing": [0]}}}
    settings = {"schema": schema, "epsilon": 100, "adjacency": "add-remove", "seed": 1}
    assert query(pl.DataFrame({"id": ids}), "SELECT COUNT(*) n FROM data", **settings).rows[0]["n"].value == 2


def test_comparing_with_a_missing_code_is_refused():
    schema = {"columns": {"x": {"bounds": [0, 9], "missing": [-9]}}}
    with pytest.raises(InputError, match="reads '-9' as missing"):
        preview_query(
            "SELECT COUNT(*) FROM data WHERE x = -9", schema=schema, epsilon=1, adjacency="add-remove"
        )


def test_the_owner_too_counts_spellings_of_one_key_as_one_person():
    frame = pl.DataFrame({"id": ["7", "7.0", "7,00", "8"], "town": ["Lyon"] * 4})
    counted, _ = tally(frame, ["town"], person="id")
    assert counted.people_among(np.ones(counted.frame.height, bool)) == 2
