"""Unwind tables that no .eh_frame_hdr leads to, and code that has been moved."""

import platform
import re
from pathlib import Path

import pytest

from compiling import build
from harness import folded, record, run, under

COMPILERS = pytest.mark.parametrize("compiler", ["gcc", "clang"])
ONLY_DEBUG_FRAME = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
LIBRARY = ["-shared", "-fPIC", "-o", "libchain.so"]
WITH_LIBRARY = ["./libchain.so", "-o", "app"]


def check(*command, callers=("main", "outer", "middle")):
    """Allocations and samples are walked in the program, and the sleep from outside."""
    record("./app", *command, mode="time,allocations,wall")
    for metric, name, least in ("bytes", "allocates", 1), ("time", "spins", 0.8), ("wall", "sleeps", 1):
        stacks = {stack: count for stack, count in folded("--raw", "--metric", metric).items() if name in stack}
        whole = sum(count for stack, count in stacks.items()
                    if stack[0] == "_start" and stack[:stack.index(name)][-len(callers):] == callers)
        assert whole >= least * under(stacks, name) > 0, stacks


@COMPILERS
@pytest.mark.parametrize("flags", [[], ["-no-pie", "-gdwarf-4", "-ffunction-sections", "-Wl,--gc-sections"]],
                         ids=["plain", "fixed"])
def test_debug_frame(compiler, flags):
    build(compiler, *ONLY_DEBUG_FRAME, *flags, "start.c", "chain.c", "-o", "app")
    check()


@pytest.mark.parametrize("compiler,style", [("gcc", "zlib-gnu"), ("clang", "zlib")])
def test_compressed_debug_frame_of_a_library(compiler, style):
    build(compiler, *ONLY_DEBUG_FRAME, "chain.c", *LIBRARY)
    run("objcopy", f"--compress-debug-sections={style}", "libchain.so")
    build(compiler, "start.c", *WITH_LIBRARY)
    check()


def test_debug_frame_in_a_separate_file():
    build("gcc", *ONLY_DEBUG_FRAME, "start.c", "chain.c", "-o", "app")
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    check()


def test_debug_frame_of_one_file_among_many():
    Path("many.cc").write_text("".join(f"int f{i}(int x) {{ return x * {i}; }}\n" for i in range(50)))
    build("gcc", *ONLY_DEBUG_FRAME, "-c", "chain.c")
    build("gcc", "start.c", "many.cc", "chain.o", "-o", "app")
    check()


def test_plugins_that_take_each_others_place():
    build("gcc", *ONLY_DEBUG_FRAME, "chain.c", *LIBRARY)
    build("gcc", *ONLY_DEBUG_FRAME, "-O1", "chain.c", *LIBRARY[:-1], "other.so")
    build("gcc", "-DPLUGIN", "start.c", "-o", "app")
    check("./libchain.so", "./other.so")


@COMPILERS
def test_no_eh_frame_hdr(compiler):
    build(compiler, "-Wl,--no-eh-frame-hdr", "chain.c", *LIBRARY)
    build(compiler, "-Wl,--no-eh-frame-hdr", "start.c", *WITH_LIBRARY)
    check()


def test_eh_frame_hdr_with_no_search_table():
    build("gcc", "start.c", "chain.c", "-o", "app")
    offset = int(re.search(r"GNU_EH_FRAME +(\w+)", run("readelf", "-lW", "app").stdout)[1], 16)
    with open("app", "r+b") as file:
        file.seek(offset + 2)
        file.write(b"\xff\xff")
    check()


@pytest.mark.parametrize("way,layout", [("anonymous", "noseparate-code"), ("file", "noseparate-code"),
                                        ("file", "separate-code"), ("unmapped", "separate-code")])
def test_code_that_was_moved_is_still_its_files(way, layout):
    build("gcc", f"-Wl,-z,{layout}", "chain.c", *LIBRARY)
    build("gcc", "moved.c", *WITH_LIBRARY)
    check(way)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it generates x86-64 code")
@pytest.mark.parametrize("compiler,is_plugin", [("gcc", False), ("clang", True)])
def test_registered_tables(compiler, is_plugin):
    """With a plugin, libgcc comes late and is not in the global scope."""
    build(compiler, "registers.c", *LIBRARY, "-lgcc_s")
    build(compiler, "start.c", *(["-DPLUGIN", "-o", "app"] if is_plugin else WITH_LIBRARY))
    check("./libchain.so", callers=("[jit]",))
