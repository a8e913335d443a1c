"""Synthesised functions and verdicts on hand-written ones."""

import ast
import json
from collections.abc import Iterator, Sequence
from typing import Any

from leakspan.core.stored import dumps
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
from leakspan.report.views.algorithms.worth import advice, error_fact, steps_grid, worth_blocks
from leakspan.report.words import Text, Words, about, adjacency_name, down, given, joined, say, up
from leakspan.synthesis.compiling.spending import DEFAULT_ANSWERS
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.refuting.refuter import Witness
from leakspan.synthesis.results import Noise, Synthesis, Verdict, Verification

_DIRECTIONS = {"up": say("rising: ", "en hausse : "), "down": say("falling: ", "en baisse : ")}
_WHOLE_NUMBERS_ONLY = Callout(
    say(
        "The proof is for data and parameters of type int. The noise is whole, so it would not hide a "
        "fractional part: for real-valued data, synthesise with a sensitivity.",
        "La preuve vaut pour des données et des paramètres de type int. Le bruit est entier et ne masquerait "
        "pas une partie décimale : pour des données réelles, synthétisez avec une sensibilité.",
    )
)
_RUN_WHAT_WAS_PROVED = Paragraph(
    say(
        "The guarantee is for the function that is printed from the proved program: write it to a file, and "
        "run "
        "that. The verdict on your own text also trusts how that text was read.",
        "La garantie vaut pour la fonction imprimée à partir du programme prouvé : écrivez-la dans un "
        "fichier "
        "et exécutez celle-là. Le verdict sur votre propre texte dépend aussi de la lecture qui en a été "
        "faite.",
    )
)
_WRITTEN_TO = say("Written to", "Écrite dans")
_OF_ANY_CALL = [
    say("How long a call takes.", "La durée d'un appel."),
    say(
        "Several calls: each one spends its ε again.",
        "Les appels répétés : chacun dépense de nouveau son ε.",
    ),
]
_NOT_COVERED = Section(
    say("What the proof does not cover", "Ce que la preuve ne couvre pas"),
    [
        Bullets(
            [
                say(
                    "Whether one person really changes the data by no more than the stated sensitivity.",
                    "Le fait qu'une personne ne modifie réellement pas les données de plus que la "
                    "sensibilité déclarée.",
                ),
                say(
                    "The lengths of lists and the other parameters: they are taken to be public.",
                    "La longueur des listes et les autres paramètres : ils sont tenus pour publics.",
                ),
                *_OF_ANY_CALL,
            ]
        )
    ],
    detail=True,
)
_NOT_COVERED_FOR_RECORDS = Section(
    _NOT_COVERED.title,
    [
        Bullets(
            [
                say(
                    "A person who has several items in a list, or several rows that no schema tells apart.",
                    "Une personne qui a plusieurs éléments dans une liste, ou plusieurs lignes qu'aucun "
                    "schéma "
                    "ne lui rattache.",
                ),
                say(
                    "The other parameters, the bounds and the keys: they must not come from the data.",
                    "Les autres paramètres, les bornes et les clés : ils ne doivent pas venir des données.",
                ),
                *_OF_ANY_CALL,
            ]
        )
    ],
    detail=True,
)
_BEHIND_THE_GATE = say(
    "The function no longer sees its data. It asks a gate for noisy answers, out of one budget, and computes "
    "the rest from those. The gate's guarantee covers mistakes in the function, "
    "but not code written to escape it.",
    "La fonction ne voit plus ses données. Elle demande à un guichet des réponses bruitées, sur un budget "
    "unique, et en déduit le reste. La garantie du guichet couvre les erreurs de la fonction, "
    "mais pas un code écrit pour lui échapper.",
)


def synthesis_view(result: Synthesis) -> View:
    proved = result.verdict is Verdict.PROVED
    blocks = list(_synthesised(result)) if proved else _not_synthesised(result)
    keys = {
        **_shared_keys(result),
        "added_assumptions": result.added_assumptions,
        "leaks": result.leaks,
        "grows_with_length": result.grows_with_length,
        "tuning": result.tuning,
        "out": result.out,
        "adjacency": result.adjacency,
        "expected_error": result.expected_error if proved else None,
        "steps": result.steps,
        "gaussian": result.gaussian,
        "grows_with": result.grows_with,
        "piles_up": result.piles_up,
        "abandoned": result.abandoned,
        "query": result.query,
    }
    title = say("Private version of {name}", "Version confidentielle de {name}", name=result.name)
    return View(Section(title, blocks), keys, failed=not proved)


