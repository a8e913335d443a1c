"""What is stored about the tables that are joined to an anonymised one, and the count that they share."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from leakspan.anonymise.tally import coded, group_numbers
from leakspan.core.arrays import Integers
from leakspan.dossier.parts import Part
from leakspan.tables.dialect import Dialect


class Crowding(Part):
    """The smallest group of people who look the same, and the people in groups below k and of one."""

    k: int
    below_k: int
    unique_people: int


class ChildFinding(Part):
    """A child table. `left_out` counts the rows of people who are not in the release."""

    rows: int
    left_out: int
    exposed_identifiers: tuple[str, ...]
    dialect: Dialect


class Joined(Part):
    """The people of a release, for someone who knows their quasi-identifiers and more.

    `by_count` adds how many rows they have in each child table, and `by_column` one column of one, under
    the name TABLE.COLUMN. `without_sensitive` and `everything` add the released columns of all the tables.
    """

    by_count: Crowding
    by_column: dict[str, Crowding]
    without_sensitive: Crowding
    everything: Crowding


class EarlierFinding(Part):
    """The release joined to the earlier deliveries: by a pseudonym for those `by_pseudonym`, else by labels.

    `unread` lists the columns whose earlier labels were not understood.
    """

    crowding: Crowding
    by_pseudonym: tuple[str, ...]
    unread: tuple[str, ...]


def crowding(traits: Iterable[Integers], people: int, k: int) -> Crowding:
    """Each trait has a number for each person. People look the same if they agree on all."""
    sizes = np.bincount(group_numbers(list(traits), people))
    return Crowding(
        k=int(sizes.min()), below_k=int(sizes[sizes < k].sum()), unique_people=int((sizes == 1).sum())
    )


def row_kinds(rows: pl.DataFrame, names: Iterable[str]) -> Integers:
    """The same number for rows that agree on these columns."""
    return group_numbers([coded(rows[name]).codes for name in names], rows.height)


def histories(owners: Integers, kinds: Integers, people: int) -> Integers:
    """The same number for people who have equally many rows of each kind. The owner -1 is nobody."""
    rows = pl.DataFrame({"owner": owners, "kind": kinds}).filter(pl.col("owner") >= 0)
    whole = rows.group_by("owner").agg(pl.col("kind").sort().cast(pl.String).str.join(" "))
    found = np.zeros(people, np.int64)
    found[whole["owner"].to_numpy()] = 1 + coded(whole["kind"]).codes
    return found
