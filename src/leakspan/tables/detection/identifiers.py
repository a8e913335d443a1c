"""Direct identifiers, found by their form and, where they have one, by their checksum."""

import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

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
    NATIONAL_NUMBER = "national-number"
    FREE_TEXT = "free-text"


@dataclass(frozen=True)
class Finding:
    """`cells` counts the cells that hold one. It is 0 when only the column's name gives it away."""

    kind: IdentifierKind
    cells: int = 0


def is_iban(text: str) -> bool:
    """ISO 13616's check digits alone, so that the accounts of any country pass."""
    bare = _bare(text)
    return bool(re.fullmatch(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", bare)) and _is_valid(
        "iso7064.mod_97_10", bare[4:] + bare[:4]
    )


def is_card_number(text: str) -> bool:
    """Luhn's check, on a number of a payment card's length."""
    return bool(re.fullmatch(r"[2-6][0-9]{12,18}", _bare(text))) and _is_valid("luhn", _bare(text))


def is_social_security_number(text: str) -> bool:
    """A French NIR."""
    return _is_valid("fr.nir", _bare(text))


def _is_valid(scheme: str, text: str) -> bool:
    return bool(importlib.import_module(f"stdnum.{scheme}").is_valid(text))


def _is_phone(regions: Sequence[str], text: str) -> bool:
    import phonenumbers

    try:
        return any(phonenumbers.is_valid_number(phonenumbers.parse(text, region)) for region in regions)
    except phonenumbers.NumberParseException:
        return False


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
_TRUNK_ZERO_REGIONS = ("GB", "DE", "FR", "IE", "NL", "BE", "AT", "SE", "FI", "IT", "RO")
# Forms that are distinct enough to be looked for in running text, with their schemes in python-stdnum.
_NATIONAL_FORMS = {
    "gb.nhs": "[0-9]{3} [0-9]{3} [0-9]{4}",
    "es.dni": "[0-9]{8}-?[A-Z]",
    "es.nie": "[XYZ]-?[0-9]{7}-?[A-Z]",
    "it.codicefiscale": "[A-Z]{6}[0-9]{2}[A-Z][0-9]{2}[A-Z][0-9]{3}[A-Z]",
    "fi.hetu": "[0-9]{6}[-+A][0-9]{3}[0-9A-Y]",
    "se.personnummer": "(?:[0-9]{2})?[0-9]{6}[-+][0-9]{4}",
    "be.nn": r"[0-9]{2}\.[0-9]{2}\.[0-9]{2}-[0-9]{3}\.[0-9]{2}",
    "ie.pps": "[0-9]{7}[A-W][ABHTWX]?",
}
# Numbers that are only digits. A tenth of any digits pass each check, so nearly a whole column must.
_BARE_SCHEMES = (
    *("gb.nhs", "de.idnr", "nl.bsn", "be.nn", "pl.pesel", "se.personnummer", "at.vnr", "pt.nif", "cz.rc"),
    *("ro.cnp", "bg.egn", "ee.ik", "hr.oib", "si.emso", "gr.amka", "lv.pvn"),
)
_WHOLE_COLUMN_CHECKS: tuple[tuple[IdentifierKind, Callable[[str], bool]], ...] = (
    *((IdentifierKind.NATIONAL_NUMBER, partial(_is_valid, scheme)) for scheme in _BARE_SCHEMES),
    (IdentifierKind.PHONE, partial(_is_phone, ("US", "CA"))),
    (IdentifierKind.PHONE, lambda text: text.startswith("0") and _is_phone(_TRUNK_ZERO_REGIONS, text)),
    (IdentifierKind.PHONE, lambda text: " " in text and _is_phone(("ES", "IT", "PL", "PT"), text)),
)
_NUMBERS_SAMPLED, _FEWEST_NUMBERS, _SHARE_VALID = 40, 8, 0.85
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
        IdentifierKind.SOCIAL_SECURITY,
        rf"{_EDGE}[0-9]{{3}}-[0-9]{{2}}-[0-9]{{4}}{_EDGE}",
        lambda text: _is_valid("us.ssn", text) or _is_valid("us.itin", text),
    ),
    # A British National Insurance number has no checksum.
    _Form(
        IdentifierKind.NATIONAL_NUMBER, rf"{_EDGE}[A-CEGHJ-PR-TW-Z]{{2}}(?: ?[0-9]{{2}}){{3}} ?[A-D]{_EDGE}"
    ),
    *(
        _Form(IdentifierKind.NATIONAL_NUMBER, _EDGE + form + _EDGE, partial(_is_valid, scheme), chance=1 / 10)
        for scheme, form in _NATIONAL_FORMS.items()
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
        IdentifierKind.PHONE,
        r"(?:^|[ (:])0[1-9][0-9]{1,3}\)? (?:[0-9]{6,8}|[0-9]{3,4} [0-9]{3,4})" + _EDGE,
        partial(_is_phone, _TRUNK_ZERO_REGIONS),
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
    IdentifierKind.NATIONAL_NUMBER: vocabulary.NATIONAL_NUMBER,
    IdentifierKind.CARD: vocabulary.CARD,
    IdentifierKind.IBAN: vocabulary.BANK_ACCOUNT,
    IdentifierKind.ADDRESS: vocabulary.ADDRESS,
}
_SHORTEST_IDENTIFIER = 6
_SMALLEST_NUMBER_WITH_CHECKSUM = 10**12
_NAME_FORM = r"^\p{L}[\p{L}'’.-]*(?:,? \p{L}[\p{L}'’.-]*){0,5}$"
# Under a heading that says so, a name may hold digits, a nickname or a login's signs.
_HEADED_NAME_FORM = r"^\p{L}\S*(?: \S+){0,5}$"
_TITLED_NAME = r"\b(?:Mrs?|Ms|Miss|Dr|Mme|Mlle|Monsieur|Madame)\.? \p{Lu}"
_NAMES_SAMPLED = 2000
_MOST_LABELS, _MOST_COPIES = 60, 20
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
        tally = tally.filter(pl.col("cell").str.contains("[0-9@]"))
        findings = [Finding(form.kind, _cells_holding(form, tally)) for form in _FORMS if tally.height]
        found = max(findings, key=lambda finding: finding.cells, default=Finding(IdentifierKind.KEY))
        if found.cells:
            return found
    # A column `phone` of yes and no says who has one.
    distinct = present.n_unique()
    varies = distinct > min(10, len(present) / 2) and as_text(present.head(100)).str.len_bytes().gt(3).any()
    for kind, topic in _NAMED.items():
        if varies and column.name in topic:
            return Finding(kind)
    if (numbered := _kind_of_digits(present)) is not None:
        return Finding(numbered, len(present))
    if column.dtype == pl.String and _holds_names(present):
        return Finding(IdentifierKind.NAME, len(present))
    return Finding(IdentifierKind.KEY) if _is_key(present, distinct) else None


