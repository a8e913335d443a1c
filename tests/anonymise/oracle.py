"""The definitions, written as plainly as possible, in exact arithmetic where there is one."""

import itertools
import math
from collections import Counter, defaultdict
from fractions import Fraction

import polars as pl
from hypothesis import strategies as st

SECRET_TREE = [["a", "ab", "*"], ["b", "ab", "*"], ["c", "cd", "*"], ["d", "cd", "*"]]


def classes_of(rows, key):
    classes = defaultdict(list)
    for row in rows:
        classes[key(row)].append(row)
    return list(classes.values())


def people(rows):
    return len({row["person"] for row in rows})


def value_counts(rows, name):
    return Counter(value for _, value in {(row["person"], row[name]) for row in rows} if value is not None)


def prevalence(rows, name):
    """Of the people with a known value, the share who hold each one."""
    known = people([row for row in rows if row[name] is not None])
    return {value: Fraction(count, known) for value, count in value_counts(rows, name).items()}


def most_uneven(rows, name):
    holdings = [value for value, count in value_counts(rows, name).most_common() for _ in range(count)]
    return Counter(holdings[: people([row for row in rows if row[name] is not None])])


def closeness(group, everyone, name, kind):
    own, overall = prevalence(group, name), prevalence(everyone, name)
    excesses = [own[value] - overall[value] for value in own if sum(own.values()) > 1]
    return max([distance(value_counts(group, name), value_counts(everyone, name), kind), *excesses])


def shares(counts, labels=None):
    merged = Counter()
    for value, count in counts.items():
        merged[value if labels is None else labels[value]] += Fraction(count, counts.total())
    return merged


def distance(own, overall, kind):
    if not own:
        return 0
    if kind == "ordered":
        p, whole = shares(own), shares(overall)
        gaps = itertools.accumulate(p[value] - whole[value] for value in sorted(overall))
        return sum(map(abs, gaps)) / max(len(overall) - 1, 1)
    levels = [None, {line[0]: line[1] for line in SECRET_TREE}] if kind == "hierarchical" else [None]
    pairs = [(shares(own, labels), shares(overall, labels)) for labels in levels]
    return sum(abs(p[value] - whole[value]) for p, whole in pairs for value in whole) / 2 / len(levels)


def entropy_l(own):
    return math.exp(-sum(p * math.log(p) for p in shares(own).values())) if own else 0


def passes(group, everyone, request):
    if people(group) < request["k"]:
        return False
    for name in request["sensitive"]:
        own, least = most_uneven(group, name), request.get("l")
        counts = sorted(own.values(), reverse=True)
        match request.get("l_kind"):
            case "distinct" if len(own) < least:
                return False
            case "entropy" if entropy_l(own) < least - 1e-9:
                return False
            case "recursive" if not own or counts[0] >= request["c"] * sum(counts[least - 1 :]):
                return False
        if "t" in request:
            gap = closeness(group, everyone, name, request["t_distance"])
            if gap > Fraction(str(request["t"])):
                return False
    return True


def exhaustive_optimum(rows, request):
    """(score, sum of levels, levels, suppressed rows) of the best node, or None."""
    trees = {name: request["hierarchies"][name] for name in request["qi"]}
    found = []
    for levels in itertools.product(*(range(len(tree[0])) for tree in trees.values())):
        labels = {
            name: {line[0]: line[level] for line in tree}
            for (name, tree), level in zip(trees.items(), levels, strict=True)
        }
        groups = classes_of(rows, lambda row, labels=labels: tuple(labels[name][row[name]] for name in trees))
        kept = [group for group in groups if passes(group, rows, request)]
        lost = len(rows) - sum(map(len, kept))
        if lost <= Fraction(str(request["suppress"])) * len(rows):
            found.append(
                (_score(kept, lost, len(rows), labels, request["metric"]), sum(levels), levels, lost)
            )
    return min(found, default=None)


def _score(kept, lost, count, labels, metric):
    if metric == "discernibility":
        return sum(len(group) ** 2 for group in kept) + count * lost
    product = Fraction(1)
    for name, label_of in labels.items():
        sizes = Counter(label_of.values())
        others = sum(sizes[label_of[row[name]]] - 1 for group in kept for row in group)
        product *= 1 + (Fraction(others, max(len(label_of) - 1, 1)) + lost) / count
    return product


@st.composite
def trees(draw):
    """Up to 6 leaves under random merges; not always with a single root."""
    columns = [[f"v{leaf}" for leaf in range(draw(st.integers(1, 6)))]]
    for level in range(draw(st.integers(0, 2))):
        parents = {label: f"g{level}{draw(st.integers(0, 2))}" for label in sorted(set(columns[-1]))}
        columns.append([parents[label] for label in columns[-1]])
    if draw(st.integers(0, 5)):
        columns.append(["*"] * len(columns[0]))
    return [list(line) for line in zip(*columns, strict=True)]


@st.composite
def cases(draw):
    """Rows as dictionaries, their frame, and the arguments of `anonymise`."""
    hierarchies = {f"q{column}": draw(trees()) for column in range(draw(st.integers(1, 3)))}
    sensitive = ["s", "z"][: draw(st.integers(1, 2))]
    random, size, repeats = (
        draw(st.randoms(use_true_random=True)),
        draw(st.integers(1, 60)),
        draw(st.sampled_from([0, 0, 1, 3])),
    )
    rows = [
        {
            **{name: random.choice(tree)[0] for name, tree in hierarchies.items()},
            **{name: random.choice([*"aaabbcd", None]) for name in sensitive},
            "person": random.randrange(size) // repeats if repeats else row,
        }
        for row in range(size)
    ]
    request = {
        "k": draw(st.integers(1, 4)),
        "qi": list(hierarchies),
        "sensitive": sensitive,
        "person": "person",
        "hierarchies": hierarchies | dict.fromkeys(sensitive, SECRET_TREE),
        "suppress": draw(st.sampled_from([0, 0.1, 0.3, 0.6])),
        "metric": draw(st.sampled_from(["loss", "discernibility"])),
    }
    request |= draw(
        st.sampled_from(
            [
                {},
                {},
                {"l_kind": "distinct", "l": 2},
                {"l_kind": "distinct", "l": 3},
                {"l_kind": "entropy", "l": 2},
                {"l_kind": "entropy", "l": 2.5},
                {"l_kind": "recursive", "l": 2, "c": 1.5},
            ]
        )
    )
    if draw(st.booleans()):
        request["t"] = draw(st.sampled_from([0.1, 0.25, 0.4]))
        request["t_distance"] = draw(st.sampled_from(["equal", "ordered", "hierarchical"]))
    types = dict.fromkeys(rows[0], pl.String) | {"person": pl.Int64}
    return rows, pl.DataFrame(rows, schema=types), request
