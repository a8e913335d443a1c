"""Replay, the noise on every tensor, the outlier canary, and plain claims."""

from functools import partial

import numpy as np
import pytest

from leakspan.audit import audit, audit_claim
from leakspan.core.errors import InputError
from leakspan.report import to_json
from leakspan.report.html import page
from leakspan.report.views.models.audit import audit_view
from leakspan.report.words import Language
from tests.audit import toys
from tests.marks import slow_but

RATE, DIVISOR = 0.5, 100
RECIPE = {"sampling_rate": RATE, "steps": 3, "clip": 1}


def by_hand(data, seed, quirk=None):
    """DP-SGD on a logistic model with random initial weights."""
    torch = pytest.importorskip("torch")
    features, labels = data
    generator = np.random.default_rng(None if quirk == "unseeded" else seed)
    rows = np.arange(len(labels))
    if quirk == "scaler":
        features = features / features.std(axis=0).clip(1e-3)
    if quirk == "repeats a class":
        rows = np.concatenate([rows, *[rows[labels == 1]] * 4])
    if quirk in ("drops outliers", "drops and shuffles"):
        rows = rows[np.abs(features).max(axis=1) < 50]
    if quirk == "refuses outliers":
        assert np.abs(features).max() < 50
    noise_source = np.random.default_rng([seed, 1]) if quirk == "drops and shuffles" else generator
    model = torch.nn.Linear(features.shape[1], 1)

    class PrivateInItsStep(torch.optim.SGD):
        def step(self):
            model.weight.grad, model.bias.grad = handed[None, :-1], handed[-1:]
            super().step()

    optimiser = (PrivateInItsStep if quirk == "own step" else torch.optim.SGD)(model.parameters(), lr=0.5)
    for _ in range(RECIPE["steps"]):
        order = generator.permutation(rows) if quirk == "drops and shuffles" else rows
        batch = order[generator.random(len(rows)) < RATE]
        errors = model(torch.from_numpy(features[batch])).sigmoid().detach().numpy() - labels[batch, None]
        gradients = errors * np.c_[features[batch], np.ones(len(batch))]
        raw = torch.from_numpy(gradients.sum(axis=0)).float()
        if quirk != "no clipping":
            gradients /= np.maximum(1, np.linalg.norm(gradients, axis=1, keepdims=True))
        noise = 2 * noise_source.normal(size=gradients.shape[1])
        noise[-1] *= quirk != "bare bias"
        total = (gradients.sum(axis=0) + noise) / (1 if quirk == "sums" else DIVISOR)
        total[-1] *= quirk != "frozen bias"
        handed = torch.from_numpy(total).float()
        before_step = raw if quirk == "own step" else handed
        model.weight.grad, model.bias.grad = before_step[None, :-1], before_step[-1:]
        optimiser.step()
    return model


def audited(quirk, **settings):
    pytest.importorskip("torch")
    usual = {"noise_multiplier": 2, "recipe": RECIPE, "divisor": DIVISOR, "canaries": "outlier", "runs": 2}
    return audit(toys.blobs(rows=200), trainer=partial(by_hand, quirk=quirk), seed=1, **usual | settings)


@pytest.mark.parametrize("quirk", slow_but(["scaler", "repeats a class", "no clipping"], "scaler"))
def test_replay_refutes_a_record_that_weighs_too_much(quirk):
    result = audited(quirk)
    assert result.refuted
    assert result.replay.ratio > 1.1
    assert to_json(result)["replay"]["faults"] == ["too-sensitive"]
    assert "Replay refutes" in page(audit_view(result).section, Language("en"))


@pytest.mark.parametrize(
    ("quirk", "settings", "obstacle"),
    slow_but(
        [
            (None, {}, None),
            ("frozen bias", {}, None),
            ("sums", {"divisor": None}, None),
            ("drops outliers", {}, "unconfirmed"),
            ("drops and shuffles", {}, "unconfirmed"),
            ("own step", {}, "no-optimiser"),
            ("unseeded", {}, "not-repeatable"),
            ("refuses outliers", {"canaries": "mislabelled"}, "fails"),
            (None, {"recipe": {"sampling_rate": RATE, "steps": 3}}, "no-clip"),
        ],
        None,
        "own step",
    ),
)
def test_sound_code_passes_and_is_told_if_it_cannot_be_replayed(quirk, settings, obstacle):
    result = audited(quirk, **settings)
    assert not result.refuted
    assert result.replay.obstacle == obstacle
    assert ("could not be replayed" in page(audit_view(result).section, Language("en"))) == bool(obstacle)


@pytest.mark.parametrize("recipe", [RECIPE, {"sampling_rate": RATE, "steps": 3}])
def test_a_bias_without_noise_is_found(recipe):
    assert audited("bare bias", recipe=recipe).noise_check.faults == ("uneven",)


def noisy_share(data, seed, epsilon=1, scaled=False):
    """The share of class 1 with Laplace noise, which is ε-private under substitution unless `scaled`."""
    features, labels = data
    share = (labels.sum() + np.random.default_rng(seed).laplace(scale=1 / epsilon)) / len(labels)
    spread = features.std(axis=0)[0] if scaled else 1
    return lambda probes: 1 / (1 + np.exp(-share - np.tanh(probes[:, 0] / spread)))


def test_a_plain_claim_stands_if_true_and_falls_if_not():
    settings = {"trainer": noisy_share, "delta": 0, "canaries": "mislabelled", "runs": 2000, "seed": 1}
    true, false = (audit_claim(toys.blobs(), claim=claim, **settings) for claim in (1, 0.5))
    assert 0.5 < true.strict_bound < 1
    assert (true.refuted, false.refuted) == (False, True)


@pytest.mark.slow
def test_only_the_outlier_exposes_a_scaler():
    trainer = partial(noisy_share, scaled=True)
    result = audit_claim(toys.blobs(), trainer=trainer, claim=1, runs=200, seed=1)
    assert [canary for canary, bound in result.bounds.items() if bound > 1] == ["outlier"]


def test_a_plain_claim_has_no_gradient_canary():
    with pytest.raises(InputError, match="nothing of gradients"):
        audit_claim(toys.blobs(), trainer=noisy_share, claim=1, canaries="gradient")


def test_a_tree_is_refuted_on_the_command_line(cli, tmp_path):
    pytest.importorskip("sklearn")
    features, labels = toys.blobs()
    np.savez(tmp_path / "data.npz", features=features, labels=labels)
    (tmp_path / "mine.py").write_text(
        "from sklearn.tree import DecisionTreeClassifier\n"
        "def train(data, seed):\n    return DecisionTreeClassifier(random_state=seed).fit(*data)\n"
    )
    command = ("audit", tmp_path / "data.npz", "--trainer", f"{tmp_path}/mine.py:train", "--seed", 1)
    game = ("--canary", "mislabelled", "--runs", 100, "--json")
    low, high = (cli(*command, *game, "--claim", claim) for claim in (1, 9))
    assert (low.status, high.status) == (1, 0)
    assert high.json["strict_bound"] == high.json["reach"]
    assert cli(*command, "--claim", 1, "--steps", 3).status == 2
