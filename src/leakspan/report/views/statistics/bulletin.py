"""A bulletin's tables, its preview, and its floor."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from leakspan.core.guarantee import Adjacency, Guarantee, Span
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
from leakspan.report.views.statistics.query import entry_words, forecast_blocks, guarantee_json
from leakspan.report.views.statistics.query_figures import note_words, rows_blocks
from leakspan.report.words import (
    REHEARSAL,
    ZERO_FLOOR,
    Words,
    about,
    adjacency_name,
    adjacency_question,
    count,
    down,
    flag,
    given,
    guarantee_words,
    joined,
    percent,
    say,
    up,
)
from leakspan.statistics.accuracy import formula_columns
from leakspan.statistics.bulletins.notes import NOISE, limit_notes, method_notes
from leakspan.statistics.bulletins.preview import BulletinPreview
from leakspan.statistics.bulletins.results import Answer, Bulletin

if TYPE_CHECKING:
    from leakspan.audit.queries.bulletin import BulletinFloor

_MOST_ROWS_SHOWN = 60
_TABLE, _FIGURE = say("Table", "Tableau"), say("Figure", "Chiffre")


def bulletin_view(result: Bulletin, floor: "BulletinFloor | None" = None) -> View:
    answer, facts = result.answer, _facts(result.preview, result.guarantee)
    if result.entry is not None:
        facts.append((say("Ledger", "Registre"), entry_words(result.entry, result.replayed)))
    cuts = [
        Callout(note_words(note), Tone.WARNING if note.is_warning else Tone.NOTE)
        for note in limit_notes(answer.limits)
    ]
    blocks: list[Block] = [
        Paragraph(note_words(NOISE), lead=True),
        *([Callout(REHEARSAL, Tone.WARNING)] if result.guarantee.rehearsal else []),
        *(
            Section(each.name, rows_blocks(each.headings, each.rows, _MOST_ROWS_SHOWN))
            for each in answer.tables
        ),
        Section(
            say("About these tables", "À propos de ces tableaux"),
            [
                *cuts,
                *_bounds(answer, chosen=True),
                Facts(facts),
                *([] if floor is None else _floor(floor.span)),
            ],
        ),
        _method(
            result.preview,
            *_bounds(answer, chosen=False),
            Bullets(list(map(note_words, method_notes(answer)))),
        ),
    ]
    json = {
        "guarantee": guarantee_json(result.guarantee),
        "tables": {each.name: each.rows for each in answer.tables},
        "too_noisy": {each.name: each.too_noisy for each in answer.tables},
        "limits": answer.limits,
        "bounds": answer.bounds,
        "rehearsal": result.guarantee.rehearsal,
        "entry": result.entry,
        "replayed": result.replayed,
        **_shared_json(result.preview, floor),
    }
    return View(
        Section(say("Bulletin", "Bulletin"), blocks), json, floor is not None and floor.span.contradicted
    )


def bulletin_preview_view(preview: BulletinPreview, floor: "BulletinFloor | None" = None) -> View:
    lead = say(
        "This is what the bulletin would cost, and how far noise would move its figures. No data was read "
        "and nothing was spent. To make a table more accurate, raise its weight.",
        "Voici ce que coûterait le bulletin, et de combien le bruit déplacerait ses chiffres. Aucune donnée "
        "n'a été lue et rien n'a été dépensé. Pour rendre un tableau plus précis, augmentez son poids.",
    )
    mechanism, forecast = preview.mechanism, preview.forecast
    blocks: list[Block] = [
        Paragraph(lead, lead=True),
        *_errors(preview),
        Facts(_facts(preview, preview.guarantee)),
        *forecast_blocks(forecast),
        *([] if floor is None else _floor(floor.span)),
        _method(preview),
    ]
    json = {
        "guarantee": guarantee_json(preview.guarantee),
        "tables": {each.name: [] for each in mechanism.statements},
        "preview": True,
        "fits": None if forecast is None else forecast.fits,
        **_shared_json(preview, floor),
    }
    failed = (forecast is not None and not forecast.fits) or (floor is not None and floor.span.contradicted)
    return View(Section(say("Preview of a bulletin", "Aperçu d'un bulletin"), blocks), json, failed)


def bulletin_floor_view(floor: "BulletinFloor") -> View:
    span = floor.span
    json = {"guarantee": guarantee_json(span.ceiling), "floor": span.floor, "refuted": span.contradicted}
    return View(
        Section(say("Attack on a bulletin", "Attaque contre un bulletin"), _floor(span)),
        json,
        span.contradicted,
    )


def _facts(preview: BulletinPreview, guarantee: Guarantee) -> list[tuple[Words, Words]]:
    mechanism = preview.mechanism
    facts: list[tuple[Words, Words]] = [
        (say("Guarantee", "Garantie"), guarantee_words(guarantee)),
        (say("Protects", "Protège"), adjacency_question(guarantee.adjacency)),
        *renewal_facts(preview.forecast.renewal if preview.forecast else None),
    ]
    assumed = (each.column for joint in mechanism.planned.joints.values() for each in joint.assumed)
    if complete := ", ".join(dict.fromkeys(assumed)):
        facts.append((say("Taken as never missing", "Réputé jamais manquant"), complete))
    if any(plan.group_count is None for plan in mechanism.plans):
        hidden = say(
            "Where keys are not public, small groups are left out, and totals do not agree with other "
            "tables.",
            "Quand les clés ne sont pas publiques, les petits groupes sont omis, et les totaux diffèrent de "
            "ceux des autres tableaux.",
        )
        facts.append((say("Groups", "Groupes"), hidden))
    return facts


def _errors(preview: BulletinPreview) -> list[Block]:
    mechanism = preview.mechanism
    rows: list[list[Words]] = []
    for statement, query in zip(mechanism.statements, mechanism.queries, strict=True):
        for name, error in preview.expected_errors[statement.name].items():
            unknown = say("depends on {size}", "dépend de {size}", size=flag("group_size"))
            if name in formula_columns(query):
                unknown = say("depends on the figures", "dépend des chiffres")
            margin = unknown if error is None else joined("±", about(error), separator="")
            rows.append([statement.name, name, given(statement.weight), margin])
    header = [_TABLE, _FIGURE, say("Weight", "Poids"), say("Error at 95 %", "Erreur à 95 %")]
    blocks: list[Block] = [Grid(header, rows, labels=2)]
    if mechanism.chooses_limits or mechanism.loose:
        choosing = say(
            "These errors are for the stated limits and bounds. Those that are chosen will change them.",
            "Ces erreurs valent pour les limites et les bornes déclarées. Celles qui seront choisies les "
            "changeront.",
        )
        blocks.append(Paragraph(choosing))
    if mechanism.schema.person is not None and not mechanism.chooses_limits:
        cut = say(
            "A person (by {person}) is scaled down to a limit of {rows} on their rows. If people have more, "
            "counts and sums will be too low: raise {most}, or add {choose}.",
            "Une personne (par {person}) est ramenée à une limite de {rows} sur ses lignes. Si elles en ont "
            "plus, effectifs et sommes seront trop bas : augmentez {most}, ou ajoutez {choose}.",
            person=mechanism.schema.person,
            rows=count(mechanism.stated.joint_rows),
            most=flag("max_rows"),
            choose=flag("choose_limits", True),
        )
        blocks.append(Callout(cut, Tone.WARNING))
    return blocks


def _bounds(answer: Answer, *, chosen: bool) -> list[Block]:
    rows = [
        (each.table, each.figure, given(each.low), given(each.high))
        for each in answer.bounds
        if each.chosen is chosen
    ]
    start = say("Clamped from", "Écrêté de")
    if chosen:
        start = say("Bounds chosen privately, from", "Bornes choisies confidentiellement, de")
    return [Grid([_TABLE, _FIGURE, start, say("to", "à")], rows, labels=2)] if rows else []


def _method(preview: BulletinPreview, *more: Block) -> Section:
    mechanism = preview.mechanism
    guarantees = [mechanism.guarantee(adjacency, preview.guarantee.unit) for adjacency in Adjacency]
    costs = Grid(
        [say("Cost of this noise, by adjacency", "Coût de ce bruit, par adjacence"), "ε", "δ"],
        [(adjacency_name(each.adjacency), up(each.epsilon), up(each.delta)) for each in guarantees],
    )
    sql = "\n\n".join(f"-- name: {each.name}\n{each.sql};" for each in mechanism.statements)
    return Section(say("Method", "Méthode"), [Code(sql), costs, *more], detail=True)


def _floor(span: Span) -> list[Block]:
    floor = span.floor
    if floor is None:
        untried = say(
            "No attack was run: none of its made-up rows moved a table.",
            "Aucune attaque n'a été menée : aucune de ses lignes fictives n'a modifié un tableau.",
        )
        return [Callout(untried)]
    parts = [
        say(
            "Floor: an attack on this bulletin's code, between two made-up tables, shows that ε is at least "
            "{floor} ({trials} trials, {confidence} confidence). The proved ceiling is {ceiling}.",
            "Plancher : une attaque contre le code de ce bulletin, entre deux tables fictives, montre que ε "
            "vaut au moins {floor} ({trials} essais, confiance de {confidence}). Le plafond prouvé est "
            "{ceiling}.",
            floor=down(floor.epsilon),
            trials=count(floor.trials),
            confidence=percent(floor.confidence, 4),
            ceiling=up(span.ceiling.epsilon),
        )
    ]
    if floor.condition is not None:
        parts.append(
            say("The floor takes the noise to be Gaussian.", "Le plancher suppose que le bruit est gaussien.")
        )
    if span.contradicted:
        bug = say(
            "A floor above its ceiling points to a bug in leakspan. Do not release this bulletin; report it.",
            "Un plancher au-dessus de son plafond signale un bogue de leakspan. Ne diffusez pas ce bulletin "
            "; signalez-le.",
        )
        return [Callout(joined(*parts, bug), Tone.BAD)]
    return [Callout(joined(*parts, *[ZERO_FLOOR] * (not floor.epsilon)))]


def _shared_json(preview: BulletinPreview, floor: "BulletinFloor | None") -> Mapping[str, Any]:
    json = {"expected_errors": preview.expected_errors}
    return json if floor is None else {**json, "floor": floor.span.floor, "refuted": floor.span.contradicted}
