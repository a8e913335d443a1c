"""A table in DuckDB, PostgreSQL or Spark is measured and anonymised exactly as it is in memory."""

import dataclasses
import math
import socket
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from leakspan.anonymise import Infeasible, anonymise, in_engine, limits, places, risk
from leakspan.anonymise.reduction import EngineTable
from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.limits import Limit
from leakspan.tables import PostgresTable, SparkTable
from leakspan.tables.engines.base import EngineError
from leakspan.tables.engines.opening import open_engine
from tests.marks import slow_but
from tests.servers import PASSWORD, running_postgres
from tests.spark import MASTER
from tests.tables.engines.places import in_postgres, place  # noqa: F401

ODD = 'odd "name", `with` $marks.%'
KEY = b"sixteen bytes or more"
QI = ["born", "postcode", ODD, "height"]
ROLES = {"qi": QI, "sensitive": ["illness", "debt"]}
SMALL = pl.DataFrame({"age": [20 + row % 7 for row in range(200)], "row": range(200)})
SMALL_ROLES = {"k": 2, "qi": "age", "keep": "row"}


def drawn(random, values, count):
    return [values[index] for index in random.integers(len(values), size=count)]


def patients(count=400):
    """Nulls, NaN, and several spellings of one value, in every kind of column."""
    random = np.random.default_rng(0)
    days = [date(1950, 1, 1) + timedelta(int(day)) for day in random.integers(15_000, size=60)]
    cells = {
        "born": [*days, None],
        "postcode": ["01000", "1000", "26200", "26000", "75011", " 75011", None],
        ODD: ["it's", 'a"b\\', "é", "e\u0301", "A", "a", "", None],
        "height": [1.5, 1.75, -0.0, 0.0, math.nan, None],
        "illness": ["flu", "flu ", "gout", "x'); DROP TABLE data; --", None],
        "debt": [Decimal("0.10"), Decimal("12.00"), Decimal("-3.25")],
    }
    frame = pl.DataFrame({name: drawn(random, values, count) for name, values in cells.items()})
    emails = [None, *(f"p{row}@example.org" for row in range(1, count))]
    return frame.with_columns(row=pl.int_range(count), email=pl.Series(emails), code=pl.Series(emails))


