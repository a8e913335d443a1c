"""A floor on a private program's ε that is computed, not sampled, so that rare outputs count too.

The search is made for programs that compare values with a level, such as the sparse vector. It may find
nothing, but what it finds holds for any program: `witness_loss` bounds the two probabilities outwards.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from leakspan.synthesis.errors import Undecided
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof.program import Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.refuting.distribution import Calculator

_SEARCH_ROWS = 60_000_000
_CLOSE_ENOUGH = 0.9
# In units of sensitivity / ε: how far the values sit on the wrong side of the level.
_DEPTHS = (0, 4, 10)


@dataclass(frozen=True)
class RareOutput:
    """Two neighbouring lists, and an `output`, as Python prints it, that is likelier on the `first`."""

    first: tuple[int, ...]
    second: tuple[int, ...]
    output: str


def witness_loss(
    program: Program, differ: Differ, arguments: Mapping[str, Any], witness: RareOutput
) -> float:
    """A lower bound on ε at δ = 0, or 0 if the lists are not neighbours. `arguments` include `epsilon`."""
    moves = [one - other for one, other in zip(witness.first, witness.second, strict=False)]
    neighbours = (
        len(witness.first) == len(witness.second)
        and all(abs(move) <= program.sensitivity for move in moves)
        and (differ is not Differ.ONE or sum(map(bool, moves)) <= 1)
        and (differ is not Differ.MONOTONE or min(moves, default=0) >= 0 or max(moves) <= 0)
    )
    if neighbours and _gives_all(program, arguments):
        with suppress(Undecided):
            return _loss(Calculator(program, Effort()), arguments, witness)
    return 0.0


def best_witness(
    program: Program,
    differ: Differ,
    arguments: Mapping[str, Any],
    length: int,
    without_noise: Callable[[Sequence[int]], Any],
) -> tuple[float, RareOutput] | None:
    """The largest loss found on lists of this `length`. `without_noise` runs the program with draws of 0."""
    step = int(program.sensitivity)
    if not (step and _gives_all(program, arguments)):
        return None
    best: tuple[float, RareOutput] | None = None
    # The search ends where its work runs out, or the program is one that the calculator cannot follow.
    with suppress(Undecided):
        calculator = Calculator(program, Effort())
        calculator.allow(_SEARCH_ROWS)
        for witness in _candidates(differ, arguments, length, step, without_noise):
            loss = _loss(calculator, arguments, witness)
            if loss > (0 if best is None else best[0]):
                best = loss, witness
            if loss >= _CLOSE_ENOUGH * arguments["epsilon"]:
                break
    return best


def _gives_all(program: Program, arguments: Mapping[str, Any]) -> bool:
    return program.takes.keys() - {program.private} <= arguments.keys()


def _loss(calculator: Calculator, arguments: Mapping[str, Any], witness: RareOutput) -> float:
    likely, unlikely = (
        calculator.distribution({**arguments, calculator.program.private: list(data)}, only=witness.output)
        for data in (witness.first, witness.second)
    )
    at_least, at_most = likely.at_least(witness.output), unlikely.at_most(witness.output)
    return math.log(at_least / at_most) if at_least > at_most > 0 else 0.0


def _candidates(
    differ: Differ,
    arguments: Mapping[str, Any],
    length: int,
    step: int,
    without_noise: Callable[[Sequence[int]], Any],
) -> Iterator[RareOutput]:
    """The output says that only the last few values are over a level, or under it; the lists say otherwise.

    Noise must then carry every value across, and the neighbour that is a step nearer needs less of it.
    """
    numbers = [
        round(value) for name, value in arguments.items() if name != "epsilon" and type(value) in (int, float)
    ]
    tails = sorted({1, *(number for number in numbers if 0 < number < length)}, reverse=True)
    for side, tail in ((side, tail) for side in (1, -1) for tail in tails):
        signs = [-side] * (length - tail) + [side] * tail
        for level in dict.fromkeys([*numbers, 0]):
            output, opposite = (
                repr(without_noise([level + way * step * sign for sign in signs])) for way in (1, -1)
            )
            if output == opposite:
                continue
            for depth in _DEPTHS:
                second = tuple(level - sign * round(depth * step / arguments["epsilon"]) for sign in signs)
                for moves in _moves(differ, signs):
                    first = tuple(value + step * move for value, move in zip(second, moves, strict=True))
                    yield RareOutput(first, second, output)


def _moves(differ: Differ, signs: list[int]) -> list[list[int]]:
    if differ is Differ.ALL:
        return [signs]
    if differ is Differ.ONE:
        return [[0] * (len(signs) - 1) + signs[-1:]]
    return [[sign * (sign == way) for sign in signs] for way in (-signs[-1], signs[-1])]
