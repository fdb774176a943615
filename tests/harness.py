"""What the end-to-end tests share: the built product, and readers for its plain outputs."""

import ctypes.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD_DIR", SOURCE / "build")).resolve()
RINGPROF = BUILD / "bin/ringprof"
LIBRARY = BUILD / "lib/libringprof.so"
SUBJECTS = BUILD / "tests/subjects"
PYTHON = sys.executable
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
WITH_ASAN = CACHE["RINGPROF_SANITIZE"].startswith("address")
WITH_BUNDLE = (BUILD / "lib/ringprof").exists()
WITH_GCOV = CACHE["RINGPROF_COVERAGE"] == "ON"
# Where `bootstrap` has put what the system lacks, if it has.
TOOLCHAIN = Path(CACHE["CMAKE_TOOLCHAIN_FILE"]).parent if "CMAKE_TOOLCHAIN_FILE" in CACHE else None
IS_UNPACKED = bool(TOOLCHAIN) and (TOOLCHAIN / "root").exists()
# Not every distribution has them.
OPTIONAL_TOOLS = {"callgrind_annotate", "clang", "clang++", "dwz", "go", "ld.gold", "ld.lld", "ld.mold", "man",
                  "musl-gcc", "node", "rustc", "strace", "zsh"}


def find_file(pattern):
    """A file of a package, by its path under /usr, or None."""
    prefixes = [TOOLCHAIN, TOOLCHAIN / "usr", TOOLCHAIN / "root/usr"] if TOOLCHAIN else []
    return next((path for prefix in [*prefixes, Path("/usr")] for path in prefix.glob(pattern)), None)


def find_library(name):
    """A name for LD_PRELOAD. Skips the test if there is none."""
    path = find_file(f"lib/lib{name}.so.*") or ctypes.util.find_library(name)
    return str(path or pytest.skip(f"lib{name} is not installed"))


def with_allocator(name):
    """The environment for `record` to run a program on that allocator, or with None on glibc's."""
    if name and WITH_ASAN:
        pytest.skip("`record` would run on both that allocator and AddressSanitizer's")
    return {"LD_PRELOAD": find_library(name) if name else ""}


def skip_without_tools(command):
    for word in command:
        tool = str(word).replace("-fuse-ld=", "ld.")
        if tool in OPTIONAL_TOOLS and not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def run(*command, status=0, env=None, timeout=120, **options):
    """Runs a command and checks its status (None: any). `env` adds to the environment."""
    skip_without_tools(command)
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
