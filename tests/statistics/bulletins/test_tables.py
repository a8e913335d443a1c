"""A bulletin's figures: right without noise, adding up with it, and as accurate as foreseen."""

import itertools
import math

import duckdb
import numpy as np
import polars as pl
import pytest

from leakspan import InputError
from leakspan.audit import attack_bulletin
from leakspan.core.randomness import Rehearsal
from leakspan.ledger import BudgetExceeded, create_ledger
from leakspan.statistics import Estimate, bulletin, preview_bulletin
from leakspan.statistics.bulletins.figures import JointFigures
from leakspan.statistics.bulletins.measuring import Tables, noised
from leakspan.statistics.bulletins.release import check_keys
from leakspan.statistics.bulletins.statements import as_text, read_statements
from leakspan.tables.engines.sources import SparkTable

RANDOM = np.random.default_rng(0)
ROWS = 1200
DATA = pl.DataFrame(
    {
        "id": np.arange(ROWS) // 3,
        "job": RANDOM.choice(list("pqrs"), ROWS, p=[0.7, 0.29, 0.01, 0]),
        "sex": RANDOM.choice(list("fm"), ROWS),
        "town": RANDOM.choice(["x", "y", None], ROWS).tolist(),
        "age": RANDOM.integers(20, 50, ROWS),
        "pay": RANDOM.integers(0, 4000, ROWS) / 4,
    }
)
COLUMNS = {
    "job": {"values": list("pqrs")},
    "sex": {"values": list("fm")},
    "town": {"values": ["x", "y"]},
    "age": {"bounds": [20, 49], "step": 1},
    "pay": {"bounds": [0, 100_000], "step": 0.25},
}
SCHEMA = {"person": False, "columns": COLUMNS}
PEOPLE = {"person": "id", "columns": COLUMNS}
KEYS = {"job": "job", "sex": "sex", "decade": "FLOOR(age / 10)"}
COUNTS = {
    f"{one} {two}": f"SELECT {KEYS[one]} AS {one}, {KEYS[two]} AS {two}, "
    "COUNT(*) AS n, SUM(pay) AS paid FROM data GROUP BY ALL"
    for one, two in itertools.combinations(KEYS, 2)
}


def made(statements, table=DATA, schema=SCHEMA, epsilon=1, **more):
    asked = {"adjacency": "add-remove", "delta": 1e-6, "seed": 1} | more
    return bulletin(table, statements, schema=schema, epsilon=epsilon, **asked)


def margins(table, key, figure):
    return dict(table.to_frame().group_by(key).agg(pl.col(figure).sum()).rows())


@pytest.mark.parametrize(("schema", "more"), [(SCHEMA, {}), (PEOPLE, {"max_groups": 3, "max_rows": 3})])
def test_without_noise_the_tables_are_duckdbs(schema, more):
    statements = {
        "turned": "SELECT sex, job, COUNT(*), SUM(pay), COUNT(town) FROM data "
        "WHERE job IN ('p', 'q') GROUP BY ALL",
        "spread": "SELECT age > 30 AS old, sex, AVG(pay), SUM(pay), STDDEV_POP(age) FROM data GROUP BY ALL",
        "reversed": "SELECT sex, age > 30 AS old, COUNT(*) FROM data GROUP BY ALL",
        "towns": "SELECT COALESCE(town, '?'), COUNT(*), QUANTILE_DISC(age, 0.3) FROM data GROUP BY 1",
        "rollup": "SELECT sex, age, COUNT(*) FROM data GROUP BY ROLLUP (sex, age)",
        "shares": "SELECT sex, COUNT(*) / SUM(COUNT(*)) OVER (), SUM(pay) / SUM(age) FROM data GROUP BY sex",
        "union": "SELECT 'all', COUNT(*) FROM data UNION ALL SELECT sex, COUNT(*) FROM data GROUP BY sex",
        "top": "SELECT job, COUNT(*) AS n FROM data GROUP BY job HAVING n > 0 ORDER BY n DESC LIMIT 2",
        "looked up": "SELECT s.sector, COUNT(*) FROM data JOIN sectors s ON data.job = s.job GROUP BY 1",
    }
    sectors = pl.DataFrame({"job": list("pqrs"), "sector": ["one", "two", "two", "two"]})
    result = made(statements, schema=schema, epsilon=1e12, lookup={"sectors": sectors}, **more)
    database = duckdb.connect()
    database.register("data", DATA)
    database.register("sectors", sectors)
    for name, sql in statements.items():
        rows = [
            [cell.value if isinstance(cell, Estimate) else cell for cell in row.values()]
            for row in result.tables[name].rows
        ]
        width = len(result.tables[name].keys)
        found, expected = (
            sorted(each, key=lambda row: str(list(row[:width])))
            for each in (rows, database.sql(sql).fetchall())
        )
        assert [row[:width] for row in found] == [list(row[:width]) for row in expected], name
        assert [pytest.approx(row[width:], rel=1e-3) for row in found] == [
            list(row[width:]) for row in expected
        ]


