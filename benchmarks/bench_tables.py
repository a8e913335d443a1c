"""Reading a clean CSV file of a million loan applicants, beside readers that are told or check nothing."""

import tempfile
import tomllib
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks.harness import cpu_seconds, print_table
from leakspan.dossier.demo_data import population, schema_text
from leakspan.tables import ReadOptions, load_schema, read_private, read_table, write_table

PEOPLE, COPIES = 100_000, 10


def main() -> None:
    schema = load_schema(tomllib.loads(schema_text()))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "applicants.csv")
        write_table(pl.concat([population(PEOPLE).applicants] * COPIES), path)
        seconds = {
            "pandas.read_csv": cpu_seconds(lambda: pd.read_csv(path, parse_dates=["birth_date"])),
            "polars.read_csv": cpu_seconds(lambda: pl.read_csv(path, try_parse_dates=True)),
            "read_table": cpu_seconds(lambda: read_table(path)),
            "read_table, encoding stated": cpu_seconds(
                lambda: read_table(path, ReadOptions(encoding="utf-8"))
            ),
            "read_private": cpu_seconds(lambda: read_private(path, schema, list(schema.columns))),
        }
    print_table(
        ["Reader, 1,000,000 rows of 14 columns", "CPU seconds", "Ratio to pandas"],
        [[reader, taken, taken / seconds["pandas.read_csv"]] for reader, taken in seconds.items()],
    )


if __name__ == "__main__":
    main()
