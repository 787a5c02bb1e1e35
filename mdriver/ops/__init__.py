"""Finds the ops. Each module here defines `OP`."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable, Mapping

from mdriver.base.errors import UnsupportedError, UsageError, suggest
from mdriver.core.op import Op


@functools.cache
def _module_names() -> list[str]:
    """The ops' names in lower case."""
    return sorted(one.name for one in pkgutil.iter_modules(__path__) if one.name != "lib")


def op_named(name: str) -> Op:
    op: Op = importlib.import_module(f"{__name__}.{name.lower()}").OP
    return op


@functools.cache
def all_ops() -> tuple[Op, ...]:
    return tuple(map(op_named, _module_names()))


@functools.cache
def ops_by_base_arg() -> Mapping[str, Op]:
    return {base_arg: op for op in all_ops() for base_arg in op.known_base_args}


def find_op(base_arg: str) -> Op | None:
    """Most base arguments begin with their op's name, which spares importing the others."""
    likely = (op_named(name) for name in _module_names() if base_arg.lower().startswith(name))
    return next((op for op in likely if base_arg in op.known_base_args), None) or ops_by_base_arg().get(base_arg)


def supported_base_args() -> list[str]:
    return [base_arg for op in all_ops() for base_arg in op.base_args]


def supported_op(base_arg: str, other_words: Iterable[str] = ()) -> Op:
    """`other_words` may be suggested too, in place of an unknown one."""
    if not (op := find_op(base_arg)):
        raise unknown_base_arg(base_arg, other_words)
    if base_arg not in op.base_args:
        supported = ", ".join(op.base_args)
        raise UnsupportedError(f"{base_arg} is a base argument of the original that mdriver lacks; it has {supported}")
    return op


def unknown_base_arg(word: str, other_words: Iterable[str] = ()) -> UsageError:
    hint = suggest(word, [*ops_by_base_arg(), *other_words]) or "; `mdriver --help` lists them"
    return UsageError(f"unknown base argument {word!r}{hint}")
