"""The attacked model, whatever its kind, with the people that it is attacked on."""

import dataclasses
import importlib.util
import os
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl

from leakspan.audit.inference import learners
from leakspan.audit.inference.boosters import Boosted, Boosters, Margins, boosted, read_booster
from leakspan.audit.inference.inputs import Inputs, is_pandas, take
from leakspan.audit.inference.learners import Learner, Predictor
from leakspan.audit.inference.outputs import outputs_of
from leakspan.audit.inference.population import Population, array_population, stacked, table_population
from leakspan.audit.inference.prediction_file import (
    holds_numbers,
    predicted_classes,
    predicted_logits,
    predicted_values,
)
from leakspan.audit.inference.refits import like_scorecard
from leakspan.audit.inference.results import StoredRows, TargetKind
from leakspan.audit.inference.stored_rows import stored_rows
from leakspan.audit.predictors import is_torch_module
from leakspan.audit.subjects.user_code import user_code
from leakspan.core.arrays import Floats
from leakspan.core.errors import InputError
from leakspan.core.functions import load_function
from leakspan.core.options import option
from leakspan.tables.cells import as_text
from leakspan.tables.detection.read import read_table
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.names import require_columns
from leakspan.tables.schema import SchemaSource, load_schema
from leakspan.tables.table import Table
from leakspan.training.arrays import DataSource, feature_arrays, holds_arrays, table_source
from leakspan.training.examples import stated_classes
from leakspan.training.frames import read_leniently
from leakspan.training.model import Model
from leakspan.training.networks import network
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.storage import load_model


@dataclass(frozen=True)
class TableSettings:
    """What the caller says about the two tables."""

    label: str | None = None
    schema: SchemaSource | None = None
    drop: Collection[str] = ()
    person: str | None = None
    classes: Sequence[str | int] | None = None
    options: ReadOptions | None = None
    regression: bool = False
    bands: int = 4


@dataclass(frozen=True, eq=False)
class Target:
    """The attacked model. `logits` are its outputs for the population's rows, or its numbers.

    `places` says where each column is in the model's inputs. `predict` is None for a file of predictions,
    which cannot answer for other rows. `learner` is None if the model's training is unknown.
    """

    kind: TargetKind
    population: Population
    logits: Floats
    predict: Predictor | None
    places: dict[str, str | slice]
    learner: Learner | None
    model: Model | Scorecard | None = None
    stored_rows: StoredRows | None = None


def open_target(
    model: object,
    sides: Sequence[DataSource],
    reading: TableSettings,
    trainer: Callable[..., Any] | str | None,
) -> Target:
    """`sides` are the members and the non-members."""
    if holds_arrays(sides[0]) != holds_arrays(sides[1]):
        raise InputError("Give the members and the non-members in one form: two tables, or arrays for both.")
    learner = None if trainer is None else learners.Trainer(user_code(trainer))
    loaded = _loaded(model)
    if isinstance(loaded, Model | Scorecard):
        target = own_target(loaded, sides, reading)
    elif isinstance(loaded, Table):
        target = _predictions_target(loaded.frame, sides, reading)
    else:
        target = _foreign_target(loaded, sides, reading)
        trees = boosted(loaded) if isinstance(model, str | os.PathLike) else None
        if trees is not None and trees.library == "xgboost":
            # Its files do not record how they were trained.
            target = dataclasses.replace(target, learner=None)
    return target if learner is None else dataclasses.replace(target, learner=learner)


def own_target(model: Model | Scorecard, sides: Sequence[DataSource], reading: TableSettings) -> Target:
    if reading.schema is not None or reading.drop or reading.classes is not None or reading.person:
        raise InputError(
            "A model from `train` brings its schema, columns, classes and person. Leave out "
            f"{option('schema')}, {option('drop')}, {option('classes')} and {option('person')}."
        )
    if model.label is not None and reading.label not in (None, model.label):
        raise InputError(
            f"The model predicts {model.label!r}, not {reading.label!r}. Correct {option('label')}."
        )
    if isinstance(model, Scorecard):
        return _scorecard_target(model, sides, reading)
    if model.schema is None or model.label is None:
        population = array_population([feature_arrays(side) for side in sides], model.classes)
        population = dataclasses.replace(population, inputs=population.features)
        if population.features.shape[1] != model.inputs:
            raise InputError(
                f"The model takes {model.inputs} features a row, not {population.features.shape[1]}."
            )
    else:
        population = table_population(
            [model.read(side, reading.options) for side in sides],
            label=model.label,
            schema=model.schema,
            classes=model.classes,
            encoding=model.encoding,
        )

    def predict(features: Inputs) -> Floats:
        return network.class_logits(model.weights, features, model.recipe.activation)

    learner = learners.like_model(model, population.members)
    return Target(
        TargetKind.PRIVATE, population, predict(population.inputs), predict, spans(population), learner, model
    )


