"""The simulated device on which the real MIOpen runs serves mdriver's own kernels and the original driver too."""

import pytest

from tests.support import SMALL

pytestmark = pytest.mark.miopen


def test_our_kernels_pass_behind_a_hold_and_in_a_graph(miopen):
    plain, graph = miopen.assert_all_pass([SMALL, f"{SMALL} -J 1"])
    assert (plain["backend"], plain["device"], plain["kernels"]) == ("hip", "Simulated AMD GPU", "mdriver")
    assert plain["timing"]["hold"] == "held" and graph["timing"]["graph"]


def test_a_new_interpreter_and_its_worker_run_there_too(miopen):
    assert miopen.fresh.record(SMALL)["device"] == "Simulated AMD GPU"


def test_the_libraries_load_beside_the_runtime(miopen):
    code = """
        import ctypes
        from mdriver.runtime.amd import library
        library.load()
        version = [ctypes.c_size_t() for _ in range(3)]
        ctypes.CDLL("libMIOpen.so.1").miopenGetVersion(*map(ctypes.byref, version))
        ctypes.CDLL("librocblas.so.4").rocblas_get_version_string(text := ctypes.create_string_buffer(64), 64)
        print(*(part.value for part in version[:2]), text.value.decode()[:2], len(library.loaded_runtimes()))
    """
    assert miopen.python(code).out == "3 4 4. 1\n"


def test_the_original_driver_verifies_its_own_kernel(original_driver):
    ended = original_driver(f"{SMALL} -F 1 -s 1 -i 1", MIOPEN_ENABLE_LOGGING_CMD=1)
    assert "Forward Batch Norm Verifies on CPU and GPU." in ended.stdout and "Command [" in ended.stderr
