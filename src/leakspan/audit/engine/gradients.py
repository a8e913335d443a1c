"""Sums of clipped gradients, without ever forming one record's gradient.

In a dense layer with inputs h (bias included) and back-propagated errors e, a record's gradient is e ⊗ h, of
squared length ‖e‖²‖h‖². So the errors are scaled by the clipping factor, and one product gives the sum.

Records are taken a chunk at a time, one to a column, so that the backward pass finds them still in the cache.
"""

from typing import NamedTuple

import numpy as np

from leakspan.audit.engine.elementary import exp, maximum, minimum, tanh
from leakspan.audit.engine.products import add_dot_products, add_weighted_rows
from leakspan.audit.engine.tiles import DOT_TILE_ROWS
from leakspan.audit.engine.vectors import (
    LANES,
    Indices,
    Singles,
    Vector,
    aligned_zeros,
    compiled,
    filled,
    inlined,
    load,
    sqrt,
    store,
    where_equal,
    where_less,
    whole_vectors,
)

CHUNK = 64


class Records(NamedTuple):
    """One row per record. `features` fill `width` columns, the bias's 1 included; then come zeros.

    `panels`, if there are any, hold the same features again: each is the transpose of 16 consecutive rows.
    """

    features: Singles
    panels: Singles
    labels: Singles
    squared_lengths: Singles
    width: int
    triangular: bool


class Loss(NamedTuple):
    """A model has `outputs` logits. If `last_class` is not 0, it has one more: that multiple of their sum.

    Its hidden layer, if any, uses ReLU unless `tanh`.
    """

    outputs: int
    last_class: float
    tanh: bool


class Layers(NamedTuple):
    """Weights, or their gradient, as one vector and as matrices over the same memory.

    Logistic runs that share their batches are stacked in `first`, one under the other; `second` has no rows.
    """

    flat: Singles
    first: Singles
    second: Singles


class Chunk(NamedTuple):
    """Working memory for the forward and backward passes of a chunk, with one column per record.

    `activations` end with a row for the bias, then zeros.
    """

    labels: Singles
    squared_lengths: Singles
    errors: Singles
    activations: Singles
    hidden_errors: Singles
    counting: Indices


def new_chunk(inputs: int, outputs: int, hidden: int) -> Chunk:
    units = whole_vectors(hidden + 1)
    return Chunk(
        labels=aligned_zeros(CHUNK),
        squared_lengths=aligned_zeros(CHUNK),
        errors=aligned_zeros(outputs, CHUNK),
        activations=aligned_zeros(units, CHUNK),
        hidden_errors=aligned_zeros(hidden, CHUNK),
        counting=np.arange(max(inputs, outputs, units), dtype=np.uint32),
    )


@compiled
def add_clipped_gradients(
    total: Layers, weights: Layers, records: Records, rows: Indices, loss: Loss, clip: float, chunk: Chunk
) -> None:
    """Add the gradient of each of `rows`, scaled down to length `clip` at most. `rows` must rise."""
    for start in range(0, len(rows), CHUNK):
        taken = rows[start : start + CHUNK]
        for column in range(len(taken)):
            chunk.labels[column] = records.labels[taken[column]]
            chunk.squared_lengths[column] = records.squared_lengths[taken[column]]
        columns = (len(taken) + LANES - 1) // LANES * LANES
        first_errors = chunk.hidden_errors if len(weights.second) else chunk.errors[: len(weights.first)]
        first_outputs = chunk.activations[: len(weights.first)] if len(weights.second) else first_errors
        _clear(first_outputs, columns)
        _add_first_outputs(first_outputs, weights.first, records, taken, chunk.counting)
        if len(weights.second):
            _pass_second_layer(total.second, weights.second, len(taken), columns, loss, clip, chunk)
        elif loss.outputs == 1:
            _clip_sigmoid_errors(first_errors, columns, clip, chunk)
        else:
            _clip_softmax_errors(first_errors, loss, columns, clip, chunk)
        add_weighted_rows(
            total.first, first_errors, records.features, taken, records.width, records.triangular
        )


