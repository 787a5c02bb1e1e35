"""Injections with which the hip back end breaks the rules of HIP. They load the runtime, so they need --in-process."""

from tests.support.injections import wrap


def _alter(function, change):
    @wrap("mdriver.runtime.hip._call")
    def call(original, name, *arguments):
        return original(name, *(change(*arguments) if name == function else arguments))


def another_target():
    @wrap("mdriver.runtime.hip.AmdCompiler")
    def compiler(original, arch, clang):
        return original("gfx90a", clang)


def another_name():
    _alter("hipModuleGetFunction", lambda module, name: (module, b"other"))


def short_arguments():
    @wrap("mdriver.runtime.hip.HipDevice.bind")
    def bind(original, device, function, launch, arguments):
        arguments.size -= 4
        return original(device, function, launch, arguments)


def host_pointers():
    @wrap("mdriver.runtime.device.PackedArguments")
    def pack(original, launch, buffers):
        return original(launch, dict.fromkeys(buffers, 4096))


def two_threads():
    _alter("hipModuleLaunchKernel", lambda *call: (*call[:4], 2, 1, 1, *call[7:]))


def vast_grid():
    _alter("hipModuleLaunchKernel", lambda *call: (call[0], 1 << 24 if call[4] > 1 else 1, 1, 1, *call[4:]))


def too_much_lds():
    _alter("hipModuleLaunchKernel", lambda *call: (*call[:7], 65537, *call[8:]))


def long_memset():
    _alter("hipMemsetAsync", lambda address, byte, size, stream: (address, byte, size + 1, stream))


def no_free():
    @wrap("mdriver.runtime.hip._call")
    def call(original, name, *arguments):
        return None if name == "hipFree" else original(name, *arguments)
