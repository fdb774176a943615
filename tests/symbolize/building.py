"""Builds the programs in programs/, and reads what ringprof says about them."""

import re
from pathlib import Path

import pytest

from harness import BUILD, folded, record, run

PROGRAMS = Path(__file__).resolve().parent / "programs"
NAME_ADDRESSES = BUILD / "tests/symbolize/name_addresses"
LIBRARY_ROWS = {"before": 6001, "first_secret": 6002 + 6003, "second_secret": 6004}
TOO_OLD = re.compile(r"-gdwarf64. is ambiguous|unrecognized --compress-debug-sections type .zstd.|"
                     r"unknown codegen option.*|Unrecognized VM option.*|debug_line reference above end of section")


def run_tool(*command):
    """Skips the test where the tool is too old for what is asked of it."""
    result = run(*command, status=None)
    if result.returncode and (refusal := TOO_OLD.search(result.stderr)):
        pytest.skip(f"{command[0]} is too old: {refusal[0]}")
    assert result.returncode == 0, f"{command}: {result.stderr}"


def build(command, *sources, output="app"):
    run_tool(*command.split(), *(PROGRAMS / source for source in sources), "-o", output)
    return Path(output).resolve()


def build_caller(library_flags="-g"):
    """./app, which calls ./libfoo.so."""
    build(f"gcc -O1 -fPIC -shared -fno-toplevel-reorder -Wl,-soname,libfoo.so,--build-id {library_flags}",
          "library.c", output="libfoo.so")
    run("gcc", "-O1", "-g", PROGRAMS / "caller.c", "libfoo.so", "-Wl,-rpath,$ORIGIN", "-o", "app")


def record_allocations(*command, **options):
    return record(*command, mode="allocations", flags=["--no-children"], **options)


def chains(*flags):
    """{bytes: the stack's names}"""
    return {size: stack for stack, size in folded(*flags).items()}


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def sections(path):
    """{name: (address, offset, size)}"""
    found = re.findall(r"\] (\.\S+) +\S+ +(\w{16}) (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    return {name: tuple(int(value, 16) for value in values) for name, *values in found}


def name_addresses(path, addresses, **options):
    """For each address, its frames as (name, file, line), innermost first."""
    printed = run(NAME_ADDRESSES, path, input="".join(f"{address:x}\n" for address in addresses), **options).stdout
    return [[tuple(line.split("\t")[:3]) for line in chain.split("\n")] for chain in printed.split("\n\n")[:-1]]
