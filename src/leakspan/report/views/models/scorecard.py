"""A scorecard's points, how it was trained, and its export."""

import numpy as np

from leakspan.report.document import Block, Callout, Facts, Grid, Paragraph, Section, Tone, View
from leakspan.report.views.models.scorecard_plots import PANELS_A_PLOT, points_plot
from leakspan.report.words import REHEARSAL, Text, Words, about, count, guarantee_words, joined, say
from leakspan.training.scorecard.export import Export
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.points import Term

_MOST_COLUMNS_DRAWN = 27
_MOST_PAIRS_LISTED = 10


def points_section(model: Scorecard) -> Section:
    terms = sorted(model.points.terms, key=lambda term: -term.importance)
    columns = [term for term in terms if len(term.axes) == 1][:_MOST_COLUMNS_DRAWN]
    reach = 1.1 * max(float(np.abs(term.points).max()) for term in columns) or 1.0
    first = say(
        "The points of each column, weightiest first, all on one scale. A number's bins are as wide as their "
        "share of the people, and a cross marks its missing values. A category shows its commonest values.",
        "Les points de chaque colonne, par poids décroissant, à la même échelle. La largeur d'une tranche "
        "est sa part des personnes, et une croix marque les valeurs manquantes. Une catégorie montre ses "
        "valeurs les plus fréquentes.",
    )
    further = say("Further columns.", "Autres colonnes.")
    blocks: list[Block] = [Paragraph(_reading(model))]
    for start in range(0, len(columns), PANELS_A_PLOT):
        drawn = columns[start : start + PANELS_A_PLOT]
        blocks.append(points_plot(drawn, model.classes, reach, further if start else first))
    if pairs := [term for term in terms if len(term.axes) == 2][:_MOST_PAIRS_LISTED]:
        header: list[Words] = [
            say("Pair of columns", "Paire de colonnes"),
            say("Cell that weighs most", "Case la plus influente"),
            say("Its points", "Ses points"),
        ]
        blocks.append(Grid(header, [_pair_row(term) for term in pairs], labels=2))
    whole = say(
        "The export command writes every table in full.", "La commande export écrit toutes les tables."
    )
    return Section(say("The points", "Les points"), [*blocks, Paragraph(whole)], detail=True)


def scorecard_method(model: Scorecard) -> list[Block]:
    """Its settings, and how the budget was shared."""
    recipe, columns = model.recipe, len(model.columns)
    settings: list[tuple[Words, Words]] = [
        (say("Model", "Modèle"), say("scorecard", "grille de score")),
        (say("Columns", "Colonnes"), count(columns)),
        (say("Pairs of columns", "Paires de colonnes"), count(recipe.pairs)),
        (say("Bins of a number, about", "Tranches d'un nombre, environ"), count(recipe.bins)),
        (say("People (nominal)", "Personnes (nombre nominal)"), count(model.people)),
    ]
    parts = say(
        "All the noisy sums together are one Gaussian step. They find the bins, correct the points, try "
        "pairs of columns and, for classes, measure the calibration. Which column or pair comes next is "
        "decided from the noisy sums alone.",
        "L'ensemble des sommes bruitées équivaut à une seule étape gaussienne. Elles fixent les tranches, "
        "corrigent les points, essaient des paires de colonnes et, pour des classes, mesurent la "
        "calibration. Le choix de la colonne ou de la paire suivante ne dépend que des sommes bruitées.",
    )
    return [Facts(settings), Paragraph(parts)]


def export_view(export: Export) -> View:
    lead = say(
        "The table of points has a row for the base score, and one for each bin. A person's score is the "
        "base plus the points of her bins.",
        "La table des points a une ligne pour le score de base et une par tranche. Le score d'une personne "
        "est la base plus les points de ses tranches.",
    )
    if export.sql is not None:
        lead = say(
            "The file holds one SELECT, for DuckDB or PostgreSQL, that gives the answers of `predict`.",
            "Le fichier contient un SELECT, pour DuckDB ou PostgreSQL, qui donne les réponses de `predict`.",
        )
    blocks: list[Block] = [Paragraph(lead, lead=True)]
    if export.guarantee.rehearsal:
        blocks.append(Callout(REHEARSAL, Tone.WARNING))
    facts: list[tuple[Words, Words]] = [
        (say("Guarantee", "Garantie"), guarantee_words(export.guarantee)),
        (say("Written to", "Écrit dans"), str(export.out)),
    ]
    json = {
        "guarantee": export.guarantee,
        "rehearsal": export.guarantee.rehearsal,
        "cells": export.points.height - 1,
        "out": export.out,
    }
    return View(Section(say("Exported scorecard", "Grille de score exportée"), [*blocks, Facts(facts)]), json)


def _reading(model: Scorecard) -> Text:
    base = joined(*map(about, model.points.base[:10]), separator=" / ")
    opening = say(
        "A row's score is a base of {base}, plus the points of each of its cells. On average, those are 0.",
        "Le score d'une ligne est une base de {base}, plus les points de chacune de ses cellules. En "
        "moyenne, ceux-ci valent 0.",
        base=base,
    )
    if not model.classes:
        return joined(opening, say("The score is the predicted number.", "Le score est le nombre prédit."))
    if len(model.classes) > 2:
        each = say(
            "Each class has a score, and the highest wins.", "Chaque classe a son score ; le plus haut gagne."
        )
        return joined(opening, each)
    odds = say(
        'The score is the log-odds of "{name}": 0.7 more points doubles its odds.',
        "Le score est le logarithme de la cote de « {name} » : 0,7 point de plus la double.",
        name=model.classes[1],
    )
    return joined(opening, odds)


def _pair_row(term: Term) -> list[Words]:
    cell = int(np.argmax(term.shares * np.sum(term.points**2, axis=1)))
    points = joined(*(about(value, 2) for value in term.points[cell, :10]), separator=" / ")
    return [term.name, " | ".join(term.cell_names[cell]), points]
