"""The flags that rnn and rnn_seq share, and the passes that they select."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.base.errors import UnsupportedError, UsageError
from mdriver.core import flags
from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import (
    ANY_INTEGER,
    POSITIVE,
    SWITCH,
    Flag,
    FlagTable,
    Values,
    integer,
    parameter,
    size_flag,
    word,
)
from mdriver.core.log_form import Logged
from mdriver.core.op import BACKWARD_DATA, BACKWARD_WEIGHTS, FORWARD
from mdriver.ops import dropout
from mdriver.ops.lib import layer
from mdriver.ops.lib.lengths import MOST_LENGTHS
from mdriver.ops.lib.network import GATES, PASS_BITS, Layout, Network

PASSES = FORWARD, replace(BACKWARD_DATA, with_earlier="-F 3"), replace(BACKWARD_WEIGHTS, with_earlier="-F 0")
DRIVER_FORM = DriverForm(timing_flags="-t 1 -w 1", verifies_one_call=lambda problem: True)
STEPS = size_flag("seq_len", "k", "1", integer(1, MOST_LENGTHS), "T, the steps")

_MOST_LAYERS, _MOST_ROWS = 1024, 2**31 - 1
_DROPOUT = (
    parameter("dropout", "P", "0.0", dropout.probability, "the probability of zeroing an element between layers"),
    parameter("seed_low", "L", "0", dropout.half_of_seed, "bits 0 to 31 of the mask's seed; negative counts as 0"),
    parameter("seed_high", "M", "0", dropout.half_of_seed, "bits 32 to 63 of the mask's seed; negative counts as 0"),
)
_WALL = replace(
    flags.WALL, default="1", read=integer(0, 3), help="with -t 1: 0 no times, 1 their means, 2 or 3 each call's too"
)


def flag_table(input_width: str, *own: Flag) -> FlagTable:
    return FlagTable(
        parameter("forw", "F", "0", integer(0, 7), "1 forward, 2 backward data, 4 backward weights, their sum, 0 all"),
        parameter("mode", "m", "tanh", word(*GATES), "relu, tanh, lstm or gru"),
        size_flag("num_layer", "l", "1", integer(1, _MOST_LAYERS), "L, the layers"),
        size_flag("hid_h", "H", "32", POSITIVE, "H, the width of the state in one direction"),
        size_flag(input_width, "W", "32", POSITIVE, "I, the width of x"),
        parameter("bidirection", "r", "0", SWITCH, "0 one direction, 1 both"),
        parameter("bias", "b", "0", SWITCH, "1 gives every gate an input bias and a recurrent bias"),
        parameter("inputmode", "p", "0", SWITCH, "1 (skip) feeds x to the first layer's gates as it is"),
        parameter(
            "rnnalgo", "a", "0", integer(0, 2), "MIOpen's algorithm: 0 default, 1 fundamental, 2 rounded dynamic"
        ),
        parameter("fwdtype", "c", "0", SWITCH, "the forward pass is for 0 training, 1 inference"),
        parameter("datatype", "f", "1", ANY_INTEGER, "no effect", ignored=True),
        parameter("use_dropout", "U", "0", ANY_INTEGER, "other than 0 applies dropout between layers in training"),
        *_DROPOUT,
        *own,
        dropout.DUMP,
        *(_WALL if flag is flags.WALL else flag for flag in layer.running_flags(iterations=1)),
    )


def passes(values: Values) -> list[str]:
    return [name for name, bit in PASS_BITS.items() if (values["forw"] or bit) & bit]


def networks(
    kind: type[Network],
    base_arg: str,
    values: Values,
    names: Sequence[str],
    input_width: int,
    layout: Layout,
    lengths: tuple[int, ...],
) -> tuple[Network, ...]:
    """One for each of the passes."""
    width, layers, steps = values["hid_h"], values["num_layer"], values[STEPS.long]
    if values["inputmode"] and input_width != width:
        raise UsageError(f"-p 1 feeds x to the gates as it is, so -W {input_width} must equal -H {width}")
    for what, count, most in (("layers", layers, MOST_LENGTHS), ("samples", len(lengths), _MOST_ROWS)):
        if steps * count > most:
            raise UnsupportedError(f"{steps} steps times {count} {what} exceed mdriver's limit of {most}")

    def network(name: str) -> Network:
        training = name != "fwd" or not values["fwdtype"]
        probability = values["dropout"] if values["use_dropout"] and training and layers > 1 else 0.0
        return kind(
            layer.base_args(kind.op)[base_arg],
            name,
            mode=values["mode"],
            layers=layers,
            input_width=input_width,
            width=width,
            directions=1 + values["bidirection"],
            biased=bool(values["bias"]),
            skips_input=bool(values["inputmode"]),
            layout=layout,
            steps=steps,
            lengths=lengths,
            training=training,
            probability=probability,
            seed=values["seed_high"] << 32 | values["seed_low"] if probability else 0,
            algorithm=values["rnnalgo"],
        )

    return tuple(map(network, names))


def skipped_input_width(values: Values, input_width: str) -> dict[str, str]:
    return {input_width: str(values["hid_h"])} if values["inputmode"] else {}


def idle_dropout_notes(values: Values) -> Iterator[str]:
    if values["dropout"] and not values["use_dropout"]:
        yield f"Note: {_DROPOUT[0]} has no effect without -U 1, as in the original."


def dropout_flags(line: Logged) -> str:
    """Those that a whole logged line has."""
    return "-P -L -M" if line.value("-U") else ""
