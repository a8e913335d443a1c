"""Rewrites a function of records so that it asks the gate for each fold, and computes the rest as written."""

import ast
import contextlib
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from leakspan.core.options import option
from leakspan.synthesis.errors import Unsupported
from leakspan.synthesis.folding import loops, series, trees
from leakspan.synthesis.folding.cells import numbered, with_columns
from leakspan.synthesis.folding.deciding import as_loop
from leakspan.synthesis.folding.facts import Facts, is_truth
from leakspan.synthesis.folding.folds import ONE, Fold, Folds, summed
from leakspan.synthesis.folding.helpers import inlined
from leakspan.synthesis.folding.requests import UNKNOWN_REPEATS, Request
from leakspan.synthesis.folding.streams import IN_GROUP, Stream, with_column, without_places
from leakspan.synthesis.folding.trees import parsed, text
from leakspan.synthesis.frontend import syntax

_MOST_HELPERS = 50
_ONE_BY_ONE = (
    "This uses people one by one. Ask for counts, sums, means, variances, quantiles or histograms of them, "
    "and work on those. For the largest value, ask for a high quantile."
)


@dataclass(frozen=True)
class _Loop:
    """A loop over public `candidates`: what it changes, and the statements and repeats just before it."""

    target: ast.expr
    candidates: ast.expr
    changed: set[str]
    before: list[ast.stmt] | None
    repeats: tuple[str | None, ...]


def _in_pairs(statement: ast.stmt) -> list[tuple[ast.expr, ast.expr]]:
    """The parts of `a, b = x, y`, if they can be assigned one after the other."""
    match statement:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(
            values
        ) and not trees.changed(*targets) & trees.free_names(*values):
            return list(zip(targets, values, strict=True))
    return []


