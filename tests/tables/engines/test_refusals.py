"""What a source cannot be trusted to read is refused on opening, with the cause. The owner is not misled."""

import math

import polars as pl
import pytest

from leakspan.anonymise import risk
from leakspan.core.errors import InputError
from leakspan.tables import PostgresTable, SparkTable
from leakspan.tables.engines.spark import Spark
from tests.spark import MASTER
from tests.tables.engines.test_conformance import COUNTED, shares


def write(folder, parts):
    for name, part in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(part).write_parquet(folder / name)
    return folder


def test_the_owner_measures_each_part_once_and_whole(tmp_path):
    whole, halves = {"x": [1, 1]}, {"x": [1.25, math.nan, math.nan]}
    parts = {"a [1].parquet": whole, "b.pq": halves, "_temporary/b.parquet": halves, ".b.parquet": halves}
    write(
        tmp_path,
        {name.replace("a [", "t=01/a [").replace("b.pq", "t=2/b.pq"): p for name, p in parts.items()},
    )
    same = pl.DataFrame({"x": [1, 1, 1.25, None, None], "t": ["01", "01", "2", "2", "2"]}, strict=False)
    assert risk(tmp_path, qi=["x", "t"]) == risk(same, qi=["x", "t"])


def test_the_owner_is_refused_parts_that_would_split_a_person(tmp_path):
    write(tmp_path, {"a.parquet": {"who": [7.0], "x": [1]}, "b.parquet": {"who": ["7"], "x": [1]}})
    with pytest.raises(InputError, match="store 'who' as double and as text"):
        risk(tmp_path, qi="x", person="who")


def test_a_folder_of_versions_or_of_no_parquet_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no Parquet file"):
        shares(tmp_path, COUNTED)
    (write(tmp_path, {"a.parquet": {"who": [1], "amount": [1]}}) / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        shares(tmp_path, COUNTED)


def test_text_on_a_cluster_is_refused_unless_each_line_is_a_row():
    with pytest.raises(InputError, match=r"may span lines.*multiline = false"):
        shares(SparkTable("spark://127.0.0.1:7077", "/data/table.csv"), COUNTED)


def test_spark_refuses_the_owner_an_open_quote_and_unlike_parts(spark, tmp_path):
    (tmp_path / "table.csv").write_text('x,note\n1,"a\n1,b"\n')
    with pytest.raises(InputError, match="leaves a quote open"):
        risk(SparkTable(MASTER, str(tmp_path / "table.csv")), qi="x")
    parts = {"a.parquet": {"who": [1], "amount": [1]}, "b.parquet": {"who": [2], "amount": ["x"]}}
    with pytest.raises(InputError, match="unlike types"):
        shares(SparkTable(MASTER, str(write(tmp_path / "parts", parts))), COUNTED)


def test_a_database_whose_text_may_not_be_text_is_refused(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE bytes ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(InputError, match="stores text as SQL_ASCII"):
        shares(PostgresTable(postgres_url.rpartition("/")[0] + "/bytes", "data"), COUNTED)


def test_spark_connect_is_named_as_the_cause():
    with pytest.raises(InputError, match="Spark Connect"):
        risk(SparkTable("sc://127.0.0.1:15002", "table.parquet"), qi="x")
    engine = object.__new__(Spark)
    engine._session = type("SparkSession", (), {"__module__": "pyspark.sql.connect.session"})()
    with pytest.raises(InputError, match="Spark Connect cannot rename"):
        engine.check_destination("release.parquet", force=False)
