"""a malloc/free pair, and how the cost grows with the heap, the threads and the number of events"""

from collections.abc import Iterator

from ..measure import Command, in_turns, preloaded, printed, recorded, run, subject, wall_s
from ..results import Options, Row, at_most, number

PAIRS = 20_000_000


def pairs(count: int) -> Command:
    return [subject("blocks"), "pairs", count]


def thread_rows(options: Options, alone_ns: float) -> Iterator[Row]:
    for threads in 2, 4, 64:
        command = [*pairs(PAIRS // threads), threads]
        ns = in_turns(options.rounds, {"bare": command, "exact": recorded(command, "allocations")}, printed)
        yield at_most(f"its CPU time on {threads} threads", (ns["exact"] - ns["bare"]) / alone_ns, 1.5, "times")

    crowd = [*pairs(10_000), 1999]
    commands = {"bare": crowd, "exact": recorded(crowd, "allocations")}
    bare_s, exact_s = in_turns(options.rounds, commands, wall_s).values()
    yield at_most("wall time of 1,999 threads of 10,000 pairs", exact_s / bare_s, 3, "times")
    bare, exact = (run(command, watch_memory=True).peak_bytes_by_name for command in commands.values())
    yield at_most("their memory, over the bare run's", (exact["bench_blocks"] - bare["bench_blocks"]) / 1e6, 100, "MB")
    yield at_most("the collector's, with the same rings", exact["ringprof-collec"] / 1e6, 100, "MB")


def rows(options: Options) -> Iterator[Row]:
    ns = in_turns(options.rounds, {
        "bare": pairs(PAIRS),
        "exact": recorded(pairs(PAIRS), "allocations"),
    }, printed)
    yield Row("a malloc/free pair, bare", f"{number(ns['bare'])} ns")
    yield at_most("added to a pair, with every allocation recorded", ns["exact"] - ns["bare"], 8, "ns")
    yield from thread_rows(options, ns["exact"] - ns["bare"])
    for live_mib in 1, 16384:
        command: Command = [subject("blocks"), "spread", PAIRS, 1, live_mib]
        ns = in_turns(options.rounds, {"bare": command,
                                       "sampled": recorded(command, "allocations", "--sample-bytes", "512k")}, printed)
        yield at_most(f"added to a sampled pair, with {live_mib:,} MiB live", ns["sampled"] - ns["bare"], 2, "ns")

    cost = run(pairs(PAIRS), preloaded("allocations"))
    collector_ns = 1e9 * (cost.cpu_s - cost.own_cpu_s) / PAIRS
    yield Row("the collector's CPU time for a recorded pair", f"{number(collector_ns)} ns")

    command = [subject("stacks"), 1_000_000, 5]
    ms = in_turns(options.rounds, {"bare": command, "rotated": recorded(command, "allocations", "--rotate", "1s")},
                  printed)
    yield at_most("the longest stall with a million stacks, rotated every second", ms["rotated"], 10, "ms",
                  f"bare {number(ms['bare'])} ms")

    counts = (PAIRS // 4, 10 * PAIRS // 4)
    few, many = in_turns(options.rounds, {n: recorded(pairs(n), "allocations") for n in counts}, wall_s).values()
    yield at_most("wall time for 10 times the events", many / few, 11, "times", f"{few:.2f} s and {many:.2f} s")
