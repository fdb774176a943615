"""`allocations` sees Python's objects, each once."""

import json
from collections import Counter

import pytest

from harness import listing, record, run
from pythons import PROGRAMS, SOME, on, python_frames, stacks

OBJECTS = PROGRAMS / "objects.py"


def live_by_line():
    found = Counter()
    for stack, size in stacks("--metric", "live", "--focus", "^make ").items():
        found[python_frames(stack)[-1][1]] += size
    return found


def traced(python, runner=run, **options):
    sizes = json.loads(runner(python, OBJECTS, "trace", **options).stdout)
    large = {int(line): size for line, size in sizes.items() if size > 150_000}
    assert len(large) >= 8
    return large


def check_against_tracemalloc(python, tolerance, flags=(), env=None):
    truth = traced(python, env=env)
    record(python, OBJECTS, mode="allocations", flags=flags, env=env)
    found = live_by_line()
    assert {line: found[line] for line in truth} == pytest.approx(truth, rel=tolerance)


@on()
def test_bytes_by_line_are_those_of_tracemalloc(python):
    check_against_tracemalloc(python, 0.01)


@on("system", "3.15")
@pytest.mark.parametrize("allocator", ["malloc", "pymalloc", "debug"])
def test_with_another_allocator(python, allocator):
    check_against_tracemalloc(python, 0.01, env={"PYTHONMALLOC": allocator})


@on()
def test_stacks_that_repeat_and_look_alike_are_told_apart(python):
    printed = record(python, PROGRAMS / "repeats.py", mode="allocations").stdout
    truth = {tuple(words[:3]): int(words[3]) for words in map(str.split, printed.splitlines())}
    found = Counter()
    for stack, size in stacks("--metric", "bytes", "--focus", "^leaf ").items():
        made, through, leaf = python_frames(stack)[-3:]
        found[made[0], through[0], str(leaf[1])] += size
    # The interpreter allocates a little for itself there, in the first calls.
    assert len(truth) == 160 and {key: found[key] for key in truth} == pytest.approx(truth, abs=1000)


@SOME
def test_sampled(python):
    """The smallest line has 800 samples, so the bound is seven standard errors."""
    check_against_tracemalloc(python, 0.25, flags=["--sample-bytes", "256"])
    estimate = listing("--metric", "live", "--focus", "^make ")["TOTAL"]
    assert estimate == pytest.approx(sum(traced(python).values()), rel=0.03)


@on("system", "3.14t")
def test_tracemalloc_still_works(python):
    assert traced(python, record, mode="allocations") == pytest.approx(traced(python), rel=0.001)


@on("system")
def test_arenas_are_not_counted_again_as_mappings(python):
    record(python, OBJECTS, mode="allocations")
    mapped = listing("--metric", "peak", "--memory", "mapped").get("TOTAL", 0)
    assert mapped < listing("--metric", "peak")["TOTAL"] / 100
