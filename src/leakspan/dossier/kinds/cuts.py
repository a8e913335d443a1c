"""What the limits on one person and the bounds take from a noisy release: its usefulness, and its alarms.

These figures are exact. They are for the officer alone, and never decide which files leave.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.interface import Description, Usefulness
from leakspan.dossier.kinds.words import listed
from leakspan.dossier.scale import at_least
from leakspan.report.document import Callout, Tone
from leakspan.report.words import Words, percent, say
from leakspan.statistics.cuts import Cut
from leakspan.tables.detection.misfits import SIZEABLE
from leakspan.tables.private import read_private

_LIMITS = say("`max_rows` or `max_groups`", "`max_rows` ou `max_groups`")
_MOST_NAMED = 3


def rows_cut(context: RunContext, columns: Sequence[str], max_rows: int) -> Cut:
    """For a release that reads these `columns` of at most `max_rows` rows a person."""
    schema, person = context.schema, context.schema.person
    rows = read_private(context.table, schema, list(dict.fromkeys([*columns, *filter(None, [person])])))
    kept = 1.0
    if person is not None and (rows := rows.drop_nulls(person)).height:
        kept = rows.group_by(person).len().select(pl.col("len").clip(upper_bound=max_rows).sum()).item()
        kept /= rows.height
    outside = {
        name: int((~rows[name].is_between(*bounds)).sum()) / rows[name].count()
        for name in columns
        if name != person and (bounds := schema.column(name).bounds) and rows[name].count()
    }
    return Cut(kept, {name: share for name, share in outside.items() if share})


def with_cut(described: Description, cut: Cut | None, keys: Words = _LIMITS) -> Description:
    """A release is no more useful than the share of the rows that it counts. `keys` set its limits."""
    if cut is None:
        return described
    standing, alarms = described.standing, list(described.alarms)
    useful, is_sizeable = standing.usefulness, cut.kept <= 1 - SIZEABLE
    scored = None if useful is None else useful.share
    if is_sizeable if scored is None else cut.kept < scored:
        words = say(
            "{share} of the rows are counted", "{share} des lignes sont comptées", share=at_least(cut.kept)
        )
        advice = say(
            "The limits on one person are what costs it. Raising {keys} may help, and is paid for again.",
            "Les limites par personne en sont la cause. Augmenter {keys} peut aider, et sera imputé à "
            "nouveau.",
            keys=keys,
        )
        standing = replace(standing, usefulness=Usefulness(cut.kept, words, advice, at_most=scored is None))
    if is_sizeable:
        alarms.append(Callout(_too_low(cut.kept, keys), Tone.WARNING))
    if clamped := {name: share for name, share in cut.clamped.items() if share >= SIZEABLE}:
        alarms.append(Callout(_distorted(clamped), Tone.WARNING))
    return replace(described, standing=standing, alarms=alarms)


def _too_low(kept: float, keys: Words) -> Words:
    return say(
        "People have more rows than the plan lets count ({keys}), so as few as {share} of the rows are "
        "counted. Counts and sums are too low by the rest, and no margin of error shows it.",
        "Des personnes ont plus de lignes que le plan n'en compte ({keys}) : parfois {share} des lignes "
        "seulement sont comptées. Effectifs et sommes sont trop bas de tout le reste, ce qu'aucune marge "
        "d'erreur ne montre.",
        keys=keys,
        share=at_least(kept),
    )


def _distorted(clamped: dict[str, float]) -> Words:
    worst = sorted(clamped, key=clamped.__getitem__, reverse=True)
    shares = [
        say("{share} of {name}", "{share} de {name}", share=percent(clamped[name], 2), name=name)
        for name in worst[:_MOST_NAMED]
    ]
    return say(
        "Values outside the schema's bounds count as the nearest bound: {shares}. Sums and means are off by "
        "more than any margin of error shows.",
        "Les valeurs hors des bornes du schéma comptent pour la borne la plus proche : {shares}. Sommes et "
        "moyennes sont plus faussées qu'aucune marge d'erreur ne le montre.",
        shares=listed([*shares, *["…"] * (len(worst) > _MOST_NAMED)]),
    )
