"""The pictures of an audit."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from leakspan.audit.bounds import balanced_limits
from leakspan.audit.games.results import AuditResult, CanaryAudit
from leakspan.core.arrays import Floats
from leakspan.core.guarantee import Adjacency
from leakspan.report import plots
from leakspan.report.document import Plot, Speak
from leakspan.report.views.models.accounting import draw_trade_offs
from leakspan.report.views.models.audit_method import canary_name
from leakspan.report.words import adjacency_name, down, joined, say, up

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CEILINGS = (
    ("group", say("group privacy", "confidentialité de groupe"), plots.MUTED, "--"),
    ("substitute", adjacency_name(Adjacency.SUBSTITUTE), plots.SUBSTITUTE, "-"),
    ("add_remove", adjacency_name(Adjacency.ADD_REMOVE), plots.ADD_REMOVE, "-"),
)
_MARKERS = "osD^vPX*"
_THRESHOLDS = 400
_BINS = 40
_HISTOGRAMS_PER_ROW = 3


def audit_plots(result: AuditResult) -> list[Plot]:
    epsilons = say(
        "Lines are proved ceilings; marks are the curve bounds that attacks reached.",
        "Les lignes sont les plafonds prouvés ; les marques, les bornes par la courbe qu'ont atteintes les "
        "attaques.",
    )
    if result.strongest.earlier_bounds:
        earlier = say(
            "Each earlier mark is a bound by itself, on the model as it stood then; verdicts use only the "
            "last.",
            "Chaque marque intermédiaire est une borne à elle seule, sur le modèle d'alors ; les verdicts "
            "n'utilisent que la dernière.",
        )
        epsilons = joined(epsilons, earlier)
    curves = say(
        "How often each attack errs (thin lines), against the least that each guarantee allows (thick "
        "lines). Chance alone can take a thin line under a curve.",
        "Les erreurs de chaque attaque (traits fins), face au minimum qu'autorise chaque garantie (traits "
        "épais). Le hasard seul peut faire passer un trait fin sous une courbe.",
    )
    if result.one_run:
        chance = say(
            "The canaries of one model are not independent trials, so beating a curve takes a very wide gap.",
            "Les canaris d'un même modèle ne sont pas des essais indépendants : battre une courbe demande "
            "un très grand écart.",
        )
    else:
        chance = say(
            "The marks allow for chance: a curve is beaten when a mark lies under it.",
            "Les marques tiennent compte du hasard : une courbe est battue quand une marque se trouve "
            "dessous.",
        )
    histograms = say(
        "The attacker's scores on each side of the game. The less they overlap, the more the model reveals.",
        "Les scores de l'attaquant de chaque côté du jeu. Moins ils se recouvrent, plus le modèle en révèle.",
    )
    rows = -(-len(result.audits) // _HISTOGRAMS_PER_ROW)
    return [
        Plot(partial(_draw_epsilons, result), epsilons, height=3.9),
        Plot(partial(_draw_curves, result), joined(curves, chance), height=3.9),
        Plot(partial(_draw_histograms, result), histograms, height=0.6 + 1.9 * rows),
    ]


def _style(position: int) -> dict[str, Any]:
    return {"color": plots.SERIES[position % len(plots.SERIES)], "marker": _MARKERS[position]}


def _draw_epsilons(result: AuditResult, figure: "Figure", speak: Speak) -> None:
    axes, last = figure.subplots(), result.recipe.steps
    ceilings = {**result.earlier_epsilons, last: result.accounting.epsilon}
    for field, name, colour, line in _CEILINGS:
        values = [getattr(epsilons, field) for epsilons in ceilings.values()]
        label = speak(say("{name}: {value}", "{name} : {value}", name=name, value=up(values[-1])))
        axes.plot(
            [0, *ceilings],
            [0, *values],
            color=colour,
            label=label,
            linestyle=line,
        )
    for position, audit in enumerate(result.audits):
        floors = {**audit.earlier_bounds, last: audit.verdict.curve_bound}
        name, value = canary_name(audit.canary), down(floors[last])
        label = speak(say("{name} canary: {value}", "canari {name} : {value}", name=name, value=value))
        axes.plot(list(floors), list(floors.values()), ":", label=label, clip_on=False, **_style(position))
    axes.set(xlabel=speak(say("Training steps", "Étapes d'entraînement")), ylabel="ε", xlim=(0, last * 1.02))
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside right upper")


def _draw_curves(result: AuditResult, figure: "Figure", speak: Speak) -> None:
    left, right = figure.subplots(1, 2)
    for axes in (left, right):
        draw_trade_offs(axes, speak, result.accounting)
        for position, audit in enumerate(result.audits):
            style, label = _style(position), speak(canary_name(audit.canary))
            axes.plot(*_error_rates(audit), color=style["color"], linewidth=0.7)
            axes.plot(*_marks(audit, result.one_run), linestyle="", markersize=3.5, label=label, **style)
    # The blind guess is drawn as a straight line, which it is not on a logarithmic axis.
    right.lines[0].remove()
    most = max(len(audit.side0) for audit in result.audits)
    right.set(xscale="log", xlim=(min(0.1, max(1e-6, 1 / max(most, 1))), 1), ylabel="")
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=4)


def _marks(audit: CanaryAudit, one_run: bool) -> tuple[Floats, Floats]:
    """Upper confidence limits on the error rates. A one-run audit has none: its trials are dependent."""
    if one_run:
        return np.empty(0), np.empty(0)
    limits = balanced_limits(audit.side0, audit.side1, alpha=audit.alpha)
    return limits.false_alarms, limits.misses


def _error_rates(audit: CanaryAudit) -> tuple[Floats, Floats]:
    low, high = np.sort(audit.side0), np.sort(audit.side1)
    if not (len(low) and len(high)):
        return np.empty(0), np.empty(0)
    thresholds = low[-np.unique(np.geomspace(1, len(low), _THRESHOLDS).astype(int))]
    false_alarms = 1 - np.searchsorted(low, thresholds, side="right") / len(low)
    misses = np.searchsorted(high, thresholds, side="right") / len(high)
    return np.append(false_alarms, 1), np.append(misses, 0)


def _draw_histograms(result: AuditResult, figure: "Figure", speak: Speak) -> None:
    if result.game is Adjacency.SUBSTITUTE:
        sides = (say("one version of the record", "une version du dossier"), say("the other", "l'autre"))
    else:
        sides = (say("without the record", "sans le dossier"), say("with it", "avec lui"))
    columns = min(len(result.audits), _HISTOGRAMS_PER_ROW)
    rows = -(-len(result.audits) // columns)
    for position, audit in enumerate(result.audits):
        axes = figure.add_subplot(rows, columns, position + 1)
        _histogram(axes, audit, [speak(side) for side in sides])
        axes.set(title=speak(canary_name(audit.canary)), xlabel="score", yticks=[])
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)


def _histogram(axes: "Axes", audit: CanaryAudit, labels: list[str]) -> None:
    edges = np.histogram_bin_edges(np.concatenate([audit.side0, audit.side1]), _BINS)
    for scores, label, colour in zip(
        (audit.side0, audit.side1), labels, (plots.MUTED, plots.ATTACK), strict=True
    ):
        axes.stairs(np.histogram(scores, edges)[0], edges, fill=True, alpha=0.55, color=colour, label=label)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
