"""With noise and sampling, the engine's runs must have the law of the plain trainer's.

Each comparison is a set of two-sample Kolmogorov-Smirnov tests that together raise a false alarm with
probability 1e-3 at most, so 1.2 % over the twelve cases. Each must also reject nearby wrong mechanisms.
"""

import dataclasses

import numpy as np
import pytest
from scipy import stats

from leakspan.audit.engine import AllWeights, Extra, GradientCanaries, train_runs
from leakspan.audit.engine.layout import lay_out
from leakspan.training.networks.network import flatten
from tests.audit.engine.jobs import make_job, plain_steps
from tests.marks import slow_but

FALSE_ALARM = 1e-3
PLAIN_RUNS, ENGINE_RUNS = 300, 1200
STEPS, MIDWAY = 4, 1
TALL, WIDE = (40, 9), (14, 40)


def job_of(model, shape, **changes):
    return make_job(model, *shape, **({"steps": STEPS, "clip": 0.3, "noise_multiplier": 0.7} | changes))


def extra(inputs, rows):
    return Extra(np.random.default_rng(6).normal(size=(rows, inputs)), [1] * rows)


CASES = {
    "stacked": job_of("binary", TALL),
    "stacked and rotated": job_of("softmax", WIDE),
    "stacked, adam": job_of("softmax", TALL, optimiser="adam", noise_multiplier=3),
    "stacked people": job_of("softmax", TALL, people=np.arange(40) % 15),
    "sampled": job_of("softmax", TALL, sampling_rate=0.3),
    "sampled and rotated, extra": job_of("binary", WIDE, sampling_rate=0.5, extra=extra(40, 1)),
    "sampled and rotated, canary": job_of(
        "softmax", WIDE, sampling_rate=0.5, canaries=GradientCanaries([50], [1])
    ),
    "sampled people, extra": job_of(
        "binary", TALL, sampling_rate=0.5, people=np.arange(40) % 25, extra=extra(9, 3), noise_multiplier=1
    ),
    "mlp": job_of("binary mlp", TALL),
    "mlp, rotated": job_of("softmax mlp", WIDE, sampling_rate=0.5),
    "mlp, adam, canary": job_of(
        "binary mlp",
        TALL,
        sampling_rate=0.5,
        optimiser="adam",
        noise_multiplier=0.2,
        canaries=GradientCanaries([200], [-1]),
    ),
    "mlp, people": job_of("softmax mlp", TALL, sampling_rate=0.6, people=np.arange(40) % 15),
}


def engine_moves(job, runs=range(ENGINE_RUNS)):
    """Indexed by run, stage and weight: the move up to the midway step, and the move after it."""
    return np.diff(train_runs(job, runs, AllWeights(), at=(0, MIDWAY, STEPS)).values, axis=1)


def plain_moves(job):
    histories = ([job.initial, *plain_steps(job, seed)] for seed in range(PLAIN_RUNS))
    return np.diff([[flatten(history[step]) for step in (0, MIDWAY, STEPS)] for history in histories], axis=1)


def summaries(moves, centre, job):
    """The drift, the spread of each stage, the stages' dependence, and some single directions."""
    early, late = np.moveaxis(moves - centre, 1, 0)
    whole = early + late
    directions = np.random.default_rng(7).normal(size=(job.size, 3))
    return np.column_stack(
        [
            whole @ centre.sum(axis=0),
            np.sum(early**2, axis=1),
            np.sum(late**2, axis=1),
            np.sum(early * late, axis=1),
            whole @ directions,
            whole[:, job.canary_gradients()[0]],
        ]
    )


def nearby_wrong_jobs(job):
    recipe = job.recipe
    for factor in (0.85, 1.15):
        yield "noise", dataclasses.replace(job, noise_multiplier=job.noise_multiplier * factor)
    for factor in (0.75, 1.25):
        wrong_clip = dataclasses.replace(recipe, clip=recipe.clip * factor)
        yield (
            "clip",
            dataclasses.replace(job, recipe=wrong_clip, noise_multiplier=job.noise_multiplier / factor),
        )
        if recipe.sampling_rate * factor <= 1:
            wrong_rate = dataclasses.replace(recipe, sampling_rate=recipe.sampling_rate * factor)
            yield "rate", dataclasses.replace(job, recipe=wrong_rate)


@pytest.mark.parametrize(
    "case", slow_but(CASES, "stacked", "sampled and rotated, canary", "sampled people, extra", "mlp")
)
def test_agrees_in_law_with_the_plain_trainer_and_only_with_it(case):
    job = CASES[case]
    centre = engine_moves(job, range(ENGINE_RUNS, 2 * ENGINE_RUNS)).mean(axis=0)
    plain = summaries(plain_moves(job), centre, job)

    def agrees(candidate):
        engine = summaries(engine_moves(candidate), centre, job)
        p_values = stats.ks_2samp(engine, plain, method="asymp").pvalue
        return p_values.min() > FALSE_ALARM / len(p_values)

    assert agrees(job)
    assert [fault for fault, wrong in nearby_wrong_jobs(job) if agrees(wrong)] == []


@pytest.mark.parametrize("case", CASES)
def test_each_case_takes_the_path_that_it_names(case):
    layout = lay_out(CASES[case])
    assert (layout.setup.settings.stack > 1) == ("stacked" in case)
    assert (layout.rotation is not None) == ("rotated" in case)
    assert (layout.class_rotation is not None) == (
        case in {"stacked and rotated", "stacked people", "sampled"}
    )
