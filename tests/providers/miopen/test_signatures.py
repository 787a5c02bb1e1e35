"""The functions that mdriver calls, against their declarations."""

import ctypes
import re
import subprocess

import pytest

from mdriver.providers.miopen import MIOpen
from mdriver.providers.miopen.conv.signatures import AlgorithmPerformance, ConvolutionSolution
from mdriver.providers.miopen.lib import signatures
from mdriver.providers.miopen.solver_names import NAMES
from tests.support.cases import OPS

pytestmark = pytest.mark.miopen

PREAMBLE = """
#define MIOPEN_BETA_API
#include <miopen/miopen.h>
#include <rocblas/rocblas.h>
#include <cstddef>
#include <type_traits>
template <class T> constexpr int kind =
    (std::is_pointer_v<T> ? 100 : std::is_floating_point_v<T> ? 200 : 300) + sizeof(T);
template <int... kinds, class R, class... A> constexpr bool takes(R (*)(A...)) {
    return std::is_same_v<void(std::integral_constant<int, kinds>...), void(std::integral_constant<int, kind<A>>...)>;
}
"""
STRUCTURES = {
    "miopenConvAlgoPerf_t": (AlgorithmPerformance, ["fwd_algo", "time", "memory"]),
    "miopenConvSolution_t": (ConvolutionSolution, ["time", "workspace_size", "solution_id", "algorithm"]),
}
NAME_EACH_ID = """
import ctypes
library = ctypes.CDLL("libMIOpen.so.1")
for number in range(1, 180):
    solver, name = (ctypes.c_uint64 * 2)(), (ctypes.c_uint64 * 4)()
    library._ZN6miopen6solver2IdC1Em(solver, ctypes.c_uint64(number))
    if solver[1] & 255 and library._ZNK6miopen6solver2Id12GetPrimitiveEv(solver) == 1:
        library._ZNK6miopen6solver2Id8ToStringB5cxx11Ev(name, solver)
        print(number, ctypes.string_at(name[0], name[1]).decode())
"""


def kind(argument):
    group = 100 if argument is ctypes.c_void_p else 200 if argument in (ctypes.c_float, ctypes.c_double) else 300
    return group + ctypes.sizeof(argument)


def test_each_signature_and_structure_is_the_headers(miopen_folder):
    assert all(MIOpen().solvers(op) for op in OPS)  # their modules declare the signatures
    claims = [
        f"takes<{', '.join(str(kind(argument)) for argument in arguments)}>(&{signatures.symbol_of(name)})"
        for name, arguments in (signatures.OF_ROCM_6 | signatures.OF_ROCBLAS).items()
    ]
    for name, (structure, members) in STRUCTURES.items():
        offsets = (getattr(structure, field).offset for field, _ in structure._fields_)
        claims += [f"offsetof({name}, {member}) == {offset}" for member, offset in zip(members, offsets, strict=True)]
        claims += [f"sizeof({name}) == {ctypes.sizeof(structure)}"]
    false_claim = "takes<108, 304>(&miopenEnableProfiling)"
    source = PREAMBLE + "".join(f'static_assert({claim}, "{claim}");\n' for claim in (*claims, false_claim))
    command = [miopen_folder / "bin/clang", "-std=c++20", "-D__HIP_PLATFORM_AMD__", "-fsyntax-only", "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    (only,) = re.findall("error: .*", errors)
    assert only.endswith(false_claim)


def test_the_solvers_have_the_librarys_names(miopen):
    theirs = {int(number): name for number, name in map(str.split, miopen.fresh.python(NAME_EACH_ID).lines)}
    assert theirs == {number: name for number, name in NAMES.items() if number < 180}
