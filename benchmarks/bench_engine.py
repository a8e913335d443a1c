"""Trainings per CPU-second: the audit's engine beside Opacus, on one thread each, in 32-bit floats.

Opacus gets its fastest set-up: tensors indexed directly, with no loader, in the faster of its two modes.
It is timed on a part of a run's steps, which all cost the same, and scaled. Its set-up is left out of its
time, and the engine's is not. Random records stand in for real ones, since the work is the same.
"""

import dataclasses
import math
import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import cpu_seconds, peak_gigabytes, print_table
from leakspan.audit.engine import Job, Logits, train_runs
from leakspan.core.errors import import_extra
from leakspan.training.networks.recipe import Recipe

ROUNDS = 3
ENGINE_SECONDS_A_ROUND = 3.0
OPACUS_SECONDS_A_ROUND = 0.6
FIRST_RUNS = 12
AUDIT_RUNS = 25_000


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    inputs: int
    classes: int
    recipe: Recipe

    def job(self) -> Job:
        generator = np.random.default_rng(0)
        features = generator.normal(size=(self.rows, self.inputs))
        labels = generator.integers(self.classes, size=self.rows)
        divisor = self.recipe.sampling_rate * self.rows
        return Job(self.recipe, features, labels, self.classes, 1.0, divisor, seed=0)


def head(rate: float) -> Workload:
    recipe = Recipe("logistic", sampling_rate=rate, steps=500, learning_rate=0.05)
    return Workload("head 500 × 768, 10 classes", 500, 768, 10, recipe)


def logistic(rate: float) -> Workload:
    recipe = Recipe("logistic", sampling_rate=rate, steps=200, learning_rate=0.05)
    return Workload("logistic 1,000 × 60", 1000, 60, 2, recipe)


MLP_RECIPE = Recipe("mlp", hidden=128, sampling_rate=0.1, steps=100, learning_rate=0.05)
WORKLOADS = (
    head(1),
    head(0.25),
    head(0.0625),
    logistic(1),
    logistic(0.1),
    Workload("MLP 600-128-100, 2,000 rows", 2000, 600, 100, MLP_RECIPE),
)


def engine_rate(job: Job, runs: int) -> float:
    probes = Logits(job.features[:2])
    return runs / cpu_seconds(lambda: train_runs(job, range(runs), probes, threads=1), repeats=1)


def opacus_rate(job: Job, mode: str) -> float:
    torch, opacus = import_extra("torch", "torch"), import_extra("opacus", "torch")
    torch.set_num_threads(1)
    recipe = job.recipe
    features, labels = torch.tensor(job.features, dtype=torch.float32), torch.tensor(job.labels)
    first, *others = (torch.nn.Linear(columns - 1, rows) for rows, columns in job.shapes)
    model = torch.nn.Sequential(first, torch.nn.ReLU(), *others) if others else first
    criterion = torch.nn.CrossEntropyLoss()
    if job.classes == 2:
        criterion, labels = torch.nn.BCEWithLogitsLoss(), labels[:, None].float()
    model, optimiser, *rest = opacus.PrivacyEngine(accountant="rdp").make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=recipe.learning_rate),
        criterion=criterion,
        data_loader=torch.utils.data.DataLoader(features, batch_size=round(job.divisor)),
        noise_multiplier=job.noise_multiplier,
        max_grad_norm=recipe.clip,
        grad_sample_mode=mode,
    )
    if mode == "ghost":
        criterion = rest[0]

    def step() -> None:
        batch = slice(None) if recipe.sampling_rate == 1 else torch.rand(len(labels)) < recipe.sampling_rate
        optimiser.zero_grad()
        criterion(model(features[batch]), labels[batch]).backward()
        optimiser.step()

    step()
    steps, started = 0, time.process_time()
    while (elapsed := time.process_time() - started) < OPACUS_SECONDS_A_ROUND:
        step()
        steps += 1
    return steps / recipe.steps / elapsed


def compare(workload: Workload) -> list[object]:
    """The best of several rounds, which take turns so that both sides meet the same machine."""
    job = workload.job()
    hooks = ghost = 0.0
    engine = engine_rate(job, FIRST_RUNS)
    for _ in range(ROUNDS):
        hooks = max(hooks, opacus_rate(job, "hooks"))
        ghost = max(ghost, opacus_rate(job, "ghost"))
        engine = max(engine, engine_rate(job, math.ceil(ENGINE_SECONDS_A_ROUND * engine)))
    ratio = engine / max(hooks, ghost)
    return [workload.name, workload.recipe.sampling_rate, hooks, ghost, engine, ratio]


def large_audit() -> list[object]:
    """All cores, and readings at 20 steps. Run in a process of its own, whose peak is its own."""
    job = logistic(1).job()
    job = dataclasses.replace(job, recipe=dataclasses.replace(job.recipe, steps=100))
    started = time.perf_counter()
    readings = train_runs(job, range(AUDIT_RUNS), Logits(job.features[:2]), at=range(5, 101, 5))
    return [AUDIT_RUNS, time.perf_counter() - started, readings.cpu_seconds, peak_gigabytes()]


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)  # Opacus's reminders about secure noise and hooks.
    engine_rate(logistic(1).job(), 1)  # Compiles the engine, if it is not cached yet.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        audit = process.submit(large_audit).result()
    print_table(["runs of logistic 1,000 × 60, 100 steps", "seconds", "CPU seconds", "peak GB"], [audit])
    header = ["trainings per CPU-second", "q", "Opacus hooks", "Opacus ghost", "engine", "ratio"]
    print_table(header, [compare(workload) for workload in WORKLOADS])


if __name__ == "__main__":
    main()
