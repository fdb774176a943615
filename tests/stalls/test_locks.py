"""Locks that no hook times are found by their functions, and estimated from outside."""

import re
import shutil
from pathlib import Path

import pytest
from harness import PYTHON, RINGPROF, SOURCE, SUBJECTS, folded, listing, parse_listings, record, ringprof, run, under
from pytest import approx
from waits import lengths_ms, report, things_ms

HERE = Path(__file__).parent


def check_waiters(result):
    times = lengths_ms(result)
    rows = listing("--metric", "lock_wait")
    assert {name: rows.get(name) for name in times} == approx(times, rel=0.15)
    assert rows["TOTAL"] == approx(sum(times.values()), rel=0.15)
    assert listing("--metric", "lock_release")["TOTAL"] == approx(rows["TOTAL"], abs=1)
    return times


def test_semaphores_streams_and_c11_mutexes_count_once_and_by_name():
    times = check_waiters(record(SUBJECTS / "stalls_locks", mode="locks"))
    text = report("locks")
    assert re.search(r"~.* semaphore tickets +await_semaphore", text)
    assert re.search(r"^[^~\n]* lock table\+0x60 +await_member", text, re.M)
    assert "await_c11" not in times or re.search(r"~.* lock ledger +await_c11", text)
    assert "is an estimate" in ringprof("report", "out.rprof").stderr
    assert "Time waited for locks: about" in report("summary")


def test_they_are_known_in_a_libc_without_names():
    hide = ["unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount -t tmpfs none /usr/lib/debug; exec "$@"', "-"]
    if run(*hide, "true", status=None).returncode:
        pytest.skip("needs user namespaces, and debug files to hide")
    times = lengths_ms(run(*hide, RINGPROF, "record", "-qm", "locks", "-o", "out.rprof", SUBJECTS / "stalls_locks"))
    rows = next(iter(parse_listings(run(*hide, RINGPROF, "report", "out.rprof").stdout).values()))
    assert rows == approx(times | {"TOTAL": sum(times.values())}, rel=0.15)


def test_openmp():
    build = ["gcc", "-D_GNU_SOURCE", "-O2", "-g", "-fopenmp", f"-I{SOURCE}", "-pthread"]
    if run(*build, "-xc", "-", input="#include <omp.h>\nint main(void) { return 0; }", status=None).returncode:
        pytest.skip("needs OpenMP")
    run(*build, HERE / "locks.c")
    assert "await_openmp" in check_waiters(record("./a.out", mode="locks"))
    assert "lock grid" in things_ms("locks")


def test_rust():
    run("rustc", "-O", "-g", HERE / "convoy.rs")
    times = check_waiters(record("./convoy", mode="wall,locks"))
    locks = things_ms("locks")
    assert [name for name in locks if not re.fullmatch(r"lock convoy::(COUNTER|CATALOGUE)", name)] == []
    rows = listing("--metric", "wall")
    for call, waiter in (r"Mutex<…>::lock$", "convoy::update"), (r"RwLock<…>::write$", "convoy::rewrite"):
        assert sum(ms for name, ms in rows.items() if re.search(call, name)) == approx(times[waiter], rel=0.15)
    assert re.search(r"ended by .* in convoy::update", report("waits", "-n", 50))


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_a_java_monitor_is_a_lock_and_the_idle_threads_of_the_runtime_are_not():
    run("javac", "-d", ".", HERE / "Monitor.java")
    times = lengths_ms(record("java", "-XX:-UsePerfData", "Monitor", mode="locks"))
    if "libjvm.so+0x" in report("waits", "--raw", "-n", "all"):
        pytest.skip("this JVM has no symbols")
    assert things_ms("locks")["a Java monitor"] == approx(times["a Java monitor"], rel=0.15)
    assert listing()["TOTAL"] < 1.2 * times["a Java monitor"]


def test_a_python_lock_is_one_and_a_queue_is_not():
    Path("app.py").write_text("""
import queue, threading, time
lock, jobs = threading.Lock(), queue.Queue()
def idle(): jobs.get()
def contend():
    with lock: pass
threads = [threading.Thread(target=idle), threading.Thread(target=contend)]
with lock:
    for thread in threads: thread.start()
    time.sleep(0.4)
jobs.put(1)
for thread in threads: thread.join()
""")
    record(PYTHON, "app.py", mode="locks")
    stacks = folded("--ignore", "[GIL]")
    assert under(stacks, "contend (app.py)") > 250 and sum(stacks.values()) < under(stacks, "contend (app.py)") + 50
