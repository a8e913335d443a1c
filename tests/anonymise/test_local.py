import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakspan.anonymise import Infeasible, anonymise
from leakspan.anonymise.labels import members_of
from leakspan.tables.table import Table
from tests.anonymise import mdav, oracle
from tests.anonymise.adult import adult_hierarchies, read_adult


@settings(max_examples=100)
@given(oracle.cases(), st.sampled_from(["ranges", "hierarchy"]))
def test_every_class_passes_and_every_label_is_true(case, labels):
    rows, frame, request = case
    numbered = Table(frame.with_columns(row=pl.int_range(frame.height)))
    arguments = {**request, "method": "local", "labels": labels, "keep": ["row", "person"]}
    if not oracle.passes(rows, rows, request):
        with pytest.raises(Infeasible):
            anonymise(numbered, **arguments)
        return
    released = anonymise(numbered, **arguments).table.sort("row").to_dicts()
    for group in oracle.classes_of(released, lambda row: tuple(row[name] for name in request["qi"])):
        assert oracle.passes(group, rows, request)
    for before, after in zip(rows, released, strict=True):
        for name in request["qi"]:
            ancestors = next(line for line in request["hierarchies"][name] if line[0] == before[name])
            assert after[name] in (*ancestors, "*") or before[name] in members_of(after[name])


def test_adult_is_more_discernible_than_arx_makes_it(data):
    adult = read_adult(data)
    qi = adult.frame.columns[:-1]
    result = anonymise(
        adult, k=5, qi=qi, keep="salary-class", method="local", hierarchies=adult_hierarchies(data, qi)
    )
    sizes = result.table.group_by(qi).len()["len"]
    assert (sizes.min(), sizes.sum()) == (5, adult.frame.height)
    assert result.discernibility == (sizes**2).sum() < 253_100
    assert not result.optimal


def labels_of(cells, **request):
    release = anonymise(pl.DataFrame({"q": cells}), k=2, qi="q", method="local", **request).table
    return set(release["q"])


def test_numbers_and_dates_become_ranges():
    assert labels_of([20, 21, 50, 50, 70, 75]) == {"20-21", "50", "70-75"}
    assert labels_of([-1.5, 0, 7, 8]) == {"[-1.5, 0]", "[7, 8]"}
    days = [datetime.date(1990, 1, day) for day in (1, 2, 30, 30)]
    assert labels_of(days) == {"[1990-01-01, 1990-01-02]", "1990-01-30"}


def test_missing_values_get_their_own_side_when_they_can():
    assert labels_of([1, 2, None, None]) == {"1-2", None}
    assert labels_of([1, 2, 8, None]) == {"1-2", "{8|}"}


def test_hierarchy_labels_show_no_real_value():
    assert labels_of([21, 23, 46, 48, 71, 79], labels="hierarchy") == {"<25", "45-49", ">=70"}


def test_microaggregation_keeps_numbers_and_their_mean():
    frame = pl.DataFrame({"age": [20, 21, 22, 60, 61, 63], "sex": list("fffmmf")})
    release = anonymise(frame, k=3, qi=["age", "sex"], method="local", labels="means").table
    assert set(release["age"]) == {21, 61.33}
    assert release["age"].mean() == pytest.approx(frame["age"].mean(), abs=0.005)


def test_microaggregation_keeps_a_long_tail_apart():
    amounts = [*range(10), 1000, 1001, 1002]
    frame = pl.DataFrame({"amount": amounts, "rank": [*range(0, 20, 2), 1, 9, 17]})
    release = anonymise(frame, k=3, qi=frame.columns, method="local", labels="means").table
    assert release["amount"].max() == 1001


def test_microaggregation_keeps_most_of_the_variance_of_skewed_amounts():
    frame = pl.DataFrame(np.random.default_rng(0).lognormal(5, 1, (2000, 3)).round())
    release = anonymise(frame, k=5, qi=frame.columns, method="local", labels="means").table
    assert np.mean(release.to_numpy().var(axis=0) / frame.to_numpy().var(axis=0)) > 0.92


@pytest.mark.parametrize("k", [3, 5])
def test_microaggregation_loses_less_than_mdav_and_is_the_best_on_one_column(k):
    frame = pl.DataFrame(np.random.default_rng(k).lognormal(5, 1, (900, 4)).round(2))
    assert mdav.released_error(frame, k) <= mdav.mdav(frame, k)
    assert mdav.released_error(frame[:, :1], k) == pytest.approx(mdav.optimum(frame[:, :1], k), rel=1e-3)


@pytest.mark.parametrize(("labels", "expected"), [("ranges", {"1-5", "40-42"}), ("means", {3, 41})])
def test_no_class_spans_a_gap_that_it_need_not(labels, expected):
    frame = pl.DataFrame({"q": [1, 2, 3, 4, 5, 40, 41, 42], "same": "x"})
    for qi in (["q"], ["q", "same"]):
        assert set(anonymise(frame[qi], k=3, qi=qi, method="local", labels=labels).table["q"]) == expected


@pytest.mark.parametrize("seed", range(6))
def test_exchanges_keep_every_requirement_and_each_mean_true(seed):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "row": range(150),
            "person": random.integers(150 if seed % 2 else 60, size=150),
            "x": random.integers(30, size=150),
            "y": [None if cell < -1 else round(cell, 1) for cell in random.normal(size=150).tolist()],
            "job": random.choice(list("abcd"), 150),
            "s": random.choice(list("uvw"), 150),
        }
    )
    request = {
        "k": 4,
        "qi": ["x", "y", "job"],
        "sensitive": "s",
        "keep": ["row", "person"],
        "person": "person",
    }
    request |= {"l": 2} if seed < 3 else {"t": 0.4}
    result = anonymise(frame, method="local", labels="means", **request)
    classes = result.table.sort("row").with_columns(true=frame["x"]).group_by(request["qi"])
    found = classes.agg(pl.col("person", "s").n_unique(), pl.col("true").mean())
    assert found["person"].min() >= 4
    assert found["s"].min() >= 2
    assert found.height > 5
    assert (found["x"] - found["true"]).abs().max() < 0.006


@pytest.mark.parametrize("rest", [0, None, 999])
@pytest.mark.parametrize("rows_each", [1, 3])
def test_no_mean_gives_back_the_amount_of_a_class_s_only_holder(rest, rows_each):
    amounts = {7: 1013, 55: 1229, 101: 1571, 150: 1999, 199: 2707}
    frame = pl.DataFrame({"who": range(200), "gain": [amounts.get(at, rest) for at in range(200)]})
    frame = pl.concat([frame.with_columns(age=pl.col("who"))] * rows_each)
    request = {"qi": ["age", "gain"], "person": "who", "weight_of": {"age": 1e9}}
    release = anonymise(frame, k=5, method="local", labels="means", **request).table
    classes = release.group_by("age", "gain").len().drop_nulls()
    people = classes["len"] / rows_each
    read = classes["gain"] if rest is None else (classes["gain"] - rest) * people + rest
    assert not set(read.round()) & set(amounts.values())
    if rest is not None:
        assert release["gain"].mean() == pytest.approx(frame["gain"].mean(), abs=0.005)


@pytest.mark.parametrize("rest", [0, None])
def test_the_only_holder_of_an_amount_leaves_no_trace_of_it(rest):
    for amount in (1013, 2707):
        frame = pl.DataFrame({"age": range(20), "gain": [amount] + [rest] * 19})
        release = anonymise(frame, k=5, qi=frame.columns, method="local", labels="means").table
        assert set(release["gain"]) == {rest}
