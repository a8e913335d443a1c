"""Pictures of a scorecard's points, and of any model's calibration. They hold noisy figures only."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from leakspan.report import plots
from leakspan.report.document import Plot, Speak
from leakspan.report.words import Words, about, say
from leakspan.training.reliability import Band
from leakspan.training.scorecard.axes import Ranges
from leakspan.training.scorecard.points import Term

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS_A_PLOT = 9
_PANELS_A_ROW = 3
_PANEL_INCHES = 1.9
_MOST_TICKS = 3
_MOST_CATEGORIES = 10
_LONGEST_LABEL = 14
_LONGEST_TITLE = 24


def points_plot(terms: Sequence[Term], classes: Sequence[str], reach: float, caption: Words) -> Plot:
    """One panel a column, each running from −`reach` to `reach` points."""
    rows = math.ceil(len(terms) / _PANELS_A_ROW)
    return Plot(partial(_draw_points, terms, classes, reach), caption, _PANEL_INCHES * rows + 0.2)


def calibration_plot(bands: Sequence[Band], classes: Sequence[str]) -> Plot:
    caption = say(
        "Each dot is a group of the people trained on. On the diagonal, the probabilities are right. The "
        "shares were counted with noise, which the guarantee covers; bars are 95 % intervals. The model was "
        "corrected with these same counts, so check it on new rows too.",
        "Chaque point est un groupe de personnes de l'entraînement. Sur la diagonale, les probabilités sont "
        "justes. Les parts ont été comptées avec du bruit, que la garantie couvre ; les barres sont des "
        "intervalles à 95 %. Le modèle a été corrigé d'après ces mêmes comptages : vérifiez-le aussi sur de "
        "nouvelles lignes.",
    )
    return Plot(partial(_draw_calibration, bands, classes), caption)


def _draw_points(
    terms: Sequence[Term], classes: Sequence[str], reach: float, figure: "Figure", speak: Speak
) -> None:
    rows = math.ceil(len(terms) / _PANELS_A_ROW)
    for place, term in enumerate(terms):
        axes = figure.add_subplot(rows, _PANELS_A_ROW, place + 1)
        axes.set_title(_shortened(term.name, _LONGEST_TITLE))
        axes.tick_params(labelsize=7.5)
        (axis,) = term.axes
        if isinstance(axis, Ranges):
            _draw_ranges(axes, axis, term, reach, speak)
        else:
            _draw_groups(axes, term, reach, speak)
    if len(classes) > 2:
        from matplotlib.patches import Patch

        keys = [
            Patch(color=colour, label=f" {_shortened(name, _LONGEST_LABEL)}")
            for name, colour in zip(classes, plots.SERIES, strict=False)
        ]
        figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))


def _draw_ranges(axes: "Axes", axis: Ranges, term: Term, reach: float, speak: Speak) -> None:
    """Each bin is as wide as its share of the people."""
    edges = np.concatenate([[0], np.cumsum(term.shares[:-1])])
    for points, colour in zip(term.points.T, _colours(term), strict=False):
        axes.stairs(points[:-1], edges, baseline=None, color=colour, linewidth=1.6)
        if term.people[-1]:
            axes.plot([edges[-1] + 0.1], points[-1:], "x", color=colour)
    ticks: dict[float, str] = {}
    for at, cut, end in zip(edges[1:-1], axis.cuts, axis.ends, strict=True):
        if not ticks or at - max(ticks) > (1.3 if axis.is_date else 0.9) / _MOST_TICKS:
            ticks[at] = end if axis.is_date else speak(about(cut))
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.axhline(0, color=plots.MUTED, linewidth=0.8)
    axes.set_ylim(-reach, reach)


def _draw_groups(axes: "Axes", term: Term, reach: float, speak: Speak) -> None:
    """The commonest values, in the order of their points."""
    names = [*term.axes[0].names[:-1], speak(say("(other)", "(autre)"))]
    common = np.argsort(-term.people, kind="stable")[: min(_MOST_CATEGORIES, np.count_nonzero(term.people))]
    shown = common[np.argsort(term.points[common, -1], kind="stable")]
    colours = _colours(term)
    for place, (points, colour) in enumerate(zip(term.points[shown].T, colours, strict=False)):
        offset = 0.7 * ((place + 0.5) / len(colours) - 0.5)
        axes.barh(np.arange(len(shown)) + offset, points, 0.7 / len(colours), color=colour)
    axes.set_yticks(range(len(shown)), [_shortened(names[at], _LONGEST_LABEL) for at in shown])
    axes.axvline(0, color=plots.MUTED, linewidth=0.8)
    axes.set_xlim(-reach, reach)


def _draw_calibration(bands: Sequence[Band], classes: Sequence[str], figure: "Figure", speak: Speak) -> None:
    axes = figure.add_subplot()
    axes.plot([0, 1], [0, 1], color=plots.MUTED, linestyle="--", linewidth=1)
    labels = sorted({band.label for band in bands})
    for label, colour in zip(labels, plots.SERIES if len(classes) > 2 else [plots.AFTER], strict=False):
        own = [(band.predicted, band.observed, band.margin) for band in bands if band.label == label]
        # Matplotlib leaves out of a legend a label that starts with an underscore.
        name = f" {_shortened(classes[label], _LONGEST_TITLE)}"
        predicted, observed, margins = np.transpose(own)
        axes.errorbar(predicted, observed, margins, fmt="o", markersize=4, color=colour, label=name)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_xlabel(speak(say("Predicted probability", "Probabilité prédite")))
    axes.set_ylabel(speak(say("Observed share", "Part observée")))
    axes.legend(loc="upper left")


def _colours(term: Term) -> Sequence[str]:
    outputs = term.points.shape[1]
    return [plots.AFTER] if outputs == 1 else plots.SERIES[:outputs]


def _shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
