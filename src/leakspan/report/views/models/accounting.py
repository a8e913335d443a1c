"""What ε means, in plain words and as curves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from leakspan.accounting.accountant import Accounting
from leakspan.accounting.calibration import Calibration
from leakspan.accounting.curves import Leakage, leakage, trade_off
from leakspan.core.guarantee import Adjacency
from leakspan.report import plots
from leakspan.report.document import Block, Facts, Grid, Paragraph, Plot, Section, Speak, View
from leakspan.report.words import (
    Text,
    Words,
    adjacency_name,
    adjacency_question,
    count,
    given,
    percent_up,
    say,
    up,
    verdict,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ADJACENCY_COLOURS = {Adjacency.ADD_REMOVE: plots.ADD_REMOVE, Adjacency.SUBSTITUTE: plots.SUBSTITUTE}
_MOST_PHASES_LISTED = 20


def strength(epsilon: float) -> Text:
    if epsilon <= 1:
        return say("strong", "forte")
    if epsilon < 2:
        return say("fairly strong", "assez forte")
    if epsilon <= 5:
        return say("a practical compromise", "compromis pratique")
    if epsilon < 10:
        return say("fairly weak", "assez faible")
    return say("weak", "faible") if np.isfinite(epsilon) else say("none", "aucune")


def epsilon_blocks(accounting: Accounting) -> list[Block]:
    """ε under each adjacency and by group privacy, with what each protects."""
    rows = [
        [
            adjacency_name(adjacency),
            adjacency_question(adjacency),
            verdict(strength(accounting.epsilon.under(adjacency))),
            up(accounting.epsilon.under(adjacency), 4),
            percent_up(trade_off(accounting.schedule, adjacency).best_accuracy),
        ]
        for adjacency in Adjacency
    ]
    header: list[Words] = [
        say("Adjacency", "Adjacence"),
        say("Question kept from an attacker", "Question interdite à l'attaquant"),
        say("Protection", "Protection"),
        "ε",
        say("Best success rate", "Réussite maximale"),
    ]
    note = say(
        "Each ε is at δ = {delta}. Up to 1 is strong, 2 to 5 a practical compromise, 10 or more weak. The "
        "success rate is the most that any attacker can have between two equally likely answers; a coin "
        "gets 50 %. From the add/remove guarantee alone, group privacy gives only ε = {group} under "
        "substitution.",
        "Chaque ε vaut pour δ = {delta}. "
        "La protection est forte jusqu'à ε = 1, un compromis pratique de 2 à 5, faible à partir de 10. La "
        "réussite est le mieux que puisse faire un attaquant entre deux réponses équiprobables ; le hasard "
        "donne 50 %. À partir de la seule garantie d'ajout/retrait, la confidentialité de groupe ne donne "
        "que ε = {group} par substitution.",
        delta=given(accounting.delta),
        group=up(accounting.epsilon.group, 4),
    )
    return [Grid(header, rows, labels=3), Paragraph(note)]


def accounting_view(accounting: Accounting, at_epsilon: Sequence[float] = ()) -> View:
    lead = say(
        "This training hides whether a person was in the data at ε = {add_remove}, and what a known "
        "person's record says at ε = {substitute}. Smaller is safer. Most libraries report only the first.",
        "Cet entraînement masque la présence d'une personne dans les données avec ε = {add_remove}, et le "
        "contenu du dossier d'une personne connue avec ε = {substitute}. Plus ε est petit, plus la "
        "protection est forte. La plupart des bibliothèques n'indiquent que le premier chiffre.",
        add_remove=up(accounting.epsilon.add_remove, 4),
        substitute=up(accounting.epsilon.substitute, 4),
    )
    return _view(
        say("Privacy cost", "Coût en confidentialité"), [Paragraph(lead, lead=True)], accounting, at_epsilon
    )


def calibration_view(calibration: Calibration) -> View:
    lead = say(
        "Use a noise multiplier of {noise}: with it, this training stays within the target under "
        "{adjacency} adjacency.",
        "Utilisez un multiplicateur de bruit de {noise} : cet entraînement respecte alors la cible pour "
        "l'adjacence par {adjacency}.",
        noise=up(calibration.noise_multiplier, 5),
        adjacency=adjacency_name(calibration.adjacency),
    )
    title = say("Noise for a target ε", "Bruit pour un ε cible")
    view = _view(title, [Paragraph(lead, lead=True)], calibration.accounting, ())
    found = {"noise_multiplier": calibration.noise_multiplier, "adjacency": calibration.adjacency}
    return View(view.section, {**found, **view.json})


def _view(title: Text, opening: list[Block], accounting: Accounting, at_epsilon: Sequence[float]) -> View:
    curves = {adjacency: leakage(accounting.schedule, adjacency, at_epsilon) for adjacency in Adjacency}
    blocks = [*opening, *epsilon_blocks(accounting)]
    if at_epsilon:
        header: list[Words] = [
            "ε",
            *(say("δ, {name}", "δ, {name}", name=adjacency_name(each)) for each in curves),
        ]
        rows = [
            [given(epsilon), *(up(curve.delta_at[epsilon]) for curve in curves.values())]
            for epsilon in at_epsilon
        ]
        blocks.append(Grid(header, rows))
    caption = say(
        "Left: no attacker can get under these curves; the diagonal is a blind guess. Right: every point on "
        "a curve is an (ε, δ) that holds.",
        "À gauche : aucun attaquant ne peut passer sous ces courbes ; la diagonale correspond au hasard. "
        "À droite : chaque point d'une courbe est un couple (ε, δ) garanti.",
    )
    blocks += [
        Plot(lambda figure, speak: _draw_curves(figure, speak, accounting), caption),
        _schedule(accounting),
    ]
    return View(Section(title, blocks), _json(accounting, curves))


def _json(accounting: Accounting, curves: dict[Adjacency, Leakage]) -> dict[str, Any]:
    named = {adjacency.name.lower(): curve for adjacency, curve in curves.items()}
    return {
        "epsilon": accounting.epsilon,
        "delta": accounting.delta,
        "unit": "sampled record",
        "schedule": accounting.schedule,
        "best_accuracy": {name: curve.best_accuracy for name, curve in named.items()},
        "trade_off": {name: curve.trade_off for name, curve in named.items()},
        "delta_at": {name: curve.delta_at for name, curve in named.items()},
    }


def _schedule(accounting: Accounting) -> Section:
    header = [
        say("Sampling rate", "Taux d'échantillonnage"),
        say("Noise multiplier", "Multiplicateur de bruit"),
        say("Steps", "Étapes"),
    ]
    rows = [[given(s.sampling_rate), given(s.noise_multiplier), count(s.count)] for s in accounting.schedule]
    assumed = say(
        "Each record joins each step independently (Poisson sampling), and the steps were fixed beforehand. "
        "The unit protected is whatever is sampled and clipped: a person, or a row.",
        "Chaque enregistrement entre dans chaque étape indépendamment (échantillonnage de Poisson), et les "
        "étapes ont été fixées à l'avance. L'unité protégée est celle qui est tirée et écrêtée : une "
        "personne ou une ligne.",
    )
    listed: Block = Grid(header, rows, labels=0)
    if len(rows) > _MOST_PHASES_LISTED:
        listed = Facts([(header[2], count(sum(steps.count for steps in accounting.schedule)))])
    return Section(
        say("What was accounted", "Ce qui a été comptabilisé"), [listed, Paragraph(assumed)], detail=True
    )


def draw_trade_offs(axes: "Axes", speak: Speak, accounting: Accounting) -> None:
    rates = np.unique(np.concatenate([np.linspace(0, 1, 200), np.geomspace(1e-6, 0.05, 60)]))
    axes.plot([0, 1], [1, 0], color=plots.MUTED, linestyle=":", linewidth=1)
    for adjacency, colour in ADJACENCY_COLOURS.items():
        misses = trade_off(accounting.schedule, adjacency)(rates)
        axes.plot(rates, misses, color=colour, label=speak(adjacency_name(adjacency)))
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel=speak(say("False-alarm rate", "Taux de fausses alertes")),
        ylabel=speak(say("Miss rate", "Taux d'oublis")),
    )


def _draw_curves(figure: "Figure", speak: Speak, accounting: Accounting) -> None:
    left, right = figure.subplots(1, 2)
    draw_trade_offs(left, speak, accounting)
    left.legend()
    for adjacency, colour in ADJACENCY_COLOURS.items():
        curve = trade_off(accounting.schedule, adjacency)
        shown = curve.deltas > 1e-8
        right.plot(curve.epsilons[shown], curve.deltas[shown], color=colour)
    right.axhline(accounting.delta, color=plots.MUTED, linestyle=":", linewidth=1)
    right.set(xlabel="ε", ylabel="δ", yscale="log", ylim=(1e-8, 1), xlim=(0, None))
