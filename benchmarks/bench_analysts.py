"""Functions as an analyst writes them: the error of each private version over the best known.

Run `python -m benchmarks.bench_analysts [NAME ...]`. Errors are root mean squares at ε = 1 against the plain
function, on made-up data, under substitution. A choice's error is how far it falls short of the best score.
"""

import math
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from leakspan.core.randomness import Rehearsal
from leakspan.synthesis import drawing_from, synthesise

FILE = Path(__file__).with_name("analysts_functions.txt")
PLAIN = runpy.run_path(str(FILE))
RUNS, REFERENCE_RUNS, GOAL = 300, 4_000, 1.5

N, TOP, LAPLACE = 1_000, 200_000, math.sqrt(2)
_random = np.random.default_rng(0)
AGES = _random.uniform(18, 90, N).round(2).tolist()
INCOMES = _random.uniform(0, TOP, N).round().tolist()
REGIONS = ["north", "south", "east", "west"]
HOMES = _random.choice(REGIONS, N).tolist()
FLAGS = (_random.random(N) < 0.4).tolist()
SIGNED = _random.uniform(-1, 1, N).tolist()
VOTES = _random.poisson(100, 50).tolist()
CASES = np.arange(365).tolist()
PRICES, CENTRES = list(range(20, 90, 5)), [30, 54, 78]


def flat(answer):
    if hasattr(answer, "items"):
        return np.array([value for _, value in sorted(answer.items())], float)
    return np.array(answer, float).ravel()


@dataclass(frozen=True)
class Case:
    """`best` is the best known error, or a function that makes one answer of the best known mechanism."""

    arguments: tuple
    private: str
    best: float | Callable
    options: dict = field(default_factory=dict)
    differ: str = "record"
    measured: Callable = flat


def gumbel_top(scores, scale, count=1):
    return np.argsort(-(np.array(scores) + _random.gumbel(0, scale, len(scores))))[:count]


def exponential_median():
    edges = np.array([18, *sorted(AGES), 90])
    with np.errstate(divide="ignore"):
        (gap,) = gumbel_top(np.log(np.diff(edges)) - abs(np.arange(N + 1) - N / 2) / 2, 1)
    return _random.uniform(edges[gap], edges[gap + 1])


def sparse_vector(values, limit, count=1):
    """With the split of least variance (Lyu, Su and Li 2017), and free gaps (Ding et al. 2019)."""
    whole = 1 + (2 * count) ** (2 / 3)
    gaps = (
        values
        + _random.laplace(0, (2 * count) ** (1 / 3) * whole, len(values))
        - _random.laplace(limit, whole)
    )
    return [(day, gaps[day]) for day in np.flatnonzero(gaps > 0)[:count]]


def noisy_max_with_gap():
    noisy = VOTES + _random.laplace(0, 2, len(VOTES))
    return noisy.argmax(), noisy.max() - np.sort(noisy)[-2]


def two_part_mean(width, people, share=0.5):
    """Noise on the weights of the two bounds (Kulesza, Suresh and Wang 2024), for a person in any group."""
    return 2 * LAPLACE * width * math.hypot(share, 1 - share) / people


def tree_totals(days):
    """Running totals from a tree of the best depth."""
    return min(depth * LAPLACE * math.sqrt(depth * (days ** (1 / depth) - 1) / 2) for depth in range(1, 10))


def revenue(price):
    return price * sum(bid >= price for bid in AGES)


def shortfall(picked):
    return np.array([sum(VOTES[place] for place in np.ravel(picked))])


def bounded(**bounds):
    return {"bounds": bounds}