class Rewriter:
    """`counted` says that the number of people is public. A request that is not `inline` has a statement."""

    def __init__(self, facts: Facts, names: syntax.Names, counted: bool) -> None:
        self._facts, self._names, self._counted = facts, names, counted
        self._streams = {name: Stream(ast.Name(item, ast.Load())) for item, name in facts.items.items()}
        self._defined: dict[str, ast.expr] = {}
        self._series: dict[str, str] = {}
        self._lost: set[str] = set()
        self._filled: set[str] = set()
        self._reusable: list[Request] = []
        self._repeats: tuple[str | None, ...] = ()
        self._before: list[ast.stmt] | None = []
        self._outermost: tuple[ast.stmt, list[ast.stmt]] | None = None
        self._loop: _Loop | None = None
        self._at: ast.AST = facts.read.function
        self._helpers_left = _MOST_HELPERS
        self.requests: list[Request] = []

    @property
    def _folds(self) -> Folds:
        return Folds(self._streams, self._defined)

    def block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        is_outermost = self._outermost is None
        waiting = list(block)
        while waiting:
            statement, *later = inlined(
                waiting.pop(0), self._facts.read.helpers, self._is_followed, self._names
            )
            if not later:
                statement, *later = as_loop(statement, self._is_search, self._names)
            if later:
                waiting[:0] = [statement, *later]
                self._helpers_left -= 1
                if self._helpers_left < 0:
                    raise Unsupported(statement, "Helpers call each other too often. Write them out.")
                continue
            self._at, self._before = statement, done
            self._outermost = (statement, done) if is_outermost else self._outermost
            done.extend(self._statement(self._without_series(statement)))
        return done or [ast.Pass()]

    def _is_followed(self, node: ast.expr) -> bool:
        """Whether it holds people or a Series, so that a helper that is given it must be read too."""
        lowering = series.Lowering(self._folds, self._series, self._at)
        return bool(self._folds.stream(node) or lowering.kinds.get(lowering.lowered(node)))

    def _without_series(self, statement: ast.stmt) -> ast.stmt:
        match statement:
            case ast.AugAssign(target, operator, value) if self._is_followed(parsed(ast.unparse(target))):
                whole = syntax.placed(ast.BinOp(parsed(ast.unparse(target)), operator, value), statement)
                statement = ast.copy_location(ast.Assign([target], whole), statement)
        own = syntax.own_expression(statement)
        if own is None or _in_pairs(statement):
            return statement
        lowering = series.Lowering(self._folds, self._series, statement)
        plain = lowering.lowered(own)
        match statement:
            case ast.For() | ast.Assign([ast.Tuple()]):
                plain = lowering.iterated(plain)
            case ast.Assign([place]):
                self._series = lowering.variables_after(ast.unparse(place), plain)
        return syntax.rewritten(statement, lambda node: plain if node is own else None)

    def _groups(self, node: ast.expr) -> Stream | None:
        """The people, if the expression gives pairs of a key and those who have it."""
        return groups if (groups := self._folds.stream(node)) and groups.key else None

    def _is_search(self, node: ast.GeneratorExp | ast.ListComp) -> bool:
        return bool(trees.free_names(node) & self._streams.keys() and self._length(node.generators[0].iter))

    def _statement(self, statement: ast.stmt) -> list[ast.stmt]:
        twin = copy.copy(statement)
        match twin:
            case ast.Assign([ast.Name(name)], value) if found := self._folds.stream(value):
                self._forget({name})
                self._streams[name] = found
                self._lost.discard(name)
                return []
            case ast.Assign([ast.Subscript(ast.Name(name), ast.Constant(str(column)))], value) if (
                name in self._streams
            ):
                frame = with_column(self._streams[name], column, value, self._streams)
                self._forget({name})
                self._streams[name] = frame
                self._lost.discard(name)
                return []
            case ast.Assign() if pairs := _in_pairs(twin):
                return self.block([ast.copy_location(ast.Assign([a], b), twin) for a, b in pairs])
            case ast.For() if (people := self._folds.stream(twin.iter)) and not people.key:
                return self._over_people(twin, people)
            case ast.For(ast.Tuple([ast.Name(name) as key, members]), grouped) if groups := self._groups(
                grouped
            ):
                by = numbered(with_columns(groups.key or ONE, self._facts), None, self._facts)
                keys = ast.literal_eval(self._facts.listed(by, twin))
                keys = sorted(keys) if groups.array and "bisect." not in text(by) else keys
                first = syntax.build(f"{ast.unparse(members)} = {IN_GROUP}(ALL, {name})", twin, ALL=grouped)
                twin.target, twin.iter = key, syntax.placed(parsed(repr(keys)), twin)
                twin.body = [*first, *twin.body]
                return self._statement(twin)
            case ast.For() | ast.While():
                length = self._length(twin.iter) if isinstance(twin, ast.For) else None
                if isinstance(twin, ast.For):
                    twin.iter = self._public(twin.iter)
                self._forget(trees.changed(twin))
                self._lost -= syntax.assigned(twin.target).keys() if isinstance(twin, ast.For) else set()
                over = self._over(twin, trees.changed(*twin.body)) if isinstance(twin, ast.For) else None
                with self._repeated(length, over, inline=isinstance(twin, ast.While)):
                    if isinstance(twin, ast.While):
                        twin.test = self._public(twin.test)
                    twin.body = self._nested(twin.body)
                twin.orelse = twin.orelse and self._nested(twin.orelse)
                return [twin]
            case ast.Try():
                twin.handlers = list(map(copy.copy, twin.handlers))
                for part, name in [
                    (twin, "body"),
                    *((each, "body") for each in twin.handlers),
                    (twin, "orelse"),
                    (twin, "finalbody"),
                ]:
                    setattr(part, name, getattr(part, name) and self._nested(getattr(part, name)))
                return [twin]
            case ast.If(test, then, otherwise):
                twin.test = self._public(self._as_test(test))
                twin.body, twin.orelse = self._nested(then), otherwise and self._nested(otherwise)
                return [twin]
        result = syntax.rewritten(
            twin, lambda node: self._public(node) if isinstance(node, ast.expr) else None
        )
        self._assigned(statement)
        return [result]

    def _assigned(self, statement: ast.stmt) -> None:
        changed = trees.changed(statement)
        for name in sorted(changed & set(self._facts.items.values())):
            raise Unsupported(statement, f"{name} holds the data. Give this value another name.")
        self._forget(changed)
        self._lost -= syntax.assigned(statement).keys()
        match statement:
            case ast.Assign([ast.Name(name)], value) if name not in trees.free_names(value):
                self._defined[name] = value
        self._filled = (self._filled | changed) - syntax.assigned(statement).keys()

    def _forget(self, changed: set[str]) -> None:
        """What was known in terms of these variables no longer holds."""
        stale = {
            name
            for name, each in self._streams.items()
            if name in changed or trees.free_names(*each.parts()) & changed
        }
        self._lost |= stale
        self._streams = {name: each for name, each in self._streams.items() if name not in stale}
        self._defined = {
            name: value
            for name, value in self._defined.items()
            if not {name, *trees.free_names(value)} & (changed | stale)
        }
        self._reusable = [each for each in self._reusable if not trees.free_names(*each.parts()) & changed]

    def _nested(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        """The block may not run, so nothing that it learns lasts."""
        kept = dict(self._streams), dict(self._defined), list(self._reusable), self._before
        done, made = (
            self.block(block),
            {name for name, each in self._streams.items() if kept[0].get(name) is not each},
        )
        self._streams, self._defined, self._reusable, self._before = kept
        self._forget(trees.changed(*block))
        self._lost |= made
        return done

    @contextlib.contextmanager
    def _repeated(self, length: str | None, loop: _Loop | None = None, *, inline: bool) -> Iterator[None]:
        outer = self._repeats, self._before, self._loop
        self._repeats, self._before = (*outer[0], length), None if inline else outer[1]
        self._loop = loop if length else None
        yield
        self._repeats, self._before, self._loop = outer

    def _over(self, loop: ast.For | ast.comprehension, changed: set[str]) -> _Loop:
        return _Loop(loop.target, loop.iter, changed, self._before, self._repeats)

    def _length(self, iterable: ast.expr) -> str | None:
        match iterable:
            case _ if trees.free_names(iterable) & self._streams.keys():
                return None
            case ast.Call(ast.Name("range"), ends) if all(
                type(getattr(n, "value", 0.0)) is int for n in ends
            ):
                with contextlib.suppress(ValueError, TypeError, OverflowError):
                    return str(len(range(*map(ast.literal_eval, ends))))
            case ast.List(items) | ast.Tuple(items):
                return str(len(items))
            case ast.Call(ast.Name("enumerate" | "zip" | "sorted" | "reversed"), [inner, *_]):
                return self._length(inner)
            case ast.GeneratorExp() | ast.Call(ast.Name("map" | "filter")):
                return None
        return f"len({ast.unparse(iterable)})"

    def _over_people(self, loop: ast.For, people: Stream) -> list[ast.stmt]:
        lowering = series.Lowering(self._folds, self._series, loop)
        loop.body = syntax.rewritten(
            ast.Module(loop.body, []),
            lambda node: lowering.lowered(node) if isinstance(node, ast.expr) else None,
        ).body
        added, own = loops.additions(loop, people)
        code, lists = [], {}
        for each in added:
            self._at, name, made = each.at, each.to, self._defined.get(each.to)
            if each.appended:
                is_empty = loops.keys_of(made) == "" if each.stream.key else trees.same(made, parsed("[]"))
                if not is_empty or name in lists:
                    raise Unsupported(
                        each.at, f"Start {name} empty just before the loop, and append once a person."
                    )
                lists[name] = each.stream
            elif each.stream.key is None:
                code.append(f"{name} += {text(self._ask(summed(each.stream)))}")
            else:
                held = f"range(len({name})) if isinstance({name}, list) else list({name})"
                keys = held if name in self._filled else loops.keys_of(made)
                if keys is None:
                    raise Unsupported(
                        each.at, f"Make {name} just before the loop, as in {{key: 0 for key in keys}}."
                    )
                key, amount = self._names.fresh("key"), self._names.fresh("amount")
                adding = f"+= {amount}" if keys else f"= {name}.get({key}, 0) + {amount}"
                answer = text(self._ask(summed(each.stream), keys or None))
                code.append(f"for {key}, {amount} in {answer}.items(): {name}[{key}] {adding}")
        self._forget(trees.changed(loop))
        self._streams |= lists
        self._filled |= {each.to for each in added}
        self._lost = (self._lost | own) - lists.keys()
        return syntax.placed(ast.parse("\n".join(code)), loop).body

    def _public(self, node: ast.expr) -> ast.expr:
        """The expression, with a noisy answer in place of each fold."""
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            return node
        found = self._special(node)
        if found is not None:
            return found
        if fold := self._folds.fold(node):
            return self._ask(fold)
        if people := self._folds.stream(node):
            return self._flipped(people, node)
        if isinstance(node, ast.Name) and node.id in self._lost:
            raise Unsupported(
                self._at,
                f"{node.id} holds people's own values, and cannot be followed to here. Work it out where it "
                "is used.",
            )
        if isinstance(node, trees.COMPREHENSIONS):
            return self._comprehension(node)
        twin = copy.copy(node)
        if isinstance(twin, ast.Lambda):
            with self._repeated(None, inline=True), self._hiding(twin):
                twin.body = self._public(twin.body)
            return twin
        if (
            isinstance(twin, ast.Call)
            and isinstance(twin.func, ast.Attribute)
            and self._folds.stream(twin.func.value)
        ):
            raise Unsupported(self._at, f".{twin.func.attr}(…) is not known in this form. {_ONE_BY_ONE}")
        return syntax.rewritten(
            twin, lambda part: self._public(part) if part is not twin and isinstance(part, ast.expr) else None
        )

    @contextlib.contextmanager
    def _hiding(self, scope: ast.AST) -> Iterator[None]:
        own, kept = (
            trees.own_names(scope),
            (dict(self._streams), dict(self._defined), set(self._lost), list(self._reusable)),
        )
        self._forget(own)
        self._lost -= own
        yield
        self._streams, self._defined, self._lost, self._reusable = kept

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> ast.expr:
        twin = copy.deepcopy(node)
        with contextlib.ExitStack() as inside:
            for position, clause in enumerate(twin.generators):
                length, clause.iter = self._length(clause.iter), self._public(clause.iter)
                inside.enter_context(self._repeated(length, self._over(clause, set()), inline=True))
                if not position:
                    inside.enter_context(self._hiding(twin))
                clause.ifs = list(map(self._public, clause.ifs))
            for part in ("key", "value") if isinstance(twin, ast.DictComp) else ("elt",):
                setattr(twin, part, self._public(getattr(twin, part)))
        return twin

    def _as_test(self, test: ast.expr) -> ast.expr:
        match test:
            case ast.UnaryOp(ast.Not(), inner):
                return ast.UnaryOp(ast.Not(), self._as_test(inner))
        return (
            parsed(f"len({text(test)}) > 0")
            if isinstance(test, ast.Name) and test.id in self._streams
            else test
        )

    def _by_group(self, node: ast.DictComp, groups: Stream) -> ast.expr:
        """`{key: FOLD(values) for key, values in groups.items()}` is one fold by key."""
        match node.generators[0]:
            case ast.comprehension(ast.Tuple([key, ast.Name(values)]), _, []) if trees.same(key, node.key):
                fold = Folds({values: replace(groups, key=None)}, {}).fold(node.value)
                if (
                    fold
                    and fold.form == "{}"
                    and not trees.free_names(*fold.stream.parts()) & trees.own_names(node)
                ):
                    return self._ask(replace(fold, stream=replace(fold.stream, key=groups.key)))
        raise Unsupported(
            self._at, "Ask for one count, sum, mean, variance or median of each group at a time."
        )

    def _special(self, node: ast.expr) -> ast.expr | None:
        match node:
            case ast.IfExp(test, then, otherwise):
                return ast.IfExp(
                    self._public(self._as_test(test)), self._public(then), self._public(otherwise)
                )
            case ast.DictComp(_, _, [clause]) if groups := self._groups(clause.iter):
                return self._by_group(node, groups)
            case ast.Attribute(owner, "size") | ast.Call(ast.Attribute(owner, "count"), []) if self._are_rows(
                owner
            ):
                raise Unsupported(
                    self._at, "This counts the cells of every column. Use len(), or name one column."
                )
            case ast.Attribute(owner, "empty") if self._folds.stream(owner):
                return self._public(parsed(f"len({text(owner)}) == 0"))
            case ast.Call(function, [values], [ast.keyword("weights", weights)]) if ast.unparse(
                function
            ) == "np.average" and self._folds.stream(values):
                x, w = (f"np.array({text(each)})" for each in (values, weights))
                return self._public(parsed(f"np.sum({x} * {w}) / np.sum({w}[pandas.notna({x})])"))
            case ast.Subscript(ast.Call() as call, ast.Constant(0)) if syntax.callee(call) == "np.histogram":
                return self._histogram(call)[0]
            case ast.Call() if syntax.callee(node) == "np.histogram":
                return ast.Tuple(self._histogram(node), ast.Load())
            case ast.Call(_, [first], [ast.keyword("minlength", count)]) if people := self._folds.stream(
                first
            ):
                counts = self._ask(
                    Fold("count", Stream(ONE, people.tests, people.value)), f"range({text(count)})"
                )
                return parsed(f"np.array(list({text(counts)}.values()))")
            case ast.Call(function, [people, ast.List(shares)], []) if ast.unparse(function) in (
                "np.quantile",
                "np.percentile",
            ) and self._folds.stream(people):
                each = ", ".join(f"{text(function)}({text(people)}, {text(share)})" for share in shares)
                return self._public(parsed(f"np.array([{each}])"))
            case ast.Call(
                ast.Name("max" | "min" as extreme),
                [among],
                [ast.keyword("key", ast.Lambda(ast.arguments(args=[_])) as key)],
            ):
                return self._best(extreme, among, key)
            case ast.Compare() if self._repeats and (found := self._folds.against_quantile(node)):
                return self._against_quantile(*found)
        return None

    def _are_rows(self, node: ast.expr) -> bool:
        match self._folds.stream(node):
            case Stream(ast.Name(item), _, key):
                name = self._facts.items.get(item)
                is_indexed = f"{name}['" in ast.unparse(self._facts.read.function)
                return bool(key) or is_indexed or name in ("df", "frame", "table")
            case Stream(ast.Dict()):
                return True
        return False

    def _histogram(self, call: ast.Call) -> list[ast.expr]:
        given = dict(zip(("a", "bins", "range"), call.args, strict=False)) | {
            k.arg or "": k.value for k in call.keywords
        }
        people, bins = self._folds.stream(given.get("a", ONE)), given.get("bins", ast.Constant(10))
        if people is None or given.keys() - {"a", "bins", "range"} or self._before is None:
            raise Unsupported(
                self._at, "Call np.histogram(values, bins) on people's values, on a line of its own."
            )
        edges = ast.unparse(self._public(bins))
        made = {**self._facts.read.constants, **self._defined}.get(edges, bins)
        if "range" in given or isinstance(made, ast.Constant):
            ends = (
                f"*{text(self._public(given['range']))}"
                if "range" in given
                else ", ".join(self._facts.interval(people.value, self._at))
            )
            edges = f"np.linspace({ends}, ({edges}) + 1).tolist()"
        if not edges.isidentifier():
            name = self._names.fresh("edges")
            self._before += syntax.placed(ast.parse(f"{name} = {edges}"), self._at).body
            edges = name
        value = text(people.value)
        key = parsed(f"min(bisect.bisect_right({edges}, {value}), len({edges}) - 1) - 1")
        binned = Stream(ONE, people.tests, key).where(parsed(f"{value} <= {edges}[-1]"))
        counts = self._ask(Fold("count", binned), f"range(len({edges}) - 1)")
        return [parsed(f"np.array(list({text(counts)}.values()))"), parsed(f"np.array({edges})")]

    def _best(self, extreme: str, among: ast.expr, key: ast.Lambda) -> ast.expr | None:
        """A score that is a sum over people, times a public factor, goes to the exponential mechanism."""
        if not trees.free_names(key) & self._streams.keys():
            return None
        pairs: list[tuple[ast.expr, ast.expr]] = [(key.body, ONE)]
        if isinstance(key.body, ast.BinOp) and isinstance(key.body.op, ast.Mult):
            pairs += [(key.body.left, key.body.right), (key.body.right, key.body.left)]
        length, candidates = self._length(among), self._public(among)
        with self._hiding(key):
            for score, factor in pairs:
                fold = self._folds.fold(score)
                if (
                    fold
                    and fold.statistic in ("count", "total")
                    and not trees.free_names(factor) & self._streams.keys()
                ):
                    factors = [
                        text(each) for each in (factor, fold.stream.value) if not trees.same(each, ONE)
                    ]
                    value = parsed("-" * (extreme == "min") + f"({' * '.join(factors) or 1})")
                    return self._ask(
                        Fold("best", replace(fold.stream, value=value)),
                        None,
                        candidates,
                        key.args.args[0].arg,
                    )
            with self._repeated(length, inline=True):
                return parsed(
                    f"{extreme}({text(candidates)}, key=lambda {key.args.args[0].arg}: "
                    f"{text(self._public(key.body))})"
                )

    def _against_quantile(self, fold: Fold, limit: ast.expr) -> ast.expr | None:
        """One quantile, asked for before the loop, answers every such test in it."""
        assert self._outermost is not None
        statement, before = self._outermost
        if trees.free_names(*fold.stream.parts(), fold.share or ONE) & trees.changed(
            statement
        ) or trees.free_names(limit) & {*self._facts.items, *self._streams}:
            return None
        inside = self._repeats, self._before, self._loop
        self._repeats, self._before, self._loop = (), before, None
        quantile = self._ask(replace(fold, form="{}"))
        self._repeats, self._before, self._loop = inside
        return parsed(fold.form.format(text(quantile), limit=text(limit)))

    def _flipped(self, people: Stream, node: ast.expr) -> ast.expr:
        is_shown = isinstance(self._at, ast.Return) and not any(
            node in getattr(call, "args", []) for call in ast.walk(self._at) if isinstance(call, ast.Call)
        )
        if people.tests or people.key or people.ordered or not is_truth(people.value) or not is_shown:
            raise Unsupported(self._at, _ONE_BY_ONE)
        if not self._counted:
            raise Unsupported(
                self._at,
                "One answer for each person shows who is there. Count the answers instead, or use "
                f"{option('adjacency', 'substitute')} on a list, outside a plan.",
            )
        return self._ask(Fold("flip", people))

    def _ask(
        self, fold: Fold, keys: str | None = None, among: ast.expr | None = None, candidate: str | None = None
    ) -> ast.expr:
        if not (keys or among) and (answer := self._asked_once(fold)):
            return answer
        at = self._at
        is_free = self._counted and fold.statistic == "count" and not (fold.stream.tests or fold.stream.key)
        fold = replace(
            fold,
            stream=self._with_answers(fold.stream).mapped(lambda part: with_columns(part, self._facts)),
            share=fold.share and self._public(fold.share),
        )
        request = (
            None
            if is_free
            else next((each for each in self._reusable if self._joins(each, fold, keys)), None)
        )
        if request is None:
            name = self._names.fresh("size" if is_free else f"noisy_{fold.statistic}")
            request = Request(
                name,
                fold,
                at,
                keys,
                () if is_free else tuple(each or UNKNOWN_REPEATS for each in self._repeats),
                among,
                candidate,
            )
            self.requests.append(request)
            if self._before is not None:
                self._before.append(
                    ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], ast.Constant(...)), at)
                )
                self._reusable += [] if is_free else [request]
        elif request.fold.statistic == "count":
            request.fold = fold
        return parsed(fold.form.format(f"{request.name}.{fold.statistic}"))

    def _asked_once(self, fold: Fold) -> ast.expr | None:
        """Ask before the loop for a fold that the loop leaves alone, or only filters by a key."""
        loop, people, form, keys = self._loop, fold.stream, fold.form, None
        if loop is None or loop.before is None:
            return None
        own = ast.unparse(loop.target)
        for test in people.tests if own.isidentifier() and own not in loop.changed and not people.key else ():
            match test:
                case ast.Compare(left, [ast.Eq()], [right]) if own in map(ast.unparse, (left, right)):
                    key = right if ast.unparse(left) == own else left
                    people = Stream(
                        people.value, tuple(each for each in people.tests if each is not test), key
                    )
                    form, keys = form.replace("{}", f"{{}}[{own}]"), ast.unparse(loop.candidates)
                    break
        read = trees.free_names(*people.parts(), fold.share or ONE, *[loop.candidates] * bool(keys))
        if read & {*loop.changed, *syntax.assigned(loop.target), *self._streams, *self._lost}:
            return None
        inside = self._repeats, self._before
        self._repeats, self._before, self._loop = loop.repeats, loop.before, None
        answer = self._ask(Fold(fold.statistic, people, fold.share, form), keys)
        (self._repeats, self._before), self._loop = inside, loop
        return answer

    def _joins(self, request: Request, fold: Fold, keys: str | None) -> bool:
        """A count that was asked for earlier can take on a sum only if all that the sum reads was there."""
        if not request.absorbs(fold, keys):
            return False
        later = {
            *trees.changed(*self._facts.read.function.body),
            *self._defined,
            *(each.name for each in self.requests),
        }
        is_new = request.fold.statistic == "count" != fold.statistic
        return not (is_new and trees.free_names(fold.stream.value) & later)

    def _with_answers(self, people: Stream) -> Stream:
        """A fold inside one person's expression, such as the mean in `x - mean(xs)`, is asked for first."""
        people = people.mapped(lambda part: without_places(part, self._streams, self._at))

        def replacement(node: ast.AST) -> ast.AST | None:
            if not isinstance(node, ast.expr):
                return None
            names = trees.free_names(node)
            if not names & {*self._streams, *self._lost}:
                return node
            if not names & self._facts.items.keys() and self._before is not None and not names & inner:
                return self._public(node)
            if isinstance(node, ast.Name):
                raise Unsupported(
                    self._at,
                    "This sets each person against the others. Work out the figure for all of them first.",
                )
            return None

        inner = {
            name for node in syntax.walk(*people.parts()) for name in trees.own_names(node)
        } - trees.free_names(*people.parts())
        inner -= {
            name
            for node in syntax.walk(*people.parts())
            if isinstance(node, trees.COMPREHENSIONS) and self._folds.stream(node)
            for name in trees.own_names(node)
        }
        return people.mapped(lambda part: syntax.rewritten(part, replacement))
