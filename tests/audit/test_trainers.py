"""The user's own training code, sound and with planted bugs."""

import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from leakspan.audit.canaries.design import Dataset
from leakspan.audit.games.play import audit
from leakspan.audit.subjects.noise_check import NoiseFault, NoiseMethod
from leakspan.audit.subjects.trainer import Trainer
from leakspan.audit.subjects.user_code import user_code
from leakspan.core.errors import InputError
from leakspan.report.html import page
from leakspan.report.views.models.audit import audit_view
from leakspan.report.words import Language
from leakspan.training.networks.recipe import Recipe
from tests.audit import toys
from tests.marks import slow_but

EXAMPLES = Path(__file__).parents[2] / "examples" / "trainers"
OPACUS_CLAIM = {"noise_multiplier": 2, "recipe": {"sampling_rate": 1, "steps": 2, "clip": 1}}
pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook")


def opacus_trainer(data, seed, bug=None, steps=2, divisor=None, reduction="mean"):
    import torch
    from opacus import GradSampleModule
    from opacus.optimizers import DPOptimizer

    features, labels = map(torch.from_numpy, data)
    model = GradSampleModule(torch.nn.Linear(features.shape[1], data.classes), loss_reduction=reduction)
    for weight in model.parameters():
        torch.nn.init.zeros_(weight)
    noise, clip = {"halved noise": (1, 1), "no clipping": (2e-9, 1e9)}.get(bug, (2, 1))
    generator = torch.Generator().manual_seed(0 if bug == "fixed seed" else seed)
    optimiser = DPOptimizer(
        torch.optim.SGD(model.parameters(), lr=0.1),
        noise_multiplier=noise,
        max_grad_norm=clip,
        expected_batch_size=divisor or len(labels),
        loss_reduction=reduction,
        generator=generator,
    )
    for _ in range(steps):
        if bug == "reused noise":
            generator.manual_seed(seed)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(features), labels, reduction=reduction).backward()
        optimiser.step()
    return model


def audit_opacus(bug, canary, runs, **settings):
    pytest.importorskip("opacus")
    trainer = partial(opacus_trainer, bug=bug, **settings)
    return audit(toys.blobs(inputs=40), trainer=trainer, canaries=canary, runs=runs, seed=1, **OPACUS_CLAIM)


def test_real_opacus_stays_within_its_substitute_curve():
    result = audit_opacus(None, ["gradient", "searched", "oversized"], 200)
    assert not result.refuted
    assert result.noise_check.method is NoiseMethod.STEPS
    assert result.noise_check.ratio == pytest.approx(1, abs=0.2)
    assert result.audits[0].verdict.curve_bound > 0.3 * result.accounting.epsilon.substitute


@pytest.mark.parametrize(
    ("bug", "canary", "runs", "faults"),
    slow_but(
        [
            ("halved noise", "gradient", 200, (NoiseFault.TOO_SMALL,)),
            ("halved noise", "mislabelled", 400, (NoiseFault.TOO_SMALL,)),
            ("no clipping", "oversized", 100, ()),
            ("fixed seed", "mislabelled", 100, (NoiseFault.SAME_IN_EVERY_RUN,)),
        ],
        "no clipping",
        "fixed seed",
    ),
)
def test_canaries_catch_planted_opacus_bugs(bug, canary, runs, faults):
    result = audit_opacus(bug, canary, runs)
    assert result.audits[0].verdict.exceeds.substitute
    assert result.noise_check.faults == faults


def test_reused_noise_escapes_the_canary_but_not_the_noise_check():
    result = audit_opacus("reused noise", "gradient", 100)
    assert not result.audits[0].verdict.exceeds.substitute
    assert result.noise_check.faults == (NoiseFault.REUSED,)
    assert result.refuted


def test_opacus_with_a_nominal_size_far_above_the_rows_is_not_refuted():
    result = audit_opacus(None, "gradient", 60, divisor=3000)
    assert not result.refuted
    assert result.noise_check.ratio == pytest.approx(1, abs=0.2)
    assert result.assumed_divisor is None