@pytest.mark.parametrize("non_negative", [False, True])
def test_margins_agree_across_tables(non_negative):
    tables = made(COUNTS, non_negative=non_negative).tables.values()
    for key, figure in itertools.product(KEYS, ("n", "paid")):
        first, second = (margins(table, key, figure) for table in tables if key in table.keys)
        assert first == pytest.approx(second, rel=1e-9, abs=1e-6)
    cells = [row[figure] for table in tables for row in table.rows for figure in table.figures]
    assert all(cell.low <= cell.value <= cell.high for cell in cells)
    assert (min(cell.value for cell in cells) >= 0) == non_negative


def test_non_negative_figures_are_the_nearest():
    sql = {"jobs": "SELECT job, COUNT(*) AS n FROM data GROUP BY job"}
    noisy, floored = (
        made(sql, DATA.head(40), epsilon=0.1, non_negative=each, seed=3).tables["jobs"].to_frame()["n"]
        for each in (False, True)
    )
    assert noisy.min() < 0 < noisy.max()
    assert floored.to_list() == pytest.approx(
        noisy.clip(0).to_list(), abs=0.01
    )  # One table's noise is spherical.


def test_errors_are_as_foreseen_and_intervals_cover():
    """Over 150 runs, either bound on a variance fails by chance about once in 10,000."""
    statements = {name: sql.replace("SUM(pay)", "AVG(age)") for name, sql in COUNTS.items()}
    mechanism = preview_bulletin(
        statements, schema=SCHEMA, adjacency="substitute", epsilon=2, delta=1e-6
    ).mechanism
    (joint,), plan, source = mechanism.planned.joints.values(), mechanism.plans[0], Rehearsal(0)
    exact = Tables(DATA).read(joint.plan, joint.unnoised)
    truth = {
        (job, sex): rest
        for job, sex, *rest in DATA.group_by("job", "sex").agg(pl.len(), pl.col("age").mean()).rows()
    }
    errors, covered = [], [[], []]
    for _ in range(150):
        figures = JointFigures(joint, noised(exact, source), floored=False)
        for at, column in enumerate(figures.of(plan, aggregate) for aggregate in plan.aggregates):
            for group, key in enumerate(plan.public_groups()):
                figure, true = column(group, 0.05), truth.get(key, (0, None))[at]
                covered[at] += [] if true is None else [figure.low <= true <= figure.high]
                errors += [] if at else [figure.value - true]
    foreseen = joint.families[joint.sources[plan.aggregates[0]]].design.variance(joint.axes(plan))
    assert 0.82 < np.mean(np.square(errors)) / foreseen < 1.18
    assert all(0.925 < np.mean(each) < 0.99 for each in covered)


def test_fifteen_two_way_tables_reach_the_least_error_of_any_gaussian_mechanism():
    sizes = dict(zip("abcdef", (12, 3, 4, 2, 2, 2), strict=True))
    schema = {"columns": {name: {"values": list(map(str, range(size)))} for name, size in sizes.items()}}
    statements = {
        a + b: f"SELECT {a}, {b}, COUNT(*) FROM data GROUP BY ALL"
        for a, b in itertools.combinations(sizes, 2)
    }
    mechanism = preview_bulletin(
        statements, schema=schema, adjacency="add-remove", epsilon=2, delta=1e-6
    ).mechanism
    (joint,) = mechanism.planned.joints.values()
    (family,) = joint.families.values()
    assert math.sqrt(family.loss / sum(family.importance.values())) == pytest.approx(5.44, abs=0.01)


def test_a_weight_makes_its_table_more_accurate():
    text = "-- name: one\n-- weight: 81\nSELECT job, COUNT(*) AS n FROM data WHERE age > 30 GROUP BY job;\n"
    text += "-- name: two\nSELECT job, COUNT(*) AS n FROM data GROUP BY job;"
    errors = preview_bulletin(text, schema=SCHEMA, adjacency="add-remove", epsilon=0.01).expected_errors
    assert errors["two"]["n"] / errors["one"]["n"] == pytest.approx(3, rel=0.01)


