"""`-m faults`. Every fault is counted, and one in 31 has a stack, so a function may gain or lose 30 pages for each
CPU. On a busy machine, what is under [lost] may be missing from any of them."""

import contextlib
import gzip
import mmap
import os
import platform
import re
import signal
import sys
from pathlib import Path

import pytest

from harness import (BUILD, LIBRARY, PYTHON, RINGPROF, SOURCE, SUBJECTS, folded, listing, preload, record, ringprof,
                     run, under)

sys.path.insert(0, str(SOURCE / "tests/attached"))
from outside import has_perf, running, started, until  # noqa: E402

HERE = Path(__file__).resolve().parent
TOUCH, REFUSE = SUBJECTS / "faults_touch", SUBJECTS / "waiting_refuse"
MIB = 1 << 20
SLACK = MIB // 2 + 2 * 31 * mmap.PAGESIZE * os.cpu_count()
SHARES = {"large": 12, "medium": 6, "small": 2}

needs_perf = pytest.mark.skipif(not has_perf(), reason="perf is refused")


def faults(*flags, **options):
    return folded("--metric", "faults", *flags, **options)


def summary(**options):
    return " ".join(ringprof("report", "--view", "summary", "out.rprof", **options).stdout.split())


def check(stacks, shares, rest=4 * MIB):
    for name, mib in shares.items():
        assert mib * MIB - SLACK - under(stacks, "[lost]") <= under(stacks, name) <= mib * MIB + SLACK, stacks
    assert -SLACK <= sum(stacks.values()) - sum(shares.values()) * MIB <= rest, stacks


def play(program):
    program.stdin.write("\n")
    program.stdin.flush()
    assert program.stdout.readline() == "ready\n"


def await_recording(text=""):
    def has_begun():
        result = ringprof("export", "-f", "folded", "out.rprof", status=None)
        return result.returncode == 0 and text in result.stdout
    until(has_begun)


@contextlib.contextmanager
def launched(*command, flags=()):
    with running(RINGPROF, "record", "-q", "-m", "faults", "-o", "out.rprof", *flags, "--", *command) as program:
        yield program
        program.stdin.close()
        assert program.wait() == 0


@needs_perf
@pytest.mark.parametrize("start", [record, preload])
@pytest.mark.parametrize("mode, scene", [("faults", "shares"), ("faults", "threads"), ("faults", "family"),
                                         ("time,allocations,faults", "shares")])
def test_shares_of_an_allocator_of_its_own(start, mode, scene):
    start(TOUCH, scene, mode=mode)
    check(faults(), SHARES)


@needs_perf
def test_the_caller_of_memset_is_charged():
    record(TOUCH, "small", mode="faults")
    rows = listing()
    assert rows["take"] + rows.get("[lost]", 0) == pytest.approx(2 * MIB, abs=SLACK)


@needs_perf
def test_a_static_program():
    command = ["cc", "-O2", "-g", "-D_GNU_SOURCE", "-static", "-pthread", "-I", SOURCE, "-I", BUILD / "include",
               "-o", "touch", HERE / "touch.c", "-ldl"]
    if run(*command, status=None).returncode:
        pytest.skip("there is no static libc")
    with launched("./touch", "threads", "wait") as program:
        await_recording("\n")
        play(program)
    check(faults(), SHARES)


@needs_perf
def test_go():
    run("go", "build", "-o", "touch", HERE / "touch.go", timeout=500)
    with launched("./touch") as program:
        await_recording("runtime.")
        play(program)
    stacks = faults()
    assert 8 * MIB - under(stacks, "[lost]") <= under(stacks, "main.keep") <= 40 * MIB, stacks


