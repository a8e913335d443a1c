"""The dossier's report: the officer's page, each release, the three risks, the assumptions, the details."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from leakspan.dossier.findings import Findings
from leakspan.dossier.layout import Place
from leakspan.dossier.pages.criteria import criteria_section
from leakspan.dossier.pages.keys import with_plan_keys
from leakspan.dossier.pages.phrases import release_title, report_title, stated_for
from leakspan.dossier.pages.releases import releases_section
from leakspan.dossier.pages.rows import entries_of
from leakspan.dossier.pages.summary import summary_section
from leakspan.ledger.statement import Statement
from leakspan.report.document import Block, Bullets, Code, Contents, Facts, Gauges, Paragraph, Section
from leakspan.report.views.ledger import ledger_view
from leakspan.report.words import NO_PERSON_STATED, say


def report_section(
    findings: Findings,
    details: Mapping[str, Sequence[Section]],
    statement: Statement | None,
    reference: str | None = None,
) -> Section:
    sheet, releases = first_pages(findings, reference)
    blocks: list[Block] = [sheet, Contents(), releases, criteria_section(findings), _scope(findings)]
    for place, _ in findings.releases():
        first, *others = details[place.name]
        blocks.append(with_plan_keys(Section(release_title(place), [*first.blocks, *others]), place))
    if statement is not None:
        blocks.append(replace(ledger_view(statement).section, title=say("The budget", "Le budget")))
    return Section(report_title(findings), [*blocks, _how_to_check()])


def first_pages(findings: Findings, reference: str | None) -> tuple[Section, Section]:
    """The officer's page, and the section that has all that it could not hold."""
    entries = entries_of(findings)
    sheet = summary_section(findings, entries, reference)
    rows = [
        row for block in sheet.blocks if isinstance(block, Gauges) for row in block.rows if not row.is_total
    ]
    return sheet, releases_section(findings, entries, listed=len(rows) < len(entries))


def provenance(findings: Findings, place: Place | None = None) -> Facts:
    """Of the whole dossier, or of the release at `place`."""
    plan = findings.plan
    stated = [(say("Title", "Titre"), plan.title), (say("Curator", "Responsable"), plan.curator)]
    return Facts(
        [
            *((name, value) for name, value in stated if value),
            *stated_for(findings, place),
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
        "from the dossier, it shows that nothing has changed since. The reference on a signed first page can "
        "take its place, and vouches for every file but the pages.",
        "Chacun peut vérifier ce dossier sans les données. La commande ci-dessous contrôle l'empreinte de "
        "chaque fichier, rejoue le registre, vérifie chaque preuve, remesure chaque table, recalcule chaque "
        "plancher à partir des scores conservés et chiffre chaque modèle avec un second outil. DIGEST est "
        "l'empreinte affichée par `leakspan run` : conservée à part, elle atteste que rien n'a changé "
        "depuis. La référence d'une première page signée peut la remplacer, et vaut pour tous les fichiers "
        "sauf les pages.",
    )
    title = say("How to check this dossier", "Comment vérifier ce dossier")
    return Section(title, [Paragraph(words), Code("leakspan check DIR --expect DIGEST")])
