"""Direct identifiers, found by their form and, where they have one, by their checksum."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from leakspan.tables.cells import as_text
from leakspan.tables.detection import vocabulary


class IdentifierKind(StrEnum):
    NAME = "name"
    EMAIL = "email"
    PHONE = "phone"
    IBAN = "iban"
    CARD = "card"
    SOCIAL_SECURITY = "social-security"
    ADDRESS = "address"
    KEY = "key"


@dataclass(frozen=True)
class Finding:
    """`cells` counts the cells that hold one. It is 0 when only the column's name gives it away."""

    kind: IdentifierKind
    cells: int = 0


def is_iban(text: str) -> bool:
    """ISO 13616: with its first four characters moved to the end, the number is 1 modulo 97."""
    bare = _bare(text)
    if not re.fullmatch(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", bare):
        return False
    return int("".join(str(int(char, 36)) for char in bare[4:] + bare[:4])) % 97 == 1


def is_card_number(text: str) -> bool:
    """Luhn's check, on a number of a payment card's length."""
    bare = _bare(text)
    if not re.fullmatch(r"[2-6][0-9]{12,18}", bare):
        return False
    digits = [int(char) for char in reversed(bare)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def is_social_security_number(text: str) -> bool:
    """A French NIR: 13 characters, then 97 less their remainder. Corsica's 2A counts as 19, 2B as 18."""
    bare = _bare(text)
    if not re.fullmatch(r"[1-478][0-9]{4}(?:[0-9]{2}|2[AB])[0-9]{8}", bare):
        return False
    return 97 - int(bare[:13].replace("2A", "19").replace("2B", "18")) % 97 == int(bare[13:])


def _bare(text: str) -> str:
    return re.sub(r"[\s.-]", "", text).upper()


def _starts_with_iban(text: str) -> bool:
    """In running text, the words after an IBAN look like more of its groups."""
    groups = text.split()
    return any(is_iban("".join(groups[:count])) for count in range(len(groups), 0, -1))


@dataclass(frozen=True)
class _Form:
    """`chance` is the share of random numbers of this form that would pass `check`."""

    kind: IdentifierKind
    pattern: str
    check: Callable[[str], bool] | None = None
    chance: float = 0


_EDGE = r"(?-u:\b)"
_GAP = r"[ .\u00a0-]?"
_FORMS = (
    _Form(IdentifierKind.EMAIL, r"[^\s@]@[^\s@.]+(?:\.[^\s@.]+)*\.[A-Za-z]{2,}"),
    _Form(
        IdentifierKind.IBAN,
        rf"{_EDGE}[A-Za-z]{{2}}[0-9]{{2}}(?:[ \u00a0-]?[A-Za-z0-9]){{11,30}}{_EDGE}",
        _starts_with_iban,
        chance=1 / 97,
    ),
    _Form(
        IdentifierKind.SOCIAL_SECURITY,
        rf"{_EDGE}[1-478](?:{_GAP}[0-9]){{5}}[0-9ABab](?:{_GAP}[0-9]){{8}}{_EDGE}",
        is_social_security_number,
        chance=1 / 97,
    ),
    _Form(
        IdentifierKind.CARD,
        rf"{_EDGE}[2-6](?:[0-9]{{12,18}}|[0-9]{{3}}(?:[ -][0-9]{{4}}){{3}}"
        rf"|[0-9]{{3}}[ -][0-9]{{6}}[ -][0-9]{{5}}){_EDGE}",
        is_card_number,
        chance=1 / 10,
    ),
    _Form(
        IdentifierKind.PHONE,
        r"(?:^|[^0-9A-Za-z.,+/-])(?:"
        rf"0[1-9](?:{_GAP}[0-9]{{2}}){{4}}"
        rf"|(?:\+[1-9]|0033)(?:[ .-]?\(?[0-9]\)?){{8,14}}"
        r"|(?:\([2-9][0-9]{2}\) ?|[2-9][0-9]{2}[.-])[0-9]{3}[.-][0-9]{4}"
        r")(?:$|[^0-9A-Za-z])",
    ),
    _Form(
        IdentifierKind.ADDRESS,
        r"(?i)^[0-9]{1,4}(?: ?(?:bis|ter))?,? "
        r"(?:(?:rue|avenue|av|boulevard|bd|chemin|impasse|place|all[ée]e|route|quai)\.? "
        r"|[a-z ]+ (?:street|st|road|rd|avenue|ave|lane|drive)(?:$|[., ]))",
    ),
)
_NAMED = {
    IdentifierKind.PHONE: vocabulary.PHONE,
    IdentifierKind.SOCIAL_SECURITY: vocabulary.SOCIAL_SECURITY,
    IdentifierKind.CARD: vocabulary.CARD,
    IdentifierKind.IBAN: vocabulary.BANK_ACCOUNT,
    IdentifierKind.ADDRESS: vocabulary.ADDRESS,
}
_SHORTEST_IDENTIFIER = 6
_SMALLEST_NUMBER_WITH_CHECKSUM = 10**12
_NAME_FORM = r"^\p{L}[\p{L}'’.-]*(?:,? \p{L}[\p{L}'’.-]*){0,5}$"
_NAMES_SAMPLED = 2000
_COMMON_GIVEN_NAMES = """
    adam agnes ahmed alain alex alexandre ali alice amanda amelie anais andre andrew anna anne anthony
    antoine arthur audrey aurelie barbara benjamin benoit bernard brian brigitte bruno camille carlos
    caroline catherine cecile celine chantal charles charlotte chloe christian christine christophe
    christopher claire claude clement corinne daniel david denis didier dominique elisabeth elizabeth
    elodie emilie emily emma eric fabrice fatima francois francoise frederic gabriel george georges gerard
    gilles guillaume helene henri hugo ines isabelle jacqueline jacques james jane jean jeanne jennifer
    jerome jessica john jose joseph juan jules julie julien karen karim kevin laura laurent lea leo linda
    lisa loic louis louise luc lucas lucie manon marc margaux maria marie marion mark martine mary mathieu
    mathilde matthew maxime mehdi michael michel mohamed monique nadia nancy nathalie nathan nicolas
    nicole noe olivia olivier pascal patricia patrick paul pauline peter philippe pierre raphael rene
    richard robert romain sandrine sarah sebastien sophie stephane stephanie steven susan sylvie theo
    thierry thomas valerie veronique vincent william yves zoe
"""
_GIVEN_NAMES = frozenset(_COMMON_GIVEN_NAMES.split())
_TITLES = frozenset(("mr", "mrs", "ms", "miss", "mme", "mlle", "monsieur", "madame", "dr"))


def find_identifier(column: pl.Series) -> Finding | None:
    """The direct identifier that this column holds, even if only in a few cells of free text."""
    present = column.drop_nulls()
    if present.is_empty() or not (column.dtype == pl.String or column.dtype.is_integer()):
        return None
    if column.dtype == pl.String or (present >= _SMALLEST_NUMBER_WITH_CHECKSUM).any():
        tally = as_text(present).rename("cell").value_counts()
        tally = tally.filter(pl.col("cell").str.len_bytes() >= _SHORTEST_IDENTIFIER)
        found = max(
            (Finding(form.kind, _cells_holding(form, tally)) for form in _FORMS), key=lambda f: f.cells
        )
        if found.cells:
            return found
    # A column `phone` of yes and no says who has one.
    distinct = present.n_unique()
    varies = distinct > min(10, len(present) / 2) and as_text(present.head(100)).str.len_bytes().gt(3).any()
    for kind, topic in _NAMED.items():
        if varies and column.name in topic:
            return Finding(kind)
    if column.dtype == pl.String and _holds_names(present):
        return Finding(IdentifierKind.NAME, len(present))
    return Finding(IdentifierKind.KEY) if _is_key(present, distinct) else None


def _cells_holding(form: _Form, tally: pl.DataFrame) -> int:
    matching = tally.filter(pl.col("cell").str.contains(form.pattern))
    if form.check is None or matching.is_empty():
        return int(matching["count"].sum())
    candidates = matching["cell"].str.extract_all(form.pattern).to_list()
    passing = matching.filter(pl.Series([any(map(form.check, found)) for found in candidates]))
    # Order numbers and the like pass a checksum now and then.
    is_beyond_chance = passing.height > 3 * form.chance * matching.height
    return int(passing["count"].sum()) if is_beyond_chance else 0


def _holds_names(present: pl.Series) -> bool:
    sample = present.gather_every(len(present) // _NAMES_SAMPLED + 1).unique()
    shaped = sample.filter(sample.str.contains(_NAME_FORM))
    if present.name in vocabulary.PERSON_NAME:
        return len(shaped) > len(sample) / 2
    words = (vocabulary.plain_words(cell).split() for cell in shaped)
    named = sum(bool(found) and _has_given_name(found) for found in words)
    return named >= max(2, len(sample) / 4)


def _has_given_name(words: list[str]) -> bool:
    """Towns and schools are named after people too, but do not begin with the given name."""
    last_follows_surname = len(words) == 2 and words[0] not in ("saint", "sainte", "st", "ste")
    if words[0] in _GIVEN_NAMES or (words[0] in _TITLES and len(words) > 1):
        return True
    return last_follows_surname and words[1] in _GIVEN_NAMES


def _is_key(present: pl.Series, distinct: int) -> bool:
    if present.name in vocabulary.PERSON_KEY and distinct > 2:
        return True
    if present.name in vocabulary.KEY:
        return distinct > min(10, len(present) / 2) or present.name in vocabulary.PERSON
    if distinct < max(20, len(present)):
        return False
    if present.dtype.is_integer():
        return present.name not in vocabulary.QUASI and bool((present.diff().drop_nulls() == 1).all())
    return present.name not in vocabulary.POSTCODE and present.str.contains(r"^[\w-]*[0-9][\w-]*$").all()
