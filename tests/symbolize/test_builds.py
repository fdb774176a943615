"""Known programs get the right functions, inlined chains, files and lines however they were built."""

import re
import shutil

import pytest

from harness import listing, ringprof, run
from building import PROGRAMS, build, chains, name_addresses, record_allocations, run_tool, sections

C_CHAINS = {
    1001: ("main", "outer", "middle", "inner"),
    1002: ("main", "helper (known.c)"),
    1003: ("main", "other", "helper (other.c)"),
    1004: ("main", "pieces"),
    1005: ("main", "last_call", "leave"),
}
CPP_CHAINS = {
    2001: ("main", "core::Shape::grow(int) const"),
    2002: ("main", "core::Shape::grow(double) const"),
    2003: ("main", "core::fill<…>"),
    2004: ("main", "(anonymous namespace)::hidden"),
    4096: ("main", "share"),
    2005: ("main", "copy"),
    2006: ("main", "wrapped"),
    2007: ("main", "main::{lambda}::operator()"),
}
RUST_CHAINS = {5001: ("known::work", "known::Table::reserve"), 5002: ("known::work", "known::repeat")}


def check_chains(expected, *flags):
    found = chains(*flags)
    assert {size: found.get(size, ())[-len(chain):] for size, chain in expected.items()} == expected


def check_lines(*sources):
    """Each line that ends in a comment with a size is charged that size."""
    rows = ringprof("report", "--view", "lines", "-n", "100", "out.rprof").stdout
    for source in sources:
        for number, text in enumerate((PROGRAMS / source).read_text().splitlines(), 1):
            if re.search(r"(/\*|//|!) \d{4}( \*/)?$", text):
                assert re.search(rf"\b{re.escape(source)}:{number}\b", rows), rows


@pytest.mark.parametrize("command", [
    "gcc -O0 -g",
    "gcc -O1 -gdwarf-4 -no-pie -fuse-ld=gold",
    "gcc -O2 -gdwarf-5 -gz -fuse-ld=mold",
    "gcc -O2 -gdwarf-4 -gz=zlib-gnu",
    "gcc -O2 -g -gdwarf64",
    "gcc -O3 -g -fuse-ld=lld",
    "gcc -O2 -g -flto",
    "gcc -O2 -g -flto -gz -fuse-ld=gold",
    "gcc -O2 -gdwarf-4 -gsplit-dwarf",
    "gcc -O2 -gdwarf-5 -gsplit-dwarf",
    "clang -O0 -gdwarf-4 -no-pie",
    "clang -O2 -gdwarf-5 -gz -fuse-ld=lld",
    "clang -O3 -g -fuse-ld=mold",
    "clang -O2 -g -flto -fuse-ld=lld",
    "clang -O2 -g -flto=thin -fuse-ld=lld",
    "clang -O2 -gdwarf-5 -gsplit-dwarf -fuse-ld=gold",
])
def test_c(command):
    record_allocations(build(command, "known.c", "other.c"))
    check_chains(C_CHAINS)
    check_lines("known.c", "other.c")


@pytest.mark.parametrize("tools", [
    ["objcopy --compress-debug-sections=zstd app"],
    ["dwz app"],
    ["cp app twin", "dwz -m shared.debug -r app twin", "objcopy --compress-debug-sections shared.debug"],
])
def test_rewritten_dwarf(tools):
    build("gcc -O2 -g", "known.c", "other.c")
    for tool in tools:
        run_tool(*tool.split())
    record_allocations("./app")
    check_chains(C_CHAINS)
    check_lines("known.c", "other.c")


def test_dwz_file_that_holds_only_strings():
    build("gcc -O2 -g", "known.c", "other.c")
    run(*"gcc -g -shared -o twin -x c -".split(), input="float inner(float middle) { return middle; }")
    run_tool(*"dwz -m shared.debug -r app twin".split())
    assert ".debug_info" not in sections("shared.debug")
    record_allocations("./app")
    check_chains(C_CHAINS)


def test_pieces_and_static_functions_need_no_dwarf():
    program = build("gcc -O3", "known.c", "other.c")
    assert "pieces.constprop.0.cold" in run("nm", program).stdout
    record_allocations(program)
    check_chains(C_CHAINS | {1001: ("main", "outer")})


@pytest.mark.parametrize("command", [
    "g++ -O0 -g",
    "g++ -O2 -g -flto",
    "g++ -O2 -gdwarf-5 -gsplit-dwarf -fdebug-types-section",
    "clang++ -O2 -g -gsplit-dwarf",
])
def test_cpp(command):
    record_allocations(build(command, "known.cpp"))
    check_chains(CPP_CHAINS)
    check_lines("known.cpp")


