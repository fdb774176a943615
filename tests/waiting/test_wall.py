"""The mode `wall`."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import SUBJECTS, folded, listing, preload, record, ringprof, run, under
from pytest import approx
from serving import RECORD, Server, measured_ms, unprivileged, until

WORK = SUBJECTS / "waiting_work"

# Each function of calls.c, and what it must be seen to call.
CALLS = {"fread": "fread", "getline": "getline|getdelim", "sleep": "sleep", "join": "join|libc",
         "condition": "cond_wait", "semaphore": "sem_wait|libc", "futex": "syscall", "epoll": "epoll_p?wait",
         "poll": "poll", "large_frame": "read", "alloca": "read", "aligned_frame": "read", "handler": "handle;pause",
         "recursion": "pause"}


def check_times(result, percent=5):
    stacks, times = folded("--metric", "wall"), measured_ms(result)
    assert times
    for name, ms in times.items():
        assert under(stacks, name) == approx(ms, rel=percent / 100), (name, stacks)
    return stacks


def test_each_phase_has_its_time_and_its_call_without_privileges():
    with unprivileged("waiting_phases") as run_there:
        result = run_there(*RECORD, "-m", "wall,locks", "./waiting_phases", 1, 400)
    stacks = check_times(result)
    for caller, call in {"doze": "clock_nanosleep", "read_pipe": "read", "take_lock": "pthread_mutex_lock"}.items():
        stack = max((stack for stack in stacks if caller in stack), key=stacks.get)
        assert stack[0] == "_start" and stack[stack.index(caller) - 1] == "main" and stack[-1] == call
    times = measured_ms(result)
    assert listing("--thread", "main")["TOTAL"] == approx(sum(times.values()), rel=0.05)
    assert listing("--metric", "lock_wait")["take_lock"] == approx(times["take_lock"], rel=0.05)


def test_short_phases_add_up():
    check_times(preload(SUBJECTS / "waiting_phases", 50, 10, mode="wall"), percent=15)


def test_waiting_for_a_cpu_is_elapsed_time():
    result = record(WORK, "crowd", 150, mode="time,wall")
    check_times(result)
    assert listing("--metric", "time")["TOTAL"] < measured_ms(result)["compute"] / 2


@pytest.mark.parametrize("build", ["", "_framed", "_plain"])
def test_calls_that_never_return_have_whole_stacks(build):
    record(SUBJECTS / f"waiting_calls{build}", mode="wall", status=137)
    stacks = folded("--raw")
    life = listing("--thread", "main")["TOTAL"]
    for way, call in CALLS.items():
        stack = max((stack for stack in stacks if f"in_{way}" in stack), key=stacks.get)
        assert re.match(rf"(?!\[)[^;]*;[^;]*;start_in_{way};in_{way};.*({call})", ";".join(stack)), stack
        assert life / 2 < stacks[stack] <= life * 1.05
    assert max(stack.count("in_recursion") for stack in stacks) >= 301


def test_the_cpp_library():
    result = record(SUBJECTS / "waiting_runtimes", mode="wall,locks")
    check_times(result, percent=10)
    waits = listing("--metric", "lock_wait")
    for name in ("await_mutex", "await_shared"):
        assert waits[name] == approx(measured_ms(result)[name], rel=0.05)
    assert "await_future" not in waits


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_the_rust_library():
    Path("wait.rs").write_text("""
        use std::{sync::mpsc, thread, time::Duration};
        #[inline(never)] fn produce(to: mpsc::Sender<u8>) {
            thread::sleep(Duration::from_millis(300));
            to.send(1).unwrap()
        }
        #[inline(never)] fn consume(from: mpsc::Receiver<u8>) -> u8 { from.recv().unwrap() }
        fn main() { let (to, from) = mpsc::channel(); thread::spawn(move || produce(to)); assert_eq!(consume(from), 1) }
    """)
    run("rustc", "-g", "wait.rs")
    record("./wait", mode="wall")
    stacks = folded()
    assert under(stacks, "wait::produce") > 250
    assert sum(ms for stack, ms in stacks.items() if stack[0] == "_start" and "wait::consume" in stack) > 250


def test_a_forked_child_is_seen():
    check_times(record(WORK, "child", 400, mode="wall"))


def test_a_process_in_another_pid_namespace_is_seen():
    enter = ["unshare", "--map-root-user", "--pid", "--fork"]
    if run(*enter, "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    check_times(record(*enter, SUBJECTS / "waiting_runtimes", mode="wall"), percent=10)


def test_a_library_that_takes_anothers_place_has_its_own_names():
    record(WORK, "plugins", 0, mode="wall", env={"LD_LIBRARY_PATH": str(SUBJECTS)})
    stacks = folded()
    assert under(stacks, "plugin_wait") > 100 and under(stacks, "other_plugin_wait") > 100


def test_a_live_report_shows_the_call_that_is_still_blocked():
    with Server("-m", "wall"):
        before = until(lambda: under(folded(), "await_request"))
        until(lambda: under(folded(), "await_request") > before + 100)


def test_time_that_the_collector_missed_is_not_put_on_running_code():
    with Server("-m", "wall") as server:
        child = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
        environments = "".join(Path(f"/proc/{pid}/environ").read_text(errors="replace") for pid in child)
        collector = int(re.search(r"RINGPROF_SESSION=\w+\.\w+\.(\d+)", environments)[1])
        print("whirl 300", file=server.process.stdin, flush=True)
        until(lambda: under(folded(), "whirl"))
        os.kill(collector, signal.SIGSTOP)
        server.process.stdout.readline()
        time.sleep(1)
        print("spin 300", file=server.process.stdin, flush=True)
        os.kill(collector, signal.SIGCONT)
        server.process.stdout.readline()
    stacks = folded()
    assert under(stacks, "[unsampled]") + under(stacks, "await_request") > 900


def test_an_idle_pool_is_counted_in_full_and_does_not_drown_the_summary():
    times = measured_ms(record(WORK, "pool", 200, mode="wall"))
    assert under(folded(), "await_work") > 0.9 * 200 * sum(times.values())
    assert under(folded(), "doze") == approx(times["doze"], rel=0.1)
    summary = ringprof("report", "--view", "summary", "out.rprof").stdout
    assert re.search(r"200 threads like `await_work`: .*\n +hottest path: await_work > .*pause", summary)
    assert re.search(r"thread waiting_work .*\n +hottest path: main > .*(doze|compute)", summary)


def test_a_closed_process_keeps_its_times_and_says_what_is_missing():
    with unprivileged("waiting_work") as run_there:
        result = run_there(*RECORD, "-m", "wall", "./waiting_work", "secret", 300)
    stacks, times = folded(), measured_ms(result)
    assert under(stacks, "[blocked]") == approx(times["doze"], rel=0.1)
    assert under(stacks, "compute") == approx(times["compute"], rel=0.1)
    assert "is not dumpable" in ringprof("report", "out.rprof").stderr
