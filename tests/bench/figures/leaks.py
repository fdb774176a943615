"""the scan for leaks, beside valgrind and LeakSanitizer (six minutes, and 6 GB)"""

import ctypes.util
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from ..measure import BUILD, PROFILE, RINGPROF, Command, in_turns, recorded, run, wall_s
from ..programs import ENVIRONMENT, INPUTS, MAIN, PROGRAMS
from ..results import Options, Row, Table, at_most, number

SUBJECT = BUILD / "tests/subjects/memory_leaks"
VALGRIND = ["valgrind", "--leak-check=full", "--run-libc-freeres=no", "--run-cxx-freeres=no", "--log-file=valgrind.log"]


def costs(options: Options) -> Iterator[Row | Table]:
    settings = ["env", *(f"{name}={value}" for name, value in ENVIRONMENT.items())]
    sanitizer = [f"LD_PRELOAD={ctypes.util.find_library('lsan')}", "LSAN_OPTIONS=exitcode=0"]
    lines, ratios = [], []
    for name in options.programs or MAIN:
        command = PROGRAMS[name]()
        times = in_turns(options.rounds, {"bare": [*settings, *command],
                                          "ours": [*settings, *recorded(command, "leaks")],
                                          "lsan": [*settings, *sanitizer, *command]}, wall_s)
        times["valgrind"] = run([*settings, *VALGRIND, *command]).wall_s
        added = {key: max(times[key] - times["bare"], 0.001) for key in ("ours", "valgrind", "lsan")}
        ratios.append((added["ours"] / added["valgrind"], added["ours"] / added["lsan"]))
        lines.append([name, *map(number, [times["bare"], *added.values()])])
    for peer, limit, column in zip(["valgrind", "LeakSanitizer"], [1 / 20, 1 / 2], zip(*ratios)):
        yield at_most(f"the time that `leaks` adds, over {peer}'s", statistics.geometric_mean(column), limit, "",
                      f"at worst {number(max(column))}")
    yield Table("Seconds bare, and seconds added.", ["program", "bare", "ringprof", "valgrind", "LeakSanitizer"], lines)


def lost_bytes() -> int:
    found = re.search(r"^ *(\d+) TOTAL$", run([RINGPROF, "report", "--metric", "lost", PROFILE]).stdout, re.M)
    return int(found[1]) if found else 0


def verdicts() -> Iterator[Row]:
    run(["gcc", "-E", "-D_GNU_SOURCE", "-I", INPUTS.parents[2], INPUTS.parents[1] / "memory/leaks.c", "-o", "unit.i"])
    run(["git", "init", "-q", "repository"])
    commands: dict[str, Command] = {
        "bash": ["bash", "-c", "f() { local x=$1; }; for i in {1..99}; do a[i]=$i; f $i; done; echo ${a[*]}"],
        "git": ["git", "-C", "repository", "status"],
        "python3": ["/usr/bin/python3", "-c", "import decimal, json, ssl; print(json.dumps([1]))"],
        "sqlite3": ["sqlite3", ":memory:", "create table t(a); insert into t values(1); select * from t"],
        "cc1": [run(["gcc", "-print-prog-name=cc1"]).stdout.strip(), "-quiet", "-O2", "unit.i", "-o", "unit.s"],
        "perl": ["perl", "-e", "my %h = map { $_, 1 } 1..100"]}
    for name, command in commands.items():
        run([*VALGRIND, *command])
        theirs = sum(int(count.replace(",", "")) for count in
                     re.findall(r"(?:definitely|indirectly) lost: ([\d,]+)", Path("valgrind.log").read_text()))
        run(recorded(command, "leaks"))
        ours = lost_bytes()
        yield Row(f"{name}: lost bytes, and valgrind's", f"{ours:,} and {theirs:,}", "from 99% to 100%",
                  0.99 * theirs <= ours <= theirs)


def scaling() -> Iterator[Row]:
    per_block = []
    for count in 5_000_000, 50_000_000:
        times = in_turns(1, {mode: recorded([SUBJECT, "long_lists", count], mode) for mode in ("allocations", "leaks")},
                         wall_s)
        per_block.append(1e9 * (times["leaks"] - times["allocations"]) / count)
    yield at_most("the scan's time for a block, at 50 million over 5 million", per_block[1] / per_block[0], 1.5, "",
                  f"{number(per_block[1])} ns")


def rows(options: Options) -> Iterator[Row | Table]:
    yield from verdicts()
    yield from scaling()
    yield from costs(options)
