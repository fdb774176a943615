"""short processes and a parallel build, beside perf (four minutes)"""

import re
from collections.abc import Iterator

from ..measure import PROFILE, RINGPROF, SOURCE, Command, in_turns, recorded, run, total, wall_s
from ..profilers import PROFILERS
from ..results import Options, Row, at_most, number


def costs(what: str, command: Command, goal: float, options: Options) -> Iterator[Row]:
    commands = {"bare": command, "time": recorded(command, "time")}
    if "perf" in options.profilers:
        commands["perf"] = PROFILERS["perf"].record(command)
    seconds = in_turns(options.rounds, commands, wall_s)
    peer = f", perf {number(seconds['perf'] / seconds['bare'])} times" if "perf" in seconds else ""
    yield at_most(f"wall time of {what}", seconds["time"] / seconds["bare"], goal, "times",
                  f"bare {number(seconds['bare'])} s{peer}")
    unsampled = re.search(r"(\d+) \[unsampled\]", run([RINGPROF, "report", PROFILE]).stdout)
    yield at_most("its `[unsampled]` share", 100 * int(unsampled[1] if unsampled else 0) / total("time"), 5, "%")


def rows(options: Options) -> Iterator[Row]:
    yield from costs("2,000 runs of `true`", ["bash", "-c", "for i in {1..2000}; do /bin/true; done"], 1.4, options)
    run(["cmake", "-S", SOURCE, "-B", "build", "-G", "Unix Makefiles", "-DBUILD_TESTING=OFF"])
    yield from costs("`make -j2` on ringprof", ["sh", "-c", "make -C build clean && make -C build -j2"], 1.03, options)
