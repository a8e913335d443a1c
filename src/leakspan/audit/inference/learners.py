"""Ways to train a model like the attacked one. A learner is plain data, so it can travel to a worker."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from leakspan.audit import engine
from leakspan.audit.canaries.design import Dataset
from leakspan.audit.inference.boosters import Boosters, Margins
from leakspan.audit.inference.inputs import Inputs
from leakspan.audit.inference.outputs import outputs_of
from leakspan.audit.inference.refits import Refits
from leakspan.audit.predictors import class_logits, widened
from leakspan.audit.subjects.user_code import USER_CODE_LOCK, UserCode
from leakspan.core.arrays import Floats, Integers
from leakspan.core.errors import InputError
from leakspan.training.model import Model
from leakspan.training.networks import network
from leakspan.training.networks.recipe import Architecture, Optimiser, Recipe

Predictor: TypeAlias = Callable[[Inputs], Floats]
"""From rows to logits, with one column per class; or to one column of numbers."""

# A large table does not stay in the cache, so a small model spends its time reading it.
_PRODUCTS_PER_INPUT_READ = 10
_ORDINARY_BATCH = 100
_ORDINARY_STEPS = 400
_ORDINARY_RATE = {Architecture.LOGISTIC: 0.03, Architecture.MLP: 0.01}


@dataclass(frozen=True)
class BuiltIn:
    """The built-in models, trained by the fast engine. Without noise there is no clipping either.

    The noise multiplier and the divisor are given per person, and are multiplied by the number of people
    trained on. A step then has the same mean and the same noise as in the attacked training, whatever the
    size of the reference's training set.
    """

    recipe: Recipe
    noise_per_person: float = 0.0
    divisor_per_person: float | None = None

    def trained(self, data: Dataset, persons: Integers, seed: int) -> Predictor:
        people = len(np.unique(persons))
        job = engine.Job(
            self.recipe,
            data.features,
            data.labels,
            data.classes,
            self.noise_per_person * people,
            (self.divisor_per_person or self.recipe.sampling_rate) * people,
            seed,
            people=persons if people < data.rows else None,
            clipped=self.noise_per_person > 0,
        )
        weights = job.unflatten(engine.train_runs(job, range(1), engine.AllWeights(), threads=1).final[0])
        return functools.partial(network.class_logits, weights)

    def products(self, rows: int, inputs: int, classes: int) -> float:
        """A rough measure of the work of one training."""
        weights = sum(map(np.prod, network.layer_shapes(self.recipe, inputs, classes)))
        products_per_row = weights + _PRODUCTS_PER_INPUT_READ * inputs
        return float(products_per_row * self.recipe.steps * max(self.recipe.sampling_rate * rows, 1))


def like_model(model: Model, members: int) -> BuiltIn:
    """A learner with the model's own recipe and noise.

    If the members are under half of the model's stated number of people, they are taken to be a sample of
    its training set.
    """
    trained_on = members if 2 * members >= model.people else model.people
    return BuiltIn(model.recipe, model.noise_multiplier / trained_on, model.divisor / trained_on)


def ordinary(architecture: Architecture, people: int) -> BuiltIn:
    """Adam with no penalty and no early stop. The MLP learns a table of some hundred people by heart."""
    rate = min(1.0, _ORDINARY_BATCH / people)
    recipe = Recipe(architecture, None, Optimiser.ADAM, rate, _ORDINARY_STEPS, _ORDINARY_RATE[architecture])
    return BuiltIn(recipe)


@dataclass(frozen=True)
class Trainer:
    """The user's function from (data, seed) to a model."""

    train: UserCode

    def trained(self, data: Dataset, persons: Integers, seed: int) -> Predictor:
        with USER_CODE_LOCK:
            model = self.train(dataclasses.replace(data, features=_singles(data.features)), seed)
        return lambda inputs: outputs_of(model, _singles(inputs), data.classes)


@dataclass(frozen=True)
class Clones:
    """Unfitted copies of a scikit-learn estimator. `settings` lets a checkpoint tell it from another."""

    estimator: Any = field(compare=False)
    labels: tuple[Any, ...]
    settings: str

    def trained(self, data: Dataset, persons: Integers, seed: int) -> Predictor:
        from sklearn.base import clone

        copy = clone(self.estimator)
        copy.set_params(**{name: seed for name in copy.get_params() if name.endswith("random_state")})
        try:
            copy.fit(data.features, np.array(self.labels)[data.labels] if self.labels else data.labels)
        except Exception as error:
            raise InputError(
                f"A clone of the estimator failed to fit, with {type(error).__name__}: {error}. "
                "Give the tables as the kind of frame that it was fitted on, or give a trainer."
            ) from error
        if not self.labels:
            return lambda inputs: outputs_of(copy, inputs, 0)
        places = [self.labels.index(seen) for seen in copy.classes_]

        def probabilities(inputs: Inputs) -> Floats:
            # A clone may never have seen a rare class.
            placed = np.zeros((len(inputs), data.classes))
            placed[:, places] = copy.predict_proba(inputs)
            return placed

        def margins(inputs: Inputs) -> Floats:
            seen = widened(copy.decision_function(inputs).reshape(len(inputs), -1))
            placed = np.full((len(inputs), data.classes), seen.min())
            placed[:, places] = seen
            return placed

        model = probabilities if hasattr(copy, "predict_proba") else Margins(margins)
        return lambda inputs: class_logits(model, inputs, data.classes)


def clones_of(estimator: Any, rounds: int | None = None) -> Clones | None:
    """None unless it is a fitted estimator that a clone would learn afresh.

    A boosted model's clones get its number of `rounds`, since its early stopping needs rows kept apart.
    """
    if not all(hasattr(estimator, name) for name in ("get_params", "fit")):
        return None
    if hasattr(estimator, "predict_proba") and not hasattr(estimator, "classes_"):
        return None
    try:
        from sklearn.base import clone

        blank = clone(estimator)
    except (ImportError, RuntimeError, TypeError):
        return None
    # A frozen estimator is its own clone, and has seen every member.
    if blank is estimator or hasattr(blank, "classes_"):
        return None
    # XGBoost's random forests grow all their trees in one round.
    if rounds is not None and not type(blank).__name__.startswith("XGBRF"):
        stopping = [name for name in blank.get_params() if name.startswith(("early_stopping", "callbacks"))]
        blank.set_params(n_estimators=rounds, **dict.fromkeys(stopping))
    return Clones(
        blank,
        tuple(np.asarray(getattr(estimator, "classes_", ())).tolist()),
        repr((type(blank), blank.get_params())),
    )


Learner: TypeAlias = BuiltIn | Refits | Trainer | Clones | Boosters


def _singles(inputs: Inputs) -> Inputs:
    """A trainer gets float32, as in an audit."""
    return (
        inputs.astype(np.float32) if isinstance(inputs, np.ndarray) and inputs.dtype.kind == "f" else inputs
    )
