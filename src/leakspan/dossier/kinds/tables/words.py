"""What pages say about an anonymised table."""

from leakspan.anonymise.models import Diversity, Labels, Requirements
from leakspan.anonymise.treatments import treatments_of
from leakspan.dossier.kinds.interface import Description, SheetEntry
from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.joined_words import child_facts, joined_alarms
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.kinds.tables.standing import inference_span, table_standing
from leakspan.dossier.kinds.words import listed
from leakspan.dossier.scale import at_most
from leakspan.report.document import Callout, Paragraph, Tone
from leakspan.report.views.tables.exposure import alone_words, exposure_alarms, french_regions_notice
from leakspan.report.words import (
    Text,
    Words,
    count,
    given,
    joined,
    percent,
    percent_down,
    percent_up,
    say,
    up,
)

_DIVERSITY_NAMES = {
    Diversity.DISTINCT: say("distinct", "distincte"),
    Diversity.ENTROPY: say("entropy", "entropique"),
    Diversity.RECURSIVE: say("recursive", "récursive"),
}
_TABLES_ARE_OUTSIDE = say(
    "An anonymised table is outside the ε guarantee. It holds real records: whoever has it can learn "
    "things about a person that the guarantee would hide.",
    "Une table anonymisée échappe à la garantie ε. Elle contient de vrais enregistrements : qui la "
    "détient peut apprendre sur une personne ce que la garantie cacherait.",
)
_TABLES_COMBINE = say(
    "These tables hold the same people, and each k is for one table alone. Whoever has two of them can match "
    "their rows and single people out.",
    "Ces tables portent sur les mêmes personnes, et chaque k ne vaut que pour une table isolée. Qui en "
    "détient deux peut rapprocher leurs lignes et isoler des personnes.",
)
_MEANS = say(
    "A generalised number is the mean of a small group of similar people, and spreads shrink. It also fills "
    "the group's empty cells, so totals hold only in a column that had none.",
    "Un nombre généralisé est la moyenne d'un petit groupe de personnes semblables, et la dispersion "
    "diminue. Elle remplit aussi les cases vides du groupe : le total ne vaut que pour une colonne qui n'en "
    "avait pas.",
)
_EARLIER_MEANS = say(
    "Groups that were in an earlier delivery keep the mean they had there, so here totals are only close.",
    "Les groupes d'une livraison antérieure gardent la moyenne qu'ils y avaient : ici, les totaux ne sont "
    "donc qu'approchés.",
)
_TABLE_WITHHELD = say(
    "Withheld: the attack picked people's rows more often than k suggests. It matched on a column that is no "
    "quasi-identifier, or its targets have many rows. This table was kept out of the folder “release”.",
    "Diffusion bloquée : l'attaque a retrouvé les lignes plus souvent que k ne le laisse attendre. Elle "
    "utilise une colonne qui n'est pas un quasi-identifiant, ou ses cibles ont de nombreuses lignes. Cette "
    "table n'a pas été placée dans le répertoire « release ».",
)


