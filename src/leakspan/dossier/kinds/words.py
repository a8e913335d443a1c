"""Phrases that several kinds of release share."""

from collections.abc import Iterable

from leakspan.accounting.curves import claimed_trade_off
from leakspan.core.guarantee import Adjacency
from leakspan.dossier.kinds.interface import Description, SheetEntry
from leakspan.dossier.parts import Budget, PrivateFinding
from leakspan.report.document import Block, Callout, Gauge, Tone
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


def describe_private(
    finding: PrivateFinding,
    budget: Budget | None,
    *,
    cost: Words,
    untested: Words,
    best_accuracy: float | None = None,
    inference: Words | None = None,
) -> Description:
    """A differentially private release. Its bar runs to the whole budget.

    `best_accuracy` is the most that any attacker can reach. By default it follows from ε and δ alone.
    """
    ceiling = finding.span.ceiling
    if best_accuracy is None:
        best_accuracy = claimed_trade_off(ceiling.epsilon, ceiling.delta).best_accuracy
    return Description(
        gauge=_epsilon_gauge(finding, ceiling.epsilon if budget is None else budget.epsilon),
        alarms=[Callout(_WITHHELD, Tone.BAD)] if finding.withheld else [],
        protects=_protects(finding, percent_up(best_accuracy)),
        cost=cost,
        untested=untested,
        figures={"guarantee": ceiling, "floor": finding.span.floor},
        inference=inference,
    )


def private_sheet_entry(finding: PrivateFinding, *notes: Block) -> SheetEntry:
    return SheetEntry([(say("Guarantee", "Garantie"), guarantee_words(finding.span.ceiling))], notes)


def margins(widths: Iterable[tuple[str, float]]) -> Words:
    return listed(joined(name, "±", about(width, 2)) for name, width in widths)


def _epsilon_gauge(finding: PrivateFinding, whole: float) -> Gauge:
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
    if ceiling.rehearsal:
        caption = joined(say("Rehearsal.", "Répétition."), caption)
    return Gauge(0 if floor is None else floor.epsilon / whole, ceiling.epsilon / whole, caption)


def _protects(finding: PrivateFinding, best: Words) -> Text:
    return say(
        "Each person, from anyone who would learn {secret}. Between two equally likely answers, this release "
        "makes no attacker right more than {best} of the time.",
        "Chaque personne, contre quiconque voudrait apprendre {secret}. Entre deux réponses équiprobables, "
        "cette diffusion ne permet pas de deviner juste dans plus de {best} des cas.",
        secret=secret_of(finding.span.ceiling.adjacency),
        best=best,
    )
