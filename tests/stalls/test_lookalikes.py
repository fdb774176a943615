"""Each wait counts once, when it was, and as what it is."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PYTHON, RINGPROF, SUBJECTS, listing, record, ringprof
from pytest import approx
from waiting.serving import until
from waits import between, lengths_ms, report, start_ms, things_ms

SUBJECT = SUBJECTS / "stalls_lookalikes"


@contextmanager
def waiting(*flags):
    command = [RINGPROF, "record", "-qm", "locks", "-o", "out.rprof", *flags, SUBJECT, "until_told"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("ready")
        yield process
        process.communicate(timeout=60)
    assert process.returncode == 0


def test_a_timed_wait_counts_once_whatever_its_callers_are_named():
    times = lengths_ms(record(SUBJECT, "namesake", mode="locks"))
    assert listing()["TOTAL"] == approx(times["s_lock"], rel=0.1)


def test_a_wait_that_began_while_paused_is_estimated():
    with waiting("--paused") as process:
        ringprof("control", "start", "out.rprof")
        print(file=process.stdin, flush=True)
        time.sleep(0.5)
    locks = things_ms("locks")
    assert locks["lock first"] == approx(locks["semaphore tickets"], rel=0.3) and locks["lock first"] > 300


def test_a_pause_is_no_part_of_a_wait_and_loses_no_name():
    with waiting():
        time.sleep(0.3)
        ringprof("control", "stop", "out.rprof")
        stopped = time.time()
        time.sleep(0.8)
        ringprof("control", "start", "out.rprof")
        time.sleep(0.3)
    assert sorted(things_ms("locks")) == ["lock first", "semaphore tickets"]
    at_ms = 1000 * stopped - start_ms()
    assert things_ms("locks", *between(at_ms + 200, at_ms + 700)) == {}
    assert sum(things_ms("locks").values()) == approx(listing()["TOTAL"], rel=0.02)


def test_no_wait_spans_a_missing_file():
    with waiting("--rotate", "300ms"):
        until(lambda: len(list(Path().glob("*.rprof"))) > 3)
    first, _, third = sorted(Path().glob("*.rprof"))[:3]
    apart = [things_ms("locks", profile=file) for file in (first, third)]
    assert things_ms("locks", third, profile=first) == approx(
        {name: apart[0][name] + apart[1][name] for name in ("lock first", "semaphore tickets")}, rel=0.03)


@pytest.mark.parametrize("scene", ["gate", "back_off"])
def test_a_cycle_that_can_end_is_no_deadlock(scene):
    record(SUBJECT, scene, mode="wall,locks")
    assert "lock first" in things_ms("locks") and "deadlock" not in report("summary")


def test_a_thread_with_storage_of_its_own_may_wake_a_futex():
    record(SUBJECT, "raw_thread", mode="locks")


def test_idle_python_pools_wait_for_no_lock():
    Path("app.py").write_text("""
import multiprocessing, queue, threading, time
if __name__ == "__main__":
    jobs = queue.SimpleQueue()
    with multiprocessing.Pool(3):
        threading.Thread(target=jobs.get).start()
        time.sleep(0.8)
        jobs.put(1)
""")
    record(PYTHON, "app.py", mode="locks")
    assert things_ms("blocked")["work"] > 1000 and listing("--ignore", "[GIL]").get("TOTAL", 0) < 400
