"""Choosing releases by purpose, the secret that they keep, and what the officer is told."""

import re
from functools import partial

from nicegui import ui

from leakspan.app.refusal import Refusal
from leakspan.app.screens.fields import (
    explain,
    number_field,
    percent_field,
    radio_field,
    select_field,
    text_field,
)
from leakspan.app.screens.frame import Screen, next_step
from leakspan.app.screens.purposes import COMMON, FOR_ANALYSTS, PURPOSES, Purpose, added_release, free_name
from leakspan.app.screens.widgets import box, button, card, confirm, folded, grid, icon, link, speak, text
from leakspan.core.errors import LeakspanError
from leakspan.core.guarantee import Adjacency
from leakspan.dossier.layout import Place
from leakspan.dossier.scale import RISK_EXPLAINED, at_most, risk_ceiling
from leakspan.report.views.models.accounting import strength
from leakspan.report.words import Words, adjacency_name, given, say

TITLE = say("What do you need to release?", "Que devez-vous diffuser ?")
_ADJACENCIES: dict[str, Words] = {
    Adjacency.SUBSTITUTE.value: say(
        "What a person's record says. Being in the table is no secret, as for a bank's customers or a "
        "town's residents. This is called substitute adjacency.",
        "Ce que dit le dossier d'une personne. Figurer dans la table n'est pas un secret, comme pour les "
        "clients d'une banque ou les habitants d'une ville. C'est l'adjacence par substitution.",
    ),
    Adjacency.ADD_REMOVE.value: say(
        "Whether a person is in the table at all, as for the patients of one clinic. What her record says "
        "is then protected only at about twice the ε. This is called add/remove adjacency.",
        "Le fait même de figurer dans la table, comme pour les patients d'une clinique. Le contenu du "
        "dossier n'est alors protégé qu'à environ deux fois ε. C'est l'adjacence par ajout/retrait.",
    ),
}
_EPSILON = say(
    "Synthetic rows, figures and models get random noise. The number ε (epsilon) says how much one person "
    "can still show through it: the smaller, the safer, and the noisier. The ε of all releases add up, so "
    "they share one budget.",
    "Les lignes synthétiques, les chiffres et les modèles reçoivent un bruit aléatoire. Le nombre ε "
    "(epsilon) dit à quel point une personne peut encore transparaître : plus il est petit, plus c'est sûr, "
    "et plus c'est bruité. Les ε des diffusions s'additionnent : elles partagent un même budget.",
)
_USUAL_EPSILONS = (0.1, 0.5, 1, 3, 10)


def show(screen: Screen) -> None:
    project = screen.project
    with box("purposes"):
        for purpose in COMMON:
            _choice(screen, purpose)
    with folded(say("For analysts", "Pour les analystes")), box("purposes small"):
        for purpose in FOR_ANALYSTS:
            _choice(screen, purpose)
    if project.places:
        with card(say("In this plan", "Dans ce plan")), box("list", "ul"):
            for place in project.places:
                _release(screen, place)
    if project.plan.adds_noise:
        _privacy(screen)
    if project.places:
        _for_the_officer(screen)
        next_step(screen)


def _choice(screen: Screen, purpose: Purpose) -> None:
    with box("purpose", "button", type="button").on("click", lambda: _ask_name(screen, purpose), []):
        icon(purpose.icon)
        text(purpose.title, "title", "span")
        text(purpose.explanation, "muted", "span")


def _ask_name(screen: Screen, purpose: Purpose) -> None:
    def add() -> None:
        wanted = re.sub(r"\W+", "-", name.control.value).strip("-")[:60]
        try:
            if not wanted:
                raise Refusal(say("Give it a name.", "Donnez-lui un nom."))
            changes = added_release(screen.project, purpose, wanted)
            key = next(iter(changes))
            screen.change_plan(changes | {(*key, "recipient"): recipient.control.value.strip() or None})
            screen.go("releases")
        except LeakspanError as error:
            name.fail(explain(error, brief=True))

    with ui.dialog(value=True) as dialog, card(purpose.title, classes="dialog"):
        hint = say("It names its folder in the dossier.", "Ce sera le nom de son répertoire dans le dossier.")
        name = text_field(say("Name", "Nom"), free_name(screen.project, speak(purpose.name)), bool, hint)
        recipient = text_field(say("Who receives it", "Destinataire"), "", bool)
        for field in (name, recipient):
            field.control.props(remove="debounce").on("keydown.enter", add, [])
        name.control.props("autofocus")
        with box("actions"):
            button(say("Cancel", "Annuler"), dialog.close)
            button(say("Add", "Ajouter"), add, "primary")


