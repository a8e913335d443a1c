import datetime

import pytest

from leakspan.core.errors import InputError
from tests.statistics.samples import BY_ROW, REGIONS, priced

COUNT = "SELECT COUNT(*) FROM data"


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT * FROM data", "raw rows"),
        ("SELECT age, COUNT(*) FROM data", "raw rows"),
        ("SELECT DISTINCT region FROM data", "raw values"),
        ("SELECT region FROM data GROUP BY region", "no aggregate"),
        ("SELECT COUNT(*) FROM data GROUP BY region", "must also be in SELECT"),
        ("SELECT customer, COUNT(*) FROM data GROUP BY 1", "one row a person"),
        ("SELECT MIN(age) FROM data", "one person's value"),
        ("SELECT MAX(age, 3) FROM data", "one person's value"),
        ("SELECT STRING_AGG(shop, ',') FROM data", "not supported"),
        ("SELECT COUNT(DISTINCT shop) FROM data", "only for counting people"),
        ("SELECT SUM(DISTINCT age) FROM data", "only for counting people"),
        ("SELECT SUM(age ORDER BY age) FROM data", "not allowed"),
        ("SELECT COUNT(*) / 0 FROM data", "no interval"),
        ("SELECT COUNT(*) + age FROM data", "raw rows"),
        ("SELECT ROUND(MAX(age)) FROM data", "one person's value"),
        ("SELECT SUM(COUNT(*)) FROM data", "not inside another"),
        ("SELECT DATE_TRUNC('hour', day), COUNT(*) FROM data GROUP BY 1", "dates have no time"),
        (f"{COUNT} WHERE shop LIKE '{'%a' * 101}'", "characters in a LIKE pattern"),
        ("SELECT SUM(age) OVER () FROM data", "window"),
        ("SELECT SUM(score) FROM data", "Give 'score' bounds"),
        ("SELECT SUM(age / amount) FROM data", "needs public bounds"),
        ("SELECT SUM(shop) FROM data", "the schema makes 'shop' text"),
        ("SELECT SUM(amont) FROM data", "Did you mean 'amount'"),
        ("SELECT QUANTILE(age, 1) FROM data", "between 0 and 1"),
        ("SELECT QUANTILE(age, score) FROM data", "plain number"),
        ("SELECT PERCENTILE_CONT(0.1) WITHIN GROUP (ORDER BY age DESC) FROM data", "not supported"),
        ("SELECT COUNT(*) AS n, SUM(age) AS n_low FROM data", "'n_low'"),
        ("SELECT COUNT(*) FROM read_csv('other.csv')", "reads no file"),
        ("SELECT COUNT(*) FROM 'other.csv'", "There is no table"),
        ("SELECT COUNT(*) FROM other.data", "not allowed"),
        ("SELECT COUNT(*)", "FROM data"),
        (f"{COUNT} WHERE age > (SELECT AVG(age) FROM data)", "subquery"),
        (f"{COUNT} WHERE age IN (SELECT age FROM data)", "subquery"),
        (f"{COUNT} WHERE read_text('x') = 'y'", "not allowed"),
        (f"{COUNT} WHERE random() < 0.5", "not allowed"),
        (f"{COUNT} WHERE region = 'nort'", "Did you mean 'north'"),
        (f"{COUNT} WHERE region < 'south'", "engines do differently"),
        (f"{COUNT} WHERE day > 'soon'", "not a date"),
        (f"{COUNT} WHERE age", "needs a condition"),
        (f"{COUNT} WHERE age > 1e400", "must be 0, or from"),
        (f"{COUNT} WHERE other.age > 1", "not a column of data"),
        (f"{COUNT} WHERE {' * '.join(['score'] * 9)} > 0", "could overflow"),
        (f"{COUNT} HAVING age > 30", "only the noisy result"),
        (f"{COUNT} ORDER BY 2", "no column at position 2"),
        (f"{COUNT} ORDER BY TRUE", "orders nothing"),
        (f"{COUNT} JOIN data AS again ON TRUE", "join"),
        (f"{COUNT} USING SAMPLE 10", "not (allowed|supported)"),
        (f"{COUNT} LIMIT 10 PERCENT", "not allowed"),
        (f"{COUNT} UNION {COUNT}", "Write UNION ALL"),
        (f"{COUNT}; DROP TABLE data", "exactly one SELECT"),
        ("COPY data TO 'out.csv'", "exactly one SELECT"),
        ("SELECT COUNT(* FROM data", "not valid SQL"),
        (f"{COUNT} WHERE shop = 'open", "not valid SQL"),
        (f"{COUNT} WHERE shop = 'a\0'", "not text"),
        ("", "exactly one SELECT"),
        (f"{COUNT} WHERE {'(' * 2000}age > 1{')' * 2000}", "nested too deeply|not valid SQL"),
        (f"{COUNT} WHERE age{' + 1' * 50} > 1", "levels of nesting"),
        (f"{COUNT} WHERE {'FLOOR(' * 12}age{')' * 12} > 1", "operations"),
        (COUNT + " " * 100_000, "characters"),
        ("SELECT day, age, region, COUNT(*) FROM data GROUP BY ALL", "combinations of public keys"),
    ],
    ids=lambda text: text[:50],
)
def test_what_the_plan_cannot_hold_is_refused_with_the_reason(sql, reason):
    with pytest.raises(InputError, match=reason):
        priced(sql)


