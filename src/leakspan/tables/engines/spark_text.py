"""Delimited text on Spark, one row per line, cut into cells as `records` cuts a line.

Spark's own CSV reader is not used: it ends a row at a carriage return inside a cell, and raises on a line
of many separators.
"""

from typing import Any

from leakspan.core.errors import InputError
from leakspan.core.options import option
from leakspan.tables import records
from leakspan.tables.cells import BLANKS, UNDECODABLE
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.names import column_names

_ENCODINGS = ("utf-8", "utf-8-sig", "ascii", "iso8859-1")
# Possessive, or a long cell would overflow Java's stack.
_QUOTED = '"(?:[^"]++|"")*+"'


def check_text_options(options: ReadOptions) -> None:
    if options.header is False or (options.header_row or 1) > 1:
        raise InputError("Spark needs the header on the first line of a file. Convert the file to Parquet.")
    if (options.encoding or "utf-8") not in _ENCODINGS:
        raise InputError(f"Spark reads UTF-8 or Latin-1, not {options.encoding}. Save the file as UTF-8.")


def multiline_refusal(cause: str) -> InputError:
    return InputError(
        f"Spark takes each line of a text file for a row, and {cause}: one person could count as many. "
        f"Convert the file to Parquet, or leave out {option('spark')}. If no cell can hold a line break, "
        "state `multiline = false` under [file] in the schema."
    )


def read_text(session: Any, path: str, separator: str, options: ReadOptions) -> Any:
    """Every column is text. Unless `multiline` is false, a file with an unclosed quote is refused."""
    from pyspark.sql import functions as sql

    stored = sql.col("value")
    is_latin = options.encoding == "iso8859-1"
    text = sql.decode(stored.cast("binary"), "ISO-8859-1") if is_latin else sql.make_valid_utf8(stored)
    lines = session.read.text(path, lineSep="\n").select(sql.regexp_replace(text, r"\r\z", "").alias("line"))
    line = sql.col("line")
    header = next((row.line for row in lines.head(1)), "")
    if "\r" in header:
        raise InputError(f"Spark needs lines that end in LF or CRLF. Save {path} again, or as Parquet.")
    if options.multiline is not False:
        is_odd = sql.regexp_count(line, sql.lit('"')) % 2 == 1
        if not lines.where(is_odd).isEmpty():
            raise multiline_refusal(f"a line of {path} leaves a quote open")
    names = column_names(records.cells_of(header, separator))

    mark = f"\\x{ord(separator):02x}"
    padded = _QUOTED if separator == " " else f" *+{_QUOTED} *+"
    pattern = sql.lit(f"({padded}|[^{mark}]*+){mark}")
    # Each file of a folder has the header.
    is_row = (line != header) & (sql.btrim(line, sql.lit(BLANKS + separator + '"')) != "")
    cut = sql.regexp_extract_all(sql.concat(line, sql.lit(separator)), pattern, 1)
    rows, cells = lines.where(is_row).select(cut.alias("cells")), sql.col("cells")
    beyond = sql.array_join(sql.slice(cells, len(names) + 1, sql.size(cells)), "")
    fits = sql.btrim(beyond, sql.lit(BLANKS + '"')) == ""

    def cell(position: int) -> Any:
        raw = sql.get(cells, position)
        bare = sql.trim(raw)
        inside = sql.replace(bare.substr(sql.lit(2), sql.length(bare) - 2), sql.lit('""'), sql.lit('"'))
        unquoted = sql.when(bare.rlike(rf"\A{_QUOTED}\z"), inside).otherwise(raw)
        return sql.when(fits & ~raw.contains(UNDECODABLE), unquoted)

    return rows.select(*map(cell, range(len(names)))).toDF(*names)
