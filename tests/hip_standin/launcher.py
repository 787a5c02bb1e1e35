"""mdriver, with the stand-in's launches wired up: an AMD code object runs as the same source built for the host."""

import ctypes
import dataclasses
import os
import traceback
from types import SimpleNamespace

from mdriver import cli
from mdriver.runtime import cpu
from mdriver.runtime.zig import AmdCompiler

LAUNCH_FAILURE = 719
built = []  # (code object, kernel)
loaded = {}
wave = 64 if os.environ.get("STANDIN_ARCH", "gfx9").startswith("gfx9") else 32
host = cpu.CpuDevice(dataclasses.replace(cpu.devices()[0], wave=wave, compute_units=3), shuffle_seed=1)


def build_and_remember(compiler, kernel, build=AmdCompiler.build):
    built.append((build(compiler, kernel), kernel))
    return built[-1][0]


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
def identify(address):
    image, _ = built[-1]
    return len(built) if ctypes.string_at(address, len(image)) == image else 0


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_char_p, *[ctypes.c_uint] * 3, ctypes.c_void_p, ctypes.c_size_t)
def launch(number, name, blocks, threads, shared, arguments, size):
    try:
        image, kernel = built[number - 1]
        assert name + b".kd" in image, f"no kernel {name} in the code object"
        if number not in loaded:
            loaded[number] = host.load(host.compiler.build(kernel), name.decode())
        host.bind(loaded[number], blocks, threads, shared, SimpleNamespace(address=arguments))()
    except Exception:
        traceback.print_exc()
        return LAUNCH_FAILURE
    return 0


runtime = ctypes.CDLL("libamdhip64.so")
for name, callback in (("standin_identify", identify), ("standin_launch", launch)):
    ctypes.c_void_p.in_dll(runtime, name).value = ctypes.cast(callback, ctypes.c_void_p).value
AmdCompiler.build = build_and_remember
cli.main()
