"""Numbers in bands, between cut points that the user gives."""

import itertools
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

import numpy as np
import polars as pl

from leakspan.anonymise import labels
from leakspan.core.errors import InputError

_LARGEST_NUMBER = Decimal(10) ** 15


def is_whole(numbers: pl.Series) -> bool:
    return numbers.dtype.is_integer() or bool((numbers == numbers.floor()).all())


def number_of(text: object, name: str) -> Decimal:
    try:
        number = Decimal(str(text))
        if not number or 1 / _LARGEST_NUMBER <= abs(number) <= _LARGEST_NUMBER:
            return number
    except InvalidOperation:
        pass
    raise InputError(
        f"{text!r}, given for {name!r}, is not a number such as 2500 or 0.5, of up to 15 digits."
    )


def banded(numbers: pl.Series, cuts: Sequence[Decimal]) -> pl.Series:
    """Each number as the label of its band. A cut point is the first value of a band."""
    whole = is_whole(numbers) and all(cut % 1 == 0 for cut in cuts)
    names = [
        labels.half_open(low, high, whole=whole) for low, high in itertools.pairwise([None, *cuts, None])
    ]
    places = np.searchsorted([float(cut) for cut in cuts], numbers.cast(pl.Float64).to_numpy(), side="right")
    return pl.Series(numbers.name, names).gather(places).set(numbers.is_null(), None)
