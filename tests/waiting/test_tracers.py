"""`wall` where Yama lets only a process's ancestors, and one tracer that it names, see where it is blocked."""

from pathlib import Path

import pytest
from harness import LIBRARY, SUBJECTS, folded, preload, record, ringprof, run, under
from pytest import approx
from serving import measured_ms, until

TRACERS = SUBJECTS / "waiting_tracers"
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
IDLE = {"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": ""}
needs_yama = pytest.mark.skipif(not YAMA.exists() or int(YAMA.read_text()) != 1, reason="needs Yama's ptrace_scope 1")


def notes():
    return ringprof("report", "out.rprof").stderr


def check_seen(result):
    until(lambda: "still being recorded" not in notes())
    assert under(folded(), "doze") == approx(measured_ms(result)["doze"], rel=0.1)


@pytest.mark.parametrize("start", [record, preload])
@pytest.mark.parametrize("steps", ["daemon", "daemon exec", "fork exec_in_thread"])
def test_the_whole_tree_is_seen(start, steps):
    check_seen(start(TRACERS, *steps.split(), "doze", mode="wall"))
    assert "[blocked]" not in notes()


@needs_yama
@pytest.mark.parametrize("steps", ["allow_any", "allow_none", "allow_parent allow_none exec", "allow_parent fork",
                                   "allow_parent fork exec"])
def test_a_program_is_seen_unless_another_tracer_has_the_place(steps):
    check_seen(record(TRACERS, *steps.split(), "doze", mode="wall"))


@needs_yama
def test_a_program_with_another_tracer_keeps_its_time_and_has_a_note():
    result = record(TRACERS, "fork", "allow_parent", "doze", mode="wall")
    assert "chose another tracer" in notes()
    assert under(folded("--metric", "wall"), "[blocked]") >= 0.9 * measured_ms(result)["doze"]


@needs_yama
@pytest.mark.parametrize("steps", ["", "exec", "exec exec", "start stop"])
def test_the_programs_own_choice_of_tracer_stands(steps):
    record(TRACERS, "allow_any", *steps.split(), "fork", "read_parent", mode="wall")


@needs_yama
def test_it_also_stands_through_a_scope_that_starts_the_collector():
    assert "nanosleep" in run(TRACERS, "allow_any", "start", "doze", "stop", "fork", "read_parent", env=IDLE).stderr


@needs_yama
@pytest.mark.parametrize("steps", ["start allow_none", "fork start", "daemon start"])
def test_a_scope_is_seen_in_a_recording_without_wall(steps):
    assert "nanosleep" in record(TRACERS, *steps.split(), "doze", "stop").stderr
