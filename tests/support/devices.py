"""GPUs to compile for."""

import re

import pytest

from mdriver.runtime.device import DeviceInfo

AMD_TARGETS = ("gfx942", "gfx90a", "gfx950", "gfx1100", "gfx1201")
HOPPER = DeviceInfo("cuda", 0, "Hopper", "sm_90", 132, 32, 227 << 10, 50 << 20, 80 << 30, "")


def amd_code_without_spills(kernel, arch):
    from mdriver.runtime.amd import code_object  # not at the top, as a run on an NVIDIA GPU lacks what this needs
    from mdriver.runtime.amd.compiler import AmdCompiler

    image = AmdCompiler(arch).build(kernel)
    facts = code_object.describe(image).kernel(kernel.name)
    assert (facts.vector_spills, facts.scalar_spills, facts.scratch_bytes) == (0, 0, 0)
    return image


def assert_nvrtc_compiles(kernels, arch=HOPPER.arch):
    pytest.importorskip("cuda.bindings.nvrtc")
    from mdriver.runtime.cuda import NvrtcCompiler

    assert kernels
    for kernel in kernels:
        assert kernel.name.encode() in NvrtcCompiler(arch).build(kernel)


def code_object_table(result):
    """The rows that `mdriver compile` prints."""
    heading, *rows = result.lines[: result.lines.index("")]
    names = [match[0] for match in re.finditer(r"\S+( \S+)?", heading)]
    return [dict(zip(names, re.split(r"  +", row.strip()), strict=False)) for row in rows]
