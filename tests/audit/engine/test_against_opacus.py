"""With σ = 0 and q = 1 the weights must match Opacus, which shares no code with us, to a relative 1e-5."""

import importlib.util

import numpy as np
import pytest

from leakspan.audit.engine import AllWeights, train_runs
from leakspan.training.networks.network import flatten
from tests.audit.engine.jobs import MODELS, make_job
from tests.needs import missing


def opacus_weights(job):
    if importlib.util.find_spec("opacus") is None:
        missing("the extra `torch` is not installed")
    import torch
    from opacus import GradSampleModule
    from opacus.optimizers import DPOptimizer

    recipe = job.recipe
    layers = [torch.nn.Linear(columns - 1, rows, dtype=torch.float64) for rows, columns in job.shapes]
    for layer, initial in zip(layers, job.initial, strict=True):
        layer.load_state_dict({"weight": torch.tensor(initial[:, :-1]), "bias": torch.tensor(initial[:, -1])})
    activation = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[recipe.activation]
    hidden = [module for layer in layers[:-1] for module in (layer, activation())]
    model = GradSampleModule(torch.nn.Sequential(*hidden, layers[-1]))
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[recipe.optimiser]
    optimiser = DPOptimizer(
        kind(model.parameters(), lr=recipe.learning_rate),
        noise_multiplier=0,
        max_grad_norm=recipe.clip,
        expected_batch_size=job.divisor,
    )
    features, labels, criterion = (
        torch.tensor(job.features),
        torch.tensor(job.labels),
        torch.nn.CrossEntropyLoss(),
    )
    if job.classes == 2:
        labels, criterion = labels[:, None].double(), torch.nn.BCEWithLogitsLoss()
    for _ in range(recipe.steps):
        optimiser.zero_grad()
        criterion(model(features), labels).backward()
        optimiser.step()
    return flatten(tuple(np.column_stack([layer.weight.detach(), layer.bias.detach()]) for layer in layers))


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("shape", [(100, 12), (30, 70)])
def test_matches_opacus(model, optimiser, shape):
    job = make_job(model, *shape, optimiser=optimiser, steps=20, noise_multiplier=0)
    expected = opacus_weights(job)
    actual = train_runs(job, range(1), AllWeights()).final[0]
    assert np.linalg.norm(actual - expected) <= 1e-5 * np.linalg.norm(expected)
