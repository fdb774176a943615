"""OpenMP's regions: their names, their threads' stacks and their imbalance, under gcc's and LLVM's runtimes."""

import re
from collections import namedtuple
from pathlib import Path

import pytest
from harness import SOURCE, listing, record, ringprof, run, under
from parallel import build, line_of, region, whole_stacks
from pytest import approx

each_compiler = pytest.mark.parametrize("compiler", ["gcc", "clang"])

Row = namedtuple("Row", "wall threads waiting saving place")
MS = {"s": 1000, "ms": 1, "µs": 0.001, "ns": 0}
TIME = r" +([\d.]+) (\w+)"


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


def table(*flags, profile="out.rprof"):
    """The summary's regions, in its order. Times are in milliseconds."""
    text = ringprof("report", "--view", "summary", "-n", "all", *flags, profile).stdout
    rows = re.findall(rf"^{TIME} +(\d+){TIME} +[\d.]+%{TIME}  (.*\))(?: +(\S+))?$", text, re.M)
    return {name: Row(float(a) * MS[b], int(threads), float(c) * MS[d], float(e) * MS[f], place)
            for a, b, threads, c, d, e, f, name, place in rows}


def own_measures(result):
    """{kind: (wall, waiting)}"""
    return {kind: (int(wall) / 1000, int(waiting) / 1000)
            for kind, wall, waiting in map(str.split, result.stdout.splitlines())}


@each_compiler
@pytest.mark.parametrize("policy", ["active", "passive"])
def test_the_uneven_loop_is_named_with_its_waiting(compiler, policy):
    own = own_measures(record(build(compiler, "regions.c", "-g"), "even", "sloping", env={"OMP_WAIT_POLICY": policy}))
    assert ", 2 threads\n" in ringprof("report", "--view", "summary", "out.rprof").stdout
    for flags in [], ["--own"], ["--hide", "OpenMP"]:
        rows = table(*flags)
        assert set(rows) == {region("even"), region("sloping")}
        row = rows[region("sloping")]
        assert (row.wall, row.waiting) == approx(own["sloping"], rel=0.1)
        assert row.threads == 2 and 30 < row.saving <= 1.01 * row.waiting / 2
    stacks = whole_stacks()
    assert not [stack for stack in stacks if re.search(r"omp.*\+0x|__kmp_", ";".join(stack))]
    assert under(stacks, "work") > 100
    assert all(stack[stack.index("work") - 2:][:2] in [(name, region(name)) for name in ("even", "sloping")]
               and "main" in stack for stack in stacks if "work" in stack)


@each_compiler
def test_imbalance_is_found_between_the_barriers_of_one_region(compiler):
    own = own_measures(record(build(compiler, "regions.c", "-g"), "seesaw"))
    row = table()[region("seesaw")]
    assert (row.wall, row.waiting) == approx(own["seesaw"], rel=0.1)
    assert row.saving > 100 and row.place.endswith(f"regions.c:{line_of('meeting')}")


@each_compiler
def test_regions_of_microseconds_add_up(compiler):
    own = own_measures(record(build(compiler, "regions.c", "-g"), "brief"))
    row = table()[region("brief")]
    assert (row.wall, row.waiting) == approx(own["brief"], rel=0.2)


@each_compiler
def test_tasks_at_a_barrier_are_work(compiler):
    own = own_measures(record(build(compiler, "regions.c", "-g"), "tasks", mode="time,wall"))
    wall, waiting = own["tasks"]
    assert table()[region("tasks")].waiting < waiting + wall / 2
    (opener, task), = {stack[:stack.index("work")][-2:] for stack in whole_stacks() if "work" in stack}
    assert opener == region("tasks") and task.endswith(f" (OpenMP, line {line_of('task')})")


@each_compiler
@pytest.mark.parametrize("flags", [["-g"], ["-g", "-O0"], []])
def test_a_region_has_its_functions_name_however_it_was_built(compiler, flags):
    record(build(compiler, "regions.c", *flags), "jumping", "nested")
    paths = {";".join(stack[stack.index("main"):stack.index("work")]) for stack in whole_stacks() if "work" in stack}
    paths = {re.sub(r"^main;| #\d+", "", path) for path in paths}
    name = region if flags else "{} (OpenMP)".format
    assert paths == {f"jumping;{name('jumping')}", f"nested;{name('nested')};inner;{name('inner')}"}


