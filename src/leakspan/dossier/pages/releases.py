"""The pages after the officer's: how to read the scale, and each release in full, with all its alarms."""

from collections.abc import Sequence
from dataclasses import replace

from leakspan.dossier.findings import Findings
from leakspan.dossier.pages.phrases import miss_words, overall_guarantee, release_title, stated_for, warnings
from leakspan.dossier.pages.rows import Entry, gauge_of, release_row, table_of
from leakspan.dossier.verdicts import holds_back
from leakspan.report.document import Block, Callout, Facts, Paragraph, Section, Tone
from leakspan.report.words import Words, joined, say

_SCALE = say(
    "The bars share one scale, but not one attacker. A release with an ε holds against anyone, even someone "
    "who knows every other record. Its bar follows from ε and δ alone, and is for the most telling outcome, "
    "which may be very rare. A table's ceiling holds only against someone who knows a person's generalised "
    "columns. It is the greater of his chance of picking her row, and of what the most telling group gives "
    "away of a sensitive value. A floor is what an attack showed, under the conditions given with it: the "
    "truth lies between floor and ceiling.",
    "Les barres partagent une échelle, mais pas un attaquant. Une diffusion dotée d'un ε résiste même à qui "
    "connaît tous les autres enregistrements. Sa barre découle des seuls ε et δ, et vaut pour le résultat le "
    "plus révélateur, qui peut être très rare. Le plafond d'une table ne vaut que contre qui connaît les "
    "colonnes généralisées d'une personne. C'est le plus grand de deux risques : qu'il retrouve sa ligne, ou "
    "que le groupe le plus révélateur livre une valeur sensible. Un plancher est ce qu'une attaque a montré, "
    "aux conditions indiquées : la vérité se situe entre plancher et plafond.",
)
_NOBODY = say(
    "Nobody: this is a rehearsal. The figures say what a run without a seed would guarantee.",
    "Personne : ceci est une répétition. Les chiffres disent ce que garantirait une exécution sans graine.",
)
_HELD_BACK = say(
    "It was kept out of the folder “release”.", "Elle n'a pas été placée dans le répertoire « release »."
)
_STAYS = say(
    "It is no less safe for that, and is in the folder “release”.",
    "Elle n'en est pas moins sûre, et se trouve dans le répertoire « release ».",
)


def releases_section(findings: Findings, entries: Sequence[Entry], *, listed: bool = False) -> Section:
    """With `listed` it opens with every row, for when the officer's page could not hold them all."""
    blocks: list[Block] = [Paragraph(_SCALE), *overall_guarantee(findings), *warnings(findings)]
    if listed:
        blocks.append(table_of([release_row(entry, findings) for entry in entries]))
    blocks += [_release_section(entry, findings) for entry in entries]
    return Section(say("Each release", "Chaque diffusion"), blocks)


def _release_section(entry: Entry, findings: Findings) -> Section:
    described, verdict = entry.described, entry.verdict
    facts: list[tuple[Words, Words]] = [
        *stated_for(findings, entry.place),
        (say("In figures", "En chiffres"), described.span),
        (say("Protects", "Protège"), _NOBODY if findings.rehearsal else described.protects),
        (say("Cost in utility", "Coût en utilité"), described.cost),
        (say("Not tested", "Non testé"), described.untested),
    ]
    notes = list(described.alarms)
    if verdict.meets is False:
        where = [_HELD_BACK] if holds_back(verdict.missed) else [] if entry.place.withheld else [_STAYS]
        notes.insert(0, Callout(joined(miss_words(verdict), *where), Tone.BAD))
    else:
        facts.append((say("Thresholds", "Seuils"), verdict.reason))
    gauge = gauge_of(described.standing, findings)
    gauge = replace(gauge, caption=joined(gauge.caption, verdict.terms, separator=" · "))
    return Section(release_title(entry.place), [*notes, gauge, Facts(facts)])
