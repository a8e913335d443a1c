import numpy as np
import pytest
from scipy import stats

from leakspan.accounting.accountant import epsilon_at
from leakspan.accounting.events import Steps
from leakspan.audit.canaries.names import Canary
from leakspan.audit.games.play import audit
from leakspan.audit.games.verdicts import verdict_of_runs
from leakspan.audit.games.worst_case import worst_case_scores
from leakspan.audit.subjects.built_in import BuiltIn
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency
from tests.audit.toys import blobs
from tests.marks import slow_but

SUBSTITUTE = Adjacency.SUBSTITUTE
GENTLE = {"sampling_rate": 1, "steps": 9, "learning_rate": 0.05}


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "noise"), [(1, 22.37), (0.25, 6.694), (0.0625, 1.677)])
def test_the_worst_case_reaches_nine_tenths_of_the_substitute_epsilon(rate, noise):
    result = audit(noise_multiplier=noise, recipe={"sampling_rate": rate, "steps": 500}, runs=25_000, seed=1)
    verdict, ceiling = result.audits[0].verdict, result.accounting.epsilon.substitute
    assert 0.9 * ceiling <= verdict.curve_bound <= ceiling
    assert verdict.exceeds.add_remove
    assert not result.refuted
    assert not result.span.contradicted


@pytest.mark.slow
@pytest.mark.parametrize("game", Adjacency)
def test_bounds_pass_the_true_epsilon_in_at_most_one_audit_of_twenty(game):
    """The same audits must catch a claim of 1.5 times the noise, so that a timid bound fails too."""
    true, overclaimed = Steps(1, 5, 25), Steps(1, 7.5, 25)
    ceiling, wrong, caught = epsilon_at([true], game, 1e-5), 0, 0
    for seed in range(200):
        scores = worst_case_scores(true, game, (1250, 1250), seed)
        sides = scores.side0[:, -1], scores.side1[:, -1]
        verdict = verdict_of_runs(*sides, claim=overclaimed, game=game, delta=1e-5, alpha=0.05)
        wrong += max(verdict.strict_bound, verdict.curve_bound) > ceiling
        caught += verdict.exceeds.under(game)
    assert wrong <= 10
    assert caught >= 190


def test_the_worst_case_sides_share_no_draws():
    scores = worst_case_scores(Steps(0.5, 1, 20), SUBSTITUTE, (5000, 5000), seed=1)
    assert stats.pearsonr(scores.side0[:, -1], scores.side1[:, -1]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("model", "classes", "optimiser"),
    slow_but([("logistic", 2, "sgd"), ("logistic", 3, "adam"), ("mlp", 3, "sgd")], "mlp"),
)
@pytest.mark.parametrize("game", Adjacency)
def test_every_canary_finds_leakage_and_none_passes_its_ceiling(model, classes, optimiser, game):
    recipe = {
        **GENTLE,
        "model": model,
        "hidden": 8,
        "optimiser": optimiser,
        "clip": 0.5,
        "learning_rate": 0.02,
    }
    data = blobs(rows=30, inputs=24, classes=classes)
    result = audit(data, noise_multiplier=2, recipe=recipe, canaries=Canary, game=game, runs=600, seed=2)
    ceiling = result.accounting.epsilon.under(game)
    assert [each.canary for each in result.audits] == list(Canary)
    assert sum(each.alpha for each in result.audits) == pytest.approx(0.05)
    assert not result.refuted
    for each in result.audits:
        assert 0 < each.verdict.curve_bound <= ceiling, each.canary


def test_the_gradient_canary_is_as_strong_as_the_proof_allows():
    """On an input that is always zero, the two sides are Gaussians exactly 2√T/σ apart. False alarm: 1e-4."""
    features, labels = blobs()
    features[:, 4] = 0
    attack = audit(
        (features, labels), noise_multiplier=3, recipe=GENTLE, canaries="gradient", runs=8000, seed=1
    ).audits[0]
    shift = (attack.side1.mean() - attack.side0.mean()) / np.sqrt(
        (attack.side0.var() + attack.side1.var()) / 2
    )
    assert shift == pytest.approx(2, abs=0.11)


