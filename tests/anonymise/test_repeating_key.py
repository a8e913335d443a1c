"""Rows are not counted as people when a key repeats, unless the owner says that they are people."""

import numpy as np
import polars as pl
import pytest

from leakspan.anonymise import Infeasible, anonymise, key_search, risk
from leakspan.core.errors import InputError
from leakspan.dossier import check, init, run
from tests.tables.engines.places import place  # noqa: F401
from tests.tables.test_people import panel, people

QI = ["birth_date", "sex", "postcode"]
VISITS = pl.DataFrame(
    {
        "ref": np.repeat(["P100231", "P100248", "P100265", "P100282"], 5),
        "birth_date": np.repeat(["1950-12-19", "2002-03-23", "1987-07-14", "1964-01-30"], 5),
        "sex": np.repeat(["M", "F", "F", "M"], 5),
        "postcode": np.repeat(["75011", "67300", "26200", "33700"], 5),
        "diagnosis": ["flu", "asthma", "gout", "cold", "angina"] * 4,
    }
)
REQUEST = {"qi": QI, "sensitive": "diagnosis", "k": 5}


@pytest.mark.parametrize(
    "stated",
    [{}, {"drop": "ref"}, {"pseudonymise": "ref"}, {"schema": {"columns": {"ref": {"role": "identifier"}}}}],
)
def test_four_patients_are_not_twenty_people(stated, tmp_path):
    with pytest.raises(InputError, match=r"'ref' repeats.* agree on 'birth_date'"):
        anonymise(VISITS, **REQUEST, **stated, out=tmp_path / "release.csv")
    assert not list(tmp_path.iterdir())
    with pytest.raises(Infeasible):
        anonymise(VISITS, **REQUEST, **stated, person="ref")


def test_risk_stops_too_even_if_the_schemas_key_is_absent():
    for schema in (None, {"person": "patient", "columns": {}}):
        with pytest.raises(InputError, match="'ref' repeats"):
            risk(VISITS, qi=QI, schema=schema)
    assert risk(VISITS, qi=QI, person="ref").k == 1


def test_the_owner_may_say_that_rows_are_people_and_the_page_tells(cli, tmp_path):
    VISITS.write_csv(table := tmp_path / "visits.csv")
    measuring = ("risk", table, "--qi", ",".join(QI))
    releasing = (
        "anonymise",
        *measuring[1:],
        "--drop",
        "ref,diagnosis",
        "-k",
        5,
        "--out",
        tmp_path / "out.csv",
    )
    for command in (measuring, releasing):
        assert cli(*command).status == 2
        assert "Keep one" in cli(*command, "--no-person", "--person", "ref").err
        assert "owner stated" in cli(*command, "--no-person").out
    assert risk(VISITS, qi=QI, schema={"person": False, "columns": {}}).k == 5


def test_an_engine_finds_a_key_that_repeats_only_after_its_first_rows(place, monkeypatch):  # noqa: F811
    monkeypatch.setattr(key_search, "_SAMPLE_ROWS", 200)
    monkeypatch.setattr(key_search, "_SAMPLE_KEYS", 50)
    wave = people().select(*QI, ref=pl.int_range(300) + 1000)
    with pytest.raises(InputError, match="'ref' repeats"):
        risk(place(pl.concat([wave, wave])), qi=QI)
    assert risk(place(wave), qi=QI).rows == 300


def test_a_plan_stops_until_its_schema_speaks(tmp_path):
    panel("mrn").select("mrn", "age", "sex").write_csv(table := tmp_path / "visits.csv")
    draft = init(table, out=tmp_path / "plan.toml")
    schema = draft.schema.read_text().replace("drafted = true\n", "")
    draft.plan.write_text(draft.plan.read_text().partition("# Counts, sums")[0])
    assert 'person = "mrn"' in schema
    draft.schema.write_text(schema.replace('person = "mrn"', ""))
    with pytest.raises(InputError, match="'mrn' repeats"):
        run(draft.plan, out=tmp_path / "dossier")
    folder = run(draft.plan, out=tmp_path / "dossier", no_person=True).folder
    assert check(folder).faults == ()
    assert any("owner stated" in page.read_text() for page in folder.rglob("*.html"))
