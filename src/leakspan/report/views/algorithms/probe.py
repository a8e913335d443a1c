"""A black-box probe: the verdict, and the one test behind it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from leakspan.audit.probing.attack import Probe, rate_limits
from leakspan.audit.probing.events import AmongOutputs, AmongPatterns, Comparison, Condition, Feature, Measure
from leakspan.audit.probing.outputs import written
from leakspan.core.stored import jsonable
from leakspan.report import plots
from leakspan.report.document import Block, Callout, Facts, Grid, Paragraph, Plot, Section, Speak, Tone, View
from leakspan.report.words import (
    ZERO_FLOOR,
    Language,
    Text,
    Words,
    count,
    down,
    flag,
    given,
    joined,
    percent,
    percent_down,
    percent_up,
    say,
    spoken,
)
from leakspan.synthesis.inputs import Differ

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEMBERS_SHOWN = 4
_CHARACTERS_SHOWN = 120
_DIGITS = 4
_NEIGHBOURS = {
    Differ.ALL: ("every value moves by at most {step}", "chaque valeur varie d'au plus {step}"),
    Differ.ONE: ("one value moves by at most {step}", "une seule valeur varie d'au plus {step}"),
    Differ.MONOTONE: (
        "all values move the same way, by at most {step}",
        "toutes les valeurs varient dans le même sens, d'au plus {step}",
    ),
    None: ("the pairs that you gave", "les paires que vous avez fournies"),
}
_FEATURES = {
    Measure.LENGTH: ("the output's length", "la longueur de la sortie"),
    Measure.COUNT_OF_SYMBOL: ("the count of {symbol} in the output", "le nombre de {symbol} dans la sortie"),
    Measure.NUMBER: ("the output's number #{rank}", "le nombre n° {rank} de la sortie"),
    Measure.REMAINDER: (
        "the output's number #{rank}, modulo 2,",
        "le nombre n° {rank} de la sortie, modulo 2,",
    ),
    Measure.LOWEST_BIT: (
        "the exponent of the last bit set in the output's number #{rank}",
        "l'exposant du dernier bit à 1 du nombre n° {rank} de la sortie",
    ),
    Measure.SMALLEST: ("the output's smallest number", "le plus petit nombre de la sortie"),
    Measure.LARGEST: ("the output's largest number", "le plus grand nombre de la sortie"),
    Measure.SUM: ("the sum of the output's numbers", "la somme des nombres de la sortie"),
    Measure.WEIGHTED_SUM: (
        "the sum of the output's numbers, weighted by ({weights}),",
        "la somme des nombres de la sortie, pondérée par ({weights}),",
    ),
    Measure.WEIGHTED_TRUTHS: (
        "the count of True in the output, with its items weighted by ({weights}),",
        "le nombre de True dans la sortie, ses éléments étant pondérés par ({weights}),",
    ),
}


def probe_view(result: Probe) -> View:
    title = say("Black-box probe of {name}", "Sondage en boîte noire de {name}", name=result.function)
    plot = Plot(
        lambda figure, speak: _draw_rates(result, figure, speak),
        say(
            "How often the event came on each input, and the most that the claim allows on the first.",
            "Fréquence de l'événement pour chaque entrée, et maximum permis pour la première.",
        ),
        height=2.2,
    )
    blocks: list[Block] = [Paragraph(_summary(result), lead=True), *_callouts(result), _facts(result)]
    return View(Section(title, [*blocks, _counts(result), plot]), _json(result), failed=result.refuted)


def _summary(result: Probe) -> Text:
    return say(
        "The probe ran this code {calls} times on made-up inputs, looking for an output that tells two "
        "neighbouring inputs apart. It then tested its best find once, on new runs.",
        "Le sondage a exécuté ce code {calls} fois sur des entrées fictives, à la recherche d'une sortie qui "
        "distingue deux entrées voisines. Il a ensuite testé sa meilleure piste une fois, sur de nouvelles "
        "exécutions.",
        calls=count(result.calls),
    )


def _callouts(result: Probe) -> list[Callout]:
    figures = {"floor": down(result.strict_bound, _DIGITS), "claim": given(result.epsilon)}
    if result.refuted:
        refuted = say(
            "Refuted: the function leaks at least ε = {floor}, and it claims ε = {claim}.",
            "Réfuté : la fonction fuit d'au moins ε = {floor}, alors qu'elle affirme ε = {claim}.",
            **figures,
        )
        callouts = [Callout(refuted, Tone.BAD)]
    else:
        survived = say(
            "Not refuted: the attack reached ε = {floor}, against a claim of ε = {claim}. This is no proof: "
            "a leak on other inputs, or on rare outputs, would go unseen.",
            "Non réfuté : l'attaque a atteint ε = {floor}, pour une affirmation de ε = {claim}. Ce n'est pas "
            "une preuve : une fuite sur d'autres entrées, ou sur des sorties rares, passerait inaperçue.",
            **figures,
        )
        callouts = [Callout(survived if result.strict_bound else joined(survived, ZERO_FLOOR))]
    if result.raised:
        raised = say(
            "{share} of the calls raised an exception, which counts as an output.",
            "{share} des appels ont levé une exception, qui compte comme une sortie.",
            share=percent(result.raised / result.calls, 2),
        )
        advice = say(
            "If those inputs cannot occur, rule them out with {length} and {bounds}.",
            "Si ces entrées sont impossibles, écartez-les avec {length} et {bounds}.",
            length=flag("length"),
            bounds=flag("bounds"),
        )
        callouts.append(Callout(joined(raised, advice), Tone.WARNING))
    if result.cut_short:
        hurried = say(
            "The time limit cut the number of calls. The floor holds, but a longer probe may raise it.",
            "La limite de temps a réduit le nombre d'appels. Le plancher reste valable, mais un sondage plus "
            "long pourrait le relever.",
        )
        callouts.append(Callout(hurried, Tone.WARNING))
    return callouts


def _facts(result: Probe) -> Facts:
    floor = say(
        "ε ≥ {floor} at δ = {delta}, with {confidence} confidence",
        "ε ≥ {floor} pour δ = {delta}, avec une confiance de {confidence}",
        floor=down(result.strict_bound, _DIGITS),
        delta=given(result.evidence.delta),
        confidence=percent_down(result.evidence.confidence, 8),
    )
    arguments = ", ".join(f"{name}={_shown(value)}" for name, value in result.arguments.items())
    return Facts(
        [
            (say("Floor", "Plancher"), floor),
            (
                say("Neighbours", "Voisinage"),
                say(*_NEIGHBOURS[result.differ], step=given(result.sensitivity)),
            ),
            (say("Arguments", "Arguments"), arguments or "–"),
            (say("Pairs tried", "Paires essayées"), count(result.pairs)),
            (say("Event tested", "Événement testé"), _event(result.witness.event)),
            (say("Seed", "Graine"), str(result.seed)),
        ]
    )


def _counts(result: Probe) -> Grid:
    witness = result.witness
    at_least, at_most = _limits(result)
    header = [
        say("Input", "Entrée"),
        say("Events in {trials} runs", "Événements en {trials} exécutions", trials=count(witness.trials)),
        say("True rate", "Fréquence réelle"),
    ]
    rows: list[list[Words]] = [
        [_shown(witness.likelier), count(witness.likelier_count), joined("≥", percent_down(at_least))],
        [_shown(witness.rarer), count(witness.rarer_count), joined("≤", percent_up(at_most))],
    ]
    return Grid(header, rows)


def _draw_rates(result: Probe, figure: "Figure", speak: Speak) -> None:
    witness = result.witness
    names = [speak(say("first input", "première entrée")), speak(say("second input", "seconde entrée"))]
    rates = [100 * seen / witness.trials for seen in (witness.likelier_count, witness.rarer_count)]
    allowed = math.exp(min(0.0, result.epsilon + math.log(_limits(result)[1]))) + result.evidence.delta
    axes = figure.subplots()
    axes.barh(names, rates, 0.6, color=[plots.ATTACK, plots.MUTED])
    claim = speak(say("allowed by the claim", "permis par l'affirmation"))
    axes.vlines(100 * min(allowed, 1.0), -0.45, 0.45, color=plots.CEILING, linewidth=2.5, label=claim)
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.set_xlabel(speak(say("Runs with the event (%)", "Exécutions avec l'événement (%)")))
    axes.legend(loc="lower right")


def _event(conditions: Sequence[Condition]) -> Text:
    if not conditions:
        return say("none stood out", "aucun ne s'est dégagé")
    first, *others = map(_condition, conditions)
    return joined(first, *(say("and {other}", "et {other}", other=other) for other in others))


def _condition(condition: Condition) -> Text:
    match condition:
        case AmongPatterns():
            return _among([written(pattern) for pattern in condition.patterns])
        case AmongOutputs():
            return _among([written(*output) for output in condition.outputs])
        case Comparison(Feature(Measure.SYMBOL_AT, position, symbol), _, at_least):
            return say(
                "the output's item #{rank} {is_} {symbol}",
                "l'élément n° {rank} de la sortie {is_} {symbol}",
                rank=count(position + 1),
                is_=say("is", "est") if at_least else say("is not", "n'est pas"),
                symbol=symbol,
            )
        case Comparison(feature, threshold, at_least):
            name = say(
                *_FEATURES[feature.measure],
                rank=count(feature.position + 1),
                symbol=feature.symbol,
                weights=joined(*map(given, feature.weights), separator="; "),
            )
            return joined(name, say("is", "est"), "≥" if at_least else "<", given(threshold))


def _among(members: list[str]) -> Text:
    first, *others = members[:_MEMBERS_SHOWN]
    words = [say("the output is {first}", "la sortie est {first}", first=first)]
    words += [say("or {other}", "ou {other}", other=other) for other in others]
    if hidden := members[_MEMBERS_SHOWN:]:
        words.append(say("or one of {more} more", "ou l'une de {more} autres", more=count(len(hidden))))
    return joined(*words)


def _limits(result: Probe) -> tuple[float, float]:
    witness = result.witness
    return rate_limits(
        witness.likelier_count, witness.rarer_count, witness.trials, result.evidence.confidence
    )


def _shown(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}…"


def _json(result: Probe) -> dict[str, Any]:
    witness = result.witness
    at_least, at_most = _limits(result)
    test = {
        "inputs": [_plain(witness.likelier), _plain(witness.rarer)],
        "event": spoken(_event(witness.event), Language.EN),
        "conditions": [_condition_json(condition) for condition in witness.event],
        "trials": witness.trials,
        "counts": [witness.likelier_count, witness.rarer_count],
        "first_at_least": at_least,
        "second_at_most": at_most,
    }
    return {
        "refuted": result.refuted,
        "strict_bound": result.strict_bound,
        "witness": test if result.refuted else None,
        "test": test,
        "function": result.function,
        "arguments": {name: _plain(value) for name, value in result.arguments.items()},
        "claim": {"epsilon": result.epsilon, "delta": result.evidence.delta},
        "confidence": result.evidence.confidence,
        **{
            name: getattr(result, name)
            for name in ("differ", "sensitivity", "pairs", "calls", "raised", "cut_short", "seed")
        },
    }


def _condition_json(condition: Condition) -> dict[str, Any]:
    match condition:
        case AmongPatterns():
            return {"one_of": [written(pattern) for pattern in condition.patterns]}
        case AmongOutputs():
            return {"one_of": [written(*output) for output in condition.outputs]}
        case Comparison(feature, threshold, at_least):
            return {**jsonable(feature), "at_least" if at_least else "below": threshold}


def _plain(value: Any) -> Any:
    try:
        return jsonable(value)
    except TypeError:
        return _shown(value)
