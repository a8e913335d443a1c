"""An audit: the verdict in plain words, then the figures, the plots and the method."""

from typing import Any

from leakspan.audit.games.results import CURVE_CONDITION, AuditResult, CanaryAudit
from leakspan.core.guarantee import Adjacency
from leakspan.report.document import Block, Callout, Grid, Paragraph, Section, Tone, View
from leakspan.report.views.models.accounting import epsilon_blocks
from leakspan.report.views.models.audit_method import (
    canary_name,
    method_section,
    noise_blocks,
    scope_blocks,
    stated_recipe,
    trainer_caveats,
)
from leakspan.report.views.models.audit_plots import audit_plots
from leakspan.report.views.models.replay import replay_blocks
from leakspan.report.words import (
    INTERNAL_EVIDENCE,
    ZERO_FLOOR,
    Text,
    Words,
    about,
    adjacency_name,
    count,
    down,
    given,
    joined,
    percent,
    percent_down,
    say,
    up,
    verdict,
)


def audit_view(result: AuditResult) -> View:
    blocks: list[Block] = [
        Paragraph(joined(_promise(result), _attack(result), *_success(result), _outcome(result)), lead=True),
        # A faulty trainer voids the ceiling that any other verdict would quote.
        *([] if result.refuted and not result.exceeds(result.game) else [_verdict(result)]),
        *noise_blocks(result.noise_check),
        *replay_blocks(result.replay),
        *trainer_caveats(result),
        Section(say("What the attacks reached", "Ce que les attaques ont atteint"), _attack_blocks(result)),
        Section(
            say("What is proved", "Ce qui est prouvé"),
            [*epsilon_blocks(result.accounting), *scope_blocks(result)],
        ),
        method_section(result),
    ]
    if result.data is not None:
        blocks.append(Callout(INTERNAL_EVIDENCE, Tone.WARNING))
    title = say("Audit of a private training", "Audit d'un entraînement confidentiel")
    return View(Section(title, blocks), _json(result), failed=result.refuted)


def _promise(result: AuditResult) -> Text:
    return say(
        "This training promises to hide each person's data, to a degree measured by ε: smaller is safer. "
        "The usual figure, ε = {add_remove}, covers whether a person was in the data. For what a known "
        "person's record says, the promise is only ε = {substitute}.",
        "Cet entraînement promet de masquer les données de chaque personne, à un degré mesuré par ε : plus "
        "il est petit, mieux elles sont protégées. Le chiffre habituel, ε = {add_remove}, porte sur la "
        "présence d'une personne dans les données. Pour le contenu du dossier d'une personne connue, la "
        "promesse n'est que de ε = {substitute}.",
        add_remove=up(result.accounting.epsilon.add_remove),
        substitute=up(result.accounting.epsilon.substitute),
    )


def _attack(result: AuditResult) -> Text:
    best, substitution = result.strongest, result.game is Adjacency.SUBSTITUTE
    if substitution:
        question = say(
            "which of two versions of a record was used", "laquelle de deux versions d'un dossier a servi"
        )
    else:
        question = say("whether a record was used", "si un dossier a servi")
    if result.one_run:
        return say(
            "To test this, we trained one model with {slots} planted records, and tried to tell for each "
            "{question}.",
            "Pour le vérifier, nous avons entraîné un modèle avec {slots} dossiers témoins, puis tenté de "
            "dire pour chacun {question}.",
            slots=count(len(best.side0) + len(best.side1)),
            question=question,
        )
    return say(
        "To test this, we attacked {runs} trial models, trying to tell from each {question}.",
        "Pour le vérifier, nous avons attaqué {runs} modèles d'essai, en tentant de dire pour chacun "
        "{question}.",
        runs=count(sum(each.runs for each in result.audits)),
        question=question,
    )


