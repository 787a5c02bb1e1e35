"""MIOpen's fft cannot be simulated, so a convolution by NumPy's fp32 FFT is held to what that solver is allowed."""

from mdriver.core.solver import Trait
from mdriver.providers.miopen.conv.families import family_of
from tests.support.lines import problem_of

SOLVER = """
    import ctypes
    import numpy as np
    from mdriver import Call, Plan, Solver

    class ByFft(Solver):
        op, name = "conv", "by_fft"

        def plan(self, problem, device):
            def bind(buffers, stream):
                source, w, result = (
                    np.ctypeslib.as_array(ctypes.cast(buffers[t.name], ctypes.POINTER(ctypes.c_float)), t.shape)
                    for t in (*problem.operands, problem.result)
                )
                w = w[..., ::-1, ::-1] if problem.pass_name == "fwd" else w.swapaxes(0, 1)
                size = [length + 4 for length in result.shape[2:]]

                def run():
                    with np.errstate(all="ignore"):
                        spectra = (np.fft.rfft2(operand, size).astype(np.complex64) for operand in (source, w))
                        result[...] = np.fft.irfft2(np.einsum("nchw,kchw->nkhw", *spectra), size)[..., 2:-2, 2:-2]

                return Call(run)

            return Plan(call=bind)

    SOLVERS = [ByFft()]
"""


def test_a_right_fft_passes(mdriver):
    lines = [f"conv -n 4 -c 4 -k 4 -H 28 -W 28 -y 5 -x 5 -p 2 -q 2 -F {direction}" for direction in (1, 2)]
    assert not family_of("fft", problem_of(lines[0]), None).allowances
    mdriver.write("by_fft.py", SOLVER)
    as_miopen = mdriver.setting(
        "mdriver.providers.solver_file.SolverFile.traits", frozenset([Trait.EXCUSED_ON_HARD_DATA])
    )
    for record in as_miopen.assert_all_pass(lines, "--solver by_fft.py -- -i 1"):
        assert record["allowed"] == ["loose-nan"]
