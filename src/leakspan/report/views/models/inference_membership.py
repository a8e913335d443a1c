"""A membership attack: who could be picked out of the training data, and how surely."""

from typing import Any

from leakspan.accounting.curves import trade_off
from leakspan.audit.inference.rates import FALSE_POSITIVE_RATES, non_members_needed
from leakspan.audit.inference.results import ExposedKind, MembershipAttack, MembershipMethod, MembershipResult
from leakspan.core.guarantee import Adjacency
from leakspan.report import plots
from leakspan.report.document import Block, Callout, Grid, Paragraph, Plot, Section, Tone, View
from leakspan.report.views.models.inference import (
    NOTHING_FOUND,
    SEEDED,
    area_words,
    method_section,
    setting_json,
    share_words,
    stored_rows_words,
    target_name,
    value_name,
    warnings_of,
)
from leakspan.report.views.models.inference_plots import draw_rocs
from leakspan.report.words import (
    INTERNAL_EVIDENCE,
    Text,
    Words,
    count,
    given,
    joined,
    percent,
    percent_up,
    say,
    up,
)

_NAMES = {
    MembershipMethod.LOSS: say("loss", "perte"),
    MembershipMethod.LIRA_ONLINE: say("LiRA, online", "LiRA, en ligne"),
    MembershipMethod.LIRA_OFFLINE: say("LiRA, offline", "LiRA, hors ligne"),
    MembershipMethod.RMIA_ONLINE: say("RMIA, online", "RMIA, en ligne"),
    MembershipMethod.RMIA_OFFLINE: say("RMIA, offline", "RMIA, hors ligne"),
}


def membership_view(result: MembershipResult, beside: MembershipResult | None = None) -> View:
    """`beside` is the same attack on another model, such as that of `attack_overfitted`."""
    lead = [_question(result), _outcome(result), *_promise(result)]
    if beside is not None:
        lead.append(_comparison(beside))
    blocks: list[Block] = [
        Paragraph(joined(*lead), lead=True),
        *warnings_of(result.setting, above_ceiling=result.above_ceiling),
        _plot(result, beside),
        _figures(result),
        Paragraph(_legend(result)),
        _exposed(result),
    ]
    if beside is not None:
        title = say(
            "For comparison: {model}", "À titre de comparaison : {model}", model=target_name(beside.setting)
        )
        blocks.append(Section(title, [_figures(beside), _exposed(beside), _method(beside)], detail=True))
    blocks += [_method(result), Callout(INTERNAL_EVIDENCE, Tone.WARNING)]
    keys = _json(result) if beside is None else {**_json(result), "beside": _json(beside)}
    title = say("Who was in the training data?", "Qui figurait dans les données d'entraînement ?")
    return View(
        Section(title, blocks), keys, failed=result.above_ceiling and not result.setting.tables_differ
    )


def _question(result: MembershipResult) -> Text:
    return say(
        "We asked the model about {members} people whom it was trained on (members) and {others} whom it "
        "never saw, and tried to tell them apart.",
        "Nous avons interrogé le modèle sur {members} personnes ayant servi à l'entraîner (les membres) et "
        "sur {others} qu'il n'a jamais vues, puis tenté de les distinguer.",
        members=count(result.setting.members),
        others=count(result.setting.non_members),
    )


def _success(result: MembershipResult) -> Text:
    return percent(result.best.accuracy.value, 2)


def _outcome(result: MembershipResult) -> Text:
    if result.setting.stored_rows is not None:
        return stored_rows_words(result.setting.stored_rows)
    if result.setting.tables_differ:
        return say(
            "The two groups differ even without the model, so this attack cannot measure what it leaks.",
            "Les deux groupes diffèrent même sans le modèle : cette attaque ne peut donc pas mesurer ce "
            "qu'il laisse fuir.",
        )
    if result.leaks:
        return say(
            "The model keeps a trace of its members: the best attack beat chance, and was right {share} of "
            "the time, where a coin gets 50 %.",
            "Le modèle garde une trace de ses membres : la meilleure attaque fait mieux que le hasard et "
            "voit juste {share} du temps, contre 50 % à pile ou face.",
            share=_success(result),
        )
    failed = say(
        "No attack clearly beat a coin: the best was right {share} of the time.",
        "Aucune attaque ne fait nettement mieux que pile ou face : la meilleure voit juste {share} du temps.",
        share=_success(result),
    )
    return joined(failed, NOTHING_FOUND)


