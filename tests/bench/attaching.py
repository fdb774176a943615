"""Programs that run on while they are measured, and recordings of them."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .measure import BUILD, PROFILE, RINGPROF, Command, Failure

UNPRIVILEGED = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
METHODS: dict[str, Command] = {"perf": UNPRIVILEGED, "ptrace": [*UNPRIVILEGED, BUILD / "tests/subjects/waiting_refuse"]}


def output(command: Command) -> str:
    """Unlike measure.run(), this waits for no other process."""
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        raise Failure(f"{command[0]} exited with {result.returncode}: {result.stderr[-300:]}")
    return result.stdout


@contextmanager
def started(command: Command) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def attached(prefix: Command, pid: int) -> Iterator[None]:
    with suppress(FileNotFoundError):
        Path(PROFILE).unlink()
    with started([*prefix, RINGPROF, "record", "-q", "-o", PROFILE, "-p", pid]) as recorder:
        while subprocess.run([RINGPROF, "control", "start", PROFILE], capture_output=True).returncode:
            if recorder.poll() is not None:
                raise Failure(f"record -p exited with {recorder.returncode}")
            time.sleep(0.01)
        yield
        recorder.send_signal(signal.SIGINT)
        recorder.wait()


def stacks() -> dict[tuple[str, ...], int]:
    found: dict[tuple[str, ...], int] = {}
    for line in output([RINGPROF, "export", "-f", "folded", PROFILE]).splitlines():
        names, ms = line.rsplit(" ", 1)
        found[tuple(names.split(";"))] = found.get(tuple(names.split(";")), 0) + int(ms)
    return found
