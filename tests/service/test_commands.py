"""A service's variables reach its health checks and its start, reload and stop commands too."""

import os
import subprocess
import time
from pathlib import Path

from harness import folded, ringprof, run, under
from services import PRELOAD, SERVICE, assert_whole, running
from undisturbed.recordings import need, wait_for


def check(*start):
    result = run(*start, SERVICE, "check", status=4)
    assert (result.stdout, result.stderr) == ("healthy\n", "")


def is_of(program, profile="out.rprof"):
    stacks = folded("--metric", "bytes", profile=profile)
    return program in (under(stacks, "serving"), under(stacks, "last_words"))


def stop(process):
    process.communicate(timeout=30)
    assert process.returncode == 7


def serve(seconds):
    with running(*PRELOAD, SERVICE, "serve") as (process, program):
        time.sleep(seconds)
        stop(process)
    return program


def test_checks_run_beside_a_rotating_service():
    start = [*PRELOAD, "RINGPROF_ROTATE=100ms"]
    with running(*start, SERVICE, "serve") as (process, program):
        wait_for(lambda: any(Path().glob("out.*.rprof")))
        loops = [subprocess.Popen(["sh", "-c", 'for i in $(seq 10); do "$@"; echo $?; done', "-", *start, SERVICE,
                                   "check"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(3)]
        assert [loop.communicate(timeout=60)[0] for loop in loops] == [b"healthy\n4\n" * 10] * 3
        stop(process)
    assert_whole()
    rotated = sorted(Path().glob("out.*.rprof"))
    assert [int(path.name.split(".")[2]) for path in rotated] == list(range(1, len(rotated) + 1))
    assert sorted(set(os.listdir()) - {path.name for path in rotated}) == ["out.rprof", "out.rprof.brief"]
    assert is_of(program) and is_of(program, rotated[0])


def test_the_service_keeps_its_name_until_it_is_restarted():
    first = serve(2)
    for _ in range(3):
        check(*PRELOAD)
    assert is_of(first)
    with running(*PRELOAD, SERVICE, "serve") as (process, second):
        wait_for(Path("out.rprof.old").exists)  # For a moment, the name then has no file or an empty one.
        wait_for(lambda: ringprof("report", "out.rprof", status=None).returncode == 0 and is_of(second))
        ringprof("control", "start", "out.rprof")
        stop(process)
    assert_whole()
    assert is_of(second) and is_of(first, "out.rprof.old")


def test_slow_commands_delete_no_profile():
    service = serve(1.1)
    serve(0.4)
    newest = serve(0.4)
    assert is_of(newest) and is_of(service, "out.rprof.1.old")


def test_a_stop_command_that_waits_for_the_service_does_not_take_its_name():
    with running(*PRELOAD, SERVICE, "serve") as (service, program):
        with running(*PRELOAD, SERVICE, "serve") as (command, _):
            time.sleep(3)
            stop(service)
            stop(command)
    assert is_of(program)
    assert_whole("out.rprof.brief")


def test_a_service_that_starts_during_a_check_gets_the_name():
    with running(*PRELOAD, SERVICE, "serve") as (command, _):
        with running(*PRELOAD, SERVICE, "serve") as (service, program):
            stop(command)
            wait_for(lambda: Path("out.rprof.old").exists())
            stop(service)
    assert is_of(program)
    assert_whole()


def test_a_check_leaves_alone_a_profile_that_it_cannot_read():
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    need(*powerless, "true")
    with running(*PRELOAD, SERVICE, "serve") as (process, program):
        Path("out.rprof").chmod(0)
        run(*powerless, *PRELOAD, "sleep", "1.2")
        stop(process)
    check(*powerless, *PRELOAD)
    Path("out.rprof").chmod(0o600)
    assert is_of(program)
