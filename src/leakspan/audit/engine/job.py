"""What the engine is asked to train. A job is plain data, so it can be sent to another process."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakspan.audit.limits import ENGINE_RECORDS
from leakspan.core import checks
from leakspan.core.arrays import Floats, Labels
from leakspan.core.errors import InputError
from leakspan.training.networks.network import Weights, layer_shapes, unflatten
from leakspan.training.networks.recipe import Recipe

# The engine works in 32-bit floats, where the squared length of a larger record could overflow.
_LARGEST_FEATURE = 1e12


@dataclass(frozen=True, eq=False)
class Extra:
    """One more person, sampled independently: a single record, or several rows that are clipped together."""

    features: ArrayLike
    labels: ArrayLike


@dataclass(frozen=True, eq=False)
class GradientCanaries:
    """People whose gradient is always sign × clip on one coordinate of the flat weights.

    Each is sampled independently, and joins the clipped sum before the noise and the optimiser.
    """

    coordinates: ArrayLike
    signs: ArrayLike


@dataclass(frozen=True, eq=False)
class Job:
    """DP-SGD on one table, to be run many times with independent noise and batches.

    Each step adds N(0, (noise_multiplier × clip)²) to the sum of clipped gradients, and divides by `divisor`.

    - `initial`: the weights that all runs start from. By default each run draws its own.
    - `people`: one key per row. Rows with the same key are sampled together, and their mean gradient is
      clipped.
    - `members`: which rows may be used. One mask for all runs, or one for each run number.
    - `clipped`: False for ordinary training.
    """

    recipe: Recipe
    features: Floats
    labels: Labels
    classes: int
    noise_multiplier: float
    divisor: float
    seed: int
    _: KW_ONLY
    initial: Weights | None = None
    people: NDArray[Any] | None = None
    extra: Extra | None = None
    canaries: GradientCanaries | None = None
    members: NDArray[np.bool_] | None = None
    clipped: bool = True

    def __post_init__(self) -> None:
        checks.whole("classes", self.classes, least=2)
        checks.non_negative("noise multiplier", self.noise_multiplier)
        checks.positive("divisor", self.divisor)
        checks.whole("seed", self.seed)
        if np.ndim(self.features) != 2:
            raise InputError("The features must be a matrix, with one row a record.")
        count = len(self.features)
        ENGINE_RECORDS.check(count, "Audit on a sample of the rows.")
        self._check_records(np.asarray(self.features), np.asarray(self.labels))
        self._check_records(*self.extra_records())
        self._check_canaries(*self.canary_gradients())
        if self.initial is not None and tuple(np.shape(layer) for layer in self.initial) != self.shapes:
            raise InputError(f"The initial weights must be layers of shapes {self.shapes}.")
        if self.people is not None and np.shape(self.people) != (count,):
            raise InputError("The people must be given as one key for each record.")
        if self.members is not None:
            masks = np.asarray(self.members)
            if masks.dtype != bool or masks.ndim not in (1, 2) or masks.shape[-1] != count:
                raise InputError("The members must be true or false for each record, once or for each run.")

    @property
    def inputs(self) -> int:
        return int(np.shape(self.features)[1])

    @property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        """Each layer's (outputs, inputs + 1)."""
        return layer_shapes(self.recipe, self.inputs, self.classes)

    @property
    def size(self) -> int:
        """The number of weights."""
        return sum(map(math.prod, self.shapes))

    def unflatten(self, flat: ArrayLike) -> Weights:
        """One run's flat weights as layers."""
        return unflatten(np.asarray(flat, dtype=np.float64), tuple(np.empty(shape) for shape in self.shapes))

    def extra_records(self) -> tuple[Floats, Labels]:
        """The extra person's rows and labels; empty if there is no such person."""
        if self.extra is None:
            return np.zeros((0, self.inputs)), np.zeros(0, dtype=np.int64)
        return np.atleast_2d(self.extra.features), np.atleast_1d(self.extra.labels)

    def canary_gradients(self) -> tuple[NDArray[np.int64], Floats]:
        """The canaries' coordinates, and what each adds there."""
        if self.canaries is None:
            return np.zeros(0, dtype=np.int64), np.zeros(0)
        return np.atleast_1d(self.canaries.coordinates), np.atleast_1d(self.canaries.signs) * self.recipe.clip

    def _check_records(self, features: Floats, labels: Labels) -> None:
        if labels.ndim != 1 or features.shape != (len(labels), self.inputs):
            raise InputError(f"Each record must have {self.inputs} features and one label.")
        if not np.all(np.abs(features) <= _LARGEST_FEATURE):
            raise InputError(
                f"Every feature must be a number within ±{_LARGEST_FEATURE:g}. Fill in or rescale the others."
            )
        if not np.all(np.isin(labels, np.arange(self.classes))):
            raise InputError(f"The labels must be class numbers, from 0 to {self.classes - 1}.")

    def _check_canaries(self, coordinates: NDArray[np.int64], values: Floats) -> None:
        if coordinates.ndim != 1 or values.shape != coordinates.shape:
            raise InputError("Each gradient canary must have one coordinate and one sign.")
        if coordinates.dtype.kind not in "iu" or np.any((coordinates < 0) | (coordinates >= self.size)):
            raise InputError(f"A canary's coordinate must be a whole number from 0 to {self.size - 1}.")
        if not np.all(np.abs(values) <= self.recipe.clip):
            raise InputError("A canary's sign must be within ±1: a longer gradient would have been clipped.")
