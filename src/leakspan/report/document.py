"""A report as a tree of values, which the terminal and the HTML page both render."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeAlias

from leakspan.report.words import Words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JSON_FORMAT = 1

Speak: TypeAlias = Callable[[Words], str]


class Tone(StrEnum):
    """GOOD is for what was proved or checked. "Not refuted" and "unknown" are never GOOD."""

    GOOD = "good"
    NOTE = "note"
    WARNING = "warning"
    BAD = "bad"


@dataclass(frozen=True)
class Paragraph:
    words: Words
    lead: bool = False


@dataclass(frozen=True)
class Callout:
    words: Words
    tone: Tone = Tone.NOTE


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Words]


@dataclass(frozen=True)
class Facts:
    """Pairs of a name and its value."""

    pairs: Sequence[tuple[Words, Words]]


@dataclass(frozen=True)
class Grid:
    """A table. Its first `labels` columns hold text; the others hold numbers, aligned right."""

    header: Sequence[Words]
    rows: Sequence[Sequence[Words]]
    labels: int = 1


@dataclass(frozen=True)
class Code:
    source: str
    diff: bool = False


@dataclass(frozen=True)
class Plot:
    """A picture, on the page only. `draw` gets an empty figure and a function that translates labels."""

    draw: Callable[["Figure", Speak], None]
    caption: Words
    height: float = 3.6


@dataclass(frozen=True)
class Gauge:
    """A bar with a lower and an upper bound, each a fraction of its length. The caption gives the figures.

    It is hatched past its ceiling if that is `conditional`, and throughout if it has none. `limit` is a mark.
    """

    floor: float
    ceiling: float | None
    caption: Words
    conditional: bool = False
    limit: float | None = None


@dataclass(frozen=True)
class GaugeRow:
    """Four cells: a `name` over its `labels`, a `gauge` over its `terms`, a `remark`, and the `verdicts`."""

    name: Words
    labels: Sequence[Words]
    gauge: Gauge
    terms: Words
    remark: Words
    verdicts: Sequence[Callout]
    is_total: bool = False


@dataclass(frozen=True)
class Gauges:
    """A table of bars on one scale, on the page only."""

    header: Sequence[Words]
    rows: Sequence[GaugeRow]


@dataclass(frozen=True)
class Form:
    """Room to write by hand, on the page only: boxes to tick, a line of `remarks`, and a row of `blanks`.

    The `reference` says what is being signed.
    """

    title: Words
    choices: Sequence[Words]
    remarks: Words
    blanks: Sequence[Words]
    reference: Words


@dataclass(frozen=True)
class Contents:
    """Links to the page's main sections. It is left out of print and of the terminal."""


@dataclass(frozen=True)
class Section:
    """A titled part. With `detail` it is shown in HTML only; with `sheet` it is a printed page of its own."""

    title: Words
    blocks: Sequence["Block"]
    detail: bool = False
    sheet: bool = False


Block: TypeAlias = (
    Paragraph | Callout | Bullets | Facts | Grid | Code | Plot | Gauge | Gauges | Form | Contents | Section
)


@dataclass(frozen=True)
class View:
    """A result as a `section` for people and `json` for scripts. `failed` makes its command exit with 1."""

    section: Section
    json: Mapping[str, Any]
    failed: bool = False
