"""Vectors of 16 numbers as plain values in compiled code.

They are LLVM's own vector types, which it maps to whatever the processor has: two AVX2 registers, four NEON
ones. Operators work lane by lane, and a scalar operand is repeated in every lane. Floats are 32-bit; words
are 32-bit integers that wrap around.
"""

import hashlib
import itertools
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import NDArray

LANES = 16

Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.uint32]
"""Unsigned, which spares compiled code the test for a negative index."""
Vector: TypeAlias = Any
"""Exists only in compiled code."""

Function = TypeVar("Function", bound=Callable[..., Any])
Operation: TypeAlias = Callable[..., Any]

# Kernels allocate nothing, so reference counting is turned off: threads would contend for the counts.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and lets other threads run."""
    # Numba's cache notices changes to the function's own file only. Its entries are keyed by the
    # function's name, so a hash of the whole engine goes into that name.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{hashlib.sha256(sources).hexdigest()[:12]}"
    return cast(Function, numba.njit(function, cache=True, nogil=True, **_OPTIONS))


def compiled(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined(function: Function) -> Function:
    """As `compiled`, for a short function whose vectors must stay in its caller's registers."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def primitive(define: Operation) -> Operation:
    """A function given by its type and the LLVM code that it emits."""
    return cast(Operation, intrinsic(define))


def whole_vectors(count: int) -> int:
    """`count` rounded up to a multiple of the lanes."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> Singles:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    buffer = np.zeros(size + LANES, dtype=np.float32)
    start = -(buffer.ctypes.data // buffer.itemsize) % LANES
    return buffer[start : start + size].reshape(shape)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"vector({dtype})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


register_model(_VectorType)(_VectorModel)
_FLOATS, _WORDS = _VectorType(types.float32), _VectorType(types.uint32)
_FLOAT_VECTOR, _WORD_VECTOR = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


def shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    """Emit the choice of lanes `picks`, counted through `left` and then `right`."""
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(picks))(picks))


def repeat(builder: Any, scalar: Any) -> Any:
    """Emit a vector with `scalar` in every lane."""
    vector = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, ir.IntType(32)(0))
    return shuffle(builder, vector, vector, [0] * LANES)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f32")
    return builder.call(function, vectors)


def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """Emit left * right + addend, fused where the processor can."""
    return _call(builder, "fmuladd", left, right, addend)


def address(context: Any, builder: Any, array_type: Any, array: Any, *indices: Any) -> Any:
    """Emit the address of an element. Nothing is checked."""
    fields = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, fields, indices)


def _register(function: Operation, arity: int, emit: Operation, result: _VectorType | None = None) -> None:
    """Let compiled code call `function` on vectors of one kind and scalars. `emit` gets vectors only."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, operands: tuple[Any, ...], _keywords: Any) -> Any:
            kinds = {operand for operand in operands if not isinstance(operand, types.Number)}
            if len(operands) == arity and kinds in ({_FLOATS}, {_WORDS}):
                return (result or kinds.pop())(*operands)
            return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = next(operand for operand in signature.args if isinstance(operand, _VectorType))
        vectors = [
            value if operand == kind else repeat(builder, context.cast(builder, value, operand, kind.dtype))
            for value, operand in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    infer_global(function, types.Function(Typing))
    for operands in itertools.product((_VectorType, types.Number), repeat=arity):
        if _VectorType in operands:
            lower_builtin(function, *operands)(lower)


def _lanewise(arity: int, emit: Operation, result: _VectorType | None = None) -> Operation:
    def function(*_vectors: Vector) -> Vector:
        raise TypeError("vectors exist only in compiled code")

    _register(function, arity, emit, result)
    return function


def _register_operator(name: str, on_floats: str | None, on_words: str | None) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        if left.type == _FLOAT_VECTOR:
            return getattr(builder, str(on_floats))(left, right, flags=("contract",))
        return getattr(builder, str(on_words))(left, right)

    for function in (getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")):
        _register(function, 2, emit)


_register_operator("add", "fadd", "add")
_register_operator("sub", "fsub", "sub")
_register_operator("mul", "fmul", "mul")
_register_operator("truediv", "fdiv", None)
_register_operator("and", None, "and_")
_register_operator("or", None, "or_")
_register_operator("xor", None, "xor")
_register_operator("lshift", None, "shl")
_register_operator("rshift", None, "lshr")


def _where(relation: str) -> Operation:
    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(relation, left, right), then, otherwise)

    return _lanewise(4, emit)


where_less, where_equal = _where("<"), _where("==")
sqrt = _lanewise(1, lambda builder, floats: _call(builder, "sqrt", floats))
float_bits = _lanewise(1, lambda builder, floats: builder.bitcast(floats, _WORD_VECTOR), _WORDS)
floats_from_bits = _lanewise(1, lambda builder, words: builder.bitcast(words, _FLOAT_VECTOR), _FLOATS)
signed_values = _lanewise(1, lambda builder, words: builder.sitofp(words, _FLOAT_VECTOR), _FLOATS)


def polynomial(function: Callable[[Any], Any], low: float, high: float, degree: int) -> Operation:
    """A lanewise polynomial close to `function` on [low, high]: it agrees at the Chebyshev points."""
    fitted = np.polynomial.Chebyshev.interpolate(function, degree, [low, high])
    coefficients = fitted.convert(kind=np.polynomial.Polynomial).coef.tolist()

    def emit(builder: Any, x: Any) -> Any:
        # Estrin's scheme: its steps depend on each other less than Horner's, so more run in parallel.
        terms = [_FLOAT_VECTOR([coefficient] * LANES) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            terms = [multiply_add(builder, odd, x, even) for even, odd in pairs] + terms[
                len(terms) // 2 * 2 :
            ]
            x = builder.fmul(x, x)
        return terms[0]

    return _lanewise(1, emit)


@primitive
def filled(_typing: Any, number: Any) -> Any:
    """filled(number): a vector of floats, all equal."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return repeat(builder, context.cast(builder, values[0], number, types.float32))

    return _FLOATS(number), emit


def _vector_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    indices = cgutils.unpack_tuple(builder, values[1]) if array_type.ndim > 1 else [values[1]]
    index_types = index_type if array_type.ndim > 1 else [index_type]
    offsets = [context.cast(builder, *pair, types.intp) for pair in zip(indices, index_types, strict=True)]
    element = address(context, builder, array_type, values[0], *offsets)
    return builder.bitcast(element, context.get_value_type(_VectorType(array_type.dtype)).as_pointer())


@primitive
def load(_typing: Any, array: Any, index: Any) -> Any:
    """load(array, index): the 16 elements from `index` on. The index of a matrix is a pair."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_address(context, builder, signature, values), align=4)

    return _VectorType(array.dtype)(array, index), emit


@primitive
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """store(array, index, vector): the reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_address(context, builder, signature, values), align=4)

    return types.void(array, index, vector), emit


@primitive
def lane_sum(_typing: Any, vector: Any) -> Any:
    """lane_sum(floats): the sum of the 16 lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        sums = values[0]
        while sums.type.count > 1:
            lanes = range(sums.type.count)
            sums = builder.fadd(*(shuffle(builder, sums, sums, list(lanes[side::2])) for side in (0, 1)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(vector), emit
