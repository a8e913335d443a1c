"""Better classes for local recoding with means: exact on one column, and by exchanges on several.

Cuts along one column at a time leave rows beside the wrong neighbours. So near classes exchange rows for as
long as that lowers the cost and both still pass. The cost is Mondrian's: the squared deviations of the
standardised numbers, and the spans of the other columns.
"""

from typing import NamedTuple

import numpy as np

from leakspan.anonymise import mondrian
from leakspan.anonymise.compiled import Codes, compiled
from leakspan.anonymise.diversity import ValueTest, scratch_for
from leakspan.anonymise.tally import Flags, examples, group_numbers, sums
from leakspan.core.arrays import Floats, Integers

_ROUNDS = 4
_SWEEPS = 6
_NEIGHBOURS = 16
# Neighbours are looked for among so many classes with near numbers, so that the time grows with the rows.
_BLOCK = 3000
# Of a larger class, only the points that lean most towards the other class are offered to it.
_OFFERED = 6
_MOST_POINTS_IN_A_PAIR = 2000
_DIMENSIONS_PER_SET = 12
_LEAST_GAIN = 1e-9
_NOBODY = -1


class _Points(NamedTuple):
    """The distinct combinations of quasi-identifiers. The rows of each are `rows[starts[p]:starts[p+1]]`."""

    numbers: Floats  # (points, columns of means)
    leaves: Codes  # (points, other columns)
    is_set: Flags  # (other columns,)
    unit_costs: Floats  # (other columns,)
    weights: Integers
    rows: Codes
    starts: Integers


def least_squares_runs(space: mondrian.Space, k: int) -> Integers:
    """The best classes of one column with no missing value, if equal values stay together and only k counts.

    They are runs of consecutive values, so a shortest path finds them (Hansen and Mukherjee, 2003).
    """
    leaves = space.leaves[:, 0].astype(np.int64)
    runs: Integers = _runs(space.scores, sums(leaves, space.weights), k)
    return runs[leaves]


@compiled
def _runs(values: Floats, weights: Integers, k: int) -> Integers:
    least, start = np.full(len(values) + 1, np.inf), np.zeros(len(values) + 1, np.int64)
    least[0] = 0
    for stop in range(1, len(values) + 1):
        weight, total, squares = 0, 0.0, 0.0
        # A run of 2k values or more could be cut in two that pass.
        for first in range(stop - 1, max(stop - 2 * k, -1), -1):
            value = values[first] - values[stop - 1]
            weight += weights[first]
            total += weights[first] * value
            squares += weights[first] * value**2
            cost = least[first] + squares - total**2 / weight
            if weight >= k and cost < least[stop]:
                least[stop], start[stop] = cost, first
    classes, stop = np.empty(len(values), np.int64), len(values)
    while stop:
        for position in range(start[stop], stop):
            classes[position] = start[stop]
        stop = start[stop]
    return classes


def refined(
    classes: Integers, space: mondrian.Space, missing: Flags, k: int, test: ValueTest, *, by_weight: bool
) -> Integers:
    """Classes that pass and cost no more. `missing` marks, for each row, its empty cells among the means.

    `by_weight` says that a class passes if it has k rows. Otherwise each exchange is put to the whole test.
    """
    points = _points(space, missing)
    first = points.rows[points.starts[:-1]]
    for turn in range(_ROUNDS):
        owners = group_numbers([classes[first]], len(first))
        if not owners.any():
            break
        near = _neighbours(points, owners, turn)
        _exchange(owners, near, points, space, k, test, by_weight)
        classes = _cut_again(owners[space.points], space, k, test)
    return classes


def _points(space: mondrian.Space, missing: Flags) -> _Points:
    """Whether a number is missing counts as a category, since the class's mean hides it."""
    one, means = examples(space.points), space.kinds == mondrian.MEAN
    gaps = missing[one][:, missing.any(axis=0)]
    flags = len(space.scores) + gaps.astype(np.uint32)
    return _Points(
        numbers=np.ascontiguousarray(space.scores[space.leaves[one][:, means]]),
        leaves=np.ascontiguousarray(np.hstack([space.leaves[one][:, ~means], flags]), np.uint32),
        is_set=np.append(space.kinds[~means] == mondrian.SET, np.ones(gaps.shape[1], np.bool_)),
        unit_costs=np.append(space.unit_costs[~means], np.ones(gaps.shape[1])),
        weights=sums(space.points, space.weights),
        rows=np.argsort(space.points, kind="stable").astype(np.uint32),
        starts=np.append(0, np.cumsum(np.bincount(space.points))),
    )


