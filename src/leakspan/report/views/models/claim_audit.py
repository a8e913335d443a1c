"""The audit of any trainer against a plain claim of ε."""

from leakspan.audit.games.plain_claim import ClaimAudit
from leakspan.report.document import Block, Callout, Facts, Grid, Paragraph, Section, Tone, View
from leakspan.report.views.models.audit_method import ENCODINGS, canary_name, data_words
from leakspan.report.words import (
    INTERNAL_EVIDENCE,
    Words,
    adjacency_name,
    count,
    down,
    flag,
    given,
    joined,
    percent,
    say,
)


def claim_audit_view(audit: ClaimAudit) -> View:
    lead = say(
        "The trainer claims ε = {claim} at δ = {delta}, under {adjacency} adjacency. The attack reached "
        "ε = {floor}, with {confidence} confidence.",
        "L'entraînement annonce ε = {claim} pour δ = {delta}, en adjacence par {adjacency}. L'attaque a "
        "atteint ε = {floor}, avec une confiance de {confidence}.",
        claim=given(audit.claim),
        delta=given(audit.delta),
        adjacency=adjacency_name(audit.game),
        floor=down(audit.strict_bound),
        confidence=percent(audit.confidence),
    )
    header: list[Words] = [
        say("Canary", "Canari"),
        say("Models", "Modèles"),
        say("Strict bound", "Borne stricte"),
    ]
    rows: list[list[Words]] = [
        [canary_name(canary), count(audit.runs), down(bound)] for canary, bound in audit.bounds.items()
    ]
    method = say(
        "The attacker knows every other record, and sees only the model's predictions. The bounds assume "
        "nothing about how it was trained. The trainer's noise was not checked, and it was not replayed: "
        "both need a claim about DP-SGD.",
        "L'attaquant connaît tous les autres dossiers et ne voit que les prédictions du modèle. Les bornes "
        "ne supposent rien de son entraînement. Le bruit n'a pas été contrôlé, ni l'entraînement rejoué : il "
        "faudrait une annonce portant sur DP-SGD.",
    )
    facts: list[tuple[Words, Words]] = [
        (say("Your code", "Votre code"), audit.code_name),
        (say("Data", "Données"), data_words(audit.data)),
        (say("Seed", "Graine"), str(audit.seed)),
    ]
    blocks: list[Block] = [
        Paragraph(lead, lead=True),
        _verdict(audit),
        Grid(header, rows),
        Paragraph(joined(method, ENCODINGS[audit.data.encoded])),
        Facts(facts),
        Callout(INTERNAL_EVIDENCE, Tone.WARNING),
    ]
    json = {
        "claim": {"epsilon": audit.claim, "delta": audit.delta},
        "audits": [
            {"canary": canary, "game": audit.game, "runs": audit.runs, "strict_bound": bound}
            for canary, bound in audit.bounds.items()
        ],
        "noise_check": None,
        "replay": None,
        **{
            name: getattr(audit, name)
            for name in ("refuted", "strict_bound", "reach", "delta", "game", "confidence", "data", "seed")
        },
    }
    return View(Section(say("Audit of a claim", "Audit d'une annonce"), blocks), json, audit.refuted)


def _verdict(audit: ClaimAudit) -> Callout:
    if audit.refuted:
        refuted = say(
            "Refuted: barring bad luck, the trainer leaks more than it claims. Do not release its models.",
            "Réfuté : sauf malchance, l'entraînement fuit plus qu'annoncé. Ne diffusez pas ses modèles.",
        )
        return Callout(refuted, Tone.BAD)
    if audit.reach <= audit.claim:
        too_few = say(
            "This audit could not have refuted the claim: with so few runs, no attack passes ε = {reach}. "
            "Raise {runs}.",
            "Cet audit ne pouvait pas réfuter l'annonce : avec si peu d'essais, aucune attaque ne dépasse "
            "ε = {reach}. Augmentez {runs}.",
            runs=flag("runs"),
            reach=down(audit.reach),
        )
        return Callout(too_few, Tone.WARNING)
    return Callout(
        say(
            "Not refuted. That is no proof: a stronger attack might do better.",
            "Non réfuté. Ce n'est pas une preuve : une attaque plus forte pourrait faire mieux.",
        )
    )
