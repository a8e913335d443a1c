"""How far one person, whose contribution to each group is bounded, can move grouped sums."""

from dataclasses import dataclass

from leakspan.core.guarantee import Adjacency


@dataclass(frozen=True)
class Reach:
    """One person's contribution to one group: a number from `low` ≤ 0 to `high` ≥ 0.

    With several `parts`, it is that many numbers, none negative, that add up to at most `high`.
    """

    low: int
    high: int
    parts: int = 1


@dataclass(frozen=True)
class Sensitivity:
    """The most that a measure differs between neighbouring tables, over all groups and parts."""

    l1: int
    l2_squared: int


def sensitivity(reach: Reach, max_groups: int, group_count: int | None, adjacency: Adjacency) -> Sensitivity:
    """The sensitivity for a person in at most G groups, out of `group_count` if that is known.

    Write m = max(−low, high). Adding or removing a person moves G groups, each by at most m in either
    norm. Substitution moves the groups of the old person and of the new. One that only one of them has
    moves by m. One that both have moves by high − low; or, with several parts, by 2m in L1 and √2·m in L2,
    as the two vectors have no negative entry. They must share at least 2G − `group_count` groups. Both
    norms are linear in the number shared, so the worst case has the fewest possible, or all G.
    """
    most = max(-reach.low, reach.high)
    if adjacency is Adjacency.ADD_REMOVE:
        return Sensitivity(max_groups * most, max_groups * most**2)
    width = reach.high - reach.low
    shared_l1, shared_l2 = (width, width**2) if reach.parts == 1 else (2 * most, 2 * most**2)
    fewest = 0 if group_count is None else max(0, 2 * max_groups - group_count)
    overlaps = [(shared, 2 * (max_groups - shared)) for shared in (fewest, max_groups)]
    return Sensitivity(
        max(shared * shared_l1 + apart * most for shared, apart in overlaps),
        max(shared * shared_l2 + apart * most**2 for shared, apart in overlaps),
    )
