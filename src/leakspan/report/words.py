"""Sentences and numbers in English and French. A plain `str` is the user's text: it is shown as it is."""

import math
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import TypeAlias

from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.rounding import round_down, round_up

_FRENCH_NUMBER = str.maketrans({",": "\N{NARROW NO-BREAK SPACE}", ".": ","})
_NO_BREAK = "\N{NO-BREAK SPACE}"


class Language(StrEnum):
    EN = "en"
    FR = "fr"


@dataclass(frozen=True)
class Text:
    en: str
    fr: str


Words: TypeAlias = Text | str


def spoken(words: Words, language: Language) -> str:
    if isinstance(words, str):
        return words
    return words.fr if language is Language.FR else words.en


def say(en: str, fr: str, /, **values: Words) -> Text:
    """A sentence from two templates. Pass numbers and the user's text as `values`, never in a template."""
    for mark in ":;?!%»":
        fr = fr.replace(f" {mark}", f"{_NO_BREAK}{mark}")
    return Text(
        en.format_map({name: spoken(value, Language.EN) for name, value in values.items()}),
        fr.replace("« ", f"«{_NO_BREAK}").format_map(
            {name: spoken(value, Language.FR) for name, value in values.items()}
        ),
    )


def joined(*parts: Words, separator: str = " ") -> Text:
    en, fr = (separator.join(spoken(part, language) for part in parts) for language in Language)
    return Text(en, fr)


def _number(value: float, suffix: str = "") -> Text:
    if not math.isfinite(value):
        digits = "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    elif value != 0 and not 1e-3 <= abs(value) < 1e15:
        digits = f"{Decimal(str(value)).normalize():e}"
    else:
        digits = f"{Decimal(str(value + 0)).normalize():,f}"
    return Text(digits + suffix, digits.translate(_FRENCH_NUMBER) + suffix)


def count(value: int) -> Text:
    return Text(f"{value:,}", f"{value:,}".translate(_FRENCH_NUMBER))


def given(value: float) -> Text:
    """A number in full, such as a parameter that the user chose."""
    return _number(value)


def about(value: float, digits: int = 3) -> Text:
    """A number that is no bound, to the nearest `digits` significant digits; whole digits all stay."""
    return _number(float(round(value)) if 10**digits <= abs(value) < 1e15 else float(f"{value:.{digits}g}"))


def up(value: float, digits: int = 3) -> Text:
    """A ceiling."""
    return _number(round_up(value, digits))


def down(value: float, digits: int = 3) -> Text:
    """A floor."""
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
