"""An init or a batch system kills all that is left as soon as its child has ended."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import LIBRARY, SUBJECTS, ringprof, run
from services import MONITOR, PRELOAD, RECORD, ROUNDS, SERVICE, assert_whole, cgroup, running
from undisturbed.recordings import await_end, need

NAMESPACE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
STARTS = pytest.mark.parametrize("start", [RECORD, PRELOAD], ids=["record", "preload"])
COMMANDS = {how: [SERVICE, how] for how in ("return", "_exit", "quick_exit", "leave_child")} | {
    "wrapper": ["sh", "-c", '"$0"; exit $?', SERVICE],
    "exec": ["sh", "-c", 'exec "$0"', SERVICE],
    "background": ["bash", "-c", 'sleep 100 & "$0"; exit $?', SERVICE]}


def in_container(*command, status):
    need(*NAMESPACE, "true")
    for path in Path().glob("out.rprof*"):
        path.unlink()
    return run(*NAMESPACE, SERVICE, "init", *command, status=status)


@STARTS
@pytest.mark.parametrize("name", COMMANDS)
def test_clean_exit_leaves_a_whole_profile(start, name):
    for _ in ROUNDS:
        assert in_container(*start, *COMMANDS[name], status=7).stdout == ("" if "_exit" in name else "buffered")
        assert_whole()


def test_killed_program_leaves_a_whole_profile_under_record():
    for _ in ROUNDS:
        in_container(*RECORD, SERVICE, "killed", status=143)
        assert_whole()


@STARTS
def test_monitors_give_their_results(start):
    in_container("env", MONITOR, *start, SERVICE, status=7)
    assert "faults" in ringprof("report", "--view", "monitors", "out.rprof").stdout


def test_exit_waits_for_a_stopped_collector_for_a_limited_time_and_runs_no_thread():
    with running("env", f"UNIT={Path.cwd()}", *PRELOAD, SERVICE, "threads") as (process, program):
        collector, = set(cgroup()) - {program}
        os.kill(collector, signal.SIGSTOP)
        try:
            assert (process.communicate(timeout=30)[0], process.returncode) == ("buffered", 7)
        finally:
            os.kill(collector, signal.SIGCONT)
    await_end(collector)
    assert_whole()


def test_an_exit_handler_from_before_the_start_runs():
    early = f"LD_PRELOAD={LIBRARY}:{SUBJECTS}/libservice_early.so"
    assert run(*PRELOAD, early, SERVICE, status=7).stdout == "buffered saved 7"
    assert_whole()


def test_a_daemon_whose_collector_is_killed_later_is_cut_short():
    script = 'exec 3<&0; "$0" serve <&3 &'
    with running("env", f"UNIT={Path.cwd()}", *PRELOAD, "sh", "-c", script, SERVICE) as (process, program):
        process.wait(30)
        time.sleep(5.1)
        assert "still being recorded" in ringprof("report", "out.rprof").stderr
        collector, = set(cgroup()) - {program}
        os.kill(collector, signal.SIGKILL)
        await_end(collector)
    assert "cut short" in ringprof("report", "out.rprof").stderr