def _scorecard_target(model: Scorecard, sides: Sequence[DataSource], reading: TableSettings) -> Target:
    """A scorecard takes typed cells."""
    population = table_population(
        [model.read(side, reading.options) for side in sides],
        label=model.label,
        schema=model.schema,
        drop=model.schema.columns.keys() - {*model.columns, model.label, model.schema.person},
        classes=model.classes,
        bands=None if model.classes else reading.bands,
    )
    population = dataclasses.replace(population, inputs=population.cells)
    predict = model.points.logits if model.classes else model.points.scores
    learner = like_scorecard(model, population.members)
    places: dict[str, str | slice] = {name: name for name in model.columns}
    return Target(TargetKind.PRIVATE, population, predict(population.cells), predict, places, learner, model)


def spans(population: Population) -> dict[str, Any]:
    """Where each column is in `features`. The columns of arrays go by their number, from 0."""
    if population.encoding is not None:
        return population.encoding.spans()
    return {str(number): slice(number, number + 1) for number in range(population.features.shape[1])}


def _loaded(model: object) -> object:
    """A `Model`, a `Table` of predictions, or something that predicts."""
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        if path.is_dir():
            return load_model(path)
        if not path.exists() and ":" in PureWindowsPath(model).name:
            return load_function(str(model))
        if path.suffix == ".py":
            raise InputError(f"Name the function too: {model}:FUNCTION.")
        if path.suffix in (".pkl", ".pickle", ".joblib", ".pt", ".pth"):
            raise InputError(
                f"{model} would have to be unpickled, which can run any code. Load it yourself in a Python "
                "file, and give the function that predicts as FILE.py:FUNCTION."
            )
        booster = read_booster(path) if path.is_file() else None
        return read_table(path) if booster is None else booster
    return read_table(model) if isinstance(model, pl.DataFrame) or is_pandas(model) else model  # type: ignore[arg-type]


def _predictions_target(
    predictions: pl.DataFrame, sides: Sequence[DataSource], reading: TableSettings
) -> Target:
    reading = dataclasses.replace(reading, regression=reading.regression or holds_numbers(predictions))
    named = () if reading.regression else predicted_classes(predictions)
    population, whole = _population(sides, reading, named if len(named) > 1 else None)
    rows = len(population.rows) + population.rows_left_out if whole is None else whole
    if reading.regression:
        logits = predicted_values(predictions, rows)[population.rows]
    else:
        logits = predicted_logits(predictions, population.classes, rows)[population.rows]
    if whole is not None:
        population = _with_frame(population, sides, whole, _input_columns(whole, reading))
    return Target(TargetKind.PREDICTIONS, population, logits, None, {}, None)


def _foreign_target(model: Any, sides: Sequence[DataSource], reading: TableSettings) -> Target:
    trees = boosted(model)
    kind = _foreign_kind(model) if trees is None else TargetKind.BOOSTER
    learner: Learner | None = learners.clones_of(model, None if trees is None else trees.rounds)
    kept = stored_rows(model)
    if trees is not None and not hasattr(model, "get_params"):
        model, learner = _bare(trees)
    reading = dataclasses.replace(reading, regression=_predicts_numbers(model, kind, reading))
    fitted = getattr(model, "classes_", None)
    population, whole = _population(sides, reading, None if fitted is None else _spelt(fitted))
    places = spans(population)
    if whole is not None:
        named = [str(name) for name in getattr(model, "feature_names_in_", ())]
        named = named if trees is None else trees.columns(whole.columns)
        columns = named or _input_columns(whole, reading)
        require_columns(columns, whole.columns)
        if kind is TargetKind.FUNCTION or named:
            population = _with_frame(population, sides, whole, columns, prefer_pandas=bool(named))
            places = {name: name for name in columns}
            if trees is not None:
                population = dataclasses.replace(population, inputs=trees.typed(population.inputs))
        else:
            population = dataclasses.replace(population, inputs=_matrix(whole[columns])[population.rows])
            places = {name: slice(number, number + 1) for number, name in enumerate(columns)}

    def predict(inputs: Inputs) -> Floats:
        return outputs_of(model, inputs, population.outputs)

    logits = predict(take(population.inputs, np.arange(len(population.labels))))
    return Target(kind, population, logits, predict, places, learner, stored_rows=kept)


