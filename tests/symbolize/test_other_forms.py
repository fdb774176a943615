"""Names from .dwp packages, and from files with no section headers."""

import os
import random
import shutil
from pathlib import Path

import pytest

from building import (LIBRARY_ROWS, NAME_ADDRESSES, build, build_caller, name_addresses, record_allocations, run_tool,
                      sections)
from harness import listing, run
from test_builds import C_CHAINS, CPP_CHAINS, check_chains, check_lines
from test_damage import ROUNDS, all_code, damage


def package(command, tool, *sources):
    """./app, with all that was in its .dwo files in app.dwp."""
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    build(f"{command} -gsplit-dwarf -Wl,--build-id", *sources)
    parts = sorted(Path().glob("*.dwo"))
    run_tool(tool, *parts, "-o", "app.dwp")
    for part in parts:
        part.unlink()


@pytest.mark.parametrize("command, tool, compresses", [
    ("gcc -O2 -gdwarf-4", "dwp", False),
    ("gcc -O2 -gdwarf-4", "dwp", True),
    ("clang -O2 -gdwarf-4", "llvm-dwp", False),
    ("clang -O2 -gdwarf-5", "llvm-dwp", False),
])
def test_package(command, tool, compresses):
    package(command, tool, "other.c", "known.c")
    if compresses:
        run_tool("objcopy", "--compress-debug-sections", "app.dwp")
    record_allocations("./app")
    os.remove("app.dwp")
    check_chains(C_CHAINS)
    check_lines("known.c", "other.c")


def test_package_of_cpp():
    package("clang++ -O2 -gdwarf-5", "llvm-dwp", "known.cpp")
    record_allocations("./app")
    check_chains(CPP_CHAINS)


def test_package_is_found_at_report_time():
    package("gcc -O2 -gdwarf-4", "dwp", "other.c", "known.c")
    os.mkdir("debug")
    os.rename("app.dwp", "debug/app.dwp")
    record_allocations("./app")
    check_chains({1001: ("main", "outer")})
    check_chains(C_CHAINS, "--debug-dir", "debug")


def test_package_of_another_build_or_with_damage_is_harmless():
    package("gcc -O2 -gdwarf-4 -Dinner=wrong", "dwp", "other.c", "known.c")
    other = Path("app.dwp").read_bytes()
    package("gcc -O2 -gdwarf-4", "dwp", "other.c", "known.c")
    data, addresses = Path("app.dwp").read_bytes(), all_code("app")
    index = sections("app.dwp")[".debug_cu_index"][1:]
    for seed in range(ROUNDS):
        Path("app.dwp").write_bytes(damage(data, [(0, len(data)), index], random.Random(seed)))
        assert len(name_addresses("app", addresses, timeout=60)) == len(addresses), seed
    Path("app.dwp").write_bytes(other)
    assert "wrong" not in {frame[0] for chain in name_addresses("app", addresses) for frame in chain}


def drop_section_headers(path):
    data = bytearray(Path(path).read_bytes())
    table = int.from_bytes(data[40:48], "little")
    data[40:48], data[58:64] = bytes(8), bytes(6)
    Path(path).write_bytes(data[:table])


@pytest.mark.parametrize("command", [
    "gcc",
    "gcc -fuse-ld=gold -Wl,--hash-style=sysv",
    "clang -fuse-ld=lld",
    "gcc -fuse-ld=mold",
    "aarch64-linux-gnu-gcc",
])
def test_a_file_without_section_headers_has_the_names_of_a_stripped_one(command):
    if not shutil.which(command.split()[0]):
        pytest.skip("no such compiler")
    library = build(f"{command} -O1 -shared -fPIC -s", "library.c")
    found = sections(library)
    code = found[".plt"], found[".text"]
    question = "".join(f"{address:x}\n" for start, _, size in code for address in range(start, start + size))
    stripped = run(NAME_ADDRESSES, library, input=question).stdout
    assert "before\t" in stripped and "malloc@plt\t" in stripped
    drop_section_headers(library)
    assert run(NAME_ADDRESSES, library, input=question).stdout.splitlines() == stripped.splitlines()


def test_a_file_without_section_headers_is_recorded_and_finds_its_debug_file():
    build_caller()
    os.mkdir("debug")
    shutil.copy("libfoo.so", "debug")
    drop_section_headers("libfoo.so")
    record_allocations("./app")
    os.remove("libfoo.so")
    rows = listing()
    assert rows["before"] == LIBRARY_ROWS["before"]
    assert sorted(size for name, size in rows.items() if name.startswith("libfoo.so+")) == [6004, 6002 + 6003]
    assert LIBRARY_ROWS.items() <= listing("--debug-dir", "debug").items()


def test_damage_to_a_file_without_section_headers():
    library = build("gcc -O1 -shared -fPIC -s", "library.c")
    addresses, found = all_code(library), sections(library)
    drop_section_headers(library)
    data = library.read_bytes()
    spans = [(0, 700), *(found[name][1:] for name in (".dynamic", ".dynsym", ".rela.plt", ".eh_frame_hdr"))]
    for seed in range(ROUNDS):
        library.write_bytes(damage(data, spans, random.Random(seed)))
        assert len(name_addresses(library, addresses, timeout=60)) == len(addresses), seed
