"""What microaggregation is held to: MDAV, and the optimum on one column. Each gives its squared error."""

import numpy as np

from leakspan.anonymise import anonymise


def standardised(frame):
    numbers = frame.to_numpy().astype(float)
    return (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)


def squared_error(rows):
    return ((rows - rows.mean(axis=0)) ** 2).sum()


def mdav(frame, k):
    """Group the row farthest from the centre with its nearest, then the row farthest from that one."""
    left, error = standardised(frame), 0.0
    while len(left) >= 2 * k:
        distances = ((left - left.mean(axis=0)) ** 2).sum(axis=1)
        for _ in range(2 if len(left) >= 3 * k else 1):
            distances = ((left - left[distances.argmax()]) ** 2).sum(axis=1)
            nearest = np.argpartition(distances, k - 1)[:k]
            error += squared_error(left[nearest])
            left, distances = np.delete(left, nearest, axis=0), np.delete(distances, nearest)
    return error + squared_error(left)


def optimum(frame, k):
    """The best runs of k to 2k - 1 sorted values. Unlike a release, it may part equal values."""
    values = np.sort(standardised(frame)[:, 0])
    totals, squares = (np.append(0, np.cumsum(values**power)).tolist() for power in (1, 2))
    least = [0.0] + [np.inf] * len(values)
    for stop in range(k, len(values) + 1):
        least[stop] = min(
            least[at] + squares[stop] - squares[at] - (totals[stop] - totals[at]) ** 2 / (stop - at)
            for at in range(max(stop - 2 * k + 1, 0), stop - k + 1)
        )
    return least[-1]


def released_error(frame, k):
    request = {"qi": frame.columns, "keep": "row", "method": "local", "labels": "means", "no_person": True}
    means = anonymise(frame.with_row_index("row"), k=k, **request).table.sort("row").drop("row").to_numpy()
    numbers = frame.to_numpy().astype(float)
    return (((means - numbers) / numbers.std(axis=0)) ** 2).sum()