def test_a_key_with_missing_cells_must_be_stated_and_then_leaves_them_out():
    sql = {
        "towns": "SELECT town, COUNT(*) AS n FROM data GROUP BY town",
        "all": "SELECT COUNT(*) AS n FROM data",
    }
    with pytest.raises(InputError, match=r'incomplete=\["town"\]'):
        made(sql)
    tables = made(sql, epsilon=1e9, incomplete=["town"]).tables
    assert margins(tables["towns"], "town", "n") == dict(DATA["town"].drop_nulls().value_counts().rows())
    assert tables["all"].rows[0]["n"].value == ROWS


@pytest.mark.parametrize(("key", "age"), [("age", 20.5), ("FLOOR(age / 10)", 70.0), ("age > 30", None)])
def test_the_fit_check_stops_at_ten_people_whom_a_key_does_not_place(key, age):
    def with_odd(people):
        return DATA.with_columns(age=pl.when(pl.int_range(pl.len()) < people).then(age).otherwise("age"))

    sql = {"ages": f"SELECT {key} AS k, COUNT(*) AS n FROM data GROUP BY 1"}
    made(sql, with_odd(9))
    with pytest.raises(InputError, match="'age'"):
        made(sql, with_odd(10))


@pytest.mark.parametrize("incomplete", [[], ["town"]])
def test_a_table_on_a_server_is_told_which_keys_are_taken_as_complete(incomplete, caplog):
    sql = {"towns": "SELECT town, COUNT(*) AS n FROM data GROUP BY town"}
    preview = preview_bulletin(sql, schema=SCHEMA, adjacency="add-remove", epsilon=1, incomplete=incomplete)
    check_keys(SparkTable("local", "never opened.parquet"), preview.mechanism, None)
    assert ('add `incomplete=["town"]`' in caplog.text) is not bool(incomplete)


def test_a_limit_that_cuts_is_reported_and_a_chosen_one_cuts_nobody():
    sql = {"all": "SELECT COUNT(*) AS n FROM data"}
    cut, chosen = (made(sql, schema=PEOPLE, epsilon=10, choose_limits=each).answer for each in (False, True))
    assert cut.limits.people_cut.low <= ROWS / 3 <= cut.limits.people_cut.high
    assert cut.tables[0].rows[0]["n"].value == pytest.approx(ROWS / 3, abs=5)
    assert (chosen.limits.max_rows, chosen.limits.people_cut.low <= 0) == (3, True)
    assert chosen.tables[0].rows[0]["n"].value == pytest.approx(ROWS, abs=10)


