"""`annotate --asm` and `pprof -disasm`, held against objdump."""

import os
import platform
import re
import shutil
from collections import namedtuple
from pathlib import Path

import pytest
from exports.readers import export, pprof
from harness import BUILD, folded, record, ringprof, run, under
from report.forge import COSTS, LOCATION, MODULE, MS, NODE, simple
from report.reading import on_terminal, squeezed, value_of
from symbolize.building import build, build_id

LOOPS = Path(__file__).resolve().with_name("loops.cpp")
ROUNDS = 250000
# The same instruction, as objdump and as Capstone name it.
ALIASES = {"cs": "nop", "data16": "nop", "xchg": "nop", "b.cs": "b.hs", "b.cc": "b.lo", "mov": "orr"}
Row = namedtuple("Row", "costs address loop text")


def routines(function, *flags):
    """{heading: rows}. A row's costs are its self and its total, or the one of them that it shows."""
    found = {}
    for line in ringprof("annotate", *flags, function, "out.rprof").stdout.splitlines()[1:]:
        if not line.startswith(" "):
            rows = found[line.split(" in /")[0]] = []
        elif row := re.fullmatch(r"(.*%)? +([0-9a-f]+)  +(?:([┌│└])  )?(.*)", line):
            costs = [value_of(part) for part in (row[1] or "").split("%")[:-1]]
            rows.append(Row(costs, int(row[2], 16), row[3], " ".join(row[4].split())))
    return found


