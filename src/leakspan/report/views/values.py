"""The results that no command prints by themselves: a table, a schema, a certificate, a curve, a verdict."""

from typing import TYPE_CHECKING

from leakspan.core.guarantee import Adjacency
from leakspan.core.stored import jsonable
from leakspan.report.document import Block, Bullets, Callout, Facts, Grid, Paragraph, Section, Tone, View
from leakspan.report.words import (
    Words,
    adjacency_name,
    count,
    down,
    given,
    percent,
    percent_down,
    percent_up,
    say,
)

if TYPE_CHECKING:
    from leakspan.accounting.curves import TradeOff
    from leakspan.audit.games.verdicts import AuditVerdict
    from leakspan.synthesis.proof.certificate import Certificate
    from leakspan.tables.schema import Column, Schema
    from leakspan.tables.table import Table

_FALSE_ALARMS = (0.001, 0.01, 0.05, 0.1, 0.5)
_COLUMN, _TYPE = say("Column", "Colonne"), say("Type", "Type")


def table_view(table: "Table") -> View:
    """The table's shape. No cell is shown: a notebook's output is saved and shared with the notebook."""
    from leakspan.report.views.tables.scan import note_words

    types = {name: str(kind) for name, kind in table.frame.schema.items()}
    blocks: list[Block] = [
        Facts([(say("Rows", "Lignes"), count(table.frame.height))]),
        Grid([_COLUMN, _TYPE], list(types.items()), labels=2),
        *(Callout(note_words(note)) for note in table.notes),
    ]
    json = {"rows": table.frame.height, "columns": types, "notes": [str(note) for note in table.notes]}
    return View(Section(say("Table", "Table"), blocks), json)


def schema_view(schema: "Schema") -> View:
    draft = say(
        "This is a draft: its bounds and categories were read from the data, so they are not yet public.",
        "Ceci est un brouillon : ses bornes et ses catégories viennent des données et ne sont pas publiques.",
    )
    header = [_COLUMN, say("Role", "Rôle"), _TYPE, say("Bounds or values", "Bornes ou valeurs")]
    rows = [(name, each.role or "", each.type, _domain(each)) for name, each in schema.columns.items()]
    blocks: list[Block] = [
        *([Callout(draft, Tone.WARNING)] if schema.drafted else []),
        *([Facts([(say("Person", "Personne"), schema.person)])] if schema.person else []),
        Grid(header, rows, labels=len(header)),
    ]
    json = {"schema": {**schema.model_dump(mode="json"), "no_person": schema.no_person}}
    return View(Section(say("Schema", "Schéma"), blocks), json)


def _domain(column: "Column") -> Words:
    if column.bounds is None:
        return ", ".join(column.values or ())
    low, high = (given(end) if isinstance(end, int | float) else end.isoformat() for end in column.bounds)
    return say("{low} to {high}", "de {low} à {high}", low=low, high=high)


def certificate_view(certificate: "Certificate") -> View:
    facts: list[tuple[Words, Words]] = [
        (say("Function", "Fonction"), certificate.function),
        (say("Privacy loss claimed", "Perte de confidentialité annoncée"), certificate.claim),
        (say("Private parameter", "Paramètre confidentiel"), certificate.private),
        (say("Values that may differ", "Valeurs pouvant différer"), certificate.differ),
        (say("Sensitivity", "Sensibilité"), certificate.sensitivity),
        (say("SHA-256 of the file", "SHA-256 du fichier"), certificate.source_sha256),
    ]
    blocks: list[Block] = [Facts(facts)]
    if certificate.assume:
        blocks.append(Section(say("Assumptions", "Hypothèses"), [Bullets(certificate.assume)]))
    json = {"certificate": certificate.model_dump(mode="json")}
    return View(Section(say("Certificate", "Certificat"), blocks), json)


def trade_off_view(curve: "TradeOff") -> View:
    best = say(
        "From even odds, no attacker is right more than {share} of the time.",
        "À chances égales, aucun attaquant n'a raison plus de {share} du temps.",
        share=percent_up(curve.best_accuracy),
    )
    header = [say("False alarms", "Fausses alertes"), say("Misses, at least", "Cas manqués, au moins")]
    rows = [(percent(rate), percent_down(float(curve(rate)))) for rate in _FALSE_ALARMS]
    title = say("Trade-off curve", "Courbe de compromis")
    json = {"best_accuracy": curve.best_accuracy, "epsilons": curve.epsilons, "deltas": curve.deltas}
    return View(Section(title, [Paragraph(best, lead=True), Grid(header, rows, labels=0)]), json)


def verdict_view(verdict: "AuditVerdict") -> View:
    refuted = say("the claimed curve is refuted", "la courbe annoncée est réfutée")
    standing = say("the claimed curve is not refuted", "la courbe annoncée n'est pas réfutée")
    facts: list[tuple[Words, Words]] = [
        *(
            (adjacency_name(adjacency), refuted if verdict.exceeds.under(adjacency) else standing)
            for adjacency in Adjacency
        ),
        (say("Floor on ε, assuming nothing", "Plancher de ε, sans hypothèse"), down(verdict.strict_bound)),
        (
            say("Floor on ε, if the curve is DP-SGD's", "Plancher de ε, si la courbe est celle de DP-SGD"),
            down(verdict.curve_bound),
        ),
    ]
    if verdict.success_rate is not None:
        right = say("The attack is right, at least", "L'attaque a raison, au moins")
        facts.append((right, percent_down(verdict.success_rate)))
    return View(Section(say("Verdict of an audit", "Verdict d'un audit"), [Facts(facts)]), jsonable(verdict))