def test_cpp_without_dwarf_and_with_raw():
    record_allocations(build("g++ -O0", "known.cpp"))
    check_chains(CPP_CHAINS | {2004: ("main",)})
    whole = chains("--raw")[2003]
    assert "std::vector<char, std::allocator<char> > core::fill<char>(unsigned long)" in whole
    assert whole[-1] not in listing()


@pytest.mark.parametrize("command", ["gfortran -O0 -g", "gfortran -O2 -g"])
def test_fortran(command):
    record_allocations(build(command, "known.f90"))
    check_chains({3001: ("model", "grid::refine"), 3002: ("model", "model::nested")})
    check_lines("known.f90")


@pytest.mark.parametrize("flags", ["-g", "-g -O -C symbol-mangling-version=v0", ""])
def test_rust(flags):
    record_allocations(build(f"rustc {flags}", "known.rs"))
    if flags:
        check_chains(RUST_CHAINS)
        check_lines("known.rs")
    else:
        check_chains(RUST_CHAINS | {5002: ("known::work",)})


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_dropped_code_lends_no_lines(linker, tmp_path):
    """The linker moves its lines to address 0, from where they reach over the code that it kept."""
    (tmp_path / "unused.c").write_text("volatile int x;\nvoid unused(void) {\n" + "x++;\n" * 1000 + "}\n"
                                       "int main(void) { return x; }\n")
    program = build(f"gcc -g -ffunction-sections -Wl,--gc-sections -fuse-ld={linker}", tmp_path / "unused.c")
    start, _, size = sections(program)[".text"]
    found = {(name, line) for [(name, _, line)] in name_addresses(program, range(start, start + size))}
    assert {(name, line) for name, line in found if line != "0"} == {("main", "1004")}


@pytest.mark.parametrize("command, objdump", [
    ("gcc", "objdump"),
    ("gcc -fcf-protection -Wl,-z,ibtplt,-z,now", "objdump"),
    ("gcc -fuse-ld=gold", "objdump"),
    ("gcc -fuse-ld=lld", "objdump"),
    ("gcc -fuse-ld=mold", "objdump"),
    ("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-objdump"),
])
def test_plt(command, objdump):
    if not shutil.which(objdump):
        pytest.skip("no cross compiler")
    if "ibtplt" in command and "x86_64" not in run("gcc", "-dumpmachine").stdout:
        pytest.skip("for x86-64 alone")
    program = build(f"{command} -O1", "known.c", "other.c")
    code = run(objdump, "--disassemble=leave", program).stdout
    stubs = [int(target, 16) + 4 for target in re.findall(r"\t(?:callq?|bl)\s+(\w+)", code)]
    assert [chain[0][0] for chain in name_addresses(program, stubs)] == ["malloc@plt", "exit@plt"]


@pytest.mark.parametrize("prefix", ["", "aarch64-linux-gnu-"])
def test_the_body_behind_a_vdso_entry_has_its_name(prefix, tmp_path):
    if not shutil.which(f"{prefix}gcc"):
        pytest.skip("no cross compiler")
    (tmp_path / "vdso.c").write_text("""
        __attribute__((noinline)) static int body(volatile int *p) { %s return *p; }
        int __vdso_time(int *p) { return body(p); }""" % ("*p += 1;" * 40))
    library = build(f"{prefix}gcc -O2 -shared -fPIC -fno-toplevel-reorder", tmp_path / "vdso.c")
    body = int(re.search(r"(\w+) t body", run(f"{prefix}nm", library).stdout)[1], 16)
    run(f"{prefix}strip", library)
    assert name_addresses(library, [body + 8]) == [[("__vdso_time", "", "0")]]


@pytest.mark.parametrize("command", ["gcc -O1 -g", "gcc -O2 -fuse-ld=gold", "clang -O1 -fuse-ld=lld"])
def test_start_up_code_has_names_without_sizes_or_unwind_tables(command):
    path = build(f"{command} -shared -fPIC", "library.c")
    wanted = {}
    for name, body in re.findall(r"<([\w.]+)>:\n(.*?)(?:\n\n|\Z)", run("objdump", "-d", path).stdout, re.S):
        if name.endswith(("dtors_aux", "tm_clones", "frame_dummy")):
            wanted |= {int(address, 16): name for address in re.findall(r"^ *(\w+):", body, re.M)}
    assert len(wanted) > 20
    assert [chain[-1][0] for chain in name_addresses(path, wanted)] == list(wanted.values())