@pytest.mark.parametrize(
    ("key", "where", "public"),
    [
        ("REGION", "", tuple(REGIONS)),
        ("COALESCE(region, 'unknown')", "", (*REGIONS, "unknown")),
        ("LEFT(region, 1)", "", ("n", "s", "e", "w")),
        ("region", "WHERE age > 30 AND region IN ('west', 'north')", ("north", "west")),
        ("region", "WHERE age > 30 OR region = 'west'", tuple(REGIONS)),
        ("shop", "WHERE shop IN ('b', 'a', 'b')", ("b", "a")),
        ("CASE WHEN score < 0 THEN 'low' WHEN score < 1 THEN 'mid' ELSE 'low' END", "", ("low", "mid")),
        ("FLOOR(age / 25) * 25", "", (0, 25, 50, 75)),
        ("WIDTH_BUCKET(score, -1, 1, 2)", "", (0, 1, 2, 3)),
        ("LEAST(age, 20)", "", (18, 19, 20)),
        ("YEAR(day)", "", (2022, 2023, 2024)),
        ("QUARTER(day)", "", (1, 2, 3, 4)),
        ("day", "WHERE day = '2023-05-01'", (datetime.date(2023, 5, 1),)),
        ("DATE_TRUNC('year', day)", "", tuple(datetime.date(year, 1, 1) for year in (2022, 2023, 2024))),
        ("DATE_TRUNC('year', COALESCE(day, '2020-01-01'))", "", None),
        ("score > 0", "", (False, True)),
        ("shop", "", None),
        ("FLOOR(score)", "", None),
        ("amount", "", None),
    ],
)
def test_public_keys_follow_from_the_schema_and_the_query(key, where, public):
    (found,) = (
        priced(f"SELECT {key} AS k, COUNT(*) FROM data {where} GROUP BY k").mechanism.parts[0].plan.keys
    )
    assert found.public == public


@pytest.mark.parametrize(
    ("value", "low", "high", "step"),
    [
        ("amount * 100", -2000, 10_000, 1),
        ("age - amount", -82, 119, 0.01),
        ("ABS(amount) / 4", 0, 25, 0.0025),
        ("CASE WHEN score > 0 THEN 10 ELSE 25 END", 10, 25, 5),
        ("\"default\" = 'yes'", 0, 1, 1),
        ("LEAST(GREATEST(score, -3), 3)", -3, 3, 1e-6),
    ],
)
def test_bounds_and_steps_follow_from_the_schema_and_the_query(value, low, high, step):
    grid = priced(f"SELECT SUM({value}) FROM data").mechanism.parts[0].plan.aggregates[0].grid
    assert [float(grid.low * grid.step), float(grid.high * grid.step), float(grid.step)] == [low, high, step]


def test_people_cannot_be_counted_without_a_person_column():
    with pytest.raises(InputError, match=r"COUNT\(\*\) counts them"):
        priced("SELECT COUNT(DISTINCT shop) FROM data", BY_ROW)


def test_a_drafted_schema_is_refused():
    with pytest.raises(InputError, match="still a draft"):
        priced(COUNT, {**BY_ROW, "drafted": True})
