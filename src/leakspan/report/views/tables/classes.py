"""What the reports on tables share: class sizes, sensitive columns, and the limits of k-anonymity."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from leakspan.anonymise.measures import Disclosure, Measures
from leakspan.anonymise.models import Distance
from leakspan.report.document import Bullets, Plot, Section, Speak
from leakspan.report.words import Text, Words, count, down, joined, say, up

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DISTANCES = {
    Distance.EQUAL: say("equal distance", "distance égale"),
    Distance.ORDERED: say("ordered distance", "distance ordonnée"),
    Distance.HIERARCHICAL: say("hierarchical distance", "distance hiérarchique"),
}
BEFORE_LABEL = say("Before", "Avant")
AFTER_LABEL = say("After", "Après")
NOT_PROTECTED = Section(
    say("What k-anonymity does not protect against", "Ce contre quoi le k-anonymat ne protège pas"),
    [
        Bullets(
            [
                say(
                    "An attacker who knows a column that was not named a quasi-identifier, such as an exact "
                    "income.",
                    "Un attaquant qui connaît une colonne non déclarée quasi-identifiante, un revenu exact "
                    "par exemple.",
                ),
                say(
                    "Learning a value that a whole class shares. l and t limit this, for the sensitive "
                    "columns only.",
                    "La découverte d'une valeur commune à toute une classe. l et t la limitent, pour les "
                    "seules colonnes sensibles.",
                ),
                say(
                    "Learning that a person is in the table, or ruling out the others of her class.",
                    "La découverte de la présence d'une personne, ou l'élimination des autres membres de sa "
                    "classe.",
                ),
                say(
                    "A second release about the same people: two classes may meet in one person.",
                    "Une seconde diffusion sur les mêmes personnes : deux classes peuvent n'avoir qu'une "
                    "personne en commun.",
                ),
                say(
                    "k, l and t describe this table. They give no ε, and do not settle its legal status.",
                    "k, l et t décrivent cette table. Ils ne donnent aucun ε et ne règlent pas son statut "
                    "juridique.",
                ),
            ]
        )
    ],
    detail=True,
)

_BAND_STARTS = (1, 2, 3, 5, 10, 20, 50, 100, 1000)
# Floating-point error lies beyond this many decimals. Left in, it would round 0.3 up to 0.301.
_DECIMALS_TRUSTED = 11


def listed(names: Sequence[str]) -> Words:
    return ", ".join(names) if names else say("none", "aucune")


def ceiling(value: float) -> Text:
    return up(round(value, _DECIMALS_TRUSTED))


def floor(value: float) -> Text:
    return down(round(value, _DECIMALS_TRUSTED))


def disclosure_rows(column: Disclosure) -> list[tuple[Words, Words]]:
    """The measures that a user can set a requirement on: l, c and t."""
    return [
        (say("Distinct l", "l distinct"), count(column.distinct_l)),
        (say("Entropy l", "l entropique"), floor(column.entropy_l)),
        (
            say("Recursive c, at l = {l}", "c récursif, pour l = {l}", l=count(column.recursive_l)),
            ceiling(column.recursive_c),
        ),
        (joined("t", DISTANCES[column.t_distance], separator=", "), ceiling(column.t)),
    ]


def measures_json(measures: Measures) -> dict[str, Any]:
    return {
        "rows": measures.rows,
        "people": measures.people,
        "classes": measures.classes,
        "k": measures.k,
        "unique_rows": measures.unique_rows,
        "class_sizes": measures.class_sizes,
        "sensitive": {
            name: {key: value for key, value in vars(column).items() if key != "reference"}
            for name, column in measures.sensitive.items()
        },
    }


def people_by_size(measures: Measures) -> dict[int, int]:
    return {size: size * classes for size, classes in measures.class_sizes.items()}


def size_plot(
    series: Sequence[tuple[Words, str, Mapping[int, int]]],
    axis: Words,
    caption: Words,
    *,
    has_histories: bool = False,
) -> Plot:
    """A histogram of people by class size. Each series is a name, a colour, and the people at each size.

    If the table `has_histories`, someone may be in several classes, and is counted in each.
    """
    counted = say("People", "Personnes")
    if has_histories:
        counted = say("People, once in each\nof their classes", "Personnes, une fois\npar classe")
    largest = max((size for _, _, people in series for size in people), default=1)
    starts = [start for start in _BAND_STARTS if start <= max(largest, 5)]
    bands = list(zip(starts, [*starts[1:], None], strict=True))

    def draw(figure: "Figure", speak: Speak) -> None:
        axes = figure.subplots()
        width = 0.8 / len(series)
        for position, (name, colour, people) in enumerate(series):
            heights = [
                sum(
                    number for size, number in people.items() if low <= size and (stop is None or size < stop)
                )
                for low, stop in bands
            ]
            places = [band - 0.4 + (position + 0.5) * width for band in range(len(bands))]
            bars = axes.bar(places, heights, width, color=colour, label=speak(name))
            axes.bar_label(bars, [speak(count(height)) if height else "" for height in heights], fontsize=8)
        axes.set_xticks(range(len(bands)), [speak(_band_name(*band)) for band in bands])
        axes.set(xlabel=speak(axis), ylabel=speak(counted))
        axes.grid(axis="x", visible=False)
        axes.margins(y=0.1)
        if len(series) > 1:
            figure.legend(loc="outside upper center", ncols=len(series))

    return Plot(draw, caption, height=3.0)


def _band_name(low: int, stop: int | None) -> Words:
    if stop is None:
        return joined("≥", count(low))
    return count(low) if stop == low + 1 else joined(count(low), count(stop - 1), separator="–")
