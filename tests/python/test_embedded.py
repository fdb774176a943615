"""CPython inside another program: linked to it, built into it, or loaded by it."""

import json
from pathlib import Path

import pytest

from harness import SOURCE, SUBJECTS, folded, listing, record, ringprof, run
from pythons import on

CODE = """import ctypes
def callback():
    return len([str(number) for number in range(10**5, 10**5 + 20000)])
def script():
    ctypes.PyDLL(None).host_work(ctypes.CFUNCTYPE(ctypes.c_int)(callback))
script()"""
ORDER = ["main", "run_code", "<module> (<string>)", "script (<string>)", "host_work", "callback (<string>)"]


def settings_of(python, *names):
    code = f"import json, sysconfig; print(json.dumps(sysconfig.get_config_vars{names}))"
    return json.loads(run(python, "-c", code).stdout)


def library_of(python, suffix, folder="LIBDIR"):
    folder, version = settings_of(python, folder, "LDVERSION")
    path = Path(folder, f"libpython{version}{suffix}")
    return path if path.exists() else pytest.skip(f"{path} is not installed")


def build_host(*flags, source="host.c"):
    run("gcc", "-O1", "-g", "-D_GNU_SOURCE", "-DLINKED", "-I", SOURCE, Path(__file__).parent / source, "-rdynamic",
        "-o", "host", *flags, "-pthread", "-ldl")


def built_in(python):
    return "-no-pie", library_of(python, ".a", "LIBPL"), "-lm", "-lz", "-lexpat"


def check(python, *command):
    record(*command, CODE, mode="allocations", env={"PYTHONHOME": settings_of(python, "prefix")[0]})
    calls = folded("--metric", "calls", "--focus", "^callback ")
    assert sum(calls.values()) > 40000
    for stack in calls:
        assert [name for name in stack if name in ORDER or name.startswith(("_PyEval", "PyRun"))] == ORDER
    assert listing()["host_work"] == 77001 and listing("--raw")["main"] == 77002


@on("system", "3.9", "3.14t")
def test_loaded_and_unloaded(python):
    check(python, SUBJECTS / "python_host", library_of(python, ".so.1.0"))


@on("system", "3.9", "3.14t")
def test_linked(python):
    library = library_of(python, ".so.1.0")
    build_host(library, f"-Wl,-rpath,{library.parent}")
    check(python, "./host", "")


@on("system")
def test_built_in(python):
    build_host(*built_in(python))
    check(python, "./host", "")


@on("system")
def test_built_in_and_hidden(python):
    build_host("-Wl,--no-export-dynamic", *built_in(python))
    record("./host", "", "bytes(10**6)", mode="allocations")
    assert "Python's functions are missing" in ringprof("report", "out.rprof").stderr


@on("system", "3.9", "3.13")
def test_started_again(python):
    codes = [f"def turn{turn}(): return [str(n) for n in range(10**5, 120000)]\nturn{turn}()" for turn in range(3)]
    record(SUBJECTS / "python_host", library_of(python, ".so.1.0"), *codes, mode="allocations",
           env={"PYTHONHOME": settings_of(python, "prefix")[0]})
    for turn in range(3):
        assert 40000 < listing("--metric", "calls", "--focus", f"^turn{turn} ")["TOTAL"] < 70000


@on("system")
def test_unusual_hosts(python):
    build_host(*built_in(python), source="unusual_host.c")
    code = """def down(depth): return list(map(down, [depth - 1])) if depth else [str(n) for n in range(10**5, 100100)]
for _ in range(300): down(300)"""
    record("./host", "hook", code, mode="allocations")
    assert listing("--metric", "calls", "--focus", "^down ")["TOTAL"] > 30000

    record("./host", "hand", code, mode="allocations")
    assert not any("down (<string>)" in stack for stack in folded("--metric", "calls") if "main" in stack)
    assert "a thread state that another thread made" in ringprof("report", "out.rprof").stderr

    run("strip", "host")
    record("./host", "idle", "import time; time.sleep(0.3)", mode="wall")
    assert "GIL" not in ringprof("report", "out.rprof").stderr and not any("[GIL]" in stack for stack in folded())
