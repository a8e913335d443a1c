import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings

from leakspan import InputError
from leakspan.anonymise import Distribution, risk
from leakspan.anonymise.tally import coded
from leakspan.core.stored import jsonable
from leakspan.tables.table import Table
from tests.anonymise import oracle
from tests.anonymise.adult import read_adult


def one_class(*counts):
    values = [f"value {position}" for position, count in enumerate(counts) for _ in range(count)]
    return pl.DataFrame({"q": ["all"] * len(values), "s": values})


@settings(max_examples=100)
@given(oracle.cases())
def test_agrees_with_the_definitions(case):
    rows, frame, request = case
    kind = request.get("t_distance", "equal")
    shared = {key: request[key] for key in ("qi", "sensitive", "person", "hierarchies")}
    result = risk(Table(frame), t_distance=kind, **shared)
    groups = oracle.classes_of(rows, lambda row: tuple(row[name] for name in request["qi"]))
    assert (result.rows, result.people, result.classes) == (len(rows), oracle.people(rows), len(groups))
    assert result.k == min(map(oracle.people, groups))
    assert result.unique_rows == sum(len(group) for group in groups if oracle.people(group) == 1)
    for name, column in result.sensitive.items():
        overall = oracle.prevalence(rows, name)
        counts = [oracle.most_uneven(group, name) for group in groups]
        held = [oracle.prevalence(group, name) for group in groups]
        assert column.distinct_l == min(map(len, counts))
        assert column.entropy_l == pytest.approx(min(map(oracle.entropy_l, counts)))
        assert column.t == pytest.approx(
            float(max(oracle.closeness(own, rows, name, kind) for own in groups))
        )
        ratios = [own.get(value, 0) / share for own in held if own for value, share in overall.items()]
        assert column.beta == pytest.approx(float(max(ratios, default=1) - 1))
        logs = (abs(math.log(ratio)) if ratio else math.inf for ratio in ratios)
        assert column.delta == pytest.approx(max(logs, default=0))
        assert column.alpha == pytest.approx(float(max(max(own.values(), default=0) for own in held)))
        exposed = [row for own, group in zip(held, groups, strict=True) if 1 in own.values() for row in group]
        assert column.exposed_people == oracle.people([row for row in exposed if row[name] is not None])


@pytest.mark.parametrize("values", [2, 3, 4])
def test_entropy_l_is_not_truncated(values):
    assert risk(one_class(*[3] * values), qi="q", sensitive="s").sensitive["s"].entropy_l == pytest.approx(
        values
    )


def test_recursive_counts_are_taken_in_descending_order():
    assert risk(one_class(1, 98, 1), qi="q", sensitive="s", recursive_l=3).sensitive["s"].recursive_c == 98
    assert (
        risk(one_class(1, 98, 1), qi="q", sensitive="s", recursive_l=4).sensitive["s"].recursive_c == math.inf
    )


def test_enhanced_beta_is_bounded_by_the_rarity_of_the_value():
    frame = pl.DataFrame({"q": list("aaaabbbb"), "s": list("xxxyxyyy")})
    assert risk(frame, qi="q", sensitive="s").sensitive["s"].enhanced_beta == 0.5
    frame = pl.DataFrame({"q": list("aabb"), "s": list("xxyy")})
    column = risk(frame, qi="q", sensitive="s").sensitive["s"]
    assert (column.beta, column.enhanced_beta) == (1, math.inf)


def test_mean_risk_is_over_people_and_not_classes():
    result = risk(pl.DataFrame({"q": ["a"] + ["b"] * 99}), qi="q")
    assert (result.mean_risk, result.highest_risk, result.share_at_risk(0.2)) == (0.02, 1, 0.01)


def test_t_can_be_measured_against_the_original():
    original = pl.DataFrame({"q": list("aabb"), "s": list("xyyy")})
    release = original.head(2)
    assert risk(release, qi="q", sensitive="s").sensitive["s"].t == 0
    against = risk(release, qi="q", sensitive="s", original=original)
    assert (against.sensitive["s"].t, against.against_original) == (0.25, True)
    stored = {"s": Distribution(**jsonable(against.sensitive["s"].reference))}
    assert risk(release, qi="q", sensitive="s", original=stored).sensitive["s"].t == 0.25
    with pytest.raises(InputError, match="'y', which the original table does not"):
        risk(release, qi="q", sensitive="s", original=original.head(1))


