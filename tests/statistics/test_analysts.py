"""Ratios, subtotals, dates, text, joins and subqueries give what DuckDB gives, or a clear refusal."""

import datetime
import decimal

import duckdb
import polars as pl
import pytest

from leakspan.core.errors import InputError
from tests.statistics.samples import BY_PERSON, BY_ROW, OTHERS, ZONES, cards, loans, priced, rehearse, values

LOANS, CARDS = loans(), cards()
COUNT = "SELECT COUNT(*) FROM data"
PER_CUSTOMER = "SELECT customer, COUNT(*) AS n, SUM(amount) AS total, MAX(age) AS top FROM data GROUP BY 1"


def plain(sql):
    with duckdb.connect() as connection:
        tables = {"data": LOANS, "cards": CARDS.cast({"holder": pl.Int64}), "zones": ZONES}
        for name, table in tables.items():
            connection.register(name, table.to_arrow())
        return [tuple(map(as_ours, row)) for row in connection.sql(sql).fetchall()]


def as_ours(cell):
    if isinstance(cell, decimal.Decimal):
        return float(cell)
    return cell.date() if isinstance(cell, datetime.datetime) else cell


def nearly(cell):
    return pytest.approx(cell, rel=1e-5, abs=1e-5) if isinstance(cell, float) else cell


def answered(sql, schema=BY_PERSON):
    limits = {"max_groups": 12, "max_rows": 60, "epsilon": 1e12}
    return rehearse(LOANS, sql, schema, **limits, **OTHERS, also={"cards": CARDS})


def assert_as_duckdb(sql, oracle=None, schema=BY_PERSON):
    """Ours also has the empty public groups."""
    result = answered(sql, schema)
    figures = [at for at, name in enumerate(result.rows[0]) if name in result.figures]
    found = [row for row in values(result) if any(row[at] for at in figures)]
    expected = plain(oracle or sql)
    if "ORDER BY" not in sql:
        found, expected = (
            sorted(rows, key=lambda row: repr(row[: figures[0]])) for rows in (found, expected)
        )
    assert found == [tuple(map(nearly, row)) for row in expected]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT region, 100.0 * COUNT_IF(amount < 0) / COUNT(*), SUM(amount * age) / NULLIF(SUM(age), 0), "
        "CASE WHEN COUNT(*) > 500 THEN AVG(age) END, SQRT(VAR_POP(age)), MEDIAN(age) - AVG(age) FROM "
        "data GROUP BY 1",
        'SELECT region, "default", COUNT(*) / SUM(COUNT(*)) OVER (PARTITION BY region), '
        "SUM(age) / SUM(SUM(age)) OVER () FROM data GROUP BY 1, 2",
        "SELECT shop, COUNT(*) / (SELECT COUNT(*) FROM data WHERE age > 50) FROM data GROUP BY shop",
        "SELECT CORR(age, amount), COVAR_POP(age, age * 2) FROM data",
        'SELECT COALESCE(region, \'all\'), "default", GROUPING(region, "default") AS g, COUNT(*), AVG(age), '
        'COUNT(DISTINCT customer) FROM data GROUP BY CUBE (region, "default") ORDER BY g DESC, 1, 2',
        "SELECT region, shop, SUM(amount) FROM data GROUP BY ROLLUP (region, shop)",
        "SELECT region, YEAR(day), COUNT(*) FROM data GROUP BY GROUPING SETS ((region), (YEAR(day)), ())",
        "SELECT CAST(YEAR(day) AS TEXT) AS k, COUNT(*) AS n FROM data GROUP BY 1 UNION ALL SELECT 'all', "
        "COUNT(*) FROM data UNION ALL SELECT 'cards', COUNT(*) FROM cards ORDER BY n DESC LIMIT 4",
        "WITH t AS (SELECT region, COUNT(*) AS n FROM data GROUP BY 1) SELECT region, n / SUM(n) OVER () "
        "FROM t",
        "SELECT * FROM (SELECT region, COUNT(*) AS n FROM data GROUP BY 1) WHERE n > 500 ORDER BY n",
        "WITH old(who, r) AS (SELECT customer, region FROM data WHERE age > 60), near AS (SELECT * FROM old) "
        "SELECT r, COUNT(DISTINCT who) FROM near GROUP BY r",
        "SELECT zone, SUM(rate * amount) FROM data d JOIN zones z ON z.region = d.region AND rate < 5 "
        "GROUP BY 1",
        "SELECT COALESCE(zone, 'none'), COUNT(*) FROM data LEFT JOIN zones USING (region) GROUP BY 1",
        "SELECT region, brand, SUM(spend) FROM data JOIN cards c ON holder = customer AND spend > age "
        "GROUP BY ALL",
        "SELECT COUNT(*), COUNT(one), COUNT(DISTINCT holder) FROM data LEFT JOIN "
        "(SELECT holder, 1 AS one FROM cards WHERE brand = 'a') c ON c.holder = data.customer",
        "SELECT LEAST(n, 5), COUNT(*), AVG(top), SUM(LEAST(GREATEST(total, 0), 300)) FROM "
        f"({PER_CUSTOMER}) GROUP BY 1",
        f"SELECT region, COUNT(*) FROM data JOIN ({PER_CUSTOMER} HAVING n > 3) t USING (customer) "
        "WHERE age = top GROUP BY 1",
        "SELECT region, AVG(mean), AVG(LEAST(shops, 3)) FROM (SELECT customer, region, AVG(age) AS mean, "
        "COUNT(DISTINCT shop) AS shops FROM data GROUP BY ALL) GROUP BY 1",
        "SELECT COUNT(*) FROM (SELECT DISTINCT customer, region FROM data)",
        f"{COUNT} WHERE customer IN (SELECT holder FROM cards) AND customer NOT IN (SELECT customer FROM "
        "data "
        "GROUP BY 1 HAVING MIN(age) < 20)",
        "SELECT COUNT_IF(age < 30), COUNT_IF(age BETWEEN 30 AND 59), SUM(CASE WHEN age >= 60 THEN 1 ELSE "
        "0 END), "
        "COUNT(*), SUM(amount) FILTER (WHERE region = 'east'), AVG(amount) FILTER (WHERE region = "
        "'west') FROM data",
        "SELECT AVG(LN(age)), AVG(SQRT(ABS(amount))), AVG(EXP(age / 50)), AVG(POWER(amount, 2)), "
        "AVG(LOG(age)), "
        "SUM(SIGN(amount)), SUM(TRUNC(amount)), SUM(amount % 7), SUM(age // 7), AVG(LOG2(age)) FROM data",
        "SELECT AVG(day - DATE '2022-01-01'), SUM(LENGTH(region)) FROM data",
    ],
    ids=lambda sql: sql[7:60],
)
def test_a_statement_gives_what_duckdb_gives(sql):
    assert_as_duckdb(sql)


