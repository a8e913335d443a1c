"""The result of `risk`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from leakspan.anonymise.assessment import Risk
from leakspan.anonymise.measures import Disclosure
from leakspan.anonymise.population import PopulationUniques
from leakspan.report import plots
from leakspan.report.document import Block, Callout, Facts, Grid, Paragraph, Plot, Section, Speak, View
from leakspan.report.views.tables.classes import (
    NOT_PROTECTED,
    ceiling,
    disclosure_rows,
    listed,
    measures_json,
    people_by_size,
    size_plot,
)
from leakspan.report.words import (
    INTERNAL_EVIDENCE,
    NO_PERSON_STATED,
    Words,
    about,
    count,
    given,
    percent,
    percent_up,
    say,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SETS_SHOWN_PER_SIZE = 3


def risk_view(result: Risk) -> View:
    blocks = [
        Paragraph(_summary(result), lead=True),
        *([Callout(NO_PERSON_STATED)] if result.no_person else []),
        Facts(list(_facts(result))),
        *_population_notes(result),
        size_plot(
            [("", plots.BEFORE, people_by_size(result))],
            say("People in the same class", "Personnes dans la même classe"),
            say(
                "A class is everyone who agrees on all the quasi-identifiers. A blank counts as a value.",
                "Une classe réunit les personnes aux quasi-identifiants identiques. Une cellule vide compte "
                "comme une valeur.",
            ),
            has_histories=result.rows > result.people,
        ),
        *_sensitive(result),
        *_singling(result),
        NOT_PROTECTED,
        Callout(INTERNAL_EVIDENCE),
    ]
    json = {
        **measures_json(result),
        "qi": result.qi,
        "person": result.person,
        "no_person": result.no_person,
        "reference": "original" if result.against_original else "table",
        "prosecutor": {
            "highest": result.highest_risk,
            "mean": result.mean_risk,
            "threshold": result.threshold,
            "share_at_risk": result.share_at_risk(result.threshold),
        },
        "population": result.population,
        "population_uniques": result.uniques,
        "survey": result.survey,
        "singling": result.singling,
    }
    return View(Section(say("Risk of re-identification", "Risque de réidentification"), blocks), json)


def _summary(result: Risk) -> Words:
    if result.k > 1:
        return say(
            "Someone who knows a person's {columns} still finds at least {k} people who match.",
            "Qui connaît les valeurs {columns} d'une personne trouve encore au moins {k} personnes "
            "correspondantes.",
            columns=listed(result.qi),
            k=count(result.k),
        )
    return say(
        "Knowing {columns} is enough to tell whose row it is for {unique} of the {rows} rows ({share}).",
        "Connaître {columns} suffit à savoir à qui appartient la ligne, pour {unique} des {rows} lignes "
        "({share}).",
        columns=listed(result.qi),
        unique=count(result.unique_rows),
        rows=count(result.rows),
        share=percent_up(result.unique_rows / result.rows),
    )


def _facts(result: Risk) -> Iterator[tuple[Words, Words]]:
    if result.person is not None:
        yield (
            say("People, by {column}", "Personnes, selon {column}", column=result.person),
            count(result.people),
        )
    yield say("Classes", "Classes"), count(result.classes)
    yield say("Smallest class (k)", "Plus petite classe (k)"), count(result.k)
    yield (
        say("Prosecutor risk", "Risque du procureur"),
        _highest_and_mean(result.highest_risk, result.mean_risk),
    )
    yield (
        say(
            "People at a risk above {limit}",
            "Personnes à plus de {limit} de risque",
            limit=percent(result.threshold),
        ),
        percent_up(result.share_at_risk(result.threshold)),
    )
    if (population := result.population) is not None:
        yield (
            say("Journalist risk", "Risque du journaliste"),
            _highest_and_mean(population.journalist_highest, population.journalist_mean),
        )
        yield say("Marketer risk", "Risque du démarcheur"), percent_up(population.marketer)
    if (survey := result.survey) is not None:
        yield (
            say("Population, by {name}", "Population, selon {name}", name=survey.weight),
            about(survey.population),
        )
        yield (
            say("Risk in the population (estimate)", "Risque dans la population (estimation)"),
            _highest_and_mean(survey.highest, survey.mean),
        )
        yield (
            say("Expected correct matches", "Appariements corrects attendus"),
            about(survey.expected_matches),
        )
        yield (
            say("Expected to be alone in the population", "Uniques attendus dans la population"),
            about(survey.expected_uniques),
        )
    if (uniques := result.uniques) is not None:
        yield (
            say("Unique among {size}", "Uniques parmi {size}", size=given(uniques.population)),
            _estimates(uniques),
        )


def _estimates(uniques: PopulationUniques) -> Words:
    if uniques.zayatz is None:
        return say(
            "unknown: both models start from the table's own uniques, and it has none",
            "inconnu : les deux modèles partent des uniques de la table, qui n'en a aucun",
        )
    zayatz = about(uniques.zayatz)
    if uniques.pitman is None:
        return say("about {zayatz} (Zayatz)", "environ {zayatz} (Zayatz)", zayatz=zayatz)
    return say(
        "about {pitman} (Pitman) or {zayatz} (Zayatz)",
        "environ {pitman} (Pitman) ou {zayatz} (Zayatz)",
        pitman=about(uniques.pitman),
        zayatz=zayatz,
    )


def _highest_and_mean(highest: float, mean: float) -> Words:
    return say(
        "{highest} at most, {mean} on average",
        "{highest} au plus, {mean} en moyenne",
        highest=percent_up(highest),
        mean=percent_up(mean),
    )


def _population_notes(result: Risk) -> Iterator[Block]:
    if result.survey is not None:
        yield Paragraph(
            say(
                "The weights lower the risk only against someone who does not know who answered. They change "
                "neither k nor the prosecutor risk.",
                "Les poids ne réduisent le risque que face à qui ignore qui a répondu. Ils ne changent ni k "
                "ni le risque du procureur.",
            )
        )
    elif result.population is None:
        yield Paragraph(
            say(
                "The prosecutor risk is the chance of picking the row of someone known to be in the table. "
                "Without a population table, the journalist and marketer risks are the same figures.",
                "Le risque du procureur est la probabilité de choisir la ligne d'une personne que l'on sait "
                "présente. Sans table de population, les risques du journaliste et du démarcheur sont les "
                "mêmes chiffres.",
            )
        )
    if result.population is not None and result.population.unlisted_classes:
        yield Paragraph(
            say(
                "Classes with fewer people in the population table than here: {classes}. Each is taken to "
                "have nobody else in the population, which is the riskiest case.",
                "Classes comptant moins de personnes dans la table de population qu'ici : {classes}. On leur "
                "suppose aucun autre membre dans la population, ce qui est le cas le plus risqué.",
                classes=count(result.population.unlisted_classes),
            )
        )


def _sensitive(result: Risk) -> Iterator[Block]:
    if not result.sensitive:
        return
    columns = [_all_rows(column) for column in result.sensitive.values()]
    rows = [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)]
    reference = (
        say("the original table", "la table d'origine")
        if result.against_original
        else say("this table as a whole", "l'ensemble de cette table")
    )
    yield Section(
        say("What a class reveals", "Ce que révèle une classe"),
        [
            Grid([say("In the worst class", "Dans la pire classe"), *result.sensitive], rows),
            Paragraph(
                say(
                    "A higher l is safer; for the others, lower is. t, β and δ compare a class with {whole}.",
                    "Un l élevé est plus sûr ; pour les autres mesures, c'est l'inverse. t, β et δ comparent "
                    "une classe à {whole}.",
                    whole=reference,
                )
            ),
        ],
    )


def _all_rows(column: Disclosure) -> list[tuple[Words, Words]]:
    return [
        *disclosure_rows(column),
        (say("α, the largest share of one value", "α, plus forte part d'une valeur"), ceiling(column.alpha)),
        (say("β-likeness", "β-ressemblance"), ceiling(column.beta)),
        (say("δ-disclosure", "δ-divulgation"), ceiling(column.delta)),
        (
            say("People in classes with one value", "Personnes des classes à valeur unique"),
            count(column.exposed_people),
        ),
    ]


def _singling(result: Risk) -> Iterator[Block]:
    sizes = sorted({len(found.columns) for found in result.singling})
    shown = [
        found
        for size in sizes
        for found in [each for each in result.singling if len(each.columns) == size][:_SETS_SHOWN_PER_SIZE]
        if found.people
    ]
    if not shown:
        return

    def draw(figure: "Figure", speak: Speak) -> None:
        axes = figure.subplots()
        axes.barh(
            range(len(shown)), [100 * found.people / result.people for found in shown], color=plots.ATTACK
        )
        axes.set_yticks(
            range(len(shown)), [" + ".join(name[:20] for name in found.columns) for found in shown]
        )
        axes.set_xlabel(speak(say("People singled out (%)", "Personnes isolées (%)")))
        axes.grid(axis="y", visible=False)
        axes.invert_yaxis()

    header = [say("Columns", "Colonnes"), say("People", "Personnes"), say("Share", "Part")]
    rows = [
        [listed(found.columns), count(found.people), percent_up(found.people / result.people)]
        for found in shown
    ]
    caption = say("Generalise these columns first.", "Ces colonnes sont à généraliser en premier.")
    yield Section(
        say("The columns that single people out", "Les colonnes qui isolent les personnes"),
        [Grid(header, rows), Plot(draw, caption, height=0.9 + 0.3 * len(shown))],
    )
