"""Finding a module and its debug information, and doing without them."""

import os
import re
import shutil
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from harness import LIBRARY, WITH_BUNDLE, listing, ringprof, run
from building import LIBRARY_ROWS, build, build_caller, build_id, name_addresses, record_allocations, sections


def library_rows(*flags):
    return {name: size for name, size in listing(*flags).items() if size in LIBRARY_ROWS.values()}


def split_off(path):
    """Strips libfoo.so, and keeps its debug information at `path`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "libfoo.so", path)
    run("strip", "libfoo.so")


def report(*flags, **options):
    return ringprof("report", *flags, "out.rprof", **options)


def test_stripped_library_has_a_row_for_each_function_and_borrows_no_name():
    build_caller()
    starts = {name: int(start, 16) for start, name in re.findall(r"(\w+) t (\w+)", run("nm", "libfoo.so").stdout)}
    run("strip", "libfoo.so")
    record_allocations("./app")
    assert library_rows() == {f"libfoo.so+{starts[name]:#x}" if name in starts else name: size
                              for name, size in LIBRARY_ROWS.items()}
    [note] = [line for line in report().stderr.splitlines() if "libfoo.so" in line]
    assert "--debug-dir" in note and "DEBUGINFOD_URLS" in note


@pytest.mark.parametrize("build_id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("path", ["foo.dbg", ".debug/foo.dbg"])
def test_debuglink(path, build_id_flag):
    build_caller(f"-g {build_id_flag}")
    split_off(path)
    run("objcopy", f"--add-gnu-debuglink={path}", "libfoo.so")
    record_allocations("./app")
    assert library_rows() == LIBRARY_ROWS
    assert "libfoo.so" not in report().stderr


@pytest.mark.parametrize("build_id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_another_build_is_never_used(build_id_flag):
    build_caller(f"-g {build_id_flag}")
    split_off("libfoo.so.debug")
    run("objcopy", "--add-gnu-debuglink=libfoo.so.debug", "libfoo.so")
    build(f"gcc -O1 -g -fPIC -shared -Dfirst_secret=wrong {build_id_flag}", "library.c", output="libfoo.so.debug")
    record_allocations("./app")
    assert sum(name.startswith("libfoo.so+0x") for name in library_rows("--debug-dir", ".")) == 2


@pytest.mark.parametrize("layout", [".build-id/{id[0]}{id[1]}/{rest}.debug", "libfoo.so.debug", "{here}/libfoo.so"])
def test_debug_information_that_comes_later_improves_the_report(layout):
    build_caller()
    identity = build_id("libfoo.so")
    split_off("later/" + layout.format(id=identity, rest=identity[2:], here=os.getcwd()))
    record_allocations("./app")
    assert "first_secret" not in listing()
    os.remove("libfoo.so")
    assert library_rows("--debug-dir", "later") == LIBRARY_ROWS


def test_debug_dir_that_is_a_file_or_is_mistyped():
    build_caller()
    split_off("any name")
    record_allocations("./app")
    assert library_rows("--debug-dir", "any name") == LIBRARY_ROWS
    assert "cannot read --debug-dir nowhere: No such file" in report("--debug-dir", "nowhere").stderr


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5 -gz"])
def test_dwo_file_is_found_beside_a_program_that_has_moved_and_only_if_it_is_of_that_build(flags):
    os.mkdir("built")
    os.chdir("built")
    start, _, size = sections(build(f"gcc -O2 -gsplit-dwarf {flags}", "known.c", "other.c"))[".text"]
    os.chdir("..")
    os.rename("built", "moved")

    def has_inlined_frames():
        return any(len(chain) > 1 for chain in name_addresses("moved/app", range(start, start + size)))

    assert has_inlined_frames()
    build(f"gcc -O2 -gsplit-dwarf {flags} -Dinner=wrong", "known.c", "other.c")
    [split] = Path().glob("*known.dwo")
    split.rename(Path("moved", split))
    assert not has_inlined_frames()


def test_mini_debug_info():
    build_caller()
    split_off("mini")
    run("objcopy", "--strip-all", "-K", "first_secret", "-K", "second_secret", "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "libfoo.so")
    record_allocations("./app")
    assert library_rows() == LIBRARY_ROWS


@pytest.mark.parametrize("flags", ["-g", "-s", "-g -Wl,--build-id=none", "-s -Wl,--build-id=none"])
def test_report_is_the_same_after_a_rebuild_and_a_removal(flags):
    build_caller(flags)
    record_allocations("./app")
    before = report()
    assert "6004" in before.stdout
    build_caller("-g -O0 -Dsecond_secret=wrong -Wl,--build-id=none")
    assert (report().stdout, report().stderr) == (before.stdout, before.stderr)
    os.remove("libfoo.so")
    os.remove("app")
    assert (report().stdout, report().stderr) == (before.stdout, before.stderr)


@pytest.mark.parametrize("change", ["rm app libfoo.so", "mv wrong app && mv wrong.so libfoo.so"])
def test_files_that_go_while_the_program_runs(change):
    build_caller()
    build("gcc -g", "known.c", "other.c", output="wrong")
    build("gcc -g -fPIC -shared -Dfirst_secret=wrong", "library.c", output="wrong.so")
    record_allocations("./app", change)
    assert library_rows() == LIBRARY_ROWS
    assert listing()["afterwards"] == 7001


def test_started_through_the_loader():
    build_caller()
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", "app").stdout)[1]
    record_allocations(loader, "./app")
    assert listing().items() >= (LIBRARY_ROWS | {"afterwards": 7001}).items()


def test_relative_paths_in_another_folder():
    os.mkdir("odd folder")
    os.chdir("odd folder")
    build_caller()
    os.mkdir("lib")
    os.rename("libfoo.so", "lib/libfoo.so")
    os.chdir("..")
    ringprof("record", "-q", "-m", "allocations", "-o", "out.rprof", "--",
             "sh", "-c", "cd 'odd folder' && LD_LIBRARY_PATH=lib exec ./app")
    assert listing().items() >= (LIBRARY_ROWS | {"afterwards": 7001}).items()


@pytest.mark.root(required=False)
def test_inside_a_chroot():
    enter = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
    if run(*enter, "chroot", "/", "true", status=None).returncode:
        pytest.skip("chroot is not allowed")
    build_caller()
    for path in [LIBRARY, *re.findall(r"\s(/\S+) \(", run("ldd", "app", LIBRARY).stdout)]:
        os.makedirs(f"root{os.path.dirname(path)}", exist_ok=True)
        shutil.copy(path, f"root{path}")
    for path in ["app", "libfoo.so"]:
        shutil.move(path, "root/lib")
    ringprof("record", "-q", "-m", "allocations", "-o", "out.rprof", "--", *enter, "chroot", "root", "/lib/app")
    assert listing().items() >= (LIBRARY_ROWS | {"afterwards": 7001}).items()


def asking(port, cache):
    if WITH_BUNDLE and "libdebuginfod.so" not in run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("the portable build needs the system's libdebuginfod")
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": os.path.abspath(cache),
            "no_proxy": "127.0.0.1"}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def test_debuginfod():
    """The protocol is a tree of files. The debuginfod program cannot be kept to the loopback address."""
    build_caller()
    split_off(f"buildid/{build_id('libfoo.so')}/debuginfo")
    record_allocations("./app")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        named = report(env=asking(port, "cache"))
        server.shutdown()
    assert "12005 first_secret" in named.stdout and "no answer" not in named.stderr

    without = report(env=asking(port, "empty cache"))
    assert "12005 libfoo.so+0x" in without.stdout
    assert sum(f"127.0.0.1:{port}" in line for line in without.stderr.splitlines()) == 1


def test_recording_never_asks_debuginfod_and_a_report_gives_up_on_a_silent_one(listener):
    build_caller("-s")
    settings = asking(listener.getsockname()[1], "cache")
    assert "libfoo.so+0x" in ringprof("record", "-m", "allocations", "-o", "out.rprof", "./app", env=settings).stderr
    with pytest.raises(BlockingIOError):
        listener.accept()
    assert report(env=settings, timeout=60).stderr.count("no answer from debuginfod") == 1
