import numpy as np
import polars as pl
import pytest
from scipy import optimize

from leakspan.audit import audit
from leakspan.audit.canaries.allowed import AllowedRows
from leakspan.audit.canaries.steering import Gap, freedom_of
from leakspan.audit.canaries.trajectories import NetworkTrajectories
from leakspan.audit.games.trials import Arena
from leakspan.core.errors import InputError
from leakspan.training.networks.network import layer_shapes, record_gradients
from leakspan.training.networks.recipe import Recipe
from tests.audit.toys import blobs

INPUTS, CLIP = 5, 2.5
PAIRS = np.random.default_rng(0).normal(size=(6, 2, INPUTS)) * np.linspace(0.1, 2, 6)[:, None, None]
LABELS = np.array([[0, 1], [1, 1], [1, 0]] * 2)
SIGNS = np.array([-1.0, 1.0])
FEATURES = blobs(inputs=INPUTS)[0]
RECIPES = {
    "logistic": Recipe(),
    "relu": Recipe("mlp", hidden=4),
    "tanh": Recipe("mlp", hidden=4, activation="tanh"),
}


def paths(model, classes):
    """Three pilots at two steps."""
    recipe, generator = RECIPES[model], np.random.default_rng(1)
    layers = tuple(generator.normal(size=(3, 2, *shape)) for shape in layer_shapes(recipe, INPUTS, classes))
    return NetworkTrajectories(layers, recipe.activation, CLIP)


def assert_slope_is_right(gap):
    steps = 1e-6 * np.eye(2 * INPUTS).reshape(-1, 2, INPUTS)
    numeric = np.array([(gap(PAIRS + step)[0] - gap(PAIRS - step)[0]) / 2e-6 for step in steps])
    assert np.allclose(gap(PAIRS)[1].reshape(len(PAIRS), -1), numeric.T, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", RECIPES)
def test_the_gap_is_that_of_whole_clipped_gradients(model, classes):
    along = paths(model, classes)
    rows = np.column_stack([FEATURES, np.ones(len(FEATURES))])
    left = np.linalg.inv(np.eye(INPUTS + 1) + 3 * rows.T @ rows / len(rows))

    def push(pilot, step, pair, labels):
        weights = tuple(layer[pilot, step] for layer in along.layers)
        whole = record_gradients(weights, pair, labels, along.activation)
        whole *= CLIP / np.maximum(np.linalg.norm(whole, axis=1, keepdims=True), CLIP)
        return (whole[1] - whole[0])[: weights[0].size].reshape(weights[0].shape)

    def length(pilot, pair, labels):
        mean = (push(pilot, 0, pair, labels) + push(pilot, 1, pair, labels)) / 2
        return np.sqrt(np.trace(mean @ left @ mean.T))

    expected = [
        np.mean([length(pilot, *each) for pilot in range(3)]) for each in zip(PAIRS, LABELS, strict=True)
    ]
    assert np.allclose(Gap(along, freedom_of(FEATURES, np.full(6, 3)), LABELS, SIGNS)(PAIRS)[0], expected)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", ["logistic", "tanh"])
def test_the_slope_matches_finite_differences(model, classes):
    assert_slope_is_right(Gap(paths(model, classes), freedom_of(FEATURES, np.arange(6)), LABELS, SIGNS))


@pytest.mark.parametrize("dense", [True, False])
def test_a_modules_slope_matches_finite_differences(dense):
    torch = pytest.importorskip("torch")
    from leakspan.audit.subjects.torch_batch import BatchedModule
    from leakspan.audit.subjects.torch_trajectories import ModuleTrajectories

    nn = torch.nn
    torch.manual_seed(0)
    first = [nn.Linear(INPUTS, 4)] if dense else [nn.Unflatten(1, (1, -1)), nn.Conv1d(1, 1, 2), nn.Flatten()]
    module = nn.Sequential(*first, nn.Tanh(), nn.Linear(4, 3)).double()
    batched = BatchedModule(module, FEATURES, np.zeros(len(FEATURES), int), "cpu")
    along = ModuleTrajectories(batched, torch.randn(3, 2, len(batched.initial)).double(), CLIP)
    assert along.dense == dense
    assert_slope_is_right(Gap(along, freedom_of(FEATURES, np.arange(6)), LABELS, SIGNS))


def test_the_nearest_mixture_is_the_one_that_scipy_finds():
    allowed = AllowedRows(np.array([[-1.0, 0, 0, 1], [2, 0, 1, 0]]), groups=((1, 2, 3),))
    for point in np.random.default_rng(2).normal(size=(5, 4)) * 2:
        nearest = optimize.minimize(
            lambda row, point=point: np.sum((row - point) ** 2),
            np.zeros(4),
            bounds=[(-1, 2), *[(0, 1)] * 3],
            constraints={"type": "eq", "fun": lambda row: row[1:].sum() - 1},
        )
        assert np.allclose(allowed.nearest_mixture(point[None])[0], nearest.x, atol=1e-4)


def people(rows=150):
    generator = np.random.default_rng(3)
    job, town, age = (
        generator.integers(4, size=rows),
        generator.integers(3, size=rows),
        generator.integers(20, 60, rows),
    )
    ill = generator.random(rows) < 0.2 + 0.15 * job
    named = {"job": job, "town": town, "ill": ill * 1}
    return pl.DataFrame({"age": age} | {name: np.array(list("abcd"))[codes] for name, codes in named.items()})


NETWORK = {"model": "mlp", "hidden": 8, "sampling_rate": 1, "steps": 20, "learning_rate": 1}
CLAIM = {"label": "ill", "epsilon": 10, "adjacency": "substitute", "seed": 1}


def test_on_a_network_it_is_a_default_and_beats_the_searched_record():
    result = audit(people(), **CLAIM, recipe=NETWORK, runs=1500)
    _, searched, steered = (each.verdict for each in result.audits)
    assert [each.canary for each in result.audits] == ["gradient", "searched", "steered"]
    assert searched.curve_bound + 1 < steered.curve_bound
    assert 6.5 < steered.curve_bound < 10
    assert steered.exceeds.add_remove
    assert not result.refuted


@pytest.mark.slow
def test_on_a_module_it_refutes_the_add_remove_curve():
    nn = pytest.importorskip("torch").nn

    def module(inputs, classes):
        return nn.Sequential(nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, classes))

    recipe = {"sampling_rate": 1, "steps": 10, "learning_rate": 0.5}
    [steered] = audit(people(60), **CLAIM, module=module, recipe=recipe, runs=1000, canaries="steered").audits
    print("module", steered.verdict.curve_bound)
    assert steered.verdict.exceeds.add_remove
    assert 6 < steered.verdict.curve_bound < 10


