"""running and static programs, sampled from outside, beside perf (four minutes)"""

import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from ..attaching import METHODS, UNPRIVILEGED, attached, output, stacks, started
from ..measure import BUILD, PROFILE, RINGPROF, SOURCE, Command, recorded, subject
from ..programs import INPUTS
from ..results import Options, Row, at_most, number, size

SHARES, PATIENT = (BUILD / f"tests/subjects/attached_{name}" for name in ("shares", "patient"))
TRUTH = {"heavy": 60, "middle": 30, "light": 10}


def judge(what: str, used_ms: int) -> Row:
    found = stacks()
    total = sum(found.values())
    shares = {name: 100 * sum(ms for stack, ms in found.items() if {name, f"main.{name}"} & set(stack)) / total
              for name in TRUTH}
    worst, error = max(abs(shares[name] - TRUTH[name]) for name in TRUTH), 100 * (total / used_ms - 1)
    whole = 100 - 100 * sum(ms for stack, ms in found.items() if stack[0] in ("[truncated]", "[unsampled]")) / total
    return Row(f"{what}: worst share, total, whole stacks", f"{worst:.1f} points, {error:+.1f}%, {whole:.1f}%",
               "3 points, 5%, 99%", worst <= 3 and abs(error) <= 5 and whole >= 99)


def accuracy() -> Iterator[Row]:
    source: Command = ["-O2", "-g", "-D_GNU_SOURCE", "-I", SOURCE, SOURCE / "tests/attached/shares.c", "-pthread"]
    builds: dict[str, Command] = {
        "static C": ["gcc", "-static", "-o", "program", *source],
        "musl": ["musl-gcc", "-o", "program", *source],
        "static musl": ["musl-gcc", "-static", "-o", "program", *source],
        "Go": ["go", "build", "-o", "program", INPUTS / "shares.go"],
        "stripped Go": ["go", "build", "-ldflags=-s -w", "-o", "program", INPUTS / "shares.go"]}
    Path("Makefile").write_text("all:\n\t@./program 3000\n")
    for method, prefix in METHODS.items():
        for depth in "flat", "deep":
            with started([*UNPRIVILEGED, SHARES, 5000, "wait", depth]) as program:
                assert program.stdin and program.stdout
                program.stdout.readline()
                with attached(prefix, program.pid):
                    program.stdin.close()
                    used_ms = int(program.stdout.read())
            yield judge(f"running, {depth}, {method}", used_ms)
    for name, build in builds.items():
        Path("program").unlink(missing_ok=True)
        output(build)
        for method, prefix in METHODS.items():
            for place, command in {"alone": ["./program", "3000"], "under make": ["make"]}.items():
                yield judge(f"{name}, {place}, {method}", int(output([*prefix, *recorded(command, "time")])))


def kills() -> Row:
    chance = random.Random(1)
    with started([*UNPRIVILEGED, PATIENT]) as program:
        assert program.stdin and program.stdout
        program.stdout.readline()
        for turn in range(1000):
            prefix = METHODS["ptrace" if turn % 4 else "perf"]
            with started([*prefix, RINGPROF, "record", "-o", "/dev/null", "-p", program.pid]) as recorder:
                time.sleep(chance.uniform(0, 0.08))
                recorder.kill()
        time.sleep(0.5)
        held = [path for path in Path(f"/proc/{program.pid}/task").glob("*/status")
                if "TracerPid:\t0" not in path.read_text() or "stop" in path.read_text()]
        program.stdin.close()
        is_well = not held and program.wait() == 0
    return Row("1,000 attaches ended by SIGKILL: a failed call, a short sleep or a stopped thread",
               "none" if is_well else "some", "none", is_well)


def stolen(options: Options) -> Row:
    """The program measures its own interruptions. It starts once the recorder is under way."""
    recorders: dict[str, Command] = {"none": ["sleep"],
                                     "ours": [RINGPROF, "record", "-q", "-o", PROFILE, "-p"],
                                     "perf": ["perf", "record", "-o", "perf.data", "-F", 1000, "--call-graph",
                                              "dwarf", "-p"]}
    us: dict[str, list[float]] = {name: [] for name in recorders}
    for name in list(recorders) * (2 * options.rounds + 1):
        with started(["sh", "-c", 'read line; exec "$0" none', subject("stolen")]) as program:
            with started([*recorders[name], program.pid]):
                time.sleep(0.7)
                us[name].append(float(program.communicate("\n")[0].split()[0]))
    none, ours, perf = (statistics.median(us[name]) for name in recorders)
    return at_most("time taken from the target at 1,000 Hz, against perf", (ours - none) / (perf - none), 1, "times",
                   f"{number(ours - none)} and {number(perf - none)} µs a second")


def timed(command: Command) -> float:
    start = time.perf_counter()
    output(command)
    return time.perf_counter() - start


def beside_perf() -> Iterator[Row]:
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(printf('%d', i * i)) FROM n"
    with started(["sqlite3", ":memory:", query]) as program:
        time.sleep(0.2)
        ours_s = timed([RINGPROF, "record", "-o", PROFILE, "-p", program.pid, "--duration", "10s"]) - 10
        perf_s = timed(["perf", "record", "-o", "perf.data", "-F", 1000, "--call-graph", "dwarf", "-p", program.pid,
                        "--", "sleep", 10]) - 10
    perf_s += timed(["perf", "report", "--stdio", "-i", "perf.data"])
    ours, perf = os.path.getsize(PROFILE), os.path.getsize("perf.data")
    yield at_most("the file of 10 s, against perf's", ours / perf, 0.01, "times", f"{size(ours)} and {size(perf)}")
    yield at_most("time to an answer beyond those 10 s", ours_s / perf_s, 0.1, "times",
                  f"{number(1000 * ours_s)} and {number(1000 * perf_s)} ms")


def first_sample(method: str, options: Options) -> Row:
    """To the end of the first time slice that has one."""
    ms = []
    with started([*UNPRIVILEGED, subject("crowd")]) as program:
        assert program.stdout
        program.stdout.readline()
        for _ in range(2 * options.rounds + 1):
            time.sleep(1.5)  # The kernel switches perf off a second after its last use.
            start_ms = 1000 * time.time()
            subprocess.run([str(word) for word in [*METHODS[method], RINGPROF, "record", "-q", "-o", PROFILE, "-p",
                                                   program.pid, "--duration", "0.1"]], check=True)
            document = json.loads(output([RINGPROF, "export", "-f", "json", PROFILE]))
            first = min(group["slice"] for group in document["metrics"][0]["costs"])
            ms.append(document["start_unix_ms"] + document["slices"][first]["end_ns"] / 1e6 - start_ms)
    return at_most(f"from the command to the first sample, 100 threads, {method}", statistics.median(ms), 50, "ms")


def rows(options: Options) -> Iterator[Row]:
    os.chmod(".", 0o777)
    yield stolen(options)
    yield from beside_perf()
    yield from (first_sample(method, options) for method in METHODS)
    yield from accuracy()
    yield kills()
