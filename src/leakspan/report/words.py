"""Sentences and numbers in English and French. A plain `str` is the user's text: it is shown as it is."""

import math
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import TypeAlias

from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.options import Option, as_flag
from leakspan.core.rounding import round_down, round_up

_FRENCH_NUMBER = str.maketrans({",": "\N{NARROW NO-BREAK SPACE}", ".": ","})
_NO_BREAK = "\N{NO-BREAK SPACE}"


class Language(StrEnum):
    EN = "en"
    FR = "fr"


@dataclass(frozen=True)
class Text:
    """The same words in both languages.

    A figure is a number or a verdict. A sentence keeps the `parts` that it was made from, so that a page
    can tag the figures in it, and spell its options for another reader.
    """

    en: str
    fr: str
    is_figure: bool = field(default=False, compare=False, repr=False)
    parts: "Mapping[Language, Sequence[Words]] | None" = field(default=None, compare=False, repr=False)
    option: Option | None = field(default=None, compare=False, repr=False)


Words: TypeAlias = Text | str


def spoken(words: Words, language: Language) -> str:
    if isinstance(words, str):
        return words
    return words.fr if language is Language.FR else words.en


def pieces(words: Words, language: Language) -> Iterator[tuple[str, bool]]:
    """The text piece by piece, each with whether it is a figure."""
    if isinstance(words, Text) and words.parts is not None:
        for part in words.parts[language]:
            yield from pieces(part, language)
    else:
        yield spoken(words, language), isinstance(words, Text) and words.is_figure


def say(en: str, fr: str, /, **values: Words) -> Text:
    """A sentence from two templates. Pass numbers and the user's text as `values`, never in a template."""
    for mark in ":;?!%»":
        fr = fr.replace(f" {mark}", f"{_NO_BREAK}{mark}")
    return _sentence(_filled(en, values), _filled(fr.replace("« ", f"«{_NO_BREAK}"), values))


def _filled(template: str, values: Mapping[str, Words]) -> list[Words]:
    parts: list[Words] = []
    for literal, name, _, _ in string.Formatter().parse(template):
        parts += [literal] if name is None else [literal, values[name]]
    return parts


def _sentence(en: Sequence[Words], fr: Sequence[Words]) -> Text:
    return Text(
        "".join(spoken(part, Language.EN) for part in en),
        "".join(spoken(part, Language.FR) for part in fr),
        parts={Language.EN: en, Language.FR: fr},
    )


def joined(*parts: Words, separator: str = " ") -> Text:
    separated = [each for part in parts for each in (separator, part)][1:]
    return _sentence(separated, separated)


def verdict(words: Text) -> Text:
    """A conclusion in words, such as "beaten". `check` compares it as it does a number."""
    return Text(words.en, words.fr, is_figure=True)


def flag(keyword: str, value: object = None) -> Text:
    """An option by its Python keyword, as in `core.options.option`. It reads as a command's flag.

    Give advice that names one a sentence of its own: `respelt` leaves it out where there is no such option.
    """
    named = Option(keyword, value)
    return Text(as_flag(named), as_flag(named), option=named)


def respelt(words: Words, spelling: Callable[[Option], Words | None]) -> Words:
    """The same words with each option spelt another way. A sentence whose option has no spelling is empty."""
    if isinstance(words, str) or words.parts is None:
        return words
    spelt: dict[Language, list[Words]] = {language: [] for language in Language}
    for language, parts in words.parts.items():
        for part in parts:
            new = spelling(part.option) if isinstance(part, Text) and part.option else respelt(part, spelling)
            if new is None:
                return ""
            spelt[language].append(new)
    return _sentence(spelt[Language.EN], spelt[Language.FR])


def _number(value: float, suffix: str = "") -> Text:
    if not math.isfinite(value):
        digits = "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    elif value != 0 and not 1e-3 <= abs(value) < 1e15:
        digits = f"{Decimal(str(value)).normalize():e}"
    else:
        digits = f"{Decimal(str(value + 0)).normalize():,f}"
    return Text(digits + suffix, digits.translate(_FRENCH_NUMBER) + suffix, is_figure=True)


