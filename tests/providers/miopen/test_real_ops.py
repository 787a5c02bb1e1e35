"""Every op on the real MIOpen: its verdicts, and our calls against those of the original driver."""

import re

import pytest

from mdriver.ops import op_named
from tests.support import ROOT
from tests.support.cases import OPS, assert_random_lines_pass, cases_of

pytestmark = pytest.mark.miopen

CONV, SHAPE = "-n 2 -c 8 -H 9 -W 9 -k 8", "-n 2 -c 3 -H 8 -W 8"
FLAGS = {op.name: cases_of(op).through_miopen for op in OPS}
# None makes a call that the library logs: 6.4's driver cannot start CBAInfer or sum, and gemm is rocBLAS's.
# The log of kthvalue's call would read its indices on the host.
COMPARED = [op for op in FLAGS if op not in ("CBAInfer", "sum", "gemm", "kthvalue")]
TWICE_DESTROYING = ("getitem", "prelu", "softmarginloss", "multimarginloss")
MAIN_CALLS = (
    r"miopen(?!Create|Destroy|Get(?!item)|\w+Get\w*Size|SetTensorD|Set\ddTensorD|SetNdTensorD|EnableProfiling)\w+"
)
# The original's first step takes all of the new statistics. It passes an unused gamma, a workspace of no
# bytes, and to pooling no size for the one that it has. Its labels are other random ones.
DIFFERENCES = r"(expAvgFactor|workspace|activGamma|labels) = .*|(?<=do_backward = 1\n).*\n.*|(?<=TANH, 0.5, 2, ).*"


@pytest.mark.parametrize(
    ("op", "suffix"), [(op, end) for op in FLAGS for end in ("", "fp16") if op + end in op_named(op).base_args]
)
def test_it_passes(miopen, op, suffix):
    result = miopen.batch([f"{op}{suffix} {flags} -i 2" for flags in FLAGS[op]], "--solver miopen")
    # While it profiles these, the library destroys its events twice.
    complaints = re.sub("stand-in: hipEventDestroy: .*\n" * (op in TWICE_DESTROYING), "", result.err)
    assert (result.code, complaints) == (0, "") and len(records := result.records) >= len(FLAGS[op])
    assert {record["kernels"] for record in records} == {"rocBLAS" if op == "gemm" else "MIOpen"}
    assert {record["timing"]["hold"] for record in records} == {"timed out" if op == "ctc" else "held"}  # it waits
    assert all((record["library_ms"] or 0) > 0 for record in records) == (op != "gemm")
    lacking = {"layernorm": {"bwd"}, "prelu": {"fwd"}}.get(op, set())
    assert {record["pass"] for record in records} == {one.name for one in op_named(op).passes} - lacking


def test_random_products_pass(miopen):
    """They compile nothing, and have every layout."""
    lines = cases_of(op_named("gemm")).random_lines.map(lambda line: re.sub(r" --solver \S+", "", line))
    assert_random_lines_pass(miopen.env(MDRIVER_SOLVER="miopen"), lines, 20, seed=1)


def main_calls(log):
    """Each with its arguments as the library prints them, descriptors in full."""
    calls = re.findall(rf"miopenStatus_t ({MAIN_CALLS})\(.*?\)\{{\n(.*?)MIOpen\(HIP\): \}}", log, re.DOTALL)
    return {(name, re.sub(DIFFERENCES, "", re.sub("0x[0-9a-f]+", "address", body))) for name, body in calls}


@pytest.mark.parametrize("op", COMPARED)
def test_the_calls_are_the_originals(miopen, original_driver, op):
    line = f"{op} {FLAGS[op][0]} -V 0 -i 1"
    theirs = main_calls(original_driver(line, MIOPEN_ENABLE_LOGGING=1).stderr)
    ours = main_calls(miopen.env(MIOPEN_ENABLE_LOGGING=1, MDRIVER_SOLVER="miopen")(line).err)
    assert theirs and theirs - ours == set()


@pytest.mark.parametrize("flags", FLAGS["gemm"])
def test_the_products_are_the_originals(miopen, original_driver, flags):
    def products(trace):
        return set(re.findall("@ rocblas.*", trace))

    line = f"gemm {flags} -V 0 -i 1"
    theirs = products(original_driver(line, REAL_MIOPEN_TRACE=1).stderr)
    assert theirs and products(miopen.env(REAL_MIOPEN_TRACE=1)(f"{line} --solver miopen").err) == theirs


