"""Wrappers are told by what their code does, and their callers are charged."""

import platform
import re
from pathlib import Path

import pytest

from harness import folded, listing, record, ringprof, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code is followed")

SOURCE = Path(__file__).resolve().parent / "shapes.c"
CASES = re.findall(r"X\((\w+), ((?:wrap|keep)_\w+)\(", SOURCE.read_text())
ROWS = {callee if callee.startswith("keep_") else f"use_{name}" for name, callee in CASES}
ROWS_WITHOUT_INLINING = ROWS - {"keep_inlined"} | {"use_17"}


def record_shapes(command, strip=False):
    """Returns the names that a report gives to the functions that are stripped of theirs."""
    run(*command.split(), SOURCE, "-pthread", "-o", "app")
    symbols = re.findall(r"(\w+) [tT] (\w+)", run("nm", "app").stdout)
    if strip:
        run("objcopy", "--only-keep-debug", "app", "app.debug")
        run("strip", "app")
    record("./app", mode="allocations")
    Path("app").unlink()
    return {f"app+{int(address, 16):#x}": name for address, name in symbols}


def rows(*flags, names=None):
    found = {(names or {}).get(name, name) for name in listing(*flags)}
    return {name for name in found if name.startswith(("use_", "keep_", "wrap_", "main"))}


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_wrappers_lose_their_rows_and_constructors_keep_them(compiler, flags):
    record_shapes(f"{compiler} {flags} -g")
    assert rows() == ROWS


@pytest.mark.parametrize("command", ["gcc -O0", "gcc -O2 -fno-plt -fstack-protector-all -fcf-protection",
                                     "gcc -O3 -no-pie -fno-pie", "clang -O0", "clang -O2"])
def test_stripping_changes_nothing(command):
    assert rows(names=record_shapes(command, strip=True)) == ROWS_WITHOUT_INLINING


def test_the_verdict_outlasts_naming_from_a_debug_file():
    record_shapes("gcc -O2 -g -Wl,--build-id", strip=True)
    assert {name for name in rows("--debug-dir", ".") if "inlined" not in name} == \
        {name for name in ROWS if "inlined" not in name}


def test_raw_keeps_wrappers_and_the_note_names_the_heaviest():
    record_shapes("gcc -O0 -g")
    assert {"wrap_checked", "wrap_locked", "wrap_inlined"} <= rows("--raw")
    assert listing("--raw")["TOTAL"] == listing()["TOTAL"]
    assert "wrappers" not in ringprof("report", "--raw", "out.rprof").stderr
    assert re.search(r"\(--raw keeps them\): wrap_checked, wrap_inlined, wrap_product, \w+, \w+ and \d+ more\n",
                     ringprof("report", "out.rprof").stderr)
    assert "them): wrap_locked\n" in ringprof("report", "--focus", "wrap_locked", "out.rprof").stderr
    assert [stack[-2:] for stack in folded("--focus", "wrap_outer")] == [("main", "use_chain")]
