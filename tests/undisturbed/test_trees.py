"""Process trees: who is in the file, under what name, and whether the time adds up."""

import os
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest
from harness import LIBRARY, RINGPROF, SUBJECTS, folded, listing, preload, record, ringprof, run, under
from recordings import (ENDINGS, LASTING, PROCESSES, TOTALS, await_end, finished_notes, need, recording, session_of,
                        wait_for)

BOTH = pytest.mark.parametrize("start", [record, preload])
AS_PID_1 = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


def processes():
    return ringprof("report", "--view", "processes", "out.rprof").stdout


def has_marker():
    finished_notes()
    return under(folded(), "marker") > 0


def compile_c(source, *flags):
    need("cc", *flags, "-O1", "-pthread", "-o", "program", Path("program.c").write_text(source) and "program.c")
    return "./program"


# A child that is killed and reaped leaves no exact figure, so each is off by up to a tick.
@pytest.mark.parametrize("scenario, tolerance", [("short_threads", 0.05), ("short_processes", 0.05),
                                                 ("unseen_child", 0.05), ("killed_children", 0.2)])
def test_total_is_the_kernels(scenario, tolerance):
    kernel_ms = int(record(TOTALS, scenario).stdout)
    assert listing()["TOTAL"] == pytest.approx(kernel_ms, rel=tolerance)


def test_total_is_the_kernels_in_a_pid_namespace():
    need(*AS_PID_1, "true")
    kernel_ms = int(record(*AS_PID_1, TOTALS, "short_processes").stdout)
    assert listing()["TOTAL"] == pytest.approx(kernel_ms, rel=0.1, abs=10)


def test_loading_is_charged_to_the_program_that_was_loaded():
    record("sh", "-c", "for i in $(seq 20); do cmake -E true; done")
    assert listing("--process", "cmake")["TOTAL"] > 0.5 * listing()["TOTAL"]


def test_unseen_time_is_stated():
    record(TOTALS, "unseen_child", flags=["--no-children"])
    assert re.search(r"\b2\d\d ms.*(not|un)", finished_notes())


@BOTH
def test_every_process_is_named_in_one_file(start):
    Path("Makefile").write_text("all: a b\na:\n\t./script | sort\nb:\n\t./link just_marker\n")
    Path("script").write_text("#!/bin/sh\necho hello\n")
    Path("script").chmod(0o755)
    Path("link").symlink_to(PROCESSES)
    assert start("make", "-s", "-j2").stdout == "hello\n"
    assert has_marker() and [path.name for path in Path().glob("*.rprof*")] == ["out.rprof"]
    assert {"make", "script", "sort", "link"} <= set(re.findall(r"\w+", processes()))


@BOTH
def test_started_through_the_loader(start):
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", PROCESSES).stdout)[1]
    assert start(loader, os.path.relpath(PROCESSES), "just_marker").stderr == ""
    assert has_marker() and PROCESSES.name in processes()


@BOTH
@pytest.mark.parametrize("scenario", ["by_fork", "by_spawn", "by_system_call", "by_shell"])
def test_children_can_be_left_out(start, scenario):
    start(PROCESSES, scenario, env={"RINGPROF_CHILDREN": "0"})
    assert not has_marker() and len(list(Path().iterdir())) == 1


@pytest.mark.parametrize("settings", [{"LD_PRELOAD": "lib/libringprof.so"},
                                      {"LD_PRELOAD": "libm.so.6 libringprof.so", "LD_LIBRARY_PATH": "lib"}])
def test_relative_preload_serves_children_in_other_folders(settings):
    Path("lib").symlink_to(LIBRARY.parent)
    assert preload(PROCESSES, "exec_in_another_folder", env=settings).stderr == ""
    assert has_marker()


def test_child_that_lost_the_session_joins_its_parent():
    preload("sh", "-c", 'unset RINGPROF_SESSION; "$0" just_marker; true', PROCESSES)
    assert has_marker() and len(list(Path().iterdir())) == 1


PRINT_ENVIRONMENT = """#include <stdio.h>
int main(int count, char **words, char **entries) { while (*entries) puts(*entries++); }"""


def test_static_child_gets_the_environment_it_was_given():
    program = compile_c(PRINT_ENVIRONMENT, "-static")
    result = record("env", "A=1", "sh", "-c", f"/usr/bin/env; echo; {program}")
    dynamic, static = ([line for line in part.splitlines() if not line.startswith("_=")]
                       for part in result.stdout.split("\n\n"))
    assert dynamic == static and result.stderr == ""


def test_record_says_why_a_static_program_has_no_allocations():
    program = compile_c("int main(void) { for (volatile int i = 0; i < 100000000; i++); return 4; }", "-static")
    assert "statically linked" in record(program, mode="allocations", status=4).stderr
    assert "could not be profiled" in finished_notes()


