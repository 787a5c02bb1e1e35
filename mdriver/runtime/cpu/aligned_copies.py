"""Checks the alignment of a copied structure such as a float4, which clang's sanitizer leaves out.

A GPU's compiler makes one wide access of such a copy, by the alignment that the intermediate code states for it.
"""

import re

_FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
_LOCAL = re.compile(r"(%\S+) = alloca ")
_COPY = re.compile(r"^ +call void @llvm\.mem(?:cpy|move|set)\..*?(, !dbg !\d+|$).*", re.MULTILINE)
_OPERAND = re.compile(r"ptr align (\d+) (%[\w.]+)")


def with_checks_of_copies(code: str) -> str:
    """Of LLVM's unoptimised text. checks.h has the function that is called."""
    return _FUNCTION.sub(lambda function: _checked(function[0]), code)


def _checked(function: str) -> str:
    local = set(_LOCAL.findall(function))

    def with_checks(copy: re.Match[str]) -> str:
        operands = ((size, name) for size, name in _OPERAND.findall(copy[0]) if size != "1" and name not in local)
        calls = (f"  call void @mdriver_check_alignment(ptr {name}, i32 {size}){copy[1]}\n" for size, name in operands)
        return "".join(calls) + copy[0]

    return _COPY.sub(with_checks, function)
