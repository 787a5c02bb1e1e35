"""Ops of the original that mdriver lacks. They are declared so that they exit 3, and can go from a log to --driver."""

from collections.abc import Sequence

from mdriver.base.errors import UnsupportedError
from mdriver.core import flags
from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import Flag, FlagTable, Purpose, Values
from mdriver.core.log_form import LogForm, Repair
from mdriver.core.op import BACKWARD, FORWARD, Op
from mdriver.core.problem import Parsed, Pass


def unimplemented(
    name: str,
    base_args: str,
    parameters: str,
    dumps: bool = False,
    passes: Sequence[Pass] = (FORWARD, BACKWARD),
    repairs: Sequence[Repair] = (),
    driver_form: DriverForm = DriverForm(),  # noqa: B008 (it is frozen)
) -> Op:
    """`parameters` are as in `-n/--batchsize`."""

    def parse(base_arg: str, values: Values) -> Parsed:
        raise UnsupportedError(f"mdriver lacks {name}")

    def parameter(spellings: str) -> Flag:
        short, _, long = spellings.removeprefix("-").partition("/--")
        return flags.parameter(long, short, "", str, "")

    own = map(parameter, f"-F/--forw {parameters}".split())
    dump = [Flag("dump_output", "o", "0", str, "", Purpose.OUTPUT_FILE)] * dumps
    table = FlagTable(*own, *dump, *flags.EFFORT, flags.GRAPH, flags.BUFFER_CHECK, flags.TUNING)
    log_form = LogForm(repairs=repairs)
    return Op(name, (), table, parse, passes, log_form, base_args.split(), driver_form=driver_form)
