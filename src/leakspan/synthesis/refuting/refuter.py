"""Looks for two neighbouring inputs and an output whose probabilities break a claim."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from leakspan.synthesis.errors import Exhausted, Undecided
from leakspan.synthesis.frontend.roles import Roles
from leakspan.synthesis.inputs import Differ, Takes
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Kind, Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.refuting.distribution import Calculator, Distribution

_EPSILONS = (1.0, 0.25, 4.0)
_COUNTS = (1, 2, 3, 5)
_NUMBERS = (0, 1, 16)
_MOST_SETTINGS = 12
_MOST_SETTINGS_TRIED = 500
_LONGEST_LIST = 200
_ROWS_PER_QUICK_TRY = 1_000_000
_LARGEST_LITERAL = 10**9


@dataclass(frozen=True)
class Witness:
    """A counterexample: the function gives `output` more often on `first` than its claim allows.

    - `first`, `second`: two neighbouring values of the private parameter.
    - `arguments`: the other arguments, the same for both calls.
    - `output`: written as Python prints it.
    - `first_at_least`, `second_at_most`: bounds on its probability on each input, rounded outwards.
    - `claimed`: the ε that the claim gives for these arguments.
    """

    first: list[int] | int
    second: list[int] | int
    arguments: Mapping[str, Any]
    output: str
    first_at_least: float
    second_at_most: float
    claimed: float

    @property
    def loss(self) -> float:
        """A lower bound on the true privacy loss."""
        return math.log(self.first_at_least / self.second_at_most) if self.second_at_most else math.inf


def refute(program: Program, differ: Differ, claim: ir.Expr, effort: Effort) -> Witness | None:
    """Search for a witness. None proves nothing: only a few lengths, parameters and changes are tried."""
    refuter = _Refuter(program, differ, claim, effort)
    settings = refuter.settings()
    lengths = sorted({7, 8, 12, 16} | {n + extra for n in refuter.literals for extra in (0, 1, 2) if n > 4})
    longer = [length for length in lengths if 6 < length <= _LONGEST_LIST]
    usual, others = settings[:1], settings[1:]
    stages = [(usual, [1, 2, 3], None), (others, [1, 2], _ROWS_PER_QUICK_TRY), (usual, [4, 5, 6], None)]
    stages += [(others, [3, 4], _ROWS_PER_QUICK_TRY), (usual, longer, None), (others, [2, 3, 4, 6, 8], None)]
    too_large = []
    for chosen, sizes, allowance in stages:
        for setting, length in itertools.product(chosen, sizes):
            try:
                witness = None if setting in too_large else refuter.witness(setting, length, allowance)
            except Exhausted:
                raise
            except Undecided:
                too_large += [setting] if allowance is None else []
                continue
            if witness is not None:
                return witness
    return None


class _Refuter:
    def __init__(self, program: Program, differ: Differ, claim: ir.Expr, effort: Effort) -> None:
        self._program, self._differ, self._claim = program, differ, claim
        self._calculator = Calculator(program, effort)
        self._conditions = (*program.assumptions, *program.preconditions)
        roles = Roles(program)
        self.literals = _literals(ir.all_parts(program.body), ir.parts(*self._conditions))
        levels = _literals(part for part in ir.all_parts(program.body) if roles.is_data(part))[:3]
        has_threshold = any(roles.is_data(name) for name in program.takes if name != program.private)
        self._levels = [0, *levels] if has_threshold else levels

    def settings(self) -> list[dict[str, Any]]:
        """Values of the public parameters, and the level of the data: the simplest first."""
        program = self._program
        in_scales = ir.names_read(*(draw.scale for draw in program.draws))
        assumed = [n + step for n in _literals(ir.parts(*self._conditions)) for step in (0, 1, -1)]

        def values(name: str, kind: Takes) -> tuple[Any, ...]:
            if name == program.private:
                return tuple(dict.fromkeys((*self._levels, 0, 1)))
            if kind in (Takes.LABEL, Takes.FLAG):
                return (name, *program.texts[1:3]) if kind is Takes.LABEL else (True, False)
            usual = _COUNTS if kind is Takes.COUNT or name in in_scales else _NUMBERS
            return tuple(dict.fromkeys((*usual, *assumed)))

        options = {name: values(name, kind.element) for name, kind in program.takes.items()} | {
            "epsilon": _EPSILONS
        }
        sizes = [len(each) for each in options.values()]
        picks = (pick for rank in range(sum(sizes)) for pick in _picks(sizes, rank))
        tried = (
            {name: each[index] for (name, each), index in zip(options.items(), pick, strict=True)}
            for pick in itertools.islice(picks, _MOST_SETTINGS_TRIED)
        )
        lengths = [length for length in (1, 2, 3, 6, 16, *assumed) if 0 < length <= _LONGEST_LIST]
        allowed = (
            s for s in tried if any(self._is_allowed(self._arguments(s, length)) for length in lengths)
        )
        return list(itertools.islice(allowed, _MOST_SETTINGS))

    def witness(self, setting: Mapping[str, Any], length: int, allowance: int | None) -> Witness | None:
        self._calculator.allow(None)
        private, arguments = self._program.private, self._arguments(setting, length)
        claimed = self._calculator.value(self._claim, arguments)
        is_list = isinstance(arguments[private], list)
        if (
            not isinstance(claimed, int | float)
            or not self._is_allowed(arguments)
            or (length > 1 and not is_list)
        ):
            return None

        self._calculator.allow(allowance)

        @functools.cache
        def on(change: tuple[int, ...]) -> tuple[Any, Distribution]:
            moved = [setting[private] + int(self._program.sensitivity) * step for step in change]
            data = moved if is_list else moved[0]
            return data, self._calculator.distribution({**arguments, private: data})

        public = {name: value for name, value in arguments.items() if name != private}
        for change in dict.fromkeys(_changes(self._differ, length)):
            for (first, likely), (second, unlikely) in itertools.permutations(
                [on((0,) * length), on(change)]
            ):
                output = _worst_output(likely, unlikely, claimed)
                if output is not None:
                    return Witness(
                        first,
                        second,
                        public,
                        output,
                        likely.at_least(output),
                        unlikely.at_most(output),
                        claimed,
                    )
        return None

    def _arguments(self, setting: Mapping[str, Any], length: int) -> dict[str, Any]:
        lists = {name: kind for name, kind in self._program.takes.items() if kind.is_list}
        return dict(setting) | {
            name: [f"{name}[{k}]" if kind is Takes.LABELS else setting[name] for k in range(length)]
            for name, kind in lists.items()
        }

    def _is_allowed(self, arguments: Mapping[str, Any]) -> bool:
        return all(self._calculator.value(condition, arguments) for condition in self._conditions)


def _worst_output(likely: Distribution, unlikely: Distribution, claimed: float) -> str | None:
    factor = math.exp(min(claimed, 700))
    excess = {
        output: likely.at_least(output) - factor * unlikely.at_most(output) for output in likely.probabilities
    }
    worst = max(excess, key=excess.__getitem__, default=None)
    return worst if worst is not None and excess[worst] > 0 else None


def _changes(differ: Differ, length: int) -> Iterator[tuple[int, ...]]:
    """Ways to move each value of a flat list, each with its mirror image."""
    places = sorted({0, 1, 2, length - 2, length - 1} & set(range(length)))
    patterns = [tuple(int(k == place) for k in range(length)) for place in places]
    if differ is not Differ.ONE:
        other = -1 if differ is Differ.ALL else 0
        ending = [(1,) * (length - tail) + (other,) * tail for tail in (1, 0, 2, 3) if tail < length]
        alternating = [tuple(other if (k + start) % 2 else 1 for k in range(length)) for start in (0, 1)]
        patterns = [*ending, *alternating, (1,) + (other,) * (length - 1), patterns[0], patterns[-1]]
    for pattern in patterns:
        yield from (pattern, tuple(-step for step in pattern))


def _picks(sizes: list[int], rank: int) -> Iterator[tuple[int, ...]]:
    """The ways to pick one index below each size, such that they add up to `rank`."""
    if not sizes:
        yield from [()] if rank == 0 else []
    elif rank <= sum(sizes) - len(sizes):
        for index in reversed(range(min(rank + 1, sizes[0]))):
            yield from ((index, *rest) for rest in _picks(sizes[1:], rank - index))


def _literals(*parts: Iterator[ir.Expr]) -> list[int]:
    numbers = [
        p for p in itertools.chain(*parts) if isinstance(p, ir.Const) and p.kind in (Kind.NUMBER, Kind.FLOAT)
    ]
    return list(
        dict.fromkeys(math.floor(each.number) for each in numbers if abs(int(each.number)) < _LARGEST_LITERAL)
    )
