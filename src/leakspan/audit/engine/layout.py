"""A job laid out for the compiled loop: rows in order of person, padded to whole vectors, perhaps rotated.

SGD with isotropic noise commutes with any rotation of the weights, and the noise has the same law in every
basis. So a rotation that makes the products smaller changes nothing in law. The weights that the data then
cannot reach are *unseen*: they get nothing but noise, which is drawn once for each reading. Adam works
coordinate by coordinate, so it is never rotated.

- Inputs. Factor them as Xᵀ = QU, with Q orthogonal and U triangular, and train WQ on the rows of Uᵀ. Row r
  now has only r + 1 entries, and the columns beyond the last row's are unseen.
- Classes. A softmax ignores the mean of its K logits, so a logistic model trains only K − 1 rows y, which
  stand for the logits (y, γ Σy) minus their mean. This map keeps lengths when γ = −1/(√K + 1).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.engine.descent import Canaries, Settings, Setup
from leakspan.audit.engine.gradients import Loss, Records
from leakspan.audit.engine.job import Job
from leakspan.audit.engine.vectors import LANES, Indices, Singles, aligned_zeros, whole_vectors
from leakspan.core.arrays import Floats, Labels
from leakspan.training.networks.recipe import Activation, Architecture, Optimiser

# Rotating saves d²/2 of the n × d terms of a product but needs a d × d matrix, so it pays only when the
# rows are few for the columns.
_MOST_ROWS_PER_COLUMN_TO_ROTATE = 2
_MOST_COLUMNS_TO_ROTATE = 4096
_MOST_CLASSES_TO_ROTATE = 32

_STACKED_OUTPUTS = 36
_MOST_COLUMNS_IN_PANELS = 128
_CACHE_ALIASING_COLUMNS = 128


@dataclass(frozen=True, eq=False)
class Layout:
    """`order` lists the job's records as they are stored. The first layer trains `seen` of its columns.

    The first layer's true weights are class_rotation @ trained @ rotation.T, where None rotates nothing.
    """

    job: Job
    setup: Setup
    order: NDArray[np.intp]
    rotation: Singles | None
    class_rotation: Singles | None
    seen: int

    def rotated(self, vectors: Floats | Singles) -> Singles:
        """Inputs or first-layer weights, bias last, in the basis that is trained."""
        singles = vectors.astype(np.float32)
        return singles if self.rotation is None else singles @ self.rotation

    def unrotated(self, vectors: Singles) -> Singles:
        return vectors if self.rotation is None else vectors @ self.rotation.T

    def members(self, runs: range) -> NDArray[np.bool_]:
        """Which stored rows each run may use; a single mask if they all agree."""
        masks = np.ones(len(self.order), dtype=bool) if self.job.members is None else self.job.members
        masks = np.asarray(masks)[None] if np.ndim(masks) == 1 else np.asarray(masks)[runs.start : runs.stop]
        stored = np.full((len(masks), len(self.setup.records.labels)), len(self.job.extra_records()[1]) > 0)
        stored[:, : len(self.order)] = masks[:, self.order]
        return stored


def lay_out(job: Job) -> Layout:
    order, person_starts = _group_by_person(job)
    extra_features, extra_labels = job.extra_records()
    if not len(extra_labels):
        # A placeholder that is never a member still takes the extra person's sampling draw, so all other
        # random draws are the same with and without that person.
        extra_features, extra_labels = np.zeros((1, job.inputs)), np.zeros(1, dtype=np.int64)
    labels = np.concatenate([np.asarray(job.labels)[order], extra_labels])
    inputs = np.ones((len(labels), job.inputs + 1))
    inputs[: len(order), :-1] = np.asarray(job.features)[order]
    inputs[len(order) :, :-1] = extra_features

    rotation = None
    axes = _canary_axes(job)
    spanning = len(inputs) + len(axes)
    if _worth_rotating(job, spanning):
        canary_inputs = axes[:, None] == np.arange(job.inputs + 1)
        basis, triangle = np.linalg.qr(np.vstack([inputs, canary_inputs]).T, mode="complete")
        rotation, inputs = basis.astype(np.float32), triangle[:spanning, : len(inputs)].T

    settings = _settings(job, inputs.shape[1])
    setup = Setup(
        settings,
        _records(inputs, labels, triangular=rotation is not None, full_batch=settings.sampling_rate == 1),
        np.append(person_starts, len(labels)).astype(np.uint32),
        _canaries(job, settings, rotation, inputs.shape[1]),
    )
    return Layout(job, setup, order, rotation, _class_rotation(settings.loss), inputs.shape[1])


def _group_by_person(job: Job) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The records in order of person; and each person's first row, followed by the number of rows."""
    count = len(job.features)
    if job.people is None:
        return np.arange(count), np.arange(count + 1)
    order = np.argsort(job.people, kind="stable")
    _, starts = np.unique(np.asarray(job.people)[order], return_index=True)
    return order, np.append(starts, count)


