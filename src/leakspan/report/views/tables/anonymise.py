"""The result of `anonymise`."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from leakspan.anonymise.measures import Measures
from leakspan.anonymise.models import Labels, Method, Metric
from leakspan.anonymise.release import Anonymisation
from leakspan.report import plots
from leakspan.report.document import Block, Callout, Facts, Grid, Paragraph, Plot, Section, Speak, Tone, View
from leakspan.report.views.tables.classes import (
    AFTER_LABEL,
    BEFORE_LABEL,
    NOT_PROTECTED,
    disclosure_rows,
    listed,
    measures_json,
    people_by_size,
    size_plot,
)
from leakspan.report.views.tables.exposure import (
    alone_words,
    exposure_alarms,
    exposure_section,
    french_regions_notice,
)
from leakspan.report.words import (
    NO_PERSON_STATED,
    Words,
    about,
    count,
    down,
    flag,
    joined,
    percent,
    percent_up,
    say,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_EXAMPLE = 40
_LABEL_SHARE_OF_AN_AXIS = 0.12
_REHEARSAL = say(
    "This is a rehearsal. Its shuffle came from a seed, so the order of the rows can be undone: do not "
    "release it.",
    "Ceci est une répétition. Son mélange provient d'une graine et l'ordre des lignes peut être retrouvé : "
    "ne pas la diffuser.",
)
_LOCAL_METHODS = {
    Labels.RANGES: say("local recoding into ranges and sets", "recodage local en intervalles et ensembles"),
    Labels.HIERARCHY: say("local recoding along the hierarchies", "recodage local selon les hiérarchies"),
    Labels.MEANS: say("local recoding with microaggregation", "recodage local avec micro-agrégation"),
}
_METRICS = {
    Metric.LOSS: say("loss", "perte"),
    Metric.DISCERNIBILITY: say("discernibility", "discernabilité"),
}


def anonymise_view(result: Anonymisation) -> View:
    summary, exposure = _summary(result), result.as_released
    if exposure is not None:
        summary = joined(summary, alone_words(exposure, result.after, result.roles))
    blocks = [
        Paragraph(summary, lead=True),
        *_cautions(result),
        Facts(list(_facts(result))),
        _before_and_after(result),
        size_plot(
            [
                (BEFORE_LABEL, plots.BEFORE, people_by_size(result.before)),
                (AFTER_LABEL, plots.AFTER, people_by_size(result.after)),
            ],
            say("People in the same class", "Personnes dans la même classe"),
            say(
                "A class is everyone who agrees on all the quasi-identifiers. A blank counts as a value, and "
                "suppressed rows are left out whole.",
                "Une classe réunit les personnes aux quasi-identifiants identiques. Une cellule vide compte "
                "comme une valeur, et les lignes supprimées le sont en entier.",
            ),
            has_histories=result.before.rows > result.before.people,
        ),
        *(() if exposure is None else exposure_section(exposure, result.after, result.roles)),
        Section(say("What each column lost", "Ce que chaque colonne a perdu"), _column_blocks(result)),
        *_trade_off(result),
        NOT_PROTECTED,
        Callout(
            say(
                "Only the table may leave. This report also describes the input: keep it internal.",
                "Seule la table peut être diffusée. Ce rapport décrit aussi les données d'origine : il doit "
                "rester interne.",
            )
        ),
    ]
    return View(Section(say("Generalised table", "Table généralisée"), blocks), _json(result))


def _json(result: Anonymisation) -> dict[str, Any]:
    shown = (
        *("levels", "loss", "discernibility", "suppressed_rows", "optimal", "lower_bound", "nodes", "method"),
        *("metric", "labels", "column_losses", "allowed_suppressed_rows", "required", "roles", "trade_off"),
        *("exposed_identifiers", "linked_by", "rehearsal", "out", "as_released", "gives_back"),
        *("taken_for_french", "rows_as_before"),
    )
    return {
        **{key: getattr(result, key) for key in shown},
        "treatments": [{"column": rule.column, "rule": str(rule)} for rule in result.treatments],
        "rows": result.after.rows,
        "k": result.after.k,
        "before": measures_json(result.before),
        "after": measures_json(result.after),
    }


def _summary(result: Anonymisation) -> Words:
    return say(
        "Someone who knows a person's {columns} now finds at least {k} people who match; measuring the "
        "release confirmed it. It keeps {kept} of the {rows} rows, and these columns lost {loss} of their "
        "detail.",
        "Qui connaît les valeurs {columns} d'une personne trouve désormais au moins {k} personnes "
        "correspondantes, ce qu'a confirmé la mesure de la table produite. Elle garde {kept} des {rows} "
        "lignes, et ces colonnes ont perdu {loss} de leur détail.",
        columns=listed(result.roles.qi),
        k=count(result.after.k),
        kept=count(result.after.rows),
        rows=count(result.before.rows),
        loss=percent(result.loss),
    )


def _cautions(result: Anonymisation) -> Iterator[Block]:
    if result.rehearsal:
        yield Callout(_REHEARSAL, Tone.WARNING)
    if result.roles.no_person:
        yield Callout(NO_PERSON_STATED)
    if result.exposed_identifiers:
        yield Callout(
            say(
                "Spelt out in the release, though they seem to identify people directly: {columns}. Drop or "
                "pseudonymise them.",
                "Diffusées en clair alors qu'elles semblent identifier directement : {columns}. "
                "Retirez-les ou pseudonymisez-les.",
                columns=listed(result.exposed_identifiers),
            ),
            Tone.BAD,
        )
    if result.linked_by:
        yield Callout(
            say(
                "Several rows share a value of {columns}. A person's rows, taken together, may single her "
                "out whatever k is. Drop the column, or sum up each person in one row first.",
                "Plusieurs lignes partagent une valeur de {columns}. Réunies, les lignes d'une personne "
                "peuvent l'isoler quel que soit k. Retirez la colonne, ou résumez d'abord chaque personne "
                "en une ligne.",
                columns=listed(result.linked_by),
            ),
            Tone.WARNING,
        )
    if result.as_released is not None:
        yield from exposure_alarms(result.as_released, result.gives_back, result.after, result.roles)
        if result.linked_by and result.as_released.unique_histories is None:
            unmeasured = say(
                "In an engine, the people who stand alone are counted row by row. Whole histories were not "
                "measured, and may single out many more.",
                "Dans un moteur, les personnes isolées sont comptées ligne par ligne. Les historiques "
                "entiers n'ont pas été mesurés, et peuvent en isoler bien davantage.",
            )
            yield Callout(unmeasured, Tone.WARNING)
    if result.rows_as_before is not None:
        followed = say(
            "{same} of the {rows} rows have the labels of their class in the recipe; any others are in new "
            "or wider classes. k holds for this table alone. Whoever also has the earlier one learns who "
            "came, left or changed: a plan's `earlier` measures the two joined.",
            "{same} des {rows} lignes portent les libellés de leur classe dans la recette ; les autres sont "
            "dans des classes nouvelles ou élargies. k ne vaut que pour cette table. Qui détient aussi la "
            "précédente apprend qui est arrivé, parti ou a changé : la clé `earlier` d'un plan mesure leur "
            "jointure.",
            same=count(result.rows_as_before),
            rows=count(result.after.rows),
        )
        yield Callout(followed)
    if result.taken_for_french:
        advice = say(
            "If they are not, give {country}.",
            "S'ils ne le sont pas, indiquez {country}.",
            country=flag("country"),
        )
        yield Callout(joined(french_regions_notice(result.taken_for_french), advice), Tone.WARNING)
    if result.lower_bound is not None and not result.optimal:
        yield Callout(
            say(
                "The search stopped on its budget, so a better table may exist, but none with a {metric} "
                "below {bound}. {work} raises the budget. The privacy of this table is not affected.",
                "La recherche a épuisé son budget : une meilleure table existe peut-être, mais aucune d'une "
                "{metric} inférieure à {bound}. {work} relève le budget. La protection de cette table n'en "
                "dépend pas.",
                metric=_METRICS[result.metric],
                bound=down(result.lower_bound),
                work=flag("work"),
            )
        )


def _facts(result: Anonymisation) -> Iterator[tuple[Words, Words]]:
    roles = result.roles
    if result.out is not None:
        yield say("Written to", "Écrite dans"), str(result.out)
    yield say("Method", "Méthode"), _method(result)
    yield say("Loss", "Perte"), about(result.loss, 4)
    yield say("Discernibility", "Discernabilité"), count(result.discernibility)
    yield (
        say("Rows suppressed", "Lignes supprimées"),
        say(
            "{rows}, of {allowed} allowed",
            "{rows}, sur {allowed} permises",
            rows=count(result.suppressed_rows),
            allowed=count(result.allowed_suppressed_rows),
        ),
    )
    treated = {rule.column for rule in result.treatments}
    for title, columns in (
        (
            say("Treated first", "Traitées au préalable"),
            [f"{rule.column} ({rule})" for rule in result.treatments],
        ),
        (
            say("Released unchanged", "Diffusées telles quelles"),
            [name for name in (*roles.sensitive, *roles.keep) if name not in treated],
        ),
        (say("Pseudonymised", "Pseudonymisées"), roles.pseudonymise),
        (say("Dropped", "Retirées"), [name for name in roles.drop if name not in roles.detected]),
        (say("Dropped as identifiers", "Retirées comme identifiants"), roles.detected),
    ):
        if columns:
            yield title, listed(columns)


def _method(result: Anonymisation) -> Words:
    if result.method is Method.LOCAL:
        return _LOCAL_METHODS[result.labels]
    values = {"metric": _METRICS[result.metric], "nodes": count(result.nodes or 0)}
    if result.optimal:
        return say(
            "the least {metric} of all {nodes} full-domain generalisations, proved",
            "la plus faible {metric} des {nodes} généralisations globales, prouvée",
            **values,
        )
    return say(
        "the least {metric} found among {nodes} full-domain generalisations",
        "la plus faible {metric} trouvée parmi {nodes} généralisations globales",
        **values,
    )


def _before_and_after(result: Anonymisation) -> Grid:
    pairs = zip(_measure_rows(result.before), _measure_rows(result.after), strict=True)
    return Grid(["", BEFORE_LABEL, AFTER_LABEL], [[name, old, new] for (name, old), (_, new) in pairs])


def _measure_rows(measures: Measures) -> Iterator[tuple[Words, Words]]:
    yield say("Smallest class (k)", "Plus petite classe (k)"), count(measures.k)
    yield say("Classes", "Classes"), count(measures.classes)
    yield say("Rows singled out", "Lignes isolées"), count(measures.unique_rows)
    yield say("Mean chance of being picked", "Risque moyen d'être retrouvé"), percent_up(measures.mean_risk)
    for name, column in measures.sensitive.items():
        for title, value in disclosure_rows(column):
            yield joined(name, title, separator=" · "), value


def _column_blocks(result: Anonymisation) -> list[Block]:
    losses = result.column_losses
    rows = [
        [name, _example(result, name), *_level(result, name), percent(loss)] for name, loss in losses.items()
    ]
    header = [
        say("Column", "Colonne"),
        say("Commonest label", "Libellé le plus fréquent"),
        *([say("Level", "Niveau")] if result.levels else []),
        say("Loss", "Perte"),
    ]

    def draw(figure: "Figure", speak: Speak) -> None:
        axes = figure.subplots()
        suppressed = 100 * result.suppressed_rows / result.before.rows
        places = range(len(losses))
        generalised = [100 * loss - suppressed for loss in losses.values()]
        axes.barh(places, suppressed, color=plots.MUTED, label=speak(say("Suppression", "Suppression")))
        label = speak(say("Generalisation", "Généralisation"))
        axes.barh(places, generalised, left=suppressed, color=plots.AFTER, label=label)
        axes.set_yticks(places, [name[:30] for name in losses])
        axes.set(xlabel=speak(say("Detail lost (%)", "Détail perdu (%)")), xlim=(0, 100))
        axes.grid(axis="y", visible=False)
        axes.invert_yaxis()
        figure.legend(loc="outside upper center", ncols=2)

    caption = say(
        "At 0 % a column is untouched. At 100 % nothing is left of it.",
        "À 0 %, la colonne est intacte. À 100 %, il n'en reste rien.",
    )
    return [Grid(header, rows, labels=2), Plot(draw, caption, height=1.2 + 0.3 * len(losses))]


def _example(result: Anonymisation, name: str) -> str:
    text = result.commonest[name]
    return text if len(text) <= _LONGEST_EXAMPLE else f"{text[: _LONGEST_EXAMPLE - 1]}…"


def _level(result: Anonymisation, name: str) -> list[Words]:
    return [f"{result.levels[name]} / {result.hierarchies[name].top}"] if result.levels else []


def _trade_off(result: Anonymisation) -> Iterator[Block]:
    points = result.trade_off
    if len(points) < 2:
        return
    loss, risk = say("Detail lost", "Détail perdu"), say("Mean risk", "Risque moyen")

    def draw(figure: "Figure", speak: Speak) -> None:
        axes = figure.subplots()
        places = [(100 * point.loss, 100 * point.mean_risk) for point in points]
        axes.plot(*zip(*places, strict=True), "o-", color=plots.MUTED)
        axes.plot(
            *places[[point.k for point in points].index(result.required.k)],
            "o",
            color=plots.AFTER,
            markersize=10,
        )
        for group in _crowded_together(places):
            text = f"k = {', '.join(str(points[position].k) for position in group)}"
            corner = (
                max(places[position][0] for position in group),
                max(places[position][1] for position in group),
            )
            axes.annotate(text, corner, xytext=(6, 6), textcoords="offset points")
        axes.margins(0.15)
        axes.set(xlabel=f"{speak(loss)} (%)", ylabel=f"{speak(risk)} (%)", xlim=(0, None), ylim=(0, None))

    rows = [
        [count(point.k), percent(point.loss), percent_up(point.mean_risk), count(point.suppressed_rows)]
        for point in points
    ]
    caption = say(
        "The same request at other values of k; the large point is this release. Release one of them only.",
        "La même demande pour d'autres valeurs de k ; le gros point est cette table. N'en diffusez qu'une.",
    )
    yield Section(
        say("Risk against utility", "Risque et utilité"),
        [
            Grid(["k", loss, risk, say("Rows suppressed", "Lignes supprimées")], rows),
            Plot(draw, caption, 3.2),
        ],
    )


def _crowded_together(places: list[tuple[float, float]]) -> list[list[int]]:
    """Group consecutive points that lie too close together to have a label each."""
    room = [_LABEL_SHARE_OF_AN_AXIS * max(values) for values in zip(*places, strict=True)]
    groups = [[0]]
    for position, (previous, place) in enumerate(itertools.pairwise(places), 1):
        if all(abs(new - old) <= gap for new, old, gap in zip(place, previous, room, strict=True)):
            groups[-1].append(position)
        else:
            groups.append([position])
    return groups
