"""How a query's figures were made, and what their intervals leave out."""

import textwrap

from leakspan.core.guarantee import Adjacency
from leakspan.report.document import Block, Bullets, Code, Grid, Section
from leakspan.report.words import Words, adjacency_name, count, flag, given, joined, say, up
from leakspan.statistics.composition import Composition
from leakspan.statistics.preview import QueryPreview
from leakspan.statistics.pricing import Law, Mechanism

_WIDEST_SQL = 88
_LAWS = {
    Law.LAPLACE: say("discrete Laplace", "Laplace discret"),
    Law.GAUSSIAN: say("discrete Gaussian", "gaussien discret"),
    Law.EXPONENTIAL: say("exponential mechanism", "mécanisme exponentiel"),
}
_NOTES = (
    say(
        "Intervals cover the noise only: not clamping to the bounds, not the limits on one person, and not "
        "sampling error. A noisy count can be negative; raising it to zero would bias totals.",
        "Les intervalles ne couvrent que le bruit : ni l'écrêtage aux bornes, ni les limites par personne, "
        "ni l'erreur d'échantillonnage. Un effectif bruité peut être négatif ; le ramener à zéro biaiserait "
        "les totaux.",
    ),
    say(
        "An empty, infinite or unreadable cell is missing, as NULL is in SQL. Rows with no person, and rows "
        "whose key is not in its public list, are left out.",
        "Une cellule vide, infinie ou illisible est manquante, comme NULL en SQL. Les lignes sans personne, "
        "et celles dont la clé n'est pas dans sa liste publique, sont omises.",
    ),
    say(
        "Bounds and lists of keys come from the schema and the query, and are taken to be public. "
        "The time that the query takes is not protected.",
        "Les bornes et les listes de clés viennent du schéma et de la requête, et sont réputées publiques. "
        "La durée de la requête n'est pas protégée.",
    ),
)


def widest(composition: Composition) -> Mechanism:
    """The part with the highest limits. Another's are lower only because it has fewer groups."""
    return max(composition.parts, key=lambda part: part.bounding.max_groups)


def bounding_words(mechanism: Mechanism) -> Words:
    plan, bounding = mechanism.plan, mechanism.bounding
    if plan.schema.person is None:
        return say("One row.", "Une ligne.")
    limits = say(
        "Rows with one {person}. Limits: {groups} on their groups ({max_groups}), {rows} on their rows in "
        "each ({max_rows}).",
        "Les lignes d'un même {person}. Limites : {groups} pour ses groupes ({max_groups}), {rows} pour ses "
        "lignes dans chacun ({max_rows}).",
        person=plan.schema.person,
        groups=count(bounding.max_groups),
        rows=count(bounding.max_rows),
        max_groups=flag("max_groups"),
        max_rows=flag("max_rows"),
    )
    return joined(
        limits, say("What passes a limit is not counted.", "Ce qui dépasse une limite n'est pas compté.")
    )


def cut_words(max_groups: int, max_rows: int) -> Words:
    return say(
        "Where a person has several rows, they count in a limited number of groups ({groups}), and for a "
        "limited number of rows in each ({rows}). If people have more, counts and sums may be far too low, "
        "and the intervals do not show it.",
        "Quand une personne a plusieurs lignes, elle compte dans un nombre limité de groupes ({groups}), et "
        "pour un nombre limité de lignes dans chacun ({rows}). Au-delà, effectifs et sommes peuvent être "
        "bien trop bas, sans que les intervalles le montrent.",
        groups=count(max_groups),
        rows=count(max_rows),
    )


def method_section(preview: QueryPreview) -> Section:
    sql = "\n".join(textwrap.fill(line, _WIDEST_SQL) for line in preview.sql.splitlines())
    blocks: list[Block] = [Code(sql), _figures(preview.mechanism), _costs(preview), Bullets(_NOTES)]
    return Section(say("Method", "Méthode"), blocks, detail=True)


def _figures(composition: Composition) -> Grid:
    """A row for each aggregate that a column is worked out from."""
    query, rows = composition.query, []
    used = {
        (heading.name, figure.aggregate): composition.parts[composition.home(figure)]
        for select in query.selects
        for heading, formula in zip(query.headings, select.shown, strict=True)
        for figure in select.figures_in(formula)
    }
    for (name, aggregate), mechanism in used.items():
        grid, measure = aggregate.grid, mechanism.source_of(aggregate)
        row: list[Words] = [name, _LAWS[mechanism.noises[measure].law], "–", "–"]
        if grid is not None:
            low, high = (given(float(end * grid.step)) for end in (grid.low, grid.high))
            row[2:] = say("{low} to {high}", "{low} à {high}", low=low, high=high), given(float(grid.step))
        rows.append(row)
    header = [
        say("Figure", "Chiffre"),
        say("Noise", "Bruit"),
        say("Clamped to", "Écrêté à"),
        say("Step", "Pas"),
    ]
    return Grid(header, rows, labels=2)


def _costs(preview: QueryPreview) -> Grid:
    guarantees = [preview.mechanism.guarantee(adjacency, preview.guarantee.unit) for adjacency in Adjacency]
    rows = [(adjacency_name(each.adjacency), up(each.epsilon), up(each.delta)) for each in guarantees]
    return Grid([say("Cost of this noise, by adjacency", "Coût de ce bruit, par adjacence"), "ε", "δ"], rows)
