"""A release joined to earlier deliveries of the same people.

Each k holds for one table. Whoever has several can keep only the people who fit a person's classes in all of
them (Ganta, Kasiviswanathan and Smith, 2008). Here the attacker is taken to be able to match the rows.
"""

import numpy as np
import polars as pl

from leakspan.anonymise.models import Labels
from leakspan.anonymise.release import Anonymisation, rows_of
from leakspan.anonymise.tally import coded, examples, group_numbers, positions
from leakspan.audit.linkage.matching import Matcher
from leakspan.core.arrays import Integers
from leakspan.core.errors import InputError
from leakspan.dossier.kinds.context import RunContext
from leakspan.dossier.kinds.tables.joining import Crowding, EarlierFinding, crowding, histories, row_kinds
from leakspan.dossier.kinds.tables.plan import TablePlan
from leakspan.dossier.mistakes import named
from leakspan.tables.cells import as_text
from leakspan.tables.detection.infer import one_key_each
from leakspan.tables.detection.read import detect_table
from leakspan.tables.dialect import ReadOptions


def measure_earlier(result: Anonymisation, wanted: TablePlan, context: RunContext) -> EarlierFinding | None:
    """People look the same if one of their rows has the same class now and in each earlier delivery."""
    if not wanted.earlier:
        return None
    rows, roles = rows_of(result), result.roles
    real = rows.treated[rows.origins]
    traits, by_pseudonym, unread = [row_kinds(rows.values, roles.qi)], [], set[str]()
    for file in wanted.earlier:
        with named("earlier"):
            earlier = detect_table(context.file("table", file), ReadOptions(), {}).frame
            shared = [name for name in roles.qi if name in earlier.columns]
            if not shared or earlier.is_empty():
                raise InputError(
                    f"{file} has no rows, or none of the quasi-identifiers {', '.join(roles.qi)}."
                )
        if (trait := _by_pseudonym(rows.values, earlier, roles.pseudonymise, shared)) is not None:
            by_pseudonym.append(file)
        else:
            trees = {name: result.hierarchies[name] for name in shared if result.labels is Labels.HIERARCHY}
            matcher = Matcher(earlier, real, shared, trees, {}, exact=True)
            owners, classes = (np.concatenate(side) for side in zip(*matcher.pairs(), strict=True))
            trait = histories(owners, classes, real.height)
            unread.update(matcher.unread)
        traits.append(trait)
    if roles.person is None:
        found = crowding(traits, real.height, result.required.k)
    else:
        found = _crowding_of_people(traits, coded(one_key_each(real[roles.person])).codes, result.required.k)
    return EarlierFinding(crowding=found, by_pseudonym=tuple(by_pseudonym), unread=tuple(sorted(unread)))


def _by_pseudonym(
    release: pl.DataFrame, earlier: pl.DataFrame, pseudonymised: tuple[str, ...], shared: list[str]
) -> Integers | None:
    """For each released row, its pseudonym's earlier classes. None if the deliveries share no pseudonym."""
    found = []
    for name in pseudonymised:
        if name in earlier.columns:
            now, before = coded(release[name]), as_text(earlier[name])
            owners = np.where(before.is_null().to_numpy(), -1, positions(before, now.values))
            if (owners >= 0).any():
                found.append(histories(owners, row_kinds(earlier, shared), len(now.values))[now.codes])
    return group_numbers(found, release.height) if found else None


def _crowding_of_people(traits: list[Integers], people: Integers, k: int) -> Crowding:
    """A person counts by the smallest group that one of her rows is in."""
    groups = group_numbers(traits, len(people))
    sizes = np.bincount(groups[examples(group_numbers([groups, people], len(people)))])
    least = np.full(people.max() + 1, len(people))
    np.minimum.at(least, people, sizes[groups])
    return Crowding(k=int(least.min()), below_k=int((least < k).sum()), unique_people=int((least == 1).sum()))
