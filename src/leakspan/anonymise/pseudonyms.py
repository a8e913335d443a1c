"""Keyed pseudonyms for direct identifiers."""

import hmac

import polars as pl

from leakspan.anonymise import limits
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, read_bytes
from leakspan.core.randomness import Randomness
from leakspan.tables.cells import as_text

_FRESH_KEY_BYTES = 32
_SHORTEST_KEY_BYTES = 16
_PSEUDONYM_BYTES = 16


def load_key(key: bytes | PathLike | None, source: Randomness) -> bytes:
    """The key as given or read from a file; with None, a fresh one that is never stored."""
    if key is None:
        return source.read(_FRESH_KEY_BYTES)
    # An editor may add or change the line end, which must not change the pseudonyms.
    secret = key if isinstance(key, bytes) else read_bytes(key, limits.KEY_BYTES).rstrip(b"\r\n")
    if len(secret) < _SHORTEST_KEY_BYTES:
        raise InputError(
            f"The key has {len(secret)} bytes, so it could be guessed; it needs {_SHORTEST_KEY_BYTES}. "
            "Make one with: openssl rand -hex 32 > pseudonyms.key"
        )
    return secret


def pseudonyms(column: pl.Series, key: bytes) -> pl.Series:
    """HMAC-SHA-256 of each value, cut to 128 bits. Missing stays missing.

    Without the key, nobody can test a guessed value, as they could against a plain hash. Each column
    name has its own derived key, so that equal values of different columns cannot be matched.
    """
    own_key = hmac.digest(key, column.name.encode(), "sha256")
    text = as_text(column)
    values = text.drop_nulls().unique()
    # The letter keeps a spreadsheet from reading one as a number.
    digests = [
        "p" + hmac.digest(own_key, value.encode(), "sha256")[:_PSEUDONYM_BYTES].hex() for value in values
    ]
    return text.replace(values, pl.Series(digests, dtype=pl.String))
