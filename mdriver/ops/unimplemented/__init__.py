"""Ops of the original that mdriver lacks. They are declared so that they exit 3, and can go from a log to --driver."""

import re
from collections.abc import Sequence

from mdriver.base.errors import UnsupportedError
from mdriver.core import flags
from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import Flag, FlagTable, Purpose, Values
from mdriver.core.log_form import LogForm, Logged, Repair
from mdriver.core.op import BACKWARD, FORWARD, Op
from mdriver.core.problem import Parsed, Pass


def unimplemented(
    name: str,
    base_args: str,
    parameters: str,
    dumps: bool = False,
    passes: Sequence[Pass] = (FORWARD, BACKWARD),
    repairs: Sequence[Repair] = (),
    unreadable: str = "",
    driver_form: DriverForm = DriverForm(),  # noqa: B008 (it is frozen)
) -> Op:
    """`parameters` are as in `-n/--batchsize`; logs put some long names behind a single dash."""

    def parse(base_arg: str, values: Values) -> Parsed:
        raise UnsupportedError(f"mdriver lacks {name}")

    def parameter(spellings: str) -> Flag:
        short, _, long = spellings.removeprefix("-").partition("/--")
        return flags.parameter(long or short, short, "", str, "")

    own = map(parameter, f"-F/--forw {parameters}".split())
    dump = [Flag("dump_output", "o", "0", str, "", Purpose.OUTPUT_FILE)] * dumps
    table = FlagTable(*own, *dump, *flags.EFFORT, flags.GRAPH, flags.BUFFER_CHECK, flags.TUNING)
    log_form = LogForm(repairs=repairs, unreadable=unreadable)
    return Op(name, (), table, parse, passes, log_form, base_args.split(), driver_form=driver_form)


def respelt(names: dict[str, str]) -> Repair:
    """The driver takes neither the logger's names of types, nor its braces, nor these of its flags."""

    def repair(line: Logged) -> list[str]:
        logged = str(line)
        line.base_arg = re.sub(r"b?f16$", "bfp16", line.base_arg.removesuffix("fp32"))
        line.pairs = [
            (names.get(flag, flag), re.sub(r"[{}]", "", value.replace(",", "x"))) for flag, value in line.pairs
        ]
        line.pairs = [(flag, value) for flag, value in line.pairs if flag]
        return ["the driver cannot read this op's lines as they are logged; respelt it"] * (str(line) != logged)

    return repair
