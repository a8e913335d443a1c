"""The officer's page: every release on one scale, what to read before deciding, and room to sign.

It is one printed page whatever the plan. Where not all fits, the gravest comes first, one row stands for the
other releases, and the opening line still counts every miss and alarm.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from leakspan.dossier.findings import Findings
from leakspan.dossier.pages.phrases import kind_warnings, miss_words, report_title, thresholds_words
from leakspan.dossier.pages.rows import Entry, others_row, release_row, table_of, total_rows
from leakspan.dossier.scale import RISK_EXPLAINED, at_most, risk_ceiling
from leakspan.dossier.verdicts import stated_share
from leakspan.report.document import Block, Callout, Facts, Form, GaugeRow, Paragraph, Section, Tone
from leakspan.report.sheet import FACT, NAME, clipped, height, room_left
from leakspan.report.words import REHEARSAL, Text, Words, count, joined, say

# Where rows and notes compete for room, the notes may take this share of it.
_SHARE_FOR_NOTES = 0.4
_MOST_NAMED = 2

_LEGEND = say(
    "Blue is the proved ceiling, and orange the floor that an attack showed. Both are for the worst case, "
    "not the usual one. Hatching is what an attacker who knows more might reach.",
    "En bleu, le plafond prouvé ; en orange, le plancher qu'une attaque a montré. Tous deux valent pour le "
    "pire cas, non pour le cas courant. En hachures, ce qu'un attaquant mieux informé pourrait atteindre.",
)
_YARDSTICK = say(
    "A guarantee that is commonly called strong gives up to {risk}.",
    "Une garantie couramment jugée forte donne jusqu'à {risk}.",
    risk=at_most(risk_ceiling(1)),
)
_LIMIT_LEGEND = say("The black mark is the threshold.", "Le trait noir est le seuil.")
_MORE = Paragraph(
    say(
        "More misses, remedies or alarms are on the next pages, under “Each release”.",
        "D'autres manquements, remèdes ou alertes figurent aux pages suivantes, sous « Chaque diffusion ».",
    )
)
_WOULD = say(
    "The figures say what a run without a seed would give. There is nothing to sign.",
    "Les chiffres disent ce que donnerait une exécution sans graine. Il n'y a rien à signer.",
)


def summary_section(
    findings: Findings, entries: Sequence[Entry], reference: str | None, *, fitted: bool = True
) -> Section:
    """`reference` stands for the dossier's files. Unless it is `fitted`, the page leaves nothing out."""
    legend = [_YARDSTICK, _LEGEND, *([] if findings.plan.thresholds.max_risk is None else [_LIMIT_LEGEND])]
    opening: list[Block] = [
        _facts(findings),
        *([Callout(joined(REHEARSAL, _WOULD), Tone.WARNING)] if findings.rehearsal else []),
        _outcome(findings, entries),
        Paragraph(joined(RISK_EXPLAINED, *legend)),
    ]
    totals, closing = total_rows(entries, findings), [] if findings.rehearsal else [_form(reference)]
    room = room_left(report_title(findings), [*opening, table_of(totals), *closing])
    room = room if fitted else math.inf
    ranked = sorted(entries, key=lambda entry: entry.gravity, reverse=True)
    notes = _notes(findings, ranked)
    rows = _rows_within(room - _room_for(notes, _SHARE_FOR_NOTES * room), entries, ranked, findings)
    shown = _notes_within(room - sum(map(height, rows)), notes)
    blocks = [*opening, table_of([*rows, *totals]), *shown, *closing]
    return Section(say("For decision", "Pour décision"), blocks, sheet=True)


def _facts(findings: Findings) -> Facts:
    plan = findings.plan

    def stated(key: str, absent: Words) -> Words:
        """The plan's own, and whether a release states another."""
        common = getattr(plan, key)
        text = clipped(common, FACT, lines=2) if common else absent
        if not any(getattr(wanted, key) for _, wanted in plan.releases()):
            return text
        if not common:
            return say("Stated release by release.", "Selon la diffusion.")
        return joined(text, say("(unless a release states its own)", "(sauf mention propre à une diffusion)"))

    curator = [clipped(plan.curator, FACT._replace(width=0.8 * FACT.width))] if plan.curator else []
    return Facts(
        [
            (say("Prepared", "Établi"), joined(findings.created.isoformat(), *curator, separator=" · ")),
            (say("Recipient", "Destinataire"), stated("recipient", say("Not stated.", "Non précisé."))),
            (say("Purpose", "Finalité"), stated("purpose", say("Not stated.", "Non précisée."))),
            (say("Thresholds", "Seuils"), thresholds_words(plan.thresholds)),
        ]
    )


