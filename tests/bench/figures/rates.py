"""the rate of sampling, time in the kernel, and what a sample takes from its thread"""

import os
import re
import statistics
from collections.abc import Iterator

from ..measure import BUILD, PROFILE, RINGPROF, Command, Failure, recorded, run, subject, total
from ..results import Options, Row, at_most, number, within

WORK = BUILD / "tests/subjects/waiting_work"
REFUSE = BUILD / "tests/subjects/waiting_refuse"
UNPRIVILEGED = ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all"] if os.geteuid() == 0 else []


def figure(pattern: str, command: Command) -> float:
    if found := re.search(pattern, run(command).stdout, re.M):
        return float(found[1].replace(",", ""))
    raise Failure(f"the report has no {pattern}")


def rows(options: Options) -> Iterator[Row]:
    for rate in (1000, 10000):
        command = recorded([WORK, "compute", 1000], "time", "-F", str(rate))
        run([*UNPRIVILEGED, *command])
        ms = total("time")
        got = 1000 * figure(r"in ([\d,]+) samples", [RINGPROF, "report", "--view", "summary", PROFILE]) / ms
        yield Row(f"{rate:,} Hz asked, without privileges", f"{number(got)} Hz", "at least 95%", got >= 0.95 * rate)
        run([REFUSE, *command])
        yield within("its total with perf refused", total("time"), ms, 2, "ms")

    for rate in (100, 1000, 10000):
        run(recorded([WORK, "halves", 2000], "time", "-F", str(rate)))
        share = 100 * figure(r"^ *(\d+) read$", [RINGPROF, "report", PROFILE]) / total("time")
        yield Row(f"half the CPU time in read, at {rate:,} Hz", f"{share:.1f}%", "45 to 55%", abs(share - 50) <= 5)

    commands: list[Command] = [[subject("stolen"), "empty"], recorded([subject("stolen"), "none"], "time")]
    turns = [[float(word) for command in commands for word in run(command).stdout.split()]
             for _ in range(options.rounds)]
    empty, empty_each, ours, ours_each = (float(statistics.median(column)) for column in zip(*turns))
    yield at_most("time taken from a thread at 1,000 Hz, 32 frames deep, against an empty handler", ours / empty, 1.25,
                  "times", f"{number(ours)} and {number(empty)} µs a second")
    yield at_most("added to the median interruption", ours_each - empty_each, 1, "µs", f"to {number(empty_each)} µs")
