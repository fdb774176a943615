"""Runs a command and measures it together with every process that it leaves behind."""

import ctypes
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", SOURCE / "build")).resolve()
RINGPROF = BUILD / "bin/ringprof"
LIBRARY = BUILD / "lib/libringprof.so"
PROFILE = "out.rprof"

PR_SET_CHILD_SUBREAPER = 36

Command = Sequence[str | int | Path]
Key = TypeVar("Key")


class Failure(Exception):
    """A measurement could not be made."""


@dataclass
class Cost:
    wall_s: float = 0  # Until the last process has gone.
    cpu_s: float = 0  # Of all processes, such as a collector that nobody waits for.
    own_cpu_s: float = 0  # Of the command and the children that it waited for.
    stdout: str = ""
    # These two need watch_memory.
    peak_bytes: int = 0  # The resident peaks of the processes that ran at one time, added up.
    peak_bytes_by_name: dict[str, int] = field(default_factory=dict)  # The kernel's names: 15 letters.


def subject(name: str) -> Path:
    return BUILD / "tests/subjects" / f"bench_{name}"


def descendants(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split()):
                yield child
                yield from descendants(child)


def watch(cost: Cost, done: threading.Event) -> None:
    while not done.wait(0.004):
        total = 0
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                if found := re.search(r"Name:\t(.*?)\n.*VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.S):
                    name, peak = found[1], 1024 * int(found[2])
                    cost.peak_bytes_by_name[name] = max(cost.peak_bytes_by_name.get(name, 0), peak)
                    total += peak
        cost.peak_bytes = max(cost.peak_bytes, total)


@contextmanager
def adopting_orphans() -> Iterator[None]:
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


@contextmanager
def watching_memory(cost: Cost, wanted: bool) -> Iterator[None]:
    done = threading.Event()
    watcher = threading.Thread(target=watch, args=(cost, done))
    if wanted:
        watcher.start()
    try:
        yield
    finally:
        done.set()
        if wanted:
            watcher.join()


def run(command: Command, env: Mapping[str, str] | None = None, watch_memory: bool = False) -> Cost:
    """Raises Failure unless the command exits with 0. `env` adds to the environment.

    Waits for all children of this process, so have no others running. Watching memory disturbs the times."""
    words = [str(word) for word in command]
    environment = {**os.environ, **(env or {})}
    cost = Cost()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with adopting_orphans(), watching_memory(cost, watch_memory):
            start = time.perf_counter()
            child = subprocess.Popen(words, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            with suppress(ChildProcessError):
                while True:
                    pid, status, usage = os.wait4(-1, 0)
                    cost.cpu_s += usage.ru_utime + usage.ru_stime
                    if pid == child.pid:
                        child.returncode = os.waitstatus_to_exitcode(status)
                        cost.own_cpu_s = usage.ru_utime + usage.ru_stime
            cost.wall_s = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if child.returncode:
            reason = " ".join(err.read().decode(errors="replace").split())[-300:]
            raise Failure(f"{shlex.join(words)} exited with {child.returncode}: {reason}")
        cost.stdout = out.read().decode(errors="replace")
    return cost


def recorded(command: Command, mode: str, *flags: str) -> Command:
    """The command under `ringprof record`, which writes PROFILE."""
    return [RINGPROF, "record", "-q", "-m", mode, "-o", PROFILE, *flags, "--", *command]


def preloaded(mode: str) -> dict[str, str]:
    """The environment that records PROFILE through the bare library."""
    return {"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": mode, "RINGPROF_OUTPUT": PROFILE}


def total(metric: str, profile: str | Path = PROFILE) -> int:
    listing = run([RINGPROF, "report", "--metric", metric, profile]).stdout
    if found := re.search(r"^ *(\d+) TOTAL$", listing, re.M):
        return int(found[1])
    raise Failure(f"{profile} has no {metric}")


def in_turns(rounds: int, contenders: Mapping[Key, Command], figure: Callable[[Cost], float]) -> dict[Key, float]:
    """The median figure of each command. They take turns, so that a slow moment of the machine hits all alike."""
    turns = [{key: figure(run(command)) for key, command in contenders.items()} for _ in range(rounds)]
    return {key: statistics.median(turn[key] for turn in turns) for key in contenders}


def wall_s(cost: Cost) -> float:
    return cost.wall_s


def printed(cost: Cost) -> float:
    """The figure of a program that measures itself."""
    return float(cost.stdout)
