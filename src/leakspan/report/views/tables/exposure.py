"""Who stands alone in a release, in the words that a table's report and a dossier's first page share."""

from collections.abc import Iterator, Mapping, Sequence

from leakspan.anonymise.exposure import AsReleased
from leakspan.anonymise.measures import Measures
from leakspan.anonymise.roles import Roles
from leakspan.report.document import Callout, Grid, Paragraph, Section, Tone
from leakspan.report.views.tables.classes import listed
from leakspan.report.words import Text, Words, count, joined, percent, say

_MOST_NAMED = 3


def alone_words(found: AsReleased, after: Measures, roles: Roles) -> Text:
    words = say(
        "Over every released column, {alone} of the {people} people stand alone.",
        "Sur l'ensemble des colonnes diffusées, {alone} des {people} personnes sont isolées.",
        alone=count(found.unique_people),
        people=count(after.people),
    )
    if not (roles.sensitive and found.unique_people):
        return words
    without = say(
        "Without the sensitive ones, {alone} do.",
        "Sans les colonnes sensibles, elles sont {alone}.",
        alone=count(found.unique_without_sensitive),
    )
    return joined(words, without)


def exposure_alarms(
    found: AsReleased, gives_back: Mapping[str, Sequence[str]], after: Measures, roles: Roles
) -> Iterator[Callout]:
    """The alarm is grave once the share of people alone passes the ceiling, 1/k.

    Diversity makes some people alone on a sensitive value, and whoever knows it has nothing left to learn of
    it. So sensitive columns raise an alarm only past that share.
    """

    def is_grave(alone: int) -> bool:
        return alone * max(after.k, 2) > after.people

    if found.unique_histories and after.k > 1:
        words = say(
            "Taken with all their rows, {alone} people ({share}) stand alone on the quasi-identifiers.",
            "Avec toutes leurs lignes, {alone} personnes ({share}) sont isolées par les quasi-identifiants.",
            alone=count(found.unique_histories),
            share=percent(found.unique_histories / after.people),
        )
        yield Callout(words, Tone.BAD if is_grave(found.unique_histories) else Tone.WARNING)
    alone = found.unique_without_sensitive
    if alone > (found.unique_histories or 0) and set(roles.keep) - {roles.person}:
        words = say(
            "k does not cover the columns that leave unchanged. Whoever also knows them singles out {alone} "
            "people ({share}). The most telling: {columns}. Make them quasi-identifiers, or drop them.",
            "k ne couvre pas les colonnes diffusées telles quelles. Qui les connaît aussi isole {alone} "
            "personnes ({share}). Les plus révélatrices : {columns}. Faites-en des quasi-identifiants, ou "
            "retirez-les.",
            alone=count(alone),
            share=percent(alone / after.people),
            columns=_most_telling(found, roles.keep),
        )
        yield Callout(words, Tone.BAD if is_grave(alone) else Tone.WARNING)
    if exact := [
        name for name in roles.sensitive if is_grave(found.by_column[name] - (found.unique_histories or 0))
    ]:
        words = say(
            "Sensitive values leave exact, and single people out for whoever knows one: {columns}. Make them "
            "quasi-identifiers, drop them, or put numbers in bands.",
            "Des valeurs sensibles sont diffusées telles quelles, et isolent une personne pour qui connaît "
            "la sienne : {columns}. Faites-en des quasi-identifiants, retirez-les, ou regroupez les nombres "
            "en tranches.",
            columns=_most_telling(found, exact),
        )
        yield Callout(words, Tone.WARNING)
    for name, generalised in gives_back.items():
        words = say(
            "{column} leaves unchanged, and gives back detail that was removed from {others}.",
            "{column} est diffusée telle quelle, et restitue du détail retiré de {others}.",
            column=name,
            others=listed(generalised),
        )
        yield Callout(words, Tone.WARNING)


def _most_telling(found: AsReleased, names: Sequence[str]) -> Words:
    ranked = sorted(
        (name for name in names if name in found.by_column), key=lambda name: -found.by_column[name]
    )
    named = (
        say(
            "{column} ({alone} people)",
            "{column} ({alone} personnes)",
            column=name,
            alone=count(found.by_column[name]),
        )
        for name in ranked[:_MOST_NAMED]
    )
    return joined(*named, separator=", ")


def exposure_section(found: AsReleased, after: Measures, roles: Roles) -> Iterator[Section]:
    if not found.by_column and found.unique_histories is None:
        return
    rows: list[tuple[Words, int]] = [*sorted(found.by_column.items(), key=lambda pair: -pair[1])]
    if found.unique_histories is not None:
        rows.insert(
            0, (say("All of a person's rows", "Toutes les lignes d'une personne"), found.unique_histories)
        )
    rows.append((say("Every released column", "Toutes les colonnes diffusées"), found.unique_people))
    header = [
        say("If the attacker also knows", "Si l'attaquant connaît aussi"),
        say("People alone", "Personnes isolées"),
        say("Share", "Part"),
    ]
    grid = Grid(header, [[name, count(alone), percent(alone / max(after.people, 1))] for name, alone in rows])
    title = say("Beyond the quasi-identifiers", "Au-delà des quasi-identifiants")
    yield Section(title, [Paragraph(alone_words(found, after, roles)), grid])


def french_regions_notice(columns: Sequence[str]) -> Text:
    return say(
        "No country was stated, so the postcodes in {columns} were taken for French ones, and are released "
        "as French regions.",
        "Aucun pays n'étant indiqué, les codes postaux de {columns} ont été tenus pour français, et sont "
        "diffusés sous forme de régions françaises.",
        columns=listed(columns),
    )
