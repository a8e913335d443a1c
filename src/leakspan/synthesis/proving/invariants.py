"""Extends a proof from short lists to all lengths, by finding an invariant for each loop.

This is the Houdini method: start from many simple guesses, and drop those that fail on entry or that an
iteration does not preserve, until the rest are inductive together.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.frontend.liveness import live_before
from leakspan.synthesis.frontend.roles import Roles
from leakspan.synthesis.proof import checker, product
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof import terms as t
from leakspan.synthesis.proof.certificate import LoopProof, Proof, Shift, ShiftCost
from leakspan.synthesis.proof.formulas import Reader
from leakspan.synthesis.proof.product import ALIGNED, ORIGINAL, SHADOW, Cut
from leakspan.synthesis.proof.program import Kind, Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.proof.terms import Node, Sort, Term
from leakspan.synthesis.proof.values import EXACT
from leakspan.synthesis.proof.world import Direction, Inputs
from leakspan.synthesis.proving.solving import SearchSolver
from leakspan.synthesis.proving.templates import coefficients

_ALWAYS = "True"
_STEPS_PER_GUESS = 200


@dataclass(frozen=True, eq=False)
class _Guess:
    cut: Cut
    text: str
    at_head: Term
    is_kept: Term
    """It holds on entry, and again after a pass."""


class Induction:
    """The invariants that survive for one direction, and what they prove."""

    def __init__(
        self,
        program: Program,
        direction: Direction,
        shifts: Sequence[Sequence[Shift]],
        charges: Sequence[ShiftCost],
        multiples: Sequence[int],
        effort: Effort,
    ) -> None:
        self._program, self._direction, self._shifts, self._effort = program, direction, shifts, effort
        self._inputs = Inputs(program, direction, {})
        self._built = product.build(
            program, self._inputs, checker.alignments(program, shifts, charges), effort
        )
        guesser = _Guesser(program, direction, self._inputs, multiples)
        guesses = [guess for cut in self._built.cuts for guess in guesser.guesses(cut)]
        effort.spend(len(guesses) * _STEPS_PER_GUESS)
        self._guesses = self._survivors(guesses)
        self._solver = SearchSolver(effort)
        self._solver.add(*self._inputs.facts, *(t.implies(g.cut.assumed, g.at_head) for g in self._guesses))
        if not self._proves(t.every(*self._built.obligations)):
            raise Undecided(
                "Shifts were found for short lists, but no invariant that carries them to all lengths."
            )
        self._ranks = {cut.loop: self._rank(cut, guesser) for cut in self._built.cuts}

    def bounds(self, counter: int, bound: str) -> bool:
        return self._proves(checker.stays_within(self._built, self._inputs, counter, bound))

    def proof(self, bounds: Sequence[str]) -> Proof:
        """The proof of these bounds, with only the invariants that it needs."""
        built, inputs = self._built, self._inputs
        goals = [
            *built.obligations,
            *(checker.stays_within(built, inputs, *each) for each in enumerate(bounds)),
        ]
        goals += [checker.descends(cut, inputs, self._ranks[cut.loop]) for cut in built.cuts]
        needed = self._needed(t.every(*goals))
        loops = tuple(
            LoopProof(
                invariants=tuple(
                    guess.text for guess in self._guesses if guess in needed and guess.cut.loop is loop
                ),
                rank=self._ranks.get(loop, "0"),
            )
            for loop in self._program.loops
        )
        return Proof(direction=self._direction, alignments=tuple(map(tuple, self._shifts)), loops=loops)

    def _proves(self, goal: Term) -> bool:
        return self._solver.solve(t.negation(goal)) is None

    def _survivors(self, guesses: list[_Guess]) -> list[_Guess]:
        solver = SearchSolver(self._effort)
        solver.add(*self._inputs.facts)
        while guesses:
            assumed = [
                t.implies(cut.assumed, t.every(*(guess.at_head for guess in guesses if guess.cut is cut)))
                for cut in self._built.cuts
            ]
            model = solver.solve(*assumed, t.negation(t.every(*(guess.is_kept for guess in guesses))))
            if model is None:
                break
            self._effort.spend(len(guesses) * _STEPS_PER_GUESS // 10)
            guesses = [guess for guess in guesses if model.holds(guess.is_kept)]
        return guesses

    def _rank(self, cut: Cut, guesser: "_Guesser") -> str:
        for rank in guesser.ranks(cut):
            if self._proves(checker.descends(cut, self._inputs, rank)):
                return rank
        raise Undecided(
            f"The loop on line {cut.loop.line} cannot be shown to end. "
            "Give it a counter that rises on every pass towards a public limit."
        )

    def _needed(self, goal: Term) -> set[_Guess]:
        solver = SearchSolver(self._effort)
        switches = {
            t.variable(f"use!{number}", Sort.BOOL): guess for number, guess in enumerate(self._guesses)
        }
        solver.add(*self._inputs.facts)
        solver.add(
            *(t.implies(t.every(on, guess.cut.assumed), guess.at_head) for on, guess in switches.items())
        )
        needed: list[Node] = []
        while solver.needed(goal, needed) is None:
            core = solver.needed(goal, [*needed, *(on for on in switches if on not in needed)]) or set()
            needed += [on for on in switches if on in core and on not in needed]
            goal = t.every(goal, *(switches[on].is_kept for on in needed))
        return {switches[on] for on in needed}


class _Guesser:
    def __init__(
        self, program: Program, direction: Direction, inputs: Inputs, multiples: Sequence[int]
    ) -> None:
        self._program, self._direction, self._inputs, self._multiples = program, direction, inputs, multiples
        self._live = live_before(program.body)
        self._literals = sorted({str(literal.number) for literal in Roles(program).cut_offs()} | {"1"})

    def guesses(self, cut: Cut) -> Iterator[_Guess]:
        entry, head, back = checker.readers(cut, self._inputs)
        seen: set[tuple[Term, Term]] = set()

        def read(reader: Reader, guard: str, fact: str) -> Term:
            return t.implies(reader.truth(guard), reader.truth(fact))

        for guard, fact in self._texts(cut):
            on_entry, at_head = read(entry, guard, fact), read(head, guard, fact)
            if on_entry is not False and at_head is not True and (at_head, on_entry) not in seen:
                seen.add((at_head, on_entry))
                lasts = t.implies(cut.back.guard, read(back, guard, fact))
                text = fact if guard == _ALWAYS else f"implies({guard}, {fact})"
                yield _Guess(cut, text, at_head, t.every(t.implies(cut.entry.guard, on_entry), lasts))

    def ranks(self, cut: Cut) -> Iterator[str]:
        tested = ir.names_read(cut.loop.test)
        counters = sorted(self._counters(cut), key=lambda name: name not in tested)
        limits = [*self._limits(cut), "0"]
        for counter in counters:
            yield from (f"{limit} - {counter}" for limit in limits)
            yield from (f"{counter} - {limit}" for limit in limits)
        yield "0"

    def _changing(self, cut: Cut, run: int) -> list[str]:
        head, entry = cut.head.runs[run], cut.entry.runs[run]
        live = self._live[cut.loop]
        return [name for name, value in head.items() if name in live and value is not entry.get(name)]

    def _counters(self, cut: Cut) -> list[str]:
        values = cut.head.runs[ORIGINAL]
        whole = [name for name in self._changing(cut, ORIGINAL) if t.sort_of(values[name].number) is Sort.INT]
        return [name for name in whole if Kind.NUMBER in values[name].kinds]

    def _limits(self, cut: Cut) -> list[str]:
        """Whole numbers that stay the same throughout the loop."""
        changing = ir.names_assigned([cut.loop])
        fixed = [
            name
            for name, value in cut.head.runs[ORIGINAL].items()
            if name not in changing and value.kinds == {Kind.NUMBER} and t.sort_of(value.number) is Sort.INT
            if name in self._live[cut.loop] or name in self._program.takes
        ]
        return [*(f"len({name})" for name in self._inputs.lengths), *fixed, *self._literals]

    def _texts(self, cut: Cut) -> Iterator[tuple[str, str]]:
        counters = self._counters(cut)
        yield from ((_ALWAYS, fact) for fact in ["valid()", *self._growth(cut, counters)])
        for counter in counters:
            for fact in self._ranges(cut, counter, counters):
                yield from ((_ALWAYS, fact), (f"{counter} != before({counter})", fact))
        facts = [*self._distances(cut), *self._costs(cut)]
        yield from ((guard, fact) for guard in self._guards(cut, counters) for fact in facts)

    def _guards(self, cut: Cut, counters: list[str]) -> Iterator[str]:
        yield _ALWAYS
        for name in self._changing(cut, ORIGINAL):
            kinds = cut.head.runs[ORIGINAL][name].kinds
            if len(kinds) > 1:
                yield from (f"kind({name}) {sign} before(kind({name}))" for sign in ("==", "!="))
            elif name in counters or kinds == {Kind.BOOL}:
                yield from (f"{name} {sign} before({name})" for sign in ("==", "!="))
        if self._direction is Direction.ONE:
            for counter in counters:
                for offset in self._offsets(cut):
                    place = f"{counter} + {offset}" if offset else counter
                    yield from (f"{place} {sign} changed()" for sign in ("<=", ">="))

    def _offsets(self, cut: Cut) -> list[int]:
        """How far from a counter the loop reads the private list."""
        items = [
            p for p in ir.all_parts(cut.loop.body) if isinstance(p, ir.Item) and p.of == self._program.private
        ]
        steps = {int(p.number) for item in items for p in ir.parts(item.index) if isinstance(p, ir.Const)}
        return sorted({0} | {sign * step for step in steps for sign in (1, -1) if abs(step) <= 2})

    def _ranges(self, cut: Cut, counter: str, counters: list[str]) -> Iterator[str]:
        yield from (f"{counter} >= before({counter})", f"{counter} <= before({counter})")
        yield from (f"{counter} >= 0", f"{counter} >= 1", f"{counter} >= -1")
        multiples = sorted({2, *coefficients(ir.all_parts(self._program.body))})
        for limit in self._limits(cut):
            yield from (f"{counter} < {limit}", f"{counter} <= {limit}", f"{counter} <= {limit} + 1")
            yield from (f"{counter} <= {multiple} * {limit}" for multiple in multiples)
        for other in (other for other in counters if other != counter):
            yield f"{counter} - before({counter}) <= {other} - before({other})"
            yield f"{counter} <= {other}"

    def _apart(self, cut: Cut, run: int) -> Iterator[tuple[str, str]]:
        """The variables that may differ in this run from the original, each with its unit of distance."""
        originals = cut.head.runs[ORIGINAL]
        for name in self._changing(cut, run):
            value = cut.head.runs[run][name]
            if value is not originals.get(name):
                yield name, "1" if t.sort_of(value.number) is Sort.INT else str(self._program.sensitivity)

    def _distances(self, cut: Cut) -> Iterator[str]:
        for name in self._changing(cut, ORIGINAL):
            kinds = cut.head.runs[ORIGINAL][name].kinds
            yield from (f"kind({name}) != {int(kind)}" for kind in sorted(kinds) if len(kinds) > 1)
        for run, distance, there in ((ALIGNED, "d", "aligned"), (SHADOW, "ds", "shadow"))[
            : len(cut.head.runs) - 1
        ]:
            for name, unit in self._apart(cut, run):
                value = cut.head.runs[run][name]
                sizes = [m for m in self._multiples if m <= math.ceil(max(self._multiples) / 2)]
                steps = [0, *sizes, *(-size for size in sizes)] if value.kinds & EXACT - {Kind.BOOL} else [0]
                limits = [str(step) if unit == "1" or not step else f"{step} * {unit}" for step in steps]
                yield from (f"{distance}({name}) {sign} {limit}" for sign in ("<=", ">=") for limit in limits)
                if len(value.kinds) > 1:
                    yield f"kind({name}) == {there}(kind({name}))"

    def _changing_costs(self, cut: Cut) -> list[str]:
        pairs = enumerate(zip(cut.head.costs, cut.entry.costs, strict=True))
        return [f"cost({counter})" for counter, (head, entry) in pairs if head is not entry]

    def _costs(self, cut: Cut) -> Iterator[str]:
        for cost in self._changing_costs(cut):
            yield from (f"{cost} <= {most}" for most in (0, *self._multiples))
            if self._direction is Direction.ONE:
                for name, unit in self._apart(cut, ALIGNED):
                    size = f"abs(d({name}))" if unit == "1" else f"abs(d({name})) / ({unit})"
                    yield from (f"{cost} + {size} <= {most}" for most in self._multiples[:2])

    def _growth(self, cut: Cut, counters: list[str]) -> Iterator[str]:
        """Costs and distances that grow in step with a counter."""
        growing = [(cost, "1") for cost in self._changing_costs(cut)]
        growing += [(f"abs(d({name}))", unit) for name, unit in self._apart(cut, ALIGNED)]
        for amount, unit in growing:
            for counter in counters:
                for moved in (f"({counter} - before({counter}))", f"(before({counter}) - {counter})"):
                    rates = [f"{m}" if unit == "1" else f"{m} * {unit}" for m in self._multiples]
                    yield from (f"{amount} <= before({amount}) + {rate} * {moved}" for rate in rates)
