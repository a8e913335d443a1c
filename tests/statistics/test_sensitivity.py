"""What goes into the noise never differs between neighbours by more than the declared sensitivity."""

import itertools
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakspan.core.guarantee import Adjacency
from leakspan.statistics.aggregates import Histogram
from leakspan.statistics.measures import Quantile, Reach, sensitivity
from leakspan.statistics.quantiles import scored_runs
from tests.statistics.samples import BY_PERSON, BY_ROW, REGIONS, before_noise, priced

LAYOUT = {
    "customer": pl.String,
    "region": pl.String,
    "shop": pl.String,
    "amount": pl.Float64,
    "age": pl.Float64,
}
NOBODY = Histogram(np.empty(0, np.int64), np.empty(0, np.int64))
AGGREGATES = (
    "COUNT(*), SUM(amount), AVG(amount)",
    "SUM(amount), COUNT(age)",
    "COUNT(*), VARIANCE(amount), SUM(-age)",
    "QUANTILE(age, 0.25), COUNT(*)",
)

number = st.sampled_from([None, math.nan, math.inf, -1e300, -1e9, -20.0, 18.0, 50.005, 99.0, 100.0, 1e9])
row = st.tuples(
    st.sampled_from([*REGIONS, "moon", None]), st.sampled_from(["a", "b", "c", None]), number, number
)
rows = st.lists(st.tuples(row, st.integers(1, 4)), max_size=6).map(
    lambda repeated: [each for each, times in repeated for _ in range(times)]
)


def table_of(people):
    return pl.DataFrame(
        [(name, *each) for name, held in people.items() for each in held], LAYOUT, orient="row"
    )


def moves(measure, sides):
    """How far each number that meets noise moves. For a quantile: the most that a score moves, by group."""
    if isinstance(measure, Quantile):
        first, second = (dict(zip(side.keys, side.histograms[measure], strict=True)) for side in sides)
        for key in first.keys() | second.keys():
            runs = [
                [scored_runs(measure, side.get(key, NOBODY), aim) for aim in (-2, 0, 2)]
                for side in (first, second)
            ]
            before, after = (
                np.concatenate([np.repeat(run.scores, run.lengths) for run in side]) for side in runs
            )
            yield int(np.abs(after - before).max())
        return
    first, second = (dict(zip(side.keys, side.totals[measure], strict=True)) for side in sides)
    empty = (0,) * measure.reach.parts
    for key in first.keys() | second.keys():
        yield from (abs(b - a) for a, b in zip(first.get(key, empty), second.get(key, empty), strict=True))


def assert_within_sensitivity(mechanism, sides, adjacency):
    for measure in [*sides[0].totals, *sides[0].histograms]:
        moved, declared = list(moves(measure, sides)), mechanism.sensitivity(measure, adjacency)
        assert sum(moved) <= declared.l1
        assert sum(each**2 for each in moved) <= declared.l2_squared


@settings(max_examples=30)
@given(
    others=st.dictionaries(st.sampled_from(["p", "q", None]), rows, max_size=2),
    old=rows,
    new=rows,
    aggregates=st.sampled_from(AGGREGATES),
    keys=st.sampled_from(["", "region,", "shop,", "region, shop,", "age > 50,"]),
    limits=st.fixed_dictionaries(
        {"max_groups": st.integers(1, 3), "max_rows": st.integers(1, 3), "clamp_totals": st.booleans()}
    ),
    portable=st.booleans(),
)
def test_a_person_moves_no_measure_beyond_its_sensitivity(
    others, old, new, aggregates, keys, limits, portable
):
    sql = f"SELECT {keys} {aggregates} FROM data WHERE COALESCE(age, 0) <> 99 GROUP BY ALL"
    mechanism = priced(sql, **limits).mechanism.parts[0]
    tables = [others, {"old": old, **others}, {**others, "new": new}]
    absent, before, after = (
        before_noise(table_of(people), mechanism, portable=portable) for people in tables
    )
    assert_within_sensitivity(mechanism, (absent, before), Adjacency.ADD_REMOVE)
    assert_within_sensitivity(mechanism, (absent, after), Adjacency.ADD_REMOVE)
    assert_within_sensitivity(mechanism, (before, after), Adjacency.SUBSTITUTE)


@settings(max_examples=10)
@given(rows, row, row, st.sampled_from(AGGREGATES), st.sampled_from(["", "region,", "shop,"]))
def test_a_row_moves_no_measure_beyond_its_sensitivity(others, old, new, aggregates, keys):
    mechanism = priced(f"SELECT {keys} {aggregates} FROM data GROUP BY ALL", BY_ROW).mechanism.parts[0]
    tables = [others, [old, *others], [*others, new]]
    absent, before, after = (before_noise(table_of({None: each}), mechanism) for each in tables)
    assert_within_sensitivity(mechanism, (absent, before), Adjacency.ADD_REMOVE)
    assert_within_sensitivity(mechanism, (before, after), Adjacency.SUBSTITUTE)


@pytest.mark.parametrize("reach", [Reach(0, 2), Reach(-1, 3), Reach(-2, 2), Reach(0, 2, parts=2)])
@pytest.mark.parametrize(("max_groups", "group_count"), [(1, 1), (1, 2), (2, 2), (2, 3), (2, 4)])
def test_the_sensitivity_is_the_worst_case_found_by_enumeration(reach, max_groups, group_count):
    corners = [(reach.low,), (0,), (reach.high,)] if reach.parts == 1 else [(0, 0), (0, 2), (2, 0), (1, 1)]
    spreads = itertools.product(corners, repeat=group_count)
    people = np.array([np.ravel(spread) for spread in spreads if sum(map(any, spread)) <= max_groups])
    gaps = {Adjacency.ADD_REMOVE: people, Adjacency.SUBSTITUTE: people[:, None] - people}
    for adjacency, gap in gaps.items():
        declared = sensitivity(reach, max_groups, group_count, adjacency)
        assert (declared.l1, declared.l2_squared) == (np.abs(gap).sum(-1).max(), (gap**2).sum(-1).max())


@pytest.mark.parametrize("portable", [True, False])
def test_every_group_is_kept_equally_often(portable):
    """Each of 12 counts is binomial, with a deviation of 47: 4.5 of them is a false alarm 1 in 10,000."""
    table = pl.DataFrame({"customer": np.repeat(range(12_000), 4), "region": REGIONS * 12_000})
    mechanism = priced("SELECT region, COUNT(*) FROM data GROUP BY 1", BY_PERSON).mechanism.parts[0]
    salted = [before_noise(table, mechanism, salt, portable).totals[mechanism.sources[0]] for salt in "abc"]
    assert np.abs(np.array(salted) - 3000).max() < 4.5 * 47.4
    assert salted[0] != salted[1]


def test_a_quantile_samples_each_row_equally_often():
    """A count's deviation is at most 32; sampling distinct values, not rows, would give 4,000 of each."""
    table = pl.DataFrame({"customer": np.repeat(range(4000), 5), "age": [20, 20, 20, 20, 90] * 4000})
    mechanism = priced("SELECT MEDIAN(age) FROM data", max_rows=2).mechanism.parts[0]
    (histogram,) = before_noise(table, mechanism).histograms[mechanism.sources[0]]
    counts = Counter(dict(zip(histogram.points, histogram.counts, strict=True)))
    assert counts.total() == 8000
    assert abs(counts[90] - 1600) < 4.5 * 32
