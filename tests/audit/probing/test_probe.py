"""Each probe is seeded. At the default confidence, at most 1 seed in 100 would refute a private function."""

import dataclasses
import itertools
import math
import random
import signal
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from leakspan import InputError, laplace
from leakspan.audit.probing import simulation
from leakspan.audit.probing.attack import probe, witness_bound
from tests.marks import slow_but
from tests.mechanisms.laws import fits

MECHANISMS = Path(__file__).parents[3] / "examples" / "mechanisms"
SPARSE = {"T": 0, "N": 1}
# imprecise_svt, bad_gap_svt and bad_adaptive_svt leak too little, or too seldom, for so few calls.
BROKEN = {
    "bad_svt1": ("all", {"T": 0}, 10_000),
    "bad_svt2": ("all", {"T": 0}, 80_000),
    "bad_svt3": ("all", SPARSE, 150_000),
    "bad_noisy_max": ("all", {}, 20_000),
    "bad_partial_sum": ("one", {}, 10_000),
    "bad_smart_sum": ("one", {"M": 2}, 10_000),
    "underpaid_smart_sum": ("one", {"M": 2}, 20_000),
    "hoisted_noise": ("all", SPARSE, 20_000),
    "raw_best": ("all", {}, 30_000),
    "filtered_release": ("one", {}, 10_000),
}


def quick(function, **options):
    defaults = {"epsilon": 1, "differ": "one", "calls": 6_000, "seconds": 1000, "seed": 1}
    return probe(function, **{**defaults, **options})


@pytest.mark.parametrize("name", slow_but(BROKEN, *(name for name in BROKEN if BROKEN[name][2] < 50_000)))
def test_broken_mechanisms_are_refuted(name):
    differ, arguments, calls = BROKEN[name]
    assert quick(f"{MECHANISMS / name}.py:{name}", differ=differ, arguments=arguments, calls=calls).refuted


def test_a_correct_mechanism_survives_with_a_floor_above_zero():
    reference = f"{MECHANISMS}/sparse_vector.py:sparse_vector"
    assert 0.3 < quick(reference, differ="all", arguments=SPARSE, calls=60_000).strict_bound < 1


def noisy_sum(q, epsilon):
    return sum(q) + laplace(1 / epsilon)


def test_the_floor_is_tight_enough_to_reject_a_scale_a_fifth_off():
    assert 0.9 < quick(noisy_sum, calls=60_000).strict_bound <= 1
    assert quick(noisy_sum, calls=60_000, arguments={"epsilon": 1.2}).refuted


def test_searching_causes_no_false_alarms():
    """Many events tie at the claim here. At this confidence 30 of the 60 probes may refute it."""

    def noisy_copy(q):
        return [value + laplace(1) for value in q]

    options = {"differ": None, "pairs": [([0] * 4, [1, 0, 0, 0])], "calls": 600, "confidence": 0.5}
    alarms = sum(quick(noisy_copy, seed=seed, **options).refuted for seed in range(60))
    assert alarms <= 30


def test_no_run_of_the_search_counts_in_the_final_test():
    searching = 6_000 - 2 * quick(noisy_sum).witness.trials - 1
    calls = itertools.count()
    result = quick(lambda q: sum(q) if next(calls) < searching else 0)
    assert result.witness.event
    assert result.strict_bound == 0


def test_the_bound_has_its_stated_coverage():
    trials, rate, confidence = 300, 0.1, 0.9
    often, seldom = np.arange(50, 115), np.arange(5, 60)
    wrong = sum(
        stats.binom.pmf(a, trials, math.e * rate) * stats.binom.pmf(b, trials, rate)
        for a, b in itertools.product(often, seldom)
        if witness_bound(a, b, trials, 0, confidence) > 1
    )
    assert 0.002 < wrong < 1 - confidence


@dataclasses.dataclass
class Answer:
    value: int


def raising(bit):
    if bit:
        raise ValueError("too large")
    return 0


def failing_midway(bit):
    yield 1
    yield raising(bit)


def holding_itself(bit):
    cycle = [bit]
    cycle.append(cycle)
    return cycle


