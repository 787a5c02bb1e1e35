"""A recurrent network whose sequences are given by the number of samples at each step."""

from bisect import bisect_right
from collections.abc import Iterator

from mdriver.core.flags import SWITCH, Values, parameter, size_flag
from mdriver.core.log_form import LogForm, left_out, rounded
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import BY_BATCHSIZE
from mdriver.ops.lib import layer, recurrent
from mdriver.ops.lib.lengths import filled, length_list, listed, refuse_rising
from mdriver.ops.lib.network import Layout, Network


class Rnn(Network):
    op = "rnn"

    def sequence_words(self) -> str:
        return f"-n {listed(self.batch_sizes)} -k {self.steps} -q {self.layout is not Layout.PACKED:d}"


_BATCH = size_flag("batchsize", "n", "4", length_list(1), "the samples at each step, joined by commas and never rising")
FLAGS = recurrent.flag_table(
    "in_h",
    _BATCH,
    recurrent.STEPS,
    parameter("use_padding", "q", "0", SWITCH, "0 packs x and y; 1 gives every step as many rows as the first"),
)


def parse(base_arg: str, values: Values) -> Parsed:
    sizes = filled(values[_BATCH.long], values[recurrent.STEPS.long])
    refuse_rising(_BATCH, values[_BATCH.long], "samples can only end, not begin")
    ascending, layout = sizes[::-1], Layout.TIME_MAJOR if values["use_padding"] else Layout.PACKED
    lengths = tuple(len(sizes) - bisect_right(ascending, sample) for sample in range(sizes[0]))
    problems = recurrent.networks(Rnn, base_arg, values, recurrent.passes(values), values["in_h"], layout, lengths)
    return Parsed(problems, (*_notes(values), *recurrent.idle_dropout_notes(values)))


def _notes(values: Values) -> Iterator[str]:
    given, steps = values[_BATCH.long], values[recurrent.STEPS.long]
    if 1 < len(given) < steps:
        yield (
            f"length of data sequence == {len(given)} is short than time sequence == {steps}, "
            f"padding the rest of data sequence with {given[-1]}"
        )
    if len(given) > steps:
        yield "Length of data sequence is longer than required unrolled time sequence provided."
        yield "The data sequence will be truncated to match unrolled time sequence."
    if values["fwdtype"] and values["forw"] != 1:
        yield "Warning: Inference type is only valid for Forward RNN! "


_LOG_FORM = LogForm(
    "-n -W -H -l -b -m -p -r -k",
    recurrent.dropout_flags,
    repairs=[left_out("the algorithm", "the default one"), rounded("-P")],
)
OP = Op(
    Rnn.op,
    layer.base_args(Rnn.op),
    FLAGS,
    parse,
    recurrent.PASSES,
    _LOG_FORM,
    driver_form=recurrent.DRIVER_FORM,
    dependent_flags=lambda values: recurrent.skipped_input_width(values, "in_h"),
    sweep_form=BY_BATCHSIZE,
)
