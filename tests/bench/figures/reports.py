"""Time and memory of every view and export on a large profile"""

import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from report.forge import COLUMNS, COSTS, MS, NODE, Forge

from ..measure import BUILD, RINGPROF, Command, run
from ..results import Options, Row, Table, at_most, number

FUNCTIONS = 5000
THREADS = 8


def random_stacks(forge: Forge, stacks: int, chance: random.Random) -> list[int]:
    """About 30 deep, and branching off at random."""
    places = [forge.location((f"function_{index}:{line}",)) for index in range(FUNCTIONS) for line in range(1, 5)]
    paths: list[list[int]] = [[]]
    for _ in range(stacks):
        nodes = chance.choice(paths)
        nodes = nodes[:max(0, min(len(nodes), 40) - chance.randint(0, 7))]
        for _ in range(chance.randint(1, 10)):
            nodes.append(forge.put(NODE, nodes[-1] if nodes else 0, chance.choice(places)))
        paths.append(nodes)
    return [nodes[-1] for nodes in paths[1:]]


def large_profile(path: str, stacks: int, samples: int) -> None:
    """No two samples of a thread and slice are on one stack."""
    chance = random.Random(1)
    forge = Forge(BUILD)
    forge.process(end=samples // THREADS * MS, user=samples * MS)
    for thread in range(THREADS):
        forge.thread("worker", 100 + thread)
    leaves = random_stacks(forge, stacks, chance) * (samples // stacks)
    chance.shuffle(leaves)
    for run_number, first in enumerate(range(0, samples, 100)):
        if run_number % THREADS == 0:
            forge.slice(100 * MS)
        nodes = sorted(leaves[first:first + 100])
        for column, value in ("time", MS), ("samples", 1):
            forge.put(COSTS, run_number % THREADS + 1, 0, 0, COLUMNS.index(column), [(node, value) for node in nodes])
    forge.save(path)


def choices(command: str, option: str) -> list[str]:
    listed = re.search(rf"--{option} .*\n((?: {{10}}.*\n)+)", run([RINGPROF, command, "--help"]).stdout)
    return [line.split()[0] for line in listed[1].splitlines()] if listed else []


def commands(path: str) -> dict[str, Command]:
    views = [view for view in choices("report", "view")
             if not subprocess.run([RINGPROF, "report", "--view", view, "tiny.rprof"], capture_output=True).returncode]
    return {**{f"--view {view}": ["report", "--view", view, path] for view in views},
            **{f"export -f {name}": ["export", "-f", name, path] for name in choices("export", "format")},
            "annotate": ["annotate", "function_1", path], "diff": ["diff", path, path]}


def cost_of(arguments: Command) -> tuple[float, float]:
    """Seconds and megabytes. A child of Python would count Python's memory in its own peak."""
    wall_s = run(["time", "-f", "%M", "-o", "peak", RINGPROF, *arguments, "-o", "/dev/null"]).wall_s
    return wall_s, int(Path("peak").read_text()) * 1024 / 1e6


def rows(options: Options) -> Iterator[Row | Table]:
    large_profile("tiny.rprof", 100, 1000)
    large_profile("large.rprof", 100_000, 1_000_000)
    large_profile("larger.rprof", 1_000_000, 10_000_000)
    large = {name: min(cost_of(command) for _ in range(options.rounds))
             for name, command in commands("large.rprof").items()}
    larger = {name: min(cost_of(command) for _ in range(options.rounds))
              for name, command in commands("larger.rprof").items()}

    slowest = max(large, key=lambda name: large[name][0])
    largest = max(large, key=lambda name: large[name][1])
    steepest = max(large, key=lambda name: larger[name][0] / large[name][0])
    what = "view or export of 1 million samples on 100,000 stacks"
    yield at_most(f"slowest {what}", large[slowest][0], 1, "s", slowest)
    yield at_most(f"largest {what}", large[largest][1], 200, "MB", largest)
    yield at_most("time for ten times that, at worst", larger[steepest][0] / large[steepest][0], 11, "times", steepest)
    growth = {name: larger[name][1] / large[name][1] for name in large}
    yield at_most("memory for ten times that, at worst", max(growth.values()), 11, "times",
                  max(growth, key=growth.__getitem__))
    yield Table("Reading 1 million samples on 100,000 stacks, and ten times that",
                ["command", "s", "MB", "s, 10 times", "MB, 10 times"],
                [[name, *map(number, (*large[name], *larger[name]))] for name in large])
