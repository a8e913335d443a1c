"""The budget itself: its terms while they can still be chosen, and then its account."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path

from leakspan.app.figures import amount
from leakspan.app.folder import files_in, inside, name_in
from leakspan.app.project import Project
from leakspan.app.refusal import Refusal
from leakspan.app.screens.fields import explain, number_field, select_field, text_field, written
from leakspan.app.screens.frame import Panel, Screen
from leakspan.app.screens.widgets import bar, box, button, callout, card, confirm, facts, folded, grid, text
from leakspan.app.tasks import plans
from leakspan.core.errors import LeakspanError
from leakspan.core.rounding import exact
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.payments import LEDGER_SUFFIX
from leakspan.dossier.scale import at_most, risk_ceiling
from leakspan.ledger import Envelope, Statement
from leakspan.report.document import Tone
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.views.models.accounting import strength
from leakspan.report.words import Words, given, guarantee_words, say

_MOST_ENTRIES_SHOWN = 50
_LONGEST_DESCRIPTION = 90
_DELTA = say(
    "A slack in the guarantee. Keep it well below 1 / people.",
    "Un jeu dans la garantie. À garder bien sous 1 / personnes.",
)
_FOR_MODELS = say("Of which for models", "Dont pour les modèles")


def epsilon_words(epsilon: float, delta: float) -> Words:
    return say(
        "Protection: {strength}. The risk is at most {risk}.",
        "Protection : {strength}. Le risque est d'au plus {risk}.",
        strength=strength(epsilon),
        risk=at_most(risk_ceiling(epsilon, delta)),
    )


def show(screen: Screen, changed: Callable[[], None]) -> None:
    """`changed` is called when the plan's budget has changed."""
    project = screen.project
    assert project.ledger is not None
    file = project.ledger
    if not file.exists():
        return _terms(screen, project, changed)
    with card(say("The budget", "Le budget")):
        panel = Panel(screen, "two-lines")
    return panel.load(
        lambda: screen.session.reader.call(plans.statement, file), lambda found: _account(screen, file, found)
    )


def _terms(screen: Screen, project: Project, changed: Callable[[], None]) -> None:
    budget = project.plan.budget
    assert budget is not None

    def save(key: str, value: object) -> None:
        screen.change_plan({("budget", key): value})
        advise()
        changed()

    def save_delta(delta: float) -> None:
        if delta >= 1:
            raise Refusal(say("Enter a number below 1.", "Saisissez un nombre inférieur à 1."))
        save("delta", delta)

    def save_for_models(epsilon: float | None) -> None:
        save("training", epsilon and list(_for_models(epsilon, screen.project.stated["budget"]["delta"])))

    def advise() -> None:
        now = screen.project
        assert now.plan.budget is not None
        cap, asked = now.plan.budget, _asked(now)
        advice.clear()
        with advice:
            text(epsilon_words(cap.epsilon, cap.delta), "name")
            if cap.training is None and not _asked(now, Envelope.TRAINING):
                words = say(
                    "Nothing is kept for models. If you may want one later, set its part aside now.",
                    "Rien n'est réservé aux modèles. Si vous pouvez en vouloir un plus tard, réservez sa "
                    "part dès maintenant.",
                )
                text(words, "hint")
            if asked and asked != cap.epsilon:
                words = say(
                    "This plan's releases ask for ε = {asked}. What is left over stays for later ones, but "
                    "the guarantee that the officer reads is the whole budget's.",
                    "Les diffusions de ce plan demandent ε = {asked}. Le reste servira plus tard, mais la "
                    "garantie que lit le délégué est celle du budget entier.",
                    asked=given(asked),
                )
                text(words, "hint")
                label = say("Set the budget to {asked}", "Fixer le budget à {asked}", asked=given(asked))
                with box():
                    button(label, lambda: total.control.set_value(written(asked)))

    lead = say(
        "The most that all releases about these people may ever leak together. The first run writes it in a "
        "ledger, and then it cannot change.",
        "Le maximum que toutes les diffusions sur ces personnes pourront laisser fuir ensemble. La première "
        "exécution l'inscrit dans un registre, et il ne change plus ensuite.",
    )
    with card(say("A new budget", "Un nouveau budget"), lead):
        with box("across"):
            label = say("ε in all", "ε au total")
            total = number_field(label, budget.epsilon, lambda value: save("epsilon", value), required=True)
            hint = say(
                "By default, what this plan's models ask.", "Par défaut, ce que demandent ceux du plan."
            )
            kept = None if budget.training is None else budget.training[0]
            for field in (
                number_field(_FOR_MODELS, kept, save_for_models, hint),
                number_field("δ (delta)", budget.delta, save_delta, _DELTA, required=True, least=0),
            ):
                field.box.classes(remove="narrow")
        advice = box("stack tight")
        advise()
        _other_ledgers(screen, project)


def _asked(project: Project, envelope: Envelope | None = None) -> float:
    """The ε that the plan's releases state: all of them, or those that charge this envelope."""
    places = (place for place in project.places if envelope in (None, kind_of(place.kind).envelope))
    return float(sum(Decimal(str(project.keys_of(place).get("epsilon", 0))) for place in places))


def _for_models(epsilon: float, delta: float) -> tuple[float, float]:
    """They get half of the budget's `delta`, which is enough for five models at their default."""
    return epsilon, float(Decimal(str(delta)) / 2) if epsilon else 0


