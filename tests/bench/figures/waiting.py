"""wall and locks: their accuracy and cost, and the cost of a paused recording"""

import re
from collections import Counter
from collections.abc import Iterator

from ..measure import BUILD, PROFILE, RINGPROF, Command, in_turns, printed, recorded, run, subject
from ..results import Options, Row, at_most, number, within

SUBJECTS = BUILD / "tests/subjects"


def under(function: str, metric: str) -> int:
    stacks = run([RINGPROF, "export", "-f", "folded", "--metric", metric, PROFILE]).stdout
    return sum(map(int, re.findall(rf";{function}\b.* (\d+)$", stacks, re.M)))


def accuracy(turns: int, ms: int) -> Iterator[Row]:
    times: Counter[str] = Counter()
    for line in run(recorded([SUBJECTS / "waiting_phases", turns, ms], "wall,locks")).stdout.splitlines():
        times[line.split()[0]] += int(line.split()[1])
    for name, us in times.items():
        yield within(f"wall: {name}, {turns} × {ms} ms", under(name, "wall"), us / 1000, 5, "ms")
    yield within(f"locks: take_lock, {turns} × {ms} ms", under("take_lock", "lock_wait"),
                 times["take_lock"] / 1000, 5, "ms")


def rows(options: Options) -> Iterator[Row]:
    yield from accuracy(1, 200)
    yield from accuracy(200, 2)

    for threads in (0, 1000):
        cost = run(recorded([SUBJECTS / "waiting_work", "idle", threads], "wall"))
        yield Row(f"wall: the collector, with one busy thread and {threads:,} idle ones",
                  f"{number(100 * (cost.cpu_s - cost.own_cpu_s) / cost.wall_s)}% of a CPU")

    for kind, title in {"alone": "mutex, one thread", "threads": "mutex", "rwlock": "rwlock"}.items():
        pairs: Command = [subject("mutex"), kind]
        commands = {"bare": pairs, "off": recorded(pairs, "time"), "on": recorded(pairs, "locks")}
        ns = in_turns(options.rounds, commands, printed)
        yield at_most(f"locks: added to a free lock and unlock ({title})", ns["on"] - ns["bare"], 3, "ns",
                      f"to {number(ns['bare'])} ns; {ns['off'] - ns['bare']:.2f} ns under `time`")

    pairs = [subject("blocks"), "pairs", 20_000_000]
    ns = in_turns(options.rounds, {"bare": pairs, "paused": recorded(pairs, "time,allocations", "--paused")}, printed)
    yield at_most("added to a malloc/free pair while paused", ns["paused"] - ns["bare"], 3, "ns")
