"""A process that is sampled from outside cannot tell, however that ends."""

import os
import random
import signal
import time
from pathlib import Path

from harness import listing, ringprof
from outside import METHODS, PATIENT, SHARES, command, recording, running, started, until


def states(pid):
    """(state, tracer) of each thread."""
    found = set()
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        fields = dict(line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line)
        found.add((fields["State"][0], int(fields["TracerPid"])))
    return found


def is_free(pid):
    return all(state not in "tT" and not tracer for state, tracer in states(pid))


def finish(program):
    program.stdin.close()
    assert program.wait() == 0, program.stderr.read()


@METHODS
def test_no_call_fails_or_returns_early(method):
    with running(PATIENT, "transfers") as program:
        with recording(method, program.pid, "-F", 10000, "-m", "time,wall") as recorder:
            until(lambda: program.poll() is not None or listing("--metric", "time").get("TOTAL", 0) > 1500)
            recorder.terminate()
            assert recorder.wait() == 0
        finish(program)


@METHODS
def test_killed_at_any_moment(method):
    chance = random.Random(16)
    with running(PATIENT) as program:
        for turn in range(25):
            words = command(method, "record", "-p", program.pid, "-o", f"{turn}.rprof")
            with started(*words, start_new_session=True) as recorder:
                time.sleep(chance.uniform(0, 0.06))
                os.killpg(recorder.pid, signal.SIGKILL)
        for path in Path().glob("*.rprof"):
            until(lambda path=path: ringprof("top", path, status=None).returncode)
        until(lambda: is_free(program.pid))
        finish(program)


def test_the_collector_is_killed():
    with running(SHARES, 10**7, "wait") as program:
        program.stdin.close()
        with recording("ptrace", program.pid) as recorder:
            [collector] = [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/cmdline")
                           if is_collector_of(path, recorder.pid)]
            os.kill(collector, signal.SIGKILL)
            recorder.wait()
        until(lambda: is_free(program.pid))
        assert program.poll() is None


def is_collector_of(path, pid):
    try:
        return f"/ringprof-collector\0{pid}\0".encode() in path.read_bytes()
    except OSError:
        return False


def test_it_ends_while_its_threads_are_held():
    for _ in range(5):
        with running(PATIENT, "transfers") as program, recording("ptrace", program.pid, "-F", 10000) as recorder:
            time.sleep(0.1)
            program.kill()
            assert (program.wait(60), recorder.wait(60)) == (-signal.SIGKILL, 0)


def test_job_control():
    with running(SHARES, 10**7, "wait") as program, recording("ptrace", program.pid, "-F", 10000):
        program.stdin.close()
        for _ in range(100):
            os.kill(program.pid, signal.SIGSTOP)
            assert os.waitid(os.P_PID, program.pid, os.WSTOPPED).si_status == signal.SIGSTOP
            until(lambda: states(program.pid) == {("T", 0)})
            os.kill(program.pid, signal.SIGCONT)
            assert os.waitid(os.P_PID, program.pid, os.WCONTINUED).si_code == os.CLD_CONTINUED
            time.sleep(0.003)
        program.terminate()
        assert program.wait() == -signal.SIGTERM
