"""The other tables that a release's SQL joins: their keys in a plan, their files, and what `check` needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from leakspan.core.errors import InputError
from leakspan.core.stored import read_stored, write_stored
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.manifest import table_hash
from leakspan.dossier.parts import ReleasePlan
from leakspan.statistics.fitting import require_paired
from leakspan.statistics.others import load_others
from leakspan.statistics.plan import Query
from leakspan.tables.private import check_private
from leakspan.tables.schema import Schema
from leakspan.training.storage import schema_facts

JOIN_KEYS = frozenset(("lookup", "also", "also_schema"))

_SCHEMAS, _KIND, _FORMAT = "also-schemas.json", "joined schemas", 1


class JoiningPart(ReleasePlan):
    """Each key maps a table's name in the SQL to a file."""

    lookup: dict[str, str] | None = None
    also: dict[str, str] | None = None
    also_schema: dict[str, str] | None = None

    @property
    def stored_format(self) -> int:
        return 2 if self.lookup or self.also else 1

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Format 1 has none of these keys."""
        return {key: value for key, value in dump(self).items() if value or key not in JOIN_KEYS}


@dataclass(frozen=True)
class JoinedFiles:
    """`public` has the arguments `lookup` and `also_schema`, and `hashes` the state of each of `also`."""

    public: Mapping[str, Any]
    also: Mapping[str, Path]
    hashes: Mapping[str, str]

    @property
    def facts(self) -> list[object]:
        """For the request id, which mixes them with the edition's secret name: a changed table pays anew."""
        schemas = {name: schema_facts(schema) for name, schema in self.public["also_schema"].items()}
        return [dict(sorted(self.hashes.items())), dict(sorted(schemas.items()))] if self.also else []

    def reads(self, queries: Iterable[Query]) -> list[tuple[Path, Schema, list[str]]]:
        """Each of `also` with the columns that are read, for the fit check."""
        tables = (pair for query in queries for pair in query.tables.items())
        reads = [(self.also[name], *read) for name, read in tables if name in self.also]
        for read in reads:
            check_private(*read)
        return reads

    def require_unchanged(self) -> None:
        for name, file in self.also.items():
            if table_hash(file) != self.hashes[name]:
                raise InputError(
                    f"{file} changed during the run. Run the plan on a copy that stays as it is."
                )

    def keep(self, evidence: Path) -> None:
        """Store what is public, from which `check` prices the SQL again."""
        for name, frame in self.public["lookup"].items():
            frame.write_parquet(_lookup_file(evidence, name))
        if self.also:
            schemas = {name: schema_facts(schema) for name, schema in self.public["also_schema"].items()}
            write_stored(evidence / _SCHEMAS, _KIND, _FORMAT, {"schemas": schemas}, force=True)


def joined_files(wanted: JoiningPart, context: RunContext) -> JoinedFiles:
    require_paired(wanted.also, wanted.also_schema)
    lookup, also, schemas = (
        {name: context.file(f"{key}.{name}", file) for name, file in (getattr(wanted, key) or {}).items()}
        for key in ("lookup", "also", "also_schema")
    )
    others = load_others(lookup, schemas)
    public = {
        "lookup": {name: each.frame for name, each in others.lookups.items()},
        "also_schema": others.schemas,
    }
    also = {name.lower(): file for name, file in also.items()}
    return JoinedFiles(public, also, {name: table_hash(file) for name, file in also.items()})


def kept_public(wanted: JoiningPart, evidence: Path) -> dict[str, Any]:
    """`JoinedFiles.public`, from a dossier."""
    names = [name for name in wanted.lookup or () if name.isidentifier()]
    schemas = read_stored(evidence / _SCHEMAS, _KIND, _FORMAT)["schemas"] if wanted.also else {}
    return {
        "lookup": {name: _lookup_file(evidence, name) for name in names},
        "also_schema": {name: dict(facts) for name, facts in schemas.items()},
    }


def _lookup_file(evidence: Path, name: str) -> Path:
    return evidence / f"lookup-{name.lower()}.parquet"
