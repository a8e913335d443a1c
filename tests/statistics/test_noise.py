"""The noise that a query draws is the noise that it pays for."""

import contextlib
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from dp_accounting.pld import privacy_loss_distribution
from scipy import stats

from leakspan.core.errors import InputError, PrivacyError
from leakspan.core.guarantee import Adjacency
from leakspan.core.randomness import Randomness, Rehearsal
from leakspan.statistics import quantiles
from leakspan.statistics.aggregates import Aggregates, Histogram
from leakspan.statistics.measures import HEADCOUNT
from leakspan.statistics.noising import add_noise
from leakspan.statistics.pricing import Law
from tests.statistics.samples import BY_ROW, priced

BY_REGION = "SELECT region, COUNT(*) AS n FROM data GROUP BY 1"
BY_SHOP = "SELECT shop, COUNT(*) AS n FROM data GROUP BY 1"
EVERYTHING = "SELECT shop, COUNT(DISTINCT customer), AVG(amount), SUM(age), MEDIAN(age) FROM data GROUP BY 1"
FALSE_ALARM = 1e-6


def copies(count, totals=(), histograms=()):
    return Aggregates(
        [(float(copy),) for copy in range(count)],
        {measure: [parts] * count for measure, parts in dict(totals).items()},
        {measure: [histogram] * count for measure, histogram in dict(histograms).items()},
    )


def fits(draws, weight):
    """A chi-squared test, in ten bins, against the law on the integers with these weights."""
    support = np.arange(-2000, 2001)
    chances = weight(support) / weight(support).sum()
    bins = np.minimum((np.cumsum(chances) * 10).astype(int), 9)
    seen = np.bincount(bins[np.array(draws) + 2000], minlength=10)
    return stats.chisquare(seen, np.bincount(bins, chances) * len(draws)).pvalue > FALSE_ALARM


@pytest.mark.parametrize("source", [Rehearsal(0), Randomness()], ids=["rehearsal", "release"])
@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({"adjacency": "add-remove"}, lambda z, factor: np.exp(-abs(z) / (20 * factor))),
        ({"adjacency": "substitute"}, lambda z, factor: np.exp(-abs(z) / (40 * factor))),
        # σ = 5·√2/√(2ρ), where ρ = 0.007 converts to ε = 0.5 at δ = 1e-6.
        ({"noise": "gaussian", "delta": 1e-6}, lambda z, factor: np.exp(-((z / (61.35 * factor)) ** 2) / 2)),
    ],
    ids=["add-remove", "substitute", "gaussian"],
)
def test_the_scale_is_right_and_one_20_percent_off_is_rejected(options, weight, source):
    mechanism = priced(BY_REGION, epsilon=0.5, max_groups=2, max_rows=5, **options).mechanism.parts[0]
    (measure,) = mechanism.sources
    draws = [part for (part,) in add_noise(mechanism, copies(8000, {measure: (0,)}), source).parts[measure]]
    assert [fits(draws, lambda z, f=factor: weight(z, f)) for factor in (0.8, 1, 1.2)] == [False, True, False]


def test_a_quantile_follows_the_exponential_mechanism():
    """Off the median's point, every age scores −n/2 rows, at a weight of (ε/3)/(2·½) a row."""
    mechanism = priced("SELECT MEDIAN(age) FROM data", BY_ROW, epsilon=3).mechanism.parts[0]
    (measure,) = mechanism.sources
    ten_rows = Histogram(np.array([50]), np.array([10]))
    noisy = add_noise(mechanism, copies(800, histograms={measure: ten_rows}), Rehearsal(0))
    hits = sum(parts[0] == 50 for parts in noisy.parts[measure])
    chances = [1 / (1 + 81 * math.exp(-5 / factor)) for factor in (0.8, 1, 1.2)]
    assert [stats.binomtest(hits, 800, p).pvalue > FALSE_ALARM for p in chances] == [False, True, False]


def test_no_output_of_a_quantile_is_likelier_on_a_neighbour_than_it_pays_for(monkeypatch):
    """The three draws are replayed along every path, which gives each output's exact probability."""
    schema = {"columns": {"x": {"bounds": [0, 11], "step": 1}}}
    mechanism = priced("SELECT QUANTILE(x, 0.3) FROM data", schema, epsilon=6).mechanism.parts[0]
    ((measure, noise),) = mechanism.noises.items()

    def log_chances(rows):
        histogram, found = Histogram(*np.unique(rows, return_counts=True)), {}
        for value, *choices in itertools.product(range(12), repeat=3):
            path = Path(value, choices)
            for module in ("statistics", "mechanisms"):
                monkeypatch.setattr(f"leakspan.{module}.quantiles.exponential_choice", path.choose)
            with contextlib.suppress(IndexError):
                output = quantiles.draw_quantile(measure, histogram, noise, 0.05, path)
                found[output] = path.log_chance
        assert sum(map(math.exp, found.values())) == pytest.approx(1)
        return found

    rows = [1, 2, 2, 4, 4, 5, 6, 6, 7, 9, 9, 10] * 2
    before, after = log_chances(rows), log_chances([0, *rows])
    assert before.keys() == after.keys()
    assert 2.5 < max(abs(before[output] - after[output]) for output in before) <= 6


