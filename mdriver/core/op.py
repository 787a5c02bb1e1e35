"""What an op declares about itself. Shared code asks these declarations, and names no op."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import FlagTable, Values
from mdriver.core.log_form import LogForm
from mdriver.core.problem import Parsed, Pass
from mdriver.core.sweep_form import SweepForm

FORWARD = Pass("fwd", "-F 1", function="Forward")
BACKWARD = Pass("bwd", "-F 2", function="Backward", backward=True, with_earlier="-F 0")
BACKWARD_DATA = Pass("bwd", "-F 2", function="BackwardData", backward=True)
BACKWARD_WEIGHTS = Pass("wrw", "-F 4", function="BackwardWeights", backward=True, keyword=" Weights")


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    base_args: Collection[str]
    flags: FlagTable
    parse: Callable[[str, Values], Parsed]  # validates
    passes: Sequence[Pass] = (FORWARD, BACKWARD)
    log_form: LogForm = field(default_factory=LogForm)
    unsupported: Collection[str] = ()  # base arguments that the original accepts or logs, and mdriver lacks
    shares: str = ""  # the name of its kernels, reference and library modules, if they serve several ops
    driver_form: DriverForm = field(default_factory=DriverForm)
    sweep_form: SweepForm = field(default_factory=SweepForm)
    # Flags that must agree with others: by long name, the text with which each does. --shrink asks after each change.
    dependent_flags: Callable[[Values], Mapping[str, str]] = lambda values: {}

    @property
    def module(self) -> str:
        """Its name in kernels/, host_ref/ and each library's folder in providers/."""
        return self.shares or self.name.lower()

    @property
    def known_base_args(self) -> tuple[str, ...]:
        return (*self.base_args, *self.unsupported)

    def is_backward(self, pass_name: str | None) -> bool:
        return any(one.backward for one in self.passes if one.name == pass_name)
