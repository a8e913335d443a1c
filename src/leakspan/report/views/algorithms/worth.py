"""What a synthesised function is worth, how it spends its budget, and one release of it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from leakspan.report.document import (
    Block,
    Bullets,
    Callout,
    Code,
    Facts,
    Grid,
    Paragraph,
    Section,
    Tone,
    View,
)
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.words import Text, Words, about, given, guarantee_words, joined, percent, say
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.releasing import FunctionRelease
from leakspan.synthesis.results import Synthesis
from leakspan.synthesis.worth import ExpectedError

_MECHANISMS = {
    "noise": say("Laplace noise", "bruit de Laplace"),
    "exponential": say("exponential mechanism", "mécanisme exponentiel"),
    "randomised response": say("randomised response", "réponse aléatoire"),
    "proved": say("noise placed by the prover", "bruit placé par le prouveur"),
}
_GAUSSIAN = say(
    "Gaussian or Laplace noise, whichever is less", "bruit gaussien ou de Laplace, selon le moindre"
)


def function_release_view(result: FunctionRelease) -> View:
    facts: list[tuple[Words, Words]] = [(say("Guarantee", "Garantie"), guarantee_words(result.guarantee))]
    if result.entry is not None:
        facts.append((say("Ledger entry", "Écriture du registre"), str(result.entry)))
    facts += renewal_facts(result.renewal)
    blocks: list[Block] = [Facts(facts)]
    blocks += failure_blocks(result.raised, result.answers) or [
        Code(json.dumps(result.output, ensure_ascii=False))
    ]
    keys = {
        "function": result.function,
        "output": result.output,
        "guarantee": result.guarantee,
        "entry": result.entry,
        "replayed": result.replayed,
        "raised": result.raised,
        "answers": result.answers,
    }
    return View(Section(say("Output of {name}", "Résultat de {name}", name=result.function), blocks), keys)


def failure_blocks(raised: str | None, answers: Sequence[Mapping[str, Any]]) -> list[Block]:
    if raised is None:
        return []
    warning = say(
        "The function failed on its noisy values, with {error}. The budget is spent, and there is no output.",
        "La fonction a échoué sur ses valeurs bruitées, avec {error}. Le budget est dépensé, sans résultat.",
        error=raised,
    )
    kept = say(
        "These noisy answers were paid for, and are kept in its place:",
        "Ces réponses bruitées ont été payées, et sont conservées à sa place :",
    )
    shown: list[Block] = [Paragraph(kept), Code(json.dumps(answers, ensure_ascii=False))] if answers else []
    return [Callout(warning, Tone.WARNING), *shown]


def error_fact(error: ExpectedError | None) -> tuple[Words, Words]:
    label = say("Expected error", "Erreur attendue")
    if error is None:
        return label, say(
            "not measured: no made-up arguments suited the function",
            "non mesurée : aucun argument fictif ne convenait à la fonction",
        )
    parts: list[Text] = []
    if error.rms is not None:
        parts.append(
            say(
                "about {rms} on figures of about {typical}",
                "environ {rms} sur des valeurs d'environ {typical}",
                rms=about(error.rms, 2),
                typical=about(error.typical or 0, 2),
            )
        )
    if error.wrong is not None or not parts:
        parts.append(
            say("{share} of answers change", "{share} des réponses changent", share=percent(error.wrong or 0))
        )
    setting = say(
        "at ε = {epsilon} on {size} made-up values",
        "à ε = {epsilon} sur {size} valeurs fictives",
        epsilon=given(error.epsilon),
        size=given(error.size),
    )
    return label, joined(
        *parts, setting, *(f"{name} = {value}" for name, value in error.arguments.items()), separator=", "
    )


def worth_blocks(result: Synthesis) -> Iterator[Block]:
    error = result.expected_error
    if result.piles_up:
        yield Callout(
            say(
                "Noise goes on every value before they are added up, so it piles up in the total.",
                "Le bruit porte sur chaque valeur avant leur addition : il s'accumule donc dans le total.",
            ),
            Tone.WARNING,
        )
    if result.grows_with:
        yield Callout(
            say(
                "The noise grows with {lengths}.",
                "Le bruit croît avec {lengths}.",
                lengths=", ".join(result.grows_with),
            ),
            Tone.WARNING,
        )
    if result.abandoned:
        yield Callout(
            say(
                "Noise on {places} might be much less, but the solver had to abandon that proof.",
                "Un bruit sur {places} pourrait être bien moindre, mais le solveur a dû abandonner cette "
                "preuve.",
                places="; ".join(result.abandoned),
            ),
            Tone.WARNING,
        )
    if error is not None and error.is_large:
        yield Callout(
            say(
                "On made-up data the noise drowns the answer. Try the function on public data like yours "
                "first.",
                "Sur des données fictives, le bruit noie la réponse. Essayez d'abord la fonction sur des "
                "données publiques semblables aux vôtres.",
            ),
            Tone.WARNING,
        )
    is_poor = result.grows_with_length or result.grows_with or result.piles_up or result.abandoned
    if is_poor and result.differ is not Differ.RECORD:
        yield advice(result)
    if result.query is not None:
        yield Paragraph(
            say(
                "“leakspan query” gives the same figures from a table, with their intervals:",
                "« leakspan query » donne les mêmes chiffres à partir d'une table, avec leurs intervalles :",
            )
        )
        yield Code(result.query)


def advice(result: Synthesis) -> Section:
    ways = [
        say(
            "If {name} holds one item for each person, say that a record may differ.",
            "Si {name} contient un élément par personne, déclarez qu'un enregistrement peut différer.",
            name=result.private,
        ),
        say(
            "Work out the figures that are tested, such as weekly totals, before the call, and pass those "
            "with their sensitivity.",
            "Calculez avant l'appel les chiffres testés, comme des totaux par semaine, et passez-les avec "
            "leur sensibilité.",
        ),
        say("Return a choice alone, without its score.", "Renvoyez un choix seul, sans son score."),
        say(
            "Allow a δ: each value then gets noise once, Gaussian if that is less.",
            "Autorisez un δ : chaque valeur reçoit alors un seul bruit, gaussien s'il est moindre.",
        ),
    ]
    return Section(say("What may give less noise", "Ce qui peut réduire le bruit"), [Bullets(ways)])


def steps_grid(result: Synthesis) -> Grid:
    header = [
        say("Line", "Ligne"),
        say("Asks for", "Demande"),
        say("Mechanism", "Mécanisme"),
        say("Share of the budget", "Part du budget"),
    ]
    rows: list[list[Words]] = [
        [
            str(step.line),
            step.asks,
            _GAUSSIAN if result.gaussian and step.mechanism == "noise" else _MECHANISMS[step.mechanism],
            say("all", "tout")
            if step.split == "1"
            else f"1 / ({step.split})"
            if " " in step.split
            else f"1 / {step.split}",
        ]
        for step in result.steps
    ]
    return Grid(header, rows, labels=len(header))
