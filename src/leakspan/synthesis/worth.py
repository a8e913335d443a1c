"""What a private function is worth: its error on made-up data. Nothing here bears on its guarantee."""

import contextlib
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leakspan.core.randomness import Rehearsal, simulator
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proving.templates import repeating_lists
from leakspan.synthesis.runtime import drawing_from

MADE_UP_SIZE = 1_000

_SIZE_IN_NESTED_LOOPS = 100
_SHORT_LIST = 10
_RUNS, _FEWEST_RUNS, _ENOUGH_ERRORS = 30, 3, 600
_EPSILON_OF_NO_NOISE = 10**9
_WORDS = {
    "low": {"lo", "low", "lower", "min", "minimum", "floor", "start"},
    "high": {"hi", "high", "upper", "max", "maximum", "cap", "clip", "bound", "ceiling"},
    "count": {"k", "n", "count", "top", "bins", "steps", "window", "most"},
    "share": {"q", "p", "share", "quantile", "fraction", "rate", "alpha", "w", "weight"},
}


@dataclass(frozen=True)
class ExpectedError:
    """The error that noise causes at `epsilon`, over `runs` calls on `size` made-up values or people.

    `rms` is the root mean square error of the numbers returned, and `typical` the same average of their
    values with no noise. `wrong` is the share of the other answers, such as choices, that noise changed.
    `arguments` holds the public numbers that were used. Clamping adds an error that only your data can show.
    """

    epsilon: float
    size: int
    runs: int
    rms: float | None
    typical: float | None
    wrong: float | None
    arguments: Mapping[str, Any]

    @property
    def is_large(self) -> bool:
        return (self.rms or 0) > (self.typical or math.inf) / 2 or (self.wrong or 0) > 1 / 2


@dataclass(frozen=True)
class Trial:
    """Made-up arguments. A function that `chooses` returns places or keys, whose distance means nothing."""

    arguments: Mapping[str, Any] = field(repr=False)
    size: int
    chooses: bool
    gated: bool = False


def typical_number(name: str, low: float, high: float) -> float:
    words = set(name.lower().split("_"))
    role = next((role for role, known in _WORDS.items() if words & known), "")
    number = {"low": low, "high": high, "count": 3, "share": 0.5}.get(role, low + (high - low) / 10)
    return int(number) if float(number).is_integer() else number


def ranked_counts(size: int, unit: int = 1) -> list[int]:
    """Counts that fall with their rank, as those of towns or products do, in a fixed random order."""
    return [MADE_UP_SIZE * unit // int(rank) for rank in simulator(0, "made-up counts").permutation(size) + 1]


def trial_of(program: ir.Program) -> Trial:
    is_nested = any(isinstance(each, ir.Loop) for loop in program.loops for each in ir.statements(loop.body))
    short = set(repeating_lists(program)) - {program.private}
    size, unit = (
        _SIZE_IN_NESTED_LOOPS if is_nested and not short else MADE_UP_SIZE,
        math.ceil(program.sensitivity),
    )
    given: dict[str, Any] = {}
    for name, kind in program.takes.items():
        number = {"count": 3, "flag": True}.get(kind.element) or max(
            math.ceil(typical_number(name, 0, MADE_UP_SIZE * unit)), 0
        )
        if name == program.private:
            given[name] = ranked_counts(size, unit) if kind.is_list else MADE_UP_SIZE * unit
        elif name in short:
            given[name] = [unit * 2**power for power in range(_SHORT_LIST)]
        else:
            given[name] = (
                (list(range(size)) if kind.element == "label" else [number] * size)
                if kind.is_list
                else number
            )
    return Trial(given, size if program.takes[program.private].is_list else 1, not _shows_noise(program))


def _shows_noise(program: ir.Program) -> bool:
    """Whether an output holds a noisy number, and not only the outcomes of tests on them."""
    noisy, statements = {draw.target for draw in program.draws}, list(ir.statements(program.body))

    def holds_noise(value: ir.Expr) -> bool:
        if isinstance(value, ir.Name | ir.Compare | ir.Item):
            return getattr(value, "name", None) in noisy
        return any(map(holds_noise, ir.operands(value)[isinstance(value, ir.Choose) :]))

    pairs = [
        pair
        for each in statements
        if isinstance(each, ir.Assign)
        for pair in zip(each.targets, each.values, strict=True)
    ]
    while news := {name for name, value in pairs if holds_noise(value)} - noisy:
        noisy |= news
    return any(
        holds_noise(value)
        for each in statements
        if isinstance(each, ir.Emit | ir.Stop)
        for value in each.values
    )


def expected_error(function: Callable[..., Any], trial: Trial, epsilon: float = 1.0) -> ExpectedError | None:
    """None if the made-up arguments do not suit the function. A run that fails counts as wrong."""
    exact = {**trial.arguments, "epsilon": _EPSILON_OF_NO_NOISE} | (
        {"delta": 0} if "delta" in trial.arguments and trial.gated else {}
    )
    try:
        with drawing_from(Rehearsal(0) if trial.gated else lambda scale: 0):
            truth = dict(_leaves(function(**exact)))
    except Exception:
        return None
    measured = {path: value for path, value in truth.items() if _is_number(value) and not trial.chooses}
    # Behind the gate each number can take a pass over all the people.
    runs = min(max(_ENOUGH_ERRORS // (len(measured) or 1), _FEWEST_RUNS), _RUNS) if trial.gated else _RUNS
    errors: list[float] = []
    changed: list[bool] = []
    with drawing_from(Rehearsal(1)):
        for _ in range(runs):
            found: dict[tuple[Any, ...], Any] = {}
            with contextlib.suppress(Exception):
                found = dict(_leaves(function(**trial.arguments, epsilon=epsilon)))
            compared = [path for path in measured if _is_number(found.get(path))]
            errors += [float(found[path] - measured[path]) for path in compared]
            changed += [
                found.get(path, ...) != truth.get(path, ...) for path in {*truth, *found} - set(compared)
            ]
    shown = {name: value for name, value in trial.arguments.items() if _is_number(value)}
    wrong = sum(changed) / (len(changed) + len(errors)) if changed else None
    return ExpectedError(epsilon, trial.size, runs, _rms(errors), _rms(list(measured.values())), wrong, shown)


def _leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, Mapping | list | tuple | np.ndarray | Iterator):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _rms(values: Sequence[float]) -> float | None:
    return math.hypot(*values) / math.sqrt(len(values)) if values else None