def _outcome(findings: Findings, entries: Sequence[Entry]) -> Callout:
    """It counts every release, shown or not, and never takes the absence of a threshold for a pass."""
    judged = [entry.verdict.meets for entry in entries]
    withheld, alarmed = len(findings.withheld), sum(entry.alarm is not None for entry in entries)
    opening = say(
        "No threshold was stated, so nothing here says that a release is safe enough.",
        "Aucun seuil n'a été fixé : rien ici ne dit qu'une diffusion est assez sûre.",
    )
    counts = [
        (withheld, say("Releases that are withheld", "Diffusions bloquées")),
        (
            alarmed,
            say(
                "Releases with an alarm to read before deciding",
                "Diffusions avec une alerte à lire avant de décider",
            ),
        ),
    ]
    if findings.plan.thresholds:
        opening = say(
            "Releases that meet the thresholds: {met} of {all}.",
            "Diffusions qui respectent les seuils : {met} sur {all}.",
            met=count(judged.count(True)),
            all=count(len(judged)),
        )
        counts[:0] = [
            (judged.count(False), say("Releases that miss one", "Diffusions qui en enfreignent un")),
            (judged.count(None), say("Releases to which none applies", "Diffusions qu'aucun ne concerne")),
        ]
    sentences = [say("{what}: {n}.", "{what} : {n}.", what=what, n=count(n)) for n, what in counts if n]
    total = _total_words(findings)
    sentences += total
    unjudged = None in judged or (bool(total) and findings.plan.thresholds.max_total_epsilon is None)
    tone = Tone.WARNING if alarmed or unjudged or findings.rehearsal else Tone.GOOD
    if withheld or False in judged or any(entry.alarm is Tone.BAD for entry in entries):
        tone = Tone.BAD
    return Callout(joined(opening, *sentences), tone)


def _total_words(findings: Findings) -> list[Text]:
    """Why the total may stand above a limit that every release meets."""
    limit, total = findings.plan.thresholds.max_risk, findings.total
    if limit is None or total is None or (risk := risk_ceiling(total.cap.epsilon, total.cap.delta)) <= limit:
        return []
    words = say(
        "The limit of {limit} is for each release alone. Risks add up: for someone who gets all that the "
        "budget allows, the risk can reach {risk}.",
        "La limite de {limit} vaut pour chaque diffusion seule. Les risques se cumulent : pour qui reçoit "
        "tout ce que le budget permet, le risque peut atteindre {risk}.",
        limit=stated_share(limit),
        risk=at_most(risk),
    )
    return [words]


def _rows_within(
    room: float, entries: Sequence[Entry], ranked: Sequence[Entry], findings: Findings
) -> list[GaugeRow]:
    """Every row, in the plan's order; or else the gravest, and one row for the others."""
    rows: dict[str, GaugeRow] = {}
    used = 0.0
    for entry in ranked:
        rows[entry.place.key] = release_row(entry, findings)
        used += height(rows[entry.place.key])
        if used > room:
            break
    else:
        return [rows[entry.place.key] for entry in entries]
    shown = list(rows.values())
    while shown:
        shown.pop()
        table = [*shown, others_row(ranked[len(shown) :], findings)]
        if sum(map(height, table)) <= room and len(ranked) - len(shown) > 1:
            break
    return table


def _notes(findings: Findings, ranked: Sequence[Entry]) -> list[tuple[Callout, ...]]:
    """Each note, gravest first, in its full form and then in shorter ones. Releases share equal notes."""
    named: defaultdict[tuple[Callout, ...], list[str]] = defaultdict(list)
    for entry in ranked:
        for forms in _own_notes(entry):
            named[forms].append(entry.place.name)
    own = [
        tuple(Callout(joined(_names(names), form.words), form.tone) for form in forms)
        for forms, names in named.items()
    ]
    shared = [(warning,) for warning in kind_warnings(findings)]
    return sorted([*shared, *own], key=lambda forms: forms[0].tone is not Tone.BAD)


def _own_notes(entry: Entry) -> Iterator[tuple[Callout, ...]]:
    if entry.verdict.meets is False:
        yield Callout(miss_words(entry.verdict), Tone.BAD), Callout(entry.verdict.reason, Tone.BAD)
    yield from ((alarm,) for alarm in entry.described.alarms)


def _names(names: Sequence[str]) -> Words:
    first = ", ".join(clipped(name, NAME, lines=2) for name in names[:_MOST_NAMED])
    if len(names) <= _MOST_NAMED:
        return say("{names}:", "{names} :", names=first)
    more = count(len(names) - _MOST_NAMED)
    return say("{names} and {more} more:", "{names} et {more} de plus :", names=first, more=more)


def _room_for(notes: Sequence[tuple[Callout, ...]], most: float) -> float:
    needed = 0.0
    for forms in notes:
        needed += height(forms[0])
        if needed > most:
            return most
    return needed


def _notes_within(room: float, notes: Sequence[tuple[Callout, ...]]) -> list[Block]:
    """A note is never cut in the middle, where a figure could lose a digit."""
    if _room_for(notes, room + 1) <= room:
        return [forms[0] for forms in notes]
    shown: list[Block] = []
    room -= height(_MORE)
    for forms in notes:
        if room < height(Callout("…")):
            break
        if fitting := next((form for form in forms if height(form) <= room), None):
            shown.append(fitting)
            room -= height(fitting)
    return [*shown, _MORE]


def _form(reference: str | None) -> Form:
    words = say(
        "This report holds exact figures from the data: only the folder “release” may leave.",
        "Ce rapport contient des chiffres exacts : seul le répertoire « release » peut être diffusé.",
    )
    if reference is not None:
        tie = say(
            "This decision is on the files with this reference, which the check prints too: {code}",
            "Cette décision porte sur les fichiers dont voici la référence, que le contrôle affiche aussi : "
            "{code}",
            code=reference,
        )
        words = joined(words, tie)
    return Form(
        say("Decision", "Décision"),
        [
            say("Approve", "Approuver"),
            say("Approve with conditions", "Approuver sous conditions"),
            say("Refuse", "Refuser"),
        ],
        say("Conditions or reasons", "Conditions ou motifs"),
        [say("Name and role", "Nom et fonction"), say("Date", "Date"), say("Signature", "Signature")],
        words,
    )
