"""A ledger's statement: the cap, what is used, and every request."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from leakspan.core.guarantee import Adjacency
from leakspan.ledger.accounts import Renewal
from leakspan.ledger.amounts import Allowance, printed_above, printed_below
from leakspan.ledger.costs import Cost, Envelope
from leakspan.ledger.extract import figures
from leakspan.ledger.privacy_filter import Filter
from leakspan.ledger.statement import Entry, Statement, Status
from leakspan.report import plots
from leakspan.report.document import (
    Block,
    Callout,
    Facts,
    Grid,
    Paragraph,
    Plot,
    Section,
    Speak,
    Tone,
    View,
)
from leakspan.report.words import (
    Text,
    Words,
    adjacency_name,
    adjacency_question,
    count,
    down,
    flag,
    given,
    guarantee_words,
    percent_up,
    say,
    unit_name,
    up,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from leakspan.ledger.book import Ledger

_LATEST_SHOWN = 10
_DESCRIPTION_CHARACTERS_SHOWN = 300
_DIGITS = 4
_ENVELOPES = {
    Envelope.STATISTICS: say("statistics", "statistiques"),
    Envelope.TRAINING: say("training", "entraînement"),
}
_STATUSES = {
    Status.ANSWERED: say("answered", "servie"),
    Status.UNANSWERED: say("paid, no answer stored", "payée, sans réponse conservée"),
    Status.FAILED: say("paid, then failed", "payée, puis en échec"),
    Status.REFUSED: say("refused", "refusée"),
}
_TITLE = say("Privacy budget", "Budget de confidentialité")
_SPENT = say("Spent", "Dépensé")
_ENTRY = say("Entry", "Écriture")


def ledger_view(statement: Statement) -> View:
    blocks: list[Block] = [
        Paragraph(_summary(statement), lead=True),
        _facts(statement),
        _envelopes(statement),
        *([] if statement.renewal is None else [_periods(statement)]),
    ]
    if statement.entries:
        blocks += [
            Plot(
                lambda figure, speak: _draw_envelopes(statement, figure, speak),
                say("How much of each envelope is used.", "Part consommée de chaque enveloppe."),
                height=1.0 + 0.5 * len(statement.terms.envelopes),
            ),
            *_history(statement),
        ]
    blocks.append(_reading(statement))
    return View(Section(_TITLE, blocks), _json(statement))


def verified_view(statement: Statement, *, against_head: bool) -> View:
    """The outcome of checking a ledger or an extract; a failed check raises, and has no view."""
    whole = say(
        "Every entry matches its hash, and every charge fitted under the cap.",
        "Chaque écriture correspond à son empreinte, et chaque débit tenait sous le plafond.",
    )
    if against_head:
        history = Callout(
            say(
                "Nothing up to the head that you kept was changed or removed.",
                "Rien n'a été modifié ni retiré jusqu'à l'empreinte de tête que vous avez conservée.",
            ),
            Tone.GOOD,
        )
    else:
        history = Callout(
            say(
                "A rewritten chain or a restored backup would pass too. Keep the head elsewhere, "
                "and give it as {head} next time.",
                "Une chaîne réécrite ou une sauvegarde restaurée passerait aussi. Conservez l'empreinte "
                "de tête ailleurs, et donnez-la avec {head} la prochaine fois.",
                head=flag("head"),
            )
        )
    section = Section(_TITLE, [Callout(whole, Tone.GOOD), history, _facts(statement)])
    return View(section, {**_json(statement), "verified": True})


def open_ledger_view(ledger: "Ledger") -> View:
    return ledger_view(ledger.statement())


def entry_view(entry: Entry) -> View:
    return View(Section(_TITLE, [_requests([entry])]), _entry_json(entry))


def answer_view(entry: Entry, out: str) -> View:
    lead = say(
        "The answer of entry {entry} is written to {out}. Nothing was spent.",
        "La réponse de l'écriture {entry} est dans {out}. Rien n'a été dépensé.",
        entry=str(entry.number),
        out=out,
    )
    section = Section(_TITLE, [Paragraph(lead, lead=True), _requests([entry])])
    return View(section, {**_entry_json(entry), "out": out})


def _summary(statement: Statement) -> Text:
    return say(
        "This ledger caps what all its releases together can reveal about any one {unit} of “{population}”, "
        "on the question “{question}” Requests paid for: {paid}. Requests refused: {refused}.",
        "Ce registre plafonne ce que l'ensemble de ses diffusions peut révéler sur chaque {unit} de "
        "« {population} », pour la question « {question} » Demandes payées : {paid}. "
        "Demandes refusées : {refused}.",
        unit=unit_name(statement.terms.unit),
        population=statement.terms.population,
        question=adjacency_question(statement.terms.adjacency),
        paid=count(len(statement.paid)),
        refused=count(len(statement.entries) - len(statement.paid)),
    )


def renewal_facts(renewal: Renewal | None) -> list[tuple[Words, Words]]:
    """This period's guarantee, and the total for a person who is in them all. Nothing if there is one."""
    if renewal is None:
        return []
    return [
        (say("Period “{name}”", "Période « {name} »", name=renewal.period), guarantee_words(renewal.cap)),
        (say("For a person in all periods", "Sur toutes les périodes"), guarantee_words(renewal.total)),
    ]


