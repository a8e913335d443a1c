"""The private tables of a release, checked before its charge."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.statistics.plan import Query
from leakspan.statistics.relations import TABLE
from leakspan.tables.detection.fit import check_fit, readable_twice
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.engines.opening import EngineSource


def require_paired(also: Mapping[str, Any] | None, also_schema: Mapping[str, Any] | None) -> None:
    tables, schemas = ({name.lower() for name in each or {}} for each in (also, also_schema))
    if unpaired := sorted(tables ^ schemas):
        raise InputError(
            f"The private table {unpaired[0]} needs both {option('also')} and {option('also_schema')}."
        )


def fitted(
    table: EngineSource,
    also: Mapping[str, EngineSource] | None,
    queries: Sequence[Query],
    options: ReadOptions | None,
    *,
    fit_check: bool,
    no_person: bool,
) -> tuple[EngineSource, dict[str, EngineSource]]:
    """`table` and `also`, in a form that can be read again. Each that the queries read gets the fit check."""
    sources = {name.lower(): readable_twice(source) for name, source in (also or {}).items()}
    sources[TABLE] = readable_twice(table)
    schemas, columns = {}, defaultdict[str, list[str]](list)
    for query in queries:
        for name, (schema, read) in query.tables.items():
            schemas[name] = schema
            columns[name] += read
    for name, schema in schemas.items():
        if name not in sources:
            raise InputError(f"The query reads {name}. Give that table with {option('also')}.")
        if fit_check and name == TABLE:
            check_fit(sources[name], schema, columns[name], options, no_person=no_person)
        elif fit_check:
            try:
                check_fit(sources[name], schema, columns[name])
            except InputError as error:
                raise InputError(f"In the table {name}: {error.template}") from None
    return sources.pop(TABLE), sources
