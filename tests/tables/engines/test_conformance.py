"""Every way in, against every awkward cell: one person moves only their own share, and all sources agree.

Each awkward cell belongs to a person with three equal rows and a `tag` of their own. So one query shows
what each of them adds, and that the ordinary people's groups stay as they were.
"""

import csv
import datetime
import itertools
import math
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leakspan.statistics.aggregates import aggregating
from leakspan.statistics.measures import Bounding, choose_measures
from leakspan.statistics.shuffling import Salt
from leakspan.tables import PostgresTable, SparkTable, read_private
from tests.spark import MASTER
from tests.statistics.samples import priced
from tests.tables.stores import WRITERS, write_ods

SCHEMA = {
    "person": "who",
    "people": 100,
    "columns": {
        "tag": {"type": "text"},
        "shop": {"type": "text"},
        "size": {"values": ["0.1", "2", "big"]},
        "amount": {"bounds": [0, 100], "step": 1},
        "day": {"type": "date"},
    },
}
SQL = (
    "SELECT tag, shop, size, YEAR(day), COUNT(*), SUM(amount), COUNT_IF(amount < 1000) FROM data GROUP BY ALL"
)
NOTE = "\n" + "".join(f"{n},forged,b,2,9,2024-01-01\n" for n in range(200)) + 'she said "no"'
FAR = 2**63 - 2
ORDINARY = {"shop": "a", "size": "2", "amount": 5, "day": 2024}

# For each way of storing the columns: their types, an ordinary row, and (column, cell, what it reads as).
AS_TEXT = (
    dict.fromkeys(("who", "shop", "size", "amount", "day"), pa.string()),
    {"shop": "a", "size": "2", "amount": "5", "day": "2024-01-31"},
    [
        *(("amount", cell, None) for cell in ("NaN", "inf", "1e999", "abc", "", "9" * 400, "1\n2")),
        *(("day", cell, None) for cell in ("2023-02-29", "0000-01-01", "294247-01-10", "soon")),
        *(("shop", cell, cell) for cell in ('5" disk', '"', "a,b", "x'); --", "é🙂", "," * 21_000 + "x")),
        *(("shop", cell, None) for cell in ("NA", " ", b"caf\xe9")),
        ("amount", "1e6", 1e6),
        ("amount", " 7 ", 7),
        ("shop", NOTE, NOTE.strip()),
        ("size", "2.0", "2"),
        ("size", "big ", "big"),
    ],
)
AS_TYPES = (
    {
        "who": pa.decimal128(20, 1),
        "shop": pa.float64(),
        "size": pa.float32(),
        "amount": pa.float64(),
        "day": pa.timestamp("us"),
    },
    {"shop": 1.0, "size": 2.0, "amount": 5.0, "day": datetime.datetime(2024, 1, 31, 9, 30)},
    [
        *(("amount", cell, None) for cell in (math.nan, math.inf, -math.inf, 1e300, None)),
        *(("shop", cell, None) for cell in (math.nan, None)),
        *(("day", cell, None) for cell in (FAR, -FAR, None)),
        ("amount", 1e-320, 0),
        ("amount", -0.0, 0),
        ("amount", 1e25, 1e25),
        ("shop", 2.5, "2.5"),
        ("size", 0.1, "0.1"),
        ("day", datetime.datetime(2029, 12, 31, 23, 59), 2029),
    ],
)
POSTGRES_TYPES = {"string": "TEXT", "double": "FLOAT8", "float": "FLOAT4", "timestamp[us]": "TIMESTAMP"}
_numbers = itertools.count()


def arrow(rows, types):
    def column(name, kind):
        cells = [row[name] for row in rows]
        if kind == pa.string():
            return pa.array(cells, pa.binary()).view(kind)
        return pa.array(cells, kind)

    return pa.table({name: column(name, kind) for name, kind in types.items()})


def plain(cell):
    """What a store that cannot hold the cell gets instead."""
    return None if isinstance(cell, bytes) or cell in (FAR, -FAR) else cell


def in_csv(rows, types, path, request):
    path = path.with_suffix(".csv")
    with path.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        writer = csv.writer(file)
        writer.writerow(types)
        for row in rows:
            cells = {**row, "shop": "1" if row["shop"] == 1.0 else row["shop"], "who": int(row["who"])}
            writer.writerow(
                cell.decode(errors="surrogateescape") if isinstance(cell, bytes) else cell
                for cell in map(cells.get, types)
            )
    return path


def in_excel(rows, types, path, request):
    book = openpyxl.Workbook()
    book.active.append(list(types))
    for row in rows:
        cells = (plain(row[name]) for name in types)
        book.active.append([str(c) if isinstance(c, float) and not math.isfinite(c) else c for c in cells])
    book.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


def in_zip(rows, types, path, request):
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        archive.write(in_csv(rows, types, path, request), "table.csv")
    return path.with_suffix(".zip")


