"""`resident` adds up to the kernel's figure, and `peak` and `resident` are the whole tree's."""

import os
import re
import subprocess
import time

import pytest
from harness import RINGPROF, SUBJECTS, listing, record, ringprof, run, with_allocator
from pytest import approx

SUBJECT = SUBJECTS / "memory_resident"
MIB = 1 << 20


def hold(scene, *flags, workers=1, status=0, env=None, seconds=1.0):
    """Keeps the scene at its largest for long enough to be counted on a busy machine."""
    command = [RINGPROF, "record", "-qm", "allocations", "-o", "out.rprof", *flags, SUBJECT, scene]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as process:
        for _ in range(workers):
            assert process.stdout.readline() == "ready\n"
        time.sleep(seconds)
        process.communicate(timeout=60)
    assert process.returncode == status


def mib(metric, *flags):
    return {name: size / MIB for name, size in listing("--metric", metric, *flags).items()}


def shares(metric):
    rows = mib(metric)
    return rows["work"], rows["before_fork"], rows["TOTAL"]


def summary():
    return ringprof("report", "--view", "summary", "out.rprof").stdout


def kernels_peak():
    return float(re.search(r"peak memory ([\d.]+) MiB", summary())[1])


def test_each_kind_of_memory_has_its_row():
    hold("kinds")
    rows = mib("resident")
    expected = {"half_used": 60, "own_mapping": 40, "[global variables]": 24, "[mapped files]": 32,
                "[thread stacks]": 16, "reserve_untouched": 0, "only_read": 0}
    assert {name: rows.get(name, 0) for name in expected} == approx(expected, abs=5)  # A huge page at each end.
    assert rows["TOTAL"] == approx(kernels_peak(), rel=0.03) and rows["TOTAL"] == approx(172, rel=0.1)


@pytest.mark.parametrize("allocator", [None, "tcmalloc_minimal"])
def test_fragmentation_is_named(allocator):
    hold("fragment", seconds=2, env=os.environ | with_allocator(allocator))
    rows = mib("resident")
    assert rows["fragment"] == approx(33_334_000 / MIB, rel=0.02) and rows["[free memory in the allocator]"] > 62
    assert rows["TOTAL"] == approx(kernels_peak(), rel=0.03)
    assert re.search(r"in RAM at most: .*; [56]\d\.\d% free memory in the allocator \(fragmentation\)", summary())


@pytest.mark.parametrize("flags", [[], ["--sample-bytes", "64k"]])
def test_it_is_there_after_a_kill(flags):
    hold("killed", *flags, status=137)
    rows = mib("resident")
    assert rows["grow"] == approx(100, rel=0.03) and rows.get("reserve_untouched", 0) < 3


def test_a_brief_program_has_the_kernels_total():
    record(SUBJECTS / "memory_leaks", "long_lists", 3_000_000, mode="allocations")
    assert mib("resident")["TOTAL"] == approx(kernels_peak(), rel=0.03)


def test_workers_add_up_and_what_they_share_counts_once():
    hold("together", workers=3)
    assert shares("peak") == approx((90, 40, 130), abs=0.1)
    assert "at most 130 MiB at once" in summary()
    assert shares("resident") == approx((90, 60, 152), rel=0.05)
    assert "4 processes held together" in ringprof("report", "--metric", "peak", "out.rprof").stderr
    processes = ringprof("report", "-v", "processes", "--metric", "calls", "--focus", "^work$", "out.rprof").stdout
    worker = re.findall(r"memory_resident \((\d+)\)", processes)[0]
    assert mib("peak", "--process", worker)["TOTAL"] == approx(30, abs=0.1)
    assert mib("resident", "--process", worker)["[inherited at the fork]"] == approx(40, rel=0.05)


def test_workers_in_turn_do_not():
    hold("in_turn")
    assert shares("peak") == approx((30, 40, 70), abs=0.1)
    assert mib("resident")["TOTAL"] == approx(92, rel=0.05)


def test_forks_of_forks_share_and_a_parents_copy_counts():
    hold("nested", workers=4, seconds=1.5)
    assert mib("resident")["TOTAL"] == approx(102, rel=0.05)


def test_a_vast_mapping_is_counted_also_when_the_first_thread_has_ended():
    hold("after_first_thread")
    rows = mib("resident")
    assert (rows["grow_later"], rows["half_used"]) == approx((20, 60), abs=5)


def test_every_export_takes_the_new_metrics():
    record(SUBJECTS / "memory_leaks", "long_lists", 3_000_000, mode="leaks")
    for metric in "lost", "resident":
        for kind in "html", "json", "pprof", "folded", "speedscope", "firefox", "callgrind":
            run(RINGPROF, "export", "-f", kind, "--metric", metric, "-o", "exported", "out.rprof")
        folded = ringprof("export", "-f", "folded", "--metric", metric, "out.rprof").stdout
        assert sum(int(line.split()[-1]) for line in folded.splitlines()) == listing("--metric", metric)["TOTAL"]
