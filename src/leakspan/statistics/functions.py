"""The aggregate functions that a query may use."""

from collections.abc import Callable
from fractions import Fraction

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.core.rounding import exact
from leakspan.statistics.expressions import (
    Constant,
    Expression,
    Kind,
    Operator,
    arithmetic,
    condition,
    number,
    only_if,
)
from leakspan.statistics.plan import Aggregate, Statistic
from leakspan.statistics.quoting import quoted, require_only
from leakspan.statistics.ranges import grid_of
from leakspan.statistics.relations import Reduction, Tally
from leakspan.statistics.scopes import Scope
from leakspan.statistics.translation import Translator

_FINEST_SHARE = 10_000
_ONE_ARGUMENT_STATISTICS = {
    "sum": Statistic.SUM,
    "avg": Statistic.MEAN,
    "mean": Statistic.MEAN,
    "variance": Statistic.VARIANCE,
    "variancepop": Statistic.VARIANCE,
    "stddev": Statistic.DEVIATION,
    "stddevsamp": Statistic.DEVIATION,
    "stddevpop": Statistic.DEVIATION,
    "median": Statistic.QUANTILE,
}
_SAMPLE_STATISTICS = ("variance", "stddev", "stddevsamp")
_QUANTILES = (
    "quantile",
    "percentile",
    "percentilecont",
    "percentiledisc",
    "approxquantile",
    "approx_percentile",
    "percentile_approx",
)
_ALLOWED = "COUNT, SUM, AVG, VARIANCE, STDDEV, CORR, COVAR_POP, MEDIAN and QUANTILE(value, 0.9)"


def holds_aggregate(node: exp.Expr, *, windows: bool = True) -> bool:
    """Whether `node` calls an aggregate. Without `windows`, the function of a window is not one."""

    def is_aggregate(part: exp.Expr) -> bool:
        named = isinstance(part, exp.Anonymous) and part.name.lower() in (
            *_ONE_ARGUMENT_STATISTICS,
            *_QUANTILES,
        )
        return (named or isinstance(part, exp.AggFunc)) and (
            windows or not isinstance(part.parent, exp.Window)
        )

    return any(
        map(is_aggregate, node.walk(prune=lambda part: not windows and isinstance(part, exp.Subquery)))
    )


def read_tally(node: exp.Expr, rows: Translator) -> Tally | None:
    """The aggregate of one person's rows that `node` is; None if it is none."""
    node, tests = _unwrapped(node, rows)
    if isinstance(node, exp.Min | exp.Max):
        require_only(node, "this")
        value = rows.expression(node.this)
        value = rows.expression(node.this, Kind.NUMBER) if value.kind is Kind.CONDITION else value
        return Tally(Reduction(node.key), _filtered(value, tests))
    if isinstance(node, exp.Count) and isinstance(node.this, exp.Distinct) and not node.this.expressions[1:]:
        return Tally(Reduction.DISTINCT, _filtered(rows.expression(node.this.expressions[0]), tests))
    if not isinstance(node, exp.AggFunc | exp.WithinGroup):
        return None
    known = isinstance(node, exp.Count | exp.CountIf | exp.Sum | exp.Avg) and not node.find(exp.Distinct)
    aggregate = _aggregate(node, tests, rows) if known else None
    if aggregate is None:
        raise InputError(
            f"{quoted(node)} is not supported in a subquery: it has COUNT, SUM, AVG, MIN and MAX."
        )
    return Tally(Reduction(aggregate.statistic.value), aggregate.value or number(1), aggregate.grid)


