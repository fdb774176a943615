"""A running recording is seen to run on a file system whose locks fail, or do not reach the reader."""

import errno
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from forge import MS, Forge
from harness import BUILD, RINGPROF, SUBJECTS, record, ringprof


def without_flock(number):
    return {"LD_PRELOAD": str(SUBJECTS / "libreport_no_flock.so"), "FLOCK_ERRNO": str(number),
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


@contextmanager
def recording(env):
    command = ["env", *(f"{name}={value}" for name, value in env.items()), RINGPROF, "record", "-q", "-o", "out.rprof"]
    with subprocess.Popen([*command, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        yield


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 0])
def test_every_command_finds_the_collector_without_a_lock(number):
    env = without_flock(number)
    with recording(env):
        assert "still being recorded" in ringprof("report", env=env).stderr
        shutil.copy("out.rprof", "copy.rprof")
        assert "cut short" in ringprof("report", "copy.rprof", env=env).stderr
        ringprof("control", "stop", env=env)
        assert "(ended)" not in ringprof("top", env=env).stdout
        assert "still being recorded" in record("true", env=env, status=125).stderr
    assert "still being" not in ringprof("report", "out.rprof", env=env).stderr
    assert "has ended" in ringprof("control", "stop", "out.rprof", env=env, status=1).stderr
    record("true", env=env)


def test_a_file_that_another_machine_is_writing_is_known_by_its_growth():
    forge = Forge(BUILD, start=time.time_ns(), host="another machine")
    forge.thread(process=forge.process(ending="running"))
    for _ in range(1000):
        forge.slice(MS)
    data = forge.save(end=False).read_bytes()
    assert "cut short" in ringprof("report").stderr
    Path("out.rprof").write_bytes(data[:1000])
    with open("out.rprof", "ab", buffering=0) as out, \
            subprocess.Popen([RINGPROF, "report"], stderr=subprocess.PIPE, text=True) as reader:
        for at in range(1000, len(data)):
            out.write(data[at:at + 1])
            if reader.poll() is not None:
                break
            time.sleep(0.01)
        assert "still being recorded" in reader.stderr.read()
