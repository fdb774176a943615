"""a malloc/free pair, and how the cost grows with the number of events"""

from collections.abc import Iterator

from ..measure import Command, in_turns, printed, recorded, subject, wall_s
from ..results import Options, Row, at_most, number

PAIRS = 20_000_000


def pairs(count: int) -> Command:
    return [subject("blocks"), "pairs", count]


def rows(options: Options) -> Iterator[Row]:
    ns = in_turns(options.rounds, {
        "bare": pairs(PAIRS),
        "exact": recorded(pairs(PAIRS), "allocations"),
    }, printed)
    yield Row("a malloc/free pair, bare", f"{number(ns['bare'])} ns")
    yield Row("added to a pair, with every allocation recorded", f"{number(ns['exact'] - ns['bare'])} ns")
    for live_mib in 1, 16384:
        command: Command = [subject("blocks"), "spread", PAIRS, 1, live_mib]
        ns = in_turns(options.rounds, {"bare": command,
                                       "sampled": recorded(command, "allocations", "--sample-bytes", "512k")}, printed)
        yield at_most(f"added to a sampled pair, with {live_mib:,} MiB live", ns["sampled"] - ns["bare"], 2, "ns")

    counts = (PAIRS // 4, 10 * PAIRS // 4)
    few, many = in_turns(options.rounds, {n: recorded(pairs(n), "allocations") for n in counts}, wall_s).values()
    yield at_most("wall time for 10 times the events", many / few, 11, "times", f"{few:.2f} s and {many:.2f} s")