def _canary_axes(job: Job) -> NDArray[np.int64]:
    """The first layer's columns on which canaries have a gradient. They must be trained, not left unseen."""
    coordinates, _ = job.canary_gradients()
    return np.unique(coordinates[coordinates < math.prod(job.shapes[0])] % (job.inputs + 1))


def _worth_rotating(job: Job, rows: int) -> bool:
    columns = job.inputs + 1
    return (
        job.recipe.optimiser is Optimiser.SGD
        and LANES < columns <= _MOST_COLUMNS_TO_ROTATE
        and rows < _MOST_ROWS_PER_COLUMN_TO_ROTATE * columns
    )


def _loss(job: Job) -> Loss:
    """Classes are not rotated when there is a canary, since its gradient would move their mean too."""
    if (
        job.recipe.model is Architecture.LOGISTIC
        and job.recipe.optimiser is Optimiser.SGD
        and job.canaries is None
        and 2 < job.classes <= _MOST_CLASSES_TO_ROTATE
    ):
        return Loss(int(job.classes) - 1, -1 / (math.sqrt(job.classes) + 1), tanh=False)
    return Loss(int(job.shapes[-1][0]), 0.0, tanh=job.recipe.activation is Activation.TANH)


def _class_rotation(loss: Loss) -> Singles | None:
    if not loss.last_class:
        return None
    classes = loss.outputs + 1
    logits = np.vstack([np.eye(loss.outputs), np.full(loss.outputs, loss.last_class)])
    return np.column_stack([logits - logits.mean(axis=0), np.full(classes, classes**-0.5)]).astype(np.float32)


def _settings(job: Job, seen: int) -> Settings:
    recipe, loss = job.recipe, _loss(job)
    logistic = recipe.model is Architecture.LOGISTIC
    same_batches = recipe.sampling_rate == 1 and (job.members is None or np.ndim(job.members) == 1)
    return Settings(
        first_shape=(loss.outputs if logistic else recipe.hidden, _row_length(seen)),
        second_shape=(0, LANES) if logistic else (loss.outputs, whole_vectors(recipe.hidden + 1)),
        loss=loss,
        stack=max(_STACKED_OUTPUTS // loss.outputs, 1) if logistic and same_batches else 1,
        sampling_rate=recipe.sampling_rate,
        clip=recipe.clip if job.clipped else math.inf,
        deviation=float(job.noise_multiplier) * recipe.clip,
        divisor=float(job.divisor),
        learning_rate=recipe.learning_rate,
        adam=recipe.optimiser is Optimiser.ADAM,
    )


def _row_length(columns: int) -> int:
    """The stored length of a row, in whole vectors.

    Rows that lie a large power of two apart would evict each other from the cache, so those get padding.
    """
    length = whole_vectors(columns)
    return length + LANES if length % _CACHE_ALIASING_COLUMNS == 0 else length


def _records(inputs: Floats, labels: Labels, *, triangular: bool, full_batch: bool) -> Records:
    count, seen = inputs.shape
    features = aligned_zeros(whole_vectors(count), _row_length(seen))
    features[:count, :seen] = inputs
    # Panels are a second copy of the features. With long rows, that costs more cache than it saves time.
    panelled = full_batch and seen <= _MOST_COLUMNS_IN_PANELS
    panels = aligned_zeros(len(features) // LANES if panelled else 0, seen, LANES)
    panels[:] = features[: len(panels) * LANES, :seen].reshape(-1, LANES, seen).transpose(0, 2, 1)
    squared_lengths = np.einsum("ij,ij->i", inputs, inputs).astype(np.float32)
    return Records(features, panels, labels.astype(np.float32), squared_lengths, seen, triangular)


def _canaries(job: Job, settings: Settings, rotation: Singles | None, seen: int) -> Canaries:
    first_size, stored_first_size = math.prod(job.shapes[0]), math.prod(settings.first_shape)
    positions: list[Indices] = [np.zeros(0, dtype=np.uint32)]
    values: list[Singles] = [np.zeros(0, dtype=np.float32)]
    for coordinate, value in zip(*job.canary_gradients(), strict=True):
        if coordinate < first_size:
            row, column = divmod(int(coordinate), job.shapes[0][1])
            row_start = row * settings.first_shape[1]
        else:
            row, column = divmod(int(coordinate) - first_size, job.shapes[1][1])
            row_start = stored_first_size + row * settings.second_shape[1]
        if coordinate < first_size and rotation is not None:
            positions.append(np.arange(row_start, row_start + seen, dtype=np.uint32))
            values.append(rotation[column, :seen] * np.float32(value))
        else:
            positions.append(np.array([row_start + column], dtype=np.uint32))
            values.append(np.array([value], dtype=np.float32))
    starts = np.cumsum([len(part) for part in positions], dtype=np.uint32)
    return Canaries(starts, np.concatenate(positions), np.concatenate(values))
