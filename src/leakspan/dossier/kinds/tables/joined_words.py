"""What pages say about child tables and earlier deliveries."""

from collections.abc import Iterator

from leakspan.dossier.kinds.tables.finding import TableFinding
from leakspan.dossier.kinds.tables.joining import Crowding
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.kinds.words import listed
from leakspan.dossier.layout import child_file
from leakspan.report.document import Callout, Grid, Section, Tone
from leakspan.report.words import Words, count, joined, say

# From this share of the people on, those who stand alone are no exception.
_GRAVE_SHARE = 0.01


def joined_alarms(finding: TableFinding) -> Iterator[Callout]:
    def tone(alone: int) -> Tone:
        return Tone.BAD if alone >= _GRAVE_SHARE * finding.after.people else Tone.WARNING

    for name, child in finding.children.items():
        if child.exposed_identifiers:
            words = say(
                "Spelt out in the child table {table}, though they seem to name people: {columns}.",
                "Figurent en clair dans la table liée {table}, alors qu'elles semblent nommer des "
                "personnes : {columns}.",
                table=name,
                columns=listed(child.exposed_identifiers),
            )
            yield Callout(words, Tone.BAD)
    if finding.joined is not None and finding.joined.everything.below_k:
        words = say(
            "k does not cover the child tables. Joined to them, {alone} people stand alone without the "
            "sensitive columns, and {all} with them; {below} are then in groups below k.",
            "k ne couvre pas les tables liées. Avec elles, {alone} personnes sont isolées sans les colonnes "
            "sensibles, et {all} avec ; {below} sont alors dans des groupes inférieurs à k.",
            alone=count(finding.joined.without_sensitive.unique_people),
            all=count(finding.joined.everything.unique_people),
            below=count(finding.joined.everything.below_k),
        )
        yield Callout(words, tone(finding.joined.without_sensitive.unique_people))
    if (earlier := finding.earlier) is None:
        return
    if earlier.crowding.below_k:
        words = say(
            "Joined to the earlier deliveries, {below} people are in groups below k, and {alone} are alone.",
            "Avec les livraisons antérieures, {below} personnes sont dans des groupes inférieurs à k, et "
            "{alone} sont isolées.",
            below=count(earlier.crowding.below_k),
            alone=count(earlier.crowding.unique_people),
        )
        yield Callout(words, tone(earlier.crowding.unique_people))
    if earlier.unread:
        words = say(
            "The earlier labels of {columns} were not understood, so the join may show false safety.",
            "Les libellés antérieurs de {columns} n'ont pas été compris : cela peut rassurer à tort.",
            columns=listed(earlier.unread),
        )
        yield Callout(words, Tone.WARNING)


def child_facts(wanted: TablePlan) -> Iterator[tuple[Words, Words]]:
    """For the data sheet."""
    for name, child in (wanted.children or {}).items():
        words = say(
            "Joins on the pseudonym in {key}. It is not generalised, and k does not cover it.",
            "Se joint par le pseudonyme de {key}. Elle n'est pas généralisée, et k ne la couvre pas.",
            key=child.person,
        )
        if rules := [f"{rule.column} ({rule})" for rule in child.treatments]:
            words = joined(words, say("Treated: {rules}.", "Traitées : {rules}.", rules=listed(rules)))
        yield child_file(name), words


def joined_sections(finding: TableFinding) -> Iterator[Section]:
    known: list[tuple[Words, Crowding]] = []
    if (found := finding.joined) is not None:
        known += [
            (say("The number of child rows", "Le nombre de lignes liées"), found.by_count),
            *found.by_column.items(),
            (
                say("All but the sensitive columns", "Tout sauf les colonnes sensibles"),
                found.without_sensitive,
            ),
            (
                say("Every column of every table", "Toutes les colonnes de toutes les tables"),
                found.everything,
            ),
        ]
    if finding.earlier is not None:
        known.append((say("The earlier deliveries", "Les livraisons antérieures"), finding.earlier.crowding))
    if not known:
        return
    people = Grid(
        [
            say("If the attacker also knows", "Si l'attaquant connaît aussi"),
            say("Smallest group", "Plus petit groupe"),
            say("People below k", "Personnes sous k"),
            say("People alone", "Personnes isolées"),
        ],
        [[name, count(each.k), count(each.below_k), count(each.unique_people)] for name, each in known],
    )
    rows = Grid(
        [say("Child table", "Table liée"), say("Rows", "Lignes"), say("Left out", "Retirées")],
        [[name, count(child.rows), count(child.left_out)] for name, child in finding.children.items()],
    )
    yield Section(
        say("Joined to other tables", "Avec d'autres tables"), [people, rows] if rows.rows else [people]
    )
