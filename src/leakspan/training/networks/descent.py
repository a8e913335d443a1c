"""DP-SGD on arrays: the trainer behind every released model, and the reference for the audit's engine."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from leakspan.core import checks
from leakspan.core.arrays import Floats, Integers, Labels
from leakspan.core.errors import InputError
from leakspan.core.randomness import Randomness
from leakspan.mechanisms.rounded_gaussian import MOST_CONTRIBUTIONS, noise_grid
from leakspan.training.networks.clipping import clipped_gradient_sum, clipped_mean_sum
from leakspan.training.networks.network import Weights, flatten, summed_gradient, unflatten
from leakspan.training.networks.recipe import ADAM_DECAYS, ADAM_STABILISER, Optimiser, Recipe
from leakspan.training.networks.sampling import poisson_sample


def descend(recipe: Recipe, initial: Weights, gradient_at: Callable[[Weights], Floats]) -> Iterator[Weights]:
    """The weights after each step of the recipe's optimiser. `gradient_at` gives a flat mean gradient."""
    position = flatten(initial)
    mean, mean_square = np.zeros_like(position), np.zeros_like(position)
    mean_decay, square_decay = ADAM_DECAYS
    weights = unflatten(position, initial)
    for step in range(1, recipe.steps + 1):
        direction = gradient_at(weights)
        if recipe.optimiser is Optimiser.ADAM:
            mean = mean_decay * mean + (1 - mean_decay) * direction
            mean_square = square_decay * mean_square + (1 - square_decay) * direction**2
            spread = np.sqrt(mean_square / (1 - square_decay**step))
            direction = mean / (1 - mean_decay**step) / (spread + ADAM_STABILISER)
        position = position - recipe.learning_rate * direction
        weights = unflatten(position, initial)
        yield weights


def dp_sgd_steps(
    features: Floats,
    labels: Labels,
    recipe: Recipe,
    *,
    noise_multiplier: float,
    divisor: float,
    initial: Weights,
    randomness: Randomness,
    starts: Integers | None = None,
    canary: Floats | None = None,
) -> Iterator[Weights]:
    """The weights after each step of DP-SGD.

    Person p holds the rows from starts[p] up to starts[p + 1]; by default each row is a person. `canary` is
    one more person, whose flat gradient is always that vector. `divisor` and `initial` must be public.

    Claim: all the steps together are `Steps(recipe.sampling_rate, noise_multiplier, recipe.steps)`, up to
    the sampler's error. At each step, each person is sampled independently and at the exact rate
    (`poisson_sample`), and contributes one integer vector no longer than the grid's radius (`clipping`).
    The exact sum gets rounded Gaussian noise whose deviation is at least `noise_multiplier` times that
    radius (`NoiseGrid`), even when the batch is empty. All that follows is computed from that noisy sum
    and from public values: the divisor is never the size of the batch or of the table.
    """
    features = np.ascontiguousarray(features, dtype=np.float64)
    labels = np.ascontiguousarray(labels, dtype=np.int64)
    first_rows = np.arange(len(labels) + 1, dtype=np.int64) if starts is None else starts
    _check_shapes(features, labels, first_rows, initial)
    grid = noise_grid(noise_multiplier)
    scale = recipe.clip / checks.positive("divisor", divisor)

    def noisy_gradient(weights: Weights) -> Floats:
        batch = poisson_sample(len(first_rows) - 1, recipe.sampling_rate, randomness)
        total = clipped_gradient_sum(
            weights, features, labels, first_rows, batch, recipe.clip, grid.radius, recipe.activation
        )
        if canary is not None and len(poisson_sample(1, recipe.sampling_rate, randomness)):
            total += clipped_mean_sum(canary[None], np.arange(2), recipe.clip, grid.radius)
        return grid.noisy(total, randomness) * scale

    return descend(recipe, initial, noisy_gradient)


def noiseless_steps(
    features: Floats,
    labels: Labels,
    recipe: Recipe,
    *,
    clipped: bool,
    initial: Weights,
    generator: np.random.Generator,
) -> Iterator[Weights]:
    """The weights after each step of the recipe without noise. Nothing about them is private."""
    divisor = recipe.sampling_rate * max(len(labels), 1)

    def gradient(weights: Weights) -> Floats:
        batch = (
            slice(None) if recipe.sampling_rate == 1 else generator.random(len(labels)) < recipe.sampling_rate
        )
        clip = recipe.clip if clipped else None
        return summed_gradient(weights, features[batch], labels[batch], clip, recipe.activation) / divisor

    return descend(recipe, initial, gradient)


def final(steps: Iterator[Weights]) -> Weights:
    """Run the steps to their end."""
    return deque(steps, maxlen=1)[0]


def _check_shapes(features: Floats, labels: Labels, starts: Integers, initial: Weights) -> None:
    """The compiled loops do not check their indices."""
    if features.shape != (len(labels), initial[0].shape[1] - 1):
        raise InputError("The features must have one row for each label, and one column for each input.")
    if np.any((labels < 0) | (labels >= max(len(initial[-1]), 2))):
        raise InputError("The labels must be class numbers, from 0.")
    if starts[0] != 0 or starts[-1] != len(labels) or np.any(np.diff(starts) < 1):
        raise InputError("The people's first rows must rise from 0 to the number of rows.")
    if len(starts) > MOST_CONTRIBUTIONS:
        raise InputError(f"Too many people: the limit is {MOST_CONTRIBUTIONS:,}.")
