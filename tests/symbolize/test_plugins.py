"""A library is named although its file goes as soon as it has been loaded."""

import re
import shutil

import pytest

from harness import SOURCE, folded, record, run
from building import PROGRAMS
from kernels.features import needs_memfd

METRICS = {"time": "time", "allocations": "bytes", "wall": "wall", "locks": "lock_wait"}
EVERY_MODE = pytest.mark.parametrize("mode", METRICS)
COLLECTOR = "$(echo $RINGPROF_SESSION | cut -d. -f3)"
WAYS = {
    "deleted": "write {0}.so load ./hot.so unlink hot.so call {0} unload -",
    "overwritten": "write {0}.so load ./hot.so call {0} unload - write /bin/true",
    "memfd": "memfd {0}.so load_memfd /proc/self/fd call {0} unload -",
    "dev_fd": "memfd {0}.so load_memfd /dev/fd call {0} unload -",
}


def marked(*ways):
    return [pytest.param(way, marks=[needs_memfd] * ("memfd" in WAYS[way])) for way in ways]


def compile_c(output, source, *flags):
    run("gcc", "-O1", "-g", "-D_GNU_SOURCE", "-I", SOURCE, PROGRAMS / source, *flags, "-o", output)


def plugin(name, *flags):
    compile_c(f"{name}.so", "plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    path = tmp_path_factory.mktemp("host") / "host"
    compile_c(path, "host.c")
    return path


def check_named(mode, *names):
    """Each is a static function, and has a whole stack where it waits too."""
    stacks = [stack for stack in folded("--metric", METRICS[mode]) if "main" in stack]
    if mode == "wall":
        stacks = [stack for stack in stacks if re.search("mutex|futex", stack[-1])]
    assert {name for name in names for stack in stacks if name in stack} == set(names)
    assert not [name for stack in stacks for name in stack if "+0x" in name and "libc" not in name
                and not name.startswith(("ld-", "[vdso", "linux-vdso"))]


@EVERY_MODE
@pytest.mark.parametrize("way", marked(*WAYS))
def test_one_after_another_under_one_path(host, way, mode):
    plugin("first")
    plugin("second")
    record(host, *WAYS[way].format("first").split(), *WAYS[way].format("second").split(), mode=mode)
    check_named(mode, "first", "second")


@pytest.mark.parametrize("mode", ["allocations", "wall"])
@pytest.mark.parametrize("flags", ["-Wl,--build-id=none", "-nostartfiles", "-nostartfiles -Wl,--build-id=none"])
@pytest.mark.parametrize("way", marked("deleted", "overwritten", "memfd"))
def test_without_build_ids_or_start_up_code(host, way, flags, mode):
    plugin("first", *flags.split())
    plugin("second", *flags.split())
    record(host, *WAYS[way].format("first").split(), *WAYS[way].format("second").split(), mode=mode)
    check_named(mode, "first", "second")


@EVERY_MODE
@pytest.mark.parametrize("flags", [[], ["-nostartfiles"]])
def test_dependency(host, flags, mode):
    plugin("inner", *flags)
    plugin("outer", "-DNEEDED=inner", "./inner.so")
    record(host, *"load ./outer.so unlink inner.so unlink outer.so call outer".split(), mode=mode)
    check_named(mode, "inner", "outer")


def test_the_callers_own_runpath_is_searched():
    plugin("first")
    compile_c("host", "host.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    record("./host", "load", "first.so")


@needs_memfd
def test_first_used_long_after_it_was_loaded_again_from_another_copy(host):
    """The collector closes unused files at its second review, after four seconds."""
    plugin("first")
    load = "memfd first.so load_memfd /proc/self/fd".split()
    record(host, *load, "unload", "-", *load, "shell", "sleep 5", "call", "first", mode="allocations,wall")
    check_named("allocations", "first")
    check_named("wall", "first")


@pytest.mark.parametrize("signal", ["STOP", "KILL"])
def test_loading_goes_on_without_the_collector(host, signal):
    """A wait for each library would take 200 seconds."""
    plugin("first")
    loads = [word for i in range(200) for word in ("load", shutil.copy("first.so", f"./{i}.so"))]
    record(host, "shell", f"kill -{signal} {COLLECTOR}", *loads, "shell", f"kill -CONT {COLLECTOR}; touch done",
           status=None, timeout=60, flags=["--no-children"])
    run("test", "-e", "done")
