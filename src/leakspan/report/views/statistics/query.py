"""A query's answer, or its preview."""

from typing import TYPE_CHECKING, Any

from leakspan.core.guarantee import Guarantee, Span
from leakspan.ledger.accounts import Forecast
from leakspan.report.document import Block, Callout, Facts, Grid, Paragraph, Section, Tone, View
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.views.statistics.query_figures import error_bar_plots, rows_blocks
from leakspan.report.views.statistics.query_method import bounding_words, cut_words, method_section, widest
from leakspan.report.words import (
    REHEARSAL,
    ZERO_FLOOR,
    Words,
    about,
    adjacency_question,
    count,
    down,
    flag,
    guarantee_words,
    joined,
    percent,
    say,
    up,
)
from leakspan.statistics.accuracy import formula_columns
from leakspan.statistics.plan import Statistic
from leakspan.statistics.preview import QueryPreview
from leakspan.statistics.results import QueryResult

if TYPE_CHECKING:
    from leakspan.audit.queries.floor import QueryFloor
    from leakspan.audit.queries.guarded import AttackedQuery


def query_view(result: QueryResult, floor: "QueryFloor | None" = None) -> View:
    preview = result.preview
    facts = _facts(preview, result.guarantee)
    if result.entry is not None:
        facts.append((say("Ledger", "Registre"), entry_words(result.entry, result.replayed)))
    blocks: list[Block] = [
        Paragraph(_introduction(preview), lead=True),
        *([Callout(REHEARSAL, Tone.WARNING)] if result.guarantee.rehearsal else []),
        *rows_blocks(preview.mechanism.query.headings, result.rows),
        *_cut_blocks(preview),
        Facts(facts),
        *([] if floor is None else span_blocks(floor.span)),
        *error_bar_plots(result),
        method_section(preview),
    ]
    json = {
        "guarantee": guarantee_json(result.guarantee),
        "rows": result.rows,
        "rehearsal": result.guarantee.rehearsal,
        "entry": result.entry,
        "replayed": result.replayed,
        **_shared_json(preview, floor),
    }
    title = say("Private statistics", "Statistiques confidentielles")
    return View(Section(title, blocks), json, failed=floor is not None and floor.span.contradicted)


def preview_view(preview: QueryPreview, floor: "QueryFloor | None" = None) -> View:
    introduction = say(
        "This is what the query would cost, and how far noise would move its figures. "
        "No data was read and nothing was spent.",
        "Voici ce que coûterait la requête, et de combien le bruit déplacerait ses chiffres. "
        "Aucune donnée n'a été lue et rien n'a été dépensé.",
    )
    forecast = preview.forecast
    blocks: list[Block] = [
        Paragraph(introduction, lead=True),
        *_error_blocks(preview),
        *_cut_blocks(preview),
        Facts(_facts(preview, preview.guarantee)),
        *forecast_blocks(preview.forecast),
        *([] if floor is None else span_blocks(floor.span)),
        method_section(preview),
    ]
    json = {
        "guarantee": guarantee_json(preview.guarantee),
        "rows": [],
        "preview": True,
        "fits": None if forecast is None else forecast.fits,
        **_shared_json(preview, floor),
    }
    failed = (forecast is not None and not forecast.fits) or (floor is not None and floor.span.contradicted)
    return View(Section(say("Preview of a query", "Aperçu d'une requête"), blocks), json, failed)


def attacked_view(attacked: "AttackedQuery") -> View:
    if attacked.result is None:
        return preview_view(attacked.preview, attacked.floor)
    return query_view(attacked.result, attacked.floor)


def floor_view(floor: "QueryFloor") -> View:
    span = floor.span
    json = {"guarantee": guarantee_json(span.ceiling), "floor": span.floor, "refuted": span.contradicted}
    title = say("Attack on a query", "Attaque contre une requête")
    return View(Section(title, span_blocks(span)), json, failed=span.contradicted)


def span_blocks(span: Span) -> list[Block]:
    """The attack's lower bound on ε, beside the proved upper bound."""
    floor = span.floor
    if floor is None:
        untried = say(
            "No attack was run: none of its made-up rows passed the query's filter.",
            "Aucune attaque n'a été menée : aucune de ses lignes fictives n'a passé le filtre de la requête.",
        )
        return [Callout(untried)]
    reached = say(
        "Floor: an attack on this query's code, between two made-up worst-case tables, shows that ε is at "
        "least {floor} ({trials} trials, {confidence} confidence). The proved ceiling is {ceiling}.",
        "Plancher : une attaque contre le code de cette requête, entre deux tables fictives au pire cas, "
        "montre que ε vaut au moins {floor} ({trials} essais, confiance de {confidence}). "
        "Le plafond prouvé est {ceiling}.",
        floor=down(floor.epsilon),
        trials=count(floor.trials),
        confidence=percent(floor.confidence),
        ceiling=up(span.ceiling.epsilon),
    )
    if span.contradicted:
        bug = say(
            "A floor above its ceiling points to a bug in leakspan. Do not release this query; report it.",
            "Un plancher au-dessus de son plafond signale un bogue de leakspan. "
            "Ne diffusez pas cette requête ; signalez-le.",
        )
        return [Callout(joined(reached, bug), Tone.BAD)]
    return [Callout(reached if floor.epsilon else joined(reached, ZERO_FLOOR))]