def verification_view(result: Verification) -> View:
    if result.verdict is Verdict.PROVED:
        blocks = _proved(result)
    else:
        blocks = _undecided(result) if result.witness is None else _refuted(result, result.witness)
    keys = {
        **_shared_keys(result),
        "claim": result.claim,
        "out": result.out,
        "witness": result.witness and _witness_keys(result.witness),
    }
    title = say("Verification of {name}", "Vérification de {name}", name=result.name)
    return View(Section(title, blocks), keys, failed=result.verdict is not Verdict.PROVED)


def _shared_keys(result: Synthesis | Verification) -> dict[str, Any]:
    return {
        "verdict": result.verdict,
        "function": result.name,
        "private": result.private,
        "public": _public(result),
        "differ": result.differ,
        "sensitivity": result.sensitivity,
        "assumptions": result.assumptions,
        "takes": result.takes,
        "noise": result.noise,
        "reason": result.reason,
    }


def _public(result: Synthesis | Verification) -> list[str]:
    if isinstance(result, Synthesis):
        return list(result.public)
    return [name for name in result.takes if name != result.private]


def _witness_keys(witness: Witness) -> dict[str, Any]:
    try:
        output = json.loads(dumps(ast.literal_eval(witness.output)))
    except (ValueError, SyntaxError):
        output = witness.output
    return {
        "inputs": [witness.first, witness.second],
        "arguments": witness.arguments,
        "output": output,
        "probabilities": [witness.first_at_least, witness.second_at_most],
        "loss": witness.loss,
        "claimed": witness.claimed,
    }


def _synthesised(result: Synthesis) -> Iterator[Block]:
    gate = _gate(result)
    yield Paragraph(
        _BEHIND_THE_GATE
        if gate
        else say(
            "The function now adds random noise, so that its output says little about any one person. "
            "A machine-checked proof shows this for lists of any length and for every ε.",
            "La fonction ajoute désormais un bruit aléatoire, afin que son résultat en dise peu sur chaque "
            "personne. Une preuve vérifiée par machine l'établit pour toute longueur de liste et tout ε.",
        ),
        lead=True,
    )
    yield _guarantee(result, "epsilon")
    yield from _warnings(result)
    yield from worth_blocks(result)
    yield Facts([*_terms(result), error_fact(result.expected_error), *_synthesis_facts(result)])
    yield from [steps_grid(result)] if result.steps else _noise_blocks(result.noise, with_values=True)
    yield Section(say("What changed", "Ce qui a changé"), [Code(result.diff, diff=True)])
    yield _NOT_COVERED_FOR_RECORDS if result.differ is Differ.RECORD else _NOT_COVERED


def _gate(result: Synthesis | Verification) -> dict[str, Any]:
    return (result.certificate and result.certificate.gate) or {}


def _warnings(result: Synthesis) -> Iterator[Block]:
    if result.grows_with_length:
        yield Callout(
            say(
                "The noise grows with the length of the list, so on long lists the output is private but "
                "of little use. A limit on the number of answers, or a narrower kind of neighbours, "
                "may avoid this.",
                "Le bruit croît avec la longueur de la liste : sur de longues listes, le résultat est "
                "confidentiel mais peu utile. Limiter le nombre de réponses, ou restreindre le voisinage, "
                "peut l'éviter.",
            ),
            Tone.WARNING,
        )
    if result.added_assumptions:
        yield Callout(
            say(
                "The proof needs {conditions}, which the function now checks.",
                "La preuve exige {conditions}, ce que la fonction vérifie désormais.",
                conditions=", ".join(result.added_assumptions),
            )
        )
    if result.answers == str(DEFAULT_ANSWERS):
        yield Callout(
            say(
                "The budget pays for {answers} answers. For another number, write budget_left(N).",
                "Le budget couvre {answers} réponses. Pour un autre nombre, écrivez budget_left(N).",
                answers=result.answers,
            )
        )


def _synthesis_facts(result: Synthesis) -> Iterator[tuple[Words, Words]]:
    if result.leaks:
        yield say("Lines that leaked", "Lignes qui fuyaient"), ", ".join(map(str, result.leaks))
    if result.tuning is not None:
        yield (
            say("Utility", "Utilité"),
            say(
                "{score}, against {baseline} at the scales of least variance",
                "{score}, contre {baseline} aux échelles de variance minimale",
                score=about(result.tuning.score),
                baseline=about(result.tuning.baseline),
            ),
        )
    if result.out is not None:
        yield _WRITTEN_TO, str(result.out)


