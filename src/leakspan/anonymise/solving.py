"""From a tally to a recoding, and the check of what it yields. No step here reads the table's rows."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from leakspan.anonymise.distributions import Distribution
from leakspan.anonymise.hierarchy import Hierarchy
from leakspan.anonymise.local import local_recoding
from leakspan.anonymise.measures import Measures, measure, shortfalls
from leakspan.anonymise.models import Diversity, Infeasible, Labels, Method, Metric, Requirements
from leakspan.anonymise.recoding import Recoding, damage, recoding_at
from leakspan.anonymise.search import Optimum, search
from leakspan.anonymise.steering import UNSTEERED, Steering
from leakspan.anonymise.stored_classes import Placement
from leakspan.anonymise.tally import Tally
from leakspan.core.errors import PrivacyError
from leakspan.core.options import option
from leakspan.core.progress import progress
from leakspan.core.rounding import exact

_USUAL_RECURSIVE_L = 2


@dataclass(frozen=True, eq=False)
class Problem:
    """A request about one tally. `suppress` is a share of its rows. Local recoding uses `earlier`."""

    table: Tally
    hierarchies: Mapping[str, Hierarchy]
    references: Mapping[str, Distribution]
    required: Requirements
    method: Method
    metric: Metric
    labels: Labels
    suppress: float
    work: float
    steering: Steering = UNSTEERED
    earlier: Placement | None = None

    @property
    def allowed(self) -> int:
        """The most rows that may be suppressed."""
        return 0 if self.method is Method.LOCAL else math.floor(exact(self.suppress) * self.table.rows)

    def measure(self, table: Tally) -> Measures:
        """The measures of the input or of a release, in the terms of the requirements."""
        required = self.required
        rank = required.least_values if required.l_kind is Diversity.RECURSIVE else _USUAL_RECURSIVE_L
        return measure(table, self.references, distance=required.t_distance, recursive_l=rank)


@dataclass(frozen=True)
class TradeOffPoint:
    """What the same request gives at another k."""

    k: int
    loss: float
    mean_risk: float
    suppressed_rows: int


def solve(problem: Problem) -> tuple[Recoding, Optimum | None]:
    """The recoding, and for the optimal method the node that it comes from."""
    refuse_impossible(problem)
    given = problem.table, problem.hierarchies, problem.references, problem.required
    if problem.method is Method.LOCAL:
        return local_recoding(
            *given,
            metric=problem.metric,
            style=problem.labels,
            steering=problem.steering,
            earlier=problem.earlier,
        ), None
    optimum = search(
        *given, metric=problem.metric, allowed=problem.allowed, work=problem.work, steering=problem.steering
    )
    return recoding_at(problem.table, problem.hierarchies, optimum), optimum


def check_release(problem: Problem, released: Tally) -> Measures:
    """Measure the tally of the rows about to be written, and refuse them if they miss any requirement."""
    measures = problem.measure(released)
    missed = shortfalls(measures, problem.required)
    if not 0 <= problem.table.rows - released.rows <= problem.allowed:
        missed.append(f"it has {released.rows:,} of the {problem.table.rows:,} rows")
    if missed:
        raise PrivacyError(
            f"The result failed its final check, so nothing was written: {'; '.join(missed)}. "
            "Try the other method, and please report this."
        )
    return measures


def trade_off(problem: Problem, ks: Sequence[int]) -> tuple[TradeOffPoint, ...]:
    """The outcome at each k that can be met. The searches share one budget of work."""
    points = []
    with progress("Trying other values of k", len(ks)) as advance:
        for k in ks:
            required = dataclasses.replace(problem.required, k=k)
            try:
                recoding, _ = solve(
                    dataclasses.replace(problem, required=required, work=problem.work / len(ks))
                )
            except Infeasible:
                continue
            finally:
                advance(1)
            released = _released(problem.table, recoding)
            cost = damage(problem.table, recoding, released)
            points.append(TradeOffPoint(k, cost.loss, measure(released, {}).mean_risk, cost.suppressed_rows))
    return tuple(points)


def _released(table: Tally, recoding: Recoding) -> Tally:
    """The classes of a recoding, without the sensitive columns. Rows that became equal are left apart."""
    person = [] if table.person is None else [table.frame[table.person]]
    frame = pl.DataFrame([*recoding.labels.values(), *person]).filter(recoding.kept)
    return Tally(frame, table.counts[recoding.kept], table.qi, (), table.person, table.crowds)


def refuse_impossible(problem: Problem) -> None:
    table, required = problem.table, problem.required
    if required.k > table.people:
        unit = "rows" if table.person is None else "people"
        raise Infeasible(
            f"k = {required.k:,} cannot be met: the table has only {table.people:,} {unit}. "
            "Nothing was written. Lower k.",
            about="k",
        )
    for name, reference in problem.references.items():
        if required.least_values > len(reference.values):
            raise Infeasible(
                f"l = {required.l:g} cannot be met: {name!r} has only {len(reference.values):,} different "
                "values. Nothing was written. Lower l.",
                about="l",
            )
    # Classes that pass also pass when merged, if each person has one row. Otherwise, or with suppression,
    # some may pass though the whole does not; but local recoding starts from the whole.
    whole_must_pass = problem.method is Method.LOCAL or (problem.allowed == 0 and table.person is None)
    if not (required.about_values and whole_must_pass):
        return
    if missed := shortfalls(problem.measure(table.as_one_class()), required):
        advice = (
            "Ask for less."
            if table.person is None
            else f"Ask for less, or try {option('method', 'optimal')}."
        )
        raise Infeasible(
            f"The requirements cannot be met, even with all rows in one class: {'; '.join(missed)}. "
            f"Nothing was written. {advice}"
        )
