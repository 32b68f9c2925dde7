"""Matrix products held in registers, written as LLVM vectors so that one source serves AVX-512, AVX2 and Arm."""

import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic


def _block_shape() -> tuple[int, int]:
    """The largest block whose sums fit the vector registers. Numba's cache is keyed on the same features."""
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    if "+avx512f" in features.split(","):
        return 8, 32
    return (4, 16) if platform.machine().lower() in ("arm64", "aarch64") else (6, 16)


ROWS, WIDTH = _block_shape()
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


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

    def vector(self, pointer: Any) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, _VECTOR.as_pointer()), align=4)

    def accumulate(self, steps: Any, operands: Callable[[Any], tuple[list[Any], Any]], outputs: list[Any]) -> None:
        """outputs[r][:WIDTH] += sum over steps of scalars[r] * vector; `operands(step)` gives their addresses."""
        builder = self.builder
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{WIDTH}f32"
        )
        sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in outputs]
        with cgutils.for_range(builder, steps) as loop:
            scalars, vector = operands(loop.index)
            vector = self.vector(vector)
            for total, scalar in zip(sums, scalars, strict=True):
                lane = builder.insert_element(_VECTOR(None), builder.load(scalar), ir.IntType(32)(0))
                spread = builder.shuffle_vector(lane, lane, ir.VectorType(ir.IntType(32), WIDTH)(None))
                builder.store(builder.call(fused, [spread, vector, builder.load(total)]), total)
        for total, output in zip(sums, outputs, strict=True):
            value = builder.fadd(self.vector(output), builder.load(total))
            builder.store(value, builder.bitcast(output, _VECTOR.as_pointer()), align=4)


@intrinsic
def add_products(_: Any, sums: Any, x: Any, depth: Any, matrix: Any, sources: Any, targets: Any, first: Any) -> Any:
    """For the ROWS pairs p from `first`: sums[targets[p], :WIDTH] += x[sources[p], :depth] @ matrix[:depth, :WIDTH]."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        sums, x, depth, matrix, sources, targets, first = emit.arguments
        rows = [emit.at(x, emit.index(emit.at(sources, first), row), depth) for row in range(ROWS)]
        outputs = [emit.at(sums, emit.index(emit.at(targets, first), row), WIDTH) for row in range(ROWS)]
        emit.accumulate(
            depth, lambda step: ([emit.at(row, step) for row in rows], emit.at(matrix, step, WIDTH)), outputs
        )

    return types.void(sums, x, depth, matrix, sources, targets, first), generate


@intrinsic
def add_outer_products(_: Any, block: Any, x: Any, depth: Any, y: Any, sources: Any, targets: Any, count: Any) -> Any:
    """block[:ROWS, :WIDTH] += the sum over `count` pairs p of outer(x[sources[p] * depth :][:ROWS], y[targets[p]])."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        block, x, depth, y, sources, targets, count = emit.arguments

        def operands(pair: Any) -> tuple[list[Any], Any]:
            source = emit.at(x, emit.index(sources, pair), depth)
            return [emit.at(source, row) for row in range(ROWS)], emit.at(y, emit.index(targets, pair), WIDTH)

        emit.accumulate(count, operands, [emit.at(block, row, WIDTH) for row in range(ROWS)])

    return types.void(block, x, depth, y, sources, targets, count), generate
