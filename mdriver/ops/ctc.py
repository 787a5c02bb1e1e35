"""The loss of connectionist temporal classification for each sample, and its gradient, in one call."""

from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import ANY_INTEGER, FlagTable, Values, integer, parameter, size_flag
from mdriver.core.log_form import LogForm, left_out
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import BY_BATCHSIZE
from mdriver.core.tensor import FP32, INT32, Tensor
from mdriver.ops.dropout import DUMP
from mdriver.ops.lib import layer
from mdriver.ops.lib.lengths import MOST_LENGTHS, filled, length_list, listed


@dataclass(frozen=True)
class Ctc(layer.Layer):
    op = "ctc"
    classes: int  # with the blank
    blank: int
    input_lengths: tuple[int, ...]
    label_lengths: tuple[int, ...]
    applies_softmax: bool

    def words(self) -> list[str]:
        lengths = f"-k {listed(self.input_lengths)} -l {listed(self.label_lengths)}"
        return [f"-n {self.samples} -c {self.classes - 1} {lengths} -b {self.blank} -m {self.applies_softmax:d}"]

    @property
    def samples(self) -> int:
        return len(self.input_lengths)

    @property
    def steps(self) -> int:
        return max(self.input_lengths)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The samples' labels follow each other. A buffer cannot be empty, so where there are none it has one."""
        x, each = (self.steps, self.samples, self.classes), (self.samples,)
        labels = self.reads("labels", (sum(self.label_lengths) or 1,), INT32)
        lengths = (self.reads(name, each, INT32) for name in ("label_lengths", "input_lengths"))
        return self.reads("x", x), labels, *lengths, self.writes("loss", each), self.writes("dx", x)

    @property
    def flops(self) -> int:
        lengths = zip(self.input_lengths, self.label_lengths, strict=True)
        return sum(steps * (4 * self.classes + 20 * (2 * labels + 1)) for steps, labels in lengths)

    @property
    def terms(self) -> int:
        return self.classes


_STEPS = size_flag("input_len", "k", "20", length_list(1), "the steps of each sample, joined by commas")
_LABELS = size_flag("label_len", "l", "5", length_list(0), "the labels of each sample, joined by commas", least=0)
FLAGS = FlagTable(
    parameter("forw", "F", "1", ANY_INTEGER, "0 or odd computes the loss and its gradient"),
    parameter("apply_softmax_layer", "m", "1", ANY_INTEGER, "1 takes x as scores, others as log-probabilities"),
    parameter("blank_label_id", "b", "0", ANY_INTEGER, "the class of the blank, clamped to 0..num_class"),
    _STEPS,
    _LABELS,
    size_flag("num_class", "c", "9", integer(1, 2**24 - 1), "the classes without the blank; x has one more"),
    size_flag("batchsize", "n", "4", integer(1, MOST_LENGTHS), "N, the samples"),
    parameter("verify_path", "v", "1", ANY_INTEGER, "makes no difference; there is one reference"),
    parameter("parallel", "p", "0", ANY_INTEGER, "makes no difference; --threads sets the reference's threads"),
    parameter("ctcalgo", "a", "0", ANY_INTEGER, "no effect", ignored=True),
    DUMP,
    *layer.running_flags(iterations=1),
)


def parse(base_arg: str, values: Values) -> Parsed:
    if values["forw"] and values["forw"] % 2 == 0:
        raise UsageError(f"-F {values['forw']} selects nothing: -F 1 gives both the loss and its gradient")
    symbols, asked = values["num_class"], values["blank_label_id"]
    input_lengths, label_lengths = (filled(values[flag.long], values["batchsize"]) for flag in (_STEPS, _LABELS))
    for sample, (steps, labels) in enumerate(zip(input_lengths, label_lengths, strict=True)):
        if steps < (needed := labels if symbols > 1 else 2 * labels - 1):
            why = ", as with -c 1 all are equal and need blanks between them" * (needed > labels)
            raise UsageError(
                f"the labels of sample {sample} cannot fit: {_LABELS} gives it {labels}, "
                f"which take {needed} steps{why}, and {_STEPS} gives it {steps}"
            )
    blank = min(max(asked, 0), symbols)
    problem = Ctc(FP32, "fwd", symbols + 1, blank, input_lengths, label_lengths, values["apply_softmax_layer"] == 1)
    clamped = f"Note: -b {asked} is no class, so the blank is {blank}, as in the original."
    return Parsed((problem,), (clamped,) * (blank != asked))


_LOG_FORM = LogForm("-a -b -c -m -n -l -k", repairs=[left_out("the labels and the type", "random labels and fp32")])
OP = Op(Ctc.op, [Ctc.op], FLAGS, parse, [FORWARD], _LOG_FORM, sweep_form=BY_BATCHSIZE)
