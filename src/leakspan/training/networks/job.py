"""Training a network: checked and priced first, then fitted, then scored on test rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from leakspan.accounting.accountant import Accounting
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Adjacency, Guarantee
from leakspan.core.progress import announce, progress
from leakspan.core.randomness import Randomness
from leakspan.tables.dialect import ReadOptions
from leakspan.training import limits
from leakspan.training.arrays import DataSource
from leakspan.training.evaluation import Evaluation, compared, ordinary_weights
from leakspan.training.family import Evaluator
from leakspan.training.model import Model
from leakspan.training.networks.descent import dp_sgd_steps
from leakspan.training.networks.network import class_logits, initial_weights, layer_shapes
from leakspan.training.networks.pricing import Price, price
from leakspan.training.networks.recalibrating import recalibrated
from leakspan.training.networks.recipe import Recipe
from leakspan.training.records import recipe_record
from leakspan.training.sources import ArrayData, TableData


@dataclass(frozen=True, eq=False)
class NetworkJob:
    data: ArrayData | TableData
    recipe: Recipe
    cost: Price

    @property
    def columns(self) -> tuple[str, ...]:
        return self.data.unscaled.columns if isinstance(self.data, TableData) else ()

    @property
    def accounting(self) -> Accounting:
        return self.cost.accounting

    @property
    def settings(self) -> Mapping[str, Any]:
        asked = {} if self.cost.recalibration_noise is None else {"recalibrate": True}
        return {**recipe_record(self.recipe), **asked}

    def fit(self, guarantee: Guarantee, noise: Randomness) -> Model:
        data, recipe, cost = self.data, self.recipe, self.cost
        examples, encoding = data.private_examples(cost.standardising_noise, noise)
        weights = initial_weights(
            recipe, data.width, len(data.classes), np.random.default_rng(noise.words(4))
        )
        steps = dp_sgd_steps(
            examples.features,
            examples.labels,
            recipe,
            noise_multiplier=cost.noise_multiplier,
            divisor=recipe.sampling_rate * data.people,
            initial=weights,
            randomness=noise,
            starts=examples.starts,
        )
        with progress("Training", recipe.steps) as advance, np.errstate(all="ignore"):
            for updated in steps:
                weights = updated
                advance(1)
        if not all(np.isfinite(layer).all() for layer in weights):
            raise InputError("The weights overflowed. Give a smaller learning rate or clip.")
        bands = None
        if cost.recalibration_noise is not None:
            weights, bands = recalibrated(
                weights, recipe.activation, examples, cost.recalibration_noise, noise
            )
        return Model(
            weights,
            data.classes,
            recipe,
            data.people,
            guarantee,
            cost.accounting,
            data.schema,
            data.label,
            encoding,
            bands,
        )

    def evaluator(self, test: DataSource, options: ReadOptions | None) -> Evaluator:
        encode, activation = self.data.read_test(test, options), self.recipe.activation
        if len(encode(None).labels) == 0:
            raise InputError("No test row has one of the model's classes as its label. Check the test file.")

        def evaluate(model: Model) -> Evaluation:
            announce("Training an ordinary model, for comparison")
            examples, exact_encoding = self.data.exact_examples()
            rows = encode(model.encoding)
            with np.errstate(all="ignore"):
                ordinary = ordinary_weights(examples, self.recipe)
                return compared(
                    rows.labels,
                    class_logits(model.weights, rows.features, activation),
                    class_logits(ordinary, encode(exact_encoding).features, activation),
                )

        return evaluate


def network_job(
    data: ArrayData | TableData,
    recipe: Recipe,
    *,
    recalibrate: bool,
    epsilon: float,
    delta: float,
    adjacency: Adjacency,
) -> NetworkJob:
    layer_shapes(recipe, data.width, len(data.classes))
    limits.FEATURE_CELLS.check(data.people * data.width, "Drop some columns, or train on fewer people.")
    cost = price(
        recipe,
        epsilon=epsilon,
        delta=delta,
        adjacency=adjacency,
        standardises=data.needs_scales,
        recalibrates=recalibrate,
    )
    return NetworkJob(data, recipe, cost)
