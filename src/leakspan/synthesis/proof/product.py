"""The relational program: the runs on two neighbouring inputs, side by side, as one formula.

The *original* run reads q and draws any noise. The *aligned* run reads q' and draws the same noise,
shifted. The *shadow* run, if there is one, reads q' and draws the noise unshifted; at a draw the aligned
run may switch to the shadow's past, which costs nothing. If the obligations hold, both runs show the same
outputs, fail alike and end together, and the shifts cost at most the final counters.

That gives differential privacy because the map from one run's noise to the other's is one to one. A shift
or a switch depends only on the state before its draw, and on outcomes of later comparisons that both runs
are obliged to share (true, false or not reached). So the aligned run reveals its last switch; the noise
before that is unshifted; and each later shift can be worked out, and undone, in turn. A shift is a whole
number of sensitivities plus distances of values on the grid, so it maps the grid of the noise to itself.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeVar

from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.program import Kind, Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proof.terms import Node, Sort, Term
from leakspan.synthesis.proof.values import UNBOUND, Run, Value, merged, of_kind
from leakspan.synthesis.proof.world import Inputs

ORIGINAL, ALIGNED, SHADOW = range(3)
Result = TypeVar("Result")

_STEPS_PER_EVENT = 100


@dataclass(frozen=True)
class Case:
    """When these comparisons, counted from the draw, come out so: shift by constant + Σ factor·d(term).

    A factor is -1, 0 or 1 while it is being searched for.
    """

    when: tuple[tuple[int, bool], ...]
    switch: Term
    constant: Term
    factors: tuple[tuple[ir.Expr, Term], ...]


@dataclass(frozen=True)
class Alignment:
    """The first case that applies gives the shift, or it is 0. `counter` is charged `weight` times it."""

    cases: tuple[Case, ...]
    counter: int
    weight: int


@dataclass(frozen=True)
class State:
    """`guard` is the path condition. `valid` says that the shadow run has agreed with the original so far."""

    guard: Term
    runs: tuple[Mapping[str, Value], ...]
    costs: tuple[Term, ...]
    valid: Term = True

    def given(self, condition: Term) -> "State":
        return dataclasses.replace(self, guard=t.every(self.guard, condition))


@dataclass(frozen=True)
class Cut:
    """A loop, replaced by one arbitrary iteration from `head` to `back`.

    `assumed` stands for the loop's invariant, which everything after `head` may rely on.
    """

    loop: ir.Loop
    entry: State
    head: State
    back: State
    assumed: Node


@dataclass(frozen=True)
class Product:
    start: State
    end: State
    obligations: tuple[Term, ...]
    cuts: tuple[Cut, ...]


@dataclass
class _Changes:
    """What a loop was seen to do to its state. It grows until one more pass adds nothing."""

    changing: set[tuple[str, int]] = field(default_factory=set)
    differing: set[tuple[str, int]] = field(default_factory=set)
    kinds: set[tuple[str, Kind]] = field(default_factory=set)
    real: set[str] = field(default_factory=set)
    off_grid: set[str] = field(default_factory=set)
    costs: set[int] = field(default_factory=set)
    validity: bool = False


def build(
    program: Program,
    inputs: Inputs,
    alignments: Sequence[Alignment],
    effort: Effort,
    unroll: int | None = None,
) -> Product:
    """The product program.

    With `unroll`, it covers only the runs with at most so many iterations of each loop. Without, it covers
    all runs, and each loop becomes a `Cut`.
    """
    return _Builder(program, inputs, alignments, effort, unroll).product()


def join(first: State, *others: State) -> State:
    """Merge the states of mutually exclusive paths into one."""
    for other in others:
        if first.guard is False or other.guard is False:
            first = other if first.guard is False else first
            continue
        test = other.guard
        first = State(
            t.some(first.guard, test),
            tuple(merged(test, theirs, mine) for theirs, mine in zip(other.runs, first.runs, strict=True)),
            tuple(
                t.choose(test, theirs, mine) for theirs, mine in zip(other.costs, first.costs, strict=True)
            ),
            t.choose(test, other.valid, first.valid),
        )
    return first


class _Builder:
    def __init__(
        self,
        program: Program,
        inputs: Inputs,
        alignments: Sequence[Alignment],
        effort: Effort,
        unroll: int | None,
    ) -> None:
        self._program, self._inputs, self._alignments = program, inputs, alignments
        self._effort, self._unroll = effort, unroll
        self._obligations: list[Term] = []
        self._cuts: list[Cut] = []
        self._ends: list[State] = []
        self._jumps: dict[bool, list[State]] = {}
        self._awaited: dict[tuple[int, bool], Node] = {}

    def product(self) -> Product:
        has_shadow = any(case.switch is not False for each in self._alignments for case in each.cases)
        counters = max((alignment.counter + 1 for alignment in self._alignments), default=0)
        start = State(True, (self._inputs.parameters,) * (3 if has_shadow else 2), (Fraction(0),) * counters)
        self._block(self._program.body, start)
        self._stop_awaiting()
        end = join(dataclasses.replace(start.given(False), runs=()), *self._ends)
        cuts = sorted(self._cuts, key=lambda cut: cut.loop.number)
        return Product(start, end, tuple(self._obligations), tuple(cuts))

    def _block(self, block: Sequence[ir.Stmt], state: State) -> State:
        for statement in block:
            if state.guard is not False:
                state = self._statement(statement, state)
        return state

    def _statement(self, statement: ir.Stmt, state: State) -> State:
        match statement:
            case ir.Assign() | ir.If() if ir.only_assigns(statement):
                return self._in_each_run(state, lambda run: run.execute([statement]))[0]
            case ir.If():
                then, otherwise = self._branched(statement.test, state)
                return join(self._block(statement.then, then), self._block(statement.otherwise, otherwise))
            case ir.Draw():
                return self._draw(statement, state)
            case ir.Emit() | ir.Stop():
                state, shown = self._in_each_run(state, lambda run: [run.value(v) for v in statement.values])
                state = self._agreed(
                    state, shown, lambda mine, theirs: t.every(*map(Value.equals, mine, theirs))
                )
                if isinstance(statement, ir.Emit):
                    return state
                self._end(state)
                return state.given(False)
            case ir.Jump():
                self._jumps[statement.breaks].append(state)
                return state.given(False)
            case ir.Loop():
                self._stop_awaiting()
                return (
                    self._cut(statement, state) if self._unroll is None else self._unrolled(statement, state)
                )
        return state

    def _in_each_run(self, state: State, work: Callable[[Run], Result]) -> tuple[State, list[Result]]:
        unknowns: dict[int, Node] = {}
        runs = [
            Run(self._inputs, each, number != ORIGINAL, unknowns) for number, each in enumerate(state.runs)
        ]
        results = [work(run) for run in runs]
        events = [run.events for run in runs]
        self._effort.spend(sum(map(len, events)) * _STEPS_PER_EVENT)
        state = self._agreed(
            state,
            events,
            lambda mine, theirs: t.every(*(a.agrees(b) for a, b in zip(mine, theirs, strict=True))),
        )
        self._settle_outcomes(state.guard, runs)
        failed = t.some(*(event.when for event in events[ORIGINAL] if event.fails))
        self._end(state.given(failed))
        state = dataclasses.replace(state, runs=tuple(run.variables for run in runs))
        return state.given(t.negation(failed)), results

    def _agreed(self, state: State, seen: Sequence[Result], agree: Callable[[Result, Result], Term]) -> State:
        """The aligned run must agree with the original. A shadow that does not can never be switched to."""
        self._oblige(state.guard, agree(seen[ORIGINAL], seen[ALIGNED]))
        shadow_agrees = [agree(seen[ORIGINAL], shadow) for shadow in seen[SHADOW:]]
        return dataclasses.replace(state, valid=t.every(state.valid, *shadow_agrees))

    def _oblige(self, guard: Term, condition: Term) -> None:
        self._obligations.append(t.implies(guard, condition))

    def _end(self, state: State) -> None:
        if state.guard is not False:
            self._ends.append(dataclasses.replace(state, runs=()))

    def _branched(self, test: ir.Expr, state: State) -> tuple[State, State]:
        state, truths = self._in_each_run(state, lambda run: run.truth(test))
        state = self._agreed(state, truths, t.equal)
        return state.given(truths[ORIGINAL]), state.given(t.negation(truths[ORIGINAL]))

    def _draw(self, draw: ir.Draw, state: State) -> State:
        alignment, counts = self._alignments[draw.number], self._program.is_count(draw)
        unit = 1 if counts else self._program.sensitivity
        applies = [
            t.every(*(self._outcome(draw.next_comparison + offset, outcome) for offset, outcome in case.when))
            for case in alignment.cases
        ]

        def by_case(results: Sequence[Term], default: Term) -> Term:
            for condition, result in reversed(list(zip(applies, results, strict=True))):
                default = t.choose(condition, result, default)
            return default

        runs, costs = list(state.runs), list(state.costs)
        switch = by_case([case.switch for case in alignment.cases], False)
        if switch is not False:
            self._oblige(t.every(state.guard, switch), state.valid)
            runs[ALIGNED] = merged(switch, runs[SHADOW], runs[ALIGNED])
            costs = [t.choose(switch, Fraction(0), cost) for cost in costs]
        shifts = [
            t.total(
                [t.multiply(unit, case.constant)]
                + [_times(factor, self._distance(term, runs, counts)) for term, factor in case.factors]
            )
            for case in alignment.cases
        ]
        shift = by_case(shifts, 0)
        charge = t.multiply(Fraction(alignment.weight) / unit, t.absolute(shift))
        costs[alignment.counter] = t.add(costs[alignment.counter], charge)
        noise = self._inputs.fresh("noise", Sort.INT if counts else Sort.REAL)
        for number, variables in enumerate(runs):
            drawn = t.add(noise, shift) if number == ALIGNED else noise
            runs[number] = {**variables, draw.target: of_kind(Kind.NUMBER, drawn)}
        return dataclasses.replace(state, runs=tuple(runs), costs=tuple(costs))

    def _distance(self, term: ir.Expr, runs: Sequence[Mapping[str, Value]], counts: bool) -> Term:
        """How much larger the term is in the aligned run; or 0, if that could take the noise off its grid."""
        pair = [Run(self._inputs, runs[number], number == ALIGNED, {}) for number in (ORIGINAL, ALIGNED)]
        original, aligned = (run.value(term) for run in pair)
        distance = t.subtract(aligned.number, original.number)
        is_known = all(event.fails or event.when is False for run in pair for event in run.events)
        fits = t.sort_of(distance) is Sort.INT if counts else original.on_grid and aligned.on_grid
        return distance if is_known and fits else 0

    def _outcome(self, comparison: int, outcome: bool) -> Node:
        """Whether the original run will reach this comparison, before any loop head, with this outcome."""
        if (comparison, outcome) not in self._awaited:
            self._awaited[comparison, outcome] = self._inputs.fresh("outcome", Sort.BOOL)
        return self._awaited[comparison, outcome]

    def _settle_outcomes(self, guard: Term, runs: Sequence[Run]) -> None:
        for comparison, outcome in [key for key in self._awaited if key[0] in runs[ORIGINAL].outcomes]:
            original, aligned = (
                t.every(reached, t.equal(truth, outcome))
                for reached, truth in (run.outcomes[comparison] for run in runs[:SHADOW])
            )
            awaited = self._awaited.pop((comparison, outcome))
            self._inputs.facts.append(t.equal(awaited, t.every(guard, original)))
            self._oblige(guard, t.equal(original, aligned))

    def _stop_awaiting(self) -> None:
        self._inputs.facts += map(t.negation, self._awaited.values())
        self._awaited = {}

    def _one_pass(self, loop: ir.Loop, head: State) -> tuple[State, State]:
        """The states that come back to the head, and that leave the loop."""
        outer, self._jumps = self._jumps, {True: [], False: []}
        inside, outside = self._branched(loop.test, head)
        finished = self._block(loop.body, inside)
        back = self._block(loop.step, join(finished, *self._jumps[False]))
        self._stop_awaiting()
        breaks, self._jumps = self._jumps[True], outer
        return back, join(outside, *breaks)

    def _unrolled(self, loop: ir.Loop, state: State) -> State:
        exits = []
        for _ in range(self._unroll or 0):
            state, left = self._one_pass(loop, state)
            exits.append(left)
        return join(self._branched(loop.test, state)[1], *exits)

    def _cut(self, loop: ir.Loop, entry: State) -> State:
        assigned = ir.names_assigned([loop])
        changes = _Changes(changing={(name, run) for name in assigned for run in range(len(entry.runs))})
        _observe(changes, entry, entry)
        mark = self._inputs.mark()
        obligations, cuts, ends = len(self._obligations), len(self._cuts), len(self._ends)
        while True:
            assumed = self._inputs.fresh("invariant", Sort.BOOL)
            head = self._any_state(entry, changes).given(assumed)
            back, left = self._one_pass(loop, head)
            before = dataclasses.astuple(changes)
            if back.guard is not False:
                _observe(changes, head, back)
                _observe(changes, entry, entry)
            if dataclasses.astuple(changes) == before:
                self._cuts.append(Cut(loop, entry, head, back, assumed))
                return left
            self._inputs.forget_since(mark)
            del self._obligations[obligations:], self._cuts[cuts:], self._ends[ends:]

    def _any_state(self, entry: State, changes: _Changes) -> State:
        """The entry state, with unknowns for all that the loop changes. Runs that never differ share them."""
        runs = [dict(variables) for variables in entry.runs]
        for name, number in sorted(changes.changing):
            is_shared = number != ORIGINAL and (name, number) not in changes.differing
            runs[number][name] = runs[ORIGINAL][name] if is_shared else self._any_value(name, changes)
        costs = [
            self._inputs.fresh("cost", Sort.REAL) if number in changes.costs else cost
            for number, cost in enumerate(entry.costs)
        ]
        valid = self._inputs.fresh("valid", Sort.BOOL) if changes.validity else entry.valid
        return State(entry.guard, tuple(runs), tuple(costs), valid)

    def _any_value(self, name: str, changes: _Changes) -> Value:
        first, *others = sorted(kind for owner, kind in changes.kinds if owner == name)
        kind: Term = int(first)
        for other in others:
            kind = t.choose(self._inputs.fresh("kind", Sort.BOOL), int(other), kind)
        if first is Kind.BOOL and not others:
            number = t.choose(self._inputs.fresh(name, Sort.BOOL), 1, 0)
        else:
            number = self._inputs.fresh(name, Sort.REAL if name in changes.real else Sort.INT)
        return Value(frozenset([first, *others]), kind, number, name not in changes.off_grid)


def _observe(changes: _Changes, before: State, after: State) -> None:
    for name in {name for variables in (*before.runs, *after.runs) for name in variables} | {
        name for name, _ in changes.changing
    }:
        values = [variables.get(name, UNBOUND) for variables in after.runs]
        for number, value in enumerate(values):
            if not value.is_identical(before.runs[number].get(name, UNBOUND)):
                changes.changing.add((name, number))
            if (name, ORIGINAL) not in changes.changing or not value.is_identical(values[ORIGINAL]):
                changes.differing.update(changes.changing & {(name, number)})
            if (name, number) in changes.changing:
                changes.kinds.update((name, kind) for kind in value.kinds)
                changes.real.update([name] if t.sort_of(value.number) is Sort.REAL else [])
                changes.off_grid.update([] if value.on_grid else [name])
    pairs = enumerate(zip(before.costs, after.costs, strict=True))
    changes.costs.update(number for number, (old, new) in pairs if not t.identical(old, new))
    changes.validity |= not t.identical(before.valid, after.valid)


def _times(factor: Term, distance: Term) -> Term:
    if not isinstance(factor, Node):
        return t.multiply(factor, distance)
    return t.choose(t.equal(factor, 0), 0, t.choose(t.equal(factor, 1), distance, t.subtract(0, distance)))