def objdump(symbol, program="app", prefix=""):
    text = run(f"{prefix}objdump", f"--disassemble={symbol}", "--no-show-raw-insn", program).stdout
    return {int(address, 16): text for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", text, re.M)}


def assert_same(rows, expected):
    assert expected and [row.address for row in rows] == list(expected)
    for row in rows:
        ours, theirs = row.text.split()[0], expected[row.address].split()[0]
        assert ours.startswith((theirs, ALIASES.get(theirs, theirs))), (row, expected[row.address])
        if branch := re.match(r"(?:j\w+|callq?|bl?|b\.\w+|[ct]bn?z)\s[^*]*?(\w+) <(.*)>", expected[row.address]):
            target, name = branch.groups()
            assert re.search(rf" {target}\b", row.text)
            assert int(target, 16) in expected or name.startswith("_Z") or f"<{name}>" in row.text


def cost_of(rows):
    return sum(row.costs[-1] for row in rows if row.costs)


def hottest_loop(rows):
    starts, ends = ([index for index, row in enumerate(rows) if row.loop == mark] for mark in "┌└")
    return max((rows[start:end + 1] for start, end in zip(starts, ends)), key=cost_of)


def forged(program, costs):
    """A profile with these milliseconds at these addresses."""
    forge = simple(BUILD)
    module = forge.put(MODULE, 0, 0, 0, str(program), bytes.fromhex(build_id(program)))
    for address, ms in costs.items():
        forge.put(COSTS, 1, 0, 0, 0, [(forge.put(NODE, 0, forge.put(LOCATION, module, address)), ms * MS)])
    forge.save()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    program = build("g++ -O3 -g -Wl,--build-id", LOOPS, output=folder / "app")
    record(program, ROUNDS, mode="time,allocations", output=folder / "out.rprof")
    return folder


@pytest.fixture
def loops(recorded, monkeypatch):
    monkeypatch.chdir(recorded)


def test_the_vectorised_loop_has_the_cost(loops):
    found = routines("scale", "--asm")
    assert_same(found["scale"], objdump("scale"))
    loop = hottest_loop(found["scale"])
    assert cost_of(loop) > 0.7 * cost_of(found["scale"])
    assert cost_of(found["scale"]) == pytest.approx(under(folded(), "scale"), rel=0.02, abs=1)
    assert any(re.match(r"(mulps|fmla v|fmul v)", row.text) for row in loop)
    assert any(row.text.endswith("// vectorised") for row in loop)
    assert f" {loop[0].address:x}" in loop[-1].text
    if cold := objdump("scale.cold"):
        assert_same(found["scale.cold"], cold)


def test_a_call_has_the_cost_of_its_callee(loops):
    rows = routines("main", "--asm")["main"]
    assert_same(rows, objdump("main"))
    [call] = [row for row in rows if "<host>" in row.text]
    assert call.costs[-1] == pytest.approx(under(folded(), "host"), rel=0.15)  # A sample may hit the call itself.


def test_inlined_code_is_shown_in_its_host(loops):
    [(heading, rows)] = routines("stir", "--asm").items()
    assert heading == "inlined into host" and any("// inlined" in row.text for row in hottest_loop(rows))
    assert cost_of(rows) == pytest.approx(under(folded(), "stir"), rel=0.02, abs=1)
    assert any("↳ stir loops.cpp:" in row.text for row in hottest_loop(routines("host", "--asm")["host"]))


def test_each_instance_of_a_template_is_shown(loops):
    found = routines("add_up", "--asm")
    for kind in "float", "double":
        assert_same(found[f"{kind} add_up<{kind}>(float const*)"], objdump(f"_Z6add_upI{kind[0]}ET_PKf"))


@pytest.mark.parametrize("flags, function, callee, costs", [
    ("-m bytes", "take", "malloc@plt", [[734]]), ("-m calls", "take", "malloc@plt", [[2]]),
    ("-m bytes --hide take", "main", "take", [[500], [234]]), ("-m peak --focus take", "main", "take", [[500]])])
def test_metrics_and_filters_apply(loops, flags, function, callee, costs):
    rows = [row for row in routines(function, "--asm", *flags.split())[function] if row.costs]
    assert [row.costs for row in rows] == costs and all(f"<{callee}>" in row.text for row in rows)


def test_pprof_finds_the_same_instructions(loops):
    expected = {row.address for row in routines("scale", "--asm")["scale"] if row.costs}
    text = pprof(export("pprof"), "-disasm", "scale")
    assert {int(address, 16) for address in re.findall(r"^ +[\d.]+\w+ +[\d.]+\w+ +(\w+): ", text, re.M)} == expected
    raw = pprof("out.pprof", "-raw")
    assert re.search(r"M=1 stir .*\n +host ", raw)
    mappings = re.findall(r"^\d+: 0x(\w+)/0x(\w+)/0x(\w+) (/\S+) (\w*)", raw, re.M)
    assert mappings[0][3:] == (str(Path("app").resolve()), build_id("app")) and len(mappings) > 1


def test_pprof_keeps_modules_apart_and_gives_their_offsets():
    programs = [build(f"g++ -O1 -Wl,--build-id {flags}", LOOPS, output=name)
                for name, flags in [("app", "-pie -fPIE"), ("twin", "-shared -fPIC"), ("fixed", "-no-pie")]]
    forge, expected = simple(BUILD), {}
    for program in programs:
        module = forge.put(MODULE, 0, 0, 0, str(program), bytes.fromhex(build_id(program)))
        header = re.search(r"(\w+) <scale> \(File Offset: 0x(\w+)", run("objdump", "-dF", program).stdout)
        forge.put(COSTS, 1, 0, 0, 0, [(forge.put(NODE, 0, forge.put(LOCATION, module, int(header[1], 16))), MS)])
        expected[str(program)] = int(header[2], 16)
    forge.save()
    raw = pprof(export("pprof"), "-raw")
    addresses = {mapping: int(address, 16) for address, mapping in re.findall(r": 0x(\w+) M=(\d+)", raw)}
    for mapping, start, end, offset, path in re.findall(r"^(\d+): 0x(\w+)/0x(\w+)/0x(\w+) (\S+)", raw, re.M):
        held = [address for address in addresses.values() if int(start, 16) <= address < int(end, 16)]
        assert held == [addresses[mapping]] and held[0] - int(start, 16) + int(offset, 16) == expected.pop(path)
    assert not expected


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fno-plt -no-pie", "-O2 -fuse-ld=lld"])
def test_without_lines_it_is_the_default(flags):
    record(build(f"g++ {flags}", LOOPS), 1, mode="allocations")
    rows = routines("take")["take"]
    assert_same(rows, objdump("take"))
    assert [row.costs for row in rows if row.costs] == [[734]]
    assert platform.machine() != "x86_64" or all("<malloc" in row.text for row in rows if row.costs)
    assert "build app with -g" in ringprof("annotate", "take").stderr


def test_a_stripped_function_is_found_by_its_unwind_table():
    build("g++ -O2", LOOPS)
    expected, caller = objdump("take"), min(objdump("main"))
    run("strip", "app")
    record("./app", 1, mode="allocations")
    name = f"app+{min(expected):#x}"
    assert_same(routines(name)[name], expected)
    [rows] = routines(f"app+{caller:#x}").values()
    assert [f"<{name}>" in row.text for row in rows if row.costs] == [True, True]


@pytest.mark.parametrize("link", ["--build-id", "--build-id=none"])
def test_another_build_is_never_listed(link):
    record(build(f"g++ -O2 -g -Wl,{link}", LOOPS), 1, mode="allocations")
    expected = objdump("take")
    Path("kept").mkdir()
    os.rename("app", "kept/app")
    result = ringprof("annotate", "--asm", "take", status=1)
    assert not result.stdout and "/app is gone" in result.stderr
    build(f"g++ -O1 -g -Wl,{link}", LOOPS)
    result = ringprof("annotate", "--asm", "take", status=1)
    assert not result.stdout and "/app has changed since the recording" in result.stderr
    if link == "--build-id":
        assert_same(routines("take", "--asm", "--debug-dir", "kept")["take"], expected)
        run("objcopy", "--only-keep-debug", "kept/app")
        assert not ringprof("annotate", "--asm", "--debug-dir", "kept", "take", status=1).stdout


def aarch64_prefix():
    if platform.machine() != "aarch64" and not shutil.which("aarch64-linux-gnu-gcc"):
        pytest.skip("no cross compiler")
    return "" if platform.machine() == "aarch64" else "aarch64-linux-gnu-"


def test_aarch64():
    prefix = aarch64_prefix()
    Path("a.c").write_text("void more(int); void work(float *a, int n) {"
                           "if (n & 8) more(n); for (int i = 0; i < n; i++) a[i] *= 3; more(0); }")
    program = build(f"{prefix}gcc -O3 -fPIC -shared -Wl,--build-id", Path("a.c").resolve())
    expected = objdump("work", prefix=prefix)
    hot = next(address for address, text in expected.items() if re.match(r"fmul\sv", text))
    forged(program, {hot: 7})
    rows = routines("work")["work"]
    assert_same(rows, expected)
    assert [(row.address, row.costs) for row in hottest_loop(rows) if row.costs] == [(hot, [7])]


def assembled(body, prefix=""):
    Path("a.s").write_text(f".globl work\n.type work, %function\nwork:\n{body}\n.size work, .-work\n")
    return build(f"{prefix}gcc -shared -nostdlib -Wl,--build-id", Path("a.s").resolve())


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_an_unknown_instruction_costs_only_its_name(machine):
    if machine == "aarch64":  # A reserved encoding.
        program, size, shown = assembled("nop\n.inst 0x02000000\nret", aarch64_prefix()), 4, "(unknown) 02000000"
    elif platform.machine() == machine:  # vaddph 0x40(%rax,%rbx), %zmm1, %zmm2
        code = "62 f5 74 48 58 54 18 01"
        program, size, shown = assembled(f"nop\n.byte 0x{code.replace(' ', ',0x')}\nret"), 8, f"(AVX-512) {code}"
    else:
        pytest.skip("no cross compiler")
    start = int(re.search(r"(\w+) .* work\n", run("readelf", "--dyn-syms", program).stdout.split(": ")[-1])[1], 16)
    after = start + (4 if machine == "aarch64" else 1) + size
    forged(program, {after - 1: 2, after: 3})
    _, unknown, last = routines("work")["work"]
    assert (unknown.text, unknown.costs, last.address, last.costs, last.text[:3]) == (shown, [2], after, [3], "ret")
    assert "Capstone does not know" in ringprof("annotate", "work").stderr


def test_a_terminal_gets_the_part_of_a_long_function_that_has_costs():
    program = assembled(".rept 500\nnop\n.endr\nret")
    forged(program, {list(objdump("work"))[250]: 1})
    short = on_terminal("annotate", "work")
    assert short.count("nop") == 13 and short.count("⋮ 244 more") == 2
    assert on_terminal("annotate", "-n", "all", "work").count("nop") == len(routines("work")["work"]) - 1 == 500


def test_a_narrow_terminal_gets_whole_instructions_below_their_lines(loops):
    shown = squeezed(on_terminal("annotate", "--asm", "stir", env={"NO_COLOR": "1"}))
    assert any(re.search(r"; \d+ state = .*// inlined$", line) for line in shown)
    for row in routines("stir", "--asm")["inlined into host"]:
        [line] = [line for line in shown if f" {row.address:x} " in f" {line}"]
        assert row.text.startswith(line.split(f"{row.address:x} ", 1)[1].lstrip("┌│└ "))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="on AArch64 that takes three instructions")
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_call_through_the_loaders_table_is_named(linker):
    Path("a.c").write_text("void far(void) {}")
    Path("b.c").write_text("void far(void); int main(void) { far(); return 0; }")
    program = build(f"gcc -fno-plt -fPIE -pie -Wa,-mrelax-relocations=no -Wl,--build-id,--no-relax -fuse-ld={linker}",
                    Path("a.c").resolve(), Path("b.c").resolve())
    forged(program, {min(objdump("main")): 1})
    assert any(re.fullmatch(r"callq \*.*\(%rip\) <far>", row.text) for row in routines("main")["main"])


def test_a_stub_is_listed_alone_and_asks_for_no_debug_information():
    program = build("g++ -O2 -g -Wl,--build-id", LOOPS)
    stub = int(re.search(r"(\w+) <malloc@plt>:", run("objdump", "-d", program).stdout)[1], 16)
    forged(program, {stub: 1})
    rows = routines("malloc@plt")["malloc@plt"]
    assert (rows[0].address, rows[0].costs) == (stub, [1]) and rows[-1].address < stub + 24
    assert "-g" not in ringprof("annotate", "malloc@plt").stderr
