"""The innermost loops of the two matrix products, emitted as LLVM code so that their sums stay in registers.

Each tile holds up to twelve sums of eight floats, which fills the sixteen registers of AVX2. An entry of a
product is summed in the same order whatever tile it falls in, so a run gives the same result, bit for bit,
whether or not it is stacked with others.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from leakspan.audit.engine.vectors import LANES, address, multiply_add, primitive, repeat, shuffle

DOT_TILE_HEIGHT = 3
DOT_TILE_ROWS = 4
SUM_TILE_HEIGHT = 6
_DOT_LANES = 8


class _Matrix:
    """Emits reads and writes of a matrix argument, from the row `top` down."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any, top: Any) -> None:
        self._context, self._builder = context, builder
        self._array_type, self._array, self._top = array_type, array, top

    def number(self, row: int, column: Any) -> Any:
        return self._builder.load(self._locate(row, column))

    def load(self, row: int, column: Any, lanes: int) -> Any:
        return self._builder.load(self._vector(row, column, lanes), align=4)

    def add(self, row: int, column: Any, vector: Any) -> None:
        place = self._vector(row, column, vector.type.count)
        self._builder.store(self._builder.fadd(self._builder.load(place, align=4), vector), place, align=4)

    def _locate(self, row: int, column: Any) -> Any:
        index = self._builder.add(self._top, self._top.type(row))
        return address(self._context, self._builder, self._array_type, self._array, index, column)

    def _vector(self, row: int, column: Any, lanes: int) -> Any:
        pointer = ir.VectorType(ir.FloatType(), lanes).as_pointer()
        return self._builder.bitcast(self._locate(row, column), pointer)


def _for_each_height(builder: Any, height: Any, most: int, emit: Callable[[int], None]) -> None:
    """Emit one unrolled version for each height, and a jump to the one that is asked for."""
    done = builder.append_basic_block("done")
    jump = builder.switch(height, done)
    for case in range(1, most + 1):
        block = builder.append_basic_block(f"height{case}")
        jump.add_case(case, block)
        builder.position_at_end(block)
        emit(case)
        builder.branch(done)
    builder.position_at_end(done)


def _zero_sums(builder: Any, count: int, lanes: int) -> list[Any]:
    zero = ir.VectorType(ir.FloatType(), lanes)(None)
    return [cgutils.alloca_once_value(builder, zero) for _ in range(count)]


def _accumulate(builder: Any, running: Any, left: Any, right: Any) -> None:
    builder.store(multiply_add(builder, left, right, builder.load(running)), running)


def _four_totals(builder: Any, sums: list[Any]) -> Any:
    """Emit the lane sums of four vectors of eight floats, as one vector of four."""

    def fold(left: Any, right: Any, picks: list[int], partner: int) -> Any:
        partners = [pick + partner for pick in picks]
        return builder.fadd(shuffle(builder, left, right, picks), shuffle(builder, left, right, partners))

    pairs = [fold(sums[first], sums[first + 1], [0, 8, 1, 9, 4, 12, 5, 13], 2) for first in (0, 2)]
    halves = fold(pairs[0], pairs[1], [0, 1, 8, 9, 4, 5, 12, 13], 2)
    return fold(halves, halves, [0, 1, 2, 3], 4)


@primitive
def add_dot_tile(
    _typing: Any, out: Any, left: Any, table: Any, rows: Any, top: Any, height: Any, column: Any, length: Any
) -> Any:
    """out[i, column + j] += left[i, :length] · table[rows[j], :length], for `height` rows i from `top`.

    `rows` is a tuple of four. `length` is rounded up to a multiple of eight.
    """

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        first, asked_height, out_column, end = values[4:]
        outputs = _Matrix(context, builder, out, values[0], first)
        weights = _Matrix(context, builder, left, values[1], first)
        records = [
            _Matrix(context, builder, table, values[2], row)
            for row in cgutils.unpack_tuple(builder, values[3])
        ]

        def emit_height(count: int) -> None:
            sums = [_zero_sums(builder, DOT_TILE_ROWS, _DOT_LANES) for _ in range(count)]
            with cgutils.for_range_slice(builder, end.type(0), end, end.type(_DOT_LANES)) as (position, _):
                factors = [weights.load(i, position, _DOT_LANES) for i in range(count)]
                for j, record in enumerate(records):
                    features = record.load(0, position, _DOT_LANES)
                    for i in range(count):
                        _accumulate(builder, sums[i][j], factors[i], features)
            for i in range(count):
                outputs.add(i, out_column, _four_totals(builder, [builder.load(one) for one in sums[i]]))

        _for_each_height(builder, asked_height, DOT_TILE_HEIGHT, emit_height)

    four_rows = types.UniTuple(types.intp, DOT_TILE_ROWS)
    return types.void(out, left, table, four_rows, *[types.intp] * 4), emit


@primitive
def add_sum_tile(
    _typing: Any, out: Any, left: Any, table: Any, rows: Any, top: Any, height: Any, column: Any, skipped: Any
) -> Any:
    """out[i, c] += Σ_j left[i, j] * table[rows[j], c], for `height` rows i from `top` and 16 columns c.

    The sum leaves out the first `skipped` of `rows`.
    """

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        first, asked_height, first_column, start = values[4:]
        outputs = _Matrix(context, builder, out, values[0], first)
        factors = _Matrix(context, builder, left, values[1], first)
        end = context.make_array(rows)(context, builder, values[3]).nitems

        def emit_height(count: int) -> None:
            sums = _zero_sums(builder, count, LANES)
            with cgutils.for_range(builder, end, start=start) as loop:
                row = builder.load(address(context, builder, rows, values[3], loop.index))
                record = _Matrix(context, builder, table, values[2], builder.zext(row, end.type))
                features = record.load(0, first_column, LANES)
                for i in range(count):
                    _accumulate(builder, sums[i], repeat(builder, factors.number(i, loop.index)), features)
            for i in range(count):
                outputs.add(i, first_column, builder.load(sums[i]))

        _for_each_height(builder, asked_height, SUM_TILE_HEIGHT, emit_height)

    return types.void(out, left, table, rows, *[types.intp] * 4), emit
