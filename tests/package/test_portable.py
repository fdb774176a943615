"""What makes the portable build so."""

import re
from pathlib import Path

import pytest

from harness import BUILD, WITH_BUNDLE, folded, record, run, under
from installed import install

pytestmark = pytest.mark.skipif(not WITH_BUNDLE, reason="this is not the portable build")

GLIBC = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2", "librt.so.1"}
MAIN = """
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *volatile block = malloc(1000);
    printf("%d\\n", argc > 1 && argv && block);
}
"""


def binaries(tree):
    return [path for path in tree.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]


def test_it_needs_only_glibc_2_17(tmp_path):
    found = binaries(install(tmp_path / "tree"))
    assert {"ringprof", "ringprof-collector", "libringprof.so", "libdw.so.1"} <= {path.name for path in found}
    for path in found:
        text = run("objdump", "-p", path).stdout
        needed = {name for name in re.findall(r"NEEDED +(\S+)", text) if not name.startswith("ld-linux")}
        assert needed <= GLIBC | {other.name for other in found}, path
        assert max(map(int, re.findall(r" GLIBC_2\.(\d+)", text.split("Version References")[1]))) <= 17, path
        assert all(folder.startswith("$ORIGIN") for folder in re.findall(r"R(?:UN)?PATH +(\S+)", text)), path


def test_each_library_has_its_licence(tmp_path):
    tree = install(tmp_path / "tree")
    packages = {"libdw": "elfutils", "libelf": "elfutils", "libisal": "isa-l", "libzstd": "zstd", "libz": "libzlib",
                "liblzma": "liblzma", "libbz2": "bzip2", "libringprof-unwind": "libunwind",
                "libcapstone": "libcapstone"}
    linked = [packages[path.name.split(".")[0]] for path in (tree / "lib/ringprof").iterdir()]
    for name in [*linked, "xxhash", "gcc", "binutils"]:
        assert any(path.stat().st_size > 500 for path in tree.glob(f"share/doc/ringprof/licenses/{name}*/*")), name


def test_libraries_on_the_users_path_are_not_taken():
    for library in (BUILD / "lib/ringprof").iterdir():
        Path(library.name).write_text("not a library")
    record("perl", "-e", "$a = 'x' x shift", 100001, mode="allocations,wall", env={"LD_LIBRARY_PATH": str(Path.cwd())})
    assert under(folded("--metric", "bytes"), "perl_run") > 100000


def test_the_programs_own_libunwind_is_not_used():
    """It defines each of libunwind's functions, under that library's name."""
    exported = run("nm", "-D", "--defined-only", BUILD / "lib/ringprof/libringprof-unwind.so").stdout
    names = re.findall(r" T \w*?(_U\w+)$", exported, re.M)
    assert len(names) > 20
    Path("fake.c").write_text("void abort(void);\n" + "".join(f"void {name}(void) {{ abort(); }}\n" for name in names))
    Path("main.c").write_text(MAIN)
    for name in "libunwind.so.8", "libunwind-x86_64.so.8", "libunwind-aarch64.so.8":
        run("cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "fake.c", "-o", name)
    run("cc", "-O2", "main.c", "-Wl,--no-as-needed,-rpath,$ORIGIN", *Path().glob("libunwind*"), "-o", "main")
    assert record("./main", "word", mode="allocations").stdout == "1\n"
    stacks = folded("--metric", "bytes")
    assert under(stacks, "main") >= 1000 and under(stacks, "[truncated]") == 0
