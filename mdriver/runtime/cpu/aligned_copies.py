"""Checks the alignment of a copied structure such as a float4, which clang's sanitizer leaves out.

A GPU's compiler makes one wide access of such a copy. LLVM's unoptimised text states the alignment of both sides, but
gives that of the elements for a declared array, such as a __shared__ one. So a vector is also known by its name, from
the information on aliasing. That is then removed, since kernels are compiled without it.
"""

import re

TEXT_OPTIONS = (
    "-S",
    "-emit-llvm",
    "-fstrict-aliasing",
    "-Xclang",
    "-new-struct-path-tbaa",
    "-Xclang",
    "-disable-llvm-passes",
)

_FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
_LOCAL = re.compile(r"(%\S+) = alloca ")
_COPY = re.compile(r"^ +call void @llvm\.mem(?:cpy|move|set)\..*?(, !dbg !\d+|$).*", re.MULTILINE)
_OPERAND = re.compile(r"ptr align (\d+) (%[\w.]+)")
_VECTOR = r"u?(?:char|short|int|long|longlong)[24]|(?:float|double)[24]|__half2|__hip_bfloat162"
_VECTOR_TYPE = re.compile(rf'^(!\d+) = !{{!\d+, i64 (\d+), !"_ZTS\d+(?:{_VECTOR})"', re.MULTILINE)
_ACCESS_TAG = re.compile(r"^(!\d+) = !{!\d+, (!\d+), i64 \d+, i64 \d+}", re.MULTILINE)
_TAG = re.compile(r", !tbaa(?:\.struct)? (!\d+)")


def with_checks_of_copies(code: str) -> str:
    """Of what clang writes with TEXT_OPTIONS. checks.h has the function that is called."""
    sizes = dict(_VECTOR_TYPE.findall(code))
    vector_sizes = {tag: int(sizes[kind]) for tag, kind in _ACCESS_TAG.findall(code) if kind in sizes}
    return _TAG.sub("", _FUNCTION.sub(lambda function: _checked(function[0], vector_sizes), code))


def _checked(function: str, vector_sizes: dict[str, int]) -> str:
    local = set(_LOCAL.findall(function))

    def with_checks(copy: re.Match[str]) -> str:
        least = max((vector_sizes.get(tag, 1) for tag in _TAG.findall(copy[0])), default=1)
        operands = ((name, max(int(stated), least)) for stated, name in _OPERAND.findall(copy[0]) if name not in local)
        calls = (f"call void @mdriver_check_alignment(ptr {name}, i32 {size})" for name, size in operands if size > 1)
        return "".join(f"  {call}{copy[1]}\n" for call in calls) + copy[0]

    return _COPY.sub(with_checks, function)
