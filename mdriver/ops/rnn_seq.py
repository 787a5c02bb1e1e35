"""A recurrent network whose sequences are given by the length of each sample."""

from dataclasses import replace

from mdriver.base.errors import UsageError
from mdriver.core.flags import Values, integer, optional, parameter, size_flag
from mdriver.core.log_form import LogForm, rounded
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, whole_flag
from mdriver.ops.lib import layer, recurrent
from mdriver.ops.lib.lengths import MOST_LENGTHS, filled, length_list, listed, refuse_rising
from mdriver.ops.lib.network import Layout, Network
from mdriver.ops.lib.shapes import told


class RnnSeq(Network):
    op = "rnn_seq"

    def sequence_words(self) -> str:
        return f"-n {self.samples} -k {self.steps} -K {listed(self.lengths)} -I {self.layout:d}"


_SAMPLES = size_flag("batch_size", "n", "4", integer(1, MOST_LENGTHS), "N, the samples")
_STEPS = replace(recurrent.STEPS, default="10", help="T, the most steps of a sample, and the padded length")
_LENGTHS = size_flag("seq_len_array", "K", "", optional(length_list(1)), "the steps of each sample, joined by commas")
FLAGS = recurrent.flag_table(
    "in_vec",
    _SAMPLES,
    _STEPS,
    _LENGTHS,
    parameter("io_layout", "I", "1", integer(1, 3), "x and y are 1 packed, 2 [T, N, width], 3 [N, T, width]"),
)


def parse(base_arg: str, values: Values) -> Parsed:
    samples, steps, layout = values[_SAMPLES.long], values[_STEPS.long], Layout(values["io_layout"])
    given, notes = values[_LENGTHS.long] or (steps,), list(recurrent.idle_dropout_notes(values))
    if len(given) > samples:
        raise UsageError(f"{told(_SAMPLES, values)}, but {_LENGTHS} has {len(given)} lengths")
    if max(given) > steps:
        raise UsageError(f"{told(_STEPS, values)}, but {_LENGTHS} has a sample of {max(given)} steps")
    if layout is Layout.PACKED:
        refuse_rising(_LENGTHS, given, "packed samples must be sorted longest first; -I 2 and -I 3 take any order")
    if values["fwdtype"] and values["forw"] > 1:
        raise UsageError(f"-c 1 is inference, which has no gradients: it takes -F 0 or -F 1, not -F {values['forw']}")
    if 1 < len(given) < samples:
        notes += [
            f"sampl_lens size == {len(given)} is smaller than time batch_size == {samples}, "
            f"padding the rest of data with {given[-1]}"
        ]
    passes = ["fwd"] if values["fwdtype"] else recurrent.passes(values)
    problems = recurrent.networks(RnnSeq, base_arg, values, passes, values["in_vec"], layout, filled(given, samples))
    return Parsed(problems, tuple(notes))


def _dependent_flags(values: Values) -> dict[str, str]:
    lengths = [min(length, values[_STEPS.long]) for length in (values[_LENGTHS.long] or ())[: values[_SAMPLES.long]]]
    return recurrent.skipped_input_width(values, "in_vec") | ({_LENGTHS.long: listed(lengths)} if lengths else {})


_SWEEP_FORM = SweepForm(whole_flag("batch_size"))
OP = Op(
    RnnSeq.op,
    layer.base_args(RnnSeq.op),
    FLAGS,
    parse,
    recurrent.PASSES,
    LogForm("-n -W -H -l -b -m -p -r -k -K -I -F", recurrent.dropout_flags, repairs=[rounded("-P")]),
    shares="rnn",
    driver_form=recurrent.DRIVER_FORM,
    dependent_flags=_dependent_flags,
    sweep_form=_SWEEP_FORM,
)
