"""Matrix products held in registers, written as LLVM vectors so that one source serves AVX-512, AVX2 and Arm.

With `packed`, each float32 operand holds two bfloat16 values, and a product is the sum of both pairs' products.
"""

import platform
from collections.abc import Callable
from itertools import chain
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

Operands = Callable[[Any], tuple[list[Any], Any]]

# Numba's cache is keyed on these same features.
_FEATURES = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
_ARM = platform.machine().lower() in ("arm64", "aarch64")

# The largest block whose sums fit the vector registers.
ROWS, WIDTH = (8, 32) if "+avx512f" in _FEATURES else (4, 16) if _ARM else (6, 16)
# Whether two bfloat16 values, packed in the place of one float32, are multiplied and summed in one instruction.
PACKED_PRODUCTS = "+avx512bf16" in _FEATURES and binding.llvm_version_info >= (16,)

_LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)


class _Bfloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_PACKED = ir.VectorType(_Bfloat(), 2 * _LANES)


class _Emitter:
    """Writes the instructions of one block. Arrays are passed as contiguous numba arrays and read unchecked."""

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[Any]) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.intp)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, pointer: Any, index: Any, stride: Any = 1) -> Any:
        """The address pointer + index * stride."""
        index, stride = (cgutils.intp_t(value) if isinstance(value, int) else value for value in (index, stride))
        return self.builder.gep(pointer, [self.builder.mul(index, stride)], inbounds=True)

    def index(self, pointer: Any, index: Any) -> Any:
        return self.builder.zext(self.builder.load(self.at(pointer, index)), cgutils.intp_t)

    def vectors(self, pointer: Any) -> list[Any]:
        """The addresses of the vectors that make up WIDTH values."""
        return [self.builder.bitcast(self.at(pointer, lane), _VECTOR.as_pointer()) for lane in range(0, WIDTH, _LANES)]

    def multiply_add(self, a: Any, b: Any, total: Any, packed: bool) -> Any:
        name, values = "llvm.fmuladd.v16f32", [a, b, total]
        if packed and PACKED_PRODUCTS:
            name = "llvm.x86.avx512bf16.dpbf16ps.512"
            values = [total, self.builder.bitcast(a, _PACKED), self.builder.bitcast(b, _PACKED)]
        kind = ir.FunctionType(_VECTOR, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), values)

    def accumulate(self, steps: Any, operands: Operands, outputs: list[Any], packed: Any) -> None:
        """outputs[r][:WIDTH] += the sum over steps of scalars[r] * row; `operands(step)` gives their addresses."""
        with self.builder.if_else(cgutils.is_true(self.builder, packed)) as branches:
            for branch, is_packed in zip(branches, (True, False), strict=True):
                with branch:
                    self._accumulate(steps, operands, outputs, is_packed)

    def _accumulate(self, steps: Any, operands: Operands, outputs: list[Any], packed: bool) -> None:
        builder, first = self.builder, ir.VectorType(ir.IntType(32), _LANES)(None)
        places = [self.vectors(output) for output in outputs]
        sums = [[cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in row] for row in places]
        with cgutils.for_range(builder, steps) as loop:
            scalars, row = operands(loop.index)
            vectors = [builder.load(place, align=4) for place in self.vectors(row)]
            for totals, scalar in zip(sums, scalars, strict=True):
                lane = builder.insert_element(_VECTOR(None), builder.load(scalar), ir.IntType(32)(0))
                spread = builder.shuffle_vector(lane, lane, first)
                for total, vector in zip(totals, vectors, strict=True):
                    builder.store(self.multiply_add(spread, vector, builder.load(total), packed), total)
        for total, place in zip(chain(*sums), chain(*places), strict=True):
            builder.store(builder.fadd(builder.load(place, align=4), builder.load(total)), place, align=4)


@intrinsic
def add_products(
    _: Any, sums: Any, x: Any, depth: Any, matrix: Any, sources: Any, targets: Any, first: Any, packed: Any
) -> Any:
    """For the ROWS pairs p from `first`: sums[targets[p], :WIDTH] += x[sources[p], :depth] @ matrix[:depth, :WIDTH]."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        sums, x, depth, matrix, sources, targets, first, packed = emit.arguments
        rows = [emit.at(x, emit.index(emit.at(sources, first), row), depth) for row in range(ROWS)]
        outputs = [emit.at(sums, emit.index(emit.at(targets, first), row), WIDTH) for row in range(ROWS)]
        emit.accumulate(
            depth, lambda step: ([emit.at(row, step) for row in rows], emit.at(matrix, step, WIDTH)), outputs, packed
        )

    return types.void(sums, x, depth, matrix, sources, targets, first, packed), generate


@intrinsic
def add_outer_products(
    _: Any, block: Any, x: Any, depth: Any, y: Any, sources: Any, targets: Any, count: Any, packed: Any
) -> Any:
    """block[:ROWS, :WIDTH] += the sum over `count` pairs p of outer(x[sources[p] * depth :][:ROWS], y[targets[p]])."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        block, x, depth, y, sources, targets, count, packed = emit.arguments

        def operands(pair: Any) -> tuple[list[Any], Any]:
            source = emit.at(x, emit.index(sources, pair), depth)
            return [emit.at(source, row) for row in range(ROWS)], emit.at(y, emit.index(targets, pair), WIDTH)

        emit.accumulate(count, operands, [emit.at(block, row, WIDTH) for row in range(ROWS)], packed)

    return types.void(block, x, depth, y, sources, targets, count, packed), generate