def test_other_sensitive_columns_can_count_as_known():
    frame = pl.DataFrame({"q": list("aaaa"), "s": list("xxyy"), "z": list("uuvv")})
    assert risk(frame, qi="q", sensitive=["s", "z"]).sensitive["s"].distinct_l == 2
    assert risk(frame, qi="q", sensitive=["s", "z"], others_known=True).sensitive["s"].distinct_l == 1


def test_text_has_no_order_unless_one_is_given():
    frame = pl.DataFrame({"q": list("abc"), "s": ["low", "middle", "high"]})
    request = {"qi": "q", "sensitive": "s", "t_distance": "ordered"}
    with pytest.raises(InputError, match="needs an order"):
        risk(frame, **request)
    schema = {"columns": {"s": {"values": ["low", "middle", "high"]}}}
    assert risk(frame, schema=schema, **request).sensitive["s"].reference.values == ("low", "middle", "high")


def test_journalist_and_marketer_risks_use_the_population():
    table = pl.DataFrame({"q": list("abbc")})
    population = pl.DataFrame({"q": ["a"] * 10 + ["b"] * 4 + ["c"] * 2 + ["elsewhere"]})
    found = risk(table, qi="q", population=population).population
    assert (found.journalist_highest, found.unlisted_classes) == (0.5, 0)
    assert found.marketer == pytest.approx((1 / 10 + 2 / 4 + 1 / 2) / 4)
    unlisted = risk(table, qi="q", population=population.head(14)).population
    assert (unlisted.journalist_highest, unlisted.unlisted_classes) == (1, 1)


@pytest.mark.parametrize(
    ("size", "zayatz", "pitman"), [(301_620, 82_637, 72_139), (3_016_200, 674_264, 361_578)]
)
def test_population_uniques_of_adult_are_those_of_arx(data, size, zayatz, pitman):
    adult = read_adult(data)
    result = risk(adult, qi=adult.frame.columns[:-1], population_size=size, largest_set=0)
    assert (result.classes, result.unique_rows) == (18_109, 14_021)
    assert result.mean_risk == pytest.approx(0.600391, abs=1e-6)
    assert (result.uniques.zayatz, result.uniques.pitman) == pytest.approx((zayatz, pitman), abs=1)


def test_population_uniques_at_the_extremes():
    all_unique = risk(pl.DataFrame({"q": list("abc")}), qi="q", population_size=30).uniques
    assert (all_unique.zayatz, all_unique.pitman) == (30, None)
    assert risk(pl.DataFrame({"q": list("aabbc")}), qi="q", population_size=5).uniques.zayatz == 1
    none_unique = risk(pl.DataFrame({"q": list("aabb")}), qi="q", population_size=40).uniques
    assert (none_unique.zayatz, none_unique.pitman) == (None, None)
    with pytest.raises(InputError, match="alone counts 3"):
        risk(pl.DataFrame({"q": list("abc")}), qi="q", population_size=2)


def test_ranks_the_sets_of_columns_that_single_people_out():
    frame = pl.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "c": list("pppq"), "who": [1, 2, 3, 3]})
    ranked = [
        (found.columns, found.people) for found in risk(frame, qi=["a", "b", "c"], largest_set=2).singling
    ]
    assert ranked == [
        (("c",), 1),
        (("a",), 0),
        (("b",), 0),
        (("a", "b"), 4),
        (("a", "c"), 2),
        (("b", "c"), 2),
    ]
    assert risk(frame, qi=["a", "b"], person="who").singling[-1].people == 3


@pytest.mark.parametrize(
    "values", [["b", "a"], [*"dcab"], [f"v{n}" for n in range(900)], [-7, 3, 40], [0, 2**62]]
)
@pytest.mark.parametrize("rare", [False, True])
def test_long_columns_are_numbered_in_ascending_order(values, rare):
    cells = [values[at] for at in np.random.default_rng(0).integers(len(values), size=3000)]
    if rare:
        cells[1] = "aa" if isinstance(values[0], str) else 1
    column = coded(pl.Series("x", cells))
    assert (column.values.name, column.values.to_list()) == ("x", sorted(set(cells)))
    assert column.values.gather(column.codes).to_list() == cells