def _periods(statement: Statement) -> Grid:
    header = [say("Period", "Période"), say("Opened (UTC)", "Ouverte (UTC)"), say("Cap", "Plafond"), _SPENT]
    rows: list[list[Words]] = [
        [period.name, period.time[:10], _ceiling(period.cap), _ceiling(period.accounts.spent)]
        for period in statement.periods
    ]
    return Grid(header, rows, labels=len(header))


def _facts(statement: Statement) -> Facts:
    cap = (say("Cap (the guarantee)", "Plafond (la garantie)"), guarantee_words(statement.guarantee))
    return Facts(
        [
            *(renewal_facts(statement.renewal) or [cap]),
            (say("Spent (a gauge)", "Dépensé (une jauge)"), _ceiling(statement.spent)),
            (say("Head", "Empreinte de tête"), statement.head),
        ]
    )


def _envelopes(statement: Statement) -> Grid:
    header = [
        say("Envelope", "Enveloppe"),
        say("Size", "Montant"),
        _SPENT,
        say("Largest next release", "Prochaine diffusion, au plus"),
    ]
    rows = [
        [_ENVELOPES[name], _ceiling(envelope.size), _ceiling(envelope.spent), _room(envelope)]
        for name, envelope in statement.accounts.filters.items()
    ]
    return Grid(header, rows, labels=len(header))


def _history(statement: Statement) -> Iterator[Section]:
    earlier, latest = statement.entries[:-_LATEST_SHOWN], statement.entries[-_LATEST_SHOWN:]
    sums = [
        (
            say(
                "Sum of all costs, {name}", "Somme de tous les coûts, {name}", name=adjacency_name(adjacency)
            ),
            _ceiling(statement.summed(adjacency)),
        )
        for adjacency in Adjacency
    ]
    yield Section(say("Latest requests", "Dernières demandes"), [_requests(latest), Facts(sums)])
    if earlier:
        yield Section(say("Earlier requests", "Demandes antérieures"), [_requests(earlier)], detail=True)
    reasons = [(str(entry.number), entry.reason) for entry in statement.entries if entry.reason is not None]
    if reasons:
        title = say("Reasons for refusals", "Motifs des refus, tels qu'enregistrés")
        yield Section(title, [Grid([_ENTRY, say("Reason", "Motif")], reasons, labels=2)], detail=True)


def _requests(entries: Sequence[Entry]) -> Grid:
    header = [
        _ENTRY,
        say("When (UTC)", "Quand (UTC)"),
        say("Who", "Qui"),
        say("Request", "Demande"),
        say("Outcome", "Suite donnée"),
        *(say("Cost, {name}", "Coût, {name}", name=adjacency_name(adjacency)) for adjacency in Adjacency),
    ]
    rows: list[list[Words]] = [
        [
            str(entry.number),
            entry.time.removesuffix("+00:00").replace("T", " "),
            entry.who,
            _shortened(entry.description),
            _STATUSES[entry.status],
            *(_cost(entry, adjacency) for adjacency in Adjacency),
        ]
        for entry in entries
    ]
    return Grid(header, rows, labels=len(header))


def _reading(statement: Statement) -> Section:
    guarantee = statement.guarantee
    odds = math.exp(-guarantee.epsilon)
    guess = say(
        "An attacker who knows everyone else and hesitates evenly between two answers to that question is "
        "right at most {share} of the time, even once the whole budget is spent.",
        "Un attaquant qui connaît tous les autres et hésite à égalité entre deux réponses à cette question "
        "a raison au plus {share} du temps, même une fois tout le budget dépensé.",
        share=percent_up((1 + guarantee.delta * odds) / (1 + odds)),
    )
    scope = say(
        "Only the column of the ledger's own adjacency is capped. Releases made outside this ledger are not "
        "counted, and a new ledger does not undo an old one: for people in both, the caps add up.",
        "Seule la colonne de l'adjacence du registre est plafonnée. Les diffusions faites hors de ce "
        "registre ne sont pas comptées, et un nouveau registre n'efface pas l'ancien : pour les personnes "
        "présentes dans les deux, les plafonds s'additionnent.",
    )
    title = say("What the cap means", "Ce que signifie le plafond")
    return Section(title, [Paragraph(guess), Paragraph(scope)], detail=True)


