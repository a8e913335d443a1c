"""Loops that test sums get noise that does not grow with their number, and still compute what Python does."""

import math
import random

import pytest

from leakspan.audit import probe
from leakspan.core.functions import load_function
from leakspan.core.randomness import Rehearsal
from leakspan.synthesis import drawing_from, synthesise

HEAD = "import math\nimport numpy as np\nDAYS = 7\n"
OF_RECORDS = {
    "a clamped sum over a constant": """
    for limit in limits:
        total = sum(min(x, 20) for x in xs if x > limit)
        if total / DAYS < few * 5:
            return f"under at {limit}"
    return "never"
    """,
    "the first k, and another answer": """
    found = []
    for i, limit in enumerate(limits):
        n = len([x for x in xs if limit <= x < limit + 10])
        if n > few + i % 2:
            found.append(limit)
            if len(found) == 3:
                break
    return {"busy": found, "n": len(xs)}
    """,
    "argmax over pairs": """
    best, most = None, -1
    for lo, hi in zip(limits, limits[1:]):
        n = sum(lo <= x * x / 99 < hi for x in xs)
        if n > most:
            best, most = (lo, hi), n
    return best
    """,
    "argmax with a public factor": """
    best, most = None, 0
    for price in limits:
        revenue = price * sum(1 for x in xs if x >= price)
        if revenue > most:
            best = price
            most = revenue
    return best
    """,
    "a share, by next": """
    return next((c for c in limits if sum(x > c for x in xs) / len(xs) < few / 101), None)
    """,
    "a slice of a comprehension": """
    return [c for c in limits if sum(x < c for x in xs) > 5 * few][:2]
    """,
    "all": """
    return all(sum(c <= x < c + 10 for x in xs) > few for c in limits)
    """,
    "a break, an else and a noisy limit": """
    for c in limits:
        if sum(x > c for x in xs) < len(xs) / 10 + few:
            break
    else:
        return None
    return c + 1
    """,
}
OF_FIGURES = {
    "a moving sum": """
    for day in range(30, len(q) + 1):
        if sum(q[day - 30:day]) > 30 * limit:
            return day
    """,
    "a moving mean, with short windows first": """
    for day in range(1, len(q)):
        week = q[max(day - DAYS, 0):day]
        if sum(week) / len(week) >= limit:
            return day
    return -1
    """,
    "a quotient in a test": """
    for day, total in enumerate(q):
        average = total / DAYS
        if limit / 7 < average:
            return day
    """,
}
LEADS = [
    "ranked = sorted(q.values(), reverse=True)\n    return max(q, key=q.get), ranked[0] - ranked[1]",
    "first, second = sorted(q, key=q.get, reverse=True)[:2]\n    return {first: q[first] - q[second]}",
]
NOT_LEADS = [
    "ranked = sorted(q.values())\n    return ranked[-1], ranked[-1] - ranked[-2]",
    "first, second = sorted(q, key=q.get, reverse=True)[:2]\n    return second, q[first] - q[second]",
]


def noiseless(function, *arguments):
    with drawing_from(Rehearsal(0)):
        return function(*arguments, epsilon=10**7)


def largest_scale(function, *arguments):
    scales = []
    with drawing_from(lambda scale: scales.append(scale) or 0):
        function(*arguments, epsilon=1)
    return max(scales)


def of_records(reference, adjacency="add-remove"):
    return synthesise(reference, private="xs", differ="record", adjacency=adjacency, bounds={"xs": (0, 99)})


@pytest.mark.slow
@pytest.mark.parametrize("shape", OF_RECORDS)
def test_the_prover_decides_on_the_sums_of_records(shape, written):
    reference = written(f"{HEAD}def f(xs, limits, few):{OF_RECORDS[shape]}")
    result, limits = of_records(reference), list(range(0, 100, 10))
    assert ("proved" in [step.mechanism for step in result.steps], result.grows_with) == (True, ())
    for seed, few in enumerate([-99.5, 0.25, 22.25, 33.25, 999.5]):
        xs = random.Random(seed).choices(range(100), k=300)
        assert noiseless(result.function, xs, limits, few) == load_function(reference)(xs, limits, few)


@pytest.mark.slow
def test_a_decision_on_clamped_sums_keeps_its_claim(written):
    text = "def f(xs):\n    return any(sum(x for x in xs if x > c) > 50 for c in range(4))\n"
    function = of_records(written(text), "substitute").function
    # A private function passes its claim on at most 1 % of seeds.
    found = probe(function, epsilon=3, pairs=[([0], [500])], calls=6_000, seed=1)
    assert 0.3 < found.strict_bound <= 3


@pytest.mark.slow
@pytest.mark.parametrize("shape", OF_FIGURES)
def test_a_test_on_a_window_or_a_quotient_gets_sparse_vector(shape, written):
    reference = written(f"{HEAD}def f(q, limit):{OF_FIGURES[shape]}")
    result, days = synthesise(reference, private="q", differ="all"), list(range(100))
    assert largest_scale(result.function, days, 999) == largest_scale(result.function, days * 3, 999)
    for limit in (-1, 1.1, 50.25, 999):
        assert noiseless(result.function, days, limit) == load_function(reference)(days, limit)


def test_a_loop_over_keys_asks_for_one_histogram(written):
    text = "def f(xs, keys):\n    return next((key for key in keys if sum(x == key for x in xs) > 2), None)\n"
    result = of_records(written(text))
    assert largest_scale(result.function, [], list(range(50))) == 1
    assert noiseless(result.function, [1, 7, 7, 7], list(range(50))) == 7


@pytest.mark.parametrize("body", LEADS)
def test_a_winner_and_its_margin_take_one_noisy_max(body, written):
    reference, votes = written(f"def f(q):\n    {body}\n"), {"a": 5, "b": 90, "c": 70}
    result = synthesise(reference, private="q", differ="all")
    assert noiseless(result.function, votes) == load_function(reference)(votes)


@pytest.mark.parametrize("body", NOT_LEADS)
def test_a_function_that_shows_more_than_the_lead_is_not_given_it(body, written):
    reference, votes = written(f"def f(q):\n    {body}\n"), {"a": 5, "b": 90, "c": 70}
    function = synthesise(reference, private="q", differ="all", delta=1e-6).function
    with drawing_from(lambda scale: 0):
        assert function(votes, epsilon=1, delta=0) == load_function(reference)(votes)


@pytest.mark.parametrize(("body", "answer"), [("q[0] / q[1]", 6), ("math.sqrt(q[1] - q[0])", 0)])
def test_noise_that_makes_a_divisor_zero_or_a_root_negative_raises_nothing(body, answer, written):
    function = synthesise(
        written(f"{HEAD}def f(q):\n    return {body}\n"), private="q", differ="all"
    ).function
    with drawing_from(lambda scale: 0):
        assert math.isclose(function([6, 0], epsilon=1), answer)