def _introduction(preview: QueryPreview) -> Words:
    noise = say(
        "Random noise was added to each figure, so that it says little about any one person.",
        "Un bruit aléatoire a été ajouté à chaque chiffre, pour qu'il en dise peu sur chaque personne.",
    )
    if preview.simultaneous:
        intervals = say(
            "At least 95 times in 100, all the intervals together hold the figures without noise.",
            "Au moins 95 fois sur 100, tous les intervalles à la fois contiennent les chiffres sans bruit.",
        )
    else:
        intervals = say(
            "At least 95 times in 100, the interval beside it holds the figure without noise.",
            "Au moins 95 fois sur 100, l'intervalle qui l'accompagne contient le chiffre sans bruit.",
        )
    return joined(noise, intervals)


def _facts(preview: QueryPreview, guarantee: Guarantee) -> list[tuple[Words, Words]]:
    mechanism = preview.mechanism
    facts: list[tuple[Words, Words]] = [
        (say("Guarantee", "Garantie"), guarantee_words(guarantee)),
        (say("Protects", "Protège"), adjacency_question(guarantee.adjacency)),
        (say("One person", "Une personne"), bounding_words(widest(mechanism))),
        *renewal_facts(preview.forecast.renewal if preview.forecast else None),
    ]
    if (threshold := _threshold(preview)) is not None:
        hidden = say(
            "The keys are not public, so groups of fewer than about {threshold} people are left out.",
            "Les clés n'étant pas publiques, les groupes sous {threshold} personnes environ sont omis.",
            threshold=count(threshold),
        )
        facts.append((say("Groups", "Groupes"), hidden))
    if mechanism.has_totals:
        added = say(
            "They add up the groups, so they leave out rows whose key is missing or not listed.",
            "Ils additionnent les groupes, donc omettent les lignes à clé manquante ou hors liste.",
        )
        facts.append((say("Totals", "Totaux"), added))
    if lookups := mechanism.query.lookups:
        facts.append((say("Taken as public", "Tenu pour public"), ", ".join(lookups)))
    return facts


def _threshold(preview: QueryPreview) -> int | None:
    return max((part.selection.threshold for part in preview.mechanism.parts if part.selection), default=None)


def entry_words(entry: int, replayed: bool) -> Words:
    if replayed:
        return say(
            "The stored answer of entry {entry}; nothing more was charged.",
            "Réponse conservée de l'écriture {entry} ; rien de plus n'a été débité.",
            entry=count(entry),
        )
    return say("Charged as entry {entry}.", "Débité à l'écriture {entry}.", entry=count(entry))


def _cut_blocks(preview: QueryPreview) -> list[Block]:
    mechanism = widest(preview.mechanism)
    if mechanism.plan.schema.person is None:
        return []
    return [Callout(cut_words(mechanism.bounding.max_groups, mechanism.bounding.max_rows))]


def _error_blocks(preview: QueryPreview) -> list[Block]:
    unknown = say("depends on {size}", "dépend de {size}", size=flag("group_size"))
    reasons = dict.fromkeys(
        formula_columns(preview.mechanism.query), say("depends on the figures", "dépend des chiffres")
    )
    rows = [
        (name, reasons.get(name, unknown) if error is None else joined("±", about(error), separator=""))
        for name, error in preview.expected_errors.items()
    ]
    blocks: list[Block] = [Grid([say("Figure", "Chiffre"), say("Error at 95 %", "Erreur à 95 %")], rows)]
    statistics = {
        aggregate.statistic for part in preview.mechanism.parts for aggregate in part.plan.aggregates
    }
    if preview.group_size is not None and statistics - {Statistic.PEOPLE, Statistic.COUNT, Statistic.SUM}:
        assumed = say(
            "The errors of means, spreads and quantiles are for a group of {size} rows spread evenly between "
            "the bounds. They grow as a group shrinks.",
            "Les erreurs des moyennes, dispersions et quantiles valent pour un groupe de {size} lignes "
            "réparties uniformément entre les bornes. Elles croissent quand le groupe diminue.",
            size=count(preview.group_size),
        )
        blocks.append(Paragraph(assumed))
    return blocks


def forecast_blocks(forecast: Forecast | None) -> list[Block]:
    if forecast is None:
        return []
    if not forecast.fits:
        refused = say("The ledger would refuse it.", "Le registre la refuserait.")
        return [Callout(joined(refused, forecast.reason or ""), Tone.BAD)]
    fits = say(
        "It fits the ledger, which would then show ε = {epsilon} and δ = {delta} as spent.",
        "Elle tient dans le registre, qui indiquerait alors une dépense de ε = {epsilon} et δ = {delta}.",
        epsilon=up(float(forecast.spent.epsilon)),
        delta=up(float(forecast.spent.delta)),
    )
    return [Callout(fits, Tone.GOOD)]


def guarantee_json(guarantee: Guarantee) -> dict[str, Any]:
    return {name: getattr(guarantee, name) for name in ("epsilon", "delta", "adjacency", "unit")}


def _shared_json(preview: QueryPreview, floor: "QueryFloor | None") -> dict[str, Any]:
    mechanism = widest(preview.mechanism)
    json = {
        "expected_errors": preview.expected_errors,
        "max_groups": mechanism.bounding.max_groups,
        "max_rows": mechanism.bounding.max_rows,
        "threshold": _threshold(preview),
    }
    return json if floor is None else {**json, "floor": floor.span.floor, "refuted": floor.span.contradicted}