@pytest.mark.parametrize(
    "key",
    [
        "DATE_TRUNC('week', day)",
        "STRFTIME(day, '%G-W%V, %a %u%w %j, %d %B %y')",
        "day + INTERVAL 1 MONTH - INTERVAL '2 years' + INTERVAL 1 WEEK",
        "LAST_DAY(day - 40)",
        "EXTRACT(DOW FROM day) * 100 + WEEK(day)",
        "DATE_DIFF('week', DATE '2023-06-07', day) * 100 + DATE_DIFF('quarter', day, DATE '2023-02-01')",
        "MONTHNAME(day) || '/' || YEAR(day)",
        "UPPER(CONCAT(REPLACE(region, 'th', 'é'), NULL, RIGHT(region, 2), SUBSTRING(region, 3), TRIM(' x "
        "')))",
        "(age - 50) % 7",
        "region ILIKE 'N%' OR CONTAINS(region, 'as') OR STARTS_WITH(region, 'we') AND ENDS_WITH(shop, '2')",
        "(amount > 0) IS NOT TRUE OR amount IS NOT DISTINCT FROM age",
    ],
)
def test_a_key_is_public_and_groups_as_in_duckdb(key):
    sql = f"SELECT {key}, COUNT(*) FROM data GROUP BY 1"
    assert priced(sql, BY_ROW).guarantee.delta == 0
    assert_as_duckdb(sql, schema=BY_ROW)


