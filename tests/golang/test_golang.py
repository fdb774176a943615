"""Go programs: whole stacks, and names without symbols. To try another release of Go, put it first in PATH."""

import random
import re
from pathlib import Path

import pytest

from harness import BUILD, folded, record, ringprof, run, under

WORK, FOREIGN = (Path(__file__).resolve().with_name(name) for name in ("work.go", "foreign.go"))
NAME_ADDRESSES = BUILD / "tests/symbolize/name_addresses"
BUILDS = {
    "static": ["-ldflags=-s -w", WORK],
    "pie": ["-buildmode=pie", WORK],  # It has a loader, and no library.
    "cgo": [WORK, FOREIGN],
    # lld leaves the pointers in the file to the loader.
    "lld": ["-buildmode=pie", "-ldflags=-s -w -buildid= -extldflags=-fuse-ld=lld", WORK, FOREIGN],
}
RECORDED = list(BUILDS)
MAIN = ("runtime.goexit", "runtime.main", "main.main")
ONE_AT_A_TIME = {"GOMAXPROCS": "1"}  # Or a thread that is preempted while it reads tables cuts the others' stacks.


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")

    def built(kind):
        if kind == "lld":
            run("ld.lld", "--version")
        if not (folder / kind).exists():
            run("go", "build", "-o", folder / kind, *BUILDS[kind], timeout=500)
        return folder / kind
    return built


def whole_stacks(*flags):
    """Without the files that tell a function from the compiler's wrapper for it."""
    stacks = folded(*flags)
    assert under(stacks, "[truncated]") <= sum(stacks.values()) * 0.02
    return {tuple(name.split(" (")[0] for name in stack): count for stack, count in stacks.items()
            if stack[0] != "[truncated]"}


def paths_to(stacks, name):
    """Each chain of callers that leads to a function, less closures and the runtime's frames but the first two."""
    return {stack[:2] + tuple(caller for caller in stack[2:stack.index(name)]
                              if caller.startswith("main.") and ".func" not in caller)
            for stack in stacks if name in stack}


@pytest.mark.parametrize("kind", RECORDED)
def test_busy_goroutines_have_their_callers(build, kind):
    record(build(kind), "leaves", "clock", "garbage", "growth", "signals", env=ONE_AT_A_TIME)
    stacks = whole_stacks()
    assert paths_to(stacks, "main.leaf") == {(*MAIN, "main.leaves", "main.repeat", caller)
                                             for caller in ("main.heavy", "main.light")}
    assert {stack[stack.index("main.mix") - 1] for stack in stacks if "main.mix" in stack} == {"main.leaf"}
    assert under(stacks, "main.heavy") > under(stacks, "main.light")
    # The collector works on the thread's own stack.
    assert any(stack[0] == "runtime.goexit" and "runtime.gcBgMarkWorker" in stack and "runtime.gcDrain" in stack
               for stack in stacks)
    assert {stack[0] for stack in stacks if "runtime.copystack" in stack and "runtime.newstack" in stack} == {
        "runtime.morestack"}
    assert under(stacks, "main.readClock") > under(stacks, "main.clock") * 0.8 > sum(stacks.values()) * 0.05


@pytest.mark.parametrize("kind", RECORDED)
def test_blocked_threads_have_their_callers(build, kind):
    record(build(kind), "waits", mode="wall", env=ONE_AT_A_TIME)
    stacks = whole_stacks()
    assert paths_to(stacks, "syscall.Read") == {(*MAIN, "main.waits", "main.readPipe")}
    assert {stack[0] for stack in stacks if "runtime.sysmon" in stack} == {"runtime.mstart"}


def test_stacks_pass_between_go_and_c(build):
    record(build("cgo"), "foreign", "sleeps", mode="wall", env=ONE_AT_A_TIME)
    stacks = whole_stacks()
    assert paths_to(stacks, "spin_in_c") == {(*MAIN, "main.repeat", "main.callC", "main._Cfunc_call_back")}
    assert paths_to(stacks, "main.light") == {(*MAIN, "main.repeat", "main.callC", "main._Cfunc_call_back",
                                               "main.calledBack")}
    assert paths_to(stacks, "usleep") == {(*MAIN, "main.sleepInC", "main._Cfunc_usleep")}


def test_a_stripped_program_has_lines_and_a_standard_library(build):
    record(build("lld"), "leaves", "clock")
    assert "stripped" not in ringprof("report", "out.rprof").stderr
    assert re.search(r"%.*// in leaf", ringprof("annotate", "main.leaf", "out.rprof").stdout)
    assert re.search(r"%.* [│└] ", ringprof("annotate", "--asm", "main.leaf", "out.rprof").stdout)
    charged = {stack[-1] for stack in folded("--own") if "main.readClock" in stack}
    assert charged == {"main.readClock"}


def section(program, name):
    """Its address, offset and size."""
    found = re.search(rf"{name} +\w+ +(\w+) (\w+) (\w+)", run("readelf", "-SW", program).stdout)
    return [int(number, 16) for number in found.groups()]


def code_of(program, step):
    start, _, size = section(program, r"\.text")
    return "".join(f"{address:x}\n" for address in range(start, start + size, step))


def name_addresses(program, addresses):
    """For each, its frames as [name, file, line], innermost first."""
    printed = run(NAME_ADDRESSES, program, input=addresses).stdout
    return [[line.split("\t")[:3] for line in chain.split("\n")] for chain in printed.split("\n\n")[:-1]]


def test_names_and_lines_are_gos_own(build):
    addresses = code_of(build("static"), 7)
    chains = name_addresses(build("static"), addresses)
    lines = run("go", "tool", "addr2line", build("static"), input=addresses, timeout=500).stdout.splitlines()
    pairs = [((chain[-1][0], ":".join(chain[0][1:])), (name, place))
             for chain, name, place in zip(chains, lines[::2], lines[1::2]) if re.search(r":[1-9]\d*$", place)]
    assert len(pairs) > len(chains) * 0.8
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
    line_of = {text.split("// ")[-1]: str(number) for number, text in enumerate(WORK.read_text().splitlines(), 1)}
    assert [["main.mix", str(WORK), line_of["in mix"]], ["main.leaf", str(WORK), line_of["in leaf"]]] in chains


def test_a_damaged_table_costs_only_names(build):
    program = build("static")
    addresses = code_of(program, 1009)
    _, start, size = section(program, r"\.gopclntab")
    for seed in range(20):
        choose, data = random.Random(seed), bytearray(program.read_bytes())
        for at in [choose.randrange(8, 72)] * (seed % 2) + choose.sample(range(72, size), 2000):
            data[start + at] = choose.choice([0, 0x80, 0xff, choose.randrange(256)])
        Path("damaged").write_bytes(data)
        # A damaged name may hold line breaks.
        assert run(NAME_ADDRESSES, "damaged", input=addresses).stdout.count("\t0\n\n") == addresses.count("\n")