@pytest.mark.parametrize(
    ("source", "limit", "people_cut", "rows"),
    [
        ("data JOIN visits ON id = who", 12, 400, 4800),
        ("visits", 4, 400, 1600),
        ("(SELECT id FROM data GROUP BY id)", 1, 0, 400),
    ],
)
def test_limits_are_reported_and_chosen_on_the_rows_that_are_read(source, limit, people_cut, rows):
    asked = {
        "schema": PEOPLE,
        "epsilon": 1e6,
        "also": {"visits": pl.DataFrame({"who": np.arange(1600) // 4})},
        "also_schema": {"visits": {"person": "who", "columns": {}}},
    }
    sql = {"all": f"SELECT COUNT(*) AS n FROM {source}"}
    # Each person has three rows in `data`.
    assert made(sql, max_rows=3 if people_cut else 1, **asked).answer.limits.people_cut.value == people_cut
    chosen = made(sql, choose_limits=True, **asked).answer
    assert (chosen.limits.max_rows, round(chosen.tables[0].rows[0]["n"].value)) == (limit, rows)


def test_chosen_bounds_narrow_a_means_interval_and_keep_it_true():
    sql, table = {"pay": "SELECT AVG(pay) AS mean FROM data"}, pl.concat([DATA] * 5)
    loose, narrow = (
        made(sql, table, epsilon=2, choose_bounds=each).tables["pay"].rows[0]["mean"]
        for each in (False, True)
    )
    assert narrow.high - narrow.low < (loose.high - loose.low) / 20
    assert narrow.value == pytest.approx(DATA["pay"].mean(), abs=3)


def test_one_charge_a_free_retry_and_a_preview_that_spends_nothing(tmp_path):
    ledger = create_ledger(tmp_path / "l.db", epsilon=3, delta=1e-5, adjacency="substitute")
    asked = {"schema": SCHEMA, "ledger": ledger, "epsilon": 2}
    assert preview_bulletin(COUNTS, **asked).forecast.fits
    first = bulletin(DATA, COUNTS, request_id="may", **asked)
    again = bulletin(DATA.clear(), COUNTS, request_id="may", **asked)
    assert (again.replayed, again.answer, len(ledger.statement().entries)) == (True, first.answer, 1)
    assert (first.guarantee.epsilon, first.guarantee.delta) == (2, 2e-6)
    with pytest.raises(InputError, match="sex"):
        bulletin(DATA.drop("sex"), COUNTS, fit_check=False, **asked | {"epsilon": 0.5})
    with pytest.raises(BudgetExceeded):
        bulletin(DATA, COUNTS, **asked)
    assert len(ledger.statement().paid) == 1


def test_a_file_is_split_by_sqls_own_tokens():
    text = "-- A title; with a stop\r\n-- Name: one\r\nSELECT ';\n-- name: no' -- c;\r\n;"
    text += "\n--weight:2\n--name: two\nSELECT 2"
    read = read_statements(text)
    assert [(each.name, each.sql, each.weight) for each in read] == [
        ("one", "SELECT ';\n-- name: no'", 1),
        ("two", "SELECT 2", 2),
    ]
    assert read_statements(as_text(read)) == read


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-- nothing\n", "no statement"),
        ("\nSELECT 1;", "line 2 .* needs one line"),
        ("-- name: a\nSELECT 1\n-- name: b\nSELECT 2;", "before line 3 .* must end in"),
        ("-- name: a\nSELECT 1;\n-- name: A\nSELECT 2;", "Two tables"),
        ("-- name: a\n-- weight: nan\nSELECT 1;", "weight of 'a'"),
        ("-- name: a\nSELECT 1;\n-- name: b\n", "No statement follows"),
        ("-- name: a\nSELECT 'open;", "never closed"),
        ("-- name: a\nSELECT COUNT(wage) FROM data;", "In the table 'a'.*wage"),
    ],
)
def test_a_bad_file_gets_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        made(text)


def test_every_engine_gives_the_same_bulletin(place):
    statements = COUNTS | {"towns": "SELECT town, AVG(age) AS age FROM data GROUP BY town"}
    asked = {"schema": PEOPLE, "max_rows": 2, "incomplete": ["town"], "choose_bounds": True}
    assert made(statements, place(DATA), **asked).answer == made(statements, **asked).answer


def test_private_joins_subqueries_and_keys_that_are_not_public():
    visits = pl.DataFrame({"who": np.arange(800) // 2, "kind": ["call", "desk"] * 400})
    joined = {"visits": {"person": "who", "columns": {"kind": {"values": ["call", "desk"]}}}}
    statements = {
        "joined": "SELECT kind, COUNT(*) FROM data JOIN visits ON data.id = visits.who GROUP BY kind",
        "by person": "SELECT n, COUNT(*) FROM (SELECT id, COUNT(*) AS n FROM data GROUP BY id) GROUP BY n",
        "unlisted": "SELECT sex, COUNT(DISTINCT id), SUM(age) FROM data GROUP BY sex",
    }
    schema = {"person": "id", "columns": COLUMNS | {"sex": {"type": "text"}}}
    asked = {"also": {"visits": visits}, "also_schema": joined, "max_groups": 2, "max_rows": 3}
    result = made(statements, schema=schema, epsilon=1e9, **asked)
    database = duckdb.connect()
    database.register("data", DATA)
    database.register("visits", visits)
    for name, sql in statements.items():
        rows = (row.values() for row in result.tables[name].rows)
        found = sorted((key, *(round(each.value) for each in figures)) for key, *figures in rows)
        assert found == sorted(database.sql(sql).fetchall()), name
    preview = preview_bulletin(
        statements, schema=schema, also_schema=joined, adjacency="substitute", epsilon=8, max_rows=3
    )
    assert 0 < attack_bulletin(preview, trials=600, seed=1).span.floor.epsilon <= 8


def test_a_figure_on_a_bound_keeps_its_margin_and_is_marked():
    """Every cell but one is truly 0. Of 199 such intervals, about five would lie wholly below 0."""
    schema = {"person": "id", "columns": {"cell": {"bounds": [1, 200], "step": 1}, "pay": COLUMNS["pay"]}}
    rows = pl.DataFrame({"id": range(40_000), "cell": np.arange(40_000) % 200 + 1, "pay": 0})
    figures = "AVG(pay) AS mean, COUNT_IF(pay > 0) AS n FROM data GROUP BY 1"
    statements = {
        "joint": f"SELECT cell, {figures}",
        "apart": "SELECT cell, COUNT(DISTINCT id) AS people FROM data WHERE pay > 0 GROUP BY 1",
    }
    for table in made(statements, rows, schema, non_negative=True).tables.values():
        for name in table.figures:
            widths = [row[name].high - row[name].low for row in table.rows]
            assert min(widths) > np.median(widths) / 2
            zeros = {at for at, row in enumerate(table.rows) if row[name].value == 0}
            assert zeros
            assert zeros <= set(table.too_noisy[name])
