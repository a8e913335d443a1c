"""The pictures of membership and attribute inference."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from leakspan.accounting.curves import trade_off
from leakspan.audit.inference.rates import roc
from leakspan.audit.inference.results import Measurement, MembershipAttack, Setting
from leakspan.core.guarantee import Adjacency
from leakspan.report import plots
from leakspan.report.document import Speak
from leakspan.report.words import Words, percent, say, up

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

_POINTS = 400
# Under this many false positives, a curve is mostly luck.
_RELIABLE_ERRORS = 10


def draw_rocs(
    figure: "Figure", speak: Speak, curves: Sequence[tuple[Words, str, MembershipAttack]], setting: Setting
) -> None:
    """Each curve comes with its name and colour. It starts at one false positive among its non-members."""
    axes = figure.subplots()
    least = 10 ** np.floor(-np.log10(max(len(attack.non_member_scores) for *_, attack in curves)))
    axes.plot([least, 1], [least, 1], ":", color=plots.MUTED, label=speak(say("blind guess", "hasard")))
    if setting.accounting is not None:
        alarms = np.geomspace(least, 1, _POINTS)
        ceiling = 1 - trade_off(setting.accounting.schedule, Adjacency.ADD_REMOVE)(alarms)
        name = say(
            "private model's ceiling\n(add/remove, ε = {epsilon})",
            "plafond du modèle confidentiel\n(ajout/retrait, ε = {epsilon})",
            epsilon=up(setting.accounting.epsilon.add_remove),
        )
        axes.plot(alarms, ceiling, color=plots.ADD_REMOVE, linewidth=2, label=speak(name))
        axes.fill_between(alarms, ceiling, 1, color=plots.ADD_REMOVE, alpha=0.07, linewidth=0)
    for label, colour, attack in curves:
        false, true = roc(attack.member_scores, attack.non_member_scores)
        one = 1 / len(attack.non_member_scores)
        uncertain = np.geomspace(one, _RELIABLE_ERRORS * one, _POINTS)
        reliable = np.geomspace(_RELIABLE_ERRORS * one, 1, _POINTS)
        axes.plot(uncertain, np.interp(uncertain, false, true), color=colour, linewidth=1, alpha=0.3)
        axes.plot(reliable, np.interp(reliable, false, true), color=colour, linewidth=1.5, label=speak(label))
    axes.set(
        xscale="log",
        yscale="log",
        xlim=(least, 1),
        ylim=(least, 1.05),
        xlabel=speak(say("Non-members wrongly named", "Non-membres désignés à tort")),
        ylabel=speak(say("Members found", "Membres retrouvés")),
    )
    for axis in (axes.xaxis, axes.yaxis):
        _in_percent(axis, speak)
    figure.legend(loc="outside right center")


def draw_accuracies(figure: "Figure", speak: Speak, bars: Sequence[tuple[Words, str, Measurement]]) -> None:
    axes = figure.subplots()
    for place, (_, colour, share) in enumerate(bars):
        reach = [[share.value - share.low], [share.high - share.value]]
        axes.barh(place, share.value, xerr=reach, color=colour, height=0.6, capsize=3)
    axes.set_yticks(range(len(bars)), [speak(name) for name, *_ in bars])
    axes.set(xlim=(0, 1.02), xlabel=speak(say("Secrets guessed right", "Secrets correctement devinés")))
    axes.invert_yaxis()
    axes.grid(visible=False, axis="y")
    _in_percent(axes.xaxis, speak)


def _in_percent(axis: "Axis", speak: Speak) -> None:
    axis.set_major_formatter(lambda value, _: speak(percent(float(value))))
