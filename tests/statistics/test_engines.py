"""One plan gives the same aggregates on every engine, and an engine's failure leaks and loses nothing."""

import math
import socket
import threading
import time
import traceback

import polars as pl
import pytest

from leakspan.core.errors import InputError
from leakspan.ledger.statement import Status
from leakspan.statistics import query
from leakspan.statistics.limits import PATTERN_CHARACTERS
from leakspan.tables.engines.base import EngineError
from leakspan.tables.engines.sources import PostgresTable, SparkTable
from tests.servers import PASSWORD, running_postgres
from tests.spark import MASTER
from tests.statistics.samples import BY_PERSON, BY_ROW, COLUMNS, before_noise, loans, priced, rehearse, values
from tests.tables.engines.places import in_postgres

ODD = 'Amount "due", `in` €.%'
SCHEMA = {
    **BY_PERSON,
    "columns": {**COLUMNS, ODD: COLUMNS["amount"], "region": {"values": ["north", "it's\\"]}},
}
COUNT = "SELECT COUNT(*) FROM data"
QUERIES = (
    'SELECT region, YEAR(day), COUNT(*), COUNT(DISTINCT customer), VARIANCE("Amount ""due"", `in` €.%"), '
    "SUM(amount), QUANTILE(age, 0.3) FROM data WHERE shop NOT LIKE '1_0%' OR age / amount < 2 GROUP BY ALL",
    "SELECT LEFT(shop, 2), ROUND(score), day > '2023-01-01', DATE_TRUNC('quarter', day), "
    "AVG(LEAST(age, 40) - 2.5) FROM data GROUP BY ALL",
)


def awkward_loans():
    """Most customers have too many groups and rows. Some values are halves, NaN, infinite or huge."""
    table = loans(900, 30)
    strange = [math.nan, math.inf, -math.inf, 1e300, -1e300, 1e-320, 0.0, -0.0, 0.005, -0.015, 2.5, 1e25] * 4
    return table.with_columns(
        pl.col("region").replace("south", "it's\\"),
        table["customer"].scatter([100, 101], None),
        table["shop"].scatter(range(60, 120), ["ab", "AB", "é🙂x", None, " 75 ", "NA"] * 10),
        table["amount"].scatter(range(48), strange),
        table["score"].scatter(range(48), strange),
        table["amount"].cast(pl.Decimal(12, 2)).alias(ODD),
    )


def comparable(aggregates):
    histograms = [
        [(each.points.tolist(), each.counts.tolist()) for each in groups]
        for groups in aggregates.histograms.values()
    ]
    return aggregates.keys, aggregates.totals, histograms


def test_the_aggregates_are_the_same_on_every_engine(place):
    table = awkward_loans()
    source = place(table)
    for sql in QUERIES:
        mechanism = priced(sql, SCHEMA, max_groups=3, max_rows=2).mechanism.parts[0]
        expected = before_noise(table, mechanism)
        assert comparable(before_noise(source, mechanism)) == comparable(expected)
    # A release shuffles with the engine's own hash: other groups are kept, but as many.
    people = priced(
        "SELECT age, COUNT(DISTINCT customer) FROM data GROUP BY 1", max_groups=3
    ).mechanism.parts[0]
    (counts,) = before_noise(source, people, portable=False).totals.values()
    assert sum(count for (count,) in counts) == 30 * 3


def test_spark_takes_a_frame_and_a_text_file(spark, tmp_path):
    sql = "SELECT SUM(amount) FROM data"
    assert values(rehearse(spark.range(4).toDF("amount"), sql)) == [(6,)]
    (tmp_path / "loans.csv").write_text('shop;amount\n"open;9\na;1,5\nb;secret\nc;2\n')
    schema = {**BY_ROW, "file": {"separator": ";", "decimal": ","}}
    assert values(rehearse(SparkTable(MASTER, str(tmp_path / "loans.csv")), sql, schema)) == [(12.5,)]


def test_spark_ignores_a_collation_and_survives_bytes_that_are_no_text(spark):
    cells = "CASE id WHEN 0 THEN 'a' WHEN 1 THEN 'A' ELSE CAST(X'ff' AS STRING) END"
    frame = spark.range(3).selectExpr(f"COLLATE({cells}, 'UTF8_LCASE') AS shop")
    mechanism = priced("SELECT shop, COUNT(*) FROM data GROUP BY 1", BY_ROW).mechanism.parts[0]
    assert before_noise(frame, mechanism).keys == [("A",), ("a",), (None,)]


