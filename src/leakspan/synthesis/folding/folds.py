"""Recognises the expressions that turn all the people into one figure, or into one for each key."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace

from leakspan.synthesis.folding import trees
from leakspan.synthesis.folding.cells import cells_present
from leakspan.synthesis.folding.facts import is_truth
from leakspan.synthesis.folding.streams import Stream, stream
from leakspan.synthesis.folding.trees import parsed, text
from leakspan.synthesis.frontend import syntax
from leakspan.synthesis.records.sandbox import LISTED

ONE, HALF = ast.Constant(1), ast.Constant(0.5)
_STATISTICS = {
    name: statistic
    for statistic, names in {
        "count": "len np.size .size",
        "total": "sum math.fsum np.sum np.nansum .sum",
        "mean": "statistics.mean statistics.fmean np.mean np.nanmean np.average .mean",
        "variance": "statistics.variance statistics.pvariance np.var .var",
        "deviation": "statistics.stdev statistics.pstdev np.std .std",
        "quantile": "statistics.median statistics.median_low statistics.median_high np.median .median",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Fold:
    """A `statistic` of a stream. `share` is a quantile's, and `form` says what is made of the answer."""

    statistic: str
    stream: Stream
    share: ast.expr | None = None
    form: str = "{}"


def summed(added: Stream) -> Fold:
    """A sum of ones, or of truths, is a count."""
    match added.value:
        case ast.Constant(1):
            return Fold("count", added)
        case ast.IfExp(test, ast.Constant(1), ast.Constant(0)):
            return Fold("count", replace(added.where(test), value=ONE))
        case ast.Call(ast.Name("int"), [test]) | test if is_truth(test):
            return Fold("count", replace(added.where(test), value=ONE))
    return Fold("total", added)


