import copy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from leakspan.audit.games.play import audit
from leakspan.core.errors import InputError
from leakspan.training.networks.recipe import Recipe
from tests.audit.toys import blobs

torch = pytest.importorskip("torch")
nn = torch.nn

from leakspan.audit.subjects.torch_batch import BatchedModule, Batching  # noqa: E402

EXAMPLE = Path(__file__).parents[2] / "examples" / "trainers" / "small_network.py"
FEATURES, LABELS = blobs(rows=12, inputs=16, classes=3)


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


class Branching(nn.Linear):
    """Control flow that depends on the data, which torch.func cannot map."""

    def forward(self, inputs):
        return super().forward(inputs if inputs.sum() < 1e9 else -inputs)


def convolutional():
    torch.manual_seed(0)
    layers = [nn.Unflatten(1, (1, 4, 4)), nn.Conv2d(1, 2, 3), nn.GroupNorm(1, 2), nn.Tanh(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(8, 3))


def final_weights(module, device, recipe, noise, runs, **canaries):
    batched = BatchedModule(copy.deepcopy(module), FEATURES, LABELS, device)
    settings = {"noise_multiplier": noise, "divisor": 12, "seed": 1, "steps": [recipe.steps]}
    readings = batched.train(recipe, runs=runs, read=lambda weights: weights, **settings, **canaries)
    return readings[:, 0].cpu().numpy()


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_without_noise_the_weights_are_those_of_opacus(optimiser, device):
    opacus = pytest.importorskip("opacus")
    module = convolutional()
    ours = final_weights(
        module, device, Recipe(optimiser=optimiser, sampling_rate=1, steps=5, learning_rate=0.1), 0, [0, 1]
    )

    wrapped = opacus.GradSampleModule(module)
    plain = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimiser](wrapped.parameters(), lr=0.1)
    private = opacus.optimizers.DPOptimizer(
        plain, noise_multiplier=0, max_grad_norm=1, expected_batch_size=12
    )
    for _ in range(5):
        private.zero_grad()
        nn.functional.cross_entropy(wrapped(torch.tensor(FEATURES).float()), torch.tensor(LABELS)).backward()
        private.step()
    assert np.allclose(ours, nn.utils.parameters_to_vector(module.parameters()).detach().numpy(), atol=1e-4)


@pytest.mark.parametrize(
    ("module", "batching"),
    [
        (nn.Linear(16, 3), Batching.RUNS),
        (nn.Sequential(nn.Dropout(), nn.Linear(16, 3)), Batching.RECORDS),
        (Branching(16, 3), Batching.NONE),
    ],
)
def test_a_run_does_not_depend_on_the_runs_beside_it(module, batching, device):
    recipe = Recipe(sampling_rate=0.2, steps=6, learning_rate=0.5)
    assert BatchedModule(copy.deepcopy(module), FEATURES, LABELS, device).batching is batching
    together = final_weights(module, device, recipe, 1, [0, 1, 2])
    assert np.allclose(together[2], final_weights(module, device, recipe, 1, [2])[0], atol=1e-6)
    assert not np.allclose(together[0], together[1], atol=1e-2)


def test_a_module_that_cannot_be_mapped_trains_like_one_that_can(device):
    branching, plain = Branching(16, 3), nn.Linear(16, 3)
    plain.load_state_dict(branching.state_dict())
    recipe = Recipe(sampling_rate=0.5, steps=4, learning_rate=0.5)
    assert np.allclose(
        final_weights(branching, device, recipe, 1, [0]),
        final_weights(plain, device, recipe, 1, [0]),
        atol=1e-5,
    )


def test_an_unused_weight_gets_the_claimed_noise_and_a_sampled_push(device):
    """Each comparison has a false-alarm rate of 1e-3."""
    module = nn.Linear(16, 3)
    module.unused = nn.Parameter(torch.zeros(1))
    recipe = Recipe(sampling_rate=0.25, steps=8, learning_rate=6, clip=2)
    fallen = -final_weights(module, device, recipe, 0.5, range(1500), pushed=[51], signs=[1])[:, 51]

    def fits(rate, noise):
        generator = np.random.default_rng(1)
        law = generator.binomial(8, rate, 20_000) + generator.normal(0, noise * np.sqrt(8), 20_000)
        return stats.ks_2samp(fallen, law).pvalue > 1e-3

    assert fits(0.25, 0.5)
    assert not any(fits(*wrong) for wrong in [(0.2, 0.5), (0.3, 0.5), (0.25, 0.25), (0.25, 0.75)])


@pytest.mark.slow
def test_the_example_module_is_audited_with_gradient_and_input_canaries(device):
    recipe = {"sampling_rate": 1, "steps": 4, "learning_rate": 0.02}
    result = audit(
        blobs(rows=20),
        module=f"{EXAMPLE}:build",
        noise_multiplier=2,
        recipe=recipe,
        runs=600,
        seed=1,
        device=device,
    )
    assert [each.verdict.exceeds.add_remove for each in result.audits] == [True, True]
    assert not result.refuted


def test_the_callers_module_is_not_trained_or_moved(device):
    module = convolutional()
    before = copy.deepcopy(module.state_dict())
    audit(
        (FEATURES, LABELS),
        module=module,
        noise_multiplier=1,
        recipe={"steps": 2},
        one_run=True,
        seed=1,
        device=device,
    )
    assert all(torch.equal(before[name], value) for name, value in module.state_dict().items())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"module": nn.Sequential(nn.Linear(16, 3), nn.BatchNorm1d(3))}, "Batch normalisation"),
        ({"module": nn.InstanceNorm1d(16, affine=True, track_running_stats=True)}, "Running statistics"),
        ({"module": nn.Embedding(4, 3, max_norm=1)}, "max_norm"),
        ({"module": nn.Linear(5, 3)}, "failed to predict"),
        ({"module": nn.Linear(16, 2)}, "one column a class"),
        ({"module": nn.ReLU()}, "no trainable parameter"),
        ({"module": lambda inputs, classes: None}, "untrained torch.nn.Module"),
        ({"device": "gpu"}, "no device"),
        ({"device": "cuda:99"}, "finds no device"),
    ],
)
def test_a_module_that_cannot_be_trained_is_explained(settings, message):
    with pytest.raises(InputError, match=message):
        audit(
            (FEATURES, LABELS), **{"module": nn.Linear(16, 3), "noise_multiplier": 1, "runs": 2, **settings}
        )


class Remembering(nn.Linear):
    def __init__(self):
        super().__init__(16, 3)
        self.register_buffer("total", torch.zeros(16))

    def forward(self, inputs):
        self.total += inputs.sum(dim=0)
        return super().forward(inputs + self.total)


class Words(nn.EmbeddingBag):
    def forward(self, inputs):
        return super().forward(inputs.abs().long().clamp(max=3))


@pytest.mark.parametrize(
    ("build", "cell"),
    [
        (Remembering, 5),
        (lambda: Words(4, 3, mode="sum"), 5),
        (lambda: nn.Linear(16, 3), np.inf),
    ],
)
def test_one_record_moves_the_sum_by_one_clip_at_most_and_changes_nothing_else(build, cell):
    torch.manual_seed(0)
    module, features = build(), np.vstack([np.full(16, cell), FEATURES[1:]])
    batched = BatchedModule(module, features, LABELS, "cpu")
    weights = batched.initial[None].clone()
    without, with_it = (batched.clipped_sum(weights, [range(first, 12)], 0.01) for first in (1, 0))
    assert (with_it - without).norm() < 0.01001
    assert torch.equal(weights[0], batched.initial)
    assert not any(buffer.any() for buffer in module.buffers())
