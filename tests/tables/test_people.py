"""A repeating person key is told by its values, and nothing else is taken for one."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from leakspan.core.errors import InputError
from leakspan.tables import draft_schema, load_schema, read_table, scan
from leakspan.tables.cells import as_text
from leakspan.tables.detection.people import repeating_key
from leakspan.training.storage import schema_facts

GIVEN = {"F": ["Anne", "Marie", "Julie", "Claire", "Emma"], "M": ["Paul", "Marc", "Hugo", "Luc", "Louis"]}


def people(count=300, seed=0):
    """One row each. Branches fix a region and a kind; postcodes fix a town; given names fix the sex."""
    random = np.random.default_rng(seed)
    sexes, branches = random.choice(["F", "M"], count), random.integers(40, size=count)
    days, postcodes = random.integers(20_000, size=count), 10_000 + 500 * random.integers(90, size=count)
    return pl.DataFrame(
        {
            "name": [
                f"{random.choice(GIVEN[sex])} {'Lerouxmartin'[: random.integers(3, 13)]}" for sex in sexes
            ],
            "birth_date": [date(1940, 1, 1) + timedelta(int(day)) for day in days],
            "age": 80 - days // 365,
            "sex": sexes,
            "postcode": postcodes.astype(str),
            "town": [f"town {code // 1000}" for code in postcodes],
            "unit": [f"B{branch:03}" for branch in branches],
            "region": [f"region {branch * 7 % 5}" for branch in branches],
            "amount": 100 * random.integers(60, size=count),
            "education": random.choice(["none", "school", "college", "degree"], count),
        }
    )


def panel(key="x7", spelt=str, count=300):
    """One to five rows each."""
    random = np.random.default_rng(1)
    everyone = people(count).with_columns(pl.Series(key, [spelt(n) for n in random.permutation(count) + 1]))
    rows = everyone[random.permutation(np.repeat(np.arange(count), random.integers(1, 6, size=count)))]
    return rows.with_columns(illness=pl.Series(random.choice(["flu", "gout", "cold"], rows.height)))


def found(frame, roles=None):
    key = repeating_key(frame, roles)
    return key and key.column


def nameless(frame):
    return frame.rename({name: f"v{place}" for place, name in enumerate(frame.columns) if name != "x7"})


@pytest.mark.parametrize("key", ["subject_id", "id", "mrn", "patient_nbr", "RecordLocator", "x7"])
@pytest.mark.parametrize("spelt", [int, float, "K-{:05}".format, lambda n: f"{n * 2654435761 % 2**32:x}"])
def test_a_key_is_found_whatever_its_name_and_form(key, spelt):
    assert found(panel(key, spelt)) == key


@pytest.mark.parametrize("stable", [["birth_date"], ["sex"], ["age"], ["education", "region"]])
def test_few_stable_columns_are_enough_typed_or_as_text(stable):
    rows = panel().select("x7", "illness", *stable)
    assert found(rows) == found(pl.DataFrame(map(as_text, rows))) == "x7"


def test_no_heading_need_be_understood():
    assert found(nameless(panel().select("x7", "age", "education", "illness"))) == "x7"


def test_typing_errors_and_a_placeholder_do_not_hide_it():
    rows = panel().select("x7", "sex", "illness").with_row_index()
    slipped = rows.with_columns(
        sex=pl.when(pl.col("index") % 40 == 0).then(pl.lit("F")).otherwise("sex"),
        x7=pl.when(pl.col("index") % 5 == 1).then(pl.lit("0")).otherwise("x7"),
    )
    assert found(slipped.drop("index")) == "x7"


def test_one_person_with_many_rows_is_found():
    once = people().with_columns(ref=pl.int_range(300) * 13 + 1000)
    key = repeating_key(pl.concat([once, *[once[7]] * 20]))
    assert (key.column, key.repeats, key.stable[0]) == ("ref", 20, "birth_date")


def test_the_person_is_preferred_to_her_stay():
    rows = panel().with_columns(stay=pl.col("x7") + pl.col("illness").str.len_bytes().cast(str))
    assert found(rows.select("stay", "x7", "birth_date", "sex")) == "x7"


def test_a_name_that_comes_with_one_birth_date_is_a_key():
    rows = panel(spelt=lambda n: "Anne " + "".join("bcdfghjklm"[int(digit)] for digit in str(n)))
    assert found(rows.drop("name").rename({"x7": "name"})) == "name"


def test_an_identifier_needs_no_stable_column():
    rows = panel().select("x7", "illness")
    assert found(rows) is None
    assert found(rows, {"x7": load_schema({"person": "x7", "columns": {}}).roles["x7"]}) == "x7"
    assert found(rows.rename({"x7": "customer_id"})) == "customer_id"
    assert found(rows.with_columns(pl.col("x7") + "@example.org")) == "x7"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("order", [[], ["sex", "birth_date"], ["unit"]])
def test_namesakes_branches_postcodes_dates_and_amounts_are_no_key(seed, order):
    rows = people(600, seed)
    rows = rows.sort(order) if order else rows
    roles = load_schema({"person": "name", "columns": {"unit": {"role": "identifier"}}}).roles
    assert found(rows) is found(rows, roles) is found(nameless(rows)) is None
    assert found(rows.drop("birth_date", "age"), roles) is None


def test_a_household_or_a_doctor_is_no_person():
    rows = people(600).with_columns(hh=pl.int_range(600) // 3, doctor_id=pl.int_range(600) % 50)
    assert found(rows.with_columns(pl.col("postcode", "amount").first().over("hh"))) is None


@pytest.mark.parametrize(
    "file",
    [
        "acs/ma2019.csv",
        "bank_marketing/bank.csv",
        "german_credit/german_credit.csv",
        "french_files/delinquance_departements_2016-2023.csv",
        "french_files/fr-en-ips_lycees.csv",
    ],
)
def test_real_tables_have_no_repeating_key(data, file):
    assert scan(data / file).repeating_key is None


def test_a_draft_states_the_key_and_counts_its_people():
    schema = draft_schema(panel("x7", int))
    assert (schema.person, schema.people, schema.column("x7").role) == ("x7", 300, "identifier")
    assert draft_schema(people().with_row_index("subject_id")).person == "subject_id"
    denied = draft_schema(panel("mrn"), no_person=True)
    assert (denied.person, denied.no_person) == (None, True)


def test_scan_fails_a_schema_that_leaves_the_key_unstated(cli, tmp_path):
    table, schema = tmp_path / "visits.csv", tmp_path / "schema.toml"
    panel("mrn").select("mrn", "sex").write_csv(table)
    columns = '[columns.mrn]\nrole = "identifier"\n[columns.sex]\nrole = "quasi"\n'
    schema.write_text(columns)
    outcome = cli("scan", table, "--schema", schema, "--json")
    assert outcome.status == 1
    assert [(p["departure"], p["column"]) for p in outcome.json["problems"]] == [("repeating-key", "mrn")]
    assert outcome.json["repeating_key"]["repeats"] == read_table(table).frame.height - 300
    assert "owner stated" in cli("scan", table, "--schema", schema, "--no-person").out
    for line in ('person = "mrn"', "person = false"):
        schema.write_text(f"{line}\n{columns}")
        assert cli("scan", table, "--schema", schema).status == 0


def test_person_false_changes_no_request():
    assert schema_facts(load_schema({"person": False, "columns": {}})) == schema_facts(
        load_schema({"columns": {}})
    )
    with pytest.raises(InputError, match="person names a column, or is false"):
        load_schema({"person": True, "columns": {}})


def test_a_missing_word_does_not_turn_amounts_into_a_key():
    rows = [(str(1000 + area**3), f"a{area % 7}", f"b{area % 11}") for area in range(100) for _ in range(5)]
    frame = pl.DataFrame([*rows, ("NA", "a0", "b0")], schema=["POP", "x", "y"], orient="row")
    assert repeating_key(frame) is None