@needs_perf
@pytest.mark.parametrize("mode", ["faults", "faults,time"])
def test_a_running_process_from_then_on(mode):
    with running(TOUCH, "threads", "wait") as program:
        play(program)
        with started(RINGPROF, "record", "-m", mode, "-o", "out.rprof", "-p", program.pid) as recorder:
            until(lambda: f"({program.pid})" in summary(status=None))
            play(program)
            recorder.send_signal(signal.SIGINT)
            assert "Bytes faulted in" in recorder.stderr.read()
    check(faults(), SHARES)


@needs_perf
def test_a_pause():
    with launched(TOUCH, "shares", "wait") as program:
        ringprof("control", "stop", "out.rprof")
        play(program)
        ringprof("control", "start", "out.rprof")
        play(program)
    stacks = faults()
    assert 0 < under(stacks, "large") <= 12 * MIB + SLACK and sum(stacks.values()) <= 24 * MIB


@needs_perf
def test_faults_in_read_have_no_stack_and_still_count():
    record(TOUCH, "read", mode="faults")
    stacks = faults()
    assert sum(under(stacks, name) for name in ("[kernel]", "by_read", "[lost]")) == pytest.approx(12 * MIB, abs=MIB)


@needs_perf
def test_a_huge_page_weighs_its_size():
    record(TOUCH, "huge", mode="faults")
    assert sum(faults().values()) == pytest.approx(40 * MIB, abs=4 * MIB)


@needs_perf
def test_what_does_not_fit_is_lost_and_still_counts():
    """A ring has room for some 11,000 faults."""
    with launched(TOUCH, "flood", "wait") as program:
        await_recording()
        child = Path(f"/proc/{program.pid}/task/{program.pid}/children")
        settings = [Path(f"/proc/{pid}/environ").read_text() for pid in child.read_text().split()] \
            if child.exists() else pytest.skip("/proc lists no children")
        collector = int(re.search(r"RINGPROF_SESSION=[^.]+\.[^.]+\.(\d+)", "".join(settings))[1])
        os.kill(collector, signal.SIGSTOP)
        try:
            play(program)
        finally:
            os.kill(collector, signal.SIGCONT)
    stacks = faults()
    assert under(stacks, "in_a_flood") + under(stacks, "[lost]") == pytest.approx(128 * MIB, abs=4 * MIB)


@needs_perf
@pytest.mark.skipif(tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (4, 1),
                    reason="the time of a fault, and so the library's start, is only estimated")
def test_our_rings_are_not_the_programs():
    record(TOUCH, "churn", mode="allocations,faults")
    assert sum(faults().values()) < 100 * mmap.PAGESIZE  # The ring alone has 128 pages.


@needs_perf
def test_python_frames():
    """They are read only from samples that are fresh, so it goes on until there is one."""
    Path("grow.py").write_text("import mmap, sys, time\n"
                               "def grow():\n"
                               "    for _ in range(20):\n"
                               "        mmap.mmap(-1, 1 << 18).write(bytes(1 << 18))\n"
                               "        time.sleep(0.001)\n"
                               "while not print('ready', flush=True) and sys.stdin.readline():\n"
                               "    grow()\n")
    with launched(PYTHON, "grow.py") as program:
        until(lambda: play(program) or any("grow" in name.split() for stack in faults() for name in stack))


@needs_perf
def test_pprof_has_a_type_for_it():
    record(TOUCH, "small", mode="faults")
    ringprof("export", "-f", "pprof", "-o", "out.pb.gz", "out.rprof")
    assert b"faulted_space" in gzip.decompress(Path("out.pb.gz").read_bytes())


def test_where_perf_is_refused():
    run(REFUSE, RINGPROF, "record", "-q", "-m", "faults", "-o", "out.rprof", TOUCH, "small")
    assert "page faults were not recorded: a seccomp filter" in summary() and "allow perf" in summary()
    verdict = ringprof("diff", "--fail-above", "5%", "out.rprof", "out.rprof", status=2)
    assert "page faults were not recorded" in verdict.stderr


def test_a_scope_is_refused():
    result = run(TOUCH, "scope", env={"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": ""})
    assert "only for a whole run" in result.stderr