def test_halved_noise_is_caught_when_opacus_sums_and_does_not_divide():
    result = audit_opacus("halved noise", "mislabelled", 2, reduction="sum")
    assert result.noise_check.faults == (NoiseFault.TOO_SMALL,)


def test_the_gradient_canary_leaves_a_trainer_all_its_rows():
    """With one row fewer, a loader may have one batch fewer, and so a higher sampling rate."""
    pytest.importorskip("opacus")
    sizes = set()

    def counting(data, seed):
        sizes.add(data.rows)
        return opacus_trainer(data, seed)

    audit(toys.blobs(rows=33), trainer=counting, canaries="gradient", runs=2, seed=1, **OPACUS_CLAIM)
    assert sizes == {33}


def test_more_steps_than_claimed_are_caught():
    assert audit_opacus(None, "mislabelled", 2, steps=3).noise_check.faults == (NoiseFault.TOO_MANY_STEPS,)


def test_one_opacus_run_with_gradient_canaries_catches_too_little_noise():
    pytest.importorskip("opacus")
    settings = {"trainer": opacus_trainer, "recipe": OPACUS_CLAIM["recipe"], "one_run": True, "seed": 1}
    for noise, refuted in ((2, False), (8, True)):
        result = audit(toys.blobs(inputs=1000), noise_multiplier=noise, canaries="gradient", **settings)
        assert result.refuted == refuted


@pytest.mark.slow
def test_the_example_loop_passes_on_the_command_line(cli, tmp_path):
    pytest.importorskip("opacus")
    features, labels = toys.blobs(rows=20)
    np.savez(tmp_path / "data.npz", features=features, labels=labels)
    claim = ["--noise-multiplier", 2, "--sampling-rate", 0.5, "--steps", 8, "--clip", 1]
    outcome = cli(
        "audit",
        tmp_path / "data.npz",
        "--trainer",
        f"{EXAMPLES}/opacus_loop.py:train",
        *claim,
        "--runs",
        4,
        "--json",
    )
    assert outcome.status == 0
    assert [each["canary"] for each in outcome.json["audits"]] == [
        "gradient",
        "searched",
        "oversized",
        "outlier",
    ]
    assert outcome.json["noise_check"]["faults"] == []
    assert outcome.json["replay"]["faults"] == []
    assert 0.3 < outcome.json["replay"]["ratio"] < 1.001


@pytest.mark.parametrize(
    ("bug", "beaten", "faults"),
    slow_but(
        [
            (None, False, ()),
            ("no clipping", True, ()),
            ("reused noise", False, (NoiseFault.SPREAD_TOO_WIDE,)),
            ("fixed seed", True, (NoiseFault.SAME_IN_EVERY_RUN,)),
        ],
        "reused noise",
    ),
)
def test_a_trainer_without_pytorch_is_checked_by_the_spread_of_its_weights(bug, beaten, faults):
    result = audit(toys.blobs(), trainer=partial(toys.numpy_trainer, bug=bug), runs=200, seed=1, **toys.CLAIM)
    assert [each.canary for each in result.audits] == ["searched", "oversized", "outlier"]
    assert result.replay.obstacle == "no-optimiser"
    assert (result.noise_check.method, result.noise_check.faults) == (NoiseMethod.SPREAD, faults)
    assert result.exceeds(result.game) == beaten


def test_a_divisor_that_was_only_assumed_is_named_and_can_be_corrected():
    settings = {"trainer": partial(toys.numpy_trainer, divisor=256), "runs": 4, "seed": 1, **toys.CLAIM}
    assumed, stated = audit(toys.blobs(), **settings), audit(toys.blobs(), divisor=256, **settings)
    assert assumed.noise_check.faults == (NoiseFault.TOO_SMALL,)
    assert assumed.assumed_divisor == 60
    assert "state --divisor" in page(audit_view(assumed).section, Language("en"))
    assert (stated.refuted, stated.assumed_divisor) == (False, None)


