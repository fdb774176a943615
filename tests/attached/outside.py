"""Starts programs, and recordings of them."""

import contextlib
import functools
import os
import platform
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import RINGPROF, SUBJECTS, ringprof, run, under

SHARES, PATIENT = SUBJECTS / "attached_shares", SUBJECTS / "attached_patient"
PREFIXES = {"perf": [], "ptrace": [SUBJECTS / "waiting_refuse"]}
METHODS = pytest.mark.parametrize("method", PREFIXES)


@functools.lru_cache(None)
def has_perf():
    level = Path("/proc/sys/kernel/perf_event_paranoid")
    filtered = "Seccomp:\t0" not in Path("/proc/self/status").read_text()
    return level.exists() and (int(level.read_text()) <= 2 or os.geteuid() == 0) and not filtered


def command(method, *arguments):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if not has_perf() if method == "perf" else platform.machine() != "x86_64":
        pytest.skip(f"{method} does not serve here")
    if scope.exists() and int(scope.read_text()) > 1:
        pytest.skip("Yama forbids tracing")
    return [str(word) for word in (*PREFIXES[method], RINGPROF, *arguments)]


@contextlib.contextmanager
def started(*words, **options):
    with subprocess.Popen([str(word) for word in words], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def running(*words, **options):
    """A program that has said that it is ready."""
    with started(*words, **options) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield process


def until(condition, seconds=120):
    limit = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.005)


@contextlib.contextmanager
def recording(method, pid, *flags):
    """One that is under way."""
    with started(*command(method, "record", "-o", "out.rprof", "-p", pid, *flags)) as recorder:
        until(lambda: recorder.poll() is not None or ringprof("top", "out.rprof", status=None).returncode == 0)
        assert recorder.poll() is None, recorder.stderr.read()
        yield recorder


def record_work(method, *words, flags=()):
    """Attaches, lets the program work, and returns its output and the summary."""
    with running(*words) as program, recording(method, program.pid, *flags) as recorder:
        program.stdin.close()
        summary = recorder.stderr.read()
        assert (recorder.wait(), program.wait()) == (0, 0), summary + program.stderr.read()
        return program.stdout.read(), summary


def record_launch(method, *words, flags=(), **options):
    return run(*command(method, "record", "-o", "out.rprof", *flags, "--", *words), **options)


def check_shares(stacks, used_ms=None):
    """The bounds leave room for chance and for a busy machine. The benchmark has the close ones."""
    summary = ringprof("report", "--view", "summary", "out.rprof").stdout
    samples = int(re.search(r"in ([\d,]+) samples", summary)[1].replace(",", ""))
    total = sum(stacks.values())
    spent = [under(stacks, name) for name in ("heavy", "middle", "light")]
    assert [ms / sum(spent) for ms in spent] == pytest.approx([0.6, 0.3, 0.1], abs=0.08 + 3 / samples**0.5)
    assert sum(spent) > 0.7 * total and under(stacks, "[truncated]") <= 0.05 * total
    assert used_ms is None or total == pytest.approx(used_ms, rel=0.1, abs=30)
