"""The variables that a file sets for a command: in front of it, or on earlier lines."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mdriver.base.errors import MdriverError
from mdriver.logs import shell

# They choose among solvers, or say how to search, check or log. None names a path or a program, or deletes anything.
_HARMLESS = re.compile(
    r"MIOPEN_(?!\w*(?:PATH|DIR|FILE|DUMP)(?:_|$))(?:"
    r"FIND_(?:MODE|MODE_FUSION|ENFORCE)|TUNING_\w+|SEARCH_CUTOFF|DRIVER_\w+|RNN\w+|TF32_OVERRIDE|GEMM_ENFORCE_BACKEND"
    r"|CHECK_NUMERICS|DISABLE_CACHE|LOG_LEVEL|ENABLE_LOGGING\w*"
    r"|DEBUG_(?:FIND_ONLY_SOLVER|DRIVER_PRNG_SEED|TUNING_ITERATIONS_MAX|DISABLE_FIND_DB|DYNAMIC_REDUCTION"
    r"|(?:3D_|GROUP_|F16F8F16_)?CONV\w+|(?:AMD|BN|CK|IMPLICIT_GEMM)_\w+|\w+_KERNELS|OPENCL_CONVOLUTIONS"
    r"|\w+_IMMED_MODE_FALLBACK|ENABLE_DEPRECATED_SOLVERS))|NVIDIA_TF32_OVERRIDE"
)
_HARMLESS_VALUE = re.compile(r"[\w,;:<>. +-]{0,1000}", re.ASCII)
_HARMLESS_POLICY = re.compile(r"(?:[0-4]|NONE|DB_UPDATE|SEARCH|SEARCH_DB_UPDATE)?", re.IGNORECASE)
# Any other variable is taken for a script's own.
_OF_A_RUNTIME = re.compile(r"(?:MIOPEN|MDRIVER|HIP|HSA|ROC[A-Z]*|AMD|GPU|CUDA|NVIDIA|LD)_|PATH$")

_QUOTED = r"""'[^']*'|"[^"]*"|\\."""
_VALUE = r"""(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])*"""
_STATEMENT_OR_END = re.compile(rf"(?:{_QUOTED}|[^;&|])+|[;&|]")
_ASSIGNMENT = re.compile(rf"""(?:\$[eE]nv:(?P<spaced>\w+) ?= ?|(?<![\w$.])(?P<name>[A-Z]\w*)=)(?P<value>{_VALUE})""")
# A trace's plus sign behind anything, or else no plain word, as prose would have.
_PROMPT = r"(?:.* \+ |(?:[A-Za-z]*[^A-Za-z\s]\S* |then |do |else | )*(?:\S*>|@)?)"
_DECLARES = re.compile(
    rf"""{_PROMPT}(?:export|declare -x|(?i:set)|ENV|unset(?: -v)?)(?: "?[A-Z]\w*(?:={_VALUE}"?)?)+ ?$"""
    r"|.*\b[eE]nv:\\?\w"
)
_UNSETS = re.compile(
    r"(?<![\w-])(?:unset |env -u |Remove-Item \S*[eE]nv:\\?)((?:-v )?\w+(?: (?:-u )?[A-Z]\w*(?![\w=]))*)"
)
_EXPORTS, _CLEARS = re.compile(r"\b(?:export|unset) "), re.compile(r"\benv -i ")
_SCOPE_BEGINS, _SCOPE_ENDS = re.compile(r"\($|(?i:@?setlocal\b)"), re.compile(r"\)|(?i:@?endlocal\b)")
_GIVEN_A_VALUE = re.compile(r"""\b(MIOPEN_\w+)["'\]]*(?: ?[:?]?=|[:,] | (?=["'\dA-Z]))""")
_MOST_DOUBTFUL = 100


class Settings(NamedTuple):
    taken: tuple[tuple[str, str], ...] = ()  # by name
    notes: tuple[str, ...] = ()  # on the others
    fault: MdriverError | None = None


class Variables:
    """What is set at some point of a file, with the values as they are written."""

    def __init__(self) -> None:
        self._exported: dict[str, str] = {}
        self._outer_scopes: list[dict[str, str]] = []
        self._doubtful: set[str] = set()  # given a value since the last command, in a form that is not followed

    def follow(self, text: str) -> bool:
        """Takes in the statements that export or unset variables, and says whether there were any."""
        if _SCOPE_BEGINS.match(text):
            self._outer_scopes.append(dict(self._exported))
        elif _SCOPE_ENDS.match(text) and self._outer_scopes:
            self._exported = self._outer_scopes.pop()
        changes = self._export(_STATEMENT_OR_END.findall(text))
        if len(self._doubtful) < _MOST_DOUBTFUL:
            self._doubtful |= set(filter(_HARMLESS.fullmatch, _GIVEN_A_VALUE.findall(text))) - changes.keys()
        return bool(changes)

    def in_front(self, before: str) -> Settings:
        """Of a command that has `before` ahead of it on its line. Exports within its quotes hold for it alone."""
        *earlier, own = _STATEMENT_OR_END.findall(before) or [""]
        self._export(earlier)
        variables = {} if _CLEARS.search(own) else dict(self._exported)
        for statement in (*filter(_EXPORTS.search, earlier), own):
            variables |= _assigned(statement)
        settings, doubtful, self._doubtful = _screened(variables), sorted(self._doubtful - variables.keys()), set()
        notes = (f"an earlier line gives {name} a value, but is no export, so it is not taken" for name in doubtful)
        return settings._replace(notes=(*settings.notes, *notes))

    def _export(self, statements: Iterable[str]) -> dict[str, str]:
        declaring = (one for one in statements if "_" in one and _DECLARES.match(one[:2000]))
        changes = {name: value for one in declaring for name, value in _assigned(one).items()}
        self._exported |= changes
        return changes


def settings_in(text: str) -> Settings:
    return _screened(_assigned(text))


def _assigned(statement: str) -> dict[str, str]:
    unset = {name: "" for names in _UNSETS.findall(statement) for name in names.split()}
    given = {(one["name"] or one["spaced"]): one["value"] for one in _ASSIGNMENT.finditer(statement)}
    given = {name: "" if value == "$null" else value for name, value in given.items()}
    return {name: value for name, value in {**unset, **given}.items() if _OF_A_RUNTIME.match(name)}


def _screened(variables: Mapping[str, str]) -> Settings:
    taken, notes = [], []
    for name, written in sorted(variables.items()):
        if _HARMLESS.fullmatch(name) and shell.expands(written):
            return Settings(fault=shell.unexpanded())
        if not (value := re.sub(r"""['"\\]""", "", written).strip()):
            continue
        allowed = _HARMLESS_POLICY if name == "MIOPEN_FIND_ENFORCE" else _HARMLESS_VALUE
        if _HARMLESS.fullmatch(name) and allowed.fullmatch(value):
            taken.append((name, value))
        else:
            what = f"this value of {name}" if _HARMLESS.fullmatch(name) else name
            notes.append(
                f"{what} is not known to be harmless, so it is not taken from a file; export it if you mean it"
            )
    return Settings(tuple(taken), tuple(notes))