def _neighbours(points: _Points, owners: Integers, turn: int) -> Integers:
    """For each class, those with the nearest centres. A short list is padded with the class itself."""
    centres = _centres(points, owners)
    near = np.repeat(np.arange(len(centres))[:, None], _NEIGHBOURS, axis=1)
    # The blocks' borders move from turn to turn.
    borders = range(_BLOCK // (1 + turn % 2), len(centres) - _NEIGHBOURS, _BLOCK)
    for block in np.split(np.arange(len(centres)), list(borders) if len(centres) > _BLOCK else []):
        own = (centres[block] - centres[block].mean(axis=0)).astype(np.float32)
        distances = (own**2).sum(axis=1) - 2 * own @ own.T
        count = min(_NEIGHBOURS, len(block))
        near[block, :count] = block[np.argpartition(distances, count - 1, axis=1)[:, :count]]
    return near


def _centres(points: _Points, owners: Integers) -> Floats:
    """The classes in a space where a squared distance is about four times what a merger costs each row."""
    sizes, count = sums(owners, points.weights), owners.max() + 1
    parts = [np.bincount(owners, column * points.weights)[:, None] for column in points.numbers.T]
    for leaves, is_set, cost in zip(points.leaves.T, points.is_set, points.unit_costs, strict=True):
        ranks = (leaves - leaves.min()).astype(np.int64)
        if is_set:
            width = min(int(ranks.max()) + 1, _DIMENSIONS_PER_SET)
            shares = np.bincount(owners * width + ranks % width, points.weights, count * width)
            parts.append(shares.reshape(count, width) * np.sqrt(2 * cost))
        else:
            parts.append(np.bincount(owners, 2 * cost * ranks * points.weights)[:, None])
    return np.hstack(parts) / sizes[:, None]


def _cut_again(classes: Integers, space: mondrian.Space, k: int, test: ValueTest) -> Integers:
    """Exchanges may leave a class large enough for two."""
    rows = np.argsort(classes, kind="stable").astype(np.uint32)
    return mondrian.partition(rows, np.cumsum(np.bincount(classes)), space, k, test)


@compiled
def _exchange(
    owners: Integers,
    near: Integers,
    points: _Points,
    space: mondrian.Space,
    k: int,
    test: ValueTest,
    by_weight: bool,
) -> None:
    """Give each pair of near classes its best exchange, sweep after sweep. `owners` is changed in place."""
    count = len(near)
    head, following = np.full(count, _NOBODY), np.full(len(owners), _NOBODY)
    sizes, lengths = np.zeros(count, np.int64), np.zeros(count, np.int64)
    totals = np.zeros((count, points.numbers.shape[1]))
    for point, owner in enumerate(owners):
        following[point], head[owner] = head[owner], point
        _book(point, owner, 1, points, sizes, lengths, totals)
    changed_in = np.zeros(count, np.int64)
    members, scratch = np.empty(_MOST_POINTS_IN_A_PAIR, np.int64), scratch_for(test)
    marks = np.zeros(len(space.scores) + 2, np.bool_)
    for sweep in range(_SWEEPS):
        for one in range(count):
            for other in near[one]:
                is_settled = max(changed_in[one], changed_in[other]) < sweep
                if one == other or is_settled or lengths[one] + lengths[other] > len(members):
                    continue
                filled = 0
                for owner in (one, other):
                    point = head[owner]
                    while point != _NOBODY:
                        members[filled], point, filled = point, following[point], filled + 1
                ours, theirs = members[: lengths[one]], members[lengths[one] : filled]
                given, taken = _best_exchange(
                    ours,
                    theirs,
                    (one, other),
                    totals,
                    sizes,
                    points,
                    marks,
                    space,
                    k,
                    test,
                    scratch,
                    by_weight,
                )
                if given == taken:
                    continue
                for point, old, new in ((given, one, other), (taken, other, one)):
                    if point != _NOBODY:
                        owners[point] = new
                        _book(point, old, -1, points, sizes, lengths, totals)
                        _book(point, new, 1, points, sizes, lengths, totals)
                head[one] = head[other] = _NOBODY
                for point in members[:filled]:
                    following[point], head[owners[point]] = head[owners[point]], point
                changed_in[one] = changed_in[other] = sweep + 1


@compiled
def _book(
    point: int, owner: int, sign: int, points: _Points, sizes: Integers, lengths: Integers, totals: Floats
) -> None:
    sizes[owner] += sign * points.weights[point]
    lengths[owner] += sign
    for column in range(totals.shape[1]):
        totals[owner, column] += sign * points.weights[point] * points.numbers[point, column]


@compiled
def _best_exchange(
    ours: Integers,
    theirs: Integers,
    pair: tuple[int, int],
    totals: Floats,
    sizes: Integers,
    points: _Points,
    marks: Flags,
    space: mondrian.Space,
    k: int,
    test: ValueTest,
    scratch: Integers,
    by_weight: bool,
) -> tuple[int, int]:
    """The point to give and the point to take. Either may be nobody, and both are if nothing gains."""
    our_total, their_total, our_size, their_size = (
        totals[pair[0]],
        totals[pair[1]],
        sizes[pair[0]],
        sizes[pair[1]],
    )
    numbers, weights = points.numbers, points.weights
    leaves, is_set, unit_costs = points.leaves, points.is_set, points.unit_costs
    # A class's squared deviations are its squares, which no exchange changes, less total² / size.
    explained = 0.0
    for column in range(len(our_total)):
        explained += our_total[column] ** 2 / our_size + their_total[column] ** 2 / their_size
    spans = our_size * _spans(ours, _NOBODY, _NOBODY, leaves, is_set, unit_costs, marks)
    spans += their_size * _spans(theirs, _NOBODY, _NOBODY, leaves, is_set, unit_costs, marks)
    best, best_gain = (_NOBODY, _NOBODY), _LEAST_GAIN
    offers = _offered(theirs, their_total, their_size, our_total, our_size, numbers)
    for given in _offered(ours, our_total, our_size, their_total, their_size, numbers):
        for taken in offers:
            out, back = 0 if given == _NOBODY else weights[given], 0 if taken == _NOBODY else weights[taken]
            size, other_size = our_size - out + back, their_size + out - back
            if given == taken or size < k or other_size < k:
                continue
            squares = other_squares = 0.0
            for column in range(len(our_total)):
                moved = back * numbers[taken, column] - out * numbers[given, column]
                squares += (our_total[column] + moved) ** 2
                other_squares += (their_total[column] - moved) ** 2
            gain = squares / size + other_squares / other_size - explained + spans
            if gain > best_gain:
                gain -= size * _spans(ours, given, taken, leaves, is_set, unit_costs, marks)
            if gain > best_gain:
                gain -= other_size * _spans(theirs, taken, given, leaves, is_set, unit_costs, marks)
            if gain > best_gain and (
                by_weight
                or (
                    mondrian.passes(_rows(ours, given, taken, points), space, k, test, scratch)
                    and mondrian.passes(_rows(theirs, taken, given, points), space, k, test, scratch)
                )
            ):
                best, best_gain = (given, taken), gain
    return best


@compiled
def _offered(
    members: Integers, total: Floats, size: int, other_total: Floats, other_size: int, numbers: Floats
) -> Integers:
    """Nobody, and the members that lean most towards the other class."""
    offers, leanings = np.full(min(len(members), _OFFERED) + 1, _NOBODY), np.full(_OFFERED + 1, -np.inf)
    for position, point in enumerate(members):
        if len(members) <= _OFFERED:
            offers[position] = point
            continue
        leaning = 0.0
        for column in range(len(total)):
            leaning += numbers[point, column] * (other_total[column] / other_size - total[column] / size)
        place = _OFFERED
        while place and leaning > leanings[place - 1]:
            offers[place], leanings[place], place = offers[place - 1], leanings[place - 1], place - 1
        offers[place], leanings[place] = point, leaning
    offers[-1] = _NOBODY
    return offers


@compiled
def _spans(
    members: Integers,
    without: int,
    added: int,
    leaves: Codes,
    is_set: Flags,
    unit_costs: Floats,
    marks: Flags,
) -> float:
    """What one row of the class costs in the columns that are not averaged. `marks` is left all False."""
    cost = 0.0
    for column in range(len(is_set)):
        distinct, low, high = 0, len(marks), 0
        for position in range(len(members) + 1):
            point = members[position] if position < len(members) else added
            if point != without and point != _NOBODY:
                leaf = np.int64(leaves[point, column])
                distinct += not marks[leaf]
                marks[leaf], low, high = True, min(low, int(leaf)), max(high, int(leaf))
        marks[leaves[added, column]] = False
        for point in members:
            marks[leaves[point, column]] = False
        cost += unit_costs[column] * (distinct - 1 if is_set[column] else high - low)
    return cost


@compiled
def _rows(members: Integers, without: int, added: int, points: _Points) -> Codes:
    """The rows of the class after an exchange, in ascending order and so by person."""
    held = [point for point in members if point != without]
    if added != _NOBODY:
        held.append(added)
    rows = [points.rows[at] for point in held for at in range(points.starts[point], points.starts[point + 1])]
    return np.array(rows, np.uint32)[np.argsort(np.array(rows, np.int64))]
