"""The settings, the output file and the exit statuses of `record` and of the bare library."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness import LIBRARY, RINGPROF, listing, preload, record, ringprof, run

LAUNCHERS = [record, preload]
MARK = "sh", "-c", "echo ran"


def refused(result, *words):
    assert result.stdout == "" and result.stderr.count("\n") == 1, result
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize("settings, words", [
    ({"mode": "time,x"}, ['Bad profiling mode: "x"', "time_thread", "allocations"]),
    ({"env": {"RINGPROF_RATE": "fast"}}, ["RINGPROF_RATE", "fast"]),
    ({"env": {"RINGPROF_MONITOR": "missing.c"}}, ["missing.c"]),
    ({"output": "missing/out.rprof"}, ["missing/out.rprof", "No such file"]),
    ({"output": "."}, ["directory"])])
def test_wrong_settings_stop_record_but_no_preloaded_program(settings, words):
    refused(record(*MARK, status=125, **settings), *words)
    result = preload("sh", "-c", "/bin/echo ran; exit 3", status=3, **settings)
    assert result.stdout == "ran\n" and result.stderr.count("\n") == 1
    assert all(word in result.stderr for word in [*words, "runs unprofiled"])
    assert os.listdir() == []


def test_programs_that_cannot_run():
    Path("plain").write_text("")
    refused(record("no-such-program", status=127), "no-such-program", "not found")
    refused(record("./plain", status=126), "Permission denied")
    refused(record("/tmp", status=126), "directory")
    assert os.listdir() == ["plain"]


def test_wrong_usage():
    refused(ringprof("record", status=125), "program")
    refused(ringprof("record", "--nonsense", "true", status=125), "--nonsense")
    refused(ringprof("record", "-F", status=125), "-F")
    refused(ringprof("record", "-F", "0", "true", status=125), "--rate")
    Path("text").write_text("This is no profile.\n")
    refused(ringprof("report", "text", status=1), "text")


def test_record_exits_as_the_program_did():
    record("sh", "-c", "exit 7", status=7)
    record("sh", "-c", "kill -TERM $$", status=143)


@pytest.mark.parametrize("launch", LAUNCHERS)
def test_no_modes_means_no_profile(launch):
    assert launch(*MARK, mode="").stdout == "ran\n"
    assert os.listdir() == []


@pytest.mark.parametrize("launch", LAUNCHERS)
def test_output_is_named_by_its_pattern_and_private(launch):
    pid = launch("sh", "-c", "echo $$", output="%e %p %h 100%%.rprof", umask=0).stdout.strip()
    assert os.listdir() == [f"sh {pid} {socket.gethostname()} 100%.rprof"]
    assert os.stat(os.listdir()[0]).st_mode & 0o777 == 0o600


def test_default_settings():
    pid = run("sh", "-c", "echo $$", env={"LD_PRELOAD": str(LIBRARY)}).stdout.strip()
    assert os.listdir() == [f"sh.{pid}.rprof"]
    ringprof("report", env={"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": "time"})
    assert os.listdir() == [f"sh.{pid}.rprof"]


@pytest.mark.parametrize("launch", LAUNCHERS)
def test_the_previous_profile_is_kept(launch):
    launch("ls", mode="allocations")
    launch("true")
    assert listing(profile="out.rprof.old")["TOTAL"] > 0


def test_a_running_recording_is_never_replaced():
    command = [RINGPROF, "record", "-q", "-m", "allocations", "-o", "out.rprof", "cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as first:
        first.stdin.write(b"started\n")
        first.stdout.readline()
        refused(record(*MARK, status=125), "still being recorded")
        assert listing()["TOTAL"] > 0
    assert os.listdir() == ["out.rprof"]
