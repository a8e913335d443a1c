"""The run as it goes, and then its dossier: read, check and download."""

from pathlib import Path
from urllib.parse import urlencode

from leakspan.app.folder import dossiers_of, inside
from leakspan.app.screens.budget import report_with_link
from leakspan.app.screens.frame import Panel, Screen
from leakspan.app.screens.verdicts import verdict_row
from leakspan.app.screens.waiting import watch
from leakspan.app.screens.widgets import blocks, box, button, callout, card, icon, link, text
from leakspan.app.tasks.plans import Inspection
from leakspan.core.errors import LeakspanError
from leakspan.dossier import RISK_EXPLAINED, ThresholdsMissed
from leakspan.report.document import Tone
from leakspan.report.words import Words, count, joined, say

TITLE = say("The dossier", "Le dossier")
_NOT_A_JUDGEMENT = say(
    "Whether these risks are acceptable is for the officer to decide.",
    "Il revient au délégué de juger si ces risques sont acceptables.",
)


def show(screen: Screen) -> None:
    project = screen.project
    run, dossiers = screen.session.latest("run", project.file), dossiers_of(project.file)
    chosen = screen.query.get("number")
    if run is not None and chosen is None and (run.running or run.failed):
        title = say("Making and attacking each release", "Production et attaque de chaque diffusion")
        lead = say(
            "This can take some minutes. You may leave this page, as long as the app itself keeps running.",
            "Cela peut prendre quelques minutes. Vous pouvez quitter cette page, tant que l'application "
            "tourne.",
        )
        with card():
            watch(
                Panel(screen),
                run,
                title,
                lambda _: screen.go("dossier"),
                lambda error: _stopped(screen, error),
                lead,
            )
        return _numbers(screen, dossiers, None)
    if not dossiers:
        callout(say("This plan has not been run yet.", "Ce plan n'a pas encore été exécuté."))
        with box():
            link(say("See what it costs", "Voir ce qu'il coûte"), screen.address("budget"), "button primary")
        return None
    number = next((each for each in dossiers if str(each) == chosen), max(dossiers))
    _numbers(screen, dossiers, number)
    folder, panel = inside(project.root, dossiers[number]), Panel(screen, "stack")

    def check() -> None:
        title = say("Checking the dossier, without the data", "Vérification du dossier, sans les données")
        watch(
            panel,
            screen.session.checking(folder),
            title,
            lambda found: _checked(screen, folder, found),
            failed,
        )

    def failed(error: LeakspanError) -> None:
        screen.report(error)
        with box():
            button(say("Check again", "Vérifier à nouveau"), check)

    check()
    with card():
        address = f"/report?{urlencode({'dossier': screen.shown(folder)})}"
        with box("across spread"):
            text(say("The officer's page, and the details", "La page du délégué, et les détails"), tag="h2")
            link(say("Open it to print", "L'ouvrir pour l'imprimer"), address, "button", target="_blank")
        box("report", "iframe", src=address, sandbox="", title=say("The report", "Le rapport"))
    return None


def _numbers(screen: Screen, dossiers: dict[int, Path], shown: int | None) -> None:
    if set(dossiers) - {shown}:
        with box("tabs", "nav", aria_label=say("Runs", "Exécutions")):
            for number in dossiers:
                current = {"aria_current": "page"} if number == shown else {}
                label = say("Run {number}", "Exécution {number}", number=str(number))
                link(label, screen.address("dossier", number=str(number)), **current)


def _stopped(screen: Screen, error: LeakspanError) -> None:
    if isinstance(error, ThresholdsMissed):
        words = say(
            "The run stopped before it spent anything, since a release would miss a threshold.",
            "L'exécution s'est arrêtée avant toute dépense : une diffusion manquerait un seuil.",
        )
        callout(words, Tone.WARNING)
        for verdict in error.verdicts:
            verdict_row(screen, verdict, None, mendable=True)
    else:
        report_with_link(screen, error)
        words = say(
            "No dossier was written. Whatever was paid for stays in the ledger, and the next run gets it "
            "free.",
            "Aucun dossier n'a été écrit. Ce qui a été imputé reste au registre, et la prochaine exécution "
            "l'obtient sans frais.",
        )
        text(words)
    with box():
        link(say("Back to the budget", "Revenir au budget"), screen.address("budget"), "button primary")


def _checked(screen: Screen, folder: Path, found: Inspection) -> None:
    with card():
        if found.faults:
            words = say(
                "The dossier fails its check, so nothing in it may leave.",
                "Le dossier échoue à sa vérification : rien ne peut en être diffusé.",
            )
            callout(words, Tone.BAD)
            for fault in found.faults:
                text(fault, lang="en")
        else:
            words = say(
                "The dossier passed its {many} checks: its files are whole, and its figures follow from "
                "them.",
                "Le dossier a passé ses {many} vérifications : ses fichiers sont intacts, et ses chiffres en "
                "découlent.",
                many=count(found.checks),
            )
            text(joined(words, _NOT_A_JUDGEMENT))
            for verdict in found.verdicts:
                verdict_row(screen, verdict, verdict.usefulness, mendable=True)
                blocks(found.alarms[verdict.name])
            text(RISK_EXPLAINED, "hint")
            blocks(found.cautions)
    name = screen.shown(folder)
    with box("columns-2"):
        lead = say(
            "Once the officer has agreed. Each holds a release and no evidence. The data sheet that comes "
            "with it describes all the releases, and names their recipients.",
            "Après l'accord du délégué. Chaque archive contient une diffusion, sans les justificatifs. La "
            "fiche qui l'accompagne décrit toutes les diffusions, et nomme leurs destinataires.",
        )
        with card(say("May leave", "Diffusable"), lead, "leaves"), box("chips"):
            for release in found.may_leave:
                _download(release, "may-leave", dossier=name, release=release)
            if len(found.may_leave) > 1:
                _download(say("All of them", "Toutes"), "may-leave", dossier=name)
            if held := [each.name for each in found.verdicts if each.name not in found.may_leave]:
                text(say("Held back: {names}.", "Retenues : {names}.", names=", ".join(held)), "error")
        lead = say(
            "The report and the evidence hold exact figures from the data. They are for the officer alone.",
            "Le rapport et les justificatifs contiennent des chiffres exacts. Ils sont réservés au délégué.",
        )
        with card(say("Must stay", "À garder en interne"), lead, "stays"):
            with box():
                _download(say("Report and evidence", "Rapport et justificatifs"), "must-stay", dossier=name)
            words = say(
                "Keep this digest apart. It shows later that nothing was changed.",
                "Conservez cette empreinte à part. Elle attestera que rien n'a changé.",
            )
            text(words, "hint")
            text(found.digest, "digest", "code")
            words = say(
                "A signed page must carry this reference.", "Une page signée doit porter cette référence."
            )
            text(words, "hint")
            text(found.reference, "digest", "code")


def _download(label: Words, half: str, **query: str) -> None:
    with box("button", "a", href=f"/download/{half}?{urlencode(query)}", download=""):
        icon("download")
        text(label, tag="span")
