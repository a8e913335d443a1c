"""Tables whose groups give away more than one row in k, to an attacker who knows only a person's group."""

import polars as pl
import pytest

from leakspan.dossier import check, price_plan, run
from tests.dossier.test_thresholds import apply, english

TOWNS = [f"town {number}" for number in range(20) for _ in range(10)]
SCHEMA = '[columns]\ntown = { role = "quasi", type = "category" }\n'
RELEASE = """
table = "t.csv"
schema = "s.toml"
thresholds = { max_risk = 0.25 }
[tables.t]
k = 5
method = "local"
"""


@pytest.fixture
def planned(tmp_path):
    def write(keys="", head="", **columns):
        pl.DataFrame({"town": TOWNS, **columns}).write_csv(tmp_path / "t.csv")
        (tmp_path / "s.toml").write_text(head + SCHEMA)
        (tmp_path / "plan.toml").write_text(RELEASE + keys)
        return tmp_path / "plan.toml"

    return write


def misses_and_is_mended(file, ceiling):
    (verdict,) = price_plan(file).verdicts
    assert (verdict.meets, verdict.ceiling) == (False, ceiling and pytest.approx(ceiling))
    apply(file, verdict.changes)
    assert price_plan(file).verdicts[0].meets


@pytest.mark.parametrize(
    "secret",
    [
        pytest.param([1000 + 10 * row for row in range(200)], id="a narrow range of amounts"),
        pytest.param([f"{'cancer' if row < 10 else 'flu'} {row % 10}" for row in range(200)], id="a family"),
        pytest.param(["yes"] * 10 + [None] * 190, id="yes or nothing"),
        pytest.param(["a", "b"] * 5 + [None] * 190, id="some value or none"),
    ],
)
def test_a_group_of_different_values_or_among_empty_cells_gives_them_away(planned, secret):
    misses_and_is_mended(planned('sensitive = ["secret"]', secret=secret), 1)


def test_a_few_empty_cells_leave_a_ceiling_and_a_remedy_by_t(planned):
    secret = [None if row % 50 == 0 else "ab"[row % 10 < (8 if row < 100 else 2)] for row in range(200)]
    file = planned('sensitive = ["secret"]', secret=secret)
    (verdict,) = price_plan(file).verdicts
    assert set(verdict.changes) == {"tables.t.t"}
    assert 0.6 <= verdict.ceiling < 0.85
    misses_and_is_mended(file, verdict.ceiling)


def test_a_column_that_gives_the_town_back_leaves_no_ceiling(planned, tmp_path):
    file = planned('keep = ["code"]', code=[f"c{row // 10}" for row in range(200)])
    file.write_text(file.read_text().replace("k = 5", "k = 50"))
    misses_and_is_mended(file, None)


def test_nor_does_a_child_table_in_which_a_group_shares_a_sensitive_value(planned, tmp_path):
    keys = [f"p{row}" for row in range(200)]
    pl.DataFrame({"id": keys, "ill": ["hiv"] * 10 + ["flu"] * 190}).write_csv(tmp_path / "visits.csv")
    child = 'children.visits = { table = "visits.csv", person = "id", sensitive = ["ill"] }'
    misses_and_is_mended(planned(f'pseudonymise = ["id"]\n{child}', 'person = "id"\n', id=keys), None)


def test_nor_a_second_delivery_whose_one_more_row_shows_her_value(planned, tmp_path):
    file = planned('sensitive = ["secret"]', secret=["a", "b"] * 100)
    assert run(file, out=tmp_path / "first").verdicts[0].meets
    with (tmp_path / "t.csv").open("a") as table:
        table.write("town 0,a\n")
    file.write_text(file.read_text() + '\nearlier = ["first/release/tables/t/table.csv"]')
    misses_and_is_mended(file, None)


def test_an_earlier_delivery_that_halves_the_groups_doubles_the_ceiling(planned, tmp_path):
    file = planned('qi = ["town", "side"]\nlevels = { side = 1 }', side=["east", "west"] * 100)
    file.write_text(file.read_text().replace('"local"', '"optimal"'))
    assert price_plan(file).verdicts[0].ceiling == pytest.approx(0.1)
    file.write_text(file.read_text() + '\nearlier = ["t.csv"]')
    assert price_plan(file).verdicts[0].ceiling == pytest.approx(0.2)


# Whole towns hold the rare value, so that t-closeness merges nearly all of them.
CLUSTERED = ["rare" if row < 20 else "common" for row in range(200)]


def with_more_columns(planned, keys="", **columns):
    others = {name: [f"{name}{row // 10}" for row in range(200)] for name in ("park", "school", "firm")}
    file = planned(
        f'qi = ["town", "park", "school", "firm"]\nsensitive = ["secret"]\n{keys}', **others, **columns
    )
    file.write_text(file.read_text().replace('method = "local"', "suppress = 0.0"))
    return file


@pytest.mark.parametrize("step", [1, 2])
def test_a_sensitive_column_is_dropped_where_a_t_would_cost_more(planned, step):
    """With a step of 1, the value gives the merged towns back: no t works, and none is offered."""
    secret = ["rare" if row in range(0, 20 * step, step) else "common" for row in range(200)]
    file = with_more_columns(planned, secret=secret)
    (verdict,) = price_plan(file).verdicts
    assert verdict.changes == {"tables.t.drop": ["secret"], "tables.t.sensitive": None}
    assert "That keeps 100 % of the detail." in english(verdict.remedy)
    assert ("instead takes `t = 0.024`" in english(verdict.remedy)) == (step == 2)
    apply(file, verdict.changes)
    (mended,) = price_plan(file).verdicts
    assert (mended.meets, mended.usefulness_share) == (True, 1)


def test_no_t_is_asked_where_larger_groups_are_enough(planned):
    file = planned('sensitive = ["secret"]', secret=["a", "b"] * 100)
    file.write_text(file.read_text().replace("0.25", "0.05"))
    assert price_plan(file).verdicts[0].changes == {"tables.t.k": 20}
    misses_and_is_mended(file, 0.1)


@pytest.mark.parametrize(
    ("keys", "k", "advice"),
    [
        ("t = 0.02", 5, "What costs it is `t`: with k alone, 100 % of the detail is kept"),
        ("l = 2", 5, "What costs it is `l`"),
        ("t = 0.95", 150, "A smaller `k`"),
    ],
)
def test_the_advice_on_usefulness_names_what_costs_it(planned, keys, k, advice):
    file = with_more_columns(planned, keys, secret=CLUSTERED)
    file.write_text(
        file.read_text().replace("max_risk = 0.25", "min_usefulness = 0.9").replace("k = 5", f"k = {k}")
    )
    (verdict,) = price_plan(file).verdicts
    assert advice in english(verdict.remedy)
    assert ("`k`" in english(verdict.remedy)) == (k > 5)


@pytest.mark.slow
def test_a_dossier_keeps_the_remedy_that_was_tried(planned, tmp_path):
    file = with_more_columns(planned, secret=CLUSTERED)
    made = run(file, out=tmp_path / "dossier")
    assert check(made.folder).verdicts[0].remedy == price_plan(file).verdicts[0].remedy
