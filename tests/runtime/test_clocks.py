"""A record's start time, tags and clocks."""

from datetime import datetime, timezone

import pytest

from tests.support import SMALL

# What mdriver uses of amdsmi 7.0.
AMDSMI = """
import enum, os, re

AmdSmiClkType = enum.Enum("AmdSmiClkType", "GFX MEM")

def amdsmi_init():
    if os.environ["FAULT"] == "library":
        print("Unable to find libamd_smi.so")
        raise KeyError("libamd_smi.so")

def amdsmi_get_processor_handle_from_bdf(bdf):
    assert re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{2}:[01][0-9a-f][.][0-7]", bdf)

def amdsmi_get_clock_info(handle, kind):
    return {"clk": 2100 if kind is AmdSmiClkType.GFX else "N/A"}

def amdsmi_get_gpu_metrics_info(handle):
    return {"throttle_status": True}
"""


@pytest.mark.parametrize(
    ("fault", "clocks"),
    [("none", {"core_mhz": 2100, "memory_mhz": None, "throttled": True, "reasons": []}), ("library", None)],
)
def test_an_amd_gpus_clocks_come_from_amdsmi(hip, fault, clocks):
    hip.write("site/amdsmi.py", AMDSMI)
    program = "import sys, mdriver; sys.path.append('site'); print(mdriver.run(sys.argv[1])[0]['clocks'])"
    result = hip.env(FAULT=fault).python(program, f"{SMALL} -V 0 -i 1 --in-process")
    assert (result.out, result.err) == (f"{clocks}\n", "")


@pytest.mark.gpu
@pytest.mark.gpu_only
def test_a_real_gpu_tells_its_clocks(mdriver):
    pytest.importorskip("pynvml" if mdriver.environment["MDRIVER_BACKEND"] == "cuda" else "amdsmi")
    clocks = mdriver.record(f"{SMALL} -V 0")["clocks"]
    assert 100 < clocks["core_mhz"] < 5000 and clocks["memory_mhz"] > 50


def test_each_record_has_its_start_and_the_tags(mdriver):
    before = datetime.now(timezone.utc).replace(microsecond=0)
    records = mdriver.batch([f"{SMALL} -V 0 --tag b=own", "conv -n 0"], "--tag a=x=y --tag b= -- -i 1").records
    records.append(mdriver.record(f"{SMALL} -V 0 --tag 'a=two words'"))
    assert [record["tags"] for record in records] == [
        {"a": "x=y", "b": "own"},
        {"a": "x=y", "b": ""},
        {"a": "two words"},
    ]
    times = [before, *(datetime.fromisoformat(record["started"]) for record in records), datetime.now(timezone.utc)]
    assert times == sorted(times)
    mdriver(f"{SMALL} --tag nightly").assert_refused(2, "KEY=VALUE")
