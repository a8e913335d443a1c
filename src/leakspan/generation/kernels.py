"""The compiled loops over rows."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 8
_Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compiled(function: _Function) -> _Function:
    settings = {"nogil": True, "fastmath": True, "error_model": "numpy"}
    try:
        return cast(_Function, numba.njit(cache=True, **settings)(function))
    except RuntimeError:
        # No folder can hold the cache, so each process compiles for itself.
        return cast(_Function, numba.njit(**settings)(function))


def _on_lanes(operation: str) -> Any:
    """f(target, i, source, j): apply an operation to `LANES` floats of two flat arrays, in one instruction.

    Numba would not vectorise loops this short.
    """

    def typed(_: Any, target: Any, i: Any, source: Any, j: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
            def lanes(at: int) -> Any:
                start = context.make_array(signature.args[at])(context, builder, given[at]).data
                vector = ir.VectorType(ir.FloatType(), LANES)
                return builder.bitcast(builder.gep(start, [given[at + 1]]), vector.as_pointer())

            operands = (builder.load(lanes(at), align=4) for at in (0, 2))
            builder.store(getattr(builder, operation)(*operands), lanes(0), align=4)

        return numba.void(target, numba.int64, source, numba.int64), code

    return intrinsic(typed)


_add, _multiply = _on_lanes("fadd"), _on_lanes("fmul")


@_compiled
def count_tables(groups: _Array, sizes: _Array, members: _Array, starts: _Array) -> _Array:
    """The three-way table of each row of `members`, laid end to end. None may have over 2**16 cells."""
    counts, cells = np.zeros(starts[-1], np.int64), np.empty(groups.shape[1], np.uint16)
    for at in range(len(members)):
        first, second, third = groups[members[at, 0]], groups[members[at, 1]], groups[members[at, 2]]
        inner = np.uint16(sizes[members[at, 2]])
        outer = np.uint16(sizes[members[at, 1]] * inner)
        for row in range(len(cells)):
            cells[row] = first[row] * outer + second[row] * inner + third[row]
        table = counts[starts[at] : starts[at + 1]]
        for row in range(len(cells)):
            table[cells[row]] += 1
    return counts


@_compiled
def spread_out(
    lines: _Array, sizes: _Array, odds: _Array, shares: _Array, totals: _Array, sums: _Array
) -> None:
    """Share each context's rows among the bins, in proportion to the product of its `lines` of `odds`.

    `shares` gets the result, `totals` its sum for each line, and `sums` each context's normaliser.
    """
    width = odds.shape[1]
    for context in range(len(lines)):
        for block in range(0, width, LANES):
            for term in range(lines.shape[1]):
                _multiply(shares, context * width + block, odds, lines[context, term] * width + block)
    scale = np.empty(LANES, np.float32)
    for context in range(len(lines)):
        total = np.float32(1e-30)
        for block in range(0, width, LANES):
            for lane in range(LANES):
                total += shares[context, np.uint64(block + lane)]
        sums[context] = total
        for lane in range(LANES):
            scale[lane] = sizes[context] / total
        for block in range(0, width, LANES):
            _multiply(shares, context * width + block, scale, 0)
            for term in range(lines.shape[1]):
                _add(totals, lines[context, term] * width + block, shares, context * width + block)


@_compiled
def draw_bins(shares: _Array, sizes: _Array, order: _Array, offsets: _Array, last: int, bins: _Array) -> None:
    """Give each context's rows, which follow each other in `order`, their bins by systematic sampling."""
    at = 0
    for context in range(len(sizes)):
        chosen, reached = 0, shares[context, 0]
        for rank in range(int(sizes[context])):
            while reached < rank + offsets[context] and chosen < last:
                chosen += 1
                reached += shares[context, chosen]
            bins[order[at]] = chosen
            at += 1


@_compiled
def add_pairs(table: _Array, row: _Array, amounts: _Array, sign: float) -> None:
    for a in range(len(row)):
        for b in range(a + 1):
            table[row[a], row[b]] += sign * amounts[row[a], row[b]]


@_compiled
def add_all_pairs(table: _Array, rows: _Array, amounts: _Array) -> None:
    for row in range(len(rows)):
        add_pairs(table, rows[row], amounts, 1.0)


@_compiled
def pick_versions(versions: _Array, costs: _Array, weights: _Array, picks: _Array) -> None:
    """For each row in turn, keep the version whose pairs of bins cost least, and update the `costs`."""
    for row in range(len(picks)):
        add_pairs(costs, versions[picks[row], row], weights, -1.0)
        least = np.float32(1e30)
        for version in range(len(versions)):
            bins, cost = versions[version, row], np.float32(0)
            for a in range(len(bins)):
                line = costs[bins[a]]
                for b in range(a + 1):
                    cost += line[bins[b]]
            if cost < least:
                least, picks[row] = cost, version
        add_pairs(costs, versions[picks[row], row], weights, 1.0)
