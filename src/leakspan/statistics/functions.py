"""The aggregate functions that a query may use."""

from fractions import Fraction

from sqlglot import exp

from leakspan.core.errors import InputError
from leakspan.core.rounding import exact
from leakspan.statistics.expressions import ColumnRef, Constant, Expression, Kind, number, only_if
from leakspan.statistics.plan import Aggregate, Statistic
from leakspan.statistics.quoting import quoted
from leakspan.statistics.ranges import grid_of
from leakspan.statistics.translation import Translator, require_only
from leakspan.tables.schema import Schema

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
_ALLOWED = "COUNT, SUM, AVG, VARIANCE, STDDEV, MEDIAN and QUANTILE(value, 0.9)"


def read_aggregate(node: exp.Expr, rows: Translator, schema: Schema) -> Aggregate | None:
    """The aggregate that `node` is; None if it is none. `rows` reads its arguments."""
    tests = []
    if isinstance(node, exp.Filter):
        node, tests = node.this, [rows.expression(node.expression.this, Kind.CONDITION)]
    if isinstance(node, exp.CountIf):
        return _count(number(1), [*tests, rows.expression(node.this, Kind.CONDITION)])
    if isinstance(node, exp.Count):
        require_only(node, "this", "big_int")
        if isinstance(node.this, exp.Distinct):
            return _people(node, rows, schema, tests)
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
        statistic, value, grid_of(value, schema, quoted(node)), share, name in _SAMPLE_STATISTICS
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


def _people(node: exp.Count, rows: Translator, schema: Schema, tests: list[Expression]) -> Aggregate:
    counted = [rows.expression(argument) for argument in node.this.expressions]
    if schema.person is None or counted != [ColumnRef(schema.person, Kind.TEXT)]:
        advice = (
            f"Write COUNT(DISTINCT {schema.person})."
            if schema.person
            else "The schema names no `person`, so COUNT(*) counts them."
        )
        raise InputError(f"{quoted(node)} is not supported: DISTINCT is only for counting people. {advice}")
    return Aggregate(Statistic.PEOPLE, _count(number(1), tests).value)