def visits():
    """150 people with several rows each. A tenth of them change town."""
    random = np.random.default_rng(1)
    patient = random.integers(150, size=600)
    moved = (patient % 10 == 0) * random.integers(2, size=600)
    times = [datetime(2024, 1, 1, 9, 30, 0, 250_000), *(datetime(2024, 1, day) for day in range(2, 7))]
    return pl.DataFrame(
        {
            "patient": [f"n{number}" for number in patient],
            "age": 20 + patient % 5 * 3,
            "town": [f"t{number}" for number in (patient // 40 + moved)],
            "insured": patient % 2 == 0,
            "seen": drawn(random, times, 600),
        }
    )


@pytest.fixture
def shelf(place, request, tmp_path):  # noqa: F811
    return Shelf(
        place, request.getfixturevalue("postgres_url") if place.engine == "postgres" else None, tmp_path
    )


class Shelf:
    """Where one engine's releases go."""

    def __init__(self, store, url, folder):
        self.store, self.engine, self._url, self._folder = store, store.engine, url, folder / "releases"
        self._folder.mkdir()
        self.out = "The release" if url else str(self._folder / "release.parquet")

    def read(self):
        if self._url is None:
            path = Path(self.out)
            return pl.read_parquet(sorted(path.glob("*.parquet")) if path.is_dir() else path)
        cursor = self._execute(f'SELECT * FROM "{self.out}"')
        names = [column.name for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)

    def names(self):
        if self._url is None:
            return [str(path) for path in self._folder.iterdir()]
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^Table'"
        return [name for (name,) in self._execute(tables)]

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(self._url) as connection:
            return connection.execute(statement)


def evidence(result):
    fields = (
        "roles",
        "levels",
        "discernibility",
        "suppressed_rows",
        "optimal",
        "before",
        "after",
        "commonest",
    )
    found = {name: getattr(result, name) for name in (*fields, "exposed_identifiers", "linked_by")}
    return found | {"loss": round(result.loss, 12)}


def same_rows(first, second):
    return first.schema == second.schema and first.sort(pl.all()).equals(second.sort(pl.all()))


def test_the_optimum_and_the_release_are_those_found_in_memory(shelf):
    frame = patients()
    asked = {**ROLES, "k": 4, "l": 2, "t": 0.45, "keep": "row", "pseudonymise": "code", "key": KEY}
    expected = anonymise(frame, **asked, suppress=0.1)
    found = anonymise(shelf.store(frame), **asked, suppress=0.1, out=shelf.out)

    assert expected.suppressed_rows
    assert expected.roles.detected == ("email",)
    assert evidence(found) == evidence(expected)
    release = shelf.read()
    assert same_rows(release, expected.table)
    assert shelf.names() == [shelf.out] == [found.out]
    # A uniform order has a correlation beyond 6 / √n once in 500 million times.
    assert abs(np.corrcoef(release["row"], range(release.height))[0, 1]) < 6 / math.sqrt(release.height)
    with pytest.raises(InputError, match="Read it from"):
        _ = found.table


def test_risk_is_that_found_in_memory(place):  # noqa: F811
    frame = patients()
    asked = {**ROLES, "person": "row", "t_distance": "hierarchical", "population_size": 10_000}
    assert risk(place(frame), **asked) == risk(frame, **asked)


def test_people_are_counted_as_in_memory(shelf):
    frame = visits()
    table = shelf.store(frame)
    roles = {"qi": ["age", "town", "insured"], "sensitive": "seen", "person": "patient"}
    asked = {**roles, "k": 9, "l": 1.8, "l_kind": "entropy", "pseudonymise": "patient", "key": KEY}
    expected, found = anonymise(frame, **asked), anonymise(table, **asked, out=shelf.out)
    assert expected.before.people < expected.before.rows
    assert expected.linked_by == ("patient",)
    assert evidence(found) == evidence(expected)
    assert same_rows(shelf.read(), expected.table)


def test_people_with_the_same_rows_come_back_as_one_crowd(place):  # noqa: F811
    # The three kinds of people hold {"a:", "b"}, {"a", ":b"}, and both of these.
    kinds = [[("a:", "b")], [("a", ":b")], [("a:", "b"), ("a", ":b")]]
    rows = [(person, *cells) for person in range(60) for cells in 2 * kinds[person % 3]]
    with open_engine(place(pl.DataFrame(rows, ["person", "x", "y"], orient="row"))) as engine:
        reduction = EngineTable(engine).reduced(["x", "y"], "person")
    assert reduction.counts.tolist() == [40] * 4
    assert reduction.crowds.tolist() == [20] * 3


def test_a_release_that_differs_from_its_measures_is_not_kept(shelf, monkeypatch):
    table = shelf.store(SMALL)
    anonymise(table, **SMALL_ROLES, out=shelf.out, seed=1)
    earlier = shelf.read()
    with pytest.raises(InputError, match="already exists"):
        anonymise(table, **SMALL_ROLES, out=shelf.out)

    shuffled = in_engine._shuffled
    with monkeypatch.context() as patch:
        patch.setattr(in_engine, "_shuffled", lambda *given: shuffled(*given).limit(199))
        with pytest.raises(PrivacyError, match="not the one that was measured"):
            anonymise(table, **SMALL_ROLES, out=shelf.out, force=True)
    assert shelf.names() == [shelf.out]
    assert shelf.read().equals(earlier)

    anonymise(table, **SMALL_ROLES, out=shelf.out, force=True)
    assert shelf.names() == [shelf.out]
    assert not shelf.read().equals(earlier)
    assert same_rows(shelf.read(), SMALL)


@pytest.fixture
def folder(tmp_path):
    """A function that stores a frame for DuckDB, whose tests stand for all engines below."""

    def store(frame, name="table"):
        (tmp_path / name).mkdir()
        frame.write_parquet(tmp_path / name / "part.parquet")
        return tmp_path / name

    return store


def test_a_rehearsal_repeats_whatever_the_order_of_the_input(folder, tmp_path):
    def order(table, seed):
        out = tmp_path / "release.parquet"
        assert anonymise(table, k=2, qi="age", drop="row", out=out, seed=seed, force=True).rehearsal
        return pl.read_parquet(out)["age"].to_list()

    forwards, backwards = folder(SMALL), folder(SMALL.reverse(), "backwards")
    ages = order(forwards, 1)
    assert ages == order(backwards, 1) != order(forwards, 2)
    assert np.count_nonzero(np.diff(ages)) > 140, "equal rows must not stay together"


@pytest.mark.parametrize("method", ["optimal", "local"])
@pytest.mark.parametrize("k", slow_but([2, 7, 20, 60], 7, 20))
def test_crowds_count_for_all_their_people(folder, tmp_path, method, k):
    frame = visits()
    table, roles = folder(frame), {"qi": ["age", "town"], "sensitive": "seen", "person": "patient"}
    asked = {**roles, "k": k, "t": 0.1, "drop": "insured", "method": method, "compare_k": [5]}
    expected, found = anonymise(frame, **asked), anonymise(table, **asked, out=tmp_path / "release.parquet")
    assert evidence(found) == evidence(expected)
    assert [point.mean_risk for point in found.trade_off] == [point.mean_risk for point in expected.trade_off]
    assert risk(table, **roles) == risk(frame, **roles)


def test_columns_left_as_they_are_keep_their_type_and_lose_their_spellings(shelf):
    frame = patients(100)[QI]
    frame[0, "born"] = date(987, 6, 5)
    found = anonymise(shelf.store(frame), k=1, qi=QI, out=shelf.out)
    assert set(found.levels.values()) == {0}
    assert same_rows(shelf.read(), anonymise(frame, k=1, qi=QI).table)


def test_a_large_parquet_file_goes_to_duckdb_when_its_release_is_parquet(tmp_path, monkeypatch):
    table = tmp_path / "table.parquet"
    SMALL.write_parquet(table)
    assert anonymise(table, **SMALL_ROLES, out=tmp_path / "small.parquet").table.height == 200
    monkeypatch.setattr(places, "MOST_PARQUET_ROWS_IN_MEMORY", 199)
    assert anonymise(table, **SMALL_ROLES, out=tmp_path / "release.csv").table.height == 200
    with pytest.raises(InputError, match="written by an engine"):
        _ = anonymise(table, **SMALL_ROLES, out=tmp_path / "large.parquet").table
    assert same_rows(pl.read_parquet(tmp_path / "large.parquet"), SMALL)


@pytest.mark.parametrize(
    ("frame", "changes", "error", "message"),
    [
        (SMALL, {"k": 201}, Infeasible, "only 200 rows"),
        (SMALL, {"qi": "agee"}, InputError, "Did you mean 'age'"),
        (SMALL.with_columns(pay=5), {}, InputError, "No role was stated for 'pay'"),
        (SMALL.clear(), {}, InputError, "no rows"),
        (SMALL.with_columns(who=pl.lit(" ")), {"person": "who"}, InputError, "empty in 200 of the rows"),
        (SMALL, {"qi": ["age", "row"], "keep": ()}, InputError, "distinct rows.*100.*fewer quasi"),
        (SMALL, {"pseudonymise": "row", "keep": ()}, InputError, "distinct rows.*100.*Drop 'row'"),
        (SMALL.with_columns(age=pl.lit("31/02/1990")), {}, InputError, "is not a date"),
        (SMALL, {"out": None}, InputError, "Give out="),
        (SMALL, {"out": "release.csv"}, InputError, "End release.csv in .parquet"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(folder, tmp_path, monkeypatch, frame, changes, error, message):
    monkeypatch.setattr(limits, "DISTINCT_ROWS", Limit(100, limits.DISTINCT_ROWS.what))
    monkeypatch.chdir(tmp_path)
    table = folder(frame)
    with pytest.raises(error, match=message):
        anonymise(table, **SMALL_ROLES | {"out": "release.parquet"} | changes)
    assert list(tmp_path.iterdir()) == [table]


def test_the_commands_work_in_postgresql(cli, postgres_url, tmp_path):
    frame = patients().drop(ODD, "email", "code", "debt", "height")
    in_postgres(postgres_url, frame)
    roles = ("--qi", "born,postcode", "--sensitive", "illness", "--postgres", postgres_url)
    page = tmp_path / "report.html"
    made = cli(
        "anonymise", "data", *roles, "-k", 5, "--drop", "row", "--out", "public.safe", "--report", page
    )
    assert made.status == 0
    assert "public.safe" in made.out
    assert PASSWORD not in made.out + made.err + page.read_text()
    measured = cli("risk", "safe", *roles, "--original", "data", "--json").json
    after = anonymise(frame, k=5, qi=["born", "postcode"], sensitive="illness", drop="row").after
    assert (measured["k"], measured["sensitive"]["illness"]["t"]) == (after.k, after.sensitive["illness"].t)


def test_spark_takes_a_frame_or_csv_and_replaces_only_its_own_folders(spark, tmp_path):
    path = tmp_path / "table.csv"
    SMALL.write_csv(path)
    asked = {"qi": "age", "sensitive": "row", "t_distance": "ordered"}
    expected = risk(path, **asked)
    assert risk(SparkTable(MASTER, str(path)), **asked) == expected
    frame = spark.createDataFrame(SMALL.to_arrow())
    assert risk(frame, **asked) == expected
    (tmp_path / "mine.parquet").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        anonymise(frame, **SMALL_ROLES, out=tmp_path / "mine.parquet", force=True)


def test_an_unreachable_server_is_reported_without_its_password(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://user:{PASSWORD}@127.0.0.1:{closed.getsockname()[1]}/bank"
        outcome = cli("anonymise", "data", "--postgres", url, "--qi", "age", "-k", 2, "--out", "safe")
    assert outcome.status == 2
    assert "Cannot connect to PostgreSQL" in outcome.err
    assert PASSWORD not in outcome.out + outcome.err


def test_a_server_that_dies_before_the_check_keeps_no_release(monkeypatch):
    check = in_engine._check_written
    with running_postgres() as server:
        url = server.url("postgres")
        monkeypatch.setattr(in_engine, "_check_written", lambda *given: (server.stop(), check(*given)))
        with pytest.raises(EngineError, match="lost its connection") as failure:
            anonymise(in_postgres(url, SMALL, "Table"), **SMALL_ROLES, out="safe")
        assert PASSWORD not in str(failure.value)
        server.start()
        with pytest.raises(InputError, match="no table 'safe'"):
            risk(PostgresTable(url, "safe"), qi="age")


def test_a_failure_in_the_engine_quotes_no_cell(postgres_url, spark, tmp_path, capfd):
    import psycopg

    secret = SMALL.with_columns(row=pl.lit("secret-cell"))
    table = in_postgres(postgres_url, secret)
    with psycopg.connect(postgres_url) as connection:
        connection.execute('CREATE VIEW broken AS SELECT age, CAST("row" AS INTEGER) AS "row" FROM data')
    frame = spark.createDataFrame(secret.to_arrow()).selectExpr("age", "CAST(row AS INT) AS row")
    for source, out in [
        (dataclasses.replace(table, table="broken"), "safe"),
        (frame, tmp_path / "safe.parquet"),
    ]:
        with pytest.raises(EngineError, match="withheld") as failure:
            anonymise(source, **SMALL_ROLES, out=out)
        assert "secret-cell" not in str(failure.value) + "".join(capfd.readouterr())
    assert not list(tmp_path.iterdir())
