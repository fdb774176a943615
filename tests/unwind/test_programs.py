"""The unwinder against libunwind's own walk, on real programs, from allocations and from signals."""

import os
import platform
import re
import shutil

import pytest

from harness import PYTHON, SUBJECTS, WITH_BUNDLE, run

# On AArch64, libunwind's own walk crashes when a signal meets some of a real program's code.
COMPARED = ["hook"] if platform.machine() == "aarch64" else ["hook", "signal"]

PYTHON_SCRIPT = """
import collections, decimal, json, re, zlib
words = [json.loads(json.dumps({"n": str(decimal.Decimal(n) / 7)}))["n"] for n in range(20000)]
print(len(zlib.compress(" ".join(sorted(words, key=lambda word: re.sub("1+", "", word))).encode())))
"""
SQL = """
create table t as with recursive c(n) as (select 1 union all select n + 1 from c limit 60000)
    select n, hex(n * 7919 % 10007) as word from c;
create index i on t(word);
select count(*), max(length(g)) from (select group_concat(n) as g from t group by word);
"""
CXX = """
#include <map>
#include <string>
std::map<std::string, std::map<int, std::string>> table = { { "one", { { 1, "two" } } } };
"""
GO = """
package main

// #include <signal.h>
// #include <stdlib.h>
// static struct sigaction ours;
// __attribute__((constructor)) static void save_handler(void) { sigaction(SIGPROF, NULL, &ours); }
// static void restore_handler(void) { sigaction(SIGPROF, &ours, NULL); }
// static void allocate(void) { void *volatile block = malloc(1); free(block); }
import "C"
import "runtime"

func init() { runtime.LockOSThread() }

func descend(depth int) int {
    if depth > 0 {
        return descend(depth-1) + 1
    }
    C.allocate()
    for turn := 0; turn < 200000; turn++ {
        depth ^= turn
    }
    return depth
}

func main() {
    C.restore_handler()
    for depth := 0; depth < 900; depth++ {
        descend(depth)
    }
    C.exit(0)
}
"""


def walk(*command, tick_us=250, every=23, reference=1, **options):
    """{"hook" or "signal": {counter: value}}. A difference from libunwind fails the program."""
    slowdown = int(os.environ.get("SLOWDOWN", 1))  # Or an emulated processor does nothing but compare.
    tick_us, every = tick_us * slowdown, every * slowdown
    result = run(*command, **options, env={
        "LD_PRELOAD": str(SUBJECTS / "libunwind_compare.so"), "PYTHONMALLOC": "malloc",
        "COMPARE_SIGNALS": str(int("signal" in COMPARED)),
        # On AArch64, glibc's table for lazy binding is 16 bytes off, which cuts stacks.
        "LD_BIND_NOW": "1" if platform.machine() == "aarch64" else "",
        "COMPARE_TICK_US": str(tick_us), "COMPARE_EVERY": str(every), "COMPARE_REFERENCE": str(reference)})
    return {source: {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", counters)}
            for source, counters in re.findall(r"^(hook|signal): (.*)", result.stderr, re.MULTILINE)}


def python():
    return [PYTHON, "-"], PYTHON_SCRIPT


def sqlite():
    return ["sqlite3", ":memory:"], SQL


def cc1plus():
    source = run("g++", "-E", "-x", "c++", "-", input=CXX).stdout
    return [run("g++", "-print-prog-name=cc1plus").stdout.strip(), "-quiet", "-fpreprocessed", "-O2", "-o",
            "out.s"], source


@pytest.mark.parametrize("program", [python, sqlite, cc1plus])
def test_stacks_are_whole_and_the_same_as_libunwinds(program):
    command, text = program()
    totals = walk(*command, input=text)
    for source in "hook", "signal":
        assert totals[source]["compared" if source in COMPARED else "walks"] >= 20
        assert totals[source]["different"] == 0
        assert totals[source]["truncated"] <= totals[source]["walks"] / 100
    assert totals["hook"]["at_sites"] > totals["hook"]["walks"] / 4
    assert totals["hook"]["kept"] > totals["hook"]["frames"] / 2


def test_without_libunwind_walks_follow_frame_pointers(tmp_path):
    if WITH_BUNDLE:
        pytest.skip("it is always there")
    for name in "x86_64", "aarch64":
        (tmp_path / f"libunwind-{name}.so.8").write_text("not a library")
    run(SUBJECTS / "unwind_shapes_framed", "frame_pointers_only",
        env={"LD_LIBRARY_PATH": str(tmp_path), "COMPARE_REFERENCE": "0"})


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_go_stacks_are_walked(tmp_path):
    (tmp_path / "main.go").write_text(GO)
    run("go", "build", "-o", "main", "main.go", timeout=500)
    result = walk("./main", reference=0)
    assert result["hook"]["walks"] >= 900
    assert result["signal"]["frames"] > 100 * result["signal"]["walks"] > 0
    assert result["signal"]["truncated"] < result["signal"]["walks"] / 2