@each_compiler
def test_allocations_and_sleeps_continue_from_the_opener_too(compiler):
    program = build(compiler, "regions.c", "-g")
    record(program, "allocating", mode="allocations")
    taken = {stack[stack.index("allocating"):]: count for stack, count in whole_stacks().items() if "take" in stack}
    assert taken == {("allocating", "take"): 12, ("allocating", region("allocating"), "take"): 120000}
    record(program, "sleeping", mode="wall")
    slept = {stack: count for stack, count in whole_stacks().items() if region("sleeping") in stack}
    assert sum(slept.values()) > 200 and all("main" in stack for stack in slept)


@each_compiler
def test_every_construct_gives_what_it_gives_unprofiled(compiler):
    program = build(compiler, "constructs.c", "-g")
    for mode in "time", "allocations,wall,locks":
        env = {"OMP_CANCELLATION": "true"}
        assert record(program, mode=mode, env=env).stdout == run(program, env=env).stdout
        assert [name for name in table() if name.startswith("spin_in_each (")]


def test_gccs_code_on_llvms_runtime():
    llvm = re.search(r"=> (\S*libomp\S*)", run("ldd", build("clang", "constructs.c")).stdout)
    Path("libgomp.so.1").symlink_to(llvm[1])
    program = build("gcc", "constructs.c", "-g", f"-Wl,--disable-new-dtags,-rpath,{Path.cwd()}")
    plain = run(program, status=None)
    if plain.returncode:
        pytest.skip("LLVM's runtime cannot run this compiler's code")
    assert record(program).stdout == plain.stdout
    assert [name for name in table() if name.startswith("spin_in_each (")]


def test_runtimes_that_are_loaded_late_and_privately_stay_private():
    """The second is a renamed copy, as a Python wheel has."""
    first = build("gcc", "constructs.c", "-g", "-shared", "-fPIC", output="first.so")
    runtime = re.search(r"=> (\S*libgomp\S*)", run("ldd", first).stdout)[1]
    for old, new in (runtime, "libgomp-a.so"), (first, "second.so"):
        Path(new).write_bytes(Path(old).read_bytes().replace(b"libgomp.so.1\0", b"libgomp-a.so\0"))
    run("gcc", "-D_GNU_SOURCE", f"-I{SOURCE}", Path(__file__).parent / "host.c", "-o", "host", "-pthread", "-ldl")
    command, env = ["./host", first, "./second.so"], {"LD_LIBRARY_PATH": str(Path.cwd())}
    plain = run(*command, env=env).stdout
    assert "GOMP_parallel:  in nowhere" in plain and "libgomp-a.so" in plain
    assert record(*command, env=env).stdout == plain
    spun = {stack: count for stack, count in whole_stacks().items() if "spin_in_each (" in ";".join(stack)}
    assert sum(spun.values()) > 120 and all("main" in stack for stack in spun)
    assert next(row for name, row in table().items() if name.startswith("spin_in_each (")).wall > 75


@pytest.mark.parametrize("is_linked", [True, False])
def test_an_ompt_tool_sees_the_programs_own_calls(is_linked):
    tool = build("clang", "tool.c", "-shared", "-fPIC", "-fno-openmp", output="tool.so")
    program = build("clang", "regions.c", "-g", *[Path(__file__).parent / "tool.c"] * is_linked)
    env = {} if is_linked else {"OMP_TOOL_LIBRARIES": tool}
    kinds = ["even"] * 10  # With no hooks, the opener is known only by its own samples in the region.
    seen = run(program, *kinds, env=env).stderr
    if not seen:
        pytest.skip("the runtime has no OMPT")
    assert record(program, *kinds, env=env).stderr == seen
    assert "regions were not timed" in ringprof("report", "--view", "summary", "out.rprof").stdout
    assert all("main" in stack for stack in whole_stacks() if "work" in stack)


def test_a_stripped_program_has_its_regions_too():
    program = build("gcc", "regions.c", "-s")
    record(program, "sloping", env={"OMP_WAIT_POLICY": "active"})
    assert list(table())[0].endswith(" (OpenMP)")
    assert not [name for name in listing() if name.startswith("libgomp")]
