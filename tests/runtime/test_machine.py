"""The host's limits."""

import pytest

from mdriver.base import machine


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/step/cpu.max": "max 100000",
                "job/step/memory.max": "max",
                "job/cpu.max": "50000 100000",
                "job/memory.max": "1000",
                "job/memory.current": "700",
                "job/memory.stat": "anon 500\ninactive_file 200\n",
            },
        ),
        (
            "4:cpu,cpuacct:/outside\n3:memory:/outside",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "500",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_cgroup_limits(monkeypatch, tmp_path, membership, files):
    for name, text in {"self/cgroup": membership, "meminfo": "MemAvailable: 64 kB", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "PROC", tmp_path)
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    assert (machine.usable_cores(), machine.free_memory()) == (1, 500)
