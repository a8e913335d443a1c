"""Phrases that several kinds of release share."""

from collections.abc import Iterable
from dataclasses import replace

from leakspan.core.guarantee import Adjacency, Evidence, Guarantee
from leakspan.dossier.kinds.interface import Description, SheetEntry, Standing, Usefulness
from leakspan.dossier.parts import PrivateFinding
from leakspan.dossier.scale import at_least, risk_ceiling, risk_floor
from leakspan.report.document import Block, Callout, Tone
from leakspan.report.words import (
    Text,
    Words,
    about,
    adjacency_name,
    down,
    guarantee_words,
    joined,
    percent_up,
    say,
    up,
)

NONE = say("none", "aucune")
NOT_MEASURED = Usefulness(None, say("Not measured", "Non mesurée"))

_WITHHELD = say(
    "Withheld: an attack did better than the proof allows. That is a bug, or rare bad luck. This release "
    "was kept out of the folder “release”.",
    "Diffusion bloquée : une attaque a fait mieux que ce que la preuve autorise. C'est un défaut, ou une "
    "rare malchance. Elle n'a pas été placée dans le répertoire « release ».",
)


def listed(items: Iterable[Words]) -> Words:
    parts = list(items)
    return joined(*parts, separator=", ") if parts else NONE


def secret_of(adjacency: Adjacency) -> Text:
    if adjacency is Adjacency.ADD_REMOVE:
        return say("whether she is in the data", "sa présence dans les données")
    return say("what her record says", "ce que disent ses données")


def private_standing(
    guarantee: Guarantee, floor: Evidence | None = None, usefulness: Usefulness | None = None
) -> Standing:
    return Standing(
        ceiling=risk_ceiling(guarantee.epsilon, guarantee.delta),
        floor=None if floor is None else risk_floor(floor),
        # Pages say once, and loudly, that a dossier is a rehearsal.
        terms=guarantee_words(replace(guarantee, rehearsal=False)),
        usefulness=usefulness,
        guarantee=guarantee,
    )


def describe_private(
    finding: PrivateFinding,
    *,
    usefulness: Usefulness,
    cost: Words,
    untested: Words,
    inference: Words | None = None,
) -> Description:
    """A differentially private release."""
    span = finding.span
    standing = private_standing(span.ceiling, span.floor, usefulness)
    return Description(
        standing=replace(standing, ceiling=None) if finding.withheld else standing,
        span=_epsilon_span(finding),
        alarms=[Callout(_WITHHELD, Tone.BAD)] if finding.withheld else [],
        protects=_protects(span.ceiling),
        cost=cost,
        untested=untested,
        figures={"guarantee": span.ceiling, "floor": span.floor},
        inference=inference,
    )


def usable_figures(figures: int, too_noisy: int) -> Usefulness:
    share = (figures - too_noisy) / max(figures, 1)
    words = say(
        "{share} of the figures are precise enough to use",
        "{share} des chiffres sont assez précis pour servir",
        share=at_least(share),
    )
    return Usefulness(share, words)


def private_sheet_entry(finding: PrivateFinding, *notes: Block) -> SheetEntry:
    return SheetEntry([(say("Guarantee", "Garantie"), guarantee_words(finding.span.ceiling))], notes)


def margins(widths: Iterable[tuple[str, float]]) -> Words:
    return listed(joined(name, "±", about(width, 2)) for name, width in widths)


def _epsilon_span(finding: PrivateFinding) -> Text:
    ceiling, floor = finding.span.ceiling, finding.span.floor
    if floor is None:
        attack = say("no attack could be run", "aucune attaque n'a pu être menée")
    elif floor.epsilon == 0:
        attack = say("attack 0, which proves nothing", "attaque 0, ce qui ne prouve rien")
    else:
        attack = say("attack {floor}", "attaque {floor}", floor=down(floor.epsilon))
    caption = say(
        "Leakage ε: {attack}, ceiling {ceiling} (δ = {delta}, {adjacency} adjacency, per person).",
        "Fuite ε : {attack}, plafond {ceiling} (δ = {delta}, adjacence par {adjacency}, par personne).",
        attack=attack,
        ceiling=up(ceiling.epsilon),
        delta=up(ceiling.delta),
        adjacency=adjacency_name(ceiling.adjacency),
    )
    return joined(say("Rehearsal.", "Répétition."), caption) if ceiling.rehearsal else caption


def _protects(ceiling: Guarantee) -> Text:
    return say(
        "Each person, from anyone who would learn {secret}. Between two equally likely answers, this "
        "guarantee lets no attacker be right more than {best} of the time.",
        "Chaque personne, contre quiconque voudrait apprendre {secret}. Entre deux réponses équiprobables, "
        "cette garantie ne permet pas de deviner juste dans plus de {best} des cas.",
        secret=secret_of(ceiling.adjacency),
        best=percent_up((1 + risk_ceiling(ceiling.epsilon, ceiling.delta)) / 2),
    )
