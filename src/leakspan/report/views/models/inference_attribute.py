"""An attribute attack. Leakage is what it gains on members beyond what it gains on non-members."""

from typing import Any

from leakspan.accounting.curves import trade_off
from leakspan.audit.inference.results import AttributeMethod, AttributeResult, Band, Measurement
from leakspan.core.guarantee import Adjacency
from leakspan.report import plots
from leakspan.report.document import Block, Callout, Grid, Paragraph, Plot, Section, Tone, View
from leakspan.report.views.models.inference import (
    NOTHING_FOUND,
    SEEDED,
    method_section,
    setting_json,
    share_words,
    stored_rows_words,
    value_name,
    warnings_of,
)
from leakspan.report.views.models.inference_plots import draw_accuracies
from leakspan.report.words import (
    INTERNAL_EVIDENCE,
    Text,
    Words,
    about,
    count,
    joined,
    percent,
    percent_up,
    say,
    up,
)

_NAMES = {
    AttributeMethod.CONFIDENCE: say("confidence", "confiance"),
    AttributeMethod.CALIBRATED: say("calibrated", "étalonnée"),
}
_IMPUTER = say("imputer (no model)", "imputation (sans modèle)")
_MAJORITY = say("commonest value", "valeur la plus fréquente")
_MOST_VALUES_LISTED = 12


def attribute_view(result: AttributeResult) -> View:
    blocks: list[Block] = [
        Paragraph(joined(_question(result), _outcome(result)), lead=True),
        *warnings_of(result.setting, above_ceiling=result.above_ceiling),
        _plot(result),
        _figures(result),
        *_promise(result),
        _method(result),
        Callout(INTERNAL_EVIDENCE, Tone.WARNING),
    ]
    title = say(
        "Does the model give away “{secret}”?", "Le modèle trahit-il « {secret} » ?", secret=result.secret
    )
    failed = result.above_ceiling and not result.setting.tables_differ
    return View(Section(title, blocks), _json(result), failed=failed)


def _question(result: AttributeResult) -> Text:
    secret = say("“{name}”", "« {name} »", name=result.secret)
    if isinstance(result.values[0], Band):
        secret = say(
            "which of {bands} ranges {secret} lies in",
            "dans laquelle de {bands} tranches se situe {secret}",
            bands=count(len(result.values)),
            secret=secret,
        )
    return say(
        "Knowing the rest of a person's record, we used the model to guess {secret}. We were right for "
        "{members} of the people whom it was trained on (members), and for {others} of those whom it never "
        "saw. With no model at all, other people's records give {imputer} and {imputer_others}.",
        "Connaissant le reste du dossier d'une personne, nous avons utilisé le modèle pour deviner "
        "{secret}. Nous avons vu juste pour {members} des personnes ayant servi à l'entraîner (les "
        "membres) et pour {others} de celles qu'il n'a jamais vues. Sans aucun modèle, les dossiers d'autres "
        "personnes permettent d'atteindre {imputer} et {imputer_others}.",
        secret=secret,
        members=percent(result.best.members.value),
        others=percent(result.best.non_members.value),
        imputer=percent(result.imputer.value),
        imputer_others=percent(result.imputer_on_non_members.value),
    )


def _outcome(result: AttributeResult) -> Text:
    if result.setting.stored_rows is not None:
        return stored_rows_words(result.setting.stored_rows)
    if result.setting.tables_differ:
        return say(
            "The two groups differ even without the model, so a gap between them cannot be read as leakage.",
            "Les deux groupes diffèrent même sans le modèle : un écart entre eux ne peut donc pas être lu "
            "comme une fuite.",
        )
    if result.leaks:
        return say(
            "The model helps more on its members than on others, by {points} points: that excess is leakage "
            "from training. The rest is correlation, which holds for anyone.",
            "Le modèle aide davantage pour ses membres que pour les autres, de {points} points : cet "
            "excédent est une fuite due à l'entraînement. Le reste tient aux corrélations, qui valent pour "
            "tout le monde.",
            points=about(100 * result.best.excess.value, 2),
        )
    failed = say(
        "The model does not clearly help more on its members than on others, so what we found is "
        "correlation, which holds for anyone, and not leakage from training.",
        "Le modèle n'aide pas nettement plus pour ses membres que pour les autres : nous n'avons trouvé que "
        "des corrélations, qui valent pour tout le monde, et non une fuite due à l'entraînement.",
    )
    return joined(failed, NOTHING_FOUND)


def _figures(result: AttributeResult) -> Grid:
    header = [
        say("Guess", "Méthode"),
        say("Members", "Membres"),
        say("Non-members", "Non-membres"),
        say("Excess: the leakage", "Excédent : la fuite"),
    ]
    rows: list[list[Words]] = [
        [
            say("{name} attack", "attaque « {name} »", name=_NAMES[attack.name]),
            *map(share_words, (attack.members, attack.non_members, attack.excess)),
        ]
        for attack in result.attacks
    ]
    rows += [
        [_IMPUTER, share_words(result.imputer), share_words(result.imputer_on_non_members), ""],
        [_MAJORITY, share_words(result.majority), "", ""],
    ]
    return Grid(header, rows)


