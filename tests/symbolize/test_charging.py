"""Who is charged, and the names of generated code."""

import re
import shutil
from pathlib import Path

import pytest

from harness import folded, listing, record, ringprof, run, under
from building import build, build_caller, chains, record_allocations, run_tool


def test_time_in_libc_is_libcs_unless_own():
    record(build("gcc -O2 -g", "libraries.c"))
    rows, own, stacks = listing(), listing("--own"), folded()
    for function in ("parse", "watch_clock"):
        assert rows.get(function, 0) < under(stacks, function) / 2
        ours = sum(ms for stack, ms in stacks.items() if function in stack and stack[-1] == "[ringprof]")
        assert own[function] == pytest.approx(under(stacks, function) - ours, abs=3)
    assert under(stacks, "clock_gettime") > under(stacks, "watch_clock") / 2
    assert any(re.fullmatch("__(vdso|kernel)_clock_gettime", name) for name in rows)
    assert not any(re.fullmatch("__GI_.*", name) for stack in stacks for name in stack)
    assert any("atol" in stack for stack in folded("--raw"))
    assert "atol" not in rows


def test_an_installed_program_is_the_users_and_its_library_is_not():
    if "libsqlite3" not in run("ldd", shutil.which("sqlite3")).stdout:
        pytest.skip("this sqlite3 has its library inside")
    record_allocations("sqlite3", ":memory:", "select 1")
    assert any(name.startswith(("libsqlite3", "sqlite3_", "sqlite3Mem")) for name in listing())
    own = listing("--own")
    assert not any(name.startswith(("libsqlite3", "sqlite3_")) for name in own)
    assert sum(size for name, size in own.items() if name.startswith("sqlite3+0x")) > own["TOTAL"] / 4


def test_a_library_of_another_root_is_not_the_users():
    build_caller()
    Path("root/usr/lib").mkdir(parents=True)
    shutil.move("libfoo.so", "root/usr/lib")
    record_allocations("./app", env={"LD_LIBRARY_PATH": str(Path("root/usr/lib").resolve())})
    assert "first_secret" in listing() and "first_secret" not in listing("--own")


def test_hide_charges_the_caller():
    build_caller()
    record_allocations("./app")
    assert chains("--hide", "_secret$")[6002 + 6003 + 6004][-2:] == ("main", "entry")


def test_a_function_is_one_row_across_builds():
    for output, flags in {"first.rprof": "-g", "second.rprof": "-g -O0"}.items():
        build_caller(flags)
        record_allocations("./app", output=output)
    assert "       12008 second_secret\n" in ringprof("report", "first.rprof", "second.rprof").stdout


def record_with_map(*command):
    """The command prints its process id."""
    pid = int(record(*command).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return folded()


def share(stacks, word):
    return sum(count for stack, count in stacks.items() if word in ";".join(stack)) / sum(stacks.values())


SCRIPT = """function spin() { let x = 0; for (let i = 0; i < 1e5; i++) x ^= i * x + 1; return x; }
while (process.cpuUsage().user < 4e5) spin();
console.log(process.pid);"""


def test_node():
    assert share(record_with_map("node", "--perf-basic-prof", "-e", SCRIPT), "spin") > 0.3


def test_generated_code_without_a_map_is_one_row():
    record("node", "-e", SCRIPT)
    rows = listing()
    assert rows["[jit]"] > 0.3 * rows["TOTAL"]
    assert ringprof("report", "out.rprof").stderr.count("--perf-basic-prof") == 1


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK")
def test_java_writes_its_map_at_exit():
    run_tool("java", "-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpPerfMapAtExit", "-version")
    Path("Hot.java").write_text("""public class Hot {
        static int spin(int x) { for (int i = 0; i < 100000; i++) x ^= i * x + 1; return x; }
        public static void main(String[] words) {
            for (int i = 0, x = 0; i < 4000 || x == 42; i++) x = spin(x);
            System.out.println(ProcessHandle.current().pid());
        }}""")
    run("javac", "-J-XX:TieredStopAtLevel=1", "Hot.java")
    stacks = record_with_map("java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Hot")
    assert share(stacks, "Hot.") > 0.3
