"""Marks for the tests that need more than the oldest kernel has."""

import mmap
import os
import platform
import re
from pathlib import Path

import pytest


def works(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True


VERSION = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])
SAMPLES_THE_KERNEL = VERSION >= ((5, 10) if platform.machine() == "x86_64" else (5, 16))
IS_FILTERED = "Seccomp:\t0" not in Path("/proc/self/status").read_text()

needs_kernel_samples = pytest.mark.skipif(not SAMPLES_THE_KERNEL, reason="time in this kernel has no stacks")
needs_memfd = pytest.mark.skipif(not works(lambda: os.close(os.memfd_create("test"))),
                                 reason="this kernel has no memfd_create")
needs_madv_free = pytest.mark.skipif(not works(lambda: mmap.mmap(-1, 4096, mmap.MAP_PRIVATE).madvise(8)),
                                     reason="this kernel has no MADV_FREE")
needs_no_filter = pytest.mark.skipif(IS_FILTERED, reason="a seccomp filter is installed already")
