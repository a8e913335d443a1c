import dataclasses
import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from leakspan.audit.engine import AllWeights, Extra, GradientCanaries, Logits, Projections, train_runs
from leakspan.core.errors import InputError
from leakspan.training.networks.network import flatten, logits
from tests.audit.engine.jobs import MODELS, make_job

RUNS = 41
JOBS = {
    "stacked": make_job("binary", 150, 7),
    "stacked and rotated": make_job("softmax", 21, 50),
    "stacked people, adam": make_job("softmax", 90, 7, people=np.arange(90) % 50, optimiser="adam"),
    "sampled": make_job("binary", 21, 50, sampling_rate=0.3, canaries=GradientCanaries([1, 2], [1, -1])),
    "members": make_job("softmax", 90, 7, members=np.random.default_rng(0).random((RUNS, 90)) < 0.5),
    "mlp with its own starts": make_job("softmax mlp", 21, 50, sampling_rate=0.5, initial=None),
}
SMALL = make_job("softmax", 10, 3)


@pytest.mark.parametrize("name", JOBS)
def test_a_run_is_the_same_bit_for_bit_wherever_it_falls(name):
    job = JOBS[name]
    probes, directions = job.features[:5], np.random.default_rng(0).normal(size=(3, job.size))
    for reading in (AllWeights(), Logits(probes), Logits(probes[0]), Projections(directions)):
        together = train_runs(job, range(RUNS), reading, at=(2, 8), threads=1).values
        assert len(np.unique(together[:, -1], axis=0)) == RUNS
        for runs, threads in [(range(RUNS), 5), (range(7, 8), 1), (range(3, 30), 2)]:
            part = train_runs(job, runs, reading, at=(2, 8), threads=threads).values
            assert np.array_equal(part, together[runs])


def test_another_process_gives_the_same_bits():
    job = JOBS["stacked and rotated"]
    reading = Logits(job.features[:2])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        there = process.submit(train_runs, job, range(5, 9), reading).result()
    assert np.array_equal(there.values, train_runs(job, range(9), reading).values[5:])


def test_callers_in_several_threads_leave_blas_as_it_was():
    job = JOBS["stacked and rotated"]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        parts = list(
            pool.map(lambda run: train_runs(job, range(run, run + 1), AllWeights()).final, range(12))
        )
        assert threadpool_info() == before
    assert np.array_equal(np.vstack(parts), train_runs(job, range(12), AllWeights()).final)


@pytest.mark.parametrize("name", JOBS)
def test_readings_are_views_of_one_model(name):
    job = JOBS[name]
    probes = np.random.default_rng(0).normal(size=(4, job.inputs))
    weights = train_runs(job, range(1), AllWeights()).final[0]
    read = train_runs(job, range(1), Logits(probes)).final[0]
    assert np.allclose(read, logits(job.unflatten(weights), probes, job.recipe.activation), atol=1e-5)


@pytest.mark.parametrize("shape", [(40, 6), (12, 50)])
def test_neighbouring_jobs_share_their_noise_and_other_seeds_do_not(shape):
    job = make_job("binary", *shape, sampling_rate=0.5, noise_multiplier=50, learning_rate=0.01)
    record = np.ones(job.inputs)

    def weights(**changes):
        return train_runs(dataclasses.replace(job, **changes), range(20), AllWeights()).final

    labelled_0, labelled_1 = weights(extra=Extra(record, 0)), weights(extra=Extra(record, 1))
    independent = np.linalg.norm(labelled_0 - weights(extra=Extra(record, 0), seed=1))
    assert 0 < np.linalg.norm(labelled_0 - labelled_1) < 0.05 * independent


def test_each_mlp_draws_its_own_start_unless_given_one():
    job = JOBS["mlp with its own starts"]
    starts = train_runs(job, range(2), AllWeights(), at=[0]).final
    assert abs(np.corrcoef(starts)[0, 1]) < 0.2
    assert np.abs(job.unflatten(starts[0])[0]).max() == pytest.approx(job.inputs**-0.5, rel=0.02)


