"""What views make of Python's frames."""

import re
import sys
from pathlib import Path

import pytest

from exports.readers import READERS, export
from harness import BUILD, PYTHON, folded, listing, record, ringprof, run
from pythons import is_python

APP = """import copy, sys
sys.path.insert(0, "site-packages")
import helper
class Store:
    def fill(self):
        return bytes(1_001_000)
    def clone(self):
        return copy.copy(bytearray(1_002_000))
Store().fill()
Store().clone()
helper.main()
(lambda: bytes(1_004_000))()
(lambda: bytes(1_005_000))()
"""


@pytest.fixture
def app():
    Path("site-packages").mkdir()
    Path("site-packages/helper.py").write_text("def main():\n    bytes(1_003_000)\n")
    Path("my app.py").write_text(APP)
    record(PYTHON, "my app.py", mode="allocations")


def large(*flags):
    return {name: size // 1000 for name, size in listing(*flags).items() if size > 900_000 and is_python(name)}


def test_who_is_charged(app):
    assert large("--focus", "^Store") == {"Store.fill (my app.py)": 1001, "Store.clone (my app.py)": 1002,
                                          "copy (copy.py)": 1002}
    assert large("--own", "--focus", "^Store") == {"Store.fill (my app.py)": 1001, "Store.clone (my app.py)": 2004}
    assert large("--focus", "helper.py") == {"main (helper.py)": 1003}
    assert large("--own", "--focus", "helper.py") == {"<module> (my app.py)": 1003}
    assert large("--focus", r"^<lambda> \(my") == {"<lambda> (my app.py:12)": 1004, "<lambda> (my app.py:13)": 1005}


def test_raw_shows_the_interpreter(app):
    [stack] = [stack for stack, size in folded("--raw").items() if size // 1000 == 1001]
    assert stack[stack.index("Store.fill (my app.py)") + 1] == "_PyEval_EvalFrameDefault"
    assert not is_python(stack[-1])
    [stack] = [stack for stack, size in folded().items() if size // 1000 == 1001]
    assert stack[-2:] == ("<module> (my app.py)", "Store.fill (my app.py)") and "libc" in stack[-3]


@pytest.mark.parametrize("name", ["Store.fill", "Store.fill (my app.py)", "fill"])
def test_annotate(app, name):
    assert re.search(r"978 KiB .* 6 +return bytes\(1_001_000\)", ringprof("annotate", name, "out.rprof").stdout)
    assert "it is interpreted" in ringprof("annotate", "--asm", name, "out.rprof", status=None).stderr


@pytest.mark.parametrize("kind", READERS)
def test_exports(app, kind):
    found = READERS[kind](export(kind, "--focus", "^Store.fill"))
    assert {stack[-1]: size // 1000 for stack, size in found.items()} == {"Store.fill (my app.py)": 1001}


def test_two_recordings_have_the_same_rows(app):
    Path("other.py").write_text("def other(): bytes(1_006_000)\nother()\nexec(compile(open('my app.py').read(), "
                                "__file__.replace('other', 'my app'), 'exec'))")
    record(PYTHON, "other.py", mode="allocations", output="other.rprof")
    rows = large("other.rprof")
    assert (rows["Store.fill (my app.py)"], rows["other (other.py)"]) == (2002, 1006)


MONITOR = """#include <ringprof_monitor.h>
#include <string.h>
static struct ringprof_stack stack;
void *monitor_initialize(void) { return &stack; }
enum ringprof_next monitor_filter(const struct ringprof_event *event, void *unused) {
    if (event->kind == RINGPROF_EVENT_ALLOC && event->size / 1000 == 1001)
        stack = ringprof_stack_names(event, event->stack);
    return RINGPROF_CONTINUE;
}
void monitor_post_process(void *unused, FILE *result) {
    for (size_t i = 0; i < stack.depth; i++)
        if (strstr(stack.frames[i].file, "app.py"))
            fprintf(result, "%s:%u ", stack.frames[i].function, stack.frames[i].line);
}"""


def collect(monitor):
    Path("monitor.c").write_text(monitor)
    run("cc", "-shared", "-fPIC", "-I", BUILD / "include", "-o", "monitor.so", "monitor.c")
    return ringprof("collect", "./monitor.so", "-q", "-o", "out.rprof", PYTHON, "my app.py").stdout.split()


def test_monitors(app):
    assert collect(MONITOR) == ["Store.fill:6", "<module>:9"]


LINE_MONITOR = """#include <ringprof_monitor.h>
#include <string.h>
static unsigned lines[1000], count;
void *monitor_initialize(void) { return lines; }
enum ringprof_next monitor_filter(const struct ringprof_event *event, void *unused) {
    if (event->kind == RINGPROF_EVENT_ALLOC && event->size / 100 == 777) {
        struct ringprof_stack stack = ringprof_stack_names(event, event->stack);
        for (size_t i = 0; i < stack.depth; i++)
            if (strstr(stack.frames[i].file, "app.py"))
                lines[count++] = stack.frames[i].line;
    }
    return RINGPROF_CONTINUE;
}
void monitor_post_process(void *unused, FILE *result) {
    for (unsigned i = 0; i < count; i++)
        fprintf(result, "%u ", lines[i]);
}"""


def test_monitors_name_a_line_that_a_sample_has_met_first():
    """Each line scans for long enough to be sampled, and only then allocates."""
    Path("my app.py").write_text("data = b' ' * 2_000_000 + b'x' * 77_710\n" + "data.strip()\n" * 100)
    assert [line for line in collect(LINE_MONITOR) if line != "1"] == [str(line) for line in range(2, 102)]


def test_an_unknown_version_has_native_stacks_and_a_note():
    symbol = re.search(r"^(\w+) [RD] Py_Version$", run("nm", "-D", PYTHON).stdout, re.M)
    if not symbol:
        pytest.skip("this interpreter's program does not hold its version")
    span = f"--start-address=0x{symbol[1]}", f"--stop-address={int(symbol[1], 16) + 1}"
    offset = re.search(r"File Offset: (\w+)", run("objdump", "-DF", *span, PYTHON).stdout)[1]
    program = bytearray(Path(PYTHON).read_bytes())
    program[int(offset, 16) + 2] = 42
    Path("python3").write_bytes(program)
    Path("python3").chmod(0o755)
    record("./python3", "-c", "bytes(10**6)", mode="allocations", env={"PYTHONHOME": sys.base_prefix})
    assert "cannot read those of CPython 3.42" in ringprof("report", "out.rprof").stderr
    assert {name for stack in folded() for name in stack if is_python(name)} == set()
    assert any("_PyEval_EvalFrameDefault" in stack for stack in folded())