def _success(result: AuditResult) -> list[Text]:
    rate = result.strongest.verdict.success_rate
    if rate is None or rate <= 0.5:
        return []
    words = say(
        "Our best attack was right at least {rate} of the time, where a coin gets 50 %.",
        "Notre meilleure attaque a vu juste au moins {rate} du temps, contre 50 % à pile ou face.",
        rate=percent_down(rate),
    )
    return [words]


def _outcome(result: AuditResult) -> Text:
    floor = down(result.strongest.verdict.curve_bound)
    if result.exceeds(result.game):
        return say(
            "The attack reached ε = {floor}, more than was promised: the promise does not hold.",
            "L'attaque a atteint ε = {floor}, soit plus que promis : la promesse n'est pas tenue.",
            floor=floor,
        )
    if result.refuted:
        return say(
            "The attack reached ε = {floor}, but the training code is faulty, so the promise is void.",
            "L'attaque a atteint ε = {floor}, mais le code d'entraînement est défectueux : la promesse "
            "est caduque.",
            floor=floor,
        )
    if result.exceeds(Adjacency.ADD_REMOVE):
        return say(
            "The attack reached ε = {floor}: the usual figure does not protect what a record says.",
            "L'attaque a atteint ε = {floor} : le chiffre habituel ne protège pas le contenu d'un dossier.",
            floor=floor,
        )
    return say(
        "The attack reached ε = {floor} and broke neither promise; a stronger attack might do better.",
        "L'attaque a atteint ε = {floor} sans démentir aucune des deux promesses ; une attaque plus forte "
        "pourrait faire mieux.",
        floor=floor,
    )


def _verdict(result: AuditResult) -> Callout:
    figures: dict[str, Words] = {
        "adjacency": adjacency_name(result.game),
        "ceiling": up(result.accounting.epsilon.under(result.game)),
        "delta": given(result.accounting.delta),
        "confidence": percent(result.confidence),
    }
    if result.exceeds(result.game):
        words = say(
            "Refuted, with {confidence} confidence: an attack beat the {adjacency} curve of ε = {ceiling} at "
            "δ = {delta}. Barring bad luck, the training has a bug, or its stated settings are wrong. Do not "
            "release its models.",
            "Réfuté, avec une confiance de {confidence} : une attaque a battu la courbe de {adjacency} pour "
            "ε = {ceiling} et δ = {delta}. Sauf malchance, l'entraînement comporte une erreur ou ses "
            "paramètres déclarés sont faux. Ne diffusez pas ses modèles.",
            **figures,
        )
        return Callout(words, Tone.BAD)
    if result.exceeds(Adjacency.ADD_REMOVE):
        words = say(
            "With {confidence} confidence, an attack beat the add/remove curve. That is no bug: that curve "
            "answers another question. To protect labels and attributes, quote the substitute figure, "
            "ε = {ceiling} at δ = {delta}, and calibrate to it.",
            "Avec une confiance de {confidence}, une attaque a battu la courbe d'ajout/retrait. Ce n'est pas "
            "une erreur : cette courbe répond à une autre question. Pour protéger étiquettes et attributs, "
            "annoncez le chiffre par substitution, ε = {ceiling} pour δ = {delta}, et calibrez sur lui.",
            **figures,
        )
        return Callout(words, Tone.WARNING)
    words = say(
        "No attack beat either curve. Not refuted does not mean private: only the proof gives a ceiling, "
        "ε = {ceiling} at δ = {delta} under {adjacency} adjacency.",
        "Aucune attaque n'a battu l'une ou l'autre courbe. Non réfuté ne veut pas dire confidentiel : seule "
        "la preuve donne un plafond, ε = {ceiling} pour δ = {delta} en adjacence par {adjacency}.",
        **figures,
    )
    return Callout(words, Tone.NOTE)