def _bare(trees: Boosted) -> tuple[object, Learner]:
    if trees.settings["objective"] == "custom":
        raise InputError("This booster has an objective of its own. Wrap it in a function that predicts.")
    return Margins(trees) if trees.classifies else trees, Boosters(
        trees.library, trees.settings, trees.rounds
    )


def _predicts_numbers(model: object, kind: TargetKind, reading: TableSettings) -> bool:
    if kind in (TargetKind.FUNCTION, TargetKind.MODULE):
        return reading.regression
    classifies = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if classifies and reading.regression:
        raise InputError(f"This model predicts classes. Leave out {option('regression')}.")
    if not classifies and hasattr(model, "classes_"):
        raise InputError(
            f"A {type(model).__name__} like this gives neither probabilities nor margins. Wrap it in a "
            "function that returns 0 or 1 for each class."
        )
    return not classifies


def _foreign_kind(model: object) -> TargetKind:
    if is_torch_module(model):
        return TargetKind.MODULE
    if any(hasattr(model, name) for name in ("predict_proba", "decision_function")) or (
        hasattr(model, "predict") and not callable(model)
    ):
        return TargetKind.ESTIMATOR
    if callable(model):
        return TargetKind.FUNCTION
    raise InputError(
        f"A {type(model).__name__} is no model. Give one from `train`, a PyTorch module, an estimator, a "
        "booster, a function that returns probabilities, or a table of predictions."
    )


def _spelt(labels: Any) -> tuple[str, ...]:
    return tuple(as_text(pl.Series(np.asarray(labels).tolist())))


def _population(
    sides: Sequence[DataSource], reading: TableSettings, known_classes: Sequence[str] | None
) -> tuple[Population, pl.DataFrame | None]:
    """The population and, unless it comes from arrays, both tables as one frame."""
    classes = known_classes if reading.classes is None else stated_classes(reading.classes)
    bands = reading.bands if reading.regression else None
    if reading.regression and reading.classes is not None:
        raise InputError(f"This model predicts a number. Leave out {option('classes')}.")
    if holds_arrays(sides[0]):
        return array_population([feature_arrays(side) for side in sides], classes, bands), None
    if reading.label is None:
        raise InputError(f"Say which column the model predicts, with {option('label')}.")
    schema = None if reading.schema is None else load_schema(reading.schema)
    tables = [
        read_table(table_source(side), reading.options)
        if schema is None
        else read_leniently(side, schema, reading.options)
        for side in sides
    ]
    population = table_population(
        tables,
        label=reading.label,
        schema=schema,
        drop=reading.drop,
        person=reading.person,
        classes=classes,
        bands=bands,
    )
    return population, stacked(tables)


def _input_columns(whole: pl.DataFrame, reading: TableSettings) -> list[str]:
    return [name for name in whole.columns if name not in (reading.label, reading.person, *reading.drop)]


def _with_frame(
    population: Population,
    sides: Sequence[Any],
    whole: pl.DataFrame,
    columns: list[str],
    *,
    prefer_pandas: bool = False,
) -> Population:
    """The model gets the caller's own frames where there are some, so no cell changes its type on the way."""
    are_frames = all(map(is_pandas, sides)) or all(isinstance(side, pl.DataFrame) for side in sides)
    intact = are_frames and sum(map(len, sides)) == whole.height
    frame: Inputs = whole[columns]
    if not (intact and all(set(columns) <= set(side.columns) for side in sides)):
        if prefer_pandas and importlib.util.find_spec("pandas") is not None:
            frame = frame.to_pandas()
    elif is_pandas(sides[0]):
        frame = sys.modules["pandas"].concat([side[columns] for side in sides])
    else:
        frame = pl.concat([side[columns] for side in sides], how="vertical_relaxed")
    return dataclasses.replace(population, inputs=take(frame, population.rows))


def _matrix(frame: pl.DataFrame) -> Floats:
    if others := [column.name for column in frame if not column.dtype.is_numeric()]:
        raise InputError(
            f"The model takes a matrix of numbers, and {others[0]!r} is not a number. Drop that column, give "
            "the encoded arrays as (features, labels), or wrap the model in a function that takes the table."
        )
    return frame.cast(pl.Float64).to_numpy()