def test_the_divisor_is_the_same_on_both_sides_and_the_counted_runs_are_fresh(monkeypatch):
    calls, logits = [], BuiltIn.logits

    def spy(self, data, record, probes, seed, runs, steps):
        calls.append((self.divisor, data.rows + (record is not None), seed, runs))
        return logits(self, data, record, probes, seed, runs, steps)

    monkeypatch.setattr(BuiltIn, "logits", spy)
    recipe = {"sampling_rate": 400 / 500, "steps": 3}
    result = audit(
        blobs(rows=50), noise_multiplier=1, recipe=recipe, canaries="searched", game="add-remove", runs=101
    )
    *pilots, (_, rows0, seed0, runs0), (_, rows1, seed1, runs1) = calls
    assert {divisor for divisor, *_ in calls} == {40}
    assert result.claim == Steps(0.8, 1, 3)
    assert (rows0, rows1) == (49, 50)
    assert [*runs0, *runs1] == list(range(101))
    assert {seed0, seed1}.isdisjoint(seed for _, _, seed, _ in pilots)


def test_a_trainer_that_ignores_its_data_audits_to_zero():
    def deaf(data, seed):
        share = np.random.default_rng(seed).uniform(0.1, 0.9)
        return lambda probes: np.full(len(probes), share)

    result = audit(
        blobs(), trainer=deaf, noise_multiplier=1, recipe=GENTLE, canaries="mislabelled", runs=300, seed=1
    )
    assert result.audits[0].verdict.strict_bound == result.audits[0].verdict.curve_bound == 0


def test_without_noise_the_ceiling_is_infinite_and_the_floors_are_finite():
    result = audit(blobs(), noise_multiplier=0, recipe=GENTLE, runs=200, seed=1)
    assert result.accounting.epsilon.substitute == np.inf
    assert not result.refuted
    for each in result.audits:
        assert 2 < each.verdict.strict_bound < each.verdict.curve_bound < np.inf


def test_an_attack_that_guesses_backwards_gets_no_credit():
    scores = worst_case_scores(Steps(1, 1, 4), SUBSTITUTE, (500, 500), seed=1)
    verdict = verdict_of_runs(
        scores.side1[:, -1],
        scores.side0[:, -1],
        claim=Steps(1, 9, 4),
        game=SUBSTITUTE,
        delta=1e-5,
        alpha=0.05,
    )
    assert (verdict.strict_bound, verdict.curve_bound, verdict.exceeds.add_remove) == (0, 0, False)


def test_the_recorded_seed_and_scores_give_the_result_again():
    settings = {"epsilon": 3, "adjacency": "add-remove", "recipe": GENTLE, "rows": 40, "runs": 200}
    first = audit(blobs(), **settings)
    assert first.accounting.epsilon.add_remove <= 3
    for one, again in zip(first.audits, audit(blobs(), seed=first.seed, **settings).audits, strict=True):
        assert np.array_equal(one.side1, again.side1)
        assert one.verdict == verdict_of_runs(
            one.side0, one.side1, claim=first.claim, game=first.game, delta=1e-5, alpha=one.alpha
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"noise_multiplier": None}, "Say which training"),
        ({"noise_multiplier": None, "epsilon": 1}, "Say what `epsilon` means"),
        ({"epsilon": 1, "adjacency": "substitute"}, "not both"),
        ({"noise_multiplier": -1}, "noise multiplier must be"),
        ({"noise_multiplier": float("nan")}, "noise multiplier must be"),
        ({"delta": 0}, "delta must be"),
        ({"delta": 1}, "delta must be"),
        ({"recipe": {"sampling_rate": 1.5}}, "sampling rate must be"),
        ({"recipe": {"steps": -1}}, "steps must be"),
        ({"recipe": {"stpes": 3}}, "Did you mean 'steps'"),
        ({"canaries": ["mislabeled"]}, "Did you mean 'mislabelled'"),
        ({"game": "swap"}, "game cannot be"),
        ({"runs": 1}, "runs must be"),
        ({"runs": 10**9}, "Too many runs"),
        ({"rows": 1}, "rows must be"),
        ({"confidence": 1}, "confidence must be"),
        ({"slots": 10}, "Add `one_run=True`"),
        ({"one_run": True, "runs": 10}, "trains once"),
        ({"one_run": True, "canaries": ["searched"]}, "cannot use the searched"),
        ({"fresh_weights": True}, "starts from zero"),
        ({"trainer": print, "recipe": GENTLE, "canaries": ["steered"]}, "a trainer does not show"),
        ({"device": "cuda"}, "`module` only"),
        ({"recipe": {"model": "mlp", "hidden": 4, "steps": 5, "learning_rate": 1e30}, "runs": 4}, "diverged"),
        ({"drop": ["age"]}, "have no columns"),
        ({"table": None, "canaries": ["gradient"]}, "needs a table"),
        ({"table": blobs(rows=3)}, "4 labelled people"),
    ],
)
def test_impossible_settings_are_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        audit(**{"table": blobs(), "noise_multiplier": 1, **settings})
