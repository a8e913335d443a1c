"""What is spent, what this run costs, and the one button of the app that spends."""

from collections.abc import Callable

from leakspan.app.figures import amount
from leakspan.app.folder import next_dossier
from leakspan.app.jobs import Job
from leakspan.app.project import Project, as_python_reads_it
from leakspan.app.screens import ledger
from leakspan.app.screens.fields import checkbox_field
from leakspan.app.screens.frame import Panel, Screen
from leakspan.app.screens.verdicts import verdict_row
from leakspan.app.screens.waiting import watch
from leakspan.app.screens.widgets import bar, box, button, callout, card, folded, language, link, text
from leakspan.app.tasks import plans
from leakspan.core.errors import LeakspanError
from leakspan.ledger.errors import BudgetExceeded
from leakspan.report.document import Tone
from leakspan.report.words import Words, guarantee_words, joined, say

TITLE = say("What will this run cost?", "Que coûtera cette exécution ?")
_NEARLY = 0.99
_TOO_DEAR = say(
    "The releases do not fit the budget. Models must fit in the part that is kept for them, and the others "
    "in the rest. Lower an ε or remove a release; or, above, raise a new budget or open a new period.",
    "Les diffusions dépassent le budget. Les modèles doivent tenir dans la part qui leur est réservée, et "
    "les autres dans le reste. Baissez un ε ou retirez une diffusion ; ou, plus haut, relevez un budget neuf "
    "ou ouvrez une nouvelle période.",
)


def show(screen: Screen) -> None:
    project = screen.project
    if _is_running(screen, project):
        words = say("This plan is being run.", "Ce plan est en cours d'exécution.")
        return _first(screen, words, say("See its progress", "Voir l'avancement"), "dossier")
    if project.schema.drafted:
        words = say(
            "The public facts are not confirmed yet.", "Les faits publics ne sont pas encore confirmés."
        )
        return _first(screen, words, say("Check them", "Les vérifier"), "facts")
    if not project.places:
        words = say("The plan has no release yet.", "Le plan n'a pas encore de diffusion.")
        return _first(screen, words, say("Choose one", "En choisir une"), "releases")

    def price() -> None:
        now = screen.project
        if not screen.session.may_run_code(now):
            panel.cancel()
            with panel.redrawn():
                _ask_about_code(screen, now, price)
            return
        state, last_run = now.state(), screen.session.latest("run", now.file)
        job = screen.session.job("price", now.file, (state, last_run), plans.price, now, state)
        title = say("Checking the plan. Nothing is spent.", "Vérification du plan. Rien n'est dépensé.")
        watch(
            panel, job, title, lambda bill: _bill(screen, now, state, bill, job), lambda error: failed(error)
        )

    def failed(error: LeakspanError) -> None:
        if isinstance(error, BudgetExceeded):
            callout(_TOO_DEAR, Tone.WARNING)
            with folded(say("Which one does not fit", "Laquelle ne tient pas")):
                screen.report(error)
        else:
            report_with_link(screen, error)
        button(say("Check again", "Vérifier à nouveau"), price)

    if project.plan.adds_noise:
        ledger.show(screen, lambda: price())
    with card(say("This run", "Cette exécution")):
        panel = Panel(screen)
    return price()


def report_with_link(screen: Screen, error: LeakspanError) -> None:
    """An error about a release also leads to where it is tuned."""
    screen.report(error, beside_field=False)
    for place in (each for each in screen.project.places if each.key in error.place):
        label = say("Tune {name}", "Régler {name}", name=place.name)
        link(label, screen.address("tune", release=place.key), "button")


def _first(screen: Screen, words: Words, label: Words, step: str) -> None:
    callout(words)
    with box():
        link(label, screen.address(step), "button primary")


def _is_running(screen: Screen, project: Project) -> bool:
    job = screen.session.latest("run", project.file)
    return job is not None and job.running