def describe_table(wanted: TablePlan, finding: TableFinding) -> Description:
    protects = say(
        "Each person, from being picked out by someone who knows only her {qi}: at least {k} people look the "
        "same.",
        "Chaque personne, contre son repérage par qui ne connaît d'elle que {qi} : au moins {k} personnes "
        "sont indiscernables.",
        qi=listed(finding.roles.qi),
        k=count(finding.after.k),
    )
    if finding.as_released is not None:
        protects = joined(protects, alone_words(finding.as_released, finding.after, finding.roles))
    for name, column in finding.after.sensitive.items():
        if column.exposed_people:
            told = say(
                "Yet {people} people are in a group that gives away their {column}.",
                "Mais pour {people} personnes, le groupe suffit à révéler {column}.",
                people=count(column.exposed_people),
                column=name,
            )
            protects = joined(protects, told)
    cost = say(
        "{loss} of the detail in those columns is lost. Rows left out: {left_out} of {rows}.",
        "{loss} du détail de ces colonnes est perdu. Lignes retirées : {left_out} sur {rows}.",
        loss=percent(finding.loss, 2),
        left_out=count(finding.suppressed_rows),
        rows=count(finding.before.rows),
    )
    unchanged = (*finding.roles.sensitive, *finding.roles.keep)
    gaps = [say("Matching with other releases.", "Le croisement avec d'autres diffusions.")]
    if finding.earlier is not None:
        gaps = [say("Releases that the plan does not name.", "Les diffusions que le plan ne nomme pas.")]
    if wanted.outside is None:
        gaps.append(say("A real outside table.", "Une vraie table extérieure."))
    measured = finding.as_released
    if finding.several_rows and (measured is None or measured.unique_histories is None):
        gaps.append(
            say(
                "An attacker who knows several of a person's rows, or how many she has.",
                "Un attaquant qui connaît plusieurs lignes d'une personne, ou leur nombre.",
            )
        )
    if unchanged and measured is None:
        gaps.append(
            say(
                "An attacker who knows a column that leaves unchanged: {columns}.",
                "Un attaquant qui connaît une colonne diffusée telle quelle : {columns}.",
                columns=listed(unchanged),
            )
        )
    alarms = _alarms(finding)
    return Description(
        standing=table_standing(wanted, finding, alarms),
        span=_span(finding),
        alarms=alarms,
        protects=protects,
        cost=cost,
        untested=joined(*gaps),
        figures={
            "k": finding.after.k,
            "found_before": finding.found_before,
            "found_after": finding.found_after,
            "as_released": measured,
            "joined": finding.joined and finding.joined.model_dump(),
            "earlier": finding.earlier and finding.earlier.model_dump(),
        },
        singling_out=_singling_out(finding),
        linkability=_linkability(finding),
        inference=_inference(finding),
    )


def table_sheet_entry(wanted: TablePlan, finding: TableFinding) -> SheetEntry:
    roles, rules = finding.roles, wanted.treat or {}
    facts: list[tuple[Words, Words]] = [
        (say("Meets", "Respecte"), _requirement_words(finding.required)),
        (say("Generalised", "Colonnes généralisées"), listed(roles.qi)),
        (
            say("Unchanged", "Colonnes inchangées"),
            listed([name for name in (*roles.sensitive, *roles.keep) if name not in rules]),
        ),
        (say("Pseudonyms", "Colonnes pseudonymisées"), listed(roles.pseudonymise)),
    ]
    if rules:
        treated = [f"{rule.column} ({rule})" for rule in treatments_of(rules)]
        facts.append((say("Treated first", "Traitées au préalable"), listed(treated)))
    facts += child_facts(wanted)
    note = say(
        "Rows are in random order. Rare ones may have been left out, so small groups are under-counted.",
        "Les lignes sont dans un ordre aléatoire. Les plus rares ont pu être retirées : les petits "
        "groupes sont sous-représentés.",
    )
    notes = [note]
    if wanted.labels is Labels.MEANS and finding.as_released is not None:
        notes += [_MEANS] if wanted.like is None else [_MEANS, _EARLIER_MEANS]
    if finding.taken_for_french:
        notes.append(french_regions_notice(finding.taken_for_french))
    return SheetEntry(facts, [Paragraph(words) for words in notes])


def table_warnings(tables: int) -> list[Words]:
    return [_TABLES_ARE_OUTSIDE, _TABLES_COMBINE] if tables > 1 else [_TABLES_ARE_OUTSIDE]


def _alarms(finding: TableFinding) -> list[Callout]:
    """What undoes a release's ceiling, and so must be read before it."""
    exposed = say(
        "Spelt out in this table, though they seem to name people: {columns}. k does not protect them.",
        "Figurent en clair dans cette table, alors qu'elles semblent nommer des personnes : {columns}. k ne "
        "les protège pas.",
        columns=listed(finding.exposed_identifiers),
    )
    linked = say(
        "A person's rows are tied together by {columns}. Taken together they may single her out, whatever k "
        "is.",
        "Les lignes d'une personne sont reliées par {columns}. Réunies, elles peuvent l'isoler quel que soit "
        "k.",
        columns=listed(finding.linked_by),
    )
    shown = [
        (finding.withheld, _TABLE_WITHHELD, Tone.BAD),
        (finding.exposed_identifiers, exposed, Tone.BAD),
        (finding.linked_by, linked, Tone.WARNING),
    ]
    alarms = [Callout(words, tone) for applies, words, tone in shown if applies]
    if finding.as_released is not None:
        alarms += exposure_alarms(finding.as_released, finding.gives_back, finding.after, finding.roles)
    return [*alarms, *joined_alarms(finding)]


