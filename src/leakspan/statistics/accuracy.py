"""The error to expect from a mechanism, known before any data is read, and the ε that an error needs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction

from leakspan.core import checks
from leakspan.core.errors import InputError, PrivacyError, suggestion
from leakspan.core.options import option
from leakspan.core.rounding import exact, round_up
from leakspan.statistics.aggregates import Parts
from leakspan.statistics.composition import Composition
from leakspan.statistics.estimates import estimate
from leakspan.statistics.formulas import stretch
from leakspan.statistics.measures import Measure, Moments, Quantile, Split
from leakspan.statistics.noising import ALPHA
from leakspan.statistics.plan import Figure, Query, Statistic
from leakspan.statistics.pricing import Noise
from leakspan.statistics.quantiles import aims

LEAST_EPSILON, MOST_EPSILON = 1e-6, 1e4

_SAME_FOR_ANY_GROUP = (Statistic.PEOPLE, Statistic.COUNT, Statistic.SUM)
_SEARCH_PRECISION = 1.0005


def expected_errors(
    composition: Composition, group_size: int | None, simultaneous: bool
) -> dict[str, float | None]:
    """The half-width of each shown figure's interval, in the rows of the first SELECT and grouping set.

    For counts and sums it is the same in any group. For the others it is that of a group of `group_size`
    rows spread evenly between the bounds, and None if no size is given. It is None for a formula of several
    figures too, whose error depends on their values.
    """
    query = composition.query

    def error(figure: Figure) -> float | None:
        aggregate, plan = figure.aggregate, query.plans[figure.plan]
        if group_size is None and aggregate.statistic not in _SAME_FOR_ANY_GROUP:
            return None
        alpha = (query.quantile_alpha if aggregate.share else query.alpha)(ALPHA, simultaneous)
        alpha /= (plan.group_count or 1) * len(plan.aggregates) if simultaneous else 1
        mechanism = composition.parts[composition.home(figure)]
        measure = mechanism.source_of(aggregate)
        noise = replace(
            mechanism.noises[measure], draws=(mechanism.plan.group_count or 1) // (plan.group_count or 1)
        )
        rows = 0 if aggregate.statistic in _SAME_FOR_ANY_GROUP else group_size or 0
        parts = even_group(measure, noise, rows, alpha)
        found = estimate(aggregate, measure, noise, parts, alpha, whole_rows=plan.schema.person is None)
        return (found.high - found.low) / 2

    return column_errors(query, error)


def column_errors(query: Query, error: Callable[[Figure], float | None]) -> dict[str, float | None]:
    """The half-width in each column of figures, given the `error` of any one figure."""
    select, errors = query.selects[0], dict[str, float | None].fromkeys(query.figures)
    for heading, formula in zip(query.headings, select.shown, strict=True):
        figures, factor = select.figures_in(formula), stretch(formula)
        if len(figures) == 1 and factor is not None and (half_width := error(figures[0])) is not None:
            errors[heading.name] = factor * half_width
    return errors


def formula_columns(query: Query) -> list[str]:
    """The columns whose error cannot be foreseen, as it depends on the values of their figures."""
    select = query.selects[0]
    columns = zip(query.headings, select.shown, strict=True)
    return [
        each.name
        for each, formula in columns
        if each.is_figure and (stretch(formula) is None or not select.figures_in(formula))
    ]


def accuracy_targets(accuracy: float | Mapping[str, float], query: Query) -> dict[str, float]:
    """The half-widths asked for, by column. A bare number is asked of every figure."""
    figures = query.figures
    asked = accuracy if isinstance(accuracy, Mapping) else dict.fromkeys(figures, accuracy)
    if not asked:
        raise InputError("accuracy names no column. Give one, with the error that it may have.")
    for name in asked:
        if name not in figures:
            raise InputError(f"The answer has no figure called {name!r}. {suggestion(str(name), figures)}")
        if name in formula_columns(query):
            raise InputError(
                f"The error of {name!r} depends on the figures that it is made of. Ask for the accuracy of "
                f"another column, or give {option('epsilon')}."
            )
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


def even_group(measure: Measure, noise: Noise, rows: int, alpha: float) -> Parts:
    """The parts of a group whose rows are spread evenly between the bounds, with no noise."""
    if isinstance(measure, Quantile):
        grid = measure.grid
        steps = (
            round((measure.share + Fraction(aim, rows)) * grid.width) for aim in aims(measure, noise, alpha)
        )
        return tuple(grid.low + min(max(step, 0), grid.width) for step in steps)
    if isinstance(measure, Split):
        return even_group(measure.inner, noise, rows // measure.cells, alpha) * measure.cells
    if isinstance(measure, Moments):
        levels = measure.degree + 1
        return (rows * measure.weight // levels,) * levels + (0,) * measure.counts_nulls
    return (0,)
