"""A program's build finds the headers and the library, wherever the tree has been moved."""

import shlex
from pathlib import Path

import pytest
from harness import BUILD, run

PROGRAM = """
#include <ringprof.h>
#include <ringprof_monitor.h>
#include <stdlib.h>
static void *volatile kept;
__attribute__((noinline)) static void allocate(void *name)
{
    RINGPROF_SCOPE("allocate");
    RINGPROF_SCOPE((const char *)name);
    kept = malloc(123);
    ringprof_pool_alloc(kept, 1);
    ringprof_pool_free(kept);
}
int main(int argc, char **argv)
{
    return ringprof_profile_allocations(allocate, argv[argc - 1]);
}
"""
LISTING = "profile_allocations:\n         123 allocate\n         123 TOTAL\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(autouse=True)
def program(own_folder):
    Path("program.c").write_text(PROGRAM)


@pytest.mark.parametrize("compiler", ["cc -std=c99 -no-pie", "c++ -std=c++11 -xc++"])
def test_pkg_config_keeps_the_library_linked(prefix, compiler):
    flags = run("pkg-config", "--cflags", "--libs", "ringprof", env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    run(*compiler.split(), "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-Wl,--as-needed", "program.c",
        *shlex.split(flags.stdout))
    assert run("./a.out").stderr == LISTING
    assert not list(Path().glob("*.rprof"))


def test_cmake_keeps_the_library_linked(prefix):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(ringprof 0.1 REQUIRED)\n"
        "add_executable(program program.c)\ntarget_link_libraries(program ringprof::ringprof)\n")
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", env={"LDFLAGS": "-Wl,--as-needed"})
    run("cmake", "--build", "build")
    assert run("build/program").stderr == LISTING
