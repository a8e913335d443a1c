"""Two-way tables under one ε: their error beside separate queries, and the time that they take."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import cpu_seconds, data_folder, print_table
from leakspan.ledger import create_ledger
from leakspan.statistics import bulletin, query

KEYS = ("job", "marital", "education", "housing", "loan", "y")
EPSILON, DELTA = 2, 1e-6
RUNS, SEPARATE_RUNS = 20, 3
ROWS, TABLES = 1_000_000, 100
SIZES = (12, 3, 4, 2, 2, 2, 10, 5, 20, 7, 6, 8, 3, 12, 4)


def two_way(keys):
    pairs = itertools.combinations(keys, 2)
    return {f"{a} by {b}": f"SELECT {a}, {b}, COUNT(*) AS n FROM data GROUP BY {a}, {b}" for a, b in pairs}


def schema_of(frame):
    return {"columns": {cells.name: {"values": sorted(cells.unique())} for cells in frame}}


def charged(folder, table, statements, schema):
    """From the file to the workbook, with the fit check and a ledger."""
    with tempfile.TemporaryDirectory(dir=folder) as own:
        ledger = create_ledger(Path(own, "budget.db"), epsilon=EPSILON, delta=DELTA, adjacency="add-remove")
        asked = {"schema": schema, "ledger": ledger, "epsilon": EPSILON, "delta": DELTA}
        return bulletin(table, statements, out=Path(own, "tables.xlsx"), **asked)


def scored(frame, results):
    """The RMS error, the coverage, and the widest gap between two grand totals of a run."""
    errors, covered, gap = [], [], 0.0
    for tables in results:
        totals = [sum(row["n"].value for row in table.rows) for table in tables]
        gap = max(gap, max(totals) - min(totals))
        for table in tables:
            truth = {(a, b): n for a, b, n in frame.group_by(table.keys).len().rows()}
            for row in table.rows:
                true = truth.get(tuple(row[key] for key in table.keys), 0)
                errors.append(row["n"].value - true)
                covered.append(row["n"].low <= true <= row["n"].high)
    return float(np.sqrt(np.mean(np.square(errors)))), float(np.mean(covered)), round(gap, 6)


def bank(folder):
    path = data_folder() / "bank_marketing" / "bank-full.csv"
    frame, statements = pl.read_csv(path, separator=";", columns=KEYS), two_way(KEYS)
    schema = schema_of(frame) | {"file": {"separator": ";"}, "person": False}
    asked = {"schema": schema, "adjacency": "add-remove", "fit_check": False}
    together = [
        bulletin(frame, statements, epsilon=EPSILON, delta=DELTA, seed=seed, **asked).tables.values()
        for seed in range(RUNS)
    ]
    separate = [
        [
            query(frame, sql, epsilon=EPSILON / len(statements), seed=100 * seed + at, **asked)
            for at, sql in enumerate(statements.values())
        ]
        for seed in range(SEPARATE_RUNS)
    ]
    rows = [["One bulletin", *scored(frame, together)], ["15 queries", *scored(frame, separate)]]
    print_table(["bank-full, 15 tables", "RMS error", "Intervals cover", "Gap between totals"], rows)
    return ["bank-full, 15 tables", cpu_seconds(lambda: charged(folder, path, statements, schema), repeats=1)]


def large(folder):
    random, path = np.random.default_rng(0), Path(folder, "large.csv")
    frame = pl.DataFrame({f"c{at}": random.integers(size, size=ROWS) for at, size in enumerate(SIZES)})
    frame = frame.select(("v" + pl.col(name).cast(pl.String)).alias(name) for name in frame.columns)
    frame.write_csv(path)
    statements, schema = dict(itertools.islice(two_way(frame.columns).items(), TABLES)), schema_of(frame)
    return [
        "a million rows, 100 tables",
        cpu_seconds(lambda: charged(folder, path, statements, schema), repeats=1),
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(["From CSV to workbook", "CPU s"], [bank(folder), large(folder)])


if __name__ == "__main__":
    main()
