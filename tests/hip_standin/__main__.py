"""Runs each launch as the same source compiled for the host, with shuffled threads.

The source is found through the compiler's command line, which a code object holds when it was built with
CCC_OVERRIDE_OPTIONS set as in the tests. So mdriver needs no hook, and precompiled objects run too.
"""

import ctypes
import dataclasses
import os
import re
from pathlib import Path
from types import SimpleNamespace

from hip_standin.rules import MemoryFault, Refusal
from hip_standin.runtime import serve
from mdriver import Kernel, Launch
from mdriver.base.errors import KernelError, StrayAccessError
from mdriver.runtime import cpu

LAUNCH_FAILURE = 719


def source_of(launch):
    command = launch.module.elf.get_section_by_name(".GCC.command.line").data().strip(b"\0").decode()
    words = [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r"(?:\\.|\S)+", command)]
    values = {flag: [word for at, word in enumerate(words) if words[at - 1] == flag] for flag in ("-D", "-I")}
    source = next(word for word in words[1:] if Path(word).is_file())
    return Kernel(source, launch.name, dict(define.split("=", 1) for define in values["-D"]), values["-I"])


class Host:
    def __init__(self):
        self.device, self.loaded = None, {}

    def execute(self, launch):
        if self.device is None:
            units, wave = min(int(os.environ.get("STANDIN_UNITS", "3")), 24), launch.metadata[".wavefront_size"]
            self.device = cpu.CpuDevice(dataclasses.replace(cpu.devices()[0], wave=wave, compute_units=units), 1)
        if (key := (launch.module.image, launch.name)) not in self.loaded:
            kernel = source_of(launch)
            self.loaded[key] = kernel, self.device.load(self.device.compiler.build(kernel), launch.name).handle
        kernel, handle = self.loaded[key]
        packed = ctypes.create_string_buffer(launch.arguments)
        sizes = Launch(kernel, launch.blocks, launch.threads, shared=launch.shared)
        try:
            self.device.bind(handle, sizes, SimpleNamespace(address=ctypes.addressof(packed)))()
        except StrayAccessError as error:
            raise MemoryFault(hex(error.address)) from error
        except KernelError as error:
            raise Refusal(LAUNCH_FAILURE, str(error)) from error


serve(Host().execute)
