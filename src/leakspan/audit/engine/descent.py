"""The compiled loop of DP-SGD: sample, clip, add noise, step."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakspan.audit.engine.gradients import Chunk, Layers, Loss, Records, add_clipped_gradients
from leakspan.audit.engine.streams import BATCHES, CANARIES, NOISE, Streams, fill_gaussian, poisson_sample
from leakspan.audit.engine.vectors import (
    LANES,
    Indices,
    Singles,
    compiled,
    filled,
    inlined,
    kernel,
    lane_sum,
    load,
    sqrt,
    store,
)
from leakspan.training.networks.recipe import ADAM_DECAYS, ADAM_STABILISER


class Settings(NamedTuple):
    """The constants of a training. A run's weights are two layers; a logistic model's second has no rows.

    `stack` runs go through each step together, so they must have the same batches. `deviation` is the
    standard deviation of the noise on the sum of clipped gradients.
    """

    first_shape: tuple[int, int]
    second_shape: tuple[int, int]
    loss: Loss
    stack: int
    sampling_rate: float
    clip: float
    deviation: float
    divisor: float
    learning_rate: float
    adam: bool


class Canaries(NamedTuple):
    """Canary k adds `values` to the sum at `positions`, both taken from starts[k] up to starts[k + 1]."""

    starts: Indices
    positions: Indices
    values: Singles


class Setup(NamedTuple):
    """What all runs share. Person p holds the rows from person_starts[p] up to person_starts[p + 1]."""

    settings: Settings
    records: Records
    person_starts: Indices
    canaries: Canaries


class RunStates(NamedTuple):
    """A block of runs, one after the other in each array. Adam's moments are empty for SGD."""

    weights: Singles
    means: Singles
    mean_squares: Singles
    streams: Streams
    members: NDArray[np.bool_]


class Scratch(NamedTuple):
    """Working memory that is reused at every step, since compiled code allocates nothing."""

    total: Singles
    one_person: Singles
    chosen: Indices
    rows: Indices
    gaps: Singles
    chunk: Chunk


@kernel
def take_steps(setup: Setup, runs: RunStates, scratch: Scratch, done: int, until: int) -> None:
    """Take every run, which has made `done` steps, to step `until`. `runs.members` may be a single row."""
    settings = setup.settings
    size = _run_size(settings)
    for first in range(0, len(runs.streams), settings.stack):
        streams = runs.streams[first : first + settings.stack]
        members = runs.members[min(first, len(runs.members) - 1)]
        start, end = first * size, (first + len(streams)) * size
        weights = _as_layers(runs.weights[start:end], settings)
        total = _as_layers(scratch.total[: end - start], settings)
        one_person = _as_layers(scratch.one_person[: end - start], settings)
        for step in range(done + 1, until + 1):
            for run in range(len(streams)):
                _start_sum(total.flat[run * size : (run + 1) * size], setup, streams[run], scratch)
            _add_batch(total, one_person, weights, setup, members, streams[0, BATCHES], scratch)
            if settings.adam:
                means, mean_squares = runs.means[start:end], runs.mean_squares[start:end]
                _adam_step(weights.flat, means, mean_squares, total.flat, settings, step)
            else:
                _add_scaled(weights.flat, total.flat, -settings.learning_rate / settings.divisor)


@inlined
def _run_size(settings: Settings) -> int:
    first, second = settings.first_shape, settings.second_shape
    return first[0] * first[1] + second[0] * second[1]


@compiled
def _as_layers(flat: Singles, settings: Settings) -> Layers:
    split = len(flat) - settings.second_shape[0] * settings.second_shape[1]
    width = settings.first_shape[1]
    first = flat[:split].reshape((split // width, width))
    return Layers(flat, first, flat[split:].reshape(settings.second_shape))


@compiled
def _start_sum(total: Singles, setup: Setup, streams: Streams, scratch: Scratch) -> None:
    """Set one run's gradient sum to its noise, plus the gradient canaries that are sampled at this step."""
    settings, canaries = setup.settings, setup.canaries
    if settings.deviation > 0:
        fill_gaussian(total, settings.deviation, streams[NOISE])
    else:
        _clear(total)
    count = len(canaries.starts) - 1
    if count:
        taken = poisson_sample(scratch.chosen, count, settings.sampling_rate, streams[CANARIES], scratch.gaps)
        for canary in scratch.chosen[:taken]:
            for entry in range(canaries.starts[canary], canaries.starts[canary + 1]):
                total[canaries.positions[entry]] += canaries.values[entry]


@compiled
def _add_batch(
    total: Layers,
    one_person: Layers,
    weights: Layers,
    setup: Setup,
    members: NDArray[np.bool_],
    stream: Streams,
    scratch: Scratch,
) -> None:
    """Add the clipped gradients of a fresh batch. People with a single row go through together, last."""
    settings, records, starts, rows = setup.settings, setup.records, setup.person_starts, scratch.rows
    loss = settings.loss
    taken = poisson_sample(scratch.chosen, len(starts) - 1, settings.sampling_rate, stream, scratch.gaps)
    singles = 0
    one_row_each = len(starts) - 1 == len(rows)
    for person in scratch.chosen[:taken]:
        if one_row_each:
            rows[singles] = person
            singles += members[person]
            continue
        end = singles
        for row in range(starts[person], starts[person + 1]):
            rows[end] = row
            end += members[row]
        if end - singles <= 1:
            singles = end
            continue
        _clear(one_person.flat)
        add_clipped_gradients(one_person, weights, records, rows[singles:end], loss, math.inf, scratch.chunk)
        _add_clipped_means(total.flat, one_person.flat, end - singles, settings)
    add_clipped_gradients(total, weights, records, rows[:singles], loss, settings.clip, scratch.chunk)


@compiled
def _add_clipped_means(totals: Singles, sums: Singles, rows: int, settings: Settings) -> None:
    """For each stacked run, add the mean of one person's gradients, clipped as a whole."""
    size = _run_size(settings)
    for start in range(0, len(sums), size):
        squares = filled(0)
        for position in range(start, start + size, LANES):
            values = load(sums, position)
            squares += values * values
        factor = min(1 / rows, settings.clip / math.sqrt(lane_sum(squares)))
        _add_scaled(totals[start : start + size], sums[start : start + size], factor)


@compiled
def _adam_step(
    weights: Singles, means: Singles, mean_squares: Singles, total: Singles, settings: Settings, step: int
) -> None:
    mean_decay, square_decay = ADAM_DECAYS
    rate = settings.learning_rate / (1 - mean_decay ** float(step))
    square_correction = 1 / (1 - square_decay ** float(step))
    for position in range(0, len(weights), LANES):
        gradient = load(total, position) * (1 / settings.divisor)
        mean = load(means, position) * mean_decay + gradient * (1 - mean_decay)
        mean_square = load(mean_squares, position) * square_decay + gradient * gradient * (1 - square_decay)
        store(means, position, mean)
        store(mean_squares, position, mean_square)
        spread = sqrt(mean_square * square_correction) + ADAM_STABILISER
        store(weights, position, load(weights, position) - mean * rate / spread)


@inlined
def _add_scaled(target: Singles, source: Singles, factor: float) -> None:
    for position in range(0, len(target), LANES):
        store(target, position, load(target, position) + load(source, position) * factor)


@inlined
def _clear(values: Singles) -> None:
    for position in range(0, len(values), LANES):
        store(values, position, filled(0))