def test_postgres_reads_its_own_extremes_and_collations(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute(
            "CREATE SCHEMA bank; CREATE TABLE bank.loans (amount NUMERIC, day DATE, shop CHAR(5));"
            "INSERT INTO bank.loans VALUES (1e400, 'infinity', 'a'), (1e-400, '4000-01-01 BC', 'a'),"
            "('NaN', NULL, 'b'), (2.5, '2023-01-01', 'a')"
        )
    sql = "SELECT COUNT(amount), SUM(amount), COUNT(YEAR(day)), COUNT_IF(shop = 'a') FROM data"
    assert values(rehearse(PostgresTable(postgres_url, "bank.loans"), sql)) == [(2, 2.5, 1, 3)]


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT SUM(age * age * age * age{' * 0.9999999999999999' * 13}) FROM data",
        f"{COUNT} WHERE shop LIKE '{'%a' * (PATTERN_CHARACTERS.most // 2)}'",
    ],
    ids=["a step with many digits", "the longest pattern"],
)
def test_one_extreme_row_cannot_make_postgres_raise(postgres_url, sql):
    table = pl.DataFrame({"age": [20.0, 1e30], "shop": ["x", "a" * 50_000]})
    assert values(rehearse(in_postgres(postgres_url, table), sql)) == values(rehearse(table, sql))


def failure(table, ledger, sql=COUNT, error=EngineError, **options):
    """All that a traceback would show."""
    with pytest.raises(error) as caught:
        query(table, sql, schema=BY_ROW, ledger=ledger, epsilon=1, **options)
    return "".join(traceback.format_exception(caught.value, limit=0))


def test_an_unreachable_server_costs_nothing_and_shows_no_password(postgres_url, ledger):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://analyst:{PASSWORD}@127.0.0.1:{closed.getsockname()[1]}/bank"
        messages = [failure(PostgresTable(url, "loans"), ledger)]
    messages.append(
        failure(PostgresTable(postgres_url.replace(PASSWORD, f"{PASSWORD}-not"), "loans"), ledger)
    )
    assert all("Cannot connect to PostgreSQL" in message and PASSWORD not in message for message in messages)
    assert PASSWORD not in repr(PostgresTable(url, "loans"))
    assert "no table 'loans'" in failure(PostgresTable(postgres_url, "loans"), ledger, error=InputError)
    assert not ledger.verify().paid


def test_a_server_that_dies_mid_query_leaves_the_charge_and_no_answer(ledger):
    import psycopg

    with running_postgres() as server:
        url = server.new_database()
        stored = in_postgres(url, loans(5))
        request = {"schema": BY_ROW, "ledger": ledger, "epsilon": 1, "request_id": "early"}
        early = query(stored, COUNT, **request)
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE VIEW slow AS SELECT * FROM data WHERE pg_sleep(60) IS NOT NULL")

            def stop_once_busy():
                while not connection.execute(
                    "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
                ).fetchone():
                    time.sleep(0.02)
                server.stop()

            stopping = threading.Thread(target=stop_once_busy, daemon=True)
            stopping.start()
            message = failure(PostgresTable(url, "slow"), ledger)
            stopping.join()
        assert query(stored, COUNT, **request).rows == early.rows
    assert "lost its connection" in message
    assert PASSWORD not in message
    assert [entry.status for entry in ledger.verify().paid] == [Status.ANSWERED, Status.UNANSWERED]


def test_a_view_that_raises_shows_no_cell(postgres_url, ledger):
    import psycopg

    in_postgres(postgres_url, pl.DataFrame({"cell": ["hidden"]}))
    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE VIEW ages AS SELECT CAST(cell AS INT) AS age FROM data")
    assert "hidden" not in failure(PostgresTable(postgres_url, "ages"), ledger, "SELECT SUM(age) FROM data")


def test_a_spark_task_that_fails_shows_no_cell(spark, ledger, tmp_path, capfd):
    assert "PATH_NOT_FOUND" in failure(SparkTable(MASTER, str(tmp_path / "absent")), ledger)
    failing = spark.range(2).selectExpr("CAST(CONCAT('hidden', id) AS INT) AS age")
    message = failure(failing, ledger, "SELECT SUM(age) FROM data")
    assert "Spark failed during the query" in message
    assert "hidden" not in "".join([message, *capfd.readouterr()])
    assert [entry.status for entry in ledger.verify().paid] == [Status.UNANSWERED]


def test_a_file_damaged_part_of_the_way_shows_no_cell(ledger, tmp_path):
    path = tmp_path / "loans.parquet"
    loans(5000).write_parquet(path)
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(len(content) // 2) + content[4 + len(content) // 2 :])
    sql = "SELECT region, SUM(amount) FROM data GROUP BY 1"
    assert "not a whole Parquet file" in failure(path, ledger, sql, InputError)
    assert not ledger.verify().paid
    assert "whole and readable" in failure(path, ledger, sql, fit_check=False)
    assert [entry.status for entry in ledger.verify().paid] == [Status.UNANSWERED]
