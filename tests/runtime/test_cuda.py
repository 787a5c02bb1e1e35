"""The cuda back end, as far as it goes without a GPU."""

from mdriver.harness import selftest
from mdriver.kernels import support
from mdriver.kernels.bnorm import Stream, Team
from tests.support.devices import HOPPER, assert_nvrtc_compiles
from tests.support.lines import problem_of


def test_kernels_compile_with_nvrtc():
    kernels = [selftest.kernels(HOPPER)[0], support.matrix_peak(HOPPER, "fp16")[0].kernel]
    for flags, solver in (("-F 1 -s 1 -r 1", Team()), ("-F 2 -r 1 -f 2", Stream()), ("-b 1 -s 1", Team())):
        problem = problem_of(f"bnormfp16 -n 128 -c 64 -H 56 -W 56 -m 1 {flags}")
        kernels += [launch.kernel for launch in solver.plan(problem, HOPPER).launches]
    assert_nvrtc_compiles(kernels)