def _promise(result: MembershipResult) -> list[Text]:
    ceiling, guarantee = _ceiling(result), result.setting.guarantee
    if ceiling is None or guarantee is None:
        return []
    proved = say(
        "What is proved is that no attack can be right more than {share} of the time, on average.",
        "Il est prouvé qu'aucune attaque ne peut voir juste plus de {share} du temps, en moyenne.",
        share=percent_up(ceiling["accuracy"]),
    )
    return [proved, SEEDED] if guarantee.rehearsal else [proved]


def _comparison(beside: MembershipResult) -> Text:
    return say(
        "For comparison ({model}, {members} members), the same attacks were right {share} of the time.",
        "À titre de comparaison ({model}, {members} membres), les mêmes attaques voient juste {share} du "
        "temps.",
        model=target_name(beside.setting),
        members=count(beside.setting.members),
        share=_success(beside),
    )


def _ceiling(result: MembershipResult) -> dict[str, Any] | None:
    accounting = result.setting.accounting
    if accounting is None:
        return None
    curve = trade_off(accounting.schedule, Adjacency.ADD_REMOVE)
    return {
        "adjacency": Adjacency.ADD_REMOVE,
        "epsilon": accounting.epsilon.add_remove,
        "delta": accounting.delta,
        "accuracy": curve.best_accuracy,
        "true_positive_rates": {rate: 1 - float(curve(rate)) for rate in FALSE_POSITIVE_RATES},
    }


def _figures(result: MembershipResult) -> Grid:
    """A false-positive rate gets no column if there are too few non-members to measure it."""
    shown = [rate for rate, found in result.best.true_positive_rates.items() if found is not None]
    header: list[Words] = [
        say("Attack", "Attaque"),
        "AUC",
        say("Right", "Réussite"),
        *(say("Found at {rate}", "Retrouvés à {rate}", rate=percent(rate)) for rate in shown),
    ]
    rows: list[list[Words]] = [
        [
            _NAMES[attack.name],
            area_words(attack.auc),
            share_words(attack.accuracy),
            *(share_words(found) for found in attack.true_positive_rates.values() if found is not None),
        ]
        for attack in result.attacks
    ]
    if (ceiling := _ceiling(result)) is not None:
        most = (percent_up(ceiling["true_positive_rates"][rate]) for rate in shown)
        rows.append([say("proved ceiling", "plafond prouvé"), "", percent_up(ceiling["accuracy"]), *most])
    return Grid(header, rows)


def _legend(result: MembershipResult) -> Text:
    meaning = say(
        "AUC is the chance that a member looks more like one than a non-member does; 0.5 is a blind guess. "
        "“Found at 1\N{NO-BREAK SPACE}%” is the share of members picked out while naming "
        "1\N{NO-BREAK SPACE}% of non-members by mistake.",
        "L'AUC est la probabilité qu'un membre paraisse plus familier au modèle qu'un non-membre ; 0,5 "
        "correspond au hasard. « Retrouvés à 1 % » est la part des membres repérés en désignant à tort 1 % "
        "des non-membres.",
    )
    declined = [
        say(
            "The rate at {rate} is not given: it takes {needed} non-members.",
            "Le taux à {rate} n'est pas donné : il y faudrait {needed} non-membres.",
            rate=percent(rate),
            needed=count(non_members_needed(rate)),
        )
        for rate, found in result.best.true_positive_rates.items()
        if found is None
    ]
    return joined(meaning, *declined)


