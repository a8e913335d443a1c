"""The stored form of a scorecard's tables. These keys are in `model.json` and `weights.safetensors`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from leakspan.core.arrays import Floats
from leakspan.training.scorecard.axes import Axis, Ranges
from leakspan.training.scorecard.model import Scorecard
from leakspan.training.scorecard.points import Points, Term
from leakspan.training.scorecard.recipe import Measured, ScorecardRecipe


def recipe_record(recipe: ScorecardRecipe) -> dict[str, Any]:
    return {"bins": recipe.bins, "updates": recipe.updates, "pairs": recipe.pairs}


def tables_record(points: Points) -> dict[str, Any]:
    tables = [[_axis_record(axis) for axis in term.axes] for term in points.terms]
    return {"family": "scorecard", "tables": tables}


def point_arrays(points: Points) -> dict[str, Floats]:
    arrays = {"base": points.base}
    for index, term in enumerate(points.terms):
        arrays |= {f"points.{index}": term.points, f"people.{index}": term.people}
    return {name: np.ascontiguousarray(array, np.float64) for name, array in arrays.items()}


def points_from(tables: Sequence[Any], arrays: Mapping[str, Floats]) -> Points:
    axes = TypeAdapter(tuple[tuple[Axis, ...], ...]).validate_python(tables)
    terms = (Term(each, arrays[f"points.{at}"], arrays[f"people.{at}"]) for at, each in enumerate(axes))
    return Points(arrays["base"], tuple(terms))


def check_agreement(model: Scorecard) -> None:
    """Raise ValueError if a stored scorecard's parts do not fit each other."""
    task, points = model.task, model.points
    if (task.columns, task.classes, points.base.shape) != (model.columns, model.classes, (task.outputs,)):
        raise ValueError("its tables do not fit its schema")
    if len(model.accounting.schedule) != 1 or model.accounting.schedule[0].sampling_rate != 1:
        raise ValueError("its accounting is not that of a scorecard")
    is_ordered = {feature.column: isinstance(feature, Measured) for feature in task.features}
    for term in points.terms:
        cells = math.prod(axis.size for axis in term.axes)
        fits = term.people.shape == (cells,) and term.points.shape == (cells, task.outputs)
        if len(term.axes) not in (1, 2) or not fits or not np.isfinite(term.points + points.base).all():
            raise ValueError(f"the table of {term.name} does not fit its bins")
        for axis in term.axes:
            cuts = np.array(axis.cuts if isinstance(axis, Ranges) else ())
            in_order = np.isfinite(cuts).all() and np.all(np.diff(cuts) > 0)
            if is_ordered[axis.column] != isinstance(axis, Ranges) or not in_order:
                raise ValueError(f"the bins of {axis.column} do not fit its type")


def _axis_record(axis: Axis) -> dict[str, Any]:
    if isinstance(axis, Ranges):
        return {"column": axis.column, "kind": axis.kind, "cuts": axis.cuts, "is_date": axis.is_date}
    return {"column": axis.column, "kind": axis.kind, "values": axis.values, "by_prefix": axis.by_prefix}
