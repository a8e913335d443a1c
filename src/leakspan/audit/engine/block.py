"""A block of consecutive runs in training: the memory that one thread works on."""

import math

import numpy as np

from leakspan.audit.engine.descent import RunStates, Scratch, take_steps
from leakspan.audit.engine.gradients import new_chunk
from leakspan.audit.engine.layout import Layout
from leakspan.audit.engine.streams import UNSEEN_NOISE, fill_gaussian, run_streams
from leakspan.audit.engine.vectors import LANES, Singles, aligned_zeros, whole_vectors
from leakspan.core.randomness import simulator
from leakspan.training.networks.network import Weights, initial_weights
from leakspan.training.networks.recipe import Architecture


class Block:
    def __init__(self, layout: Layout, runs: range) -> None:
        self._layout = layout
        self._step = self._untrained_step = 0
        job, setup, settings = layout.job, layout.setup, layout.setup.settings
        first_size = math.prod(settings.first_shape)
        size = first_size + math.prod(settings.second_shape)
        weights = aligned_zeros(len(runs), size)
        self._first = weights[:, :first_size].reshape(len(runs), *settings.first_shape)
        self._second = weights[:, first_size:].reshape(len(runs), *settings.second_shape)
        # The whole first layer as if no record existed. Only its unseen part is ever read.
        self._untrained = aligned_zeros(len(runs), *job.shapes[0])
        moments = weights.size if settings.adam else 0
        self._states = RunStates(
            weights=weights.reshape(-1),
            means=aligned_zeros(moments),
            mean_squares=aligned_zeros(moments),
            streams=run_streams(job.seed, runs),
            members=layout.members(runs),
        )
        hidden = job.recipe.hidden if job.recipe.model is Architecture.MLP else 0
        self._scratch = Scratch(
            total=aligned_zeros(settings.stack * size),
            one_person=aligned_zeros(settings.stack * size),
            chosen=np.empty(max(len(setup.person_starts), len(setup.canaries.starts)), dtype=np.uint32),
            rows=np.empty(len(setup.records.labels), dtype=np.uint32),
            gaps=aligned_zeros(LANES),
            chunk=new_chunk(layout.seen, settings.stack * settings.loss.outputs, hidden),
        )
        if job.initial is not None:
            self._start_from(job.initial, slice(None))
        elif hidden:
            for place, run in enumerate(runs):
                generator = simulator(job.seed, "initial weights", run)
                self._start_from(initial_weights(job.recipe, job.inputs, job.classes, generator), place)

    def train_until(self, step: int) -> None:
        take_steps(self._layout.setup, self._states, self._scratch, self._step, step)
        self._step = step

    def layers(self) -> list[Singles]:
        """Each layer's weights, indexed by run first. The first layer's inputs are still rotated."""
        layout = self._layout
        first = self._first[:, :, : layout.seen]
        if first.shape != self._untrained.shape:
            self._catch_up_untrained()
            trained, first = first, self._untrained.copy()
            first[:, : trained.shape[1], : layout.seen] = trained
        if layout.class_rotation is not None:
            first = layout.class_rotation @ first
        return [first, *(self._second[:, :, :columns] for _, columns in layout.job.shapes[1:])]

    def _start_from(self, weights: Weights, place: int | slice) -> None:
        layout = self._layout
        first = layout.rotated(np.asarray(weights[0]))
        if layout.class_rotation is not None:
            first = layout.class_rotation.T @ first
        self._untrained[place] = first
        self._first[place, :, : layout.seen] = first[: self._first.shape[1], : layout.seen]
        for second in weights[1:]:
            self._second[place, :, : np.shape(second)[1]] = second

    def _catch_up_untrained(self) -> None:
        """Add the noise of the k steps since the last reading: one Gaussian, √k times as wide."""
        settings = self._layout.setup.settings
        step_deviation = settings.deviation * settings.learning_rate / settings.divisor
        deviation = step_deviation * math.sqrt(self._step - self._untrained_step)
        size = self._untrained[0].size
        noise = aligned_zeros(len(self._untrained), whole_vectors(size))
        for run_noise, streams in zip(noise, self._states.streams, strict=True):
            fill_gaussian(run_noise, deviation, streams[UNSEEN_NOISE])
        self._untrained += noise[:, :size].reshape(self._untrained.shape)
        self._untrained_step = self._step
