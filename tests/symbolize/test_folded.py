"""Code that equal functions share gets the name that its caller used, or else all of their names."""

import os

import pytest

from harness import ringprof, run
from building import PROGRAMS, build, record_allocations
from test_builds import check_chains

FOLDING = "-ffunction-sections -Wl,--icf=all,--build-id"
SHARED = "busy or elsewhere or idle (shared code)"
BY_LINKER = {8001: ("main", "idle"), 8002: ("main", "busy"), 8003: ("main", "elsewhere"), 8004: ("jumps", "busy"),
             8005: ("main", SHARED), 8006: ("main", "named")}


@pytest.mark.parametrize("command", [
    "clang -O2 -g -fuse-ld=lld",
    "clang -O2 -gdwarf-4 -fuse-ld=gold",
    "clang -O2 -g -gsplit-dwarf -fuse-ld=mold",
    "gcc -O2 -g -fuse-ld=gold",
    "gcc -O2 -gdwarf-4 -fuse-ld=lld",
    "gcc -O2 -g -fuse-ld=mold",
])
def test_the_call_site_chooses_the_function_and_its_lines(command):
    record_allocations(build(f"{command} {FOLDING}", "equal.c", "equal_other.c"))
    os.remove("app")
    check_chains(BY_LINKER)
    rows = ringprof("report", "--view", "lines", "-n", "100", "out.rprof").stdout.splitlines()
    for source, function in ("equal.c", "idle"), ("equal.c", "busy"), ("equal_other.c", "elsewhere"):
        line = (PROGRAMS / source).read_text().split(f"{function}'s")[0].count("\n") + 1
        assert any({f"{source}:{line}", function} <= set(row.split()) for row in rows), rows


@pytest.mark.parametrize("command", ["gcc -fno-ipa-icf -fuse-ld=gold", "clang -fuse-ld=gold", "clang -fuse-ld=lld"])
def test_static_functions_though_gold_drops_their_symbols(command):
    record_allocations(build(f"{command} -O2 -gdwarf-4 {FOLDING}", "equal.c", "equal_other.c"))
    check_chains({8007: ("main", "first_local"), 8008: ("main", "second_local")})


@pytest.mark.parametrize("command", ["clang -O2 -fuse-ld=lld", "gcc -O2 -fuse-ld=gold"])
def test_without_dwarf_one_row_names_them_all(command):
    record_allocations(build(f"{command} {FOLDING}", "equal.c", "equal_other.c"))
    check_chains({8001 + 8002 + 8003 + 8005: ("main", SHARED), 8004: ("jumps", SHARED)})


def test_an_import_chooses_without_dwarf():
    build(f"gcc -O2 -shared -fPIC -fuse-ld=gold -Dmain=unused {FOLDING}", "equal.c", "equal_other.c",
          output="libequal.so")
    run(*"gcc -x c - -x none ./libequal.so -o app".split(),
        input="void idle(long), busy(long); int main(void) { idle(8001); busy(8002); }")
    record_allocations("./app")
    check_chains({size: BY_LINKER[size] for size in (8001, 8002)})


def test_a_debug_folder_chooses_later():
    build(f"clang -O2 -g -fuse-ld=lld {FOLDING}", "equal.c", "equal_other.c")
    os.mkdir("debug")
    run("objcopy", "--only-keep-debug", "app", "debug/app.debug")
    run("strip", "app")
    record_allocations("./app")
    os.remove("app")
    check_chains(BY_LINKER, "--debug-dir", "debug")


@pytest.mark.parametrize("flags, chain", [
    ("", ("main", "first_long or second_long (shared code)")),
    ("-fPIC", ("main", "second_long")),
])
def test_what_gcc_folds(flags, chain):
    record_allocations(build(f"gcc -O2 -g {flags}", "equal.c", "equal_other.c"))
    check_chains({8007: ("main", "first_local"), 8008: ("main", "second_local"), 8006: ("main", "named"), 8009: chain})


@pytest.mark.parametrize("command", ["clang++ -O2 -g -fuse-ld=lld", "g++ -O2 -g -fuse-ld=gold"])
def test_cpp(command):
    record_allocations(build(f"{command} {FOLDING}", "equal.cpp"))
    check_chains({8101: ("Cat::Cat",), 8102: ("Cat::feed",), 8103: ("Dog::feed",),
                  8104: ("Cat::feed or Dog::feed (shared code)",)})
