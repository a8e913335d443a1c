"""l and t bound the share of a class's people who hold a value, however many other rows they have."""

import itertools
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakspan.anonymise import Infeasible, anonymise, risk
from leakspan.tables.table import Table
from tests.anonymise import oracle

ROLES = {"qi": "town", "sensitive": "illness", "person": "person"}


def table_of(rows):
    return pl.DataFrame(rows, schema=["person", "town", "illness"], orient="row")


def clinic(busy):
    """The ten people of Ayr all have HIV, and `busy` of them have twenty other illnesses too."""
    rows = [(person, "Ayr", "HIV") for person in range(10)]
    rows += [(person, "Ayr", f"other {illness}") for person in range(busy) for illness in range(20)]
    rows += [(person, "Ely", f"other {person % 20}") for person in range(10, 410)]
    return table_of(rows)


def illness_of(table, **request):
    return risk(table, **ROLES, **request).sensitive["illness"]


@pytest.mark.parametrize("busy", [1, 10])
def test_other_rows_do_not_dilute_a_value_that_everyone_holds(busy):
    found = illness_of(clinic(busy))
    assert (found.distinct_l, found.entropy_l, found.recursive_c) == (1, 1, float("inf"))
    assert (found.alpha, found.exposed_people) == (1, 10)
    assert found.t == pytest.approx(1 - 10 / 410)


@pytest.mark.parametrize("method", ["optimal", "local"])
@pytest.mark.parametrize("busy", [1, 10])
@pytest.mark.parametrize(
    "demand", [{"l": 2}, {"l": 10, "l_kind": "entropy"}, {"l": 2, "l_kind": "recursive", "c": 3}, {"t": 0.2}]
)
def test_such_a_class_is_never_released(method, busy, demand):
    result = anonymise(Table(clinic(busy)), k=5, method=method, suppress=0, **ROLES, **demand)
    assert set(result.table["town"]) == {"*"}


@settings(max_examples=50)
@given(st.lists(st.sets(st.sampled_from("abcdef"), min_size=1, max_size=3), min_size=1, max_size=6))
def test_no_choice_of_one_value_a_person_is_less_diverse_than_measured(holdings):
    rows = [(person, "Ayr", value) for person, values in enumerate(holdings) for value in values]
    found = illness_of(Table(table_of(rows)))
    choices = [Counter(choice) for choice in itertools.product(*holdings)]
    assert found.distinct_l <= min(map(len, choices))
    assert found.entropy_l <= min(map(oracle.entropy_l, choices)) + 1e-9
    commonest = max(max(choice.values()) for choice in choices)
    assert found.alpha == commonest / len(holdings)
    assert found.recursive_c >= commonest / max(len(holdings) - commonest, 1e-9)


def test_parts_can_pass_where_the_whole_fails():
    table = table_of([(1, "Ayr", "flu"), (2, "Ayr", "gout"), (1, "Ely", "gout"), (2, "Ely", "flu")])
    assert anonymise(table, k=2, l=2, suppress=0, **ROLES).levels == {"town": 0}
    with pytest.raises(Infeasible, match='try `method="optimal"`'):
        anonymise(table, k=2, l=2, method="local", **ROLES)


def test_local_classes_that_get_the_same_label_must_pass_together():
    rows = [(1, "a", "flu"), (2, "b", "gout"), (1, "c", "gout"), (2, "d", "flu")]
    rows += [(3, "e", "mumps"), (4, "f", "measles")]
    tree = {"town": [[town, "north" if town < "e" else "south", "*"] for town in "abcdef"]}
    request = {"k": 2, "l": 2, "method": "local", "labels": "hierarchy", "hierarchies": tree}
    assert anonymise(table_of(rows), **ROLES, **request).after.sensitive["illness"].exposed_people == 0


def test_a_person_in_two_exposed_classes_is_one_person():
    assert illness_of(table_of([(1, "Ayr", "flu"), (1, "Ely", "flu")])).exposed_people == 1


def test_an_engine_counts_the_same_people(tmp_path):
    clinic(10).write_parquet(tmp_path / "part.parquet")
    assert illness_of(tmp_path) == illness_of(clinic(10))


def test_two_spellings_of_one_key_are_one_person():
    table = table_of([("7", "Ayr", "flu"), ("7.0", "Ayr", "gout"), ("8", "Ayr", "flu")])
    assert illness_of(table).exposed_people == 2
    schema = {"person": "person", "columns": {"person": {"type": "text"}}}
    release = anonymise(table, k=2, schema=schema, pseudonymise="person", **ROLES).table
    assert release["person"].n_unique() == 2
