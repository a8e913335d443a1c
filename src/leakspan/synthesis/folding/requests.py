"""The noisy answers that a function asks the gate for, and the calls that ask."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from leakspan.synthesis.folding import cells, trees
from leakspan.synthesis.folding.facts import Facts, singular
from leakspan.synthesis.folding.folds import Fold
from leakspan.synthesis.folding.streams import Stream
from leakspan.synthesis.folding.trees import text

UNKNOWN_REPEATS = "..."
SUMS = ("count", "total", "mean")
_SQL = {"count": "COUNT(*)", "total": "SUM({})", "mean": "AVG({})", "variance": "VAR_POP({})"}


@dataclass
class Request:
    """The code reads `name.STATISTIC`; `wanted` collects those, since a count, a sum and a mean share a call.

    It is made once for each combination of the `repeats`, which are lengths. For a choice, `among` holds the
    candidates and `candidate` names one in the stream.
    """

    name: str
    fold: Fold
    at: ast.AST
    keys: str | None
    repeats: tuple[str, ...]
    among: ast.expr | None = None
    candidate: str | None = None
    wanted: set[str] = field(default_factory=set)

    def parts(self) -> list[ast.expr]:
        extra = [self.fold.share, self.among, *map(trees.parsed, filter(None, [self.keys, *self.repeats]))]
        return [*self.fold.stream.parts(), *filter(None, extra)]

    def absorbs(self, fold: Fold, keys: str | None) -> bool:
        mine, theirs = self.fold, fold
        if (mine.stream.filter, self.keys) != (theirs.stream.filter, keys) or not trees.same(
            mine.stream.key, theirs.stream.key
        ):
            return False
        if mine.statistic in SUMS and theirs.statistic in SUMS:
            return "count" in (mine.statistic, theirs.statistic) or trees.same(
                mine.stream.value, theirs.stream.value
            )
        is_alike = mine.statistic == theirs.statistic != "best" and trees.same(mine.share, theirs.share)
        return is_alike and trees.same(mine.stream.value, theirs.stream.value)

    @property
    def method(self) -> str:
        if self.wanted == {"count"} and not self.fold.stream.tests and not self.fold.stream.key:
            return "size"
        return "moments" if len(self.wanted) > 1 or "mean" in self.wanted else min(self.wanted)

    def _key(self, facts: Facts) -> ast.expr | None:
        key = self.fold.stream.key
        return key and cells.numbered(key, self.keys, facts)

    def each(self, facts: Facts) -> str:
        """The function of one person."""
        stream, key = self.fold.stream, self._key(facts)
        tests = trees.every(cells.fitted(test, facts, may_fail=True) for test in stream.tests)
        stream = replace(
            stream, value=cells.fitted(stream.value, facts), key=key and cells.fitted(key, facts)
        )
        if self.method == "count":
            answer = (
                f"{text(stream.key)} if {tests} else None"
                if stream.key and stream.tests
                else text(stream.key)
                if stream.key
                else tests
            )
        else:
            answer = f"({text(stream.key)}, {text(stream.value)})" if stream.key else text(stream.value)
            answer += f" if {tests} else None" if stream.tests else ""
        return trees.tidy(f"lambda {', '.join([*facts.items, *filter(None, [self.candidate])])}: {answer}")

    def arguments(self, facts: Facts, counted: bool, requests: int) -> list[str]:
        stream, method = self.fold.stream, self.method
        given = [] if method == "size" else [self.each(facts)]
        named = {
            "share": self.fold.share and ast.unparse(self.fold.share),
            "among": self.among and ast.unparse(self.among),
        }
        if method not in ("size", "count", "flip"):
            named["low"], named["high"] = facts.interval(stream.value, self.at)
        for end, extreme in (("low", "min"), ("high", "max")):
            if self.candidate in trees.free_names(trees.parsed(named.get(end) or "0")):
                each = "" if named[end] == self.candidate else f"{named[end]} for {self.candidate} in "
                named[end] = f"{extreme}({each}{named['among']})"
        named["keys"] = self.keys or ((key := self._key(facts)) and facts.listed(key, self.at))
        for_all = counted and method in ("total", "moments", "variance") and not (stream.tests or stream.key)
        named["everyone"] = "True" if for_all else None
        named["split"] = (
            None if self.is_free(counted) or self.split(requests) == "1" else self.split(requests)
        )
        return [*given, *(f"{name}={value}" for name, value in named.items() if value)]

    def is_free(self, counted: bool) -> bool:
        return counted and self.method == "size"

    def split(self, requests: int) -> str:
        return " * ".join(each for each in (str(requests), *self.repeats) if each != "1") or "1"


def as_query(requests: Sequence[Request], facts: Facts) -> str | None:
    """The SQL that asks for the same figures, if they are plain statistics of columns."""

    def column(node: ast.expr) -> str | None:
        match node:
            case ast.Call(ast.Name("min" | "max"), [inner, _]):
                return column(inner)
        name = facts.named(node)
        name = singular(name) if isinstance(node, ast.Name) and name else name
        return name if name and name.isidentifier() else None

    def condition(test: ast.expr) -> str | None:
        match test:
            case ast.Compare(left, [sign], [ast.Constant(str() | int() | float() as value)]) if (
                name := column(left)
            ):
                symbol = {
                    ast.Eq: "=",
                    ast.NotEq: "<>",
                    ast.Lt: "<",
                    ast.LtE: "<=",
                    ast.Gt: ">",
                    ast.GtE: ">=",
                }.get(type(sign))
                shown = "'" + value.replace("'", "''") + "'" if isinstance(value, str) else value
                return symbol and f"{name} {symbol} {shown}"
        return None

    def as_in_sql(stream: Stream) -> Stream:
        """An aggregate passes over missing cells without being told."""
        implied = set(map(ast.unparse, cells.cells_present(stream.value)))
        return replace(stream, tests=tuple(test for test in stream.tests if ast.unparse(test) not in implied))

    streams = [as_in_sql(request.fold.stream) for request in requests]
    first = streams[0] if streams else None
    if first is None or any(
        request.repeats or stream.filter != first.filter or not trees.same(stream.key, first.key)
        for request, stream in zip(requests, streams, strict=True)
    ):
        return None
    keys, tests, figures = [column(first.key)] if first.key else [], list(map(condition, first.tests)), []
    for request, stream in zip(requests, streams, strict=True):
        name, is_median = column(request.fold.stream.value), trees.same(request.fold.share, ast.Constant(0.5))
        for statistic in sorted(request.wanted):
            form = "MEDIAN({})" if is_median else _SQL.get(statistic)
            if statistic == "count" and stream.filter != request.fold.stream.filter:
                form = name and "COUNT({})"
            figures.append(form and form.format(name) if name or statistic == "count" else None)
    if None in (*keys, *tests, *figures):
        return None
    where, grouped = (
        f" WHERE {' AND '.join(map(str, tests))}" * bool(tests),
        "".join(f" GROUP BY {key}" for key in keys),
    )
    return f"SELECT {', '.join(map(str, [*keys, *figures]))} FROM data{where}{grouped}"
