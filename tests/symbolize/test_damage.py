"""Damaged files cost their own names at worst."""

import os
import random
from pathlib import Path

import pytest

from harness import listing, ringprof, run
from building import LIBRARY_ROWS, build, build_caller, name_addresses, record_allocations, sections

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "100"))


@pytest.fixture(autouse=True)
def allow_leaks(monkeypatch):
    """What was being read when damage was met is leaked on purpose: see guard.h."""
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")


def damage(data, spans, choose):
    data = bytearray(data)
    start, size = choose.choice(spans)
    for _ in range(choose.choice([1, 3, 20])):
        at = start + choose.randrange(size)
        data[at] = choose.choice([0, 0xff, 0x80, data[at] ^ 1, choose.randrange(256)])
    return data[:choose.randrange(len(data))] if choose.random() < 0.05 else data


@pytest.mark.parametrize("command", ["gcc -O2 -g -flto", "clang -O2 -g", "gcc -O2 -gdwarf-4 -gz"])
def test_every_address_gets_an_answer(command):
    program = build(command, "known.c", "other.c")
    data, found = program.read_bytes(), sections(program)
    table = int.from_bytes(data[40:48], "little")
    spans = [(0, 64), (table, len(data) - table), *((offset, size) for _, offset, size in found.values() if size)]
    spans += [found[name][1:] for name in (".debug_info", ".debug_abbrev", ".debug_line")] * 5
    addresses = range(found[".plt"][0], found[".fini"][0], 3)
    for seed in range(ROUNDS):
        Path("damaged").write_bytes(damage(data, spans, random.Random(seed)))
        assert len(name_addresses("damaged", addresses, timeout=60)) == len(addresses), seed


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
