"""Starts the subject as a service manager would."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import LIBRARY, RINGPROF, SUBJECTS, folded, ringprof, under

SERVICE = SUBJECTS / "service"
RECORD = [RINGPROF, "record", "-q", "-m", "time,allocations", "-o", "out.rprof"]
PRELOAD = ["env", f"LD_PRELOAD={LIBRARY}", "RINGPROF_MODE=time,allocations", "RINGPROF_OUTPUT=out.rprof"]
MONITOR = f"RINGPROF_MONITOR={SUBJECTS}/libservice_monitor.so"
ROUNDS = range(int(os.environ.get("RACE_ROUNDS", 2)))


@contextmanager
def running(*command):
    """Yields the process, once the subject has printed its id, and that id."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          start_new_session=True) as process:
        program = int(process.stdout.readline())
        try:
            yield process, program
        finally:
            if process.poll() is None:
                os.kill(program, 9)


def cgroup():
    """The test's processes: those that it started with its own folder in their environment."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"\0UNIT={Path.cwd()}\0".encode() in b"\0" + (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found


def assert_whole(profile="out.rprof"):
    notes = ringprof("report", profile).stderr
    assert "cut short (" not in notes and "still being" not in notes
    assert under(folded("--metric", "calls", profile=profile), "last_words") == 1
