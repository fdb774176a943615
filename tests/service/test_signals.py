"""Signals for a whole cgroup, which go to each process in turn, and for a process group."""

import ctypes
import os
import random
import select
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import SUBJECTS, WITH_ASAN, ringprof
from services import MONITOR, PRELOAD, RECORD, ROUNDS, SERVICE, assert_whole, cgroup, running
from undisturbed.recordings import wait_for

STOPS = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE} if WITH_ASAN else set()  # It reports them.
CATCHABLE = sorted(set(range(1, signal.SIGRTMAX)) - STOPS - FAULTS - {signal.SIGKILL})

pytestmark = pytest.mark.usefixtures("no_leak_check")


def unit(*command):
    return running("env", f"UNIT={Path.cwd()}", *command)


def send(pids, number, gap=0):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
        time.sleep(gap)


def next_signal(process):
    assert select.select([process.stdout], [], [], 30)[0]
    return int(process.stdout.readline().split()[0])


def received(process, last):
    """Ends the subject through `last`, after all that was sent before."""
    os.kill(last, signal.SIGRTMAX)
    lines = process.communicate(timeout=30)[0].splitlines()[:-2]
    assert process.returncode == 7
    return [tuple(map(int, line.split())) for line in lines]


@pytest.mark.parametrize("start", [RECORD, PRELOAD, [SUBJECTS / "undisturbed_processes", "as_subreaper", *PRELOAD]],
                         ids=["record", "preload", "subreaper"])
def test_no_signal_ends_a_helper(start):
    with unit(MONITOR, *start, SERVICE, "signals") as (process, program):
        everyone = cgroup()
        for number in CATCHABLE:
            send(everyone, number)
        assert sorted(received(process, process.pid)) == [(number, 0) for number in CATCHABLE]
    assert_whole()
    assert "monitor " not in ringprof("report", "out.rprof").stderr


def test_a_signal_to_all_that_are_named_ringprof_arrives():
    with unit(*RECORD, SERVICE, "signals") as (process, program):
        def named():
            return [pid for pid in cgroup() if Path(f"/proc/{pid}/cmdline").read_text().startswith(f"{RECORD[0]}\0")]
        wait_for(lambda: named() == [process.pid])
        send(named(), signal.SIGUSR1)
        assert next_signal(process) == signal.SIGUSR1
        assert received(process, program) == []


def test_no_signal_ends_a_scopes_reporter(capfd):
    with unit(*PRELOAD, "RINGPROF_MODE=time", SERVICE, "scopes") as (process, program):
        # A helper that hung with signals blocked would use up the user's queue, and with it other tests' timers.
        deadline = time.monotonic() + 60
        while process.poll() is None:
            assert time.monotonic() < deadline
            helpers = set(cgroup()) - {program}
            for number in CATCHABLE:
                send(helpers, number)
        assert process.returncode == 7
        assert (process.stdout.read() + capfd.readouterr().err).count("profile_allocations") == 10


@pytest.mark.parametrize("how", ["signals", "signals_apart"])
def test_signal_for_each_process_arrives_once(how):
    with unit(*RECORD, SERVICE, how) as (process, program):
        everyone = cgroup()
        for seed in ROUNDS:
            send(sorted(everyone), signal.SIGRTMIN, gap=0.01)
            send(random.Random(seed).sample(everyone, len(everyone)), signal.SIGRTMIN + 1, gap=0.01)
            os.killpg(process.pid, signal.SIGRTMIN + 2)
            os.kill(process.pid, signal.SIGRTMIN)
        numbers = [number - signal.SIGRTMIN for number, _ in received(process, process.pid)]
    assert sorted(numbers) == sorted([0, 0, 1, 2] * len(ROUNDS))


def test_signals_for_record_alone_keep_their_count_and_values():
    with unit(*RECORD, SERVICE, "signals") as (process, program):
        for _ in ROUNDS:
            send(cgroup(), signal.SIGUSR1)
            assert next_signal(process) == signal.SIGUSR1
            # The kernel would merge the next with one that is still pending.
            wait_for(lambda: f"ShdPnd:\t{0:016}" in Path(f"/proc/{process.pid}/status").read_text())
            os.kill(process.pid, signal.SIGUSR1)
            assert next_signal(process) == signal.SIGUSR1
        for value in range(500):
            assert ctypes.CDLL(None).sigqueue(process.pid, signal.SIGRTMIN, ctypes.c_void_p(value)) == 0
        assert received(process, process.pid) == [(signal.SIGRTMIN, value) for value in range(500)]


def test_record_outlives_a_signal_that_ended_the_program_first():
    for _ in ROUNDS:
        with unit(*RECORD, SERVICE, "serve") as (process, program):
            os.kill(program, signal.SIGTERM)
            while process.poll() is None:
                process.terminate()
            assert process.returncode == 143
        assert "cut short" not in ringprof("report", "out.rprof").stderr


def test_recording_goes_on_while_a_service_outlives_sigterm():
    with unit(*PRELOAD, SERVICE, "signals") as (process, program):
        send(cgroup(), signal.SIGTERM)
        time.sleep(11)
        assert received(process, program) == [(signal.SIGTERM, 0)]
    assert_whole()