def _plot(result: AttributeResult) -> Plot:
    bars: list[tuple[Words, str, Measurement]] = [
        (say("attack, on members", "attaque, sur les membres"), plots.ATTACK, result.best.members),
        (say("attack, on non-members", "attaque, sur les non-membres"), plots.AFTER, result.best.non_members),
        (say("imputer, on members", "imputation, sur les membres"), plots.MUTED, result.imputer),
        (
            say("imputer, on non-members", "imputation, sur les non-membres"),
            plots.MUTED,
            result.imputer_on_non_members,
        ),
        (_MAJORITY, plots.MUTED, result.majority),
    ]
    caption = say(
        "Leakage is the gap between the first two bars, less the gap between the next two: the imputer never "
        "sees the model, so its gap is only the luck of the draw.",
        "La fuite est l'écart entre les deux premières barres, moins l'écart entre les deux suivantes : "
        "l'imputation ne voit jamais le modèle, et son écart ne tient qu'au hasard du tirage.",
    )
    return Plot(lambda figure, speak: draw_accuracies(figure, speak, bars), caption, 2.6)


def _ceiling(result: AttributeResult) -> dict[str, Any] | None:
    accounting = result.setting.accounting
    if accounting is None:
        return None
    return {
        "adjacency": Adjacency.SUBSTITUTE,
        "epsilon": accounting.epsilon.substitute,
        "delta": accounting.delta,
        "accuracy_from_even_odds": trade_off(accounting.schedule, Adjacency.SUBSTITUTE).best_accuracy,
    }


def _promise(result: AttributeResult) -> list[Block]:
    ceiling, guarantee = _ceiling(result), result.setting.guarantee
    if ceiling is None or guarantee is None:
        return []
    proved = say(
        "What is proved (substitute adjacency, ε = {epsilon}, δ = {delta}): an attacker who knows everyone "
        "else's record, and still finds two values of a member's secret equally likely, is right at most "
        "{share} of the time. Correlation makes the odds uneven, so the accuracies above may be higher.",
        "Ce qui est prouvé (adjacence par substitution, ε = {epsilon}, δ = {delta}) : un attaquant qui "
        "connaît tous les autres dossiers, et juge encore équiprobables deux valeurs du secret d'un membre, "
        "voit juste au plus {share} du temps. Les corrélations rompent cet équilibre : les taux ci-dessus "
        "peuvent donc être plus élevés.",
        epsilon=up(ceiling["epsilon"]),
        delta=up(ceiling["delta"]),
        share=percent_up(ceiling["accuracy_from_even_odds"]),
    )
    return [Paragraph(joined(proved, SEEDED) if guarantee.rehearsal else proved)]


def _method(result: AttributeResult) -> Section:
    names = [value_name(value) for value in result.values[:_MOST_VALUES_LISTED]]
    if len(result.values) > _MOST_VALUES_LISTED:
        names.append(say("… ({count} in all)", "… ({count} en tout)", count=count(len(result.values))))
    attacked = say(
        "{members} members and {others} non-members, one row each",
        "{members} membres et {others} non-membres, une ligne par personne",
        members=count(result.members),
        others=count(result.non_members),
    )
    facts: list[tuple[Words, Words]] = [
        (say("Values of the secret", "Valeurs du secret"), joined(*names, separator=" · ")),
        (say("People attacked", "Personnes attaquées"), attacked),
    ]
    note = say(
        "The confidence attack tries each value and keeps the one that the model finds likeliest, weighed by "
        "how common it is among similar people. The calibrated attack starts from the imputer, and moves "
        "towards the value that the model favours more than reference models trained without the person. "
        "The imputer is a logistic model of other people's records. The intervals of the excess allow for "
        "trying both attacks.",
        "L'attaque « confiance » essaie chaque valeur et garde celle que le modèle juge la plus probable, "
        "pondérée par sa fréquence chez des personnes semblables. L'attaque « étalonnée » part de "
        "l'imputation, puis penche vers la valeur que le modèle favorise davantage que des modèles de "
        "référence entraînés sans la personne. L'imputation est un modèle logistique tiré des dossiers "
        "d'autres personnes. Les intervalles de l'excédent tiennent compte des deux essais.",
    )
    return method_section(result.setting, facts, [note])


def _json(result: AttributeResult) -> dict[str, Any]:
    best = result.best
    return {
        "secret": result.secret,
        "values": result.values,
        "leaks": result.leaks,
        "best": best.name,
        "accuracy": {
            "members": best.members,
            "non_members": best.non_members,
            "imputer": result.imputer,
            "majority": result.majority,
        },
        "imputer_on_non_members": result.imputer_on_non_members,
        "excess": best.excess,
        "attacks": result.attacks,
        "attacked": {"members": result.members, "non_members": result.non_members},
        "ceiling": _ceiling(result),
        "above_ceiling": result.above_ceiling,
        **setting_json(result.setting),
    }
