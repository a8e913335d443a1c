"""What is kept of each model. The models themselves are dropped, which is what bounds the memory.

Every product here is made run by run, by NumPy's stacked `@`, so its rounding does not depend on the block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from leakspan.audit.engine.layout import Layout
from leakspan.audit.engine.vectors import Singles
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.training.networks.network import activated


class Reader(NamedTuple):
    """`read` turns a block's layers into one array of `shape` per run, using `room` floats per run."""

    shape: tuple[int, ...]
    room: int
    read: Callable[[list[Singles]], Singles]


@dataclass(frozen=True, eq=False)
class Logits:
    """The outputs for some probe records: shape (probes, outputs), with one output for two classes."""

    features: ArrayLike

    def reader(self, layout: Layout) -> Reader:
        shapes = layout.job.shapes
        features = _matrix("probe record", self.features, layout.job.inputs)
        probes = layout.rotated(np.column_stack([features, np.ones(len(features))]))

        # A model that diverged reads as NaN or infinity, which the caller reports in its own words.
        @np.errstate(over="ignore", invalid="ignore")
        def read(layers: list[Singles]) -> Singles:
            outputs = layers[0] @ probes.T
            for layer in layers[1:]:
                outputs = (
                    layer[:, :, :-1] @ activated(outputs, layout.job.recipe.activation) + layer[:, :, -1:]
                )
            return outputs.transpose(0, 2, 1)

        return Reader((len(probes), shapes[-1][0]), len(probes) * sum(rows for rows, _ in shapes), read)


@dataclass(frozen=True, eq=False)
class Projections:
    """The products of the flat weights with some directions: shape (directions,)."""

    directions: ArrayLike

    def reader(self, layout: Layout) -> Reader:
        directions = _matrix("direction", self.directions, layout.job.size).astype(np.float32)
        rows, columns = layout.job.shapes[0]
        first = directions[:, : rows * columns]
        first[:] = layout.rotated(first.reshape(-1, columns)).reshape(first.shape)

        def read(layers: list[Singles]) -> Singles:
            return (directions @ _flattened(layers)[:, :, None])[:, :, 0]

        return Reader((len(directions),), len(directions), read)


@dataclass(frozen=True)
class AllWeights:
    """The flat weights: shape (job.size,)."""

    def reader(self, layout: Layout) -> Reader:
        def read(layers: list[Singles]) -> Singles:
            return _flattened([layout.unrotated(layers[0]), *layers[1:]])

        return Reader((layout.job.size,), layout.job.size, read)


Reading: TypeAlias = Logits | Projections | AllWeights


def _matrix(name: str, rows: ArrayLike, columns: int) -> Floats:
    matrix = np.atleast_2d(np.asarray(rows, dtype=np.float64))
    if matrix.shape[1:] != (columns,):
        raise InputError(f"Each {name} must have {columns} numbers, not {matrix.shape[-1]}.")
    return matrix


def _flattened(layers: list[Singles]) -> Singles:
    return np.concatenate([layer.reshape(len(layer), -1) for layer in layers], axis=1)
