"""Small jobs, and the same jobs run by the plain trainer."""

import numpy as np

from leakspan.audit.engine import Job
from leakspan.core.randomness import Rehearsal
from leakspan.training.networks.descent import dp_sgd_steps
from leakspan.training.networks.network import layer_shapes
from leakspan.training.networks.recipe import Recipe

MODELS = {
    "binary": ("logistic", 2),
    "softmax": ("logistic", 5),
    "binary mlp": ("mlp", 2),
    "softmax mlp": ("mlp", 7),
    "tanh mlp": ("mlp", 3),
}


def make_job(
    model, rows, inputs, *, optimiser="sgd", sampling_rate=1, steps=8, learning_rate=None, clip=0.8, **changes
):
    """Random records of many lengths, so that some gradients are clipped and some are not."""
    architecture, classes = MODELS[model]
    learning_rate = learning_rate or {"sgd": 0.5, "adam": 0.05}[optimiser]
    activation = "tanh" if "tanh" in model else "relu"
    recipe = Recipe(architecture, 19, optimiser, sampling_rate, steps, learning_rate, clip, activation)
    generator = np.random.default_rng(0)
    features = generator.normal(size=(rows, inputs)) * generator.uniform(0, 3, (rows, 1)) / np.sqrt(inputs)
    shapes = layer_shapes(recipe, inputs, classes)
    settings = {
        "labels": generator.integers(classes, size=rows),
        "initial": tuple(generator.normal(0, 0.2, shape) for shape in shapes),
        "noise_multiplier": 1.0,
        "divisor": sampling_rate * max(rows, 1),
        "seed": 0,
    }
    return Job(recipe, features, classes=classes, **(settings | changes))


def plain_steps(job, seed=0):
    """The weights after each step. The job may have people, an extra and one canary, but no members."""
    people = np.arange(len(job.labels)) if job.people is None else job.people
    extra_features, extra_labels = job.extra_records()
    people = np.append(people, np.full(len(extra_labels), people.max() + 1))
    order = np.argsort(people, kind="stable")
    canary = None
    if job.canaries is not None:
        (coordinate,), (value,) = job.canary_gradients()
        canary = value * (np.arange(job.size) == coordinate)
    steps = dp_sgd_steps(
        np.vstack([job.features, extra_features])[order],
        np.append(job.labels, extra_labels)[order],
        job.recipe,
        noise_multiplier=job.noise_multiplier,
        divisor=job.divisor,
        initial=job.initial,
        randomness=Rehearsal(seed),
        starts=np.append(np.unique(people[order], return_index=True)[1], len(people)),
        canary=canary,
    )
    return list(steps)
