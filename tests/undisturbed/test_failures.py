"""Our own failures, and other users."""

import os
import random
import re
import shutil
import signal
import stat
import tempfile
import time
from pathlib import Path

import pytest
from harness import (BUILD, LIBRARY, RINGPROF, SUBJECTS, WITH_ASAN, WITH_GCOV, folded, listing, preload, record,
                     ringprof, run, under)
from recordings import ENDINGS, LASTING, await_end, finished_notes, need, recording, session_of
from report.forge import records_of

MOMENTS = range(int(os.environ.get("KILL_MOMENTS", 4)))
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
MODE = "time,allocations"
STARTS = pytest.mark.parametrize("start", [
    [RINGPROF, "record", "-q", "-m", MODE, "-o", "out.rprof"],
    ["env", f"LD_PRELOAD={LIBRARY}", f"RINGPROF_MODE={MODE}", "RINGPROF_OUTPUT=out.rprof"]], ids=["record", "preload"])


def stepping(steps):
    return recording("sh", "-c", f'echo $$; exec "$0" steps {steps}', LASTING)


@pytest.mark.parametrize("seed", MOMENTS)
def test_program_killed_at_any_moment(seed):
    with stepping(1000) as process:
        program = int(process.stdout.readline())
        time.sleep(random.Random(seed).uniform(0, 0.15))
        os.kill(program, signal.SIGKILL)
        steps = len(process.stdout.read())
        assert process.wait(30) == 128 + signal.SIGKILL
    assert "killed by SIGKILL" in finished_notes()
    assert listing().get("TOTAL", 0) >= 10 * steps - 10
    assert under(folded("--metric", "calls"), "steps") >= 20000 * steps


@pytest.mark.parametrize("seed", MOMENTS)
def test_collector_killed_at_any_moment(seed):
    with recording("sh", "-c", 'echo $RINGPROF_SESSION; "$0" steps 8; "$0" steps 4; read x; exit 5',
                   LASTING) as process:
        collector = int(process.stdout.readline().split(".")[2])
        time.sleep(random.Random(seed).uniform(0, 0.15))
        os.kill(collector, signal.SIGKILL)
        assert (process.communicate(timeout=30)[0], process.returncode) == ("." * 12, 5)
    assert "cut short" in finished_notes()


def test_stopped_collector_is_waited_for_once():
    with recording(LASTING, "two_halves") as process:
        _, collector = session_of(int(process.stdout.readline()))
        os.kill(collector, signal.SIGSTOP)
        try:
            assert (process.communicate(timeout=30)[0], process.returncode) == ("done\n", 0)
        finally:
            os.kill(collector, signal.SIGCONT)
    await_end(collector)
    assert "heap figures are incomplete" in finished_notes() and under(folded(), "marker") > 0


@STARTS
@pytest.mark.parametrize("limit", ["-f 0", "-f 1", "-f 2200", "-n 5", "-n 8", "-n 14", "-v 24000", "-v 40000",
                                   "-v 100000", "-d 4000", "-l 0", "-i 0", "-s 128", "-t 10"])
def test_tight_limit(start, limit):
    if WITH_ASAN and limit[:2] in ("-v", "-d", "-n"):
        pytest.skip("AddressSanitizer itself needs more")
    if WITH_GCOV and limit in ("-f 0", "-f 1"):
        pytest.skip("gcov's own files are larger")
    result = run("bash", "-c", f'ulimit {limit}; exec "$@"', "-", *start, ENDINGS, "end_by_exit", status=7)
    if "runs unprofiled" not in result.stderr:
        says_why = re.search("cut short|not (profiled|sampled)|nothing was recorded", finished_notes())
        assert says_why or under(folded(), "marker") > 0


@STARTS
@pytest.mark.parametrize("free_kb", [0, 4])
def test_full_disk(start, free_kb):
    need("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", ".")
    script = f"""mkdir disk; mount -t tmpfs -o size=64k none disk; cd disk; head -c {64 - free_kb}k /dev/zero > filler
                 "$@"; status=$?; cp out.rprof .. 2>&-; exit $status"""
    result = run("unshare", "--map-root-user", "--mount", "sh", "-c", script, "-", *start,
                 "bash", "-c", "for i in {1..40}; do ls -lR /usr/share/dict /etc/ld* &> /dev/null; done; exit 3",
                 status=3)
    if free_kb:
        assert "disk full" in finished_notes()
    else:
        assert "No space left" in result.stderr and not Path("out.rprof").exists()


@pytest.mark.parametrize("start", [record, preload])
def test_link_is_not_followed_and_secrets_are_not_stored(start):
    Path("target").write_text("precious")
    Path("out.rprof").symlink_to("target")
    start("sh", "-c", "x=$TOKEN; echo $x $1", "-", "secret-argument", mode=MODE, env={"TOKEN": "secret-variable"},
          umask=0)
    finished_notes()
    assert Path("target").read_text() == "precious" and Path("out.rprof").lstat().st_mode == stat.S_IFREG | 0o600
    assert b"secret" not in records_of(Path("out.rprof"))


def test_arguments_are_stored_on_request():
    record("true", "secret-argument", flags=["--args"])
    assert b"secret-argument" in records_of(Path("out.rprof"))


@pytest.fixture
def public(monkeypatch):
    """The product and a subject where any user can read and write, as the current folder."""
    need(*NOBODY, "true")
    with tempfile.TemporaryDirectory() as name:
        for part in "bin", "lib", "libexec":
            shutil.copytree(BUILD / part, Path(name, part), symlinks=True)
        shutil.copy(SUBJECTS / "undisturbed_confined", Path(name, "subject"))
        Path(name).chmod(0o777)
        monkeypatch.chdir(name)
        yield Path(name)


@pytest.mark.root
def test_program_started_after_dropping_root_is_profiled(public):
    assert run("bin/ringprof", "record", "-q", "-o", "out.rprof", "./subject", "exec_as_nobody").stderr == ""
    assert under(folded(), "marker") > 0


@pytest.mark.root
@pytest.mark.skipif(WITH_ASAN, reason="LeakSanitizer needs a process of its own")
@pytest.mark.parametrize("processes", [1, 2, 3, 4, 5])
def test_few_processes_allowed(public, processes):
    user = ["setpriv", f"--reuid={2000000 + os.getpid()}"]  # The limit counts all of a user's processes.
    need(*user, "true")
    run("prlimit", f"--nproc={processes}", *user, "env", f"LD_PRELOAD={public}/lib/libringprof.so",
        "./subject", "just_marker")


@pytest.mark.root
def test_another_user_can_neither_read_nor_join(public):
    with recording(LASTING, "two_halves", mode="time") as process:
        program = int(process.stdout.readline())
        name, collector = session_of(program)
        for path in "out.rprof", f"/proc/{program}/environ", *Path(f"/proc/{collector}/fd").iterdir():
            run(*NOBODY, "test", "-r", path, status=1)
        run(*NOBODY, "env", f"LD_PRELOAD={public}/lib/libringprof.so", f"RINGPROF_SESSION={name}",
            "./subject", "just_marker")
        process.communicate(timeout=30)
    assert "subject" not in ringprof("report", "--view", "processes", "out.rprof").stdout
