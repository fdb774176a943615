"""A function that left the stack by a jump is put back where that is certain, and only there."""

import os
import platform

import pytest

from harness import SOURCE, folded, record, ringprof, run, under
from building import PROGRAMS, build, chains, record_allocations
from test_folded import BY_LINKER

CHAINS = {
    7001: ("block",),
    7002: ("first", "inlined", "second", "keep"),
    7003: ("either", "keep"),
    7004: ("one_way", "left", "keep"),
    7005: ("by_pointer", "keep"),
    7006: ("pointer_or_not", "keep"),
    7007: ("keep",),
    7011: ("even", "keep"),
    7012: ("cases", "second", "keep"),
    7013: ("library_block",),
    7014: ("library_chain", "library_inner"),
}
WRAPPED = {7008 + 7015: (), 7009: ("wrapped",), 7010: ("wrapped_inline",)}
EXPECTED = CHAINS | {7016: ("cold_case",)} | (WRAPPED if platform.machine() == "x86_64" else {})


def build_tails(command):
    build(f"{command} -shared -fPIC -Wl,-soname,libtails.so", "tails_library.c", output="libtails.so")
    run(*command.split(), PROGRAMS / "tails.c", "libtails.so", "-Wl,-rpath,$ORIGIN,--build-id", "-o", "app")


def below_main(wanted, *flags):
    found = chains(*flags)
    return {size: found[size][found[size].index("main") + 1:] for size in wanted}


@pytest.mark.parametrize("command", [
    "gcc -O2 -g",
    "gcc -O2 -g -fno-plt -fcf-protection",
    "gcc -O2",
    "gcc -O2 -g -DBEYOND_CASES=__builtin_unreachable()",
    "clang -O2 -g -fuse-ld=lld",
    "clang -Os -gdwarf-4",
])
def test_frames_come_back_and_outlast_the_files(command):
    build_tails(command if platform.machine() == "x86_64" else command.replace(" -fcf-protection", ""))
    record_allocations("./app")
    os.remove("app")
    os.remove("libtails.so")
    expected = EXPECTED | ({} if "-g" in command else {7002: ("first", "second", "keep")})
    assert below_main(expected) == expected
    assert below_main([7008], "--raw") == {7008: ("outer_wrapper", "wrapper")}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only it has retpolines")
@pytest.mark.parametrize("command", ["gcc -O2 -g -mindirect-branch=thunk -fcf-protection=none",
                                     "clang -O2 -g -mretpoline"])
def test_a_retpoline_is_a_jump_through_a_pointer(command):
    build_tails(command)
    record_allocations("./app")
    assert below_main(EXPECTED) == EXPECTED


def test_a_restored_frame_has_the_line_of_its_jump_only_if_that_is_certain():
    build_tails("gcc -O2 -g")
    record_allocations("./app")
    source = (PROGRAMS / "tails.c").read_text().splitlines()
    rows = ringprof("report", "--view", "lines", "-n", "100", "--hide", "^keep$", "out.rprof").stdout.splitlines()
    for mark, function in ("/* 7001 */", "block"), ("second's jump", "second"):
        line = next(number for number, text in enumerate(source, 1) if mark in text)
        assert any(f"tails.c:{line}" in row.split() and function in row for row in rows), rows
    [unsure] = [row for row in rows if "either" in row]
    assert "tails.c:" not in unsure


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_time(compiler):
    build_tails(f"{compiler} -O2")
    record("./app", "spin")
    stacks = folded()
    assert {stack[-3:] for stack in stacks if "spin" in stack} == {("main", "phase", "spin")}
    assert under(stacks, "phase") > sum(stacks.values()) / 2


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(compiler):
    record_allocations(build(f"{compiler} -O2 -g", "tails.cpp"))
    expected = {7101: ("shop::Shelf::stock(double)", "shop::Shelf::stock(int)"), 7102: ("shop::Shelf::crate",)}
    assert below_main(expected) == expected


def test_a_stripped_program_gets_them_named_by_a_debug_folder():
    build_tails("gcc -O2 -g")
    os.mkdir("debug")
    run("objcopy", "--only-keep-debug", "app", "debug/app.debug")
    run("strip", "app")
    record_allocations("./app")
    os.remove("app")
    assert below_main(CHAINS, "--debug-dir", "debug") == CHAINS


def test_a_jump_to_a_piece_of_the_same_function_is_no_call():
    build("gcc -O3 -g", "known.c", "other.c")
    assert ".cold" in run("nm", "app").stdout
    record_allocations("./app")
    assert below_main([1004]) == {1004: ("pieces",)}


def test_merged_files_restore_each_frame_once():
    build_tails("gcc -O2 -g")
    record_allocations("./app")
    record_allocations("./app", output="other.rprof")
    assert chains("other.rprof")[2 * 7002][-5:] == ("main", *CHAINS[7002])


def test_the_sample_keeps_its_tail_calls_and_its_choices():
    """`sh -c './tails; ./equal'` under `-m allocations`, on x86-64."""
    found = {size: stack for stack, size in folded(profile=SOURCE / "tests/samples/version1-calls.rprof").items()}
    for size, chain in (CHAINS | BY_LINKER).items():
        assert found[size][-len(chain):] == chain


@pytest.mark.parametrize("command", ["gcc -g", "gcc", "clang -g", "clang"])
def test_regions_that_are_reached_by_jumps_or_folded(command):
    flags = "-O2 -fopenmp -ffunction-sections -fuse-ld=lld -Wl,--icf=all"
    flags += " -fno-ipa-icf" if "gcc" in command else ""
    if run(*f"{command} {flags}".split(), PROGRAMS / "openers.c", "-o", "app", status=None).returncode \
            or run("./app", status=None).returncode:
        pytest.skip(f"needs {command} with OpenMP and lld")
    record("./app", mode="time,allocations")
    jumped, shared = sorted(stack[stack.index("main") + 1:] for stack in folded("--metric", "bytes")
                            if "main" in stack and "(OpenMP" in stack[-1])
    assert jumped[:2] == ("step", "solve") and jumped[2].startswith("solve (OpenMP")
    assert shared[0] == "work" and shared[1].endswith("(OpenMP, shared code)")
    assert "clang" in command or shared[1].startswith("idle or work (")
