"""Column names: made distinct, and looked up."""

import unicodedata
from collections.abc import Iterable, Sequence

from leakspan.core.errors import InputError, suggestion
from leakspan.tables import limits
from leakspan.tables.folding import by_folded, folded


def column_names(header: Sequence[str | None]) -> list[str]:
    """Distinct names: a blank one becomes `column_3` by its position, and a second `age` becomes `age_2`."""
    limits.COLUMNS.check(len(header), "Check the separator.")
    stated = [tidy_name(name or "") for name in header]
    reserved = set(stated)
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for position, written in enumerate(stated, 1):
        name = stem = written or f"column_{position}"
        while name in names or (name != written and name in reserved):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        names[name] = None
    return list(names)


def as_known(headings: Sequence[str], known: Iterable[str]) -> list[str]:
    """The headings, each spelt as in `known` if it differs only in case, accents, spaces or hyphens.

    An exact match wins. Headings, or known names, that could be taken for each other stay as they are.
    """
    names, present = set(known), set(headings)
    if names <= present:
        return list(headings)
    absent = by_folded((name, name) for name in names - present)
    spare = by_folded((heading, heading) for heading in present - names)
    return [
        absent.get(folded(heading), heading) if spare.get(folded(heading)) == heading else heading
        for heading in headings
    ]


def headings_of(wanted: Sequence[str], headings: Sequence[str], known: Iterable[str] = ()) -> dict[str, str]:
    """The heading under which the table holds each of `wanted`. `known` are the schema's other names."""
    found = dict(zip(as_known(headings, [*wanted, *known]), headings, strict=True))
    require_columns(wanted, list(found))
    return {name: found[name] for name in wanted}


def require_columns(wanted: Iterable[str], present: Sequence[str]) -> None:
    """Refuse the first of `wanted` that the table lacks, naming the nearest spelling."""
    known = set(present)
    for name in wanted:
        if name not in known:
            raise InputError(f"The table has no column {name!r}. {suggestion(name, present)}")


def tidy_name(name: str) -> str:
    """A name with single spaces and composed accents, and without the apostrophe that guards a formula."""
    name = " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())
    # Polars would take these names for patterns that select other columns.
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return name + "_"
    guards_a_formula = name.startswith("'") and name.lstrip("' ").startswith(tuple("=+-@"))
    return name[1:] if guards_a_formula else name
