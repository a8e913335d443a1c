"""How much of a printed sheet a block takes, so that a page can be filled without running over.

A page may not hide what overflows, so its text is fitted before it is written. Lengths are in points, and are
those of the print rules in `templates/page.css`. Text is measured in DejaVu Sans, the widest of the usual
system fonts, and in the longer of the two languages.
"""

import bisect
import math
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from leakspan.report.document import Block, Callout, Facts, Form, GaugeRow, Gauges, Paragraph
from leakspan.report.words import Language, Words, spoken

# Inside its margins, A4 is the narrower sheet and US Letter the shorter. A little is kept for rounding.
_WIDTH, _HEIGHT = 510, 698
_HEADING, _GAP, _CALLOUT, _RULE, _BAR, _CELL_PADDING, _FORM = 20, 5, 7, 0.75, 9.75, 4.5, 104
# In ems, for what DejaVu lacks, such as Chinese and emoji.
_UNKNOWN_WIDTH = 1.3
_UNITS_PER_EM = 1000
_WORD = r"[^ \t\r\n]+"


class Box(NamedTuple):
    """A place for text: its width, and the size, line height and weight of its font."""

    width: float
    size: float = 8
    line: float = 10.5
    bold: bool = False


TITLE = Box(_WIDTH, 14, 17, bold=True)
FACT = Box(430)
NAME, LABEL = Box(100, 7.6, 9.75, bold=True), Box(100, 7.6, 9.75)
_CAPTION, _TERMS = NAME._replace(width=234), LABEL._replace(width=234)
_REMARK, _VERDICT = LABEL._replace(width=92), NAME._replace(width=60)
_PARAGRAPH, _NOTE, _REFERENCE = Box(_WIDTH), Box(_WIDTH - 15), Box(_WIDTH - 18)


def room_left(title: Words, blocks: Iterable[Block]) -> float:
    """What is left of a sheet that has this title, a heading of one line, and these blocks."""
    return _HEIGHT - _text_height(title, TITLE) - _HEADING - sum(map(height, blocks))


def height(block: Block | GaugeRow) -> float:
    match block:
        case Paragraph():
            return _GAP + _text_height(block.words, _PARAGRAPH)
        case Callout():
            return _CALLOUT + _text_height(block.words, _NOTE)
        case Facts():
            return _GAP + sum(_text_height(value, FACT) for _, value in block.pairs)
        case Gauges():
            return _GAP + LABEL.line + _CELL_PADDING + _RULE + sum(map(height, block.rows))
        case GaugeRow():
            cells = (
                _text_height(block.name, NAME) + sum(_text_height(each, LABEL) for each in block.labels),
                _BAR + _text_height(block.gauge.caption, _CAPTION) + _text_height(block.terms, _TERMS),
                _text_height(block.remark, _REMARK),
                sum(_text_height(each.words, _VERDICT) for each in block.verdicts),
            )
            return max(cells) + _CELL_PADDING + _RULE
        case Form():
            return _FORM + _text_height(block.reference, _REFERENCE)
    raise TypeError(f"A sheet holds no {type(block).__name__}.")


@lru_cache(maxsize=4096)
def clipped(text: str, box: Box, lines: int = 1) -> str:
    """The user's text, cut short with an ellipsis if it would take more than so many lines."""
    # No letter is narrower than a fifth of the font's size, unless it takes no room at all.
    most = int(5 * lines * box.width / box.size)
    text = " ".join(re.findall(_WORD, text))
    if len(text) <= most and _lines(text, box) <= lines:
        return text
    too_long = bisect.bisect(
        range(min(len(text), most)), lines, key=lambda end: _lines(f"{text[:end]}…", box)
    )
    return f"{text[: too_long - 1].rstrip()}…"


def _text_height(words: Words, box: Box) -> float:
    return box.line * max(_lines(spoken(words, language), box) for language in Language)


def _lines(text: str, box: Box) -> int:
    """Break at spaces, and inside a word only if it is longer than a line, as a browser does."""
    lines, used, room = 0, math.inf, box.width / box.size
    space = _word_width(" ", box.bold)
    for word in re.findall(_WORD, text):
        width = _word_width(word, box.bold)
        if used + space + width <= room:
            used += space + width
            continue
        lines, used = lines + 1, 0
        for letter in word:
            advance = _advance(letter, box.bold)
            lines, used = (lines + 1, advance) if used + advance > room else (lines, used + advance)
    return lines


@lru_cache(maxsize=4096)
def _word_width(word: str, bold: bool) -> float:
    return sum(_advance(letter, bold) for letter in word)


@cache
def _advance(letter: str, bold: bool) -> float:
    """A letter's width, in ems."""
    font = _font(bold)
    if not font.get_char_index(ord(letter)):
        return _UNKNOWN_WIDTH
    return float(font.load_char(ord(letter)).linearHoriAdvance) / 2**16 / _UNITS_PER_EM


@cache
def _font(bold: bool) -> Any:
    import matplotlib
    from matplotlib.ft2font import FT2Font

    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    font = FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", name)))
    font.set_size(_UNITS_PER_EM, 72)
    return font