def in_ods(rows, types, path, request):
    cells = ([plain(row[name]) for name in types] for row in rows)
    return write_ods([list(types), *cells], path.with_suffix(".ods"))


def in_program(suffix):
    """SAS, SPSS or Stata. Their own odd cells are in test_formats.py."""

    def store(rows, types, path, request):
        frame = pl.DataFrame(arrow([{name: plain(row[name]) for name in types} for row in rows], types))
        frame = frame.with_columns(pl.col(pl.Decimal).cast(pl.Float64))
        frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
        if suffix == "dta" and types["shop"] == pa.string():
            pytest.skip("Stata stores text this long as strL, which is refused.")
        if suffix == "dta":
            frame = frame.with_columns(pl.col("amount").replace([math.inf, -math.inf], None))
        WRITERS[suffix](frame, path.with_suffix(f".{suffix}"))
        return path.with_suffix(f".{suffix}")

    store.__name__ = f"in_{suffix}"
    return store


def in_parquet(rows, types, path, request):
    pq.write_table(arrow(rows, types), path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


def in_folder(rows, types, path, request):
    """Each person's rows lie in two parts, and a failed job has left a copy of them all."""
    for name, some in {"a": rows[::2], "b": rows[1::2], "_temporary/0/a": rows, ".a": rows}.items():
        file = path / f"{name}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(arrow(some, types), file)
    return path


def in_frame(rows, types, path, request):
    return arrow(rows, types)


def in_postgres(rows, types, path, request):
    import psycopg

    url = request.getfixturevalue("postgres_url")
    layout = ", ".join(f'"{name}" {POSTGRES_TYPES.get(str(kind), "NUMERIC")}' for name, kind in types.items())
    far = {FAR: "infinity", -FAR: "4000-01-01 BC"}
    with psycopg.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {path.name} ({layout})")
        with cursor.copy(f"COPY {path.name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row([far.get(row[name], plain(row[name])) for name in types])
    return PostgresTable(url, path.name)


def in_spark(rows, types, path, request):
    request.getfixturevalue("spark")
    return SparkTable(MASTER, str(in_folder(rows, types, path, request)))


def in_spark_csv(rows, types, path, request):
    return SparkTable(MASTER, str(in_csv(rows, types, path, request)))


@pytest.fixture(
    params=[
        in_csv,
        in_zip,
        in_excel,
        in_ods,
        *map(in_program, ("sav", "dta", "xpt")),
        in_parquet,
        in_folder,
        in_frame,
        in_postgres,
        in_spark_csv,
        pytest.param(in_spark, marks=pytest.mark.slow),
    ],
    ids=lambda store: store.__name__.removeprefix("in_"),
)
def store(request, tmp_path):
    return lambda rows, types: request.param(
        rows, {"tag": pa.string()} | types, tmp_path / f"table{next(_numbers)}", request
    )


def shares(source, sql=SQL, schema=SCHEMA):
    """The exact totals of each group. A person adds to one group: 1 to a count, up to 100 to a sum."""
    plan, bounding = priced(sql, schema).mechanism.parts[0].plan, Bounding(clamp_totals=True)
    measures = choose_measures(plan, bounding)
    with aggregating(source, plan, bounding, measures, None, Salt("0", True)) as read:
        found = read()
    totals = [[total / getattr(each, "fineness", 1) for (total,) in found.totals[each]] for each in measures]
    return dict(zip(found.keys, zip(*totals, strict=True), strict=True))


def keys(number, types):
    """One person's key, in the spellings that a decimal column allows."""
    if types["who"] == pa.string():
        return [str(number)] * 3
    return [Decimal(number), Decimal(f"{number}.0"), Decimal(number)]


@pytest.mark.parametrize(("types", "ordinary", "cases"), [AS_TEXT, AS_TYPES], ids=["text", "typed"])
def test_each_person_adds_their_own_share_and_no_more(store, types, ordinary, cases):
    def people(first):
        return [{**ordinary, "tag": "others", "who": keys(n, types)[0]} for n in range(first, first + 10)]

    def share(tag, read, count=1, rows=3):
        amount = read["amount"]
        totals = (
            count,
            count * min(rows * (amount or 0), 100),
            count * (amount is not None and amount < 1000),
        )
        return {(tag, read["shop"], read["size"], read["day"]): totals}

    usual = ORDINARY | ({"shop": "1"} if ordinary["shop"] == 1.0 else {})
    rows, expected = people(100), share("others", usual, 20, 1)
    for number, (column, cell, read) in enumerate(cases):
        rows += [{**ordinary, "tag": f"t{number}", "who": who, column: cell} for who in keys(number, types)]
        expected |= share(f"t{number}", usual | {column: read})
    assert shares(store(rows + people(200), types)) == expected


COUNTED = "SELECT COUNT(*), SUM(amount) FROM data"


def test_one_infinity_does_not_change_how_a_folders_nan_are_read(tmp_path):
    sql = "SELECT COUNT(amount), COUNT_IF(amount > 1) FROM data"
    for last in (math.nan, math.inf):
        amounts = [5.0] * 40 + [math.nan] * 10 + [last]
        pl.DataFrame({"who": range(51), "amount": amounts}).write_parquet(tmp_path / "part.parquet")
        assert shares(tmp_path, sql) == {(): (40, 40)}


def test_each_part_of_a_folder_keeps_its_own_types(tmp_path):
    parts = [
        {"who": [1, 2], "amount": [1, 2]},
        {"who": [2.0, 3.0], "amount": [2.0, 4.4]},
        {"amount": ["8", "x"], "who": ["4", "5"]},
        {"who": [6]},
        {"who": [7], "amount": [[1]]},
    ]
    for number, part in enumerate(parts):
        pl.DataFrame(part).write_parquet(tmp_path / f"{number}.parquet")
    (tmp_path / "notes.txt").write_text("not a part")
    assert shares(tmp_path, COUNTED) == {(): (7, 17)}


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_a_partition_is_read_as_text_whatever_the_others(tmp_path, request, engine):
    for who, name in enumerate(["01", "2", "__HIVE_DEFAULT_PARTITION__"]):
        (tmp_path / f"shop={name}").mkdir()
        pl.DataFrame({"who": [who]}).write_parquet(tmp_path / f"shop={name}" / "part-0")
    if engine == "spark":
        request.getfixturevalue("spark")
    source = SparkTable(MASTER, str(tmp_path)) if engine == "spark" else tmp_path
    assert shares(source, "SELECT shop, COUNT(*) FROM data GROUP BY 1") == dict.fromkeys(
        [("01",), ("2",), (None,)], (1,)
    )


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_far_timestamp_in_milliseconds_is_missing_on_spark(tmp_path, spark, zone):
    days = pa.array([0, FAR, -FAR, 1_706_693_400_000], pa.timestamp("ms", zone))
    pq.write_table(pa.table({"who": range(4), "day": days}), tmp_path / "part-0.parquet")
    sql = "SELECT YEAR(day), COUNT(*) FROM data GROUP BY 1"
    expected = {(1970,): (1,), (None,): (2,), (2024,): (1,)}
    assert shares(SparkTable(MASTER, str(tmp_path)), sql) == shares(tmp_path, sql) == expected


@pytest.mark.parametrize(
    "kind",
    [
        *(pa.timestamp(unit, zone) for unit in ("ms", "us", "ns") for zone in (None, "Asia/Tokyo")),
        *(pa.date32(), pa.time32("ms"), pa.time64("us"), pa.time64("ns"), pa.duration("ms")),
        *(pa.decimal128(5, 2), pa.decimal128(38, 0), pa.decimal256(60, 2), pa.float16(), pa.uint64()),
    ],
    ids=str,
)
def test_no_bits_in_a_stored_cell_raise_or_change_another(tmp_path, kind):
    width = kind.bit_width // 8
    edges = [bytes(width), b"\xff" * width, b"\xff" * (width - 1) + b"\x7f", bytes(width - 1) + b"\x80"]
    cells = b"".join(edges) + np.random.default_rng(0).bytes(20 * width)
    column = pa.Array.from_buffers(kind, 24, [None, pa.py_buffer(cells)])
    names, found = ["shop", "amount", "day"], []
    for some in (column[:1], column):
        pq.write_table(pa.table(dict.fromkeys(names, some)), tmp_path / "part.parquet")
        found.append(read_private(tmp_path, SCHEMA, names))
    assert (found[1].height, found[1].row(0)) == (24, found[0].row(0))


@pytest.mark.slow
def test_spark_cuts_a_line_as_a_file_is_cut(spark, tmp_path):
    pieces = [b'"', b'""', b",", b",", b"\r", b"\xff", b"a", b"7", b" ", "é".encode()]
    random = np.random.default_rng(0)
    junk = [b"".join(pieces[at] for at in random.integers(len(pieces), size=n % 8)) for n in range(400)]
    junk += [b"a" + b"," * 30_000, b'"' + b'a""' * 20_000 + b'",7']
    path = tmp_path / "table.csv"
    lines = [b"\xef\xbb\xbfwho,shop,amount", *(b"%d,%b" % each for each in enumerate(junk)), b",,", b""]
    path.write_bytes(b"\r\n".join(lines))
    sql, schema = (
        "SELECT shop, COUNT(*), SUM(amount) FROM data GROUP BY 1",
        SCHEMA | {"file": {"multiline": False}},
    )
    assert shares(SparkTable(MASTER, str(path)), sql, schema) == shares(path, sql, schema)
