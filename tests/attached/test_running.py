"""`record -p` and `top -p`."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PYTHON, RINGPROF, folded, listing, ringprof, run, under
from outside import METHODS, SHARES, check_shares, command, record_work, recording, running, until

FOR_EVER = 10**7


@METHODS
@pytest.mark.parametrize("depth, frames", [("flat", 1), ("deep", 97)])
def test_shares_totals_and_whole_stacks(method, depth, frames):
    used, summary = record_work(method, SHARES, 1500, "wait", depth)
    stacks = folded()
    check_shares(stacks, int(used))
    whole = sum(ms for stack, ms in stacks.items() if stack[0] == "_start" and stack.count("descend") == frames)
    assert whole > 0.95 * under(stacks, "descend")
    assert "heavy" in summary and "killed" not in summary


@METHODS
def test_new_threads_and_children(method):
    used, _ = record_work(method, SHARES, 400, "wait", "family")
    stacks = folded()
    check_shares(stacks, int(used))
    for name in "in_thread", "in_fork":
        assert 200 < under(stacks, name) < 500
    assert 400 < sum(ms for stack, ms in stacks.items() if "main" in stack and "in_fork" not in stack) < 950


def test_children_can_be_left_out():
    record_work("perf", SHARES, 200, "wait", "family", flags=["--no-children"])
    assert under(folded(), "in_thread") and not under(folded(), "in_fork")


@METHODS
def test_wall_for_a_duration(method):
    with running(SHARES, 10, "wait") as program:
        run(*command(method, "record", "-m", "wall", "-p", program.pid, "--duration", "300 ms", "-o", "out.rprof"))
        assert program.poll() is None
    stacks = folded()
    assert under(stacks, "wait_for_line") > 250 and all(stack[0] == "_start" for stack in stacks if "main" in stack)
    assert "still being recorded" not in ringprof("report", "out.rprof").stderr


def test_several_processes_and_their_children():
    script = f'{SHARES} {FOR_EVER} & echo ready; read line; kill $!'
    with running("sh", "-c", script) as shell, running(SHARES, FOR_EVER, "wait", "deep") as other:
        other.stdin.close()
        try:
            with recording("perf", f" {shell.pid}, {other.pid},4194304") as recorder:
                until(lambda: {stack.count("descend") for stack in folded()} >= {1, 97})
                recorder.send_signal(signal.SIGINT)
                assert "there is no process 4194304" in recorder.stderr.read() and recorder.wait() == 0
        finally:
            shell.stdin.close()
            shell.wait()


@METHODS
def test_top(method, tmp_path):
    with running(SHARES, FOR_EVER, "wait") as program:
        program.stdin.close()
        shown = run(*command(method, "top", "-p", program.pid, "-d", "0.7"), env={"TMPDIR": str(tmp_path)}).stdout
    assert "heavy" in shown and not list(tmp_path.glob("ringprof-*"))


@METHODS
def test_its_first_thread_has_ended(method):
    with running(SHARES, 600, "wait", "orphan") as program:
        until(lambda: ") Z" in Path(f"/proc/{program.pid}/stat").read_text())
        with recording(method, program.pid) as recorder:
            program.stdin.close()
            assert recorder.wait() == 0
    assert under(folded(), "heavy") > 200


def test_pausing():
    record_work("perf", SHARES, 200, "wait", flags=["--paused"])
    assert listing().get("TOTAL", 0) == 0


def test_a_launched_program_runs_on():
    script = f"""{SHARES} 100; while {RINGPROF} control start out.rprof 2> /dev/null; do sleep 0.05; done
        {SHARES} 50 deep; exit 7"""
    result = ringprof("record", "-o", "out.rprof", "--duration", "1.5", "sh", "-c", script, status=7)
    assert len(result.stdout.split()) == 2 and "CPU time" in result.stderr
    assert all(stack.count("descend") <= 1 for stack in folded())


@METHODS
def test_python(method):
    command("ptrace")
    code = """import ctypes, sys, threading, time
ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))
def inner(): return sum(n * n for n in range(10000))
def outer():
    while time.thread_time() < 0.6: inner()
def dozing(event): event.wait()
threading.Thread(target=dozing, args=[threading.Event()], daemon=True).start()
print("ready", flush=True); sys.stdin.read()
worker = threading.Thread(target=outer); worker.start(); worker.join()"""
    record_work(method, PYTHON, "-c", code, flags=["-m", "time,wall"])
    stacks = folded("--metric", "time")
    call = ("outer (<string>)", "inner (<string>)")
    assert sum(ms for stack, ms in stacks.items() if call in zip(stack, stack[1:])) > 300
    assert under(folded("--metric", "wall"), "dozing (<string>)") > 500


def test_a_container_with_generated_code():
    inside = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount"]
    if not shutil.which("node") or subprocess.run([*inside, "true"], capture_output=True).returncode:
        pytest.skip("this needs node and user namespaces")
    code = """function busy(n) { let sum = 0; for (let i = 0; i < n; i++) sum += i % 7; return sum; }
        console.log("ready");
        process.stdin.resume().on("end", () => { while (process.cpuUsage().user < 8e5) busy(1e6); })"""
    script = 'exec 9< "$0"; mount -t tmpfs none /tmp; cd /tmp; exec /proc/self/fd/9 --perf-basic-prof -e "$1"'
    record_work("perf", *inside, "sh", "-c", script, Path(shutil.which("node")).resolve(), code)
    rows = listing()
    assert sum(ms for name, ms in rows.items() if "busy" in name) > 200


def test_refusals():
    def refused(*arguments):
        return ringprof("record", *arguments, status=125).stderr

    assert "there is no process 4194304" in refused("-p", "4194304")
    assert "no process" in ringprof("top", "-p", "4194304", status=125).stderr
    for wrong in "redis", "-3", "12x", "0", "99999999999":
        assert f'"{wrong}" is not a process id' in refused("-p", wrong)
    assert "needs a process id" in refused("-p", " ")
    assert "--duration" in refused("-p", os.getpid(), "sleep", "1")
    assert "needs the library" in refused("-p", os.getpid(), "-m", "allocations")
    with subprocess.Popen(["true"]) as ended:
        until(lambda: ") Z" in Path(f"/proc/{ended.pid}/stat").read_text())
        assert "has ended" in refused("-p", ended.pid)
    if os.geteuid() and Path("/proc/1").stat().st_uid != os.geteuid():
        assert "another user" in refused("-p", "1")
    assert not list(Path().glob("*.rprof"))


def test_a_refused_mode_leaves_the_rest():
    _, summary = record_work("perf", SHARES, 200, "wait", flags=["-m", "time,locks"])
    assert "heavy" in summary and "locks cannot be recorded in a running process" in summary


def test_the_collector_goes_with_the_command():
    with running(SHARES, 10, "wait") as program, recording("perf", program.pid) as recorder:
        recorder.kill()
        until(lambda: ringprof("top", "out.rprof", status=None).returncode)
        assert "cut short" not in ringprof("report", "out.rprof").stderr
