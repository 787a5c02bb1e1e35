"""A line of MIOpen's logger, and whether it is whole. That holds whether or not mdriver has the op."""

from collections.abc import Iterator, Sequence

from mdriver.base.errors import UsageError
from mdriver.core.flags import last_value, pairs_of
from mdriver.ops.base_args import OP_OF

_DIRECTIONS = {
    "bnorm": {"ForwardTraining": "-F 1", "ForwardInference": "-F 2", "Backward": "-F 0 -b 1"},
    "conv": {"Forward": "-F 1", "BackwardData": "-F 2", "BackwardWeights": "-F 4"},
}
_USUAL_DIRECTIONS = {"Forward": "-F 1", "Backward": "-F 2"}
_LAYOUTS = ("NCHW", "NHWC", "CHWN", "NCDHW", "NDHWC")
# The letters that every whole line has, in any release.
_ALWAYS_LOGGED = {
    "activ": "ncHWmF",
    "softmax": "ncHWFam",
    "lrn": "ncHWm",
    "pool": "yxpqvumF",
    "reduce": "DOR",
    "dropout": "Fdp",
    "tensorop": "ncHWo",
    "CBAInfer": "ncHW",
}


def with_base_arg(words: Sequence[str]) -> list[str]:
    """Four of the fusions are logged with the type's suffix alone, which for fp32 is nothing."""
    for suffix in ("", "fp16", "bfp16", "int8"):
        if list(words[: (start := bool(suffix)) + 1]) == [suffix] * start + ["-J"]:
            return [f"CBAInfer{suffix}", *words[start:]]
    return list(words)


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

    def complete(self) -> tuple[str, ...]:
        """Adds a direction that only the prefix gives, and says so. Raises if the line was cut off."""
        if foreign := next((flag for flag, _ in self.pairs if not flag.startswith("-")), None):
            raise _cut_off(f"{foreign!r} stands where a flag is due")
        if self._dangling:
            raise _cut_off(f"it ends with {self._dangling}")
        has_direction = self.value("-F", "--forw") is not None
        notes = () if has_direction else tuple(self._direction_from_prefix())
        if missing := self._missing(has_direction):
            raise _cut_off(f"it lacks {' '.join(missing)}")
        return notes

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
        else:
            letters = _ALWAYS_LOGGED.get(self.op, "") + self._letters_of_its_mode()
            usual = [("-F", "--forw") if letter == "F" else (f"-{letter}",) for letter in letters]
        return [spellings[0] for spellings in usual if self.value(*spellings) is None]

    def _letters_of_its_mode(self) -> str:
        if self.op == "CBAInfer":
            return "m" if self.value("-J", "-F") == "2" else "kyxpquv"
        if self.op == "activ" and self.value("-m") in ("2", "6", "7", "8", "9", "10"):
            return "ABG"
        return "v" * (self.op == "tensorop" and self.value("-o") in ("0", "1"))


def _cut_off(sign: str) -> UsageError:
    return UsageError(f"this logged line was cut off or mixed with other output: {sign}")