def test_the_smoke_list_passes_but_for_what_the_library_lacks_and_one_fault(miopen):
    records = miopen(f"batch {ROOT}/configs/smoke.txt --solver miopen --json - -- -i 1").records
    others = [(record["command"], record["status"]) for record in records if record["status"] != "passed"]
    assert [one for one in others if one[1] != "unsupported"] == [
        ("bnormfp16 -n 8 -c 3 -H 37 -W 37 -m 1 --layout NCHW -F 0 -b 1 -s 1", "failed")
    ]
    assert (len(records), len(others)) == (34, 12), others


def documented_faults():
    section = (ROOT / "docs/miopen.md").read_text().partition("## Faults of MIOpen")[2].partition("\n## ")[0]
    return re.findall(r"^\| `(.*?)` \| (\d) \|", section, re.MULTILINE)


@pytest.mark.parametrize(("line", "code"), documented_faults())
def test_a_documented_fault_shows(miopen, line, code):
    record = miopen.record(f"{line} --solver miopen", int(code))
    assert record["kernels"] == "MIOpen" and not record["admitted_by"]


@pytest.mark.parametrize(
    ("line", "allowance", "probe"),
    [
        (f"bnorm {FLAGS['bnorm'][0]}", "one-pass-variance", "offset"),
        (f"pool {FLAGS['pool'][0]} -F 1", "loose-nan", "non-finite"),
        (f"activ {SHAPE} -m 3 -F 1", "loose-nan", "non-finite"),
    ],
)
def test_hard_data_needs_an_allowance_that_strict_denies(miopen, line, allowance, probe):
    miopen(f"{line} --solver miopen").assert_passed().assert_lines(f"Check: .*; allowed .*{allowance}.*")
    record = miopen.record(f"{line} --solver miopen --strict --probes {probe}", code=1)
    assert record["probes"][probe]["status"] == "failed" and allowance in record["admitted_by"]


def test_pooling_with_channels_last(miopen):
    """On a small device, as its transposition asks for too large a block on others."""
    miopen.env(REAL_MIOPEN_UNITS=32).assert_every_pass(["poolfp16 --input 2x3x17x19,NHWC -v 4 -u 4"], "--solver miopen")


def test_a_radeons_own_kernels(miopen):
    radeon = miopen.env(
        STANDIN_ARCH="gfx1030", MIOPEN_DEBUG_AMD_FUSED_WINOGRAD=0, MIOPEN_DEBUG_AMD_WINOGRAD_RXS_F2X3_G1=0
    )
    lines = [f"convfp16 {CONV} -p 1 -q 1 -F 1 -S ConvOclDirectFwd", f"CBAInfer -J 0 {CONV} -p 1 -q 1 -M 1"]
    assert "narrow-sums" in radeon.assert_all_pass(lines, "--solver miopen")[0]["allowed"]


def test_what_it_lacks_is_unsupported(miopen):
    miopen.env(MDRIVER_SOLVER="miopen").assert_all_refused(
        {
            f"activbfp16 {SHAPE} -F 1": "miopenActivationForward returned miopenStatusNotImplemented",
            f"activ {SHAPE} -m 10 -F 1": "from ROCm 7.0 on",
            "reducebfp16 -D 4,8 -R 1": "no kernel for reduce in bf16",
            "layernorm -N 2 -C 4 -H 2 -W 2 -L NHWC -o 1 -F 1": "channels-first",
            f"conv {CONV} -F 1 -I NHWC": "No suitable algorithm",
            f"conv {CONV} -F 1 --alpha 2": "no alpha or beta",
            f"conv {CONV} -F 1 -S 88": "GemmFwd1x1_0_1 is not applicable",
            f"conv {CONV} -F 2 -S 85": "it computes fwd, and this pass is bwd",
            f"conv {CONV} -F 1 -S 999": "invalid solution id",
            "pool --input 1x1x8x8 -u 2 -v 2 -z same -F 1": "no padding mode",
            "pool --input 1x1x8x8 -q 3 -F 1": "holds only padding",
            f"lrn {SHAPE} -K 0 -F 1": "no K of 0",
            "prelu": "give -F 2",
            "prelu -D 2x2x2x2x2x2 -F 2": "at most 5 axes",
            "glu -R 1": "No solver found",
            "adambfp16 -d 8": "bfloat16 type is not supported",
            "reducecalculation -X 1600x8x32 -R 0": "found no solver",
            "getitem -O 4 -D 4,4 -3 0,1": "several index tensors",
        },
        status="unsupported",
    )


def test_a_kernel_that_does_not_build(miopen):
    """Debian leaves the assembly out."""
    miopen(f"CBAInfer -J 4 {CONV} --solver miopen").assert_refused(4, "Failed to load kernel source: Conv_Winograd")
