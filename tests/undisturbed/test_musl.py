"""LD_PRELOAD also reaches programs that run on musl. They run as they do without it."""

import re
from pathlib import Path

import pytest
from harness import IS_UNPACKED, LIBRARY, SOURCE, folded, preload, record, run, under

pytestmark = pytest.mark.skipif(IS_UNPACKED and not Path("/usr/bin/musl-gcc").exists(),
                                reason="musl's compiler and loader work only where they are installed")

SUBJECT = SOURCE / "tests/undisturbed/musl.c"
MODES = "time,allocations,wall"
BOTH = pytest.mark.parametrize("start", [record, preload])
# musl-gcc has no C++ library, so the operators are in one of the test's own.
OPERATORS = """
#include <stdio.h>
#include <stdlib.h>
void *operator new(size_t size) { printf("new %zu\\n", size); return malloc(size); }
void operator delete(void *block, size_t size) noexcept { printf("delete %zu\\n", size); free(block); }
"""
OBJECTS = "struct S { int *p = new int(6); ~S() { delete p; } } s; int main() { return *s.p + 1; }"
ALLOCATES = "#include <stdlib.h>\nvoid *volatile block; int main(void) { block = malloc(123456); }"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("musl")
    for name, *flags in [("libplugin.so", "-DPLUGIN", "-shared", "-fPIC"),
                         ("libearly.so", "-DEARLY", "-shared", "-fPIC"),
                         ("pie", "-fPIE", "-pie", "-Wl,-z,now,-z,relro,-rpath,$ORIGIN"),
                         ("fixed", "-fno-PIE", "-no-pie", "-Wl,-rpath,$ORIGIN"),
                         ("static", "-static")]:
        run("musl-gcc", "-O1", *flags, SUBJECT, "-o", folder / name)
    return folder


def loader_of(program):
    return re.search(r"interpreter: (.*)]", run("readelf", "-l", program, env={"LC_ALL": "C"}).stdout)[1]


def test_musl_has_all_that_the_library_needs(built):
    """An import that it lacks belongs in preload/glibc_only.h."""
    result = run(loader_of(built / "pie"), "--list", LIBRARY, status=None)
    assert (result.stderr, result.returncode) == ("", 0)


@BOTH
@pytest.mark.parametrize("command", ["{0}/pie", "{0}/fixed", "{1} {0}/pie", "{0}/static {0}/pie", "env {0}/pie"])
def test_it_runs_as_it_does_alone(built, start, command):
    command = [word.format(built, loader_of(built / "pie")) for word in command.split()]
    alone = run(*command, status=7).stdout
    assert alone.endswith("goodbye\n")
    result = start(*command, mode=MODES, status=7)
    assert result.stdout == alone
    assert re.sub(r"ringprof: .*statically linked.*\n", "", result.stderr) == ""


@pytest.mark.parametrize("order", ["{0}:{1}", "{1}:{0}"])
def test_another_preloaded_library_may_start_first(built, order):
    early = built / "libearly.so"
    alone = run(built / "pie", status=7, env={"LD_PRELOAD": str(early)}).stdout
    assert "unlock(&mutex): 0" in alone
    result = preload(built / "pie", mode=MODES, status=7, env={"LD_PRELOAD": order.format(early, LIBRARY)})
    assert (result.stdout, result.stderr) == (alone, "")


def test_operators_and_static_objects():
    Path("operators.cpp").write_text(OPERATORS)
    Path("objects.cpp").write_text(OBJECTS)
    run("musl-gcc", "-fno-exceptions", "-shared", "-fPIC", "operators.cpp", "-o", "liboperators.so")
    run("musl-gcc", "-fno-exceptions", "objects.cpp", "./liboperators.so", "-o", "objects")
    result = preload("./objects", mode=MODES, status=7)
    assert (result.stdout, result.stderr) == ("new 4\ndelete 4\n", "")


def test_a_glibc_program_that_it_starts_is_profiled(built):
    Path("child.c").write_text(ALLOCATES)
    run("cc", "child.c", "-o", "child")
    assert record("sh", "-c", '"$0" ./child; exit', built / "pie", mode="allocations").stderr == ""
    assert under(folded("--metric", "bytes"), "main") >= 123456
