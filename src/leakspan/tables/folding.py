"""Which spellings are one value: `Self-Employed` and `self employed`, `02` and `2.0`.

The rules are data, a table of characters and a list of rewrites, so that Python, Polars and each SQL engine
apply the same ones. An engine's own LOWER would follow its locale.
"""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypeVar

# A pattern and what replaces each of its matches, with \1 for its first group.
Rewrite: TypeAlias = tuple[str, str]
_Meaning = TypeVar("_Meaning")

_ACCENTS = range(0x300, 0x370)
_LATIN_GREEK_CYRILLIC = (*range(0x41, 0x530), *range(0x1E00, 0x2000))
_OTHER_CHARACTERS = {
    **dict.fromkeys("_\t\r\n\u00a0\u2009\u202f", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u2018\u2019\u02bc", "'"),
    **dict(zip("ØøŁłĐđıςŒÆẞ", "oollddiσœæß", strict=True)),
}

# 2.50 is 2.5, and 7.0 is 7.
TRAILING_ZEROS: tuple[Rewrite, ...] = (
    (r"^(-?[0-9]+)[.]0+$", r"\1"),
    (r"^(-?[0-9]+[.][0-9]*[1-9])0+$", r"\1"),
)
REWRITES: tuple[Rewrite, ...] = (
    ("œ", "oe"),
    ("æ", "ae"),
    ("ß", "ss"),
    # Before three digits, a comma may group thousands.
    (r"^(-?[0-9]+),([0-9]{1,2}|[0-9]{4,})$", r"\1.\2"),
    *TRAILING_ZEROS,
    (r"^(-?)0+((?:0|[1-9][0-9]*)(?:[.][0-9]+)?)$", r"\1\2"),
    # A hyphen is never dropped: -1 is not 1, the grade A- is not A, and 1-2 is not 12.
    (" *- *| +", " "),
)


@functools.cache
def characters() -> dict[str, str]:
    """Each character that folds, with the one it becomes. An accent that stands alone becomes nothing."""
    table = {}
    for character in map(chr, _LATIN_GREEK_CYRILLIC):
        bare = "".join(part for part in unicodedata.normalize("NFD", character) if ord(part) not in _ACCENTS)
        plain = _OTHER_CHARACTERS.get(bare.lower(), bare.lower())
        if plain != character:
            table[character] = plain
    return table | _OTHER_CHARACTERS


def folded(text: str) -> str:
    """What two spellings of one value have in common."""
    table = characters()
    text = "".join(table.get(character, character) for character in text)
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def by_folded(meanings: Iterable[tuple[str, _Meaning]]) -> Mapping[str, _Meaning]:
    """Meanings under their folded spellings, without those that folding would confuse."""
    found: dict[str, set[_Meaning]] = defaultdict(set)
    for spelling, meaning in meanings:
        found[folded(spelling)].add(meaning)
    return {key: alike.pop() for key, alike in found.items() if len(alike) == 1}