def _ask_about_code(screen: Screen, project: Project, agreed: Callable[[], None]) -> None:
    sources = project.sources()
    digest = project.code_digest(sources)

    def agree() -> None:
        screen.session.agree(digest)
        agreed()

    words = say(
        "This plan runs Python code. It gets your data, and it can do whatever you can on this computer, "
        "with any file that it imports. Agree only if you wrote it, or trust whoever did.",
        "Ce plan exécute du code Python. Il reçoit vos données, et peut faire tout ce que vous pouvez sur "
        "cet ordinateur, avec les fichiers qu'il importe. N'acceptez que si vous l'avez écrit, ou en "
        "connaissez l'auteur.",
    )
    callout(words, Tone.WARNING)
    for file, source in sources.items():
        with folded(screen.shown(file), is_open=True):
            text(as_python_reads_it(source), "source", "pre", tabindex=0)
    button(
        say("I trust this code: show the price", "Je fais confiance à ce code : voir le coût"),
        agree,
        "primary",
    )


def _bill(screen: Screen, project: Project, state: str, bill: plans.Bill, job: Job[plans.Bill]) -> None:
    for quote, verdict in zip(bill.quotes, bill.verdicts, strict=True):
        note = say("Outside the budget.", "Hors budget.")
        if quote.paid:
            note = say("Paid for already: it is free.", "Déjà imputée : sans frais.")
        elif quote.guarantee is not None:
            note = say(
                "Costs ε = {epsilon}.", "Coûte ε = {epsilon}.", epsilon=amount(quote.guarantee.epsilon)
            )
        verdict_row(screen, verdict, note, mendable=True)
    priced = {quote.name for quote in bill.quotes}
    if free := [place.name for place in project.places if place.name not in priced]:
        words = say(
            "Outside the budget, with no ε: {names}. The run starts there, and stops on a fault before it "
            "spends.",
            "Hors budget, sans ε : {names}. L'exécution commence par là, et un défaut l'arrête avant toute "
            "dépense.",
            names=", ".join(free),
        )
        text(words, "muted")
    for warning in job.warnings:
        callout(warning, Tone.WARNING)
    if bill.spends and any(verdict.meets is False for verdict in bill.verdicts):
        return
    with box("decision stack"):
        _decision(screen, project, state, bill)


def _decision(screen: Screen, project: Project, state: str, bill: plans.Bill) -> None:
    def start() -> None:
        if unticked := [tick for tick in ticks if not tick.control.value]:
            return unticked[0].fail(say("Tick this first.", "Cochez d'abord ceci."))
        if not _is_running(screen, project):
            arguments = project, state, bill, next_dossier(project.file), language()
            screen.session.job("run", project.file, object(), plans.spend, *arguments)
        return screen.go("dossier")

    ticks = []
    if bill.spends and bill.cap is not None:
        before, after = float(bill.before.epsilon), float(bill.after.epsilon)
        bar(
            (before / bill.cap.epsilon, "spent"),
            ((after - before) / bill.cap.epsilon, "possible"),
            classes="thick",
        )
        words = say(
            "Spent so far: ε = {before}. After this run: ε = {after}.",
            "Déjà dépensé : ε = {before}. Après cette exécution : ε = {after}.",
            before=amount(before),
            after=amount(after),
        )
        cap = say("The budget is {cap}.", "Le budget est de {cap}.", cap=guarantee_words(bill.cap))
        text(joined(words, cap))
        asked = sum(each.guarantee.epsilon for each in bill.charges if each.guarantee)
        if after < _NEARLY * (before + asked):
            words = say(
                "That is less than the sum of their ε, since the ledger has a tighter way to add them up.",
                "C'est moins que la somme de leurs ε, car le registre sait les cumuler plus finement.",
            )
            text(words, "hint")
        statement = say(
            "I understand that budget, once spent, can never be had back.",
            "Je comprends qu'un budget dépensé ne se récupère jamais.",
        )
        ticks.append(checkbox_field(statement, False, bool))
        if bill.other_ledgers:
            statement = say(
                "This table was already paid for from {names}. I accept that the two budgets add up, though "
                "the officer's page shows only this one.",
                "Cette table a déjà été imputée sur {names}. J'admets que les deux budgets s'additionnent, "
                "bien que la page du délégué ne montre que celui-ci.",
                names=", ".join(bill.other_ledgers),
            )
            ticks.append(checkbox_field(statement, False, bool))
    else:
        text(say("This run spends nothing.", "Cette exécution ne dépense rien."))
    with box():
        button(
            say("Spend and run", "Dépenser et exécuter") if ticks else say("Run", "Exécuter"),
            start,
            "primary",
        )