def count(value: int) -> Text:
    return Text(f"{value:,}", f"{value:,}".translate(_FRENCH_NUMBER), is_figure=True)


def given(value: float) -> Text:
    """A number in full, such as a parameter that the user chose."""
    return _number(value)


def about(value: float, digits: int = 3) -> Text:
    """An estimate, rounded to the nearest `digits` significant digits. Digits before the point are kept."""
    return _number(float(round(value)) if 10**digits <= abs(value) < 1e15 else float(f"{value:.{digits}g}"))


def up(value: float, digits: int = 3) -> Text:
    """An upper bound, rounded up so that the printed number is still an upper bound."""
    return _number(round_up(value, digits))


def down(value: float, digits: int = 3) -> Text:
    """A lower bound, rounded down so that the printed number is still a lower bound."""
    return _number(round_down(value, digits))


def _percent(rounded_share: float) -> Text:
    return _number(float(Decimal(str(rounded_share)).scaleb(2)), f"{_NO_BREAK}%")


def percent(share: float, digits: int = 3) -> Text:
    return _percent(float(f"{share:.{digits}g}"))


def percent_up(share: float, digits: int = 3) -> Text:
    return _percent(round_up(share, digits))


def percent_down(share: float, digits: int = 3) -> Text:
    return _percent(round_down(share, digits))


def adjacency_name(adjacency: Adjacency) -> Text:
    if adjacency is Adjacency.ADD_REMOVE:
        return say("add/remove", "ajout/retrait")
    return say("substitute", "substitution")


def adjacency_question(adjacency: Adjacency) -> Text:
    """The question that a guarantee under this adjacency keeps an attacker from answering."""
    if adjacency is Adjacency.ADD_REMOVE:
        return say("Was this person in the data?", "Cette personne figure-t-elle dans les données ?")
    return say("What does this person's record say?", "Que contient le dossier de cette personne ?")


def unit_name(unit: str) -> Words:
    return {"person": say("person", "personne"), "row": say("row", "ligne")}.get(unit, unit)


def guarantee_words(guarantee: Guarantee) -> Text:
    figures = say(
        "ε = {epsilon}, δ = {delta}, {adjacency} adjacency, per {unit}",
        "ε = {epsilon}, δ = {delta}, adjacence par {adjacency}, par {unit}",
        epsilon=up(guarantee.epsilon),
        delta=up(guarantee.delta),
        adjacency=adjacency_name(guarantee.adjacency),
        unit=unit_name(guarantee.unit),
    )
    if not guarantee.rehearsal:
        return figures
    return say(
        "none: a seeded rehearsal of {figures}",
        "aucune : répétition avec graine de {figures}",
        figures=figures,
    )


REHEARSAL = say(
    "This is a rehearsal. Its noise came from a seed, so it carries no guarantee and must not be released.",
    "Ceci est une répétition. Son bruit provient d'une graine : elle n'offre aucune garantie "
    "et ne doit pas être diffusée.",
)
NO_PERSON_STATED = say(
    "The table's owner stated that each row is a different person, so no repeating key was looked for. "
    "Someone with several rows is protected less than these figures say.",
    "Le détenteur de la table a déclaré que chaque ligne est une personne distincte : aucune clé répétée "
    "n'a été cherchée. Quelqu'un qui a plusieurs lignes est moins protégé que ne le disent ces chiffres.",
)
INTERNAL_EVIDENCE = say(
    "Internal evidence: these figures come from the private data, without noise. Do not publish them.",
    "Éléments internes : ces chiffres proviennent des données privées, sans bruit. Ne pas les publier.",
)
ZERO_FLOOR = say(
    "A floor of zero proves nothing: it says that this attack failed, not that every attack would.",
    "Un plancher nul ne prouve rien : il dit que cette attaque a échoué, non que toute attaque échouerait.",
)
