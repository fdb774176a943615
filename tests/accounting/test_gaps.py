"""Heap figures stay true across pauses, lost events, and hooks that never finish."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import RINGPROF, SUBJECTS, folded, listing, ringprof, under


@contextmanager
def stepped(*scenario, flags=()):
    """Yields the recording once its first step is done, and a function that has it take the next."""
    command = [RINGPROF, "record", "-q", "-m", "allocations", "-o", "out.rprof", *flags]
    with subprocess.Popen([*command, SUBJECTS / "accounting_gaps", *scenario], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def step():
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "ready\n"
        assert process.stdout.readline() == "ready\n"
        yield process, step
        process.communicate(timeout=60)
    assert process.returncode == 0


def await_next_file():
    for _ in range(2):  # The first may have been begun before this call.
        before, deadline = os.stat("out.rprof").st_ino, time.monotonic() + 30
        while os.stat("out.rprof").st_ino == before:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def collector_of(record):
    program = Path(f"/proc/{record.pid}/task/{record.pid}/children").read_text().split()[0]
    variables = dict(entry.split("=", 1) for entry in Path(f"/proc/{program}/environ").read_text().split("\0") if entry)
    return int(variables["RINGPROF_SESSION"].split(".")[2])


def last_peak():
    """Of the latest file in which the small block was allocated."""
    peaks = [listing("--metric", "peak", profile=path) for path in sorted(Path().glob("out*.rprof"))]
    return [peak for peak in peaks if "allocate_and_free" in peak][-1]


def test_blocks_that_are_freed_during_a_pause_are_not_live():
    with stepped("frees_in_the_middle", flags=["--rotate", "200ms"]) as (_, step):
        ringprof("control", "stop", "out.rprof")
        step()
        ringprof("control", "start", "out.rprof")
        await_next_file()
        step()
    assert last_peak() == {"allocate_and_free": 10, "keep": 7, "TOTAL": 17}
    live = ringprof("export", "-f", "folded", "--metric", "live", *Path().glob("out*.rprof")).stdout
    assert "keep 7" in live and "fill" not in live


def test_blocks_whose_frees_were_lost_are_not_live_and_every_later_file_says_so():
    with stepped("frees_in_the_middle", flags=["--rotate", "200ms"]) as (record, step):
        collector = collector_of(record)
        os.kill(collector, signal.SIGSTOP)
        try:
            step()
        finally:
            os.kill(collector, signal.SIGCONT)
        await_next_file()
        step()
        await_next_file()
    assert last_peak() == {"allocate_and_free": 10, "TOTAL": 10}
    assert "some frees in accounting_gaps were missed" in ringprof("report", "out.rprof").stderr


@pytest.mark.parametrize("way", ["jump", "context", "hold"])
def test_a_hook_that_is_interrupted_holds_nothing_back(way):
    with stepped("escapes_from_hooks", way):
        assert under(folded("--metric", "calls"), "afterwards") == 1000
    live = folded("--metric", "live")
    assert under(live, "afterwards") == 40_000
    assert under(live, "churn") <= (0 if way == "hold" else 200 * 24)  # A jump may drop the block in hand.
    assert ringprof("report", "out.rprof").stderr == ""
