import pytest


@pytest.mark.gpu
def test_a_session_runs_a_job_of_plain_values(mdriver):
    result = mdriver.fresh.python("""
        import contextlib, os, sys
        from mdriver.core.tensor import FP16
        from mdriver.harness.job import Data, Job, Timing
        from mdriver.ops.tensorop import Operation, TensorOp
        from mdriver.runtime.device import DeviceRequest
        from mdriver.session.runner import Setup
        from mdriver.session.session import Session

        sys.argv.clear()
        job = Job(TensorOp(FP16, "fwd", (2, 3, 4, 5), Operation.ADD, beta=0.5), data=Data(seed=7), timing=Timing(3))
        with contextlib.closing(Session(Setup(DeviceRequest(os.environ["MDRIVER_BACKEND"])))) as session:
            for _, record in session.run(job):
                print(record.to_json())
    """)
    (record,), typed = (
        result.assert_passed().records,
        mdriver.record("tensoropfp16 -n 2 -c 3 -H 4 -W 5 -o 2 -G 0.5 --seed 7"),
    )
    assert (record["status"], record["seed"], len(record["samples_ms"])) == ("passed", 7, 3)
    assert (record["command"], record["checks"]) == (typed["command"], typed["checks"])
