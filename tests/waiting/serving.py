"""What the tests of waiting and of servers share."""

import os
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, RINGPROF, SUBJECTS, run

RECORD = ["bin/ringprof", "record", "-q", "-o", "out.rprof"]  # For unprivileged().
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def measured_ms(result):
    """What a subject's TIMED() calls took, by function."""
    totals = Counter()
    for line in result.stdout.splitlines():
        name, microseconds = line.split()
        totals[name] += int(microseconds) / 1000
    return totals


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


@contextmanager
def unprivileged(*subjects):
    """Yields a function that runs a command without root, in a folder that has the product and the subjects.

    The profile is then copied to the test's own folder."""
    with tempfile.TemporaryDirectory() as folder:
        for part in ("bin", "lib", "libexec"):
            shutil.copytree(BUILD / part, Path(folder, part), symlinks=True)
        for subject in subjects:
            shutil.copy(SUBJECTS / subject, folder)
        os.chmod(folder, 0o777)

        def run_there(*command, **options):
            result = run(*command, cwd=folder, **(NOBODY if os.geteuid() == 0 else {}), **options)
            if Path(folder, "out.rprof").exists():
                shutil.copy(Path(folder, "out.rprof"), ".")
            return result
        yield run_there


class Server:
    """server.c under `ringprof record`, for the length of a `with` block."""

    def __init__(self, *flags, output="out.rprof"):
        command = [RINGPROF, "record", "-q", "-o", output, *flags, SUBJECTS / "waiting_server"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "ready\n"

    def ask(self, *requests):
        for request in requests:
            print(request, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "ready\n"

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0