def _not_synthesised(result: Synthesis) -> list[Block]:
    lead = say(
        "No private version of this function could be proved, so nothing was written.",
        "Aucune version confidentielle de cette fonction n'a pu être prouvée ; rien n'a donc été écrit.",
    )
    return [
        Paragraph(lead, lead=True),
        _unknown(result.reason),
        *[advice(result)] * (result.differ is not Differ.RECORD),
    ]


def _proved(result: Verification) -> list[Block]:
    lead = say(
        "The function keeps its promise. A machine-checked proof shows this for lists of any length, "
        "for every ε and for all parameters that meet the conditions below.",
        "La fonction tient sa promesse. Une preuve vérifiée par machine l'établit pour toute longueur de "
        "liste, tout ε et tous les paramètres qui remplissent les conditions ci-dessous.",
    )
    noise = _noise_blocks(result.noise, with_values=False)
    return [
        Paragraph(lead, lead=True),
        _guarantee(result, result.claim),
        *([] if result.synthesised else [_WHOLE_NUMBERS_ONLY]),
        *([] if result.synthesised else [_RUN_WHAT_WAS_PROVED]),
        Facts([*_terms(result), *([(_WRITTEN_TO, str(result.out))] if result.out else [])]),
        *noise,
        _NOT_COVERED,
    ]


def _refuted(result: Verification, witness: Witness) -> list[Block]:
    lead = say(
        "The function breaks its promise. One person can turn one of the two inputs below into the other, "
        "and the output shown tells them apart better than the claim allows.",
        "La fonction ne tient pas sa promesse. Une seule personne peut faire passer de l'une à l'autre des "
        "deux entrées ci-dessous, et le résultat indiqué les distingue mieux que ne le permet "
        "la garantie annoncée.",
    )
    verdict = say(
        "Refuted: the privacy loss is at least {loss}, where {claim} allows {claimed}.",
        "Réfuté : la perte de confidentialité est d'au moins {loss}, alors que {claim} autorise {claimed}.",
        loss=down(witness.loss, 4),
        claim=result.claim,
        claimed=given(witness.claimed),
    )
    arguments = ", ".join(f"{name} = {value!r}" for name, value in witness.arguments.items())
    rows: list[list[Words]] = [
        [str(witness.first), say("at least {p}", "au moins {p}", p=down(witness.first_at_least, 4))],
        [str(witness.second), say("at most {p}", "au plus {p}", p=up(witness.second_at_most, 4))],
    ]
    return [
        Paragraph(lead, lead=True),
        Callout(verdict, Tone.BAD),
        Facts(
            [
                _neighbours(result),
                (say("Arguments", "Arguments"), arguments),
                (say("Output", "Résultat"), witness.output),
            ]
        ),
        Grid([result.private, say("Probability of that output", "Probabilité de ce résultat")], rows),
    ]


def _undecided(result: Verification) -> list[Block]:
    lead = say(
        "Neither a proof nor a counterexample was found. Do not rely on this function to protect anyone.",
        "Ni preuve ni contre-exemple n'ont été trouvés. Ne comptez pas sur cette fonction "
        "pour protéger quiconque.",
    )
    return [Paragraph(lead, lead=True), _unknown(result.reason)]


def _unknown(reason: str | None) -> Callout:
    return Callout(say("Unknown. {reason}", "Indéterminé. {reason}", reason=reason or ""), Tone.WARNING)


def _guarantee(result: Synthesis | Verification, claim: str) -> Callout:
    if isinstance(result, Synthesis) and result.gaussian:
        with_delta = say(
            "Proved: {name} is differentially private with ε = epsilon and δ = delta, for each call.",
            "Prouvé : {name} assure la confidentialité différentielle avec ε = epsilon et δ = delta, "
            "à chaque appel.",
            name=result.name,
        )
        return Callout(with_delta, Tone.GOOD)
    return Callout(
        say(
            "Proved: {name} is differentially private with ε = {claim} and δ = 0, for each call.",
            "Prouvé : {name} assure la confidentialité différentielle avec ε = {claim} et δ = 0, "
            "à chaque appel.",
            name=result.name,
            claim=claim,
        ),
        Tone.GOOD,
    )