class Path:
    """Stands for the randomness of one quantile: it picks the point `value`, then the stretches `choices`."""

    def __init__(self, value, choices):
        self.offset, self.choices, self.log_chance = value, iter(choices), 0.0

    def choose(self, scores, weight, _, lengths=None):
        if lengths is None:
            choice = next(self.choices)
        else:
            choice = np.searchsorted(np.cumsum(lengths), self.offset, side="right")
            self.offset -= lengths[:choice].sum()
        logs = float(weight) * scores
        self.log_chance += logs[choice] - math.log(np.sum(np.exp(logs) * (1 if lengths is None else lengths)))
        return choice

    def below(self, _):
        return int(self.offset)


@pytest.mark.parametrize("adjacency", list(Adjacency))
@pytest.mark.parametrize("noise", ["laplace", "gaussian"])
def test_epsilon_is_the_cost_of_the_whole_query(adjacency, noise):
    preview = priced(EVERYTHING, adjacency=adjacency, epsilon=0.7, delta=1e-6, max_groups=3, noise=noise)
    cost = preview.charge.under(adjacency)
    assert (cost.epsilon, cost.delta) == (Fraction(7, 10), Fraction(1, 10**6))
    assert (preview.guarantee.epsilon, preview.guarantee.delta) == (0.7, 1e-6)
    assert preview.charge.add_remove.epsilon < preview.charge.substitute.epsilon


def test_substitution_is_priced_directly():
    ungrouped = priced("SELECT COUNT(*), MEDIAN(age) FROM data").charge
    assert ungrouped.substitute.epsilon == Fraction(1, 2) + 1
    grouped = priced(BY_REGION, max_groups=2).charge
    assert (grouped.substitute.epsilon, grouped.substitute.rho) == (2, Fraction(1, 2))
    assert priced(BY_REGION, max_groups=9).charge.substitute.epsilon == 1


@pytest.mark.parametrize(("adjacency", "moved"), [(Adjacency.ADD_REMOVE, 2), (Adjacency.SUBSTITUTE, 4)])
def test_an_independent_accountant_confirms_gaussian_costs(adjacency, moved):
    preview = priced(BY_REGION, max_groups=2, max_rows=3, noise="gaussian", delta=1e-6)
    (noise,) = preview.mechanism.parts[0].noises.values()
    loss = privacy_loss_distribution.from_discrete_gaussian_mechanism(float(noise.scale), sensitivity=3)
    true_epsilon = loss.self_compose(moved).get_epsilon_for_delta(1e-6)
    assert true_epsilon <= preview.charge.under(adjacency).epsilon <= 1.12 * true_epsilon


def test_gaussian_noise_is_chosen_only_when_a_delta_is_given_and_it_helps():
    def law(**options):
        (noise,) = (
            priced("SELECT age, COUNT(*) FROM data GROUP BY 1", **options).mechanism.parts[0].noises.values()
        )
        return noise.law

    assert law(max_groups=50, delta=1e-6) is Law.GAUSSIAN
    assert law(max_groups=50) is law(max_groups=1, delta=1e-6) is Law.LAPLACE
    assert priced(BY_REGION, delta=1e-6).guarantee.delta == 0
    with pytest.raises(InputError, match="needs a `delta`"):
        law(noise="gaussian")


def test_the_threshold_is_not_off_by_one():
    assert priced(BY_SHOP, epsilon=2, delta=1e-6, max_groups=4).mechanism.parts[0].selection.threshold == 60
    mechanism = priced(BY_SHOP, epsilon=2, delta=0.02).mechanism.parts[0]
    assert mechanism.selection.threshold == 5
    published = len(add_noise(mechanism, copies(20_000, {HEADCOUNT: (1,)}), Rehearsal(0)).keys)
    chances = [math.exp(1 - threshold) / (1 + math.exp(-1)) for threshold in (4, 5, 6)]
    assert [stats.binomtest(published, 20_000, p).pvalue > FALSE_ALARM for p in chances] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("accuracy", [30, {"n": 12}, {"mean": 0.5, "median": 4}])
def test_an_accuracy_gets_the_least_epsilon_that_meets_it(accuracy):
    sql = "SELECT region, COUNT(*) AS n, AVG(amount) AS mean, MEDIAN(age) AS median FROM data GROUP BY 1"
    targets = accuracy if isinstance(accuracy, dict) else dict.fromkeys(["n", "mean", "median"], accuracy)
    preview = priced(sql, accuracy=accuracy, max_rows=2)
    cheaper = priced(sql, epsilon=preview.guarantee.epsilon * 0.98, max_rows=2)
    assert all(preview.expected_errors[name] <= most for name, most in targets.items())
    assert any(cheaper.expected_errors[name] > most for name, most in targets.items())


@pytest.mark.parametrize(
    ("options", "error", "reason"),
    [
        ({"accuracy": {"m": 1}}, InputError, "no figure called 'm'"),
        ({"accuracy": 1}, InputError, "`group_size`"),
        ({"accuracy": 1e-9, "group_size": 10}, PrivacyError, "No ε up to"),
        ({"accuracy": 1, "epsilon": 1}, InputError, "either"),
        ({"epsilon": math.nan}, InputError, "epsilon"),
        ({"max_rows": 0}, InputError, "max_rows"),
        ({"delta": 1}, InputError, "delta"),
    ],
)
def test_unusable_requests_are_refused(options, error, reason):
    with pytest.raises(error, match=reason):
        priced("SELECT AVG(age) AS mean FROM data", BY_ROW, **options)
