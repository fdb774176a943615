"""ringprof's modes and its peers: how each records a command and prints its first report."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

from .measure import PROFILE, RINGPROF, Command, recorded


@dataclass(frozen=True)
class Profiler:
    title: str
    file: str  # May be a pattern.
    record: Callable[[Command], Command]
    report: Callable[[Command], Command] | None  # Is given the command that was recorded.
    env: dict[str, str] = field(default_factory=dict)
    peer: bool = True


def ringprof(title: str, mode: str, *flags: str) -> Profiler:
    return Profiler(title, PROFILE, lambda command: recorded(command, mode, *flags),
                    lambda _: [RINGPROF, "report", PROFILE], peer=False)


def preloaded_peer(title: str, file: str, library: str, **env: str) -> Profiler:
    """The loader must find the library, as through LD_LIBRARY_PATH. Otherwise no file comes, and it is left out."""
    return Profiler(title, file, lambda command: command, None, {"LD_PRELOAD": library, **env})


# Others that see every allocation with its stack. The last two bring an allocator of their own.
HEAP_PEERS = {
    "async-profiler": preloaded_peer("async-profiler, nativemem", "native.jfr", "libasyncProfiler.so",
                                     ASPROF_COMMAND="start,nativemem,cstack=dwarf,file=native.jfr"),
    "bytehound": preloaded_peer("bytehound", "bytehound.dat", "libbytehound.so",
                                MEMORY_PROFILER_OUTPUT="bytehound.dat"),
    "tcmalloc": preloaded_peer("tcmalloc's heap profiler", "tc.0001.heap", "libtcmalloc.so.4", HEAPPROFILE="tc",
                               HEAP_PROFILE_ALLOCATION_INTERVAL="0", HEAP_PROFILE_INUSE_INTERVAL="0"),
    "jemalloc": preloaded_peer("jemalloc's heap profiler", "je.*.heap", "libjemalloc.so.2",
                               MALLOC_CONF="prof:true,prof_final:true,lg_prof_sample:0,prof_prefix:je"),
}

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
    **HEAP_PEERS,
}