@pytest.mark.parametrize("model", MODELS)
def test_an_empty_table_still_gets_its_noise(model):
    job = make_job(model, 0, 30, noise_multiplier=2)
    moves = train_runs(job, range(400), AllWeights()).final - flatten(job.initial)
    recipe = job.recipe
    expected = 2 * recipe.clip * recipe.learning_rate * np.sqrt(recipe.steps) / job.divisor
    assert moves.std() == pytest.approx(expected, rel=0.03)  # At least 4.7 standard errors.


def test_no_runs_give_no_values():
    assert train_runs(SMALL, range(0), AllWeights()).values.shape == (0, 1, SMALL.size)


def test_progress_adds_up_to_the_runs_and_time_is_counted():
    amounts = []
    readings = train_runs(SMALL, range(1500), AllWeights(), at=(0, 3, 5), advance=amounts.append)
    assert len(amounts) > 2
    assert sum(amounts) == pytest.approx(1500)
    assert readings.cpu_seconds > 0


def test_an_interruption_stops_even_a_long_run():
    def interrupt(amount):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_runs(make_job("softmax mlp", 3000, 50, steps=10**7), range(50), AllWeights(), advance=interrupt)


def test_memory_does_not_hold_all_the_models():
    job = make_job("softmax mlp", 2, 1000, steps=1, optimiser="adam")
    runs = 5000
    train_runs(job, range(1), AllWeights())
    tracemalloc.start()
    train_runs(job, range(runs), Logits(job.features), threads=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * runs * job.size / 8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": np.zeros(10)}, "matrix"),
        ({"features": np.full((10, 3), np.nan)}, "Every feature"),
        ({"features": np.full((10, 3), 1e30)}, "Every feature"),
        ({"labels": np.zeros(9, dtype=int)}, "one label"),
        ({"labels": np.full(10, 5)}, "from 0 to 4"),
        ({"labels": np.full(10, 0.5)}, "class numbers"),
        ({"classes": 1}, "classes"),
        ({"noise_multiplier": -1}, "noise multiplier"),
        ({"divisor": 0}, "divisor"),
        ({"seed": None}, "seed"),
        ({"initial": (np.zeros((5, 3)),)}, "initial weights"),
        ({"people": np.arange(9)}, "one key"),
        ({"members": np.arange(10)}, "true or false"),
        ({"members": np.ones((2, 9), dtype=bool)}, "true or false"),
        ({"extra": Extra([1, 2], 0)}, "3 features"),
        ({"extra": Extra([1, 2, 3], -1)}, "class numbers"),
        ({"canaries": GradientCanaries([20], [1])}, "from 0 to 19"),
        ({"canaries": GradientCanaries([-1], [1])}, "from 0 to 19"),
        ({"canaries": GradientCanaries([1], [2])}, "within ±1"),
        ({"canaries": GradientCanaries([1, 2], [1])}, "one sign"),
    ],
)
def test_a_bad_job_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        dataclasses.replace(SMALL, **changes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": range(0, 4, 2)}, "consecutive"),
        ({"runs": range(-1, 2)}, "consecutive"),
        ({"runs": range(2**32)}, "bytes of readings"),
        ({"at": []}, "must rise"),
        ({"at": [3, 3]}, "must rise"),
        ({"at": [9]}, "between 0 and 8"),
        ({"threads": 0}, "threads"),
        ({"reading": Logits([1, 2])}, "3 numbers"),
        ({"reading": Projections(np.ones((2, 19)))}, "20 numbers"),
        ({"job": JOBS["members"], "runs": range(RUNS + 1)}, f"given for {RUNS} runs"),
    ],
)
def test_a_bad_request_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        train_runs(**({"job": SMALL, "runs": range(2), "reading": AllWeights()} | arguments))