def _other_ledgers(screen: Screen, project: Project) -> None:
    """A new file of the same people must not get a new budget unawares."""

    async def use(name: str) -> None:
        file = inside(project.root, name)
        _follow(screen, file, await screen.session.reader.call(plans.statement, file))

    if names := [screen.shown(file) for file in files_in(project.root) if file.name.endswith(LEDGER_SUFFIX)]:
        words = say(
            "This folder has other ledgers. If one is about the same people, charge that one: two budgets "
            "add up for whoever is in both.",
            "Ce répertoire contient d'autres registres. Si l'un porte sur les mêmes personnes, imputez "
            "celui-là : deux budgets s'additionnent pour qui figure dans les deux.",
        )
        callout(words, Tone.WARNING)
        select_field(say("Charge another ledger", "Imputer un autre registre"), names, None, use).box.classes(
            "wide"
        )


def _follow(screen: Screen, file: Path, statement: Statement) -> None:
    """Name this ledger in the plan, with its terms."""
    cap = statement.terms.guarantee
    keys = {"epsilon": cap.epsilon, "delta": cap.delta, "adjacency": cap.adjacency.value, "training": None}
    keys["ledger"] = name_in(screen.project.file.parent, file)
    screen.change_plan({("budget", key): value for key, value in keys.items()})
    screen.go("budget")


def _account(screen: Screen, file: Path, statement: Statement) -> None:
    cap, spent, budget = statement.terms.guarantee, float(statement.spent.epsilon), screen.project.plan.budget
    bar((spent / cap.epsilon, "spent"), classes="thick")
    models = statement.terms.envelopes.get(Envelope.TRAINING)
    facts(
        [
            (say("Guarantee", "Garantie"), guarantee_words(cap)),
            *renewal_facts(statement.renewal),
            (say("Spent", "Dépensé"), say("ε = {spent}", "ε = {spent}", spent=amount(spent))),
            (
                say("Kept for models", "Réservé aux modèles"),
                say("ε = {kept}", "ε = {kept}", kept=given(float(models.epsilon if models else 0))),
            ),
            (say("Ledger", "Registre"), screen.shown(file)),
        ]
    )
    if budget is None or (budget.epsilon, budget.delta, budget.adjacency) != (
        cap.epsilon,
        cap.delta,
        cap.adjacency,
    ):
        label = say("Write these terms in the plan", "Inscrire ces termes dans le plan")
        with box():
            button(label, lambda: _follow(screen, file, statement))
    with folded(say("What was spent", "Ce qui a été dépensé")):
        rows: list[list[Words]] = [
            [
                entry.time[:10],
                " ".join(entry.description.split())[:_LONGEST_DESCRIPTION],
                amount(cost.epsilon),
            ]
            for entry in statement.paid[-_MOST_ENTRIES_SHOWN:]
            if entry.charge is not None and (cost := entry.charge.under(cap.adjacency)) is not None
        ]
        grid([say("Date", "Date"), say("For", "Objet"), "ε"], rows)
    with folded(say("Open a new period", "Ouvrir une nouvelle période")):
        _renewal(screen, file, statement)


def _renewal(screen: Screen, file: Path, statement: Statement) -> None:
    """It starts from what the plan asks, since a period is opened to pay for that."""
    project, reader = screen.project, screen.session.reader
    epsilon, models = _asked(project) or statement.terms.guarantee.epsilon, _asked(project, Envelope.TRAINING)
    amounts = {"epsilon": epsilon, "models": models, "delta": statement.terms.guarantee.delta}

    def ask() -> None:
        if not name.control.value.strip():
            return name.fail(say("Name the period, such as 2027.", "Nommez la période, par exemple 2027."))
        if any(field.has_failed for field in numbers):
            return None
        lead = say(
            "For someone who is in every period, the guarantee weakens from ε = {before} to ε = {after}. "
            "What this period has left is lost. This cannot be undone.",
            "Pour qui figure dans toutes les périodes, la garantie passe de ε = {before} à ε = {after}. Le "
            "reliquat de la période en cours est perdu. C'est irréversible.",
            before=amount(statement.guarantee.epsilon),
            after=amount(statement.total.epsilon + exact(amounts["epsilon"])),
        )
        return confirm(
            say("Open a new period?", "Ouvrir une nouvelle période ?"),
            lead,
            say("Open it", "L'ouvrir"),
            renew,
        )

    async def renew() -> None:
        kept, period = _for_models(amounts["models"], amounts["delta"]), name.control.value.strip()
        try:
            await reader.call(plans.renew, file, period, amounts["epsilon"], amounts["delta"], kept)
            _follow(screen, file, await reader.call(plans.statement, file))
        except LeakspanError as error:
            name.fail(explain(error))

    words = say(
        "A new period has a budget of its own, as for next year's figures. It undoes nothing: for someone "
        "who stays in the table, the budgets add up, and every page says so. Releases that have not changed "
        "stay free, so leave them out of the amounts.",
        "Une nouvelle période a son propre budget, par exemple pour les chiffres de l'an prochain. Elle "
        "n'efface rien : pour qui reste dans la table, les budgets s'additionnent, et chaque page le dit. "
        "Les diffusions inchangées restent sans frais : ne les comptez pas dans ces montants.",
    )
    callout(words)
    with box("across"):
        name = text_field(say("Name of the period", "Nom de la période"), "", bool)
        labels: dict[str, Words] = {
            "epsilon": say("Its ε in all", "Son ε au total"),
            "models": _FOR_MODELS,
            "delta": "δ (delta)",
        }
        numbers = [
            number_field(label, amounts[key], partial(amounts.__setitem__, key), required=True, least=0)
            for key, label in labels.items()
        ]
    button(say("Close this period, and open the new one", "Clore cette période, et ouvrir la nouvelle"), ask)
