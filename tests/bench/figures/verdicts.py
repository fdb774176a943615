"""The verdicts of `diff --fail-above`, and the report on four MPI ranks"""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..measure import BUILD, RINGPROF, SOURCE, run
from ..results import Options, Row

TRIES = 20
MILLIONS = 180  # With the 20 of prepare(), 50 more make the program 25% slower.


def ringprof(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([RINGPROF, *arguments], capture_output=True, text=True)


def gate() -> Iterator[Row]:
    passed = named = 0
    for _ in range(TRIES):
        for name, millions in ("base", MILLIONS), ("same", MILLIONS), ("slower", MILLIONS + 50):
            run([RINGPROF, "record", "-q", "-o", name, BUILD / "tests/subjects/steps", millions])
        passed += ringprof("diff", "--fail-above", "10%", "base", "same").returncode == 0
        slower = ringprof("diff", "--fail-above", "10%", "base", "slower")
        named += slower.returncode == 1 and "most of all in solve" in slower.stderr
    for what, count in ("passes the same program", passed), ("fails one 25% slower, and names the function", named):
        yield Row(f"`diff --fail-above 10%` {what}", f"{count} of {TRIES}", f"{TRIES} of {TRIES}", count == TRIES)


def ranks() -> Row:
    run(["mpicc", "-O2", "-g", "-DWITH_MPI", "-I", SOURCE, SOURCE / "tests/report/steps.c", "-o", "steps"])
    run(["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", 4,
         RINGPROF, "record", "-q", "./steps", MILLIONS])
    notes = ringprof("report", *Path().glob("*.rprof")).stderr
    spread = next((line.partition(": ")[2] for line in notes.splitlines() if "4 ranks" in line), "no spread")
    return Row("four Open MPI ranks, of which rank 2 is slow in `solve`", spread, "both named",
               spread.endswith("rank 2, which stands out in solve"))


def rows(options: Options) -> Iterator[Row]:
    yield from gate()
    yield ranks()
