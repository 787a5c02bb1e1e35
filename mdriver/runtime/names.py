"""Kernels' names as C++ spells them, such as `ops::rms<float, 256>`, and as symbols."""

import ctypes
import re

_NAME = re.compile(r"(::)?(?!\d)\w+(::(?!\d)\w+)*( *<[^;{}]*>)?")
_INTEGER_SUFFIX = re.compile(r"\b(\d+)[ul]+\b", re.IGNORECASE)


def check_kernel_name(name: object) -> None:
    if not (isinstance(name, str) and name.isprintable() and _NAME.fullmatch(name)):
        raise ValueError(
            f"a kernel's name must be an identifier, which may have a namespace and template arguments, not {name!r}"
        )


def as_file_name(name: str) -> str:
    return re.sub(r"\W+", "_", name)


def demangled(symbol: str) -> str:
    """The symbol itself if it is not mangled, or if the system has no C++ library to ask."""
    if not symbol.startswith("_Z"):
        return symbol
    try:
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return symbol
    demangle.restype = ctypes.c_void_p
    if not (address := demangle(symbol.encode(), None, None, None)):
        return symbol
    text = ctypes.string_at(address).decode(errors="replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return text


def kernel_name_of(symbol: str) -> str:
    """Without its result and its parameters."""
    text, depth = demangled(symbol).removeprefix("void ").replace("(anonymous namespace)::", ""), 0
    for at, character in enumerate(text):
        depth += (character == "<") - (character == ">")
        if character == "(" and not depth:
            return text[:at]
    return text


def are_alike(first: str, second: str) -> bool:
    return len({_INTEGER_SUFFIX.sub(r"\1", name).replace(" ", "").removeprefix("::") for name in (first, second)}) == 1