@dataclass(frozen=True)
class Folds:
    """`defined` gives, for some variables, the expression that they still hold."""

    streams: Mapping[str, Stream]
    defined: Mapping[str, ast.expr]

    def stream(self, node: ast.expr) -> Stream | None:
        return stream(node, self.streams)

    def behind(self, node: ast.expr) -> Fold | None:
        return self.fold(self.defined.get(node.id, node) if isinstance(node, ast.Name) else node)

    def fold(self, node: ast.expr) -> Fold | None:
        match node:
            case ast.Attribute(owner, "size") | ast.Subscript(
                ast.Attribute(owner, "shape"), ast.Constant(0)
            ) if over := self.stream(owner):
                return Fold("count", replace(over, value=ONE))
            case ast.Subscript(owner, index) if (over := self.stream(owner)) and over.ordered:
                place = (
                    index.args[0] if isinstance(index, ast.Call) and syntax.callee(index) == "int" else index
                )
                share = self.share_of_all(place, over)
                return Fold("quantile", over, share) if share else None
            case ast.BinOp(top, ast.Div(), bottom):
                return self._ratio(top, bottom)
            case ast.Call(ast.Attribute(owner, method), arguments) if over := self.stream(owner):
                return self._called(f".{method}", over, arguments, node)
            case ast.Call(_, [first, *arguments]) if (over := self.stream(first)) and not over.key:
                return self._called(syntax.callee(node) or "", over, arguments, node)
        return None

    def share_of_all(self, node: ast.expr, people: Stream) -> ast.expr | None:
        """q, if the expression is q times the number of these people."""

        def is_size(part: ast.expr) -> bool:
            found = self.behind(part)
            return found is not None and found.statistic == "count" and found.stream.filter == people.filter

        match self.defined.get(node.id, node) if isinstance(node, ast.Name) else node:
            case ast.BinOp(size, ast.Div() | ast.FloorDiv(), ast.Constant(int(parts) | float(parts))) if (
                parts and is_size(size)
            ):
                return ast.Constant(1 / parts)
            case ast.BinOp(left, ast.Mult(), right) if is_size(left) != is_size(right):
                return right if is_size(left) else left
        return None

    def against_quantile(self, node: ast.expr) -> tuple[Fold, ast.expr] | None:
        """Fewer than a share q of people are at or below t exactly when t is below their q-quantile."""
        match node:
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as sign], [right]):
                below = self.behind(left)
            case _:
                return None
        match below:
            case Fold(
                "count", Stream(_, (*tests, ast.Compare(value, [ast.Lt() | ast.LtE()], [limit])), None)
            ):
                people = Stream(value, tuple(tests))
                share, form = (
                    self.share_of_all(right, people),
                    "<" if isinstance(sign, ast.Lt | ast.LtE) else ">=",
                )
                return (Fold("quantile", people, share, f"{{limit}} {form} {{}}"), limit) if share else None
        return None

    def _called(self, function: str, over: Stream, arguments: list[ast.expr], call: ast.Call) -> Fold | None:
        named = {each.arg: each.value for each in call.keywords if each.arg != "ddof"}
        if function == ".value_counts":  # `series` sorts the counts, and makes shares of them.
            named = {
                name: flag
                for name, flag in named.items()
                if name not in ("normalize", "sort") or ast.unparse(flag) not in ("True", "False")
            }
        statistic, counted = _STATISTICS.get(function), replace(over, value=ONE)
        is_pandas = function.startswith((".", "np.nan")) or (over.array and function.startswith("np."))
        if statistic in ("total", "mean", "variance", "deviation") and is_pandas:
            # pandas passes over missing cells, so these are fewer people than `len` counts.
            called = syntax.callee(over.value) or ""
            is_mapped = called.endswith(".get") or (called.isidentifier() and called not in LISTED)
            over = over.where(
                *([parsed(f"{text(over.value)} is not None")] if is_mapped else cells_present(over.value))
            )
        match function, [*arguments, *([named.pop("q")] if "q" in named else [])]:
            case _ if named:
                return None
            case "Counter" | ".value_counts", [] if over.key is None:
                return Fold(
                    "count",
                    replace(counted, key=over.value),
                    form="Counter({})" if function == "Counter" else "{}",
                )
            case ".count", []:
                return Fold("count", counted.where(parsed(f"{text(over.value)} is not None")))
            case ".count", [wanted]:
                return Fold("count", counted.where(parsed(f"{text(over.value)} == {text(wanted)}")))
            case "np.count_nonzero", []:
                return Fold("count", counted.where(over.value))
            case "np.quantile" | ".quantile", [share]:
                return Fold("quantile", over, share)
            case "np.percentile", [share]:
                return Fold("quantile", over, parsed(f"{text(share)} / 100"))
            case _, [] if statistic == "deviation":
                return Fold(
                    "variance",
                    over,
                    form="{{key: v ** 0.5 for key, v in {}.items()}}" if over.key else "{} ** 0.5",
                )
            case _, [] if statistic == "total":
                return summed(over)
            case _, [] if statistic:
                return Fold(
                    statistic,
                    counted if statistic == "count" else over,
                    HALF if statistic == "quantile" else None,
                )
        return None

    def _ratio(self, top: ast.expr, bottom: ast.expr) -> Fold | None:
        """A mean, a share or a variance, which costs less than its two halves."""
        less_one = (
            isinstance(bottom, ast.BinOp) and isinstance(bottom.op, ast.Sub) and trees.same(bottom.right, ONE)
        )
        added, size = self.behind(top), self.behind(getattr(bottom, "left", bottom) if less_one else bottom)
        if not added or not size or added.stream.key or size.stream.key:
            return None
        shared = len(size.stream.tests)
        if (
            size.statistic != "count"
            or added.statistic not in ("count", "total")
            or added.stream.filter[:shared] != size.stream.filter
        ):
            return None
        value, others = added.stream.value, added.stream.tests[shared:]
        match value:
            case ast.BinOp(ast.BinOp(own, ast.Sub(), centre), ast.Pow(), ast.Constant(2)) if not others:
                mean = self.behind(centre)
                if (
                    mean
                    and mean.statistic == "mean"
                    and trees.same(mean.stream.value, own)
                    and mean.stream.filter == size.stream.filter
                ):
                    return Fold("variance", mean.stream)
        value = parsed(f"{text(value)} if {trees.every(others)} else 0") if others else value
        return None if less_one else Fold("mean", replace(size.stream, value=value))