def test_static_first_program_can_be_read_while_it_runs():
    program = compile_c("#include <stdlib.h>\nint main(int count, char **words) { system(words[1]); }", "-static")
    children = "for i in $(seq 300); do /bin/true; done"
    record(program, f"{children}; '{RINGPROF}' report out.rprof; '{PROCESSES}' just_marker")
    assert "is cut short" not in finished_notes() and has_marker()


FORK_WHILE_CANCELLED = """#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    int status;
    pthread_cancel(pthread_self());
    if (!fork()) _exit(7);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    wait(&status);
    return WEXITSTATUS(status);
}"""


def test_fork_is_no_cancellation_point():
    record(compile_c(FORK_WHILE_CANCELLED), flags=["--args"], status=7)


@pytest.mark.root
def test_record_says_why_a_setuid_program_is_not_profiled():
    need("chown", os.getuid() + 1, shutil.copy("/bin/true", "program"))
    Path("program").chmod(0o755 | stat.S_ISUID)
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("this file system has no setuid")
    assert "setuid" in record("./program").stderr
    assert record(PROCESSES, "parent_of", "./program").stderr == ""


def test_child_of_another_word_size_runs():
    need("/lib32/libc.so.6")
    assert "GNU C Library" in record(PROCESSES, "parent_of", "/lib32/libc.so.6").stdout and has_marker()
    assert "another word size" in record("/lib32/libc.so.6").stderr


def test_reused_address_range_keeps_both_names():
    record(SUBJECTS / "undisturbed_stacks", "reused_range")
    stacks = folded()
    assert 0 < under(stacks, "plugin_work_a") < under(stacks, "plugin_work_b")


def test_cut_stack_says_so():
    record(SUBJECTS / "undisturbed_stacks", "frame_pointer_is_garbage")
    cut = [stack for stack in folded() if "marker" in stack]
    assert cut and all(stack[0] == "[truncated]" for stack in cut)


def test_seccomp_filter_is_named():
    record(SUBJECTS / "undisturbed_confined", "filter_holds_for_children")
    assert "seccomp filter" in finished_notes()


@pytest.mark.parametrize("wrapper", [[PROCESSES, "as_subreaper"], AS_PID_1], ids=["subreaper", "pid_1"])
def test_reaper_sees_only_its_own_children(wrapper):
    need(*wrapper, "true")
    run(*wrapper, "env", f"LD_PRELOAD={LIBRARY}", "RINGPROF_OUTPUT=out.rprof", PROCESSES, "reap_all", timeout=30)
    assert "is cut short" not in finished_notes() and has_marker()


@pytest.mark.parametrize("program, scenario, status",
                         [(ENDINGS, "end_at_once", 8), (ENDINGS, "end_by_crash", 139), (PROCESSES, "by_fork", 0)])
def test_record_as_pid_1(program, scenario, status):
    need(*AS_PID_1, "true")
    run(*AS_PID_1, RINGPROF, "record", "-q", "-o", "out.rprof", program, scenario, status=status)
    assert "is cut short" not in finished_notes() and has_marker()


def test_record_returns_before_a_daemon_and_leaves_nothing():
    os.mkfifo("gate")
    daemon = int(record("sh", "-c", '(read line < gate; "$0" just_marker) >&- 2>&- & echo $!', PROCESSES).stdout)
    name, collector = session_of(daemon)
    assert "still being recorded" in ringprof("report", "out.rprof").stderr
    Path("gate").write_text("\n")
    await_end(collector)
    assert has_marker() and name not in Path("/proc/net/unix").read_text(errors="replace")
    assert not list(Path("/dev/shm").glob("*ringprof*"))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signal_reaches_the_program_once(send):
    with recording(LASTING, "count_interrupts") as process:
        assert process.stdout.read() == ""  # It has closed its output, and nobody else holds it open.
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        send(process.pid, signal.SIGRTMIN)
        os.kill(process.pid, signal.SIGRTMIN + 1)
        assert process.wait(30) == 1
    assert not [child for child in children if Path("/proc", child).exists()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupted_program_keeps_its_profile(number):
    with recording(LASTING, "two_halves", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        process.stdout.readline()
        os.killpg(process.pid, number)
        assert process.wait(30) == 128 + number
    assert f"killed by {number.name}" in finished_notes() and has_marker()


def test_program_outlives_record():
    with recording(LASTING, "two_halves", mode="time") as process:
        process.stdout.readline()
        process.kill()
        wait_for(process.poll)
        process.stdin.close()
        assert process.stdout.read() == "done\n"
    assert has_marker()
