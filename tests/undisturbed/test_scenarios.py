"""Each scenario ends and prints as it does bare, its marker is recorded, and the report says how it ended."""

import os
import signal

import pytest
from harness import SUBJECTS, folded, preload, record, run, under
from recordings import ENDINGS, PROCESSES, finished_notes, shell_status

CANNOT_RUN_HERE = 77
PROGRAMS = [SUBJECTS / f"undisturbed_{area}"
            for area in ("confined", "endings", "handlers", "masks", "processes", "stacks")]
MARKS = {"root_is_dropped": pytest.mark.root}
SCENARIOS = [pytest.param(program, name, int(status), id=name, marks=MARKS.get(name, ())) for program in PROGRAMS
             for name, status in map(str.split, reversed(run(program).stdout.splitlines()))]


def check(start, program, name, status, mode):
    bare = run(program, name, status=None, timeout=30)
    if bare.returncode == CANNOT_RUN_HERE:
        pytest.skip("this machine does not allow it")
    profiled = start(program, name, mode=mode, env={"RINGPROF_RATE": os.environ.get("SCENARIO_RATE", "")},
                     status=None, timeout=30)
    assert (shell_status(bare), bare.stderr) == (status, "")
    assert (shell_status(profiled), profiled.stderr, profiled.stdout) == (status, "", bare.stdout)

    notes = finished_notes()
    assert "cut short (" not in notes
    assert under(folded("--metric", "time"), "marker") > 0
    if "allocations" in mode:
        assert under(folded("--metric", "bytes"), "marker") >= 12345
    return notes


@pytest.mark.parametrize("program, name, status", SCENARIOS)
def test_recorded(program, name, status):
    notes = check(record, program, name, status, os.environ.get("SCENARIO_MODE", "time,allocations"))
    if status > 128:
        assert f"was killed by {signal.Signals(status - 128).name}" in notes
    elif status:
        assert f"exited with status {status}" in notes


@pytest.mark.parametrize("program, name, status",
                         [s for s in SCENARIOS if s.values[0] in (ENDINGS, PROCESSES) or "threads" in s.id])
def test_preloaded(program, name, status):
    check(preload, program, name, status, "time")


def test_a_fork_in_a_handler_where_children_are_left_out():
    record(SUBJECTS / "undisturbed_handlers", "fork_in_handler", mode="time,allocations", flags=["--no-children"])
