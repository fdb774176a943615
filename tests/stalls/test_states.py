"""Running, waiting for a CPU and blocked."""

import os
import re
from pathlib import Path

import pytest
from harness import record
from pytest import approx
from waits import STALLS, printed, report


def states():
    """{tid: (running, waiting for a CPU, blocked)}, in percent."""
    text = report("threads").split("\n\n")[0]
    assert re.search("running +waiting for a CPU +blocked", text)
    rows = re.findall(r"([\d.]+)% +([\d.]+)% +([\d.]+)%  \S+ \((\d+)\)", text)
    return {tid: tuple(map(float, shares)) for *shares, tid in rows}


@pytest.mark.parametrize("mode", ["time", "wall"])
def test_eight_threads_on_one_cpu_wait_for_it(mode):
    lives = printed(record(STALLS, "one_cpu", mode=mode))
    found = states()
    assert len(lives) == 8
    for tid, [(cpu_us, life_us)] in lives.items():
        assert found[tid][1] == approx(100 - 100 * cpu_us / life_us, abs=4)
    assert re.search(r"too few CPUs: about [6-9] threads wanted to run on 1 CPU, so .* (8[4-9]|9\d)\.\d%",
                     report("summary"))


def test_a_thread_that_sleeps_is_blocked():
    record(STALLS, "chain", mode="wall", status=137)
    assert [blocked > 70 for _, _, blocked in states().values()] == [True] * 3
    assert "too few CPUs" not in report("summary")


@pytest.mark.root
def test_the_limit_of_a_cgroup_is_named():
    unified = Path("/sys/fs/cgroup/cpu.max").exists() or Path("/sys/fs/cgroup/cgroup.controllers").exists()
    group = Path("/sys/fs/cgroup", "" if unified else "cpu", f"ringprof-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError:
        pytest.skip("cannot make a cgroup")
    try:
        limit = group / ("cpu.max" if unified else "cpu.cfs_quota_us")
        if not limit.exists():
            pytest.skip("cgroups cannot limit CPU time here")
        limit.write_text("10000")
        record("sh", "-ec", f"echo $$ > {group}/cgroup.procs; i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done")
    finally:
        group.rmdir()
    assert "a cgroup's limit of 0.1 CPUs held it back" in report("summary")
