"""The GIL is a lock."""

import pytest

from harness import folded, listing, record, ringprof
from pythons import PROGRAMS, line_of, on, python_frames, stacks


@on("system", "3.9", "3.12", "3.15", "3.14t")
def test_who_waited_for_how_long_and_who_held_it(python):
    gil = {"PYTHON_GIL": "1"}
    waited_ms = 1000 * float(record(python, PROGRAMS / "turns.py", mode="locks,wall", env=gil).stdout)
    waits = listing("--metric", "lock_wait", "--thread", "patient", "--focus", "[GIL]")
    assert 300 < waits["wait (turns.py)"] < waited_ms + 20
    assert listing("--metric", "lock_count", "--thread", "patient", "--focus", "[GIL]")["wait (turns.py)"] <= 3
    pairs = stacks("--metric", "lock_release", "--thread", "patient")
    frames = python_frames(max(pairs, key=pairs.get))
    assert ("wait", line_of("turns.py", "wait")) in frames
    assert "hold" in dict(frames[frames.index(("wait", line_of("turns.py", "wait"))):])
    blocked = {stack[-2:]: ms for stack, ms in folded("--metric", "wall", "--thread", "patient").items()}
    assert sum(ms for end, ms in blocked.items() if end[-1] == "[GIL]") == pytest.approx(waits["TOTAL"], rel=0.25)


CRUNCH = """import threading
def crunch(): sum(n for n in range(1_500_000))
threads = [threading.Thread(target=crunch) for _ in range({})]
for thread in threads: thread.start()
for thread in threads: thread.join()"""


@on("system")
@pytest.mark.parametrize("mode", ["locks", "wall"])
def test_the_summary_says_when_threads_mostly_wait_for_it(python, mode):
    for threads, is_said in (1, False), (6, True):
        record(python, "-c", CRUNCH.format(threads), mode=mode)
        assert ("waited for the GIL" in ringprof("report", "--view", "summary", "out.rprof").stdout) == is_said
