"""A problem as the product of work_tile.h, whose result is row-major. A column-major c is the product transposed."""

from ctypes import Structure, c_float, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

from mdriver.core.tensor import DType, Tensor
from mdriver.kernels.lib.workspace import Address
from mdriver.ops.gemm import Gemm
from mdriver.runtime.launch import Argument

_NARROW_COUNT = 2**31  # from here on offsets have 64 bits, which leaves 32 room to step past the end


class _Operand(Structure):
    _fields_ = (("elements", c_void_p), ("pitch", c_uint64), ("batch_stride", c_uint64))


class _Result(Structure):
    _fields_ = (
        ("tensor", c_void_p),
        ("partials", c_void_p),
        ("count", c_uint64),
        ("alpha", c_float),
        ("beta", c_float),
    )


@dataclass(frozen=True)
class Operand:
    """Each matrix is stored as `height` rows of `length` elements, `pitch` apart."""

    name: str
    k_major: bool
    height: int
    length: int
    pitch: int

    @classmethod
    def of(cls, tensor: Tensor, term_axis: int) -> "Operand":
        """A vector is one row, whether or not it is said to be transposed."""
        terms, lines = tensor.shape[term_axis], tensor.shape[3 - term_axis]
        if lines == 1 or (terms > 1 and tensor.memory_order[-1] == term_axis):
            return cls(tensor.name, k_major=True, height=lines, length=terms, pitch=terms)
        return cls(tensor.name, k_major=False, height=terms, length=lines, pitch=lines)

    @property
    def is_padded(self) -> bool:
        return self.pitch != self.length

    @property
    def batch_stride(self) -> int:
        return self.height * self.pitch

    def argument(self, address: Address) -> Argument:
        return lambda buffers: _Operand(address(buffers), self.pitch, self.batch_stride)


@dataclass(frozen=True)
class Product:
    dtype: DType
    batches: int
    rows: int
    columns: int
    depth: int
    a: Operand
    b: Operand

    @classmethod
    def of(cls, problem: Gemm) -> "Product":
        sides = [(problem.m, Operand.of(problem.a, term_axis=2)), (problem.n, Operand.of(problem.b, term_axis=1))]
        transposed = problem.n == 1 or (problem.column_major and problem.m > 1)  # so a vector is one row here too
        (rows, a), (columns, b) = reversed(sides) if transposed else sides
        return cls(problem.dtype, problem.batches, rows, columns, depth=problem.k, a=a, b=b)

    @property
    def count(self) -> int:
        """The result's elements."""
        return self.batches * self.rows * self.columns

    @property
    def bytes_moved(self) -> int:
        return self.dtype.size * (self.count + self.batches * (self.a.batch_stride + self.b.batch_stride))

    def result_constants(self, problem: Gemm, splits: int = 1) -> dict[str, Any]:
        """The constants of result.h."""
        counts = self.count, self.batches * self.a.batch_stride, self.batches * self.b.batch_stride
        ending = "SPLIT_K" if splits > 1 else "BLENDED" if problem.beta else "SCALED"
        return {"RESULT_T": self.dtype.name, "WIDE": max(counts) >= _NARROW_COUNT, "OUTPUT_MODE": ending}

    def constants(self, problem: Gemm, splits: int = 1) -> dict[str, Any]:
        orders = {"A_K_MAJOR": self.a.k_major, "B_K_MAJOR": self.b.k_major}
        return {**self.result_constants(problem, splits), "TYPE": self.dtype.name, **orders}

    def result(self, problem: Gemm, partials: Address = lambda buffers: 0) -> Argument:
        return lambda buffers: _Result(buffers["c"], partials(buffers), self.count, problem.alpha, problem.beta)