def find_free_text(column: pl.Series) -> Finding | None:
    """Free text, which may name anyone. A label is used again and again, and a sentence is written once.

    In a table with several rows a person, it may be copied onto each of them.
    """
    present = column.drop_nulls()
    if column.dtype != pl.String or present.is_empty():
        return None
    tally = present.rename("cell").value_counts()
    copies = tally["count"].sort()[tally.height // 2]
    are_copied = tally.height > _MOST_LABELS and copies <= _MOST_COPIES
    once = tally["cell"].filter(tally["count"] <= (2 * copies - 1 if are_copied else 1))
    if once.is_empty():
        return None
    words = once.str.count_matches(r"\p{L}{2,}")
    # Schools and streets bear people's names too, but have few words in lower case.
    in_lower_case = once.str.count_matches(r"\b\p{Ll}{2,}")
    may_be_sentence = (in_lower_case >= 3) | (column.name in vocabulary.SENSITIVE)
    is_free = (
        4 * (words >= 3).sum() > len(present)
        or (words >= 7).sum() > tally.height / 4
        or (column.name in vocabulary.NOTES and (words >= 2).any())
        or once.filter(words >= 3).str.contains(_TITLED_NAME).any()
        or any(map(_names_someone, once.filter((words >= 3) & may_be_sentence)))
    )
    return Finding(IdentifierKind.FREE_TEXT) if is_free else None


def _names_someone(text: str) -> bool:
    pairs = re.findall(r"(?=\b([A-ZÉ]\w+) [A-ZÉ]\w)", text)
    return any(vocabulary.plain_words(first) in _GIVEN_NAMES for first in pairs)


def _kind_of_digits(present: pl.Series) -> IdentifierKind | None:
    """National numbers and phone numbers that fill a column, and have no form to tell them by."""
    sample = as_text(present.gather_every(len(present) // _NUMBERS_SAMPLED + 1)).unique()
    shaped = sample.filter(sample.str.contains(r"^(?:[ (/)-]*[0-9]){9,13}$")).to_list()
    needed = max(_FEWEST_NUMBERS, _SHARE_VALID * len(sample))
    if len(shaped) < needed:
        return None
    return next((kind for kind, check in _WHOLE_COLUMN_CHECKS if sum(map(check, shaped)) >= needed), None)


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
    # A column `first` or `family` of a few words says something else.
    varies = len(sample) > min(10, len(present) / 2)
    if present.name in vocabulary.PERSON_NAME or (varies and present.name in vocabulary.NAME_PART):
        named = sample.str.contains(_HEADED_NAME_FORM).sum() if varies else len(shaped)
        return named > len(sample) / 2
    words = (vocabulary.plain_words(cell).split() for cell in shaped)
    return sum(bool(found) and _has_given_name(found) for found in words) >= max(2, len(sample) / 4)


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
