"""A section as terminal text."""

import unicodedata
from collections.abc import Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from leakspan.report.document import (
    Block,
    Bullets,
    Callout,
    Code,
    Facts,
    Gauge,
    Grid,
    Paragraph,
    Section,
    Tone,
)
from leakspan.report.words import Language, Words, spoken

_WIDEST_PROSE = 110
_WIDTH_IN_A_PIPE = 160
_TONES = {Tone.GOOD: "green", Tone.NOTE: "cyan", Tone.WARNING: "yellow", Tone.BAD: "bold red"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that data cannot send terminal commands."""
    return "".join(
        ascii(char)[1:-1] if char != "\n" and unicodedata.category(char) in {"Cc", "Cs"} else char
        for char in text
    )


def print_section(section: Section, language: Language = Language.EN) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_PIPE
    for position, part in enumerate(_parts(section, language)):
        if position:
            console.print()
        if isinstance(part, Table):
            console.print(part)
        else:
            code = isinstance(part, Text) and bool(part.no_wrap)
            console.print(part, width=min(console.width, _WIDEST_PROSE), soft_wrap=code)


def _parts(block: Block, language: Language) -> Iterator[RenderableType]:
    def text(words: Words, style: str = "") -> Text:
        return Text(printable(spoken(words, language)), style)

    match block:
        case Section(detail=False):
            yield text(block.title, "bold underline")
            for inner in block.blocks:
                yield from _parts(inner, language)
        case Paragraph():
            yield text(block.words)
        case Gauge():
            yield text(block.caption)
        case Callout():
            yield text(block.words, _TONES[block.tone])
        case Bullets():
            yield _pairs([(Text("•"), text(item)) for item in block.items], gap=1)
        case Facts():
            yield _pairs([(text(name, "bold"), text(value)) for name, value in block.pairs], gap=2)
        case Grid():
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for position, name in enumerate(block.header):
                table.add_column(
                    text(name), justify="left" if position < block.labels else "right", overflow="fold"
                )
            for row in block.rows:
                table.add_row(*map(text, row))
            yield table
        case Code():
            styles = _DIFF_STYLES if block.diff else {}
            lines = [text(line, styles.get(line[:1], "")) for line in block.source.expandtabs().splitlines()]
            yield Text("\n", no_wrap=True).join(lines)


def _pairs(rows: list[tuple[Text, Text]], gap: int) -> Table:
    table = Table.grid(padding=(0, gap))
    table.add_column(overflow="fold")
    table.add_column(overflow="fold", max_width=_WIDEST_PROSE - 10)
    for row in rows:
        table.add_row(*row)
    return table
