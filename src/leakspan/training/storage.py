"""A model's folder: `weights.safetensors`, and `model.json` for everything else. Nothing is pickled."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import TypeAdapter

from leakspan.accounting.accountant import Accounting
from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, output_folder, read_bytes
from leakspan.core.guarantee import Guarantee
from leakspan.core.stored import dumps, read_stored, write_stored
from leakspan.tables.schema import Schema, load_schema
from leakspan.training import limits
from leakspan.training.encoding import Encoding
from leakspan.training.examples import stated_classes
from leakspan.training.model import Model
from leakspan.training.networks.network import layer_shapes
from leakspan.training.networks.recipe import Activation, Recipe
from leakspan.training.records import (
    accounting_record,
    calibration_record,
    encoding_record,
    guarantee_record,
    recipe_record,
)
from leakspan.training.reliability import Band
from leakspan.training.scorecard import records as scorecards
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.recipe import ScorecardRecipe

MODEL_FORMAT = 2
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"

_KIND = "model"
_SCHEMA_KEYS = ("format", "drafted", "person", "people")
_FILE_KEYS = ("separator", "decimal", "encoding", "sheet", "header", "header_row", "date_order", "multiline")
_COLUMN_KEYS = ("role", "type", "bounds", "step", "values", "missing", "aliases")
_DAMAGE = (KeyError, IndexError, TypeError, ValueError, safetensors.SafetensorError)


def save_model(model: Model | Scorecard, folder: PathLike, *, force: bool = False) -> None:
    """Write `model` to `folder`, whole or not at all. `force` replaces a model that is already there.

    Example:

        >>> save_model(training.model, "model")
    """
    weights = _weight_bytes(model)
    with output_folder(folder, force=force, marker=DESCRIPTION_FILE) as scratch:
        (scratch / WEIGHTS_FILE).write_bytes(weights)
        write_stored(
            scratch / DESCRIPTION_FILE, _KIND, _format_of(model), _description(model, weights), force=False
        )


def load_model(folder: PathLike | Model | Scorecard) -> Model | Scorecard:
    """Read the model in a `folder` that `train` or `save_model` wrote. A model is returned as it is.

    Example:

        >>> load_model("model").guarantee
    """
    if isinstance(folder, Model | Scorecard):
        return folder
    if not (Path(folder) / DESCRIPTION_FILE).is_file():
        raise InputError(f"{folder} holds no {DESCRIPTION_FILE}. Give the folder that `train` wrote.")
    description = read_stored(Path(folder) / DESCRIPTION_FILE, _KIND, MODEL_FORMAT)
    weights = read_bytes(Path(folder) / WEIGHTS_FILE, limits.MODEL_BYTES)
    try:
        return _model(description, weights)
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The model in {folder} is damaged ({cause}). Restore it from a copy.") from error


def model_bytes(model: Model | Scorecard) -> bytes:
    """Both files as one string of bytes, for a ledger to keep."""
    weights = _weight_bytes(model)
    return dumps({"format": _format_of(model), **_description(model, weights)}).encode() + b"\0" + weights


def model_from_bytes(content: bytes) -> Model | Scorecard:
    description, _, weights = content.partition(b"\0")
    return _model(json.loads(description), weights)


def schema_facts(schema: Schema) -> dict[str, Any]:
    """The schema as JSON, without the paths of hierarchies: they are of no use to a model.

    Request ids hash it, so its keys and their order are fixed here. A key that is not stated is left out.
    """
    facts = schema.model_dump(mode="json", exclude_none=True)
    return {
        **_listed(facts, _SCHEMA_KEYS),
        "file": _listed(facts["file"], _FILE_KEYS),
        "columns": {name: _listed(column, _COLUMN_KEYS) for name, column in facts["columns"].items()},
    }


def _listed(facts: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: facts[key] for key in keys if key in facts}


def _format_of(model: Model | Scorecard) -> int:
    """The oldest format that holds the model."""
    if isinstance(model, Scorecard) or model.calibration is not None:
        return 2
    return 1 if model.recipe.activation is Activation.RELU else 2


def _weight_bytes(model: Model | Scorecard) -> bytes:
    if isinstance(model, Scorecard):
        return safetensors.numpy.save(scorecards.point_arrays(model.points))
    return safetensors.numpy.save({f"layers.{index}": layer for index, layer in enumerate(model.weights)})


def _description(model: Model | Scorecard, weights: bytes) -> dict[str, Any]:
    if isinstance(model, Scorecard):
        recipe, own = scorecards.recipe_record(model.recipe), scorecards.tables_record(model.points)
    else:
        encoding = None if model.encoding is None else encoding_record(model.encoding)
        recipe, own = recipe_record(model.recipe), {"inputs": model.inputs, "encoding": encoding}
    return {
        "rehearsal": model.guarantee.rehearsal,
        "guarantee": guarantee_record(model.guarantee),
        "accounting": accounting_record(model.accounting),
        "recipe": recipe,
        "people": model.people,
        "label": model.label,
        "classes": model.classes,
        **own,
        **({} if model.calibration is None else {"calibration": calibration_record(model.calibration)}),
        "schema": None if model.schema is None else schema_facts(model.schema),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }


def _model(description: Mapping[str, Any], weights: bytes) -> Model | Scorecard:
    if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
        raise ValueError(f"{WEIGHTS_FILE} is not the file that {DESCRIPTION_FILE} describes")
    arrays = {name: array.astype(np.float64) for name, array in safetensors.numpy.load(weights).items()}
    is_scorecard = description.get("family") == "scorecard"
    is_tabular = is_scorecard or description["schema"] is not None
    bands = description.get("calibration")
    shared: dict[str, Any] = {
        "people": checks.whole("people", description["people"], least=1),
        "guarantee": TypeAdapter(Guarantee).validate_python(description["guarantee"]),
        "accounting": TypeAdapter(Accounting).validate_python(description["accounting"]),
        # `dict` keeps a stored string from being taken for a path.
        "schema": load_schema(dict(description["schema"])) if is_tabular else None,
        "label": description["label"] if is_tabular else None,
        "calibration": None if bands is None else TypeAdapter(tuple[Band, ...]).validate_python(bands),
    }
    if any(not 0 <= band.label < len(description["classes"]) for band in shared["calibration"] or ()):
        raise ValueError("its calibration is not that of its classes")
    if is_scorecard:
        scorecard = Scorecard(
            points=scorecards.points_from(description["tables"], arrays),
            classes=tuple(description["classes"]),
            recipe=TypeAdapter(ScorecardRecipe).validate_python(description["recipe"]),
            **shared,
        )
        scorecards.check_agreement(scorecard)
        return scorecard
    model = Model(
        weights=tuple(arrays[f"layers.{index}"] for index in range(len(arrays))),
        classes=stated_classes(description["classes"]),
        recipe=Recipe(**description["recipe"]),
        encoding=TypeAdapter(Encoding).validate_python(description["encoding"]) if is_tabular else None,
        **shared,
    )
    _check_agreement(model)
    return model


def _check_agreement(model: Model) -> None:
    width = model.inputs if model.encoding is None else len(model.encoding.feature_names)
    if tuple(layer.shape for layer in model.weights) != layer_shapes(model.recipe, width, len(model.classes)):
        raise ValueError("the weights do not fit its features and classes")
    steps = model.accounting.schedule[-1]
    if (steps.sampling_rate, steps.count) != (model.recipe.sampling_rate, model.recipe.steps):
        raise ValueError("its accounting is not that of its recipe")
    if model.schema is None or model.encoding is None:
        return
    for name in (*model.encoding.columns, str(model.label)):
        model.schema.column(name)
    if not all(math.isfinite(number.mean) and number.scale > 0 for number in model.encoding.scaled):
        raise ValueError("a column has no valid scale")
