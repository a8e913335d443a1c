"""Delimited text cut into records and cells, so that a broken line stays one broken row.

A record is a line, or several lines that together are one well-formed RFC 4180 record of the table's width.
Such a record starts and ends on an *odd* line, one with an odd number of quotes, and has none between. Two
odd lines in a row are *linked* if they would make a record, and linked lines form a *chain*. A chain is cut
into pairs. If its length is odd, one line stays alone, as the one with a stray quote.

Say that each row was written as a well-formed record, or as one line that, if odd, is *full*: it has all the
table's separators, as from a program that quotes nothing. Then the rows are read as they were written if

1. no line has a stray quote, whatever the cells hold: each chain is then whole records, end to end; or
2. `first_doubtful_line` finds nothing: the true cut leaves only full lines alone, and no other cut does; or
3. no cell holds a line break, and `multiline=False` says so.

No reader can do without a condition: two stray quotes with 500 rows between them are, byte for byte, one
person's note. So the check in 2 runs before a charge, unless the schema states `multiline`.
"""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from leakspan.tables.cells import BLANKS

_QUOTED = '"(?:[^"]|"")*"'
_MOST_HEADER_LINES = 200


@dataclass(frozen=True)
class _Chain:
    """The positions of odd lines, each linked to the next, and whether each is full."""

    lines: list[int]
    full: list[bool]

    def spans(self) -> list[tuple[int, int]]:
        """The first and last line of each record.

        If one line must stay alone, it is a full one if possible: the one that leaves the fewest lines inside
        records.
        """
        paired = list(self.lines)
        if len(paired) % 2:
            # Leaving the next candidate alone instead joins the gap before it, and frees the one after.
            moves = (2 * paired[at - 1] - paired[at - 2] - paired[at] for at in range(2, len(paired), 2))
            hidden = dict(zip(range(0, len(paired), 2), itertools.accumulate(moves, initial=0), strict=True))
            strays = [at for at in hidden if self.full[at]]
            del paired[min(strays, key=hidden.__getitem__, default=-1)]
        return list(zip(paired[::2], paired[1::2], strict=True))

    def is_certain(self) -> bool:
        """Whether just one cut leaves only full lines alone. Those stand at even and odd places in turn."""
        evens = [at for at in range(0, len(self.full), 2) if self.full[at]]
        if len(self.full) % 2:
            return len(evens) == 1
        return not evens or not any(self.full[evens[0] + 1 :: 2])


