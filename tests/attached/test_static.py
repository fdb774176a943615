"""Programs that no library can be preloaded into are sampled from outside, wherever they are in a tree."""

import platform
import re
from pathlib import Path

import pytest

from harness import IS_UNPACKED, SOURCE, SUBJECTS, folded, record, run, under
from outside import METHODS, SHARES, check_shares, command, record_launch, running, until

COMPILERS = {"static": ["gcc", "-static"], "static-pie": ["gcc", "-static-pie", "-fPIE"],
             "musl": ["musl-gcc"], "static musl": ["musl-gcc", "-static"]}
X86_ONLY = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code is followed to its return")


def build(kind, source="shares.c"):
    if IS_UNPACKED:
        pytest.skip("static libraries and musl work only where they are installed")
    built = run(*COMPILERS[kind], "-O2", "-g", "-D_GNU_SOURCE", "-I", SOURCE, Path(__file__).with_name(source),
                "-o", "shares", "-pthread", status=None)
    if "cannot find" in built.stderr:
        pytest.skip("there is no static C library")
    assert built.returncode == 0, built.stderr
    return "./shares"


@X86_ONLY
@METHODS
@pytest.mark.parametrize("kind", COMPILERS)
def test_alone(kind, method):
    result = record_launch(method, build(kind), 300, "family", "deep")
    stacks = folded()
    check_shares(stacks, int(result.stdout))
    assert under(stacks, "in_thread") > 150 and under(stacks, "in_fork") > 150
    assert "be profiled" not in result.stderr and "not profiled" not in result.stderr


@METHODS
def test_under_make_no_time_is_counted_twice(method):
    Path("Makefile").write_text(f"""all: a b c d
a:\n\t@{build("static")} 300
b:\n\t@{SHARES} 300
c:\n\t@env -i {SHARES} 300
d:\n\t@sh -c 'true; exec ./shares 300'
""")
    result = record_launch(method, "make", "-s", "-j2")
    used = sum(map(int, result.stdout.split()))
    stacks = folded()
    check_shares({stack: ms for stack, ms in stacks.items() if "descend" in stack})
    assert 0.7 * used < under(stacks, "descend") < 1.08 * used
    assert "not profiled" not in result.stderr


@METHODS
def test_a_preloaded_program_follows(method):
    result = record_launch(method, build("static"), 1500, "exec", SHARES, 100)
    assert sum(folded().values()) == pytest.approx(int(result.stdout), abs=60)


def test_a_static_parent_of_a_preloaded_child():
    Path("parent.c").write_text("#include <stdlib.h>\nint main(int c, char **v) { return system(v[c - 1]); }")
    build("static")
    run("gcc", "-static", "parent.c", "-o", "parent")
    result = record_launch("perf", "./parent", f"sleep 0.05; {SHARES} 400; ./shares 400")
    used = sum(map(int, result.stdout.split()))
    assert 0.7 * used < under(folded(), "descend") < 1.08 * used


@X86_ONLY
def test_its_waits():
    call = ("main", "wait_for_line", "read")
    with running(*command("perf", "record", "-m", "wall", "-o", "out.rprof", build("static musl"), 10, "wait")):
        until(lambda: any(call in zip(stack, stack[1:], stack[2:]) for stack in folded()))


def test_other_modes_are_said_to_be_missing():
    assert "only its time and page faults can be recorded" in record(build("static"), 10, mode="allocations").stderr
    summary = record_launch("perf", "./shares", 200, flags=["-m", "time,allocations"]).stderr
    assert "shares has only its time recorded" in summary


@X86_ONLY
@pytest.mark.parametrize("kind", ["musl", "static musl"])
def test_callers_inside_musl(kind):
    record_launch("perf", build(kind, "library_calls.c"))
    stacks = {stack: ms for stack, ms in folded().items() if stack[0] not in ("[unsampled]", "[kernel]")}
    paths = [("main", "sorts", "qsort_r"), ("main", "sorts", "qsort"), ("main", "prints", "snprintf"),
             ("main", "prints", "pow"), ("main", "parses", "strtod")]
    right = sum(ms for stack, ms in stacks.items()
                if stack[0] == "_start" and "main" in stack and stack[stack.index("main"):][:3] in paths
                and not {"qsort_r", "snprintf"} <= set(stack))
    assert right > 0.95 * sum(stacks.values())
    assert kind == "musl" or under(stacks, "memcpy")


@X86_ONLY
def test_instructions_have_the_sizes_that_objdump_gives():
    library = re.search(r"/.*/libc[-.].*", Path("/proc/self/maps").read_text())[0]
    listed = re.findall(r"^ +\w+:\t([0-9a-f ]+)\t(.*)", run("objdump", "-d", "--insn-width=16", library).stdout, re.M)
    # objdump joins a wait to the instruction after it.
    codes = sorted({code.strip() for code, text in listed if "(bad)" not in text and not code.startswith("9b")})
    sizes = run(SUBJECTS / "attached_decode", input="\n".join(codes) + "\n").stdout.split()
    assert len(sizes) == len(codes) > 10000
    assert not [code for code, size in zip(codes, sizes) if len(code.split()) != int(size)]