WEEKS = np.convolve(CASES, np.ones(7) / 7, "valid")
CASE_BY_NAME = {
    "hist_records": Case(([{"region": home} for home in HOMES], REGIONS), "people", 2 * LAPLACE),
    "hist_counter": Case((HOMES,), "diagnoses", 2 * LAPLACE, {"keys": {"diagnoses": REGIONS}}),
    "hist_numpy": Case((AGES, [18, 30, 45, 60, 90]), "ages", 2 * LAPLACE),
    "count_category": Case((["diabetes" if flag else "none" for flag in FLAGS],), "diagnoses", LAPLACE),
    "share_over": Case((AGES,), "ages", LAPLACE / N),
    "clipped_mean": Case((INCOMES, 0, TOP), "incomes", LAPLACE * TOP / N),
    "numpy_mean": Case((INCOMES,), "incomes", LAPLACE * TOP / N),
    "frame_mean": Case(
        (pd.DataFrame({"region": HOMES, "income": INCOMES}),),
        "df",
        two_part_mean(TOP, N / 4),
        {"keys": {"region": REGIONS}, **bounded(income=(0, TOP))},
    ),
    "variance": Case((AGES,), "xs", LAPLACE * 72**2 / N, bounded(xs=(18, 90))),
    "top_k": Case((VOTES, 3), "counts", lambda: gumbel_top(VOTES, 6, 3), differ="all", measured=shortfall),
    "median": Case((AGES,), "xs", exponential_median, bounded(xs=(18, 90))),
    "median_bisect": Case((AGES, 18, 90), "xs", exponential_median, bounded(xs=(18, 90))),
    "best_product": Case(
        (dict(enumerate(VOTES)),), "sales", lambda: gumbel_top(VOTES, 2), differ="all", measured=shortfall
    ),
    "best_index": Case((VOTES,), "votes", lambda: gumbel_top(VOTES, 2), differ="all", measured=shortfall),
    "first_day_over": Case((CASES, 200), "cases", lambda: sparse_vector(CASES, 200)[0][0], differ="all"),
    "first_week_over": Case((CASES, 200), "cases", lambda: sparse_vector(WEEKS, 200)[0][0] + 7, differ="all"),
    "running_totals": Case((CASES,), "daily", tree_totals(len(CASES)), differ="one"),
    "cusum": Case(
        (CASES, 100, 5, 48),
        "cases",
        lambda: PLAIN["cusum"](CASES + _random.laplace(0, 1, 365), 100, 5, 48),
        differ="one",
    ),
    "winner_and_margin": Case(
        (VOTES,),
        "votes",
        noisy_max_with_gap,
        differ="all",
        measured=lambda pair: np.array([VOTES[pair[0]], pair[1]]),
    ),
    "excess_days": Case((CASES, 200, 3), "cases", lambda: sparse_vector(CASES, 200, 3), differ="all"),
    "kmeans_step": Case((AGES, CENTRES), "points", two_part_mean(72, N / 3), bounded(points=(18, 90))),
    "helper_mean": Case((INCOMES, TOP // 2), "spend", LAPLACE * TOP / 2 / N, bounded(spend=(0, TOP))),
    "survey_answers": Case((FLAGS,), "answers", math.sqrt(1 / (1 + math.e))),
    "best_price": Case(
        (AGES, PRICES),
        "bids",
        lambda: PRICES[gumbel_top(REVENUES, 2 * max(PRICES))[0]],
        measured=lambda price: np.array([REVENUES[PRICES.index(price)]]),
    ),
    "logistic_gradient": Case(
        (SIGNED, list(map(int, FLAGS)), 0.5), "xs,ys", 2 * LAPLACE / N, bounded(xs=(-1, 1), ys=(0, 1))
    ),
    # 4.225 is the analytic Gaussian's σ for (1, 1e-6), by Balle and Wang (2018).
    "all_marginals": Case((VOTES,), "counts", 4.225 * math.sqrt(len(VOTES)), {"delta": 1e-6}, "all"),
    "income_of_patients": Case(
        (INCOMES, FLAGS),
        "incomes,is_patient",
        2 * LAPLACE,
        bounded(incomes=(0, TOP)),
        measured=lambda pair: flat(pair) / [TOP, 1],
    ),
}
REVENUES = list(map(revenue, PRICES))


def synthesised(name, adjacency="substitute"):
    case = CASE_BY_NAME[name]
    options = case.options | ({"adjacency": adjacency} if case.differ == "record" else {})
    return synthesise(f"{FILE}:{name}", private=case.private, differ=case.differ, **options)


def error_ratio(name, result, runs=RUNS):
    case = CASE_BY_NAME[name]
    truth, spent = case.measured(PLAIN[name](*case.arguments)), {"delta": 1e-6} if result.gaussian else {}

    def error(mechanism, count):
        answers = (mechanism() for _ in range(count))
        # A search that finds nothing is wrong by the whole of the true answer.
        return math.sqrt(
            np.mean([((0 if each is None else case.measured(each)) - truth) ** 2 for each in answers])
        )

    with drawing_from(Rehearsal(1)):
        ours = error(lambda: result.function(*case.arguments, epsilon=1, **spent), runs)
    return ours / (error(case.best, REFERENCE_RUNS) if callable(case.best) else case.best)


def main(names):
    ratios, seconds = [], []
    for name in names:
        started = time.process_time()
        result = synthesised(name)
        error = result.expected_error
        seconds.append(time.process_time() - started)
        ratios.append(error_ratio(name, result) if result.certificate else math.inf)
        signs = (
            result.grows_with_length,
            result.grows_with,
            result.piles_up,
            result.abandoned,
            error and error.is_large,
        )
        remark = result.reason or "warned" * any(signs)
        print(f"{name:20} {ratios[-1]:6.2f} times the best known {seconds[-1]:5.1f} s {remark}")
    print(
        f"{sum(ratio <= GOAL for ratio in ratios)} of {len(ratios)} within {GOAL}; "
        f"median {statistics.median(seconds):.1f} s"
    )


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASE_BY_NAME))
