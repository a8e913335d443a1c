"""What the dossier's commands show."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from leakspan.dossier.checking.verdict import Checked, Topic
from leakspan.dossier.drafting import Draft
from leakspan.dossier.findings import Findings
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.kinds.words import listed
from leakspan.dossier.layout import RELEASE, REPORT, Place
from leakspan.dossier.pages.phrases import miss_words, release_title, report_title, warnings
from leakspan.dossier.pages.report import first_pages
from leakspan.dossier.preparing import PricedPlan
from leakspan.dossier.running import Dossier
from leakspan.dossier.scale import at_most
from leakspan.dossier.verdicts import ReleaseVerdict
from leakspan.ledger.extract import figures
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
from leakspan.report.words import Language, Text, Words, count, guarantee_words, joined, say, spoken, up

_TOPICS: dict[str, Words] = {
    Topic.DIGEST: say("the digest is the one expected", "l'empreinte est celle attendue"),
    Topic.REFERENCE: say(
        "the files are those of the signed page", "les fichiers sont ceux de la page signée"
    ),
    Topic.FILES: say("every file has its hash", "chaque fichier a son empreinte"),
    Topic.FINDINGS: say("the releases are those of the plan", "les diffusions sont celles du plan"),
    Topic.LEDGER: say("chain, charges and totals", "chaîne, imputations et totaux"),
    Topic.THRESHOLDS: say("the verdicts on the thresholds", "les verdicts sur les seuils"),
    Topic.PAGES: say("figures and markup of the pages", "chiffres et code HTML des pages"),
}


def dossier_view(dossier: Dossier) -> View:
    findings, folder = dossier.findings, dossier.folder
    facts: list[tuple[Words, Words]] = [
        (say("Report", "Rapport"), str(folder / REPORT)),
        (
            say("May leave", "Diffusable"),
            say("nothing", "rien") if findings.rehearsal else str(folder / RELEASE),
        ),
    ]
    facts += _ledger_facts(dossier.ledger, new=dossier.new_ledger)
    keep = say(
        "Keep this digest apart from the dossier. It shows later that nothing has changed:",
        "Conservez cette empreinte à part. Elle attestera plus tard que rien n'a changé :",
    )
    command = Code(f"leakspan check {shlex.quote(str(folder))} --expect {dossier.digest}")
    verdicts = dossier.verdicts
    blocks = [*_spans(findings), *_misses(verdicts), Facts(facts), Paragraph(keep), command]
    releases = [
        {"kind": place.kind, "name": place.name, "folder": place.release, "withheld": place.withheld}
        | dict(described.figures)
        for place, described in findings.described()
    ]
    json = {
        "digest": dossier.digest,
        "out": folder,
        "report": folder / REPORT,
        "rehearsal": findings.rehearsal,
        "guarantee": None if findings.ledger is None else findings.ledger.cap,
        "releases": releases,
        "ledger": dossier.ledger,
        "new_ledger": dossier.new_ledger,
        **_verdicts_json(verdicts),
    }
    failed = bool(findings.withheld) or json["meets_thresholds"] is False
    return View(Section(report_title(findings), blocks), json, failed=failed)


def _verdicts_json(verdicts: Sequence[ReleaseVerdict]) -> dict[str, Any]:
    """Scripts get the sentences in English. `meets_thresholds` is None if no threshold applies."""
    judged = [verdict.meets for verdict in verdicts if verdict.meets is not None]
    listing = [
        {
            key: spoken(value, Language.EN) if isinstance(value, Text) else value
            for key, value in vars(each).items()
        }
        for each in verdicts
    ]
    return {"meets_thresholds": all(judged) if judged else None, "verdicts": listing}


def _misses(verdicts: Sequence[ReleaseVerdict]) -> list[Block]:
    """Each miss with its remedy or, if there is none, that the thresholds are met."""
    misses: list[Block] = [
        Callout(
            joined(release_title(Place(each.kind, each.name)), miss_words(each), separator=". "), Tone.BAD
        )
        for each in verdicts
        if each.meets is False
    ]
    if misses or not any(each.meets for each in verdicts):
        return misses
    return [Paragraph(say("No release misses a threshold.", "Aucune diffusion n'enfreint un seuil."))]


def _ledger_facts(name: str | None, *, new: bool) -> list[tuple[Words, Words]]:
    if name is None:
        return []
    fresh = say(
        "{name} (new: it counts no earlier release)",
        "{name} (nouveau : il ne compte aucune diffusion antérieure)",
        name=name,
    )
    return [(say("Ledger", "Registre"), fresh if new else name)]


def _spans(findings: Findings) -> list[Block]:
    """The first page in a few lines."""
    spans: list[tuple[Words, Words]] = []
    raised: list[Block] = []
    for place, described in findings.described():
        title = release_title(place)
        spans.append((title, described.span))
        raised += [Callout(joined(title, each.words, separator=". "), each.tone) for each in described.alarms]
    if findings.ledger is not None:
        spans.append((say("All with an ε", "Tout ce qui a un ε"), guarantee_words(findings.ledger.cap)))
        spans += renewal_facts(findings.ledger.renewal)
    return [Facts(spans), *raised, *warnings(findings)]


def priced_view(priced: PricedPlan) -> View:
    outside = say("outside the budget", "hors budget")
    paid: dict[bool, Words] = {True: say("already paid", "déjà imputé"), False: ""}
    rows: list[list[Words]] = [
        [
            kind_of(q.kind).title,
            q.name,
            outside if q.guarantee is None else guarantee_words(q.guarantee),
            say("no ceiling", "aucun plafond") if verdict.ceiling is None else at_most(verdict.ceiling),
            paid[q.paid],
        ]
        for q, verdict in zip(priced.quotes, priced.verdicts, strict=True)
    ]
    lead = say(
        "The plan is valid and fits its budget. Nothing was spent, and nothing was written.",
        "Le plan est valide et tient dans son budget. Rien n'a été dépensé ni écrit.",
    )
    header: list[Words] = [
        say("Release", "Diffusion"),
        say("Name", "Nom"),
        say("Price", "Coût"),
        say("Risk at most", "Risque maximal"),
        "",
    ]
    blocks: list[Block] = [Paragraph(lead, lead=True), Grid(header, rows, labels=5)]
    account = priced.account if priced.setting.seed is None else None
    ledger, new = (None, False) if account is None else (account.name, account.statement is None)
    spent = None if priced.spent is None else figures(priced.spent)
    if priced.cap is not None and spent is not None:
        after = say("ε = {e}, δ = {d}", "ε = {e}, δ = {d}", e=up(spent["epsilon"]), d=up(spent["delta"]))
        totals: list[tuple[Words, Words]] = [
            *_ledger_facts(ledger, new=new),
            (say("Cap", "Plafond"), guarantee_words(priced.cap)),
            *renewal_facts(account.statement.renewal if account and account.statement else None),
            (say("Spent after it", "Dépensé après exécution"), after),
        ]
        blocks.append(Facts(totals))
    json = {"dry_run": True, "releases": priced.quotes, "cap": priced.cap, "spent": spent}
    json |= {"ledger": ledger, "new_ledger": new, **_verdicts_json(priced.verdicts)}
    section = Section(say("Price of the plan", "Coût du plan"), [*blocks, *_misses(priced.verdicts)])
    return View(section, json, failed=json["meets_thresholds"] is False)


def checked_view(checked: Checked) -> View:
    outcomes = {True: say("passed", "réussi"), False: say("FAILED", "ÉCHEC")}
    rows: list[list[Words]] = [
        [c.subject, _TOPICS.get(c.topic) or kind_of(c.topic).checked, outcomes[c.fault is None]]
        for c in checked.checks
    ]
    header = [say("Subject", "Objet"), say("Check", "Contrôle"), say("Outcome", "Résultat")]
    verdicts = checked.verdicts
    blocks: list[Block] = [_outcome(checked, verdicts), Grid(header, rows, labels=3)]
    if checked.passed and checked.findings is not None:
        blocks += [*_spans(checked.findings), *_misses(verdicts)]
    else:
        blocks.append(Bullets([f"{each.subject}: {each.fault}" for each in checked.faults]))
    codes = [(say("Digest", "Empreinte"), checked.digest), (say("Reference", "Référence"), checked.reference)]
    blocks += [Bullets(_unchecked(checked)), Facts([pair for pair in codes if pair[1]])]
    # A faulty page does not spoil the findings, and is the best reason to draw the page again.
    if checked.findings is not None and checked.sound:
        blocks += [replace(each, detail=True) for each in first_pages(checked.findings, checked.reference)]
    keys = (
        "passed",
        "digest",
        "checks",
        "rehearsal",
        "by_rows_only",
        "ignored",
        "untagged_pages",
        "reference",
    )
    json = {key: getattr(checked, key) for key in keys} | _verdicts_json(verdicts)
    failed = not checked.passed or json["meets_thresholds"] is False
    return View(Section(say("Check of the dossier", "Contrôle du dossier"), blocks), json, failed=failed)


def _outcome(checked: Checked, verdicts: Sequence[ReleaseVerdict]) -> Callout:
    if checked.passed and (misses := sum(each.meets is False for each in verdicts)):
        words = say(
            "Every check passed, but the thresholds are not met. Releases that miss them: {misses}.",
            "Tous les contrôles ont réussi, mais les seuils ne sont pas respectés. Diffusions en cause : "
            "{misses}.",
            misses=count(misses),
        )
        return Callout(words, Tone.BAD)
    if checked.passed:
        return Callout(say("Every check passed.", "Tous les contrôles ont réussi."), Tone.GOOD)
    failed = say(
        "Failed checks: {faults}. Do not rely on this dossier.",
        "Contrôles en échec : {faults}. Ne vous fiez pas à ce dossier.",
        faults=count(len(checked.faults)),
    )
    return Callout(failed, Tone.BAD)


def _unchecked(checked: Checked) -> list[Words]:
    topics = {each.topic for each in checked.checks}
    notes: list[Words] = [
        say(
            "Without the data, nobody can check that the noise was really drawn, nor the accuracy, linkage "
            "and inference figures.",
            "Sans les données, nul ne peut vérifier que le bruit a vraiment été tiré, ni les chiffres de "
            "réussite, de rapprochement et d'inférence.",
        )
    ]
    if Topic.DIGEST not in topics:
        notes.append(
            say(
                "Only --expect, with the digest that was kept, shows that this is the dossier as first "
                "written.",
                "Seul --expect, avec l'empreinte conservée, atteste qu'il s'agit du dossier d'origine.",
            )
        )
    if checked.untagged_pages:
        notes.append(
            say(
                "These pages come from leakspan 0.1.0, which tagged no figure. Their markup, spans, "
                "guarantees and number of alarms were checked, and the sentences that this version writes "
                "too. Other figures, the bars, the pictures and the text of the alarms were not.",
                "Ces pages viennent de leakspan 0.1.0, qui ne balisait aucun chiffre. Ont été contrôlés leur "
                "code HTML, les fourchettes, les garanties, le nombre d'alertes et les phrases que cette "
                "version écrit aussi, mais pas les autres chiffres, les barres, les images ni le texte des "
                "alertes.",
            )
        )
    if Topic.PAGES in topics:
        notes.append(
            say(
                "The wording of the pages is not checked. --report draws the officer's page again, from the "
                "findings.",
                "La rédaction des pages n'est pas contrôlée. --report redessine la page de synthèse à partir "
                "des résultats.",
            )
        )
    if checked.ignored:
        notes.append(
            say(
                "Files that macOS or Windows adds to a folder were left unchecked: {names}.",
                "Les fichiers que macOS ou Windows ajoute à un dossier n'ont pas été contrôlés : {names}.",
                names=listed(checked.ignored),
            )
        )
    if checked.by_rows_only:
        notes.append(
            say(
                "In {names} a person may have several rows, which the release does not mark: only k and "
                "distinct l were checked, counting rows.",
                "Dans {names}, une personne peut avoir plusieurs lignes, ce que la diffusion n'indique pas : "
                "seuls k et l distinct ont été contrôlés, en comptant les lignes.",
                names=listed(checked.by_rows_only),
            )
        )
    return notes


def draft_view(draft: Draft) -> View:
    steps = [
        say(
            "Check the roles, bounds and values in {schema}, then remove its line `drafted = true`.",
            "Vérifiez les rôles, bornes et valeurs de {schema}, puis supprimez sa ligne `drafted = true`.",
            schema=str(draft.schema),
        ),
        say(
            "Choose the adjacency, the budget and the releases in {plan}.",
            "Choisissez l'adjacence, le budget et les diffusions dans {plan}.",
            plan=str(draft.plan),
        ),
    ]
    plan = shlex.quote(str(draft.plan))
    commands = Code(f"leakspan run {plan} --dry-run\nleakspan run {plan} --out dossier")
    section = Section(
        say("Drafted a plan and a schema", "Ébauche de plan et de schéma"), [Bullets(steps), commands]
    )
    return View(section, vars(draft))


def demo_files_view(files: Sequence[Path]) -> View:
    title = say("The demo's table, schema and plan", "Table, schéma et plan de la démonstration")
    return View(Section(title, [Bullets([str(file) for file in files])]), {"files": files})