def decoded(blocks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Text, with U+FFFD for bytes that the encoding lacks."""
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    for block in blocks:
        yield decoder.decode(block)
    yield decoder.decode(b"", final=True)


def line_batches(texts: Iterable[str], line_end: str = "\n") -> Iterator[pl.Series]:
    """The lines of a text that comes in pieces. The CR of a CRLF is dropped."""
    unfinished: list[str] = []
    for text in texts:
        finished, end, rest = text.rpartition(line_end)
        if end:
            whole = "".join([*unfinished, finished])
            lines = pl.Series([whole]).str.split(line_end)[0]
            yield lines.str.strip_suffix("\r") if "\r" in whole else lines
            unfinished = []
        unfinished.append(rest)
    if last := "".join(unfinished):
        yield pl.Series([last])


def record_batches(lines: Iterable[pl.Series], separator: str, width: int | None) -> Iterator[pl.Series]:
    """Lines joined where a quoted cell spans them. A `width` of None accepts a record of any width.

    The further lines of a joined record become null, so that positions still count lines.
    """
    for batch, chains in _chained_batches(lines, separator, width):
        spans = [span for chain in chains for span in chain.spans()]
        if not spans:
            yield batch
            continue
        records = batch.to_list()
        for first, last in spans:
            records[first : last + 1] = ["\n".join(records[first : last + 1]), *[None] * (last - first)]
        yield pl.Series(records, dtype=pl.String)


def first_doubtful_line(lines: Iterable[pl.Series], separator: str, width: int) -> int | None:
    """The position of the first line whose quote leaves in doubt where rows end."""
    passed = 0
    for batch, chains in _chained_batches(lines, separator, width):
        for chain in chains:
            if not chain.is_certain():
                return passed + chain.lines[0]
        passed += len(batch)
    return None


def are_well_formed_lines(text: str, separator: str) -> bool:
    mark = _escaped(separator)
    cell = f'(?:"(?:[^"\\r\\n]|"")*"|[^"{mark}\\r\\n]*)'
    return pl.Series([text]).str.contains(f"^{cell}(?:(?:{mark}|\\r?\\n){cell})*$").all()


def has_quotes(text: pl.Series) -> bool:
    return text.str.contains('"', literal=True).any()


def split(records: pl.Series, separator: str) -> pl.Series:
    """Each record as a list of cells, for `unquoted`. A quote that encloses no whole cell is plain text."""
    if not has_quotes(records):
        return records.str.split(separator)
    mark = _escaped(separator)
    simple = f'(?:"[^"{mark}]*"|[^"{mark}]*)'
    if records.str.contains(f"^{simple}(?:{mark}{simple})*$").all():
        return records.str.replace_all('"', "", literal=True).str.split(separator)
    cells = (records + separator).str.extract_all(f"(?:{_padded(separator)}|[^{mark}]*){mark}")
    return cells.list.eval(pl.element().str.strip_suffix(separator))


def unquoted(cells: pl.Series) -> pl.Series:
    if not has_quotes(cells):
        return cells
    bare = cells.str.strip_chars(" ")
    inside = bare.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    return inside.zip_with(bare.str.contains(f"^{_QUOTED}$"), cells)


def cells_of(record: str, separator: str) -> list[str]:
    return list(unquoted(split(pl.Series([record]), separator)[0]))


def is_blank(records: pl.Series, separator: str) -> pl.Series:
    return (records.str.strip_chars_start(BLANKS + separator + '"') == "").fill_null(True)


def overflows(cells: pl.Series, width: int) -> pl.Series:
    """Which rows have something in a cell past the last column."""
    longer = cells.list.len() > width
    if not longer.any():
        return longer
    return cells.list.slice(width).list.join("").str.strip_chars(BLANKS + '"') != ""


def _escaped(separator: str) -> str:
    return f"\\x{ord(separator):02x}"


def _padded(separator: str) -> str:
    return _QUOTED if separator == " " else f" *{_QUOTED} *"


def _has_odd_quotes(lines: pl.Series) -> pl.Series:
    return lines.str.count_matches('"', literal=True) % 2 == 1


def _chained_batches(
    lines: Iterable[pl.Series], separator: str, width: int | None
) -> Iterator[tuple[pl.Series, list[_Chain]]]:
    """The lines with their chains, in batches that end where no chain can go on."""
    held: list[pl.Series] = []
    for batch in lines:
        if held and not _has_odd_quotes(batch).any():
            held.append(batch)
            continue
        pending = pl.concat([*held, batch])
        chains, is_open = _chains(pending, separator, width)
        end = chains.pop().lines[0] if is_open else len(pending)
        held = [pending[end:]] if is_open else []
        yield pending[:end], chains
    if held:
        pending = pl.concat(held)
        yield pending, _chains(pending, separator, width)[0]


def _chains(lines: pl.Series, separator: str, width: int | None) -> tuple[list[_Chain], bool]:
    """The chains, and whether a later line could be linked to the last."""
    odd = _has_odd_quotes(lines).arg_true().to_list()
    if not odd:
        return [], False
    mark, ends = _escaped(separator), lines.gather(odd)
    cell = f'(?:{_padded(separator)}|[^"{mark}\\n]*)'
    opens = ends.str.contains(f'^(?:{cell}{mark})* *"(?:[^"]|"")*$').to_list()
    texts: list[str] = lines.to_list()
    spans = [span for span, is_open in zip(itertools.pairwise(odd), opens, strict=False) if is_open]
    candidates = pl.Series(["\n".join(texts[first : last + 1]) for first, last in spans], dtype=pl.String)
    whole = candidates.str.contains(f"^{cell}(?:{mark}{cell})*$")
    full = [False] * len(odd)
    if width is not None:
        cells = split(candidates, separator)
        whole &= (cells.list.len() >= width) & ~overflows(cells, width)
        full = (ends.str.count_matches(separator, literal=True) >= width - 1).to_list()
    linked = {last for (_, last), is_whole in zip(spans, whole, strict=True) if is_whole}
    starts = [at for at, line in enumerate(odd) if line not in linked]
    return [_Chain(odd[a:b], full[a:b]) for a, b in itertools.pairwise([*starts, len(odd)])], opens[-1]


def first_line_end(text: str) -> str:
    found = re.search(r"\r*\n|\r", text)
    return "\n" if found is None else found.group()[-2:]


def header_lines(lines: pl.Series, separator: str) -> int:
    """How many of the first lines the header takes: a spreadsheet's heading may hold line breaks."""
    start = lines.head(_MOST_HEADER_LINES)
    records = pl.concat(record_batches([start], separator, None))
    later = records.slice(1).is_not_null().arg_true()
    return int(later[0]) + 1 if len(later) else len(start)


def columns_at(rows: pl.Series, positions: Iterable[int]) -> list[pl.Series]:
    """The cells at each position; null where a row is too short."""
    picked = (pl.first().list.get(at, null_on_oob=True).alias(str(at)) for at in positions)
    return rows.to_frame().select(picked).get_columns()