def _neighbours(result: Synthesis | Verification) -> tuple[Text, Text]:
    templates = {
        Differ.ALL: ("every value of {name}, by up to {size}", "chaque valeur de {name}, d'au plus {size}"),
        Differ.ONE: ("one value of {name}, by up to {size}", "une seule valeur de {name}, d'au plus {size}"),
        Differ.MONOTONE: (
            "every value of {name}, by up to {size}, all in one direction",
            "chaque valeur de {name}, d'au plus {size}, toutes dans le même sens",
        ),
    }
    if isinstance(result, Synthesis) and result.adjacency is not None:
        change = say(
            "their own record in {name} ({adjacency} adjacency)",
            "son propre enregistrement dans {name} (adjacence par {adjacency})",
            name=result.private.replace(",", ", "),
            adjacency=adjacency_name(result.adjacency),
        )
    else:
        change = say(*templates[result.differ], name=result.private, size=given(float(result.sensitivity)))
    return say("One person may change", "Une personne peut modifier"), change


def _terms(result: Synthesis | Verification) -> Iterator[tuple[Words, Words]]:
    yield _neighbours(result)
    gate, first = _gate(result), result.private.partition(",")[0]
    if "person" in gate:
        yield say("People are told apart by", "Les personnes sont distinguées par"), gate["person"]
    if gate.keys() & {"person", "max_groups", "max_rows"}:
        kept = say(
            "at most {rows} for a key, and keys: at most {keys}. They are picked at random, and "
            "the expected error does not count the rows that are left out",
            "au plus {rows} par clé ; clés : au plus {keys}. Elles sont tirées au hasard, et "
            "l'erreur attendue ne compte pas les lignes écartées",
            rows=str(gate.get("max_rows", 1)),
            keys=str(gate.get("max_groups", 1)),
        )
        yield say("Rows kept of each person", "Lignes gardées par personne"), kept
    is_sized = (
        (result.differ is not Differ.RECORD or gate.get("size") == "public")
        if gate
        else result.takes[first].is_list
    )
    keys = [f"keys({first})"] if gate and result.differ is not Differ.RECORD else []
    if public := [*_public(result), *([f"len({first})"] if is_sized else []), *keys]:
        yield say("Public, so not protected", "Publics, donc non protégés"), ", ".join(public)
    wholes = [name for name, kind in result.takes.items() if kind.element in (Takes.WHOLE, Takes.COUNT)]
    if wholes:
        yield say("Whole numbers only", "Nombres entiers seulement"), ", ".join(wholes)
    if result.assumptions:
        yield say("Conditions", "Conditions"), ", ".join(result.assumptions)


def _noise_blocks(noise: Sequence[Noise], *, with_values: bool) -> Iterator[Block]:
    if not noise:
        yield Paragraph(say("The function needs no noise.", "La fonction n'a besoin d'aucun bruit."))
        return
    header = [
        say("Line", "Ligne"),
        *([say("Noise on", "Bruit sur")] if with_values else []),
        say("Scale, for sensitivity 1", "Échelle, pour une sensibilité de 1"),
        say("Alignment", "Alignement"),
        say("Total shift", "Décalage total"),
    ]
    rows: list[list[Words]] = [
        [
            str(draw.line),
            *([draw.value] if with_values else []),
            draw.scale,
            _alignments(draw),
            f"≤ {draw.bound}",
        ]
        for draw in noise
    ]
    yield Grid(header, rows, labels=len(header))
    explanation = say(
        "An alignment says how far to shift a draw so that a neighbouring input gives the same output. "
        "d(x) is how much larger x is on that input; switch(…) first takes back all earlier shifts. "
        "The total shifts, each divided by its scale, add up to ε at most.",
        "Un alignement indique de combien décaler un tirage pour qu'une entrée voisine donne le même "
        "résultat. d(x) est l'écart de x sur cette entrée ; switch(…) annule d'abord tous les décalages "
        "précédents. La somme des décalages totaux, chacun divisé par son échelle, ne dépasse pas ε.",
    )
    yield Section(say("How the proof works", "Principe de la preuve"), [Paragraph(explanation)], detail=True)


def _alignments(draw: Noise) -> Text:
    each = (
        joined(_DIRECTIONS.get(direction, ""), text, separator="")
        for direction, text in draw.alignments.items()
    )
    return joined(*each, separator="; ")
