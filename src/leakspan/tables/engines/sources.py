"""Tables that lie in a database or on a cluster. A file or a frame needs no wrapper."""

from dataclasses import dataclass
from pathlib import Path

from leakspan.core.errors import InputError

TEXT_FILES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")


@dataclass(frozen=True, repr=False)
class PostgresTable:
    """A `table` or view, as "name" or "schema.name", in the database at a postgresql:// `url`."""

    url: str
    table: str

    def __post_init__(self) -> None:
        if not self.url.startswith(("postgresql://", "postgres://")):
            raise InputError("The URL of a PostgreSQL database starts with postgresql://.")

    def __repr__(self) -> str:
        # The URL may hold a password.
        return f"PostgresTable(table={self.table!r})"


@dataclass(frozen=True)
class SparkTable:
    """Parquet or CSV at a `path` that every worker of the Spark `master` can read."""

    master: str
    path: str

    @property
    def is_text(self) -> bool:
        return self.path.rstrip("/").lower().endswith(TEXT_FILES)


def is_spark_frame(source: object) -> bool:
    return any(kind.__module__.startswith("pyspark.sql.") for kind in type(source).__mro__)


def is_parquet(source: object) -> bool:
    """Whether `source` is the path of a Parquet file, or of a folder of them."""
    if not isinstance(source, str | Path):
        return False
    return Path(source).suffix.lower() in {".parquet", ".pq"} or Path(source).is_dir()


def is_remote(source: object) -> bool:
    """Whether `source` is for PostgreSQL or Spark."""
    return isinstance(source, PostgresTable | SparkTable) or is_spark_frame(source)
