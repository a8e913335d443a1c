"""A synthetic table, or its preview."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from leakspan.core.guarantee import Guarantee
from leakspan.report.document import Block, Bullets, Callout, Facts, Paragraph, Section, Tone, View
from leakspan.report.views.ledger import renewal_facts
from leakspan.report.views.synthetic.attacks import floor_blocks, floor_json, inference_blocks
from leakspan.report.words import (
    REHEARSAL,
    Text,
    Words,
    adjacency_question,
    count,
    guarantee_words,
    joined,
    say,
)

if TYPE_CHECKING:
    from leakspan.audit.synthetic.floor import GenerationFloor
    from leakspan.audit.synthetic.inference import RowInference
    from leakspan.generation.layout import Layout
    from leakspan.generation.preview import GenerationPreview
    from leakspan.generation.results import SyntheticTable
    from leakspan.ledger.accounts import Forecast

INTERVALS = say(
    "Ordinary confidence intervals and tests are not valid on synthetic rows: they ignore the noise and the "
    "model, and find effects that are not there. Confirm a finding with a private query on the real table.",
    "Les intervalles de confiance et les tests ordinaires ne sont pas valides sur des lignes synthétiques : "
    "ils ignorent le bruit et le modèle, et trouvent des effets qui n'existent pas. Confirmez un résultat "
    "par une requête confidentielle sur la vraie table.",
)
NO_HISTORIES = say(
    "Each row stands alone: the histories of people with several rows are not kept.",
    "Chaque ligne est isolée : l'historique des personnes qui ont plusieurs lignes n'est pas conservé.",
)
MISFIT = say(
    "The rows do not agree with the noisy measurements. They are still private, but may mislead.",
    "Les lignes ne s'accordent pas avec les mesures bruitées. Elles restent confidentielles, mais peuvent "
    "induire en erreur.",
)
MEASURED = say(
    "Each column was measured alone, and these together. Any other relation shows only as far as it follows "
    "from them.",
    "Chaque colonne a été mesurée seule, et celles-ci ensemble. Toute autre relation n'apparaît que dans la "
    "mesure où elle en découle.",
)
MADE_UP = say("Made up, never read", "Inventées, jamais lues")
_TITLE = say("Synthetic table", "Table synthétique")


def synthetic_view(
    result: "SyntheticTable",
    preview: "GenerationPreview | None" = None,
    floor: "GenerationFloor | None" = None,
    inference: "RowInference | None" = None,
) -> View:
    layout, small = result.answer.layout, preview is not None and is_small(result, preview)
    introduction = say(
        "{rows} rows were fitted to noisy counts of the real table. No row is a person.",
        "{rows} lignes sont ajustées à des comptages bruités de la vraie table. Aucune n'est une personne.",
        rows=count(result.rows),
    )
    facts = _facts(result.guarantee, layout, result.max_rows, preview)
    if result.entry is not None:
        paid = say("Paid for in entry {entry}.", "Payée à l'écriture {entry}.", entry=count(result.entry))
        free = say("Nothing more was charged.", "Rien de plus n'a été débité.")
        facts.append((say("Ledger", "Registre"), joined(paid, free) if result.replayed else paid))
    blocks: list[Block] = [
        Paragraph(introduction, lead=True),
        *([Callout(REHEARSAL, Tone.WARNING)] if result.guarantee.rehearsal else []),
        *([] if result.fits else [Callout(MISFIT, Tone.BAD)]),
        *([Callout(needs(preview.people_needed), Tone.WARNING)] if preview is not None and small else []),
        Facts(facts),
        Callout(INTERVALS),
        *([] if floor is None else floor_blocks(floor)),
        *([] if inference is None else inference_blocks(inference)),
        Section(
            say("What was measured", "Ce qui a été mesuré"), measured_blocks(result.measured), detail=True
        ),
    ]
    json = {
        "guarantee": _guarantee_json(result.guarantee),
        "rows": result.rows,
        "rehearsal": result.guarantee.rehearsal,
        "entry": result.entry,
        "replayed": result.replayed,
        "fits": result.fits,
        "measured": result.measured,
        "made_up": layout.made_up,
        **({} if floor is None else floor_json(floor)),
        **({} if inference is None else {"inference": inference}),
    }
    return View(
        Section(_TITLE, blocks), json, failed=not result.fits or bool(floor and floor.span.contradicted)
    )


def generation_preview_view(preview: "GenerationPreview", floor: "GenerationFloor | None" = None) -> View:
    introduction = say(
        "This is what the synthetic table would cost. No data was read and nothing was spent.",
        "Voici ce que coûterait la table synthétique. Aucune donnée n'a été lue et rien n'a été dépensé.",
    )
    mechanism, forecast = preview.mechanism, preview.forecast
    blocks: list[Block] = [
        Paragraph(introduction, lead=True),
        Callout(needs(preview.people_needed), Tone.WARNING if preview.too_small else Tone.NOTE),
        Facts(_facts(preview.guarantee, mechanism.layout, mechanism.allowance.max_rows, preview)),
        *([] if forecast is None else [_forecast(forecast)]),
        *([] if floor is None else floor_blocks(floor)),
    ]
    json = {
        "guarantee": _guarantee_json(preview.guarantee),
        "rows": 0,
        "preview": True,
        "people_needed": preview.people_needed,
        "affordable": None if forecast is None else forecast.fits,
        **({} if floor is None else floor_json(floor)),
    }
    failed = bool(forecast and not forecast.fits) or bool(floor and floor.span.contradicted)
    return View(
        Section(say("Preview of a synthetic table", "Aperçu d'une table synthétique"), blocks), json, failed
    )


def measured_blocks(measured: Iterable[Sequence[str]]) -> list[Block]:
    tables = [" × ".join(columns) for columns in measured]
    return [Paragraph(MEASURED), Bullets(tables)] if tables else []


def _forecast(forecast: "Forecast") -> Callout:
    if forecast.fits:
        return Callout(say("It fits the ledger.", "Elle tient dans le registre."), Tone.GOOD)
    refused = say("The ledger would refuse it.", "Le registre la refuserait.")
    return Callout(joined(refused, forecast.reason or ""), Tone.BAD)


def is_small(result: "SyntheticTable", preview: "GenerationPreview") -> bool:
    """By the noisy number of real rows."""
    return result.answer.measurements.rows < preview.people_needed * result.max_rows


def needs(people: int) -> Text:
    return say(
        "At this ε, the rows show how columns go together only for a table of about {people} people or more. "
        "For a smaller one, raise ε or drop columns.",
        "À cet ε, les lignes ne montrent les liens entre colonnes que pour une table d'au moins {people} "
        "personnes environ. Pour une table plus petite, augmentez ε ou retirez des colonnes.",
        people=count(people),
    )


def _facts(
    guarantee: Guarantee, layout: "Layout", max_rows: int, preview: "GenerationPreview | None"
) -> list[tuple[Words, Words]]:
    person: Words = say("is one row", "est une ligne")
    if layout.schema.person is not None:
        most = say(
            "counts for at most this many rows, drawn at random: {rows}.",
            "compte au plus pour ce nombre de lignes, tirées au hasard : {rows}.",
            rows=count(max_rows),
        )
        person = joined(most, NO_HISTORIES)
    lists = [
        (MADE_UP, layout.made_up),
        (say("Common values only", "Valeurs fréquentes seulement"), layout.unlisted),
        (say("True of every row", "Vrai de chaque ligne"), [str(rule) for rule in layout.rules]),
    ]
    return [
        (say("Guarantee", "Garantie"), guarantee_words(guarantee)),
        (say("Protects", "Protège"), adjacency_question(guarantee.adjacency)),
        (say("One person", "Une personne"), person),
        *((name, ", ".join(items)) for name, items in lists if items),
        *renewal_facts(preview.forecast.renewal if preview and preview.forecast else None),
    ]


def _guarantee_json(guarantee: Guarantee) -> dict[str, Any]:
    return {name: getattr(guarantee, name) for name in ("epsilon", "delta", "adjacency", "unit")}
