"""The dossier's report: the officer's page, the three risks, what is assumed, and then the details."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from leakspan.dossier.findings import Findings
from leakspan.dossier.pages.criteria import criteria_section
from leakspan.dossier.pages.phrases import release_title
from leakspan.dossier.pages.summary import summary_section
from leakspan.ledger.statement import Statement
from leakspan.report.document import Block, Bullets, Code, Contents, Facts, Paragraph, Section
from leakspan.report.views.ledger import ledger_view
from leakspan.report.words import NO_PERSON_STATED, Words, say


def report_section(
    findings: Findings, details: Mapping[str, Sequence[Section]], statement: Statement | None
) -> Section:
    blocks: list[Block] = [
        summary_section(findings),
        Contents(),
        criteria_section(findings),
        _scope(findings),
    ]
    for place, _ in findings.releases():
        first, *others = details[place.name]
        blocks.append(Section(release_title(place), [*first.blocks, *others]))
    if statement is not None:
        blocks.append(replace(ledger_view(statement).section, title=say("The budget", "Le budget")))
    return Section(report_title(findings), [*blocks, _how_to_check()])


def report_title(findings: Findings) -> Words:
    if findings.plan.title is None:
        return say("Privacy dossier", "Dossier de confidentialité")
    return say("Privacy dossier: {title}", "Dossier de confidentialité : {title}", title=findings.plan.title)


def provenance(findings: Findings) -> Facts:
    plan = findings.plan
    stated = [(say("Curator", "Responsable"), plan.curator), (say("Purpose", "Finalité"), plan.purpose)]
    return Facts(
        [
            *((name, value) for name, value in stated if value is not None),
            (say("Date", "Date"), findings.created.isoformat()),
            (say("Made with", "Produit avec"), f"leakspan {findings.version}"),
        ]
    )


def assumptions(findings: Findings) -> Bullets:
    person = findings.facts.get("person")
    unit = say(
        "Each row is a different person. Someone with several rows is protected less.",
        "Chaque ligne est une personne distincte. Quelqu'un qui a plusieurs lignes est moins protégé.",
    )
    if person is False:
        unit = NO_PERSON_STATED
    elif person is not None:
        unit = say(
            "The column {person} tells people apart. Someone who appears under several values is protected "
            "less.",
            "La colonne {person} distingue les personnes. Quelqu'un qui figure sous plusieurs valeurs est "
            "moins protégé.",
            person=str(person),
        )
    public = say(
        "The schema's bounds, categories and nominal number of people are public, as are the plan's "
        "settings: none was chosen by looking at the data or at an uncharged result.",
        "Les bornes, les catégories et le nombre nominal de personnes du schéma sont publics, comme les "
        "réglages du plan : aucun n'a été choisi au vu des données ou d'un résultat non imputé.",
    )
    trust = say(
        "Whoever holds the table is trusted. Its storage, who may read it, and how long a run takes are "
        "outside these guarantees.",
        "Le détenteur de la table est tenu pour fiable. Son stockage, les droits d'accès et la durée d'un "
        "calcul sont hors de ces garanties.",
    )
    others = say(
        "Releases about the same people under other budgets add to this one, those of earlier years too.",
        "Les diffusions sur les mêmes personnes imputées à d'autres budgets s'ajoutent à celui-ci, y compris "
        "celles des années passées.",
    )
    return Bullets([unit, public, trust, others])


def _scope(findings: Findings) -> Section:
    blocks: list[Block] = [provenance(findings), assumptions(findings)]
    blocks += [Paragraph(kind.untried) for kind in findings.kinds() if kind.untried is not None]
    return Section(say("What is assumed", "Ce qui est supposé"), blocks)


def _how_to_check() -> Section:
    words = say(
        "Anyone can check this dossier without the data. The command below hashes every file, replays the "
        "ledger, checks each proof, measures each table again, works out each floor from the stored scores, "
        "and prices each model with a second accountant. DIGEST is what `leakspan run` printed: kept apart "
        "from the dossier, it shows that nothing has changed since.",
        "Chacun peut vérifier ce dossier sans les données. La commande ci-dessous contrôle l'empreinte de "
        "chaque fichier, rejoue le registre, vérifie chaque preuve, remesure chaque table, recalcule chaque "
        "plancher à partir des scores conservés et chiffre chaque modèle avec un second outil. DIGEST est "
        "l'empreinte affichée par `leakspan run` : conservée à part, elle atteste que rien n'a changé "
        "depuis.",
    )
    title = say("How to check this dossier", "Comment vérifier ce dossier")
    return Section(title, [Paragraph(words), Code("leakspan check DIR --expect DIGEST")])
