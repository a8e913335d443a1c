"""A query's rows as a table and as error bars."""

import functools
import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import TYPE_CHECKING

from leakspan.report.document import Block, Grid, Paragraph, Plot, Speak
from leakspan.report.plots import CEILING
from leakspan.report.words import Words, count, flag, given, joined, say
from leakspan.statistics.bulletins.notes import TOO_NOISY, Note
from leakspan.statistics.estimates import Estimate
from leakspan.statistics.finishing import Cell
from leakspan.statistics.marks import MARK, too_noisy
from leakspan.statistics.plan import Heading
from leakspan.statistics.results import QueryResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS_SHOWN = 500
_MOST_ROWS_DRAWN = 40
_MOST_PLOTS = 8
_LONGEST_LABEL = 32
_WIDE = Context(prec=400)


def note_words(note: Note) -> Words:
    values = {name: value if isinstance(value, str) else given(value) for name, value in note.values.items()}
    return say(note.en, note.fr, **values)


def rows_blocks(
    headings: Sequence[Heading], rows: Sequence[Mapping[str, Cell]], most: int = _MOST_ROWS_SHOWN
) -> list[Block]:
    if not rows:
        return [Paragraph(say("No group is left to show.", "Il ne reste aucun groupe à afficher."))]
    shown, keys = rows[:most], [each for each in headings if not each.is_figure]
    names = [each.name for each in headings if each.is_figure]
    interval = say("interval", "intervalle")
    header: list[Words] = [
        *(each.name for each in keys),
        *(label for name in names for label in (name, interval)),
    ]
    columns = [[_label(key, row) for row in shown] for key in keys]
    for name in names:
        figures = [
            _figure_words(cell) if isinstance(cell := row[name], Estimate) else ("–", "–") for row in shown
        ]
        columns += [value for value, _ in figures], [ends for _, ends in figures]
    blocks: list[Block] = [Grid(header, list(zip(*columns, strict=True)), labels=len(keys))]
    if any(too_noisy(figure) for name in names for figure in _estimates(shown, name)):
        blocks.append(Paragraph(note_words(TOO_NOISY)))
    if any(row[name] is None for row in shown for name in names):
        blank = say(
            "A dash stands for a figure that is null, or whose divisor cannot be told from 0.",
            "Un tiret remplace un chiffre nul au sens de SQL, ou dont le diviseur ne se distingue pas de 0.",
        )
        blocks.append(Paragraph(blank))
    if len(shown) < len(rows):
        cut = say(
            "These are the first {shown} of {rows} rows.",
            "Ce sont les {shown} premières lignes sur {rows}.",
            shown=count(len(shown)),
            rows=count(len(rows)),
        )
        rest = say(
            "{out} and {json} give them all.",
            "{out} et {json} les donnent toutes.",
            out=flag("out"),
            json=flag("json"),
        )
        blocks.append(Paragraph(joined(cut, rest)))
    return blocks


def error_bar_plots(result: QueryResult) -> list[Plot]:
    drawn = [name for name in result.figures if _estimates(result.rows[:_MOST_ROWS_DRAWN], name)]
    return [_error_bars(result, name) for name in drawn[:_MOST_PLOTS]]


def _estimates(rows: Sequence[Mapping[str, Cell]], name: str) -> list[Estimate]:
    return [cell for row in rows if isinstance(cell := row[name], Estimate)]


def _label(key: Heading, row: Mapping[str, Cell]) -> Words:
    cell = row[key.name]
    return say("(all)", "(ensemble)") if cell is None and key.null_is_total else _key_words(cell)


def _key_words(key: Cell) -> Words:
    if key is None:
        return say("(missing)", "(manquant)")
    if isinstance(key, bool):
        return say("true", "vrai") if key else say("false", "faux")
    # Whole keys are often years or codes, which take no thousands mark.
    return given(key) if isinstance(key, float) else str(key)


def _figure_words(figure: Estimate) -> tuple[Words, Words]:
    """Round to two significant digits of the interval's width, keeping units. Its ends round outwards."""
    width = figure.high - figure.low
    places = max(0, 1 - math.floor(math.log10(width))) if width else None
    if isinstance(figure.low, int) and isinstance(figure.high, int) and width > 1:
        places = 0

    def rounded(number: float, rounding: str) -> Words:
        if places is None or isinstance(number, int):
            return given(number)
        return given(float(Decimal(str(number)).quantize(Decimal(1).scaleb(-places), rounding, _WIDE)))

    low, high = rounded(figure.low, ROUND_FLOOR), rounded(figure.high, ROUND_CEILING)
    value = joined(*[MARK] * too_noisy(figure), rounded(figure.value, ROUND_HALF_EVEN))
    return value, say("{low} to {high}", "{low} à {high}", low=low, high=high)


def _error_bars(result: QueryResult, name: str) -> Plot:
    rows = [row for row in result.rows[:_MOST_ROWS_DRAWN] if row[name] is not None]
    keys = [each for each in result.preview.mechanism.query.headings if not each.is_figure]
    everyone = say("all rows", "toutes les lignes")
    labels = [
        joined(*(_label(key, row) for key in keys), separator=", ") if result.keys else everyone
        for row in rows
    ]
    caption = say("{name}, with its 95 % interval.", "{name}, avec son intervalle à 95 %.", name=name)
    if len(result.rows) > _MOST_ROWS_DRAWN:
        part = say(
            "The first {rows} rows are drawn.",
            "Les {rows} premières lignes sont tracées.",
            rows=count(_MOST_ROWS_DRAWN),
        )
        caption = joined(caption, part)
    draw = functools.partial(_draw, name, labels, _estimates(rows, name))
    return Plot(draw, caption, height=0.9 + 0.24 * len(rows))


def _draw(
    name: str, labels: Sequence[Words], figures: Sequence[Estimate], figure: "Figure", speak: Speak
) -> None:
    axes, places = figure.add_subplot(), range(len(figures))
    values = [float(each.value) for each in figures]
    reach = [
        [float(each.value - each.low) for each in figures],
        [float(each.high - each.value) for each in figures],
    ]
    axes.errorbar(values, places, xerr=reach, fmt="o", color=CEILING, markersize=4, capsize=3, linewidth=1.2)
    axes.set_yticks(places, [_shortened(speak(label)) for label in labels])
    axes.set_ylim(len(figures) - 0.5, -0.5)
    axes.set_xlabel(_shortened(name))
    axes.locator_params(axis="x", nbins=5)


def _shortened(label: str) -> str:
    plain = "".join(char if char.isprintable() else " " for char in label)
    return plain if len(plain) <= _LONGEST_LABEL else f"{plain[: _LONGEST_LABEL - 1]}…"
