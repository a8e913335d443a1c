"""What the limits and the bounds take from a query, against its own answer without noise."""

import polars as pl
import pytest

from leakspan.statistics import preview_query, release_query
from leakspan.statistics.cuts import Cut, measure_cut

# Each of 50 people has 3 visits to ward a and 1 to ward b, which costs more than the bound.
VISITS = pl.DataFrame(
    {"id": [row // 4 for row in range(200)], "ward": list("aaab") * 50, "cost": [10, 10, 10, 500] * 50}
)
COLUMNS = {"ward": {"values": ["a", "b"]}, "cost": {"bounds": [0, 100], "step": 1}}
BY_WARD = "FROM data GROUP BY ward"


def cut_and_total(sql, person="id", **limits):
    schema = {"person": person, "columns": COLUMNS}
    preview = preview_query(sql, schema=schema, epsilon=1e5, adjacency="add-remove", **limits)
    cut = measure_cut(VISITS, [(part.plan, part.bounding) for part in preview.mechanism.parts], None)
    return cut, sum(row["n"].value for row in release_query(VISITS, preview, seed=1, fit_check=False).rows)


@pytest.mark.parametrize(
    ("sql", "limits", "truth", "kept"),
    [
        (f"SELECT ward, COUNT(*) n {BY_WARD}", {}, 200, 1 / 4),
        (f"SELECT ward, COUNT(*) n {BY_WARD}", {"max_groups": 2, "max_rows": 2}, 200, 3 / 4),
        (f"SELECT ward, COUNT(*) n {BY_WARD}", {"max_groups": 2, "max_rows": 3}, 200, 1),
        (f"SELECT ward, COUNT(DISTINCT id) n {BY_WARD}", {}, 100, 1 / 2),
        ("SELECT COUNT(DISTINCT id) n FROM data", {}, 50, 1),
        ("SELECT COUNT(*) n FROM data WHERE ward = 'b'", {}, 50, 1),
        ("SELECT SUM(cost) n FROM data WHERE ward = 'a'", {}, 1500, 1 / 3),
        ("SELECT SUM(cost) n FROM data WHERE ward = 'a'", {"clamp_totals": True}, 1500, 1),
    ],
)
def test_the_share_kept_is_that_of_the_true_figure_which_is_published(sql, limits, truth, kept):
    cut, total = cut_and_total(sql, **limits)
    assert cut == Cut(pytest.approx(kept), {})
    assert total == pytest.approx(kept * truth, abs=0.5)


@pytest.mark.parametrize(
    ("figure", "clamped"), [("AVG(cost)", {"cost": 0.25}), ("AVG(LEAST(cost, 50))", {}), ("MEDIAN(cost)", {})]
)
def test_values_outside_their_bounds_count_where_they_are_added_up(figure, clamped):
    cut, _ = cut_and_total(f"SELECT {figure} n FROM data", person=False)
    assert cut == Cut(1, clamped)
