"""The distribution of a mechanism's output on one input, computed instead of sampled.

A draw multiplies the rows of a table by the values that its noise can take, and equal rows are merged.
Whatever is too unlikely to keep is added to `lost`, so that every probability has two sure bounds.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from leakspan.core.errors import InputError
from leakspan.core.rounding import exact
from leakspan.synthesis import limits, runtime
from leakspan.synthesis.errors import Exhausted, Undecided
from leakspan.synthesis.frontend.liveness import live_before
from leakspan.synthesis.proof import program as ir
from leakspan.synthesis.proof.program import Kind, Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.refuting.table import (
    Codec,
    Evaluation,
    StateColumn,
    StateTable,
    constant,
    grouped,
    stacked,
)

RAISES = "raises an error"
_YIELDED = "yielded values"
_NEGLIGIBLE = 1e-13
_TAIL = 1e-10
_MOST_PASSES = 2_000
# Only sums and products of positive floats are formed, each with a relative error of a few last bits.
_ROUNDING = 1e-6
# Work is counted in rows. These are the fixed costs of one statement, and of building one output in Python.
_ROWS_PER_STATEMENT = 2_000
_ROWS_PER_OUTPUT = 100


@dataclass(frozen=True)
class Distribution:
    """Outputs are keyed by their `repr`, since an observer can tell True from 1."""

    probabilities: Mapping[str, float]
    lost: float

    def at_least(self, output: str) -> float:
        return self.probabilities.get(output, 0.0) * (1 - _ROUNDING)

    def at_most(self, output: str) -> float:
        return min((self.probabilities.get(output, 0.0) + self.lost) * (1 + _ROUNDING), 1.0)


class Calculator:
    """Computes distributions for one program, and stops when all of them together pass the limit."""

    def __init__(self, program: Program, effort: Effort) -> None:
        if program.grid is not None and program.grid.step != 1:
            raise Undecided("The refuter follows only functions of whole numbers.")
        self.program, self._effort = program, effort
        self.codec = Codec(program.texts)
        self.live = live_before(program.body)
        self._rows = 0
        self._allowed = math.inf

    def distribution(self, arguments: Mapping[str, Any], only: str | None = None) -> Distribution:
        """`arguments` has a value for every parameter, `epsilon` included.

        With `only`, states that cannot end in that output are dropped, and no other output's bounds hold.
        """
        return _Call(self, arguments, only).distribution()

    def value(self, expression: ir.Expr, arguments: Mapping[str, Any]) -> object:
        """The value of an expression in the parameters; None if it raises."""
        return _Call(self, arguments).public(expression)

    def allow(self, rows: int | None) -> None:
        """Limit the next computation to so many rows. Past that it is dropped, but the search goes on."""
        self._allowed = math.inf if rows is None else self._rows + rows

    def spend(self, rows: int) -> None:
        self._rows += rows
        self._effort.seconds_left()
        if self._rows > limits.REFUTER_ROWS.most:
            raise Exhausted(limits.REFUTER_ROWS)
        if self._rows > self._allowed:
            raise Undecided("This input needs more work than it was allowed.")


class _Call:
    def __init__(self, calculator: Calculator, arguments: Mapping[str, Any], only: str | None = None) -> None:
        self._only = only
        self._returned = _returned_list(calculator.program) if only and only.startswith("[") else None
        self._calculator, self._program, self._codec = calculator, calculator.program, calculator.codec
        self._arguments = arguments
        given = {**arguments, ir.ASSERTS_ARE_ON: True}
        listed = {name for name, value in given.items() if isinstance(value, list)} | {self._program.private}
        columns = {
            name: self._codec.column(value if isinstance(value, list) else [value])
            for name, value in given.items()
        }
        self._lists = {name: columns[name] for name in listed}
        variables = {name: column for name, column in columns.items() if name not in listed}
        self._start = StateTable({**variables, _YIELDED: constant(Kind.NUMBER, 0, 1)}, np.ones(1))
        self._kept = {
            _YIELDED,
            *(s.name for s in ir.statements(self._program.body) if isinstance(s, ir.NewList)),
        }
        self._contents: list[tuple[object, ...]] = [()]
        self._content_numbers: dict[tuple[int, str], int] = {}
        self._outputs: dict[str, float] = defaultdict(float)
        self._lost = 0.0
        self._jumps: dict[bool, list[StateTable]] = {}

    def distribution(self) -> Distribution:
        self._block(self._program.body, self._start)
        return Distribution(dict(self._outputs), self._lost)

    def public(self, expression: ir.Expr) -> Any:
        evaluation = Evaluation(self._start, self._lists, self._codec)
        column = evaluation.value(expression)
        return None if evaluation.failed[0] else self._codec.decoded(column)[0]

    def _block(self, block: Sequence[ir.Stmt], table: StateTable) -> StateTable:
        for statement in block:
            if len(table):
                self._calculator.spend(len(table) + _ROWS_PER_STATEMENT)
                table = self._statement(statement, self._only_live(table, statement))
        return table

    def _only_live(self, table: StateTable, statement: ir.Stmt) -> StateTable:
        live = self._calculator.live[statement] | self._kept
        return StateTable(
            {name: column for name, column in table.columns.items() if name in live}, table.probability
        )

    def _statement(self, statement: ir.Stmt, table: StateTable) -> StateTable:
        match statement:
            case ir.Assign(targets, values):
                table, columns = self._evaluated(values, table)
                return table.having(dict(zip(targets, columns, strict=True)))
            case ir.If(test, then, otherwise):
                table, (outcome,) = self._evaluated([test], table)
                return stacked(
                    [self._block(then, table[outcome.truth]), self._block(otherwise, table[~outcome.truth])]
                )
            case ir.Loop():
                return self._loop(statement, table)
            case ir.Draw():
                return self._draw(statement, table.merged())
            case ir.NewList(name):
                return table.having({name: constant(Kind.NUMBER, 0, len(table))})
            case ir.Emit():
                return self._emit(statement, table)
            case ir.Stop():
                self._stop(statement, table)
            case ir.Jump(breaks):
                self._jumps[breaks].append(table)
        return stacked([])

    def _evaluated(
        self, expressions: Sequence[ir.Expr], table: StateTable
    ) -> tuple[StateTable, list[StateColumn]]:
        evaluation = Evaluation(table, self._lists, self._codec)
        columns = [evaluation.value(expression) for expression in expressions]
        if not evaluation.failed.any():
            return table, columns
        self._outputs[RAISES] += float(table.probability[evaluation.failed].sum())
        return table[~evaluation.failed], [column[~evaluation.failed] for column in columns]

    def _loop(self, loop: ir.Loop, table: StateTable) -> StateTable:
        outer, exits = self._jumps, []
        for _ in range(_MOST_PASSES):
            if not len(table):
                break
            self._calculator.spend(len(table) + _ROWS_PER_STATEMENT)
            self._jumps = {True: [], False: []}
            table, (outcome,) = self._evaluated([loop.test], self._only_live(table, loop).merged())
            exits.append(table[~outcome.truth])
            finished = self._block(loop.body, table[outcome.truth])
            table = self._block(loop.step, stacked([finished, *self._jumps[False]]))
            exits += self._jumps[True]
        self._lost += float(table.probability.sum())
        self._jumps = outer
        return stacked(exits)

    def _draw(self, draw: ir.Draw, table: StateTable) -> StateTable:
        if draw.site is not None:
            return self._with_noise(table, draw.target, self._site_scales()[draw.site].steps / draw.divisor)
        if _is_public(draw):
            return self._with_scale(table, draw, self.public(draw.scale))
        table, (scales,) = self._evaluated([draw.scale], table)
        first, group = grouped([scales], len(table))
        by_scale = enumerate(self._codec.decoded(scales[first]))
        return stacked(self._with_scale(table[group == number], draw, scale) for number, scale in by_scale)

    def _with_scale(self, table: StateTable, draw: ir.Draw, scale: Any) -> StateTable:
        try:
            return self._with_noise(table, draw.target, runtime.drawn_scale(scale))
        except InputError:
            # Python may skip this draw, through `and` or `or`, so it is not known to raise.
            raise Undecided(f"The scale on line {draw.line} is not positive.") from None

    def _site_scales(self) -> tuple[runtime.Scale, ...]:
        sites = tuple(
            runtime.Site(**{name: self.public(value) for name, value in site.arguments.items()})
            for site in self._program.sites
        )
        return runtime.site_scales(exact(self._arguments["epsilon"]), sites, 1, self._program.sensitivity)

    def _with_noise(self, table: StateTable, target: str, scale: Fraction) -> StateTable:
        reach = math.ceil(scale * Fraction(-math.log(_TAIL)))
        if len(table) * reach > 4 * limits.TABLE_ROWS.most or scale < Fraction(1, 500):
            raise Undecided(f"The refuter's table would pass {limits.TABLE_ROWS.most:,} rows.")
        noise, rate = np.arange(-reach, reach + 1.0), float(1 / scale)
        joint = np.outer(table.probability, np.exp(-np.abs(noise) * rate) * math.tanh(rate / 2))
        tails = 2 * math.exp(-(reach + 1) * rate) / (1 + math.exp(-rate))
        kept = joint >= _NEGLIGIBLE
        self._lost += float(table.probability.sum() * tails + joint[~kept].sum())
        rows, values = np.nonzero(kept)
        self._calculator.spend(joint.size)
        if len(rows) > limits.TABLE_ROWS.most:
            raise Undecided(f"The refuter's table would pass {limits.TABLE_ROWS.most:,} rows.")
        drawn = StateColumn(np.zeros(len(rows), np.int8), noise[values])
        return StateTable({**table[rows].columns, target: drawn}, joint[kept])

    def _emit(self, emit: ir.Emit, table: StateTable) -> StateTable:
        table, columns = self._evaluated(emit.values, table)
        name = emit.to or _YIELDED
        first, group = grouped([table.column(name), *columns], len(table))
        self._calculator.spend(len(first) * _ROWS_PER_OUTPUT)
        numbers = []
        for earlier, *values in zip(
            *(self._codec.decoded(c[first]) for c in (table.column(name), *columns)), strict=True
        ):
            assert isinstance(earlier, int)
            item = _shaped(emit.shape, values, {})
            numbers.append(self._content_numbers.setdefault((earlier, repr(item)), len(self._contents)))
            if numbers[-1] == len(self._contents):
                self._contents.append((*self._contents[earlier], item))
        table = table.having({name: self._codec.column(numbers)[group]})
        if self._only is None or name != self._returned:
            return table
        leads_there = [self._only.startswith(repr(list(self._contents[number]))[:-1]) for number in numbers]
        return table[np.array(leads_there, dtype=np.bool_)[group]]

    def _stop(self, stop: ir.Stop, table: StateTable) -> None:
        table, columns = self._evaluated(stop.values, table)
        shape = _YIELDED if self._program.generates else stop.shape
        if stop.shape is None or shape is None:
            self._outputs[RAISES] += float(table.probability.sum())
            return
        names = _lists_in(shape)
        columns += [table.column(name) for name in names]
        first, group = grouped(columns, len(table))
        self._calculator.spend(len(first) * _ROWS_PER_OUTPUT)
        decoded: list[list[Any]] = [self._codec.decoded(column[first]) for column in columns]
        for row, probability in enumerate(np.bincount(group, table.probability).tolist()):
            values = [column[row] for column in decoded]
            contents = (self._contents[number] for number in values[len(stop.values) :])
            self._outputs[repr(_shaped(shape, values, dict(zip(names, contents, strict=True))))] += (
                probability
            )


def _returned_list(program: Program) -> str | None:
    """The one list that the program can return, if it is made once and so only grows."""
    if program.generates:
        return _YIELDED
    statements = list(ir.statements(program.body))
    shapes = [each.shape for each in statements if isinstance(each, ir.Stop)]
    # An error or a single value is never printed as a list.
    shapes = [shape for shape in shapes if isinstance(shape, str | ir.Group)]
    name = shapes[0] if shapes else None
    if not isinstance(name, str) or any(shape != name for shape in shapes):
        return None
    made = [each for each in statements if isinstance(each, ir.NewList) and each.name == name]
    return name if len(made) == 1 and any(each is made[0] for each in program.body) else None


def _is_public(draw: ir.Draw) -> bool:
    return not (isinstance(draw.scale, ir.Apply) and draw.scale.function == "private")


def _lists_in(shape: ir.Shape) -> list[str]:
    if isinstance(shape, ir.Group):
        return [name for part in shape.parts for name in _lists_in(part)]
    return [shape] if isinstance(shape, str) else []


def _shaped(shape: ir.Shape, values: Sequence[object], lists: Mapping[str, Sequence[object]]) -> object:
    if not isinstance(shape, ir.Group):
        return list(lists[shape]) if isinstance(shape, str) else values[shape]
    parts = [_shaped(part, values, lists) for part in shape.parts]
    if shape.container == "dict":
        return dict(zip(shape.keys, parts, strict=True))
    return tuple(parts) if shape.container == "tuple" else list(parts)
