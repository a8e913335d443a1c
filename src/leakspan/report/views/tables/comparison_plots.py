"""The pictures of `compare`."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from leakspan.audit.utility.comparison import ColumnComparison, Comparison
from leakspan.report import plots
from leakspan.report.document import Plot, Speak
from leakspan.report.words import percent, say

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ORIGINAL, RELEASE = say("Original", "Originale"), say("Release", "Diffusée")
MISSING = say("(missing)", "(manquant)")

_ACROSS = 2
_MOST_BARS = 12
_LONGEST_NAME = 22


def distribution_plot(result: Comparison, panels: int) -> Iterator[Plot]:
    """One panel for each of the released columns that changed most. A column of `*` has nothing to draw."""
    kept = [pair for pair in result.columns.items() if not math.isclose(pair[1].release[-1], 1)]
    shown = sorted(kept, key=lambda pair: -pair[1].error)[:panels]
    if not shown:
        return
    rows = math.ceil(len(shown) / _ACROSS)

    def draw(figure: "Figure", speak: Speak) -> None:
        for place, (name, column) in enumerate(shown, 1):
            _panel(figure.add_subplot(rows, _ACROSS, place), name, column, speak)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)

    caption = say(
        "The share of the rows with each value, from the column that changed most to the one that changed "
        "least. A long list shows its commonest values.",
        "La part des lignes pour chaque valeur, de la colonne la plus modifiée à la moins modifiée. Une "
        "longue liste montre ses valeurs les plus fréquentes.",
    )
    yield Plot(draw, caption, height=0.4 + 2.1 * rows)


def _panel(axes: "Axes", name: str, column: ColumnComparison, speak: Speak) -> None:
    names = [*column.bins, speak(MISSING), "*"]
    largest = np.maximum(column.original, column.release)
    shown = np.sort(np.argsort(-largest, kind="stable")[: min(_MOST_BARS, np.count_nonzero(largest))])
    places = np.arange(len(shown))
    for offset, title, colour, shares in (
        (-0.2, ORIGINAL, plots.BEFORE, column.original),
        (0.2, RELEASE, plots.AFTER, column.release),
    ):
        axes.barh(places + offset, np.take(shares, shown), 0.4, color=colour, label=speak(title))
    axes.set_yticks(places, [_short(names[place]) for place in shown], fontsize=7)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=3)
    axes.xaxis.set_major_formatter(lambda share, _: speak(percent(round(float(share), 6))))
    axes.tick_params(axis="x", labelsize=8)
    axes.grid(visible=False, axis="y")
    axes.set_title(_short(name))


def correlation_plot(result: Comparison) -> Plot:
    before, after = np.array([(pair.original, pair.release) for pair in result.pairs]).T

    def draw(figure: "Figure", speak: Speak) -> None:
        axes = figure.add_subplot()
        ends = [min(before.min(), after.min(), 0), max(before.max(), after.max(), 0.1)]
        axes.plot(ends, ends, color=plots.MUTED, linewidth=1)
        axes.plot(before, after, "o", color=plots.AFTER, markersize=4, alpha=0.6)
        axes.set(xlabel=speak(ORIGINAL), ylabel=speak(RELEASE))

    caption = say(
        "Each point is a pair of columns: Pearson's correlation for two numbers, and otherwise Cramér's V. "
        "On the line, the release keeps it.",
        "Chaque point est une paire de colonnes : corrélation de Pearson pour deux nombres, sinon V de "
        "Cramér. Sur la droite, la table diffusée la conserve.",
    )
    return Plot(draw, caption, height=3.2)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME + 1 else f"{name[:_LONGEST_NAME]}…"
