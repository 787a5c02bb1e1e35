"""A user's function with the views of one set of buffers."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mdriver.base.errors import UsersCodeError
from mdriver.core.problem import Problem, outputs_of
from mdriver.providers.function.libraries import Library
from mdriver.providers.function.returned import by_output
from mdriver.providers.users_code import UsersCode

PROBLEM = "problem"  # the one parameter that is no tensor


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A module of PyTorch hands whatever it gets to its `forward`."""
    return inspect.signature(getattr(function, "forward", function))


class Binding:
    def __init__(
        self,
        code: UsersCode,
        library: Library,
        function: Callable[..., object],
        problem: Problem,
        views: Mapping[str, Any],
        mistake: Callable[[str], UsersCodeError],
    ) -> None:
        self._code, self._library = code, library
        self._function, self._signature, self._mistake = function, signature_of(function), mistake
        self._views, self._outputs = views, outputs_of(problem)
        self._taken = {name: views[name] for name in self._signature.parameters if name in views}
        self._others = {PROBLEM: problem} if PROBLEM in self._signature.parameters else {}
        self._returned: object = None
        self._has_run = self._in_a_graph = False
        self.unwritten: Sequence[str] = ()
        self.remarks: Sequence[str] = ()

    def run(self) -> None:
        self._returned = None  # so that the allocator hands out the same memory again
        arguments = self._signature.bind_partial()
        arguments.arguments.update({name: self._library.alias(view) for name, view in self._taken.items()})
        arguments.arguments.update(self._others)
        arguments.apply_defaults()
        with self._library.on_stream(), self._code.guarded() if self._has_run else self._code.entered():
            self._has_run, self._in_a_graph = True, self._library.capturing
            self._returned = self._function(*arguments.args, **arguments.kwargs)

    def collect(self) -> None:
        with self._library.on_stream():
            self._library.wait()
            sizes = self._copy_results()
            if not self._in_a_graph:  # whose replays write to the same memory
                # The next call gets these blocks again, in which this call's results would pass for its own.
                self._returned = None
                list(map(self._library.poisoned, sizes))

    def _copy_results(self) -> list[int]:
        """Returns their sizes in bytes."""
        library, names = self._library, [tensor.name for tensor in self._outputs]
        taken = {name: view for name, view in self._taken.items() if name in names}
        try:
            results = by_output(self._returned, self._outputs, taken, library)
        except (TypeError, ValueError) as error:
            raise self._mistake(str(error)) from error
        if not (results or taken):
            raise self._mistake(f"it neither takes nor returns any output, and those are {' '.join(names)}")
        self.unwritten = [name for name in names if name not in taken and name not in results]
        self.remarks = [
            f"Note: {name} is returned in {kind}, and converted to {wanted} outside the time."
            for name, array in results.items()
            if (kind := library.type_name(array)) != (wanted := library.type_name(self._views[name]))
        ]
        for name, array in results.items():
            if "complex" in library.type_name(array):
                raise self._mistake(f"it returns complex numbers for {name}")
            library.copy(self._views[name], array)
        return [math.prod(array.shape) * array.itemsize for array in results.values()]

    def release(self) -> None:
        self._returned = None
        self._library.release()