def association(
    node: exp.Expr, rows: Translator, measured: Callable[[Aggregate], Expression]
) -> Expression | None:
    """CORR or COVAR_POP, as a formula of means and deviations on the rows that have both values."""
    node, tests = _unwrapped(node, rows) if node.find(exp.Corr, exp.CovarPop) else (node, [])
    if not isinstance(node, exp.Corr | exp.CovarPop):
        return None
    values = [rows.expression(each, Kind.NUMBER) for each in (node.this, node.expression)]
    tests += [condition(Operator.NOT, condition(Operator.IS_NULL, value)) for value in values]
    centred = []
    for value in values:
        # About the middle of the range, the product has the least range, and so the least noise.
        grid = grid_of(value, rows.schema, quoted(node))
        low, middle, high = (
            number(float(at * grid.step)) for at in (grid.low, (grid.low + grid.high) // 2, grid.high)
        )
        within = arithmetic(Operator.LEAST, arithmetic(Operator.GREATEST, value, low), high)
        centred.append(arithmetic(Operator.SUBTRACT, within, middle))

    def figure(statistic: Statistic, value: Expression) -> Expression:
        value = _filtered(value, tests)
        return measured(Aggregate(statistic, value, grid_of(value, rows.schema, quoted(node))))

    means = arithmetic(Operator.MULTIPLY, *(figure(Statistic.MEAN, each) for each in centred))
    product = figure(Statistic.MEAN, arithmetic(Operator.MULTIPLY, *centred))
    covariance = arithmetic(Operator.SUBTRACT, product, means)
    if isinstance(node, exp.CovarPop):
        return covariance
    spreads = arithmetic(Operator.MULTIPLY, *(figure(Statistic.DEVIATION, each) for each in centred))
    ratio = arithmetic(Operator.DIVIDE, covariance, spreads)
    within = arithmetic(Operator.LEAST, arithmetic(Operator.GREATEST, ratio, number(-1)), number(1))
    return only_if(condition(Operator.LESS, number(0), spreads), within)


def read_aggregate(node: exp.Expr, scope: Scope) -> Aggregate | None:
    """The aggregate that `node` is; None if it is none."""
    node, tests = _unwrapped(node, scope.reader)
    if isinstance(node, exp.Count) and isinstance(node.this, exp.Distinct):
        require_only(node, "this", "big_int")
        return _people(node, scope, tests)
    return _aggregate(node, tests, scope.reader)


def _unwrapped(node: exp.Expr, rows: Translator) -> tuple[exp.Expr, list[Expression]]:
    if isinstance(node, exp.Filter):
        return node.this, [rows.expression(node.expression.this, Kind.CONDITION)]
    return node, []


def _aggregate(node: exp.Expr, tests: list[Expression], rows: Translator) -> Aggregate | None:
    if isinstance(node, exp.CountIf):
        return _count(number(1), [*tests, rows.expression(node.this, Kind.CONDITION)])
    if isinstance(node, exp.Count):
        require_only(node, "this", "big_int")
        every_row = node.this is None or isinstance(node.this, exp.Star)
        return _count(number(1) if every_row else rows.expression(node.this), tests)
    name, arguments = _call(node)
    share: Fraction | None
    if name in _QUANTILES and len(arguments) == 2:
        statistic, share = Statistic.QUANTILE, _share(rows.constant(arguments[1]), node)
    elif name in _ONE_ARGUMENT_STATISTICS and len(arguments) == 1:
        statistic, share = _ONE_ARGUMENT_STATISTICS[name], Fraction(1, 2) if name == "median" else None
    elif isinstance(node, exp.Min | exp.Max):
        raise InputError(
            f"{quoted(node)} is one person's value. Ask for a quantile, such as QUANTILE(x, 0.95)."
        )
    elif isinstance(node, exp.AggFunc | exp.WithinGroup):
        raise InputError(f"{quoted(node)} is not supported. The aggregates are {_ALLOWED}.")
    else:
        return None
    if isinstance(arguments[0], exp.Distinct):
        raise InputError(f"{quoted(node)} is not supported: DISTINCT is only for counting people.")
    value = _filtered(rows.expression(arguments[0], Kind.NUMBER), tests)
    return Aggregate(
        statistic, value, grid_of(value, rows.schema, quoted(node)), share, name in _SAMPLE_STATISTICS
    )


def _call(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    """A function's name in lower case, and its arguments."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower(), node.expressions
    if isinstance(node, exp.WithinGroup):
        first, *others = node.expression.expressions
        ascending = not others and not first.args.get("desc")
        return node.this.key, [first.this, *node.this.iter_expressions()] if ascending else []
    return node.key, list(node.iter_expressions())


def _share(value: float, node: exp.Expr) -> Fraction:
    share = exact(value)
    if not 0 < share < 1 or share.denominator > _FINEST_SHARE:
        raise InputError(
            f"In {quoted(node)}, the share must lie between 0 and 1, with at most four decimals."
        )
    return share


def _filtered(value: Expression, tests: list[Expression]) -> Expression:
    for test in tests:
        value = only_if(test, value)
    return value


def _count(value: Expression, tests: list[Expression]) -> Aggregate:
    counted = _filtered(value, tests)
    always = isinstance(counted, Constant) and counted.value is not None
    return Aggregate(Statistic.COUNT, None if always else counted)


def _people(node: exp.Count, scope: Scope, tests: list[Expression]) -> Aggregate:
    counted, *others = (scope.reader.expression(argument) for argument in node.this.expressions)
    if others or counted not in scope.persons + scope.partners:
        person = scope.schema.person
        advice = (
            f"Write COUNT(DISTINCT {person})"
            if person
            else "The schema names no `person`, so COUNT(*) counts them"
        )
        raise InputError(
            f"{quoted(node)} is not supported: one person can add a value, so DISTINCT is only for counting "
            f"people. {advice}. To see which values are common, GROUP BY them."
        )
    return Aggregate(
        Statistic.PEOPLE, _count(number(1) if counted in scope.persons else counted, tests).value
    )
