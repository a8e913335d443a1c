"""Keeping some people back from training, so that a model can be tested and attacked."""

import hashlib

import polars as pl

_HASH_BYTES = 8


def held_out(rows: pl.DataFrame, person: str | None, share: float) -> pl.Series:
    """Which rows are kept back: about `share` of the people, and the same ones at every run.

    Training on the others keeps its guarantee. A person's side follows from a hash of her identifier; or,
    with one row a person, of her row and its rank among equal rows. Adding, removing or replacing one
    person therefore adds, removes or replaces at most one person among the rows trained on, and the
    accountant prices an absent person as one whose contribution is zero.
    """
    if person is None:
        cells = pl.struct(pl.all()).struct.json_encode()
        keys = rows.select(key=cells).select(pl.format("{} {}", pl.int_range(pl.len()).over("key"), "key"))
    else:
        keys = rows.select(pl.col(person).cast(pl.String).fill_null(""))
    cut = share * 256**_HASH_BYTES
    hashes = (hashlib.blake2b(key.encode(), digest_size=_HASH_BYTES).digest() for key in keys.to_series())
    return pl.Series([int.from_bytes(digest) < cut for digest in hashes], dtype=pl.Boolean)
