"""How much each column adds to the share of people who stand alone. It is exact data: keep it internal."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from leakspan.anonymise.tally import coded, examples, group_numbers
from leakspan.core.arrays import Integers
from leakspan.core.randomness import simulator

_ORDERS = 80
_MOST_COLUMNS_IN_ALL_ORDERS = 5


def contributions(frame: pl.DataFrame, columns: Sequence[str], person: str | None) -> dict[str, float]:
    """For each column, the share of people whom it singles out when an attacker learns it.

    That depends on what he knew before: with enough other columns, everyone stands alone already. So the
    share is averaged over orders in which he could learn them, which estimates the Shapley value. The
    shares add up exactly to the share of people who are alone over all the `columns`.
    """
    codes = [coded(frame[name]).codes for name in columns]
    owners = np.arange(frame.height) if person is None else coded(frame[person]).codes
    people, added = int(owners.max(initial=0)) + 1, np.zeros(len(columns))
    orders = list(_orders(len(columns)))
    for order in orders:
        rows, groups = np.arange(frame.height), np.zeros(frame.height, np.int64)
        alone = np.zeros(people, np.bool_)
        for column in order:
            groups = group_numbers([groups, codes[column][rows]], len(rows))
            distinct = groups if person is None else groups[examples(_pairs(groups, owners[rows]))]
            is_alone, before = np.bincount(distinct)[groups] == 1, np.count_nonzero(alone)
            alone[owners[rows[is_alone]]] = True
            added[column] += np.count_nonzero(alone) - before
            rows, groups = rows[~is_alone], groups[~is_alone]
            if not len(rows):
                break
    return dict(zip(columns, (added / people / len(orders)).tolist(), strict=True))


def _pairs(groups: Integers, owners: Integers) -> Integers:
    return group_numbers([groups, owners], len(groups))


def _orders(columns: int) -> Iterator[Sequence[int]]:
    """All of them if they are few. Else rotations of random ones, which put each column at each place."""
    if columns <= _MOST_COLUMNS_IN_ALL_ORDERS:
        yield from itertools.permutations(range(columns))
        return
    generator = simulator(0, "orders of columns")
    for _ in range(-(-_ORDERS // (2 * columns))):
        order = generator.permutation(columns)
        yield from (
            np.roll(each, shift).tolist() for each in (order, order[::-1]) for shift in range(columns)
        )