WRAPPINGS = {
    "boolean": bool,
    "text": lambda bit: "high" if bit else "low",
    "length": lambda bit: [None] * bit,
    "type alone": lambda bit: False if bit else 0,
    "int or float": lambda bit: 1 if bit else 1.0,
    "nan": lambda bit: math.nan if bit else math.inf,
    "huge": lambda bit: 10**400 if bit else Fraction(1, 3),
    "array": lambda bit: np.array([[0.5, bit]]),
    "mapping": lambda bit: {"count": (np.int8(bit),)},
    "set": lambda bit: {"a", "b" * bit},
    "record": Answer,
    "endless generator": itertools.repeat,
    "cycle": holding_itself,
    "exception": raising,
    "exception in a generator": failing_midway,
}


@pytest.mark.parametrize("kind", WRAPPINGS)
def test_every_kind_of_output_is_read(kind):
    def randomised_response(bit):
        return WRAPPINGS[kind](bit if random.random() < 0.8 else 1 - bit)

    result = quick(randomised_response, differ=None, pairs=[(0, 1)], calls=3_000)
    assert 1 < result.strict_bound <= math.log(4)
    assert bool(result.raised) == ("exception" in kind)


def test_an_output_that_ignores_the_input_gives_no_floor():
    kept = []
    assert quick(lambda q: kept.append(object()) or kept[-1]).strict_bound == 0