def _draw_envelopes(statement: Statement, figure: "Figure", speak: Speak) -> None:
    filters = statement.accounts.filters
    names = [speak(_ENVELOPES[name]) for name in filters]
    sizes = [float(envelope.size.epsilon) for envelope in filters.values()]
    spent = [float(envelope.spent.epsilon) for envelope in filters.values()]
    axes = figure.subplots()
    axes.barh(names, sizes, 0.6, color=plots.MUTED, alpha=0.3, label=speak(say("Envelope", "Enveloppe")))
    axes.barh(names, spent, 0.6, color=plots.CEILING, label=speak(_SPENT))
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.set_xlabel(f"ε ({speak(adjacency_name(statement.terms.adjacency))})")
    figure.legend(loc="outside right upper")


def _shortened(description: str) -> str:
    line = " ".join(description.split())
    return line if len(line) <= _DESCRIPTION_CHARACTERS_SHOWN else f"{line[:_DESCRIPTION_CHARACTERS_SHOWN]}…"


def _cost(entry: Entry, adjacency: Adjacency) -> Words:
    if entry.charge is None or entry.status is Status.REFUSED:
        return "–"
    return _ceiling(entry.charge.under(adjacency))


def _ceiling(amount: Allowance | Cost | None) -> Text:
    if amount is None:
        return _pair(given(math.inf), given(0))
    return _pair(up(printed_above(amount.epsilon), _DIGITS), up(printed_above(amount.delta)))


def _room(envelope: Filter) -> Text:
    if envelope.is_used_up:
        return say("none: it is used up", "aucune : elle est épuisée")
    return _pair(
        down(printed_below(envelope.room.epsilon), _DIGITS), down(printed_below(envelope.room.delta))
    )


def _pair(epsilon: Text, delta: Text) -> Text:
    return say(
        "ε{equals}{epsilon}, δ{equals}{delta}",
        "ε{equals}{epsilon} ; δ{equals}{delta}",
        equals="\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}",
        epsilon=epsilon,
        delta=delta,
    )


def _json(statement: Statement) -> dict[str, Any]:
    terms = statement.terms
    return {
        "population": terms.population,
        "adjacency": terms.adjacency,
        "unit": terms.unit,
        "guarantee": {**figures(statement.total), "adjacency": terms.adjacency, "unit": terms.unit},
        "cap": figures(terms.cap),
        "spent": figures(statement.spent),
        "periods": [
            {
                "name": period.name,
                "entry": period.entry,
                "time": period.time,
                "cap": figures(period.cap),
                "spent": figures(period.accounts.spent),
            }
            for period in statement.periods
        ],
        "envelopes": {
            name: {
                "cap": figures(envelope.size),
                "spent": figures(envelope.spent),
                "room": {
                    "epsilon": printed_below(envelope.room.epsilon),
                    "delta": printed_below(envelope.room.delta),
                },
                "rule": envelope.rule,
            }
            for name, envelope in statement.accounts.filters.items()
        },
        "summed": {
            adjacency.name.lower(): _cost_json(statement.summed(adjacency)) for adjacency in Adjacency
        },
        "head": statement.head,
        "entries": [_entry_json(entry) for entry in statement.entries],
    }


def _entry_json(entry: Entry) -> dict[str, Any]:
    common = ("number", "time", "who", "status", "description", "request_id", "reason")
    fields = {name: getattr(entry, name) for name in common}
    if entry.charge is None:
        return {**fields, "envelope": None, "cost": None, "details": {}}
    cost = {adjacency.name.lower(): _cost_json(entry.charge.under(adjacency)) for adjacency in Adjacency}
    return {**fields, "envelope": entry.charge.envelope, "cost": cost, "details": entry.charge.details}


def _cost_json(amount: Allowance | Cost | None) -> dict[str, float]:
    if amount is None:
        return {"epsilon": math.inf, "delta": 0.0}
    return figures(Allowance(amount.epsilon, amount.delta))