def _plot(result: MembershipResult, beside: MembershipResult | None) -> Plot:
    curves: list[tuple[Words, str, MembershipAttack]]
    if beside is None:
        colours = dict(zip(MembershipMethod, (plots.SERIES[-1], *plots.SERIES), strict=False))
        curves = [(_NAMES[attack.name], colours[attack.name], attack) for attack in result.attacks]
    else:
        curves = [
            (joined(target_name(each.setting), _NAMES[each.best.name], separator="\n"), colour, each.best)
            for each, colour in ((beside, plots.BEFORE), (result, plots.AFTER))
        ]
    caption = say(
        "The further a curve rises above the diagonal, the more the model tells. The left side matters most: "
        "there the attacker is almost never wrong. The faint part of a curve rests on fewer than ten "
        "non-members, and luck alone can carry it far.",
        "Plus une courbe s'élève au-dessus de la diagonale, plus le modèle en dit. La partie gauche compte "
        "le plus : l'attaquant ne s'y trompe presque jamais. La portion pâle d'une courbe repose sur moins "
        "de dix non-membres, et le seul hasard peut l'emmener loin.",
    )
    return Plot(lambda figure, speak: draw_rocs(figure, speak, curves, result.setting), caption, 4.0)


def _exposed(result: MembershipResult) -> Section:
    title = say("The most exposed kinds of record", "Les types de dossiers les plus exposés")
    if not result.exposed:
        none = say(
            "No kind of record is clearly more exposed than the rest.",
            "Aucun type de dossier n'est nettement plus exposé que les autres.",
        )
        return Section(title, [Paragraph(none)])
    header = [
        say("Kind", "Type"),
        say("Members", "Membres"),
        say("AUC ({attack})", "AUC ({attack})", attack=_NAMES[result.best.name]),
    ]
    rows = [[_kind_name(kind), count(kind.members), area_words(kind.auc)] for kind in result.exposed]
    return Section(title, [Grid(header, rows)])


def _kind_name(kind: ExposedKind) -> Text:
    if kind.column is None or kind.value is None:
        return say(
            "a label that the rest of the record makes unlikely",
            "une étiquette que le reste du dossier rend improbable",
        )
    return say("{column}: {value}", "{column} : {value}", column=kind.column, value=value_name(kind.value))


def _method(result: MembershipResult) -> Section:
    facts: list[tuple[Words, Words]] = []
    notes = [
        say(
            "The loss attack names the people whose label the model is surest of. LiRA and RMIA ask whether "
            "it is surer than reference models: those trained without the person (offline), or also those "
            "trained with her (online). A person with several rows gets one score.",
            "L'attaque par la perte désigne les personnes dont le modèle prédit l'étiquette avec le plus "
            "d'assurance. LiRA et RMIA le comparent à des modèles de référence : ceux entraînés sans la "
            "personne (hors ligne), ou aussi ceux entraînés avec elle (en ligne). Une personne qui a "
            "plusieurs lignes reçoit un seul score.",
        )
    ]
    if result.rmia_a is not None:
        rmia = say(
            "a = {a}, tuned on a reference model; γ = 1; compared with the whole population",
            "a = {a}, réglé sur un modèle de référence ; γ = 1 ; comparaison à toute la population",
            a=given(result.rmia_a),
        )
        facts.append(("RMIA", rmia))
    if (accounting := result.setting.accounting) is not None:
        notes.append(
            say(
                "Membership is the add/remove question, so the ceiling is that curve (ε = {epsilon}, "
                "δ = {delta}), whichever adjacency the noise was chosen for. It takes each person to have "
                "joined the training at random.",
                "L'appartenance relève de l'ajout/retrait : le plafond est donc cette courbe (ε = {epsilon}, "
                "δ = {delta}), quelle que soit l'adjacence retenue pour régler le bruit. Il suppose que "
                "chaque personne est entrée au hasard dans l'entraînement.",
                epsilon=up(accounting.epsilon.add_remove),
                delta=up(accounting.delta),
            )
        )
    return method_section(result.setting, facts, notes)


def _json(result: MembershipResult) -> dict[str, Any]:
    attacks = [
        {name: value for name, value in vars(attack).items() if not name.endswith("_scores")}
        for attack in result.attacks
    ]
    return {
        "leaks": result.leaks,
        "best": result.best.name,
        "attacks": attacks,
        "ceiling": _ceiling(result),
        "above_ceiling": result.above_ceiling,
        "exposed": result.exposed,
        "rmia_a": result.rmia_a,
        **setting_json(result.setting),
    }