LEAKS = {
    "parity": lambda q: q[0] + 2 * laplace(10**6),
    "shared noise": lambda q: [q[0] + (noise := random.gauss(0, 1000)), noise],
    "a literal far away": lambda q: sum(q) + laplace(1) + (q[0] > 5000) * 50,
    "a length in the code": lambda q: sum(q) + laplace(1) * (len(q) < 30),
    "large values": lambda q: q[0] ** 2 + laplace(30),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_hidden_leaks_are_found(leak):
    assert quick(LEAKS[leak], calls=15_000).refuted


def test_inputs_gather_round_a_threshold():
    def above(q, threshold):
        return sum(value > threshold + 0.5 for value in q) >= 3

    assert quick(above, differ="all", arguments={"threshold": 700}).refuted


def test_textbook_float_noise_falls_only_to_the_attack_on_its_bits():
    def textbook(x, epsilon):
        return x + np.random.laplace(scale=1 / epsilon)

    assert 0.7 < quick(textbook, calls=20_000).strict_bound <= 1
    assert quick(textbook, calls=20_000, float_bits=True).strict_bound > 3


def test_delta_excuses_a_rare_leak():
    def seldom_raw(q):
        return str(q) if random.random() < 0.05 else None

    assert quick(seldom_raw, length=1).refuted
    assert quick(seldom_raw, length=1, delta=0.05).strict_bound == 0


def test_another_librarys_mechanism(monkeypatch):
    from opendp import domains, measurements, metrics, mod

    monkeypatch.setattr(mod, "GLOBAL_FEATURES", {"contrib"})
    mechanism = measurements.make_laplace(domains.atom_domain(T=int), metrics.absolute_distance(T=int), 0.5)
    # OpenDP takes no seed; this confidence makes a false alarm a one-in-a-billion event.
    assert 0.8 < quick(mechanism, bounds=(0, 1), confidence=1 - 1e-9).strict_bound <= 2


def test_the_form_of_the_input_is_found():
    def of_array(q):
        return q.sum() + laplace(1)

    def of_floats(q):
        return q[0].is_integer() and float.hex(q[0])

    def of_number(x: float):
        return x + np.float64(laplace(1))

    assert isinstance(quick(of_array, calls=500).witness.rarer, np.ndarray)
    assert isinstance(quick(of_floats, calls=500).witness.rarer[0], float)
    assert isinstance(quick(of_number, calls=500).witness.rarer, int)
    assert quick(lambda size, q: q[:size], private="q", arguments={"size": 1}).refuted
    assert quick(max).refuted


def test_a_function_may_change_its_input_and_print(capsys):
    def destructive(q):
        print("noise")
        return q.pop() + laplace(1)

    result = quick(destructive)
    assert (result.refuted, result.raised, capsys.readouterr().out) == (False, 0, "")


def test_a_seed_repeats_and_leaves_every_generator_as_it_was():
    def mixed(q):
        return q[0] + laplace(1) + random.random() + np.random.random()

    before = random.getstate(), np.random.get_state()[1].tolist()
    assert quick(mixed, length=1) == quick(mixed, length=1) != quick(mixed, length=1, seed=2)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    after = [(quick(mixed, calls=100), laplace(10**9))[1] for _ in range(2)]
    assert after[0] != after[1]


@pytest.mark.parametrize("scale", [Fraction(2, 3), Fraction(40)])
def test_the_quick_sampler_has_the_discrete_laplace_law(scale):

    draw, support = simulation.quick_laplace(1), np.arange(-2000, 2001)
    draws = [draw(scale) for _ in range(20_000)]
    fitted = [fits(draws, support, np.exp(-abs(support) / (factor * scale))) for factor in (0.8, 1.0, 1.2)]
    assert fitted == [False, True, False]
    assert {draw(Fraction(2**70)) % 2 for _ in range(50)} == {0, 1}


def test_booleans_are_weighed_like_numbers():
    def never_stops(q, epsilon):
        level = random.expovariate(epsilon / 2) - random.expovariate(epsilon / 2)
        return [x + random.expovariate(epsilon / 2) - random.expovariate(epsilon / 2) >= level for x in q]

    result = quick(never_stops, differ=None, pairs=[([0] * 16, [1, -1] * 8)], calls=10_000)
    assert result.refuted
    assert result.witness.event[0].feature.measure == "weighted_truths"


def test_only_the_default_calls_grow_as_the_claim_falls(monkeypatch):
    budgets = []

    def stop(calls, seconds):
        budgets.append((calls, seconds))
        raise KeyboardInterrupt

    monkeypatch.setattr("leakspan.audit.probing.attack.CallBudget", stop)
    for settings in ({"epsilon": 2}, {"epsilon": 0.5}, {"epsilon": 0}, {"epsilon": 0.1, "calls": 500_000}):
        with pytest.raises(KeyboardInterrupt):
            probe(sum, differ="one", **settings)
    assert budgets == [(500_000, 30), (1_000_000, 60), (5_000_000, 300), (500_000, 300)]


def test_pairs_that_were_moved_apart_are_never_the_ones_tested():
    result = quick(lambda q: sum(q) + laplace(10), epsilon=0.1, length=2, calls=30_000)
    assert 0 < result.strict_bound <= 0.1
    assert np.abs(np.subtract(result.witness.likelier, result.witness.rarer)).sum() == 1


def test_a_slow_function_gets_fewer_calls(monkeypatch):
    clock = itertools.count()
    now = [0]
    monkeypatch.setattr(simulation.time, "monotonic", lambda: now[0] / 100)

    def slow(q):
        now[0] = next(clock)
        return q

    result = quick(slow, calls=10**6, seconds=30)
    assert (result.cut_short, result.refuted) == (True, True)
    assert 2_900 < result.calls <= 3_010


def test_a_function_that_never_returns_is_stopped(monkeypatch):
    monkeypatch.setattr(simulation, "_GRACE_SECONDS", 0)
    handler = signal.getsignal(signal.SIGALRM)
    with pytest.raises(InputError, match="never returns"):
        quick(lambda q: time.sleep(600), seconds=0.05)
    assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)[0]) == (handler, 0)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda q: 1 / 0, {}, "every input.*ZeroDivisionError"),
        (lambda q, limit: q, {}, "missing a required argument: 'limit'"),
        (lambda q, limit: q, {"arguments": {"limt": 1}}, "Did you mean 'limit'"),
        (noisy_sum, {"private": "data"}, "no parameter 'data'"),
        (noisy_sum, {"arguments": {"q": [1]}}, "chooses the values"),
        (noisy_sum, {"differ": None}, "either differ or pairs"),
        (noisy_sum, {"differ": None, "pairs": [1]}, "at least one pair"),
        (noisy_sum, {"bounds": (1, math.inf)}, "two finite numbers"),
        (noisy_sum, {"length": 10**6}, "limit is 10,000"),
        (noisy_sum, {"bounds": (1e30, 2e30)}, "cannot hold neighbours"),
        (noisy_sum, {"epsilon": math.nan}, "epsilon"),
        (3, {}, "plain function"),
    ],
)
def test_bad_requests_name_their_cause(function, options, message):
    with pytest.raises(InputError, match=message):
        quick(function, **options)