def test_to_char_is_strftime_in_other_letters():
    sql = "SELECT {}, COUNT(*) FROM data GROUP BY 1"
    ours = sql.format("TO_CHAR(day, 'yyyy-MM \"Q\"Q Mon')")
    assert_as_duckdb(ours, sql.format("STRFTIME(day, '%Y-%m Q') || QUARTER(day) || STRFTIME(day, ' %b')"))


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (f"{COUNT} JOIN cards ON spend = age", "could mix one person's rows"),
        (f"{COUNT} JOIN cards ON holder = customer OR spend > 0", "could mix one person's rows"),
        (f"{COUNT} d JOIN (SELECT shop AS customer FROM data) t USING (customer)", "could mix one person's"),
        (f"{COUNT} FULL JOIN cards ON holder = customer", "FULL JOIN is not supported"),
        (f"{COUNT}, cards", "needs ON or USING"),
        (f"{COUNT} JOIN zones ON rate < age", "several partners"),
        (f"{COUNT} JOIN zones ON zone = shop", "2 rows for cold"),
        (f"{COUNT} JOIN zones z ON z.region = customer", "so it is not public"),
        ("SELECT COUNT(*) FROM zones", "must be joined"),
        (f"{COUNT} JOIN zone USING (region)", "Did you mean 'zones'"),
        (f"{COUNT} a JOIN data b USING (customer) WHERE age > 1", "Several columns"),
        ("SELECT holder, COUNT(*) FROM data JOIN cards ON holder = customer GROUP BY 1", "one row a person"),
        (
            "SELECT AVG(n) FROM (SELECT region, COUNT(*) AS n FROM data GROUP BY 1)",
            "Add customer to its GROUP",
        ),
        ("SELECT COUNT(*) FROM (SELECT * FROM data LIMIT 5)", "push out another's"),
        ("SELECT COUNT(*) FROM (SELECT RANK() OVER (ORDER BY age) AS r FROM data)", "a window makes"),
        ("SELECT COUNT(*) FROM (SELECT * FROM data USING SAMPLE 3)", "not allowed"),
        ("SELECT COUNT(*) FROM (SELECT * FROM data UNION ALL SELECT * FROM data)", "aggregated again"),
        (f"SELECT * FROM ({PER_CUSTOMER})", "raw rows"),
        (f"SELECT AVG(n) FROM ({PER_CUSTOMER})", "needs public bounds"),
        (f"{COUNT} WHERE customer IN (SELECT brand FROM cards)", "must select the person"),
        (f"{COUNT} WHERE EXISTS (SELECT 1 FROM cards)", "person IN"),
        ("WITH RECURSIVE t AS (SELECT * FROM data) SELECT COUNT(*) FROM t", "RECURSIVE"),
        (
            "SELECT region, COUNT(*) / (SELECT COUNT(*) FROM data d WHERE d.region = data.region) FROM "
            "data GROUP BY 1",
            "cannot see the query around it",
        ),
        ("SELECT age, SUM(COUNT(*)) OVER (ORDER BY age) FROM data GROUP BY 1", "the one window"),
        ("SELECT age, SUM(AVG(age)) OVER () FROM data GROUP BY 1", "the one window"),
        ("SELECT age, SUM(COUNT(*)) OVER () FROM data GROUP BY 1 HAVING COUNT(*) > 9", "After HAVING"),
        ("SELECT age, COUNT(*) FROM data GROUP BY 1 UNION ALL SELECT 'all', COUNT(*) FROM data", "AS TEXT"),
        (f"{COUNT} UNION ALL SELECT COUNT(*), SUM(age) FROM data", "same number of columns"),
        ("SELECT COUNT(*) % 2 FROM data", "no interval"),
        ("SELECT amount || '', COUNT(*) FROM data GROUP BY 1", "may have decimals"),
        ("SELECT STRFTIME(day, '%H'), COUNT(*) FROM data GROUP BY 1", "'%H' is none of"),
        (f"{COUNT} WHERE day < CURRENT_DATE", "Write the date"),
        (f"{COUNT} WHERE MD5(shop) = 'a'", "not among the functions"),
        (f"{COUNT} GROUP BY CUBE ({', '.join(f'(age > {n})' for n in range(40))})", "grouping sets"),
    ],
    ids=lambda text: text[-50:],
)
def test_a_refusal_names_the_cause(sql, reason):
    with pytest.raises(InputError, match=reason):
        priced(sql, **OTHERS)


def test_spellings_of_one_key_in_a_lookup_are_a_repeat():
    lookup = {"zones": pl.DataFrame({"region": ["north", " North"], "zone": ["a", "b"]})}
    with pytest.raises(InputError, match="2 rows for north"):
        priced(f"{COUNT} JOIN zones USING (region)", BY_ROW, lookup=lookup)


def test_a_ratio_whose_divisor_may_be_zero_is_left_blank():
    result = rehearse(LOANS.head(1), "SELECT SUM(age) / SUM(amount) AS r FROM data", epsilon=0.1)
    assert result.rows == ({"r": None},)
    assert result.to_frame().rows() == [(None, None, None)]
