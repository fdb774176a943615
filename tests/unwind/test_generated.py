"""Names for generated code: from jitdump files, from a JVM that is asked, and for V8's copy of its own code."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from compiling import PROGRAMS, build
from harness import folded, record, ringprof, run, under


def share(stacks, word):
    return sum(count for stack, count in stacks.items() if word in ";".join(stack)) / sum(stacks.values())


def lines_of(function):
    """{(file, line)} of those that have a cost."""
    found, file = set(), None
    for row in ringprof("annotate", function, "out.rprof").stdout.splitlines():
        file = row if re.fullmatch(r"\S+", row) else file
        found |= {(Path(file).name, int(line)) for line in re.findall(r"% +(\d+)(?:  |$)", row)[-1:]}
    return found


def notes():
    return ringprof("report", "out.rprof").stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it generates x86-64 code")
@pytest.mark.parametrize("way,least", [("direct", 0.98), ("counter", 0.7), ("buffered", 0.3)])
def test_jitdump_names_the_code_that_was_there_at_the_time(way, least):
    build("gcc", "dumps.c", "-o", "app")
    record("./app", way)
    stacks = folded()
    for callee, caller in ("under_first", "first"), ("under_second", "second"), ("under_moved", "first"):
        right = under({stack: count for stack, count in stacks.items() if caller in stack}, callee)
        assert right >= least * under(stacks, callee) > 0, stacks
    assert lines_of("first") == {("script.toy", 10)} and lines_of("second") == {("script.toy", 20)}


SCRIPT = """function spin(words) { let x = 0; for (const word of words) x += word.indexOf("z") + new Map().size; }
const words = Array.from({length: 1e4}, (_, i) => "word" + i);
while (process.cpuUsage().user < 6e5) spin(words);
console.log(process.pid);"""


def test_node_has_names_and_whole_stacks_by_the_notes_command():
    record("node", "-e", SCRIPT.replace("x += word", "for (let i = 0; i < 99; i++) x ^= i * x; x += words[0]"))
    settings = dict(re.findall(r"(\w+)='(.*?)' ", notes()))
    assert list(settings) == ["NODE_OPTIONS"]
    pid = int(record("node", "-e", SCRIPT, env=settings).stdout)
    os.unlink(f"/tmp/perf-{pid}.map")
    stacks = folded()
    assert share(stacks, "spin") > 0.3 and share(stacks, "[jit]") < 0.05 and share(stacks, "[truncated]") < 0.1


def test_nodes_jitdump_has_lines():
    Path("script.js").write_text(SCRIPT)
    record("node", "--perf-prof", "script.js")
    assert share(folded(), "spin") > 0.3 and lines_of("spin") == {("script.js", 1)}


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    if not shutil.which("javac") or int(re.search(r"\d+", str(run("javac", "-version").stdout) + "0")[0]) < 17:
        pytest.skip("no JDK 17")
    folder = tmp_path_factory.mktemp("classes")
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, PROGRAMS / "Busy.java")
    return ["java", "-cp", folder]


def record_java(*command, **options):
    """It prints nothing but its pid, and nothing of ours is left."""
    result = record(*command, **options)
    assert result.stderr == "" and result.stdout.strip().isdigit()
    pid = int(result.stdout)
    assert not [name for name in (f"perf-{pid}.map", f".attach_pid{pid}", f".java_pid{pid}")
                if Path("/tmp", name).exists()]
    return folded()


@pytest.mark.parametrize("flag", ["-XX:+PreserveFramePointer", "-Xrs"])
def test_a_jvm_is_asked_for_its_names(java, flag):
    stacks = record_java(*java, flag, "Busy", 1000)
    assert share(stacks, "Busy.spin") > 0.4
    assert ("JAVA_TOOL_OPTIONS=-XX:+PreserveFramePointer" in notes()) == (flag == "-Xrs")


@pytest.mark.parametrize("flag", ["-XX:+DisableAttachMechanism", "-XX:-UsePerfData"])
def test_a_jvm_that_might_print_its_threads_is_left_alone(java, flag):
    assert share(record_java(*java, flag, "Busy", 400), "[jit]") > 0.3 and "+DumpPerfMapAtExit" in notes()


def test_a_jvm_whose_library_takes_sigquit_lives(java):
    build("gcc", "quits.c", "-shared", "-fPIC", "-o", "quits.so")
    assert record_java(*java, "Busy", 400, Path("quits.so").resolve())


@pytest.mark.parametrize("ending", ["raise(SIGKILL)", 'execlp("true", "true", NULL)'], ids=["killed", "replaced"])
def test_a_jvm_that_ends_as_it_is_asked_leaves_no_files(java, ending):
    build("gcc", "ends.c", f"-DEND={ending}", "-shared", "-fPIC", "-o", "ends.so")
    record_java(*java, "Busy", 20000, Path("ends.so").resolve(), status=128 + 9 if "KILL" in ending else 0)
