"""Run the audits of a study. Each finished figure is a small JSON file, and is never computed again."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from leakspan import InputError, __version__
from leakspan.accounting import Epsilons, calibrate
from leakspan.audit import audit
from leakspan.training import train

from .datasets import BANK_LABEL, Records
from .studies import EPSILON, Study

_FORMAT = 1


@dataclass(frozen=True)
class Attack:
    """The verdict on one canary. Its bounds hold with 95 % confidence, each canary by itself."""

    curve_bound: float
    strict_bound: float
    paper_estimate: float
    exceeds_add_remove: bool
    exceeds_substitute: bool
    training_cpu_seconds: float


@dataclass(frozen=True)
class Outcome:
    """A study at one sampling rate. `accuracy` is that of one private model, on records it never saw."""

    study: Study
    epsilon: Epsilons
    accuracy: float | None
    attacks: dict[str, Attack]


def measure(study: Study, rate: float, records: Records | Path | None, *, seed: int, folder: Path) -> Outcome:
    study = study.with_recipe(sampling_rate=rate)
    cost = calibrate(epsilon=EPSILON, adjacency="substitute", sampling_rate=rate, steps=study.recipe.steps)
    place = folder / _digest(study, records, seed)
    accuracy = None
    if isinstance(records, tuple):
        features, labels = records
        if study.rows >= len(labels):
            raise InputError(f"{study.title} needs more than {study.rows:,} records; it has {len(labels):,}.")
        records = (features * np.float32(study.scale), labels)
        accuracy = _remembered(place / "accuracy.json", partial(_accuracy, study, records, seed))

    attacks = {}
    for canary in study.canaries:
        print(f"{study.title}, q = {rate:g}: {canary}", file=sys.stderr)
        checkpoint = place / f"{canary}.runs"
        play = partial(_attack, study, canary, records, seed, checkpoint)
        attacks[canary] = Attack(**_remembered(place / f"{canary}.json", play))
        checkpoint.unlink(missing_ok=True)
    return Outcome(study, cost.accounting.epsilon, accuracy, attacks)


def _attack(
    study: Study, canary: str, records: Records | Path | None, seed: int, checkpoint: Path
) -> dict[str, Any]:
    data = {} if records is None else {"table": records, "rows": study.rows, "checkpoint": checkpoint}
    [played] = audit(
        **data,
        label=BANK_LABEL if isinstance(records, Path) else None,
        fresh_weights=study.fresh_weights,
        in_range=study.in_range,
        epsilon=EPSILON,
        adjacency="substitute",
        recipe=study.recipe,
        canaries=[canary],
        runs=study.runs,
        seed=seed,
    ).audits
    verdict = played.verdict
    return asdict(
        Attack(
            curve_bound=verdict.curve_bound,
            strict_bound=verdict.strict_bound,
            paper_estimate=verdict.paper_estimate,
            exceeds_add_remove=verdict.exceeds.add_remove,
            exceeds_substitute=verdict.exceeds.substitute,
            training_cpu_seconds=played.training_cpu_seconds,
        )
    )


def _accuracy(study: Study, records: Records, seed: int) -> float:
    features, labels = records
    classes, rows = np.unique(labels), study.rows
    model = train(
        (features[:rows], labels[:rows]),
        epsilon=EPSILON,
        adjacency="substitute",
        classes=classes.tolist(),
        people=rows,
        recipe=study.recipe,
        seed=seed,
    ).model
    guesses = classes[model.probabilities(features[rows:]).argmax(axis=1)]
    return float(np.mean(guesses == labels[rows:]))


def _digest(study: Study, records: Records | Path | None, seed: int) -> str:
    """Names all that a figure depends on, so that other settings or data never reuse it."""
    settings = (_FORMAT, __version__, EPSILON, study.recipe, study.rows, study.scale, study.runs, seed)
    digest = hashlib.sha256(repr((*settings, study.fresh_weights, study.in_range)).encode())
    if isinstance(records, Path):
        digest.update(records.read_bytes())
    else:
        digest.update(b"".join(array.tobytes() for array in records or ()))
    return digest.hexdigest()[:16]


def _remembered(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interruption leaves no half of a file.
        scratch = path.with_suffix(".part")
        scratch.write_text(json.dumps({"format": _FORMAT, "value": compute()}))
        scratch.replace(path)
    return json.loads(path.read_text())["value"]
