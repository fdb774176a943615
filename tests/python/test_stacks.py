"""Python's frames are those that Python itself sees, in their true order among the native ones."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import folded, listing, record, ringprof, run
from pythons import PROGRAMS, SOME, is_python, line_of, on, python_frames, stacks

NAMES = {
    "class body": "Shape", "constructor": "Shape.__init__", "closure": "Shape.method.<locals>.inner",
    "property": "Shape.area", "wide name": "Shape.Inner.größe_一_𠀀", "lambda": "main.<locals>.<lambda>",
    "expression": "main.<locals>.<genexpr>", "coroutine": "fetch", "thread": "Thread.run",
}


def short(frames):
    return [[name.rsplit(".", 1)[-1], line] for name, line in frames]


def check_callback(stack):
    names = " ".join(name for name, _ in stack)
    assert re.search(r"main \(points.py\) .*ffi_call.* (__GI_+)?qsort.* compare \(points.py\) point", names), names
    assert "_PyEval" not in names


@on()
def test_allocations_have_the_stacks_that_traceback_has(python):
    points = json.loads(record(python, PROGRAMS / "points.py", "allocate", mode="allocations").stdout)
    by_size = {size // 1000: stack for stack, size in stacks("--focus", "^point ", "--ignore", "^note ").items()}
    found = {label: by_size[point["size"] // 1000] for label, point in points.items()}
    assert len(points) == 19
    for label, point in points.items():
        assert short(python_frames(found[label])) == point["frames"], label
        assert found[label][0][0] != "[truncated]", label
    assert {label: python_frames(found[label])[-2][0] for label in NAMES} == NAMES
    assert python_frames(found["closure"])[-4][0] == "decorate.<locals>.wrapper"
    check_callback(found["callback"])


@on()
def test_so_have_blocked_threads(python):
    points = json.loads(record(python, PROGRAMS / "points.py", "sleep", mode="wall").stdout)
    found = {json.dumps(short(python_frames(stack))[:-1]): stack for stack in stacks("--focus", "^point ")}
    missing = [label for label, point in points.items() if json.dumps(point["frames"]) not in found]
    assert missing == []
    check_callback(found[json.dumps(points["callback"]["frames"])])


ORDERS = {
    "plain": ["<module>", "timed", "Worker.plain"],
    "generator": ["<module>", "timed", "<lambda>", "produce"],
    "callback": ["<module>", "timed", "sort", "qsort", "compare"],
    "thread": ["Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run", "timed", "background"],
}


def check_shares(*command):
    took = json.loads(record(*command, PROGRAMS / "shares.py").stdout)
    found = dict.fromkeys(took, 0)
    for stack, ns in stacks().items():
        frames = [(name.split(" (")[0], line) for name, line in stack if is_python(name) or "qsort" in name]
        order = list(dict.fromkeys("qsort" if "qsort" in name else name for name, _ in frames))
        for part in found:
            found[part] += ns * (order == ORDERS[part] and frames[-1][1] == line_of("shares.py", part))
    whole = sum(found.values())
    assert {part: value / whole for part, value in found.items()} == \
        pytest.approx({part: ns / sum(took.values()) for part, ns in took.items()}, abs=0.03)
    assert listing("--focus", "^timed ")["TOTAL"] == pytest.approx(sum(took.values()) / 1e6, rel=0.1)
    assert whole > 0.95 * sum(stacks("--focus", "^timed ").values())


@on()
def test_shares_lines_and_order(python):
    check_shares(python)
    threads = json.loads(ringprof("export", "-f", "json", "out.rprof").stdout)["threads"]
    assert {"MainThread", "a name longer than the kernel's, renamé"} <= {thread["name"] for thread in threads}


@on("3.12")
def test_samples_that_meet_half_built_frames_are_whole(python):
    """This version leaves them so for longest: one sample in a hundred meets one."""
    record(python, PROGRAMS / "busy.py", flags=["-F", 10000])
    found = stacks("--raw", "--thread", "busy", "--focus", "^_PyEval_EvalFrameDefault$")
    whole = sum(ns for stack, ns in found.items() if "Thread._bootstrap" in dict(python_frames(stack)[:1]))
    assert whole > 0.997 * sum(found.values()) > 0


@on("3.12", "3.15")
def test_trampolines_for_perf_change_nothing(python):
    check_shares(python, "-X", "perf")
    for process in json.loads(ringprof("export", "-f", "json", "out.rprof").stdout)["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink()
    cut = sum(ms for stack, ms in folded().items() if stack[0] == "[truncated]")
    assert cut <= 0.02 * listing()["TOTAL"]
    assert not [name for stack in folded("--focus", "^timed ") for name in stack if name.startswith("py::")]


@SOME
def test_a_name_goes_with_its_code(python):
    least = int(record(python, PROGRAMS / "made.py", 10000, mode="time,allocations", flags=["-F", 5000]).stdout)
    rows = listing("--metric", "bytes", "--focus", r"^f[0-9]{6} ")
    assert len(rows) == 10000 + 1
    sizes = {name: size - least - int(name[1:7]) for name, size in rows.items() if name != "TOTAL"}
    assert [name for name in sizes if name != f"f{name[1:7]} (<made {name[1:7]}>)"] == []
    assert len(set(list(sizes.values())[1:-1])) <= 3 and 0 <= min(sizes.values()) <= max(sizes.values()) < 1000
    for stack in stacks("--metric", "time", "--focus", r"^f[0-9]{6} "):
        name, line = python_frames(stack)[-1]
        assert line - int(name[1:]) % 7 in (1, 2)


@on()
def test_sub_interpreters(python):
    record(python, PROGRAMS / "interpreters.py", mode="allocations")
    found = {size // 1000: [name for name, _ in python_frames(stack)] for stack, size in stacks("--raw").items()}
    assert found[1001] == ["<module>", "outer", "<module>", "inner"]
    assert found[1002] == ["<module>", "outer"]


@on()
def test_the_interpreter_is_unharmed(python):
    bare = run(python, PROGRAMS / "restless.py")
    recorded = record(python, PROGRAMS / "restless.py", mode="time,allocations,wall,locks", flags=["-F", 10000])
    assert (recorded.stdout, recorded.stderr) == (bare.stdout, bare.stderr)
    deep = [stack for stack in folded("--metric", "calls", "--focus", r"\[frames omitted]") if len(stack) > 100]
    assert any(stack.count("descend (restless.py)") > 100 for stack in deep)


@on("3.13")
def test_sub_interpreters_that_go_meanwhile(python):
    record(python, PROGRAMS / "passing.py", mode="allocations", env={"MALLOC_MMAP_THRESHOLD_": "131072"})
    assert listing("--metric", "calls", "--focus", "^churn ")["TOTAL"] > 100


@on("3.10", "3.13")
def test_greenlets(python):
    if run(python, "-c", "import greenlet", status=None).returncode:
        pytest.skip("greenlet is missing")
    record(python, PROGRAMS / "greenlets.py", flags=["-F", 2000])
    leaves = Counter()
    for stack, time in folded("--focus", "^body ").items():
        leaves[stack[-1]] += time
    assert max(leaves, key=leaves.get) == "work (greenlets.py)"
