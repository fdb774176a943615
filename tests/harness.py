"""What the end-to-end tests share: the built product, and readers for its plain outputs."""

import os
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD_DIR", SOURCE / "build")).resolve()
RINGPROF = BUILD / "bin/ringprof"
LIBRARY = BUILD / "lib/libringprof.so"
SUBJECTS = BUILD / "tests/subjects"
WITH_ASAN = "RINGPROF_SANITIZE:STRING=address" in (BUILD / "CMakeCache.txt").read_text()
WITH_BUNDLE = (BUILD / "lib/ringprof").exists()
WITH_GCOV = "RINGPROF_COVERAGE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


def run(*command, status=0, env=None, timeout=120, **options):
    """Runs a command and checks its status (None: any). `env` adds to the environment."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], env=os.environ | (env or {}), timeout=timeout,
                            capture_output=True, text=True, errors="surrogateescape", **options)
    assert status is None or result.returncode == status, f"{command}: {result.returncode}\n{result.stderr}"
    return result


def ringprof(*arguments, **options):
    return run(RINGPROF, *arguments, **options)


def record(*command, mode="time", flags=(), output="out.rprof", **options):
    """Records a command into the test's own folder."""
    return ringprof("record", "-q", "-m", mode, "-o", output, *flags, "--", *command, **options)


def preload(*command, mode="time", output="out.rprof", env=None, **options):
    """The same through the bare library."""
    settings = {"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": mode, "RINGPROF_OUTPUT": str(output)}
    return run(*command, env=settings | (env or {}), **options)


def parse_listings(text):
    """{heading: {name: count}}, with TOTAL among the names."""
    found = {}
    for line in text.splitlines():
        if line.startswith("profile_"):
            rows = found[line] = {}
        elif line.strip():
            count, name = line.split(maxsplit=1)
            rows[name] = rows.get(name, 0) + int(count)
    return found


def listing(*flags, profile="out.rprof"):
    """The first listing of `report`, as {name: count}."""
    return next(iter(parse_listings(ringprof("report", *flags, profile).stdout).values()), {})


def folded(*flags, profile="out.rprof"):
    """{(outermost, ..., innermost): count}"""
    found = {}
    for line in ringprof("export", "-f", "folded", *flags, profile).stdout.splitlines():
        names, count = line.rsplit(" ", 1)
        stack = tuple(names.split(";"))
        found[stack] = found.get(stack, 0) + int(count)  # Functions of different programs may share a name.
    return found


def under(stacks, name):
    """The total of the stacks that pass through a function."""
    return sum(count for stack, count in stacks.items() if name in stack)