def _attack_blocks(result: AuditResult) -> list[Block]:
    header: list[Words] = [
        say("Canary", "Canari"),
        say("Add/remove curve", "Courbe d'ajout/retrait"),
        say("Substitute curve", "Courbe de substitution"),
        say("Canaries", "Canaris") if result.one_run else say("Models", "Modèles"),
        say("Strict bound", "Borne stricte"),
        say("Curve bound", "Borne par la courbe"),
    ]
    meaning = say(
        "A canary is the record that an attack plants or targets. "
        "Both bounds are floors on ε at δ = {delta} under {adjacency} adjacency, and all hold together with "
        "{confidence} confidence. The strict bound assumes nothing, and grows slowly with the number of "
        "trials. The curve bound holds provided that the training leaks as DP-SGD does, at this sampling "
        "rate and number of steps, with some amount of noise.",
        "Un canari est le dossier qu'une attaque place ou vise. "
        "Les deux bornes sont des planchers de ε pour δ = {delta}, en adjacence par {adjacency}, et valent "
        "toutes ensemble avec une confiance de {confidence}. La borne stricte ne suppose rien et croît "
        "lentement avec le nombre d'essais. La borne par la courbe vaut à condition que l'entraînement fuie "
        "comme DP-SGD, à ce taux d'échantillonnage et ce nombre d'étapes, pour un certain niveau de bruit.",
        delta=given(result.accounting.delta),
        adjacency=adjacency_name(result.game),
        confidence=percent(result.confidence),
    )
    if not result.one_run:
        header.append(say("Paper's estimate", "Estimation de l'article"))
        caveat = say(
            "The estimate of Pradhan et al. is no bound: it can pass the true ε.",
            "L'estimation de Pradhan et al. n'est pas une borne : elle peut dépasser le vrai ε.",
        )
        meaning = joined(meaning, caveat)
    blocks: list[Block] = [Grid(header, [_row(each) for each in result.audits], labels=3), Paragraph(meaning)]
    if any(each.verdict.curve_bound == 0 for each in result.audits):
        blocks.append(Callout(ZERO_FLOOR))
    return [*blocks, *audit_plots(result)]


def _row(audit: CanaryAudit) -> list[Words]:
    found = audit.verdict
    beaten, standing = verdict(say("beaten", "battue")), verdict(say("not beaten", "non battue"))
    return [
        canary_name(audit.canary),
        *(beaten if found.exceeds.under(adjacency) else standing for adjacency in Adjacency),
        count(len(audit.side0) + len(audit.side1)),
        down(found.strict_bound),
        down(found.curve_bound),
        *(() if found.paper_estimate is None else (about(found.paper_estimate),)),
    ]


def _json(result: AuditResult) -> dict[str, Any]:
    audits = [
        {
            "canary": each.canary,
            "game": result.game,
            "runs": each.runs,
            "trials": len(each.side0) + len(each.side1),
            "alpha": each.alpha,
            "exceeds": each.verdict.exceeds,
            "strict_bound": each.verdict.strict_bound,
            "curve_bound": each.verdict.curve_bound,
            "paper_estimate": each.verdict.paper_estimate,
            "success_rate": each.verdict.success_rate,
            "training_cpu_seconds": each.training_cpu_seconds,
            "earlier_bounds": each.earlier_bounds,
            "target_row": each.target_row,
        }
        for each in result.audits
    ]
    return {
        "epsilon": result.accounting.epsilon,
        "delta": result.accounting.delta,
        "unit": "person",
        "noise_multiplier": result.claim.noise_multiplier,
        "refuted": result.refuted,
        "confidence": result.confidence,
        "curve_bound_condition": CURVE_CONDITION,
        "audits": audits,
        "one_run": result.one_run,
        "noise_check": result.noise_check,
        "replay": result.replay,
        "assumed_divisor": result.assumed_divisor,
        "audited": result.audited,
        "recipe": stated_recipe(result),
        "data": result.data,
        "earlier_epsilon": result.earlier_epsilons,
        "model_epsilon": None if result.model_accounting is None else result.model_accounting.epsilon,
        "fresh_weights": result.fresh_weights,
        "seed": result.seed,
    }
