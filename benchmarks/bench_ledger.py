"""What a ledger of 10,000 answered queries adds to one more, in CPU seconds, as the best of three."""

import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import polars as pl

from benchmarks.harness import cpu_seconds, print_table
from leakspan.ledger import Cost, create_ledger, verify_ledger
from leakspan.ledger.chain import Event, charge_record, digest_of, link_after, new_record
from leakspan.statistics import preview_query, query

ENTRIES = 10_000
SQL = "SELECT job, COUNT(*) AS n, AVG(age) AS age FROM data GROUP BY job"
JOBS = [f"job {index}" for index in range(12)]
SCHEMA = {"columns": {"job": {"values": JOBS}, "age": {"bounds": [18, 100], "step": 1}}}
TABLE = pl.DataFrame({"job": JOBS * 10, "age": [30, 40, 50] * 40})


def filled(path, entries, prices):
    """A ledger whose entries have so many different `prices`. They are written in one transaction."""
    head = create_ledger(path, epsilon=100, delta=1e-6, adjacency="add-remove").statement().head
    charge = preview_query(SQL, schema=SCHEMA, adjacency="add-remove", epsilon=0.001).charge
    with closing(sqlite3.connect(path)) as connection, connection:
        for index in range(entries):
            entry, epsilon = 2 * index + 1, Fraction(100_000 + index % prices, 10**8)
            priced = replace(charge, add_remove=Cost(epsilon), substitute=Cost(2 * epsilon))
            records = {
                Event.CHARGED: {"charge": charge_record(priced), "request_id": None},
                Event.ANSWERED: {"entry": entry, "sha256": digest_of(b"answer")},
            }
            for number, (event, fields) in enumerate(records.items(), entry):
                link = link_after(head, new_record(number, event, "analyst", fields))
                connection.execute("INSERT INTO leakspan_entries VALUES (?, ?, ?)", (number, *link))
                head = link.digest
            connection.execute("INSERT INTO leakspan_answers VALUES (?, ?)", (entry, b"answer"))
        connection.execute("UPDATE leakspan_ledger SET head = ?", (head,))
    return path


def main():
    cases = {
        "none": (0, 1),
        "10,000, at 20 prices": (ENTRIES, 20),
        "10,000, all different": (ENTRIES, ENTRIES),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for index, (name, sizes) in enumerate(cases.items()):
            path = filled(Path(folder, f"{index}.db"), *sizes)
            seconds = cpu_seconds(lambda at=path: query(TABLE, SQL, schema=SCHEMA, ledger=at, epsilon=0.001))
            verifying = cpu_seconds(lambda at=path: verify_ledger(at), repeats=1)
            rows.append([name, seconds, seconds - (rows[0][1] if rows else seconds), verifying])
    print_table(["Entries", "A query, CPU s", "Added by the ledger", "`budget verify`, CPU s"], rows)


if __name__ == "__main__":
    main()
