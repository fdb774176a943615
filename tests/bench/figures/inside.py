"""named timers, scoped profiles and monitors"""

import os
import re
from collections.abc import Iterator

from ..measure import BUILD, LIBRARY, PROFILE, RINGPROF, SOURCE, Command, in_turns, printed, recorded, run, subject
from ..results import Options, Row, at_most, number, size, within

TIMERS = 20_000_000
PAIRS = 10_000_000
IDLE: Command = ["env", f"LD_PRELOAD={LIBRARY}", "RINGPROF_MODE="]


def timers(kind: str, count: int = TIMERS) -> Command:
    return [subject("timers"), kind, count]


def timer_rows(options: Options) -> Iterator[Row]:
    ns = in_turns(options.rounds, {
        "loop": timers("none"),
        "absent": timers("scope"),
        "off": [*IDLE, *timers("scope")],
        "scope": recorded(timers("scope"), "timers"),
        "calls": recorded(timers("calls"), "timers"),
    }, printed)
    yield at_most("a timer with no library", ns["absent"] - ns["loop"], 1, "ns")
    yield Row("a timer with the library, not recorded", f"{number(ns['off'] - ns['loop'])} ns")
    yield at_most("RINGPROF_SCOPE, recorded", ns["scope"] - ns["loop"], 40, "ns")
    yield at_most("a timer's start and stop, recorded", ns["calls"] - ns["loop"], 40, "ns")

    cost = run(recorded(timers("calls", 100_000_000), "timers"), watch_memory=True)
    yield Row("100 million starts and stops: the file, and the collector's peak",
              f"{size(os.path.getsize(PROFILE))}, {size(cost.peak_bytes_by_name['ringprof-collec'])}")


def phase_rows() -> Iterator[Row]:
    for threads in 1, 4:
        laps = run(recorded([BUILD / "tests/subjects/inside_phases", threads], "timers")).stdout
        truth = sum(map(int, re.findall(r"^parse (\d+)", laps, re.M))) / 1e6
        user = float(re.findall(r"([\d.]+) .* parse$", run([RINGPROF, "report", PROFILE]).stdout, re.M)[0])
        yield within(f"a timer against the program's clock, threads: {threads}", user, truth, 2, "s")


def monitor_rows(options: Options) -> Iterator[Row]:
    run(["cc", "-O2", "-shared", "-fPIC", "-I", BUILD / "include", "-o", "sizes.so", SOURCE / "docs/examples/sizes.c"])
    pairs: Command = [subject("blocks"), "pairs", PAIRS]
    cpu_s = in_turns(options.rounds, {
        "without": recorded(pairs, "allocations"),
        "with": recorded(pairs, "allocations", "--monitor", "sizes.so"),
    }, lambda cost: cost.cpu_s)
    yield at_most("CPU time that a counting monitor adds to an event, in all processes",
                  1e9 * (cpu_s["with"] - cpu_s["without"]) / (2 * PAIRS), 20, "ns")
    counted = sum(map(int, re.findall(r"^ +\d+ +(\d+) ", run([RINGPROF, "report", "-v", "monitors"]).stdout, re.M)))
    calls = int(run([RINGPROF, "report", "--metric", "calls"]).stdout.split()[-2])
    yield Row("allocations that it counts", f"{counted:,} of {calls:,}", "all", counted == calls >= PAIRS)


def rows(options: Options) -> Iterator[Row]:
    yield from timer_rows(options)
    yield from phase_rows()
    yield from monitor_rows(options)
    first, each = (printed(run([*IDLE, subject("timers"), "profiles", "allocations", count])) for count in (1, 100))
    yield Row("a scoped profile with its listing: the first, and each of 100",
              f"{number(first / 1e6)} ms, {number(each / 1e6)} ms")