def _span(finding: TableFinding) -> Text:
    """1/k bounds the chance of picking one given row. Someone with several has more rows to be hit."""
    ceiling = 1 / finding.after.k
    row = say("a person's row", "la ligne d'une personne")
    if finding.several_rows:
        row = say("one given row of a person", "une ligne donnée d'une personne")
    picking = say(
        "Chance of picking {row}: attack {floor} ({before} on the original), ceiling {ceiling}.",
        "Probabilité de retrouver {row} : attaque {floor} ({before} sur l'original), plafond {ceiling}.",
        row=row,
        floor=percent_down(finding.found_after),
        before=percent_down(finding.found_before),
        ceiling=percent_up(ceiling),
    )
    guessing = [
        say(
            "Risk of a guess of {column} from her group: at most {risk}.",
            "Risque de deviner {column} d'après son groupe : au plus {risk}.",
            column=name,
            risk=at_most(inference_span(column, finding.before.people)[1]),
        )
        for name, column in finding.after.sensitive.items()
    ]
    return joined(picking, *guessing)


def _singling_out(finding: TableFinding) -> Text:
    words = say(
        "{unique} of {rows} rows were unique by {qi}. In the release, the smallest group holds {k} people.",
        "{unique} lignes sur {rows} étaient uniques par {qi}. Dans la diffusion, le plus petit groupe "
        "compte {k} personnes.",
        unique=count(finding.before.unique_rows),
        rows=count(finding.before.rows),
        qi=listed(finding.roles.qi),
        k=count(finding.after.k),
    )
    if not (finding.roles.keep or finding.roles.sensitive or finding.roles.pseudonymise):
        return words
    if finding.as_released is not None:
        return joined(words, alone_words(finding.as_released, finding.after, finding.roles))
    caveat = say(
        "Each row is still one real record, and its other columns may well be unique.",
        "Chaque ligne reste un vrai enregistrement, et ses autres colonnes peuvent être uniques.",
    )
    return joined(words, caveat)


def _linkability(finding: TableFinding) -> Text:
    linkage = finding.linkage
    words = say(
        "of {people} targets looked up by {on}, {before} had exactly one candidate row in the original, and "
        "{after} in the release.",
        "sur {people} cibles recherchées par {on}, {before} avaient une seule ligne candidate dans "
        "l'original, contre {after} dans la diffusion.",
        people=count(linkage.outside_people),
        on=listed(linkage.on),
        before=count((linkage.before or linkage).unique_matches),
        after=count(linkage.unique_matches),
    )
    if not finding.roles.pseudonymise:
        return words
    caveat = say(
        "The pseudonyms in {columns} link every table that was made with the same key.",
        "Les pseudonymes de {columns} relient toutes les tables produites avec la même clé.",
        columns=listed(finding.roles.pseudonymise),
    )
    return joined(words, caveat)


def _inference(finding: TableFinding) -> Words:
    sentences = [
        say(
            "{column} is given away, by a group in which everyone has the same value, for {people} of "
            "{everyone} people; no group's distribution is further than t = {t} from the whole table's.",
            "{column} se déduit du groupe, où tous ont la même valeur, pour {people} des {everyone} "
            "personnes ; aucun groupe ne s'écarte de plus de t = {t} de la distribution d'ensemble.",
            everyone=count(finding.after.people),
            people=count(column.exposed_people),
            column=name,
            t=up(column.t),
        )
        for name, column in finding.after.sensitive.items()
    ]
    unmeasured = say(
        "no column was declared sensitive, so this was not measured.",
        "aucune colonne n'est déclarée sensible : ce risque n'a pas été mesuré.",
    )
    return joined(*sentences) if sentences else unmeasured


def _requirement_words(required: Requirements) -> Words:
    parts = [say("k = {k}", "k = {k}", k=count(required.k))]
    if required.l is not None:
        kind = _DIVERSITY_NAMES[required.l_kind]
        parts.append(say("l = {least} ({kind})", "l = {least} ({kind})", least=given(required.l), kind=kind))
    parts += [
        joined(name, given(value))
        for name, value in (("c =", required.c), ("t =", required.t))
        if value is not None
    ]
    return listed(parts)
