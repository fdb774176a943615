"""what is added to the start of a run, of a process and of a thread"""

from collections.abc import Iterator

from ..measure import RINGPROF, Command, in_turns, printed, recorded, subject, wall_s
from ..results import Options, Row, at_most, number

MODES = ("time", "time,allocations")

# What starts.c is asked, and how often; the row's text; the goal and its unit.
COSTS = (
    ("fork", 300, "added to each forked child", 1000, "µs"),
    ("exec", 200, "added to each child that forks and execs", 1000, "µs"),
    ("thread", 3000, "added to each new thread", 30, "µs"),
    ("idle", 1000, "resident memory added to each of 1,000 idle threads", 64, "KiB"),
)


def rows(options: Options) -> Iterator[Row]:
    whole = in_turns(17 * options.rounds, {"record": [RINGPROF, "record", "/bin/true"]}, wall_s)
    yield at_most("`ringprof record /bin/true`, whole", 1000 * whole["record"], 10, "ms")

    for job, count, what, goal, unit in COSTS:
        command: Command = [subject("starts"), job, count]
        each = in_turns(options.rounds, {"bare": command} | {mode: recorded(command, mode) for mode in MODES}, printed)
        for mode in MODES:
            yield at_most(f"{what}, in `{mode}`", each[mode] - each["bare"], goal, unit, f"bare {number(each['bare'])}")