@inlined
def _add_first_outputs(
    out: Singles, weights: Singles, records: Records, rows: Indices, counting: Indices
) -> None:
    """Add the first layer's outputs for `rows`.

    Panels put one record in each lane, which avoids summing across lanes, but need consecutive rows.
    """
    if len(records.panels) and rows[0] % LANES == 0 and rows[-1] + 1 == rows[0] + len(rows):
        for column in range(0, len(rows), LANES):
            panel = records.panels[rows[column] // LANES]
            add_weighted_rows(out[:, column:], weights, panel, counting[: len(panel)], LANES, False)
    else:
        add_dot_products(out, weights, records.features, rows, records.width, records.triangular)


@compiled
def _clip_sigmoid_errors(stack: Singles, columns: int, clip: float, chunk: Chunk) -> None:
    """Turn the logits of stacked runs, one row each, into their clipped errors."""
    for column in range(0, columns, LANES):
        labels, largest = load(chunk.labels, column), clip / sqrt(load(chunk.squared_lengths, column))
        for run in range(len(stack)):
            store(stack, (run, column), _sigmoid_errors(load(stack, (run, column)), labels, largest))


@compiled
def _clip_softmax_errors(stack: Singles, loss: Loss, columns: int, clip: float, chunk: Chunk) -> None:
    """Turn the logits of stacked runs into their clipped errors."""
    for top in range(0, len(stack), loss.outputs):
        errors = stack[top : top + loss.outputs]
        for column in range(0, columns, LANES):
            _softmax_errors(errors, column, load(chunk.labels, column), loss.last_class)
        for column in range(0, columns, LANES):
            squares = _squares(errors, column) * load(chunk.squared_lengths, column)
            _scale(errors, column, _clipping_factor(squares, clip))


@compiled
def _pass_second_layer(
    total: Singles, weights: Singles, count: int, columns: int, loss: Loss, clip: float, chunk: Chunk
) -> None:
    """From the first layer's outputs, add the second layer's gradient and leave the clipped hidden errors."""
    activations, errors, hidden_errors = chunk.activations, chunk.errors, chunk.hidden_errors
    hidden = len(hidden_errors)
    units = chunk.counting[: (hidden + DOT_TILE_ROWS) // DOT_TILE_ROWS * DOT_TILE_ROWS]
    # The columns that only fill the last vector get no activation at all, so they add nothing.
    for column in range(columns):
        activations[hidden, column] = column < count
    for column in range(0, columns, LANES):
        present = load(activations, (hidden, column))
        for unit in range(hidden):
            sums = load(activations, (unit, column))
            store(activations, (unit, column), (tanh(sums) if loss.tanh else maximum(sums, 0)) * present)

    _clear(errors, columns)
    add_weighted_rows(errors, weights, activations, units, columns, False)
    for column in range(0, columns, LANES):
        labels = load(chunk.labels, column)
        if len(errors) == 1:
            store(errors, (0, column), _sigmoid_errors(load(errors, (0, column)), labels, filled(1)))
        else:
            _softmax_errors(errors, column, labels, 0.0)
    _clear(hidden_errors, columns)
    add_weighted_rows(hidden_errors, weights.T, errors, chunk.counting[: len(errors)], columns, False)

    for column in range(0, columns, LANES):
        for unit in range(hidden):
            place = (unit, column)
            active, error = load(activations, place), load(hidden_errors, place)
            passed = error * (1 - active * active) if loss.tanh else where_less(0, active, error, 0)
            store(hidden_errors, place, passed)
        first_squares = _squares(hidden_errors, column) * load(chunk.squared_lengths, column)
        second_squares = _squares(errors, column) * _squares(activations, column)
        factor = _clipping_factor(first_squares + second_squares, clip)
        _scale(hidden_errors, column, factor)
        _scale(errors, column, factor)
    add_dot_products(total, errors, activations, units, columns, False)


@inlined
def _sigmoid_errors(logits: Vector, labels: Vector, largest: Vector) -> Vector:
    """Probabilities minus labels, held within ±largest. Subtracting 1 would lose a small error."""
    sign = 1 - labels * 2
    return sign * minimum(1 / (1 + exp(logits * (0 - sign))), largest)


@inlined
def _softmax_errors(values: Singles, column: int, labels: Vector, last_class: float) -> None:
    """Replace 16 records' logits by the loss's derivatives with respect to them."""
    highest = total = load(values, (0, column))
    for output in range(1, len(values)):
        logit = load(values, (output, column))
        highest, total = maximum(highest, logit), total + logit
    last_power = filled(0)
    if last_class:
        highest = maximum(highest, total * last_class)
        last_power = exp(total * last_class - highest)
    # The label's error is minus the other classes' probability: subtracting 1 would lose a small one.
    powers, others = last_power, where_equal(labels, len(values), 0, last_power)
    for output in range(len(values)):
        power = exp(load(values, (output, column)) - highest)
        store(values, (output, column), power)
        powers += power
        others += where_equal(labels, output, 0, power)
    share = 1 / powers
    through_last = where_equal(labels, len(values), 0 - others, last_power) * last_class
    for output in range(len(values)):
        error = where_equal(labels, output, 0 - others, load(values, (output, column)))
        store(values, (output, column), (error + through_last) * share)


@inlined
def _clipping_factor(squared_lengths: Vector, clip: float) -> Vector:
    return minimum(clip / sqrt(squared_lengths), 1)


@inlined
def _squares(values: Singles, column: int) -> Vector:
    squares = filled(0)
    for row in range(len(values)):
        value = load(values, (row, column))
        squares += value * value
    return squares


@inlined
def _scale(values: Singles, column: int, factor: Vector) -> None:
    for row in range(len(values)):
        store(values, (row, column), load(values, (row, column)) * factor)


@inlined
def _clear(values: Singles, columns: int) -> None:
    for column in range(0, columns, LANES):
        for row in range(len(values)):
            store(values, (row, column), filled(0))