def test_random_initial_weights_are_not_taken_for_reused_noise():
    trainer = partial(toys.numpy_trainer, initial_spread=0.3)
    result = audit(toys.blobs(), trainer=trainer, runs=4, seed=1, **toys.CLAIM)
    assert not result.refuted
    assert result.noise_check.method is NoiseMethod.NONE
    assert "could not be checked" in page(audit_view(result).section, Language("en"))


def test_workers_that_seed_global_generators_alike_do_not_repeat_each_other():
    torch = pytest.importorskip("torch")

    def deaf_to_its_seed(data, seed):
        share = (random.random() + np.random.random() + float(torch.rand(()))) / 3
        return lambda probes: np.full(len(probes), share)

    def scores_in_a_fresh_worker(runs):
        for seed_on_import in (random.seed, np.random.seed, torch.manual_seed):
            seed_on_import(0)
        return subject.logits(data, None, data.features[:1], 1, runs, (1,))[:, 0, 0, 1].tolist()

    subject, data = Trainer(user_code(deaf_to_its_seed), Recipe(), 1), Dataset(*toys.blobs(), 2)
    apart = scores_in_a_fresh_worker(range(2)) + scores_in_a_fresh_worker(range(2, 4))
    assert len(set(apart)) == 4
    assert apart == scores_in_a_fresh_worker(range(4))


def test_an_ordinary_scikit_learn_model_is_refuted():
    tree = pytest.importorskip("sklearn.tree")

    def fit(data, seed):
        return tree.DecisionTreeClassifier(random_state=seed).fit(*data)

    assert audit(toys.blobs(), trainer=fit, canaries="mislabelled", runs=100, seed=1, **toys.CLAIM).exceeds(
        "substitute"
    )


def test_each_run_gets_a_seed_and_arrays_of_its_own():
    seeds = []

    def spoiling(data, seed):
        seeds.append(seed)
        model = toys.numpy_trainer(data, seed)
        data.features[:] = np.nan
        return model

    audit(toys.blobs(), trainer=spoiling, canaries="mislabelled", runs=50, seed=1, **toys.CLAIM)
    assert len(set(seeds[-50:])) == 50
    assert all(type(seed) is int and 0 <= seed < 2**31 for seed in seeds)


def test_a_worker_without_the_file_runs_the_text_that_was_sent(tmp_path):
    from leakspan.audit.subjects import user_code as module

    (tmp_path / "mine.py").write_text("def double(x):\n    return 2 * x\n")
    code = user_code(f"{tmp_path}/mine.py:double")
    (tmp_path / "mine.py").unlink()
    module._loaded.cache_clear()
    assert code(21) == 42


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"recipe": {"steps": 9}}, "never guessed"),
        ({"recipe": Recipe()}, "fills in defaults"),
        ({"recipe": {"sampling_rate": 1, "steps": 9}, "canaries": "gradient"}, "State it with `clip`"),
        ({"canaries": "worst-case"}, "says nothing of your code"),
        ({"trainer": lambda data, seed: {}["missing"]}, "failed with KeyError"),
        ({"trainer": lambda data: None}, "failed with TypeError"),
        ({"trainer": lambda data, seed: None}, "is no model"),
        ({"trainer": lambda data, seed: lambda rows: np.full(len(rows), np.nan)}, "NaN"),
        ({"trainer": "absent.py:train"}, "no such file"),
        ({"divisor": 0}, "divisor must be"),
        ({"trainer": None, "divisor": 64}, "describes a `trainer`"),
        ({"table": None}, "Give the table"),
    ],
)
def test_a_trainer_that_cannot_be_audited_is_explained(settings, message):
    with pytest.raises(InputError, match=message):
        audit(**{"table": toys.blobs(), "trainer": toys.numpy_trainer, "runs": 4, **toys.CLAIM, **settings})


def test_a_gradient_canary_needs_a_pytorch_optimiser():
    pytest.importorskip("torch")
    with pytest.raises(InputError, match="no way in"):
        audit(toys.blobs(), trainer=toys.numpy_trainer, canaries="gradient", runs=4, **toys.CLAIM)
