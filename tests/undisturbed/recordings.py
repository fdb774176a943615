"""Watches a recording from outside."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import RINGPROF, SUBJECTS, ringprof, run

ENDINGS, LASTING, PROCESSES, TOTALS = (SUBJECTS / f"undisturbed_{area}"
                                       for area in ("endings", "lasting", "processes", "totals"))


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def finished_notes():
    """A daemon may outlive the program."""
    def attempt():
        notes = ringprof("report", "out.rprof").stderr
        return "still being recorded" not in notes and [notes]
    return wait_for(attempt)[0]


def shell_status(result):
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


def need(*command):
    if run("env", *command, status=None).returncode:
        pytest.skip(f"this machine cannot run {command}")


def session_of(pid):
    """The recording's name and its collector's process id."""
    entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
    name, _, collector, _ = next(e for e in entries if e.startswith("RINGPROF_SESSION=")).split("=")[1].split(".")
    return name, int(collector)


def await_end(pid):
    def has_ended():
        with suppress(FileNotFoundError, ProcessLookupError):
            status = Path(f"/proc/{pid}/status").read_text()
            return "State:\tZ" in status and "Threads:\t1\n" in status
        return True
    wait_for(has_ended)


@contextmanager
def recording(*command, mode="time,allocations", **options):
    words = [RINGPROF, "record", "-q", "-m", mode, "-o", "out.rprof", *command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True,
                          **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, 9)