def _release(screen: Screen, place: Place) -> None:
    def remove() -> None:
        screen.change_plan({(place.kind, place.name): None})
        screen.go("releases")

    def ask() -> None:
        title = say("Remove {name}?", "Retirer {name} ?", name=place.name)
        lead = say(
            "Its settings are lost. What it has spent stays spent.",
            "Ses réglages sont perdus. Ce qu'elle a dépensé le reste.",
        )
        confirm(title, lead, say("Remove it", "La retirer"), remove)

    purpose, keys = PURPOSES[place.kind], screen.project.keys_of(place)
    with box("entry", "li"):
        icon(purpose.icon)
        text(place.name, "name", "span")
        text(purpose.title, "muted", "span")
        text(keys.get("recipient", ""), "muted", "span")
        label = say("Tune {name}", "Régler {name}", name=place.name)
        link(say("Tune", "Régler"), screen.address("tune", release=place.key), aria_label=label)
        label = say("Remove {name}", "Retirer {name}", name=place.name)
        button(say("Remove", "Retirer"), ask, "plain", aria_label=label)


def _privacy(screen: Screen) -> None:
    project = screen.project
    assert project.plan.budget is not None

    def save(adjacency: str) -> None:
        now = screen.project
        if now.ledger is not None and now.ledger.exists() and now.plan.budget is not None:
            field.show(now.plan.budget.adjacency.value)
            raise Refusal(
                say(
                    "The ledger fixed this at its first run.", "Le registre l'a fixé à sa première exécution."
                )
            )
        screen.change_plan({("budget", "adjacency"): adjacency})

    with box("columns-2"):
        title = say("Which secret must be kept?", "Quel secret faut-il garder ?")
        with card(title):
            field = radio_field(title, _ADJACENCIES, project.plan.budget.adjacency.value, save)
            text(
                say("If both matter, choose the first.", "Si les deux comptent, choisissez le premier."),
                "hint",
            )
        with card(say("What is ε?", "Qu'est-ce que ε ?"), _EPSILON):
            header: list[Words] = [
                "ε",
                say("Protection", "Protection"),
                say("Risk, at most", "Risque, au plus"),
            ]
            grid(
                header,
                ([given(each), strength(each), at_most(risk_ceiling(each))] for each in _USUAL_EPSILONS),
            )
            text(RISK_EXPLAINED, "hint")


def _for_the_officer(screen: Screen) -> None:
    plan = screen.project.plan

    def save(*key: str) -> partial[None]:
        return partial(lambda value: screen.change_plan({key: value}))

    lead = say(
        "These words head the page that the officer signs. They cost nothing to change.",
        "Ces mots figurent en tête de la page que signe le délégué. Les modifier ne coûte rien.",
    )
    with card(say("For the officer", "Pour le délégué à la protection des données"), lead):
        with box("across"):
            text_field(say("Title", "Titre"), plan.title, save("title"))
            text_field(
                say("Who answers for the data", "Responsable des données"), plan.curator, save("curator")
            )
        with box("across"):
            text_field(say("Recipient", "Destinataire"), plan.recipient, save("recipient"))
            text_field(say("Purpose", "Finalité"), plan.purpose, save("purpose"))
        limits = plan.thresholds
        with folded(
            say("Your organisation's thresholds", "Les seuils de votre organisme"), is_open=bool(limits)
        ):
            hint = say(
                "Each is optional. A run stops before it spends if a release is known to miss one.",
                "Chacun est facultatif. Une exécution s'arrête avant toute dépense si un seuil ne peut être "
                "tenu.",
            )
            text(hint, "hint")
            with box("thresholds"):
                for key, label in (
                    ("max_risk", say("Greatest risk", "Risque maximal")),
                    ("min_usefulness", say("Least usefulness", "Utilité minimale")),
                ):
                    percent_field(label, getattr(limits, key), save("thresholds", key))
                for key, label, options in (
                    ("max_epsilon", say("Greatest ε of a release", "ε maximal d'une diffusion"), {}),
                    ("max_total_epsilon", say("Greatest ε in all", "ε maximal au total"), {}),
                    ("max_total_delta", say("Greatest δ in all", "δ maximal au total"), {"least": 0}),
                    ("min_k", say("Least k of a table", "k minimal d'une table"), {"whole": True}),
                    (
                        "max_alone",
                        say("People alone, at most", "Personnes isolées, au plus"),
                        {"whole": True, "least": 0},
                    ),
                ):
                    number_field(label, getattr(limits, key), save("thresholds", key), **options)
                choices: dict[str, Words] = {each.value: adjacency_name(each) for each in Adjacency}
                select_field(
                    say("Required adjacency", "Adjacence exigée"),
                    {"": say("either", "indifférente"), **choices},
                    str(limits.adjacency or ""),
                    lambda name: save("thresholds", "adjacency")(name or None),
                )
