"""ringprof's modes and its peers: how each records a command and prints its first report."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

from .measure import PROFILE, RINGPROF, Command, recorded


@dataclass(frozen=True)
class Profiler:
    title: str
    file: str
    record: Callable[[Command], Command]
    report: Callable[[Command], Command]  # Is given the command that was recorded.
    env: dict[str, str] = field(default_factory=dict)
    peer: bool = True


def ringprof(title: str, mode: str, *flags: str) -> Profiler:
    return Profiler(title, PROFILE, lambda command: recorded(command, mode, *flags),
                    lambda _: [RINGPROF, "report", PROFILE], peer=False)


# Each peer records whole stacks at ringprof's default rate, and prints the cheapest report that names functions.
PROFILERS = {
    "time": ringprof("ringprof, time", "time"),
    "gperftools": Profiler(
        "gperftools, time", "cpu.prof", lambda command: command,
        lambda command: ["google-pprof", "--text", shutil.which(str(command[0])) or command[0], "cpu.prof"],
        {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": "1000"}),
    "perf": Profiler(
        "perf, time", "perf.data",
        lambda command: ["perf", "record", "-q", "-F", 1000, "--call-graph", "dwarf", "--no-buildid-cache",
                         "--no-bpf-event", "-o", "perf.data", "--", *command],
        lambda _: ["perf", "report", "--stdio", "--no-children", "--no-inline", "-g", "none", "-i", "perf.data"]),
    "allocations": ringprof("ringprof, allocations", "allocations"),
    "sampled": ringprof("ringprof, sampled at 512k", "allocations", "--sample-bytes", "512k"),
    "heaptrack": Profiler(
        "heaptrack", "heap.zst", lambda command: ["heaptrack", "-o", "heap", *command],
        lambda _: ["heaptrack_print", "heap.zst"]),
}