def test_in_range_both_sides_are_rows_that_the_table_could_hold(monkeypatch):
    played, counted = [], Arena.counted_scores

    def spy(arena, name, design, runs):
        played.append((arena.data, design))
        return counted(arena, name, design, runs)

    monkeypatch.setattr(Arena, "counted_scores", spy)
    result = audit(people(), **CLAIM, recipe=NETWORK, runs=600, canaries="steered", in_range=True)
    [(data, design)] = played
    for arm in (design.side0, design.side1):
        age, *marks = arm.record.features
        assert age in data.features[:, 0]
        assert (sorted(marks[:4]), sorted(marks[4:])) == ([0, 0, 0, 1], [0, 0, 1])
    assert result.audits[0].verdict.curve_bound > 1


@pytest.mark.parametrize("module", [False, True])
@pytest.mark.parametrize("fresh", [False, True])
def test_fresh_weights_differ_between_runs_and_the_gradient_canary_allows_for_them(module, fresh):
    """Without noise or sampling, only the initial weights can make two runs differ."""
    training = {"recipe": {"sampling_rate": 1, "steps": 2, "learning_rate": 1e-3}}
    if module:
        training["module"] = pytest.importorskip("torch").nn.Linear
    else:
        training["recipe"] |= {"model": "mlp", "hidden": 4, "activation": "tanh"}
    features, labels = blobs(rows=10)
    features[:, 0] = 0
    result = audit(
        (features, labels),
        **training,
        noise_multiplier=0,
        canaries=["gradient", "steered"],
        runs=20,
        fresh_weights=fresh,
        seed=1,
    )
    gradient, steered = result.audits
    assert np.allclose(gradient.side1, 2e-4, atol=1e-6)
    assert (np.ptp(steered.side1) > 1e-5) == fresh == result.fresh_weights


def test_modules_that_cannot_be_drawn_afresh_or_steered_are_refused():
    nn = pytest.importorskip("torch").nn

    class Branching(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs if inputs.sum() < 1e9 else -inputs)

    settings = {"noise_multiplier": 1, "recipe": {"steps": 2}, "runs": 4, "canaries": "steered"}
    with pytest.raises(InputError, match="same weights each time"):
        audit(blobs(rows=4), module=nn.Linear(8, 2), fresh_weights=True, **settings)
    with pytest.raises(InputError, match="differentiate twice"):
        audit(blobs(rows=4), module=Branching, **settings)
