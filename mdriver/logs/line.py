"""A command that was found, before its flags are read."""

from dataclasses import dataclass, field

from mdriver.base.errors import MdriverError
from mdriver.core.environment import with_variables
from mdriver.harness.record import Diagnosis
from mdriver.logs.shell import split_words


@dataclass
class Line:
    place: str  # the file and line of its first appearance
    text: str  # from the base argument on, as a shell would take it
    calls: int = 1
    fault: MdriverError | None = None
    repairs: tuple[str, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)  # the variables in front of it
    logged: bool = False  # or counted, and so from a log
    trusted: bool = True  # it is from a command file, and so the user's own
    diagnosis: Diagnosis | None = None
    modules: tuple[str, ...] = ()  # of a PyTorch program, which made its calls

    def __str__(self) -> str:
        return with_variables(self.settings, self.text)

    def add_modules(self, modules: tuple[str, ...]) -> None:
        self.modules = tuple(dict.fromkeys(self.modules + modules))

    def words(self) -> list[str]:
        if self.fault:
            raise self.fault
        return split_words(self.text)
