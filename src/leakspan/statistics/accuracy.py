"""The error to expect from a mechanism, known before any data is read, and the ε that an error needs."""

from collections.abc import Callable, Mapping
from fractions import Fraction

from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError, suggestion
from leakspan.core.options import option
from leakspan.core.rounding import exact, round_up
from leakspan.statistics.aggregates import Parts
from leakspan.statistics.estimates import estimate
from leakspan.statistics.measures import Measure, Moments, Quantile
from leakspan.statistics.noising import ALPHA
from leakspan.statistics.plan import Plan, Statistic
from leakspan.statistics.pricing import Mechanism, Noise
from leakspan.statistics.quantiles import aims
from leakspan.statistics.rescaling import stretch

LEAST_EPSILON, MOST_EPSILON = 1e-6, 1e4

_SAME_FOR_ANY_GROUP = (Statistic.PEOPLE, Statistic.COUNT, Statistic.SUM)
_SEARCH_PRECISION = 1.0005


def expected_errors(
    mechanism: Mechanism, group_size: int | None, simultaneous: bool
) -> dict[str, float | None]:
    """The half-width of each shown figure's interval.

    For counts and sums it is the same in any group. For the others it is that of a group of `group_size`
    rows spread evenly between the bounds, and None if no size is given.
    """
    plan = mechanism.plan
    alpha = ALPHA / ((plan.group_count or 1) * len(plan.aggregates)) if simultaneous else ALPHA
    stretches = {column.name: stretch(column.formula) for column in plan.shown}
    errors: dict[str, float | None] = {}
    for name, position in plan.figures.items():
        aggregate, measure = plan.aggregates[position], mechanism.sources[position]
        if group_size is None and aggregate.statistic not in _SAME_FOR_ANY_GROUP:
            errors[name] = None
            continue
        noise = mechanism.noises[measure]
        rows = 0 if aggregate.statistic in _SAME_FOR_ANY_GROUP else group_size or 0
        parts = _even_group(measure, noise, rows, alpha)
        figure = estimate(aggregate, measure, noise, parts, alpha, whole_rows=plan.schema.person is None)
        errors[name] = stretches[name] * (figure.high - figure.low) / 2
    return errors


def accuracy_targets(accuracy: float | Mapping[str, float], plan: Plan) -> dict[str, float]:
    """The half-widths asked for, by column. A bare number is asked of every figure."""
    figures = plan.figures
    asked = accuracy if isinstance(accuracy, Mapping) else dict.fromkeys(figures, accuracy)
    if not asked:
        raise InputError("accuracy names no column. Give one, with the error that it may have.")
    for name in asked:
        if name not in figures:
            raise InputError(f"The answer has no figure called {name!r}. {suggestion(str(name), figures)}")
    return {name: checks.positive("accuracy", error) for name, error in asked.items()}


def least_epsilon(
    errors_at: Callable[[Fraction], Mapping[str, float | None]], targets: Mapping[str, float]
) -> Fraction:
    """The smallest ε, to three digits, at which every target is met."""

    def missed(epsilon: float) -> list[str]:
        errors = errors_at(exact(epsilon))
        if unknown := [name for name in targets if errors[name] is None]:
            raise InputError(
                f"The error of {unknown[0]!r} depends on how many rows a group has. Give "
                f"{option('group_size')}, or `people` in the schema."
            )
        return [name for name, target in targets.items() if (errors[name] or 0) > target]

    low, high = LEAST_EPSILON, MOST_EPSILON
    if names := missed(high):
        raise PrivacyError(f"No ε up to {high:g} makes {names[0]!r} that accurate. Allow a larger error.")
    while high / low > _SEARCH_PRECISION:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if missed(middle) else (low, middle)
    return exact(round_up(high))


def _even_group(measure: Measure, noise: Noise, rows: int, alpha: float) -> Parts:
    """The parts of a group whose rows are spread evenly between the bounds, with no noise."""
    if isinstance(measure, Quantile):
        grid = measure.grid
        steps = (
            round((measure.share + Fraction(aim, rows)) * grid.width) for aim in aims(measure, noise, alpha)
        )
        return tuple(grid.low + min(max(step, 0), grid.width) for step in steps)
    if isinstance(measure, Moments):
        levels = measure.degree + 1
        return (rows * measure.weight // levels,) * levels + (0,) * measure.counts_nulls
    return (0,)
