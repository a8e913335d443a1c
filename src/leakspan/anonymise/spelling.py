"""How the cells of a release are spelt, and why its measures hold for the file that is written.

k, l and t are measured on values: 250.0 and 250.00 are one number. A reader of the file sees spellings.

- A quasi-identifier has one spelling for each value, so no class of the file is part of a measured class.
  The file's classes are measured ones or unions of them, and a union keeps k, l and t.
- A sensitive column is kept as typed. No spelling stands for two values, so a class shows at least the
  diversity that was measured. Telling spellings apart can only raise t, so that is measured again.
"""

from dataclasses import replace

import polars as pl

from leakspan.anonymise.distributions import distributions
from leakspan.anonymise.measures import measure
from leakspan.anonymise.models import TOLERANCE, Distance, Requirements
from leakspan.anonymise.roles import Roles
from leakspan.anonymise.tally import Flags, Tally
from leakspan.core.errors import InputError, PrivacyError
from leakspan.tables.cells import CURRENCY, as_text, nulled
from leakspan.tables.table import Table


def as_typed(table: Table, roles: Roles, required: Requirements) -> dict[str, pl.Series]:
    """The text of the columns that leave unchanged, but for those that need one spelling for each value.

    These are a person's key and, under t, sensitive words and dates, whose spellings surely mean the same.
    """
    under_t = () if required.t is None else roles.sensitive
    uniform = {roles.person, *(name for name in under_t if not table.frame[name].dtype.is_numeric())}
    found = {name: table.spelt(name) for name in (*roles.sensitive, *roles.keep)}
    return {
        name: text
        for name, text in found.items()
        if text is not None and not (name in uniform and has_variants(table.frame[name], text))
    }


def has_variants(values: pl.Series, text: pl.Series) -> bool:
    """Whether some value is spelt in two ways."""
    return _pairs(values, text, values.is_not_null()) > values.drop_nulls().n_unique()


def unchanged(values: pl.Series, text: pl.Series, *, sensitive: bool) -> pl.Series:
    """A column for a format that has types: its values, or its text if they would say less.

    Such formats read no text as missing. So a missing sensitive cell is null, or it would count as a value.
    """
    shown = nulled(text, values.is_null()) if sensitive else text
    if values.dtype == pl.String or has_variants(values, text):
        return shown
    return shown if values.dtype.is_numeric() and _says_more(text.filter(values.is_not_null())) else values


def check_cells(measured: pl.DataFrame, written: pl.DataFrame, roles: Roles) -> None:
    """Refuse cells that would split a measured class, or merge two sensitive values."""
    for name in (*roles.qi, *roles.sensitive):
        values, cells = measured[name], written[name]
        if (values.dtype == pl.String or values.dtype.is_integer()) and cells.equals(
            values, check_dtypes=True
        ):
            continue
        text = as_text(cells)
        if name in roles.qi:
            is_faithful = _pairs(values, text) == values.n_unique()
        else:
            known = values.is_not_null()
            is_faithful = _pairs(values, text, known) == text.filter(known).drop_nulls().n_unique()
        if not is_faithful:
            raise PrivacyError(
                f"The cells of {name!r} would not be written as they were measured, so nothing was written. "
                "Try another format, and please report this."
            )


def check_closeness(
    name: str, original: Tally, kept: Flags, labels: pl.DataFrame, required: Requirements
) -> None:
    """Hold the column `name` to t for a reader who tells its spellings apart, as ICD-9 does 250.0 and 250.00.

    `original` has the spellings in that column, and `labels` the quasi-identifiers of its `kept` rows.
    The other distances are between values, and put two spellings of one at no distance.
    """
    if required.t is None or required.t_distance is not Distance.EQUAL:
        return
    original = replace(original, sensitive=(name,))
    frame = original.frame.filter(kept).with_columns(labels.select(original.qi))
    references = distributions(original, Distance.EQUAL, {}, count_missing=False)
    t = measure(replace(original, frame=frame, counts=original.counts[kept]), references).sensitive[name].t
    if t > required.t + TOLERANCE:
        raise InputError(
            f"{name!r} spells one value in several ways, as in 250.0 and 250.00. Told apart, they give a t "
            f"of {t:.6g}, above {required.t:g}, so nothing was written. If they mean different things, give "
            'the column type = "text" in a schema; if not, spell them alike.'
        )


def _pairs(values: pl.Series, text: pl.Series, among: pl.Series | None = None) -> int:
    both = pl.DataFrame({"value": values, "text": text})
    return (both if among is None else both.filter(among)).unique().height


def _says_more(numbers: pl.Series) -> bool:
    """Whether the text holds more than its numbers do.

    That is a unit, or final zeros that no fixed number of decimals explains: 250.10 beside 401.9 is a code.
    """
    if numbers.str.contains(f"%|{CURRENCY}").any():
        return True
    decimals = numbers.str.extract(r"^[0-9]*[.,]([0-9]+)$").drop_nulls()
    return decimals.str.len_bytes().n_unique() > 1 and decimals.str.contains("^[0-9]0$").any()
