"""c = alpha * a b + beta * c, for each matrix of a batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mdriver.core.driver_form import LAST_CALL, DriverForm
from mdriver.core.flags import (
    ANY_INTEGER,
    POSITIVE,
    Flag,
    FlagTable,
    Purpose,
    Values,
    parameter,
    real,
    real_text,
    size_flag,
)
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, whole_flag
from mdriver.core.tensor import Role, Tensor
from mdriver.ops.lib import layer

BASE_ARGS = layer.base_args("gemm")

FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    size_flag("batch_count", "b", "1", POSITIVE, "independent products"),
    size_flag("a_h", "m", "256", POSITIVE, "m: rows of op(A) and of C"),
    size_flag("b_w", "n", "256", POSITIVE, "n: columns of op(B) and of C"),
    size_flag("a_w", "k", "256", POSITIVE, "k: terms in each sum"),
    parameter("isColMajor", "C", "0", ANY_INTEGER, "1 stores all three matrices column by column"),
    parameter("transA", "u", "0", ANY_INTEGER, "1: A is stored as k x m"),
    parameter("transB", "v", "0", ANY_INTEGER, "1: B is stored as n x k"),
    parameter("alpha", "A", "1", real, "factor on the product"),
    parameter("beta", "B", "0", real, "factor on the old C"),
    Flag(
        "parallel", "p", "0", ANY_INTEGER, "makes no difference; --threads sets the reference's threads", Purpose.EFFORT
    ),
    *layer.running_flags(),
)


@dataclass(frozen=True)
class Gemm(layer.Layer):
    op = "gemm"
    batches: int
    m: int
    n: int
    k: int
    column_major: bool = False
    trans_a: bool = False
    trans_b: bool = False
    alpha: float = 1.0
    beta: float = 0.0

    def words(self) -> Iterator[str]:
        yield f"-b {self.batches} -m {self.m} -n {self.n} -k {self.k}"
        yield f"-C {self.column_major:d} -u {self.trans_a:d} -v {self.trans_b:d}"
        if self.blends:
            yield f"-A {real_text(self.alpha)} -B {real_text(self.beta)}"

    @property
    def blends(self) -> bool:
        return (self.alpha, self.beta) != (1, 0)

    @cached_property
    def a(self) -> Tensor:
        """op(A): a transposition changes only the order in memory."""
        return self._matrices("a", Role.INPUT, self.m, self.k, self.trans_a)

    @cached_property
    def b(self) -> Tensor:
        return self._matrices("b", Role.INPUT, self.k, self.n, self.trans_b)

    @property
    def c(self) -> Tensor:
        return self.tensors[-1]

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.a, self.b, *layer.blended(self._matrices("c", Role.OUTPUT, self.m, self.n), self.beta != 0)

    def _matrices(self, name: str, role: Role, rows: int, columns: int, transposed: bool = False) -> Tensor:
        order = (0, 1, 2) if transposed == self.column_major else (0, 2, 1)
        return Tensor(name, role, self.dtype, (self.batches, rows, columns), order=order)

    @property
    def flops(self) -> int:
        return 2 * self.batches * self.m * self.n * self.k

    @property
    def terms(self) -> int:
        return self.k

    @property
    def matrix_type(self) -> str | None:
        """None for fp32, which is never rounded to TF32."""
        return self.dtype.name if self.dtype.size == 2 else None


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,) = layer.passes("gemm", values, has_backward=False)
    problem = Gemm(
        BASE_ARGS[base_arg],
        pass_name,
        batches=values["batch_count"],
        m=values["a_h"],
        n=values["b_w"],
        k=values["a_w"],
        column_major=bool(values["isColMajor"]),
        trans_a=bool(values["transA"]),
        trans_b=bool(values["transB"]),
        alpha=values["alpha"],
        beta=values["beta"],
    )
    return Parsed((problem,))


_DRIVER_FORM = DriverForm(time_note=LAST_CALL, verifies_one_call=lambda problem: problem.beta != 0)
_SWEEP_FORM = SweepForm(whole_flag("batch_count"))
OP = Op(Gemm.op, BASE_ARGS, FLAGS, parse, [FORWARD], driver_form=_DRIVER_FORM, sweep_form=_SWEEP_FORM)
