"""What `anonymise` would lose at a given k, in a fraction of its time. Nothing here is released."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from leakspan.anonymise.distributions import distributions
from leakspan.anonymise.inputs import gather_hierarchies, tally_roles
from leakspan.anonymise.local import sampled_recoder
from leakspan.anonymise.models import Labels, Method, Metric, Requirements
from leakspan.anonymise.recoding import column_losses, overall_loss
from leakspan.anonymise.roles import stated_roles
from leakspan.anonymise.solving import Problem, refuse_impossible, solve
from leakspan.anonymise.steering import steering_of
from leakspan.anonymise.treatments import treated, treatments_of
from leakspan.tables.schema import Schema

_ROLES = ("qi", "sensitive", "keep", "drop", "pseudonymise")
_REQUIREMENTS = ("l", "l_kind", "c", "t", "t_distance")
# The time of a cut grows with the rows, and nearly with the square of the columns.
_SAMPLED_CELLS = 60_000
_FEWEST_SAMPLED_ROWS = 2_000
_WORK = 40
_EXAMPLES = 6


@dataclass(frozen=True, eq=False)
class Estimate:
    """`suppressed` is a share of the rows. `examples` are the quasi-identifiers of a few, as recoded."""

    k: int
    loss: float
    column_losses: Mapping[str, float]
    suppressed: float
    examples: pl.DataFrame


def estimator(frame: pl.DataFrame, schema: Schema, request: Mapping[str, Any]) -> Callable[[int], Estimate]:
    """A function of k. `request` has the other arguments of `anonymise`; files to write are passed over.

    Local recoding is run on a sample of the table's parts, and the optimal search with little work. Both
    tend to lose a little more than the real thing.
    """
    stated = {key: request.get(key, ()) for key in _ROLES}
    roles = stated_roles(stated, None, schema)
    required = Requirements(1, **{key: request[key] for key in _REQUIREMENTS if key in request})
    method, metric = Method(request.get("method", Method.OPTIMAL)), Metric(request.get("metric", Metric.LOSS))
    style = Labels(request.get("labels", Labels.RANGES)) if method is Method.LOCAL else Labels.HIERARCHY
    steering = steering_of(request.get("weight_of", {}), request.get("levels", {}), roles.qi, method, metric)
    table, _ = tally_roles(treated(frame, treatments_of(request.get("treat", {})), roles.person, b""), roles)
    distance, given = required.t_distance, request.get("hierarchies", {})
    trees = gather_hierarchies(
        table, given, schema, generalised=roles.qi, distance=distance, country=schema.country
    )
    references = distributions(table, distance, trees, count_missing=False, schema=schema)
    suppress = request.get("suppress", 0.05)
    problem = Problem(table, trees, references, required, method, metric, style, suppress, _WORK, steering)
    recoder = None
    if method is Method.LOCAL:
        rows = max(_SAMPLED_CELLS // len(roles.qi), _FEWEST_SAMPLED_ROWS)
        recoder = sampled_recoder(
            table, trees, references, required, style=style, steering=steering, rows=rows
        )

    def estimate(k: int) -> Estimate:
        asked = replace(problem, required=replace(required, k=k))
        refuse_impossible(asked)
        counted, recoding = (table, solve(asked)[0]) if recoder is None else recoder(k)
        losses, kept = column_losses(counted, recoding), np.flatnonzero(recoding.kept)
        shown = kept[np.unique(np.linspace(0, len(kept) - 1, _EXAMPLES + 2, dtype=np.int64)[1:-1])]
        suppressed = 1 - counted.counts[kept].sum() / counted.rows
        examples = pl.DataFrame(dict(recoding.labels))[shown]
        return Estimate(k, overall_loss(losses), losses, float(suppressed), examples)

    return estimate
