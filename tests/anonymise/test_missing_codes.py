"""The schema's `missing`, `aliases` and listed values hold for l and t, by every way in."""

import datetime

import polars as pl
import pytest

from leakspan import InputError
from leakspan.anonymise import anonymise, risk
from leakspan.dossier import check, run
from leakspan.tables.detection.read import read_table
from leakspan.tables.private import read_private

ILLNESS = {"type": "category", "values": ["flu", "gout"], "missing": ["?"], "aliases": {"grippe": "flu"}}
AMOUNT = {"type": "number", "missing": [-9, "N"]}
DAY = {"type": "date", "missing": ["1900-01-01", "never"]}
ONE_VALUE = [
    (ILLNESS, ["flu", "flu", "?"]),
    (ILLNESS, ["flu", "Flu", "FLU"]),
    (ILLNESS, ["flu", "grippe", "Grippe"]),
    ({"type": "category", "values": ["1", "2"], "missing": [9]}, [1, 1, 9]),
    (AMOUNT, [5, 5, -9]),
    (AMOUNT, [5.5, 5.5, -9.0]),
    (AMOUNT, ["5", "N", "-9.0"]),
    (DAY, ["2020-03-04", "never", "1900-01-01"]),
    (DAY, [datetime.date(2020, 3, 4), datetime.date(2020, 3, 4), datetime.date(1900, 1, 1)]),
]


def schema_of(column):
    return {"columns": {"q": {"type": "text", "role": "quasi"}, "s": {**column, "role": "sensitive"}}}


@pytest.mark.parametrize(("column", "cells"), ONE_VALUE)
def test_codes_and_spellings_add_no_diversity(column, cells, tmp_path):
    frame = pl.DataFrame({"q": ["a"] * 3, "s": cells})
    frame.write_csv(tmp_path / "table.csv")
    (tmp_path / "parts").mkdir()
    frame.write_parquet(tmp_path / "parts/part.parquet")
    for source in (frame, tmp_path / "table.csv", tmp_path / "parts"):
        assert risk(source, schema=schema_of(column)).sensitive["s"].distinct_l == 1


@pytest.mark.parametrize(("column", "cells"), ONE_VALUE)
def test_the_owner_reads_them_as_a_private_release_does(column, cells):
    frame, schema = pl.DataFrame({"q": ["a"] * 3, "s": cells}), schema_of(column)
    assert (
        read_table(frame, schema=schema).frame["s"].to_list()
        == read_private(frame, schema, ["s"])["s"].to_list()
    )


def test_a_code_is_a_value_when_missing_cells_count():
    frame = pl.DataFrame({"q": ["a"] * 4, "s": ["flu", "flu", "?", None]})
    assert risk(frame, schema=schema_of(ILLNESS), count_missing=True).sensitive["s"].distinct_l == 2


def test_other_bad_cells_are_still_refused():
    with pytest.raises(InputError, match="'M' is not a number"):
        read_table(pl.DataFrame({"q": ["a"] * 3, "s": ["5", "N", "M"]}), schema=schema_of(AMOUNT))


@pytest.mark.parametrize("cells", [["HIV", "hiv", "Hiv"], ["flu", "?", "Unknown"], ["é-a", "E A", "n/a"]])
def test_spellings_and_words_for_missing_add_no_diversity_without_a_schema(cells, tmp_path):
    frame = pl.DataFrame({"q": [*"aaabbb"], "s": [*cells, "gout", "mumps", "gout"]})
    found = risk(frame, qi="q", sensitive="s").sensitive["s"]
    assert (found.distinct_l, found.exposed_people > 0, sum(found.reference.counts) <= 6) == (1, True, True)
    frame.write_csv(tmp_path / "t.csv")
    (tmp_path / "s.toml").write_text('[columns]\nq.role = "quasi"\ns.role = "sensitive"\n')
    (tmp_path / "plan.toml").write_text('table = "t.csv"\nschema = "s.toml"\n[tables.out]\nk = 3\nl = 2\n')
    checked = check(run(tmp_path / "plan.toml", out=tmp_path / "dossier").folder)
    assert (checked.faults, checked.findings.tables["out"].after.classes) == ((), 1)


def test_listed_values_and_codes_without_letters_stay_apart():
    for values in (["pêche", "péché"], ["250.0", "250.00"]):
        column = {"type": "text"} if values[0][0] == "2" else {"values": values}
        frame = pl.DataFrame({"q": ["a"] * 2, "s": values})
        assert risk(frame, schema=schema_of(column)).sensitive["s"].distinct_l == 2


def test_a_likely_code_that_the_schema_lists_as_a_value_is_pointed_out(caplog):
    frame = pl.DataFrame({"q": ["a"] * 3, "s": ["flu", "flu", "?"]})
    risk(frame, schema=schema_of(ILLNESS))
    assert not caplog.text
    listing = schema_of({"values": ["flu", "?"]})
    risk(frame, schema=listing)
    anonymise(frame, k=2, l=2, schema=listing)
    assert caplog.text.count('missing = ["?"]') == 2


def test_a_plan_generalises_such_a_class_and_its_check_agrees(tmp_path):
    (tmp_path / "t.csv").write_text("q,s\na,flu\na,Flu\na,?\nb,gout\nb,grippe\nb,gout\n")
    (tmp_path / "s.toml").write_text(
        '[columns.q]\ntype = "text"\nrole = "quasi"\n[columns.s]\ntype = "category"\nrole = "sensitive"\n'
        'values = ["flu", "gout"]\nmissing = ["?"]\naliases = { grippe = "flu" }\n'
    )
    (tmp_path / "plan.toml").write_text('table = "t.csv"\nschema = "s.toml"\n[tables.out]\nk = 3\nl = 2\n')
    checked = check(run(tmp_path / "plan.toml", out=tmp_path / "dossier").folder)
    after = checked.findings.tables["out"].after
    assert (checked.faults, after.classes, after.sensitive["s"].distinct_l) == ((), 1, 2)
