"""What must be said beside a bulletin's figures. The workbook and the pages say it in the same words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from leakspan.statistics.bulletins.results import Answer, Limits
from leakspan.statistics.marks import MARK


class Language(StrEnum):
    EN = "en"
    FR = "fr"


@dataclass(frozen=True)
class Note:
    """Two templates and their `values`: the user's text, or numbers to print in full."""

    en: str
    fr: str
    values: Mapping[str, str | float] = field(default_factory=dict)
    is_warning: bool = False

    def spoken(self, language: Language) -> str:
        values = {name: _spelt(value, language) for name, value in self.values.items()}
        return (self.fr if language is Language.FR else self.en).format(**values)


NOISE = Note(
    "Random noise was added to each figure, so that it says little about any one person. At least 95 times "
    "in 100, its interval holds the figure without noise.",
    "Un bruit aléatoire a été ajouté à chaque chiffre, pour qu'il en dise peu sur chaque personne. Au moins "
    "95 fois sur 100, son intervalle contient le chiffre sans bruit.",
)
TOO_NOISY = Note(
    "{mark} Too noisy to use: the interval reaches further from the figure than half its value.",
    "{mark} Trop bruité pour être utilisé : l'intervalle s'écarte du chiffre de plus de la moitié de sa "
    "valeur.",
    {"mark": MARK},
)
_TOTALS = Note(
    "Counts and sums of the same rows, by public keys, add up to the same totals in every table, before "
    "rounding. A table leaves out the rows that have no listed value for one of its keys, if that key was "
    "stated to be incomplete; a ROLLUP's total over that key still counts them. If it was not, any such row "
    "is spread evenly over the key's values.",
    "Les effectifs et sommes des mêmes lignes, par clés publiques, ont les mêmes totaux dans tous les "
    "tableaux, avant arrondi. Un tableau omet les lignes sans valeur listée pour une de ses clés, si elle a "
    "été déclarée incomplète ; le total d'un ROLLUP sur cette clé les compte encore. Si elle ne l'a pas été, "
    "une telle ligne est répartie également entre les valeurs de la clé.",
)
_SELECTED = Note(
    "Where a table's keys are not public, its small groups are left out.",
    "Quand les clés d'un tableau ne sont pas publiques, ses petits groupes sont omis.",
)
_SCOPE = Note(
    "Intervals cover the noise only: not clamping to the bounds, not the limits on one person, and not "
    "sampling error.",
    "Les intervalles ne couvrent que le bruit : ni l'écrêtage aux bornes, ni les limites par personne, ni "
    "l'erreur d'échantillonnage.",
)
_NEGATIVE = Note(
    "A noisy count can be negative. Raising it to zero would bias the totals.",
    "Un effectif bruité peut être négatif. Le ramener à zéro biaiserait les totaux.",
)
_NON_NEGATIVE = Note(
    "Figures were moved to the nearest that are not negative and still add up. Very small ones are then too "
    "high on average.",
    "Les chiffres ont été ramenés aux plus proches qui soient positifs ou nuls et s'additionnent encore. Les "
    "plus petits sont alors trop élevés en moyenne.",
)


def method_notes(answer: Answer) -> list[Note]:
    return [_TOTALS, _SELECTED, _NON_NEGATIVE if answer.non_negative else _NEGATIVE, _SCOPE]


def limit_notes(limits: Limits | None) -> Iterator[Note]:
    """What the limits on one person may have cut."""
    if limits is None:
        return
    cut = limits.people_cut
    values: dict[str, str | float] = {
        "person": limits.person,
        "rows": limits.max_rows,
        "people": cut.value,
        "most": max(cut.high, 0),
    }
    if cut.low > 0:
        yield Note(
            "About {people} people (by {person}) have more rows than the limit of {rows}, and were scaled "
            "down to it. Counts and sums are too low by all that was cut, which the intervals do not show.",
            "Environ {people} personnes (par {person}) ont plus de lignes que la limite de {rows}, et y ont "
            "été ramenées. Effectifs et sommes sont trop bas de tout ce qui a été coupé, ce que les "
            "intervalles ne montrent pas.",
            values,
            is_warning=True,
        )
    else:
        yield Note(
            "A person (by {person}) is scaled down to a limit of {rows} on their rows. That lowers counts "
            "and sums, but it concerns few people: probably {most} at most.",
            "Une personne (par {person}) est ramenée à une limite de {rows} sur ses lignes. Cela abaisse "
            "effectifs et sommes, mais concerne peu de personnes : sans doute {most} au plus.",
            values,
        )
    if limits.chosen:
        yield Note(
            "That limit was chosen privately from the data, within the same budget.",
            "Cette limite a été choisie de façon confidentielle d'après les données, dans le même budget.",
        )
    elif limits.apart is not None:
        yield Note(
            "Quantiles, counts of people, and tables whose keys are not public have a limit of {groups} on "
            "a person's groups, and of {rows} on their rows in each. The rest is left out, so these may be "
            "far too low.",
            "Les quantiles, les nombres de personnes et les tableaux à clés non publiques ont une limite de "
            "{groups} sur les groupes d'une personne, et de {rows} sur ses lignes dans chacun. Le reste est "
            "omis : ils peuvent être bien trop bas.",
            dict(zip(("groups", "rows"), limits.apart, strict=True)),
        )


def _spelt(value: str | float, language: Language) -> str:
    if isinstance(value, str):
        return value
    digits = f"{value:,.15g}"
    return (
        digits.replace(",", "\N{NARROW NO-BREAK SPACE}").replace(".", ",")
        if language is Language.FR
        else digits
    )
