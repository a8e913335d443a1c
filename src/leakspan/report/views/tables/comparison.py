"""The result of `compare`."""

from collections.abc import Iterator

from leakspan.audit.utility.comparison import ColumnComparison, Comparison
from leakspan.audit.utility.learning import ModelScores
from leakspan.core.stored import jsonable
from leakspan.report.document import Block, Callout, Facts, Grid, Paragraph, Section, Tone, View
from leakspan.report.views.tables.classes import listed
from leakspan.report.views.tables.comparison_plots import (
    MISSING,
    ORIGINAL,
    RELEASE,
    correlation_plot,
    distribution_plot,
)
from leakspan.report.words import INTERNAL_EVIDENCE, Words, about, count, joined, percent, say

_MOST_PANELS = 24
_PAIRS_LISTED = 5
_UNREAD_WORTH_SAYING = 0.02
_COLUMN = say("Column", "Colonne")


def comparison_view(result: Comparison, panels: int = _MOST_PANELS) -> View:
    """`panels` is the most columns whose distributions are drawn."""
    blocks = [
        Paragraph(_summary(result), lead=True),
        *_cautions(result),
        Facts(list(_facts(result))),
        Paragraph(_method(result)),
        Grid(
            [
                _COLUMN,
                say("Error", "Erreur"),
                say("Mean before", "Moyenne avant"),
                say("Mean after", "Moyenne après"),
            ],
            [[name, *_figures(column)] for name, column in result.columns.items()],
        ),
        *distribution_plot(result, panels),
        *_correlations(result),
        *_suppressed(result),
        Callout(INTERNAL_EVIDENCE),
    ]
    return View(Section(say("Usefulness", "Utilité"), blocks), jsonable(result))


def _share(share: float) -> Words:
    return percent(round(share, 4))


def _score(score: float) -> Words:
    return about(round(score, 3))


def _summary(result: Comparison) -> Words:
    kept = say(
        "The release has {rows} rows, against {before} in the original, and {kept} of the {columns} columns "
        "compared. A table of one column is off by {error} on average.",
        "La table diffusée compte {rows} lignes, contre {before} à l'origine, et {kept} des {columns} "
        "colonnes comparées. Un tableau à une colonne s'écarte de {error} en moyenne.",
        rows=count(result.release_rows),
        before=count(result.original_rows),
        kept=count(sum(not column.dropped for column in result.columns.values())),
        columns=count(len(result.columns)),
        error=_share(result.error.one_way),
    )
    return kept if result.model is None else joined(kept, _model(result.model))


def _model(model: ModelScores) -> Words:
    return say(
        "A model of {label} learnt from the release reaches an {metric} of {release} on {rows} other, real "
        "rows; learnt from the original, it reaches {original}.",
        "Un modèle de {label} appris sur la table diffusée atteint {release} ({metric}) sur {rows} autres "
        "lignes réelles ; appris sur l'originale, il atteint {original}.",
        label=model.label,
        metric="AUC" if model.metric == "auc" else "R²",
        release=_score(model.release),
        original=_score(model.original),
        rows=count(model.test_rows),
    )


def _cautions(result: Comparison) -> Iterator[Block]:
    if unread := [name for name, column in result.columns.items() if column.unread > _UNREAD_WORTH_SAYING]:
        yield Callout(
            say(
                "Some labels of {columns} cover no value of the original, and count as lost. If they are "
                "names from a hierarchy, give that hierarchy.",
                "Certains libellés de {columns} ne couvrent aucune valeur d'origine et comptent comme "
                "perdus. S'ils viennent d'une hiérarchie, fournissez-la.",
                columns=listed(unread),
            ),
            Tone.WARNING,
        )


def _facts(result: Comparison) -> Iterator[tuple[Words, Words]]:
    errors = [
        (say("Error of one-way tables", "Erreur des tableaux à une entrée"), result.error.one_way),
        (say("Error of two-way tables", "Erreur des tableaux à deux entrées"), result.error.two_way),
        (say("Error of three-way tables", "Erreur des tableaux à trois entrées"), result.error.three_way),
    ]
    yield from ((name, _share(error)) for name, error in errors if error is not None)
    if result.correlation_error is not None:
        name = say("Mean change in a correlation", "Variation moyenne d'une corrélation")
        yield name, _score(result.correlation_error)


def _method(result: Comparison) -> Words:
    error = say(
        "A table's error is the share of its rows that would have to change cell. Amounts are cut at their "
        "deciles, and a label is spread evenly over what it covers. A dropped column or a * is wholly lost.",
        "L'erreur d'un tableau est la part de ses lignes qui devraient changer de case. Les montants sont "
        "coupés aux déciles, et un libellé est réparti uniformément sur ce qu'il couvre. Une colonne retirée "
        "ou un * est entièrement perdu.",
    )
    if not result.ignored:
        return error
    return joined(
        error, say("Not compared: {names}.", "Non comparées : {names}.", names=listed(result.ignored))
    )


def _figures(column: ColumnComparison) -> list[Words]:
    if column.dropped:
        return [say("dropped", "retirée"), "", ""]
    means: list[Words] = ["", ""] if column.means is None else [about(mean, 4) for mean in column.means]
    return [_share(column.error), *means]


def _correlations(result: Comparison) -> Iterator[Block]:
    if not result.pairs:
        return
    changed = sorted(result.pairs, key=lambda pair: -abs(pair.original - pair.release))[:_PAIRS_LISTED]
    grid = Grid(
        [say("Changed most", "Les plus modifiées"), ORIGINAL, RELEASE],
        [[" × ".join(pair.columns), _score(pair.original), _score(pair.release)] for pair in changed],
    )
    yield Section(say("Correlations", "Corrélations"), [grid, correlation_plot(result)])


def _suppressed(result: Comparison) -> Iterator[Block]:
    if not result.suppressed:
        return
    lost = result.original_rows - result.release_rows
    words = say(
        "The release lacks {rows} rows, or {share}. These groups lost more than their share.",
        "Il manque {rows} lignes à la table diffusée, soit {share}. Ces groupes en ont perdu plus que leur "
        "part.",
        rows=count(lost),
        share=percent(lost / result.original_rows),
    )
    grid = Grid(
        [_COLUMN, say("Value", "Valeur"), say("Rows", "Lignes"), say("Suppressed", "Supprimées")],
        [
            [group.column, group.value or MISSING, count(group.rows), percent(group.suppressed / group.rows)]
            for group in result.suppressed
        ],
        labels=2,
    )
    yield Section(say("Who was suppressed", "Qui a été supprimé"), [Paragraph(words), grid])
