"""What MIOpen's logger leaves out or gets wrong. That holds whether or not mdriver has the op."""

import re
from collections.abc import Callable, Iterator, Sequence

from mdriver.errors import UsageError
from mdriver.ops.base_args import OP_OF
from mdriver.ops.flags import last_value, pairs_of

_DIRECTIONS = {
    "bnorm": {"ForwardTraining": "-F 1", "ForwardInference": "-F 2", "Backward": "-F 0 -b 1"},
    "conv": {"Forward": "-F 1", "BackwardData": "-F 2", "BackwardWeights": "-F 4"},
}
_USUAL_DIRECTIONS = {"Forward": "-F 1", "Backward": "-F 2"}
_LAYOUTS = ("NCHW", "NHWC", "CHWN", "NCDHW", "NDHWC")
# About a million elements, for each rank.
_DROPOUT_SHAPES = {"1": "1048576", "2": "1024,1024", "3": "64,128,128", "4": "32,32,32,32", "5": "16,16,16,16,16"}


class Logged:
    """A logged command. Its flags are only ever spelt as the logger spells them."""

    def __init__(self, words: Sequence[str], function: str) -> None:
        self.base_arg, self.op, self.function = words[0], OP_OF[words[0]], function
        self.pairs = pairs_of(words[1:])
        self._dangling = words[-1] if len(words) % 2 == 0 else None

    def __str__(self) -> str:
        return " ".join([self.base_arg, *(word for pair in self.pairs for word in pair)])

    def value(self, *flags: str) -> str | None:
        return last_value(self.pairs, *flags)

    def change(self, flag: str, value: str | None) -> None:
        """None drops it."""
        changed = ((name, value if name == flag else old) for name, old in self.pairs)
        self.pairs = [(name, new) for name, new in changed if new is not None]

    def add(self, flags: str) -> None:
        self.pairs += pairs_of(flags.split())

    @property
    def is_of_the_oldest(self) -> bool:
        """Those name the library's function, and leave the direction to that name."""
        return self.function.startswith("miopen")

    def repair(self) -> tuple[str, ...]:
        """Says what it did. Raises if the line was cut off."""
        if foreign := next((flag for flag, _ in self.pairs if not flag.startswith("-")), None):
            raise _cut_off(f"{foreign!r} stands where a flag is due")
        if self._dangling:
            raise _cut_off(f"it ends with {self._dangling}")
        has_direction = self.value("-F", "--forw") is not None
        notes = () if has_direction else tuple(self._direction_from_prefix())
        if missing := self._missing(has_direction):
            raise _cut_off(f"it lacks {' '.join(missing)}")
        return (*notes, *(note for repair in _REPAIRS.get(self.op, ()) for note in repair(self)))

    def _direction_from_prefix(self) -> Iterator[str]:
        for word, flags in _DIRECTIONS.get(self.op, _USUAL_DIRECTIONS).items():
            if self.is_of_the_oldest and word in self.function:
                self.add(flags)
                yield f"only the prefix {self.function} gives the direction; added {flags}"

    def _missing(self, has_direction: bool) -> list[str]:
        usual: list[tuple[str, ...]] = []
        if self.op == "conv":
            usual = [(f"-{letter}",) for letter in "ncHWkyxpquvlj"] + [("-F", "--forw")]
            usual += [("-t",)] * (not has_direction and self.is_of_the_oldest)  # the last that those have
        elif self.op == "bnorm":
            usual = [(f"-{letter}",) for letter in "ncHW"] + [("-m", "-M"), ("--forw", "-F")]
            usual += [("-b",)] * (not self.is_of_the_oldest)
            usual += [("--layout",)] * (self.value("-I") is not None)  # logs have had both since they had the latter
            if self.value("--layout") not in (None, *_LAYOUTS):
                return ["the end of its layout"]
        elif self.op.endswith("norm"):
            usual = [("-g",) if self.op == "groupnorm" else ("-m",), ("-F",)]
        elif not self.pairs:
            return ["its flags"]
        return [spellings[0] for spellings in usual if self.value(*spellings) is None]


def _cut_off(sign: str) -> UsageError:
    return UsageError(f"this logged line was cut off or mixed with other output: {sign}")


def _transposed_channels(line: Logged) -> Iterator[str]:
    channels, groups = line.value("-k") or "", line.value("-g") or "1"
    if line.value("-m") != "trans" or not re.fullmatch(r"[0-9]{1,9} [0-9]{1,9}", f"{channels} {groups}"):
        return
    if line.is_of_the_oldest:
        yield f"logs of this age lose the output channels of a transposed convolution; -k {channels} may be wrong"
    elif int(groups) > 1:
        line.change("-k", whole := str(int(channels) * int(groups)))
        yield f"a transposed convolution is logged with the -k of one group; changed -k {channels} to -k {whole}"


def _solver_id(line: Logged) -> Iterator[str]:
    if (solver := line.value("-S")) not in (None, "0", "-1"):
        line.change("-S", None)
        yield f"-S {solver} names a solver of MIOpen; dropped it"


def _absent_axes(line: Logged) -> Iterator[str]:
    if added := " ".join(flags for flags in ("-D 0", "-H 0", "-W 1") if line.value(flags[:2]) is None):
        line.add(added)
        yield f"an axis that is absent from a log does not exist, but would get a default; added {added}"


def _rank_for_shape(line: Logged) -> Iterator[str]:
    if shape := _DROPOUT_SHAPES.get(rank := line.value("-d") or ""):
        line.change("-d", shape)
        yield f"the log gives only the rank of dropout's tensor, -d {rank}; assumed the shape -d {shape}"


_REPAIRS: dict[str, Sequence[Callable[[Logged], Iterator[str]]]] = {
    "conv": (_transposed_channels, _solver_id),
    "groupnorm": (_absent_axes,),
    "dropout": (_rank_for_shape,),
}
