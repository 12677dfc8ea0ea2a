"""Small matrix products.

BLAS first copies both matrices into a friendlier order, which pays only when they are large.
This kernel reads them where they lie, and keeps a tile of the result in vector registers.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...support.compiling import compiled

_FEATURES = binding.get_host_cpu_features()
HAS_REGISTERS = bool(_FEATURES.get("avx2") and _FEATURES.get("fma"))
# A tile fills 16 of AVX-512's 32 registers, or 12 of AVX2's 16.
ROWS, COLUMNS = (8, 32) if _FEATURES.get("avx512f") else (6, 16)
LARGE = 512  # past this, in any direction, BLAS is the faster
STRIP = 8  # rows that are transposed together


@intrinsic
def _tile(typing: Any, a: Any, b: Any, out: Any, row: Any, column: Any) -> Any:
    """One tile of `a @ b`. Written in LLVM's language, since numba has no vector type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kinds, (row, column) = signature.args, args[3:]
        arrays = [context.make_array(kinds[n])(context, builder, args[n]) for n in range(3)]
        strip, index = ir.VectorType(ir.FloatType(), COLUMNS), row.type
        rows = [builder.add(row, index(n)) for n in range(ROWS)]

        def at(n: int, *place: Any) -> Any:
            pointer = cgutils.get_item_pointer(context, builder, kinds[n], arrays[n], place)
            return builder.bitcast(pointer, strip.as_pointer()) if n else pointer

        sums = [cgutils.alloca_once_value(builder, strip(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as k:
            b_row = builder.load(at(1, k.index, column), align=4)
            for i, total in zip(rows, sums, strict=True):
                one = builder.insert_element(strip(None), builder.load(at(0, i, k.index)), index(0))
                spread = builder.shuffle_vector(
                    one, one, ir.VectorType(ir.IntType(32), COLUMNS)(None)
                )
                term = builder.fmul(spread, b_row, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), at(2, i, column), align=4)

    return types.void(a, b, out, types.intp, types.intp), generate


@compiled()
def _tiled(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for column in range(0, out.shape[1], COLUMNS):
        for row in range(0, len(out), ROWS):
            top = min(row, len(out) - ROWS)  # the last tile may overlap
            _tile(a, b, out, top, column)  # type: ignore[call-arg]


@compiled()
def _transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, len(matrix), STRIP):
        for j in range(np.uint64(len(out))):
            for i in range(STRIP):
                out[j, np.uint64(first + i)] = matrix[np.uint64(first + i), j]


def _tiles_fit(out: np.ndarray, depth: int) -> bool:
    rows, columns = out.shape
    small = max(rows, columns, depth) <= LARGE
    return HAS_REGISTERS and small and rows >= 3 * ROWS and columns % COLUMNS == 0


def dot(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`out = a @ b`, in float32. `b` and `out` are contiguous."""
    if _tiles_fit(out, len(b)):
        _tiled(a, b, out)
        return out
    return np.dot(a, b, out)


def dot_transposed(
    a: np.ndarray, b: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> np.ndarray:
    """`out = a @ b.T`, where `scratch` has the shape of `b.T`."""
    if _tiles_fit(out, len(scratch)):
        _transpose(b, scratch)
        return dot(a, scratch, out)
    return np.dot(a, b.T, out)
