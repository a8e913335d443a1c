"""A trained model: all that may be published, and nothing else."""

import math
from dataclasses import dataclass

from leakspan.accounting.accountant import Accounting
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.guarantee import Guarantee
from leakspan.core.results import Result
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.schema import Schema
from leakspan.tables.table import Table
from leakspan.training.arrays import DataSource, FeatureArrays, feature_arrays
from leakspan.training.encoding import Encoding, OneHot
from leakspan.training.examples import Examples
from leakspan.training.frames import frame_examples, person_if_present, read_leniently, typed_columns
from leakspan.training.networks import network
from leakspan.training.networks.network import Weights
from leakspan.training.networks.recipe import Optimiser, Recipe
from leakspan.training.reliability import Band

# Limits on the standard deviation that the noise of all the steps adds to one weight. For scale, useful
# weights on standardised inputs are near 1.
_HARMFUL_DRIFT, _HARMLESS_DRIFT = 0.5, 0.1


@dataclass(frozen=True, eq=False)
class Model(Result):
    """A private classifier. Every field is a public fact, or a noisy result that `accounting` has priced.

    - `weights`: one matrix per layer, with the bias in the last column.
    - `classes`: the names of the classes, in the order of the outputs.
    - `recipe`: how it was trained.
    - `people`: the public, rounded number of people that the user stated.
    - `guarantee`: its ε and δ, under the adjacency that was asked for.
    - `accounting`: the noisy steps that were taken, and their ε under each adjacency.
    - `schema`, `label`, `encoding`: the table's columns, the one predicted, and how the others become
      inputs. They are None for a model trained on arrays.
    - `calibration`: the noisy share of each class at each predicted probability, if it was recalibrated.
    """

    weights: Weights
    classes: tuple[str, ...]
    recipe: Recipe
    people: int
    guarantee: Guarantee
    accounting: Accounting
    schema: Schema | None
    label: str | None
    encoding: Encoding | None
    calibration: tuple[Band, ...] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads: none if it takes arrays."""
        return () if self.encoding is None else self.encoding.columns

    @property
    def inputs(self) -> int:
        return int(self.weights[0].shape[1]) - 1

    @property
    def noise_multiplier(self) -> float:
        """The noise multiplier of the training steps, which come last in the schedule."""
        return self.accounting.schedule[-1].noise_multiplier

    @property
    def divisor(self) -> float:
        """What each step's noisy gradient sum was divided by: the expected batch size, from public facts."""
        return self.recipe.sampling_rate * self.people

    @property
    def calmer_learning_rate(self) -> float | None:
        """A lower learning rate to try, if SGD's noise would drown the weights. It uses public facts only."""
        recipe = self.recipe
        drift_per_unit_rate = recipe.clip * self.noise_multiplier * math.sqrt(recipe.steps) / self.divisor
        if recipe.optimiser is Optimiser.SGD and recipe.learning_rate * drift_per_unit_rate > _HARMFUL_DRIFT:
            return _HARMLESS_DRIFT / drift_per_unit_rate
        return None

    def probabilities(self, source: DataSource, options: ReadOptions | None = None) -> Floats:
        """The probability of each class (columns) for each row of `source`, which is read with `options`."""
        if self.schema is None or self.encoding is None:
            features = self._arrays(source).finite_features()
        else:
            table = self.read(source, options)
            features = self.encoding.encode(typed_columns(table, self.schema, self.encoding.columns))
        return network.probabilities(self.weights, features, self.recipe.activation)

    def examples(self, source: DataSource, options: ReadOptions | None = None) -> Examples:
        """The rows of `source` that have a known label, read with `options` and encoded as in training."""
        if self.schema is None or self.encoding is None or self.label is None:
            return self._arrays(source).examples(self.classes)
        table = self.read(source, options)
        persons = person_if_present(table, self.schema)
        frame = typed_columns(table, self.schema, [*self.encoding.columns, self.label, *persons])
        return frame_examples(frame, self.encoding, self.label, self.schema.person, self.classes)

    def read(self, source: DataSource, options: ReadOptions | None = None) -> Table:
        """Read `source` with `options`, as a table with the columns that the model was trained on."""
        if self.schema is None:
            raise InputError("This model learns from arrays of features, which have no named columns.")
        return read_leniently(source, self.schema, options)

    def unknown_cells(self, table: Table) -> dict[str, int]:
        """For each column that it reads, how many cells of `table` are missing, unreadable or unlisted."""
        if self.schema is None or self.encoding is None:
            return {}
        frame, counts = typed_columns(table, self.schema, self.columns), {}
        for feature in self.encoding.features:
            cells = frame[feature.column].drop_nulls()
            known = int(cells.is_in(feature.values).sum()) if isinstance(feature, OneHot) else len(cells)
            counts[feature.column] = frame.height - known
        return counts

    def _arrays(self, source: DataSource) -> FeatureArrays:
        arrays = feature_arrays(source)
        if arrays.width != self.inputs:
            raise InputError(
                f"The model takes {self.inputs} features a row, not {arrays.width}. "
                "Use the encoder that made its training features."
            )
        return arrays
