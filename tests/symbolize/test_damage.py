"""Damaged files cost their own names at worst."""

import os
import random
import re
import resource
from pathlib import Path

import pytest

from harness import WITH_ASAN, listing, ringprof, run
from building import LIBRARY_ROWS, build, build_caller, name_addresses, record_allocations, sections

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "100"))


def damage(data, spans, choose):
    data = bytearray(data)
    start, size = choose.choice(spans)
    for _ in range(choose.choice([1, 3, 20])):
        at = start + choose.randrange(size)
        data[at] = choose.choice([0, 0xff, 0x80, data[at] ^ 1, choose.randrange(256)])
    return data[:choose.randrange(len(data))] if choose.random() < 0.05 else data


def all_code(program):
    found = sections(program)
    return range(found[".plt"][0], found[".fini"][0], 3)


@pytest.mark.parametrize("command, pattern", [
    ("gcc -O2 -g -flto", "app"),
    ("clang -O2 -g", "app"),
    ("gcc -O2 -gdwarf-4 -gz", "app"),
    ("gcc -O2 -g -gsplit-dwarf", "*known.dwo"),
])
def test_every_address_gets_an_answer(command, pattern):
    addresses = all_code(build(command, "known.c", "other.c"))
    [path] = Path().glob(pattern)
    data, found = path.read_bytes(), sections(path)
    table = int.from_bytes(data[40:48], "little")
    spans = [(0, 64), (table, len(data) - table), *((offset, size) for _, offset, size in found.values() if size)]
    spans += [span[1:] for name, span in found.items() if re.fullmatch(r"\.debug_(info|abbrev|line)(\.dwo)?", name)] * 5
    for seed in range(ROUNDS):
        path.write_bytes(damage(data, spans, random.Random(seed)))
        assert len(name_addresses("app", addresses, timeout=60)) == len(addresses), seed


@pytest.mark.parametrize("section", [".debug_aranges", ".debug_info", ".debug_abbrev"])
def test_compressed_section_that_claims_to_be_vast(section):
    program = build("gcc -O2 -g -gz -ffunction-sections", "known.c", "other.c")
    addresses = all_code(program)
    before = name_addresses(program, addresses)
    with open(program, "r+b") as file:
        file.seek(sections(program)[section][1] + 8)
        file.write((1 << 42).to_bytes(8, "little"))
    after = name_addresses(program, addresses, timeout=60)
    assert [chain[-1][0] for chain in after] == [chain[-1][0] for chain in before]


@pytest.mark.skipif(WITH_ASAN, reason="ASan needs the address space")
def test_file_that_is_larger_than_the_address_space_keeps_its_symbols():
    program = build("gcc -O2 -g", "known.c", "other.c")
    os.truncate(program, 1 << 30)
    chains = name_addresses(program, all_code(program),
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 28, 1 << 28)))
    assert {"main", "outer", "helper"} <= {chain[-1][0] for chain in chains}


@pytest.mark.parametrize("flags", ["-g", "-g -gz"])
def test_other_modules_and_the_symbol_table_keep_their_names(flags):
    build_caller(flags)
    _, offset, size = sections("libfoo.so")[".debug_info"]
    with open("libfoo.so", "r+b") as library:
        library.seek(offset)
        library.write(b"\xff" * size)
    record_allocations("./app")
    assert listing().items() >= (LIBRARY_ROWS | {"afterwards": 7001}).items()
    assert ringprof("report", "out.rprof").stderr.count("libfoo.so is damaged") == 1


def test_fifos_in_place_of_files():
    build_caller("-g -gsplit-dwarf")
    [split] = Path().glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", "app")
    os.remove("app.debug")
    os.mkfifo("app.debug")
    record_allocations("./app")
    os.remove("app")
    os.mkfifo("app")
    assert listing().items() >= (LIBRARY_ROWS | {"afterwards": 7001}).items()
