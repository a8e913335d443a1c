"""The audit of a scorecard."""

from leakspan.audit.scorecards import ScorecardAudit
from leakspan.report.document import Block, Callout, Facts, Paragraph, Section, Tone, View
from leakspan.report.views.models.accounting import epsilon_blocks
from leakspan.report.words import ZERO_FLOOR, Words, adjacency_name, count, down, percent, say, up, verdict


def scorecard_audit_view(audit: ScorecardAudit) -> View:
    ceiling, found, runs = audit.span.ceiling, audit.verdict, sum(map(len, audit.scores))
    lead = say(
        "The attack reached ε = {floor}, against a proved ε = {ceiling} ({adjacency} adjacency).",
        "L'attaque atteint ε = {floor}, contre ε = {ceiling} prouvé (adjacence par {adjacency}).",
        floor=down(found.curve_bound),
        ceiling=up(ceiling.epsilon),
        adjacency=adjacency_name(ceiling.adjacency),
    )
    blocks: list[Block] = [Paragraph(lead, lead=True)]
    if audit.refuted:
        alarm = say(
            "Refuted: the attack did better than the proof allows. That is a bug, or rare bad luck.",
            "Réfuté : l'attaque a fait mieux que ce que la preuve autorise. C'est un défaut, ou une rare "
            "malchance.",
        )
        blocks.append(Callout(alarm, Tone.BAD))
    elif not found.curve_bound:
        blocks.append(Callout(ZERO_FLOOR))

    def beaten(exceeds: bool) -> Words:
        return verdict(say("beaten", "battue") if exceeds else say("not beaten", "non battue"))

    facts: list[tuple[Words, Words]] = [
        (say("Add/remove curve", "Courbe ajout/retrait"), beaten(found.exceeds.add_remove)),
        (say("Substitute curve", "Courbe de substitution"), beaten(found.exceeds.substitute)),
        (say("Curve bound", "Borne par la courbe"), down(found.curve_bound)),
        (say("Strict bound", "Borne stricte"), down(found.strict_bound)),
        (say("Runs", "Essais"), count(runs)),
    ]
    method = say(
        "Two made-up tables differ in one person, whose label weighs as much as any can. One real training "
        "fixed the {queries} noisy sums. Each run answers them all with fresh noise, and the attacker sees "
        "every answer. Both bounds hold with {confidence} confidence; the curve bound assumes that the noise "
        "is Gaussian. No real row was read.",
        "Deux tables fictives diffèrent d'une personne, dont l'étiquette pèse le plus possible. Un vrai "
        "entraînement a fixé les {queries} sommes bruitées. Chaque essai y répond avec un bruit nouveau, et "
        "l'attaquant voit toutes les réponses. Les deux bornes valent avec une confiance de {confidence} ; "
        "celle par la courbe suppose un bruit gaussien. Aucune ligne réelle n'a été lue.",
        queries=count(audit.queries),
        confidence=percent(1 - audit.alpha),
    )
    blocks += [Facts(facts), Paragraph(method), *epsilon_blocks(audit.accounting)]
    json = {
        "epsilon": audit.accounting.epsilon,
        "delta": ceiling.delta,
        "unit": ceiling.unit,
        "game": ceiling.adjacency,
        "refuted": audit.refuted,
        "span": audit.span,
        "audits": [
            {
                "canary": "worst-case",
                "game": ceiling.adjacency,
                "runs": runs,
                "alpha": audit.alpha,
                "exceeds": found.exceeds,
                "strict_bound": found.strict_bound,
                "curve_bound": found.curve_bound,
                "paper_estimate": found.paper_estimate,
                "success_rate": found.success_rate,
            }
        ],
        "seed": audit.seed,
    }
    return View(
        Section(say("Audit of a scorecard", "Audit d'une grille de score"), blocks), json, audit.refuted
    )
