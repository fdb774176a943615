"""The installed tree, the tarball, the .deb and the wheel."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import BUILD, IS_UNPACKED, SOURCE, WITH_BUNDLE, parse_listings, run
from installed import install
from privileges import as_caller

# A shell and its child, which must find the library again after the exec.
PROGRAM = ["sh", "-c", "perl -e 'my %h; $h{$_} = $_ for 1 .. 300000'; true"]


def check_profile(tree):
    time, allocations = parse_listings(run(tree / "bin/ringprof", "report", "out.rprof").stdout).values()
    assert time["TOTAL"] > 0 and allocations["TOTAL"] > 300000 * 16
    assert ";main;perl_run;" in run(tree / "bin/ringprof", "export", "-f", "folded", "-m", "bytes", "out.rprof").stdout


def check_records(tree, command=None):
    command = command or tree / "bin/ringprof"
    result = run(command, "record", "-q", "-m", "time,allocations", "-o", "out.rprof", *PROGRAM)
    assert result.stderr == ""
    check_profile(tree)


def pack(generator, pattern):
    with as_caller():
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", Path.cwd())
    package, = Path.cwd().glob(pattern)
    return package


@pytest.mark.parametrize("name", ["moved", "with a space", "ünï 'code'"])
def test_moved_tree_records(name, tmp_path):
    check_records(install(tmp_path / "first").rename(tmp_path / name))


def test_command_works_through_a_link(tmp_path):
    tree = install(tmp_path / "tree")
    (tmp_path / "link").symlink_to(tree / "bin/ringprof")
    check_records(tree, tmp_path / "link")


def test_bare_library_works_from_a_path_with_a_space(tmp_path):
    tree = install(tmp_path / "first").rename(tmp_path / "with a space")
    run(*PROGRAM, env={"LD_LIBRARY_PATH": str(tree / "lib"), "LD_PRELOAD": "libringprof.so",
                       "RINGPROF_MODE": "time,allocations", "RINGPROF_OUTPUT": "out.rprof"})
    check_profile(tree)


def test_tarball_records_and_names_no_folder_of_the_build(tmp_path):
    run("tar", "-xf", pack("TGZ", "*.tar.gz"))
    tree = next(tmp_path.glob("ringprof-*/bin")).parent
    check_records(tree)
    for path in tree.rglob("*"):
        if path.is_symlink():
            assert path.resolve(strict=True).is_relative_to(tree)
        elif path.is_file():
            assert not re.search(re.escape(bytes(BUILD)) + b"/(bin|lib)|" + re.escape(bytes(SOURCE)) + b"/?\0",
                                 path.read_bytes()), path


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs Debian's tools")
@pytest.mark.skipif(IS_UNPACKED, reason="dpkg-shlibdeps knows only libraries that are installed")
def test_deb_has_the_files_and_names_what_is_linked_or_loaded(tmp_path):
    package = pack("DEB", "*.deb")
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "--field", package, "Depends").stdout)
    if WITH_BUNDLE:
        assert depends == ["libc6"]
    else:
        assert {"libc6", "libunwind8", "libzstd1"} <= set(depends)
        assert any(name.startswith("libdw1") for name in depends)
    run("dpkg-deb", "--extract", package, "root")
    for name in ["bash-completion/completions/ringprof", "zsh/vendor-completions/_ringprof", "man/man1/ringprof.1",
                 "man/man3/ringprof.3"]:
        assert (tmp_path / "root/usr/share" / name).is_file()
    check_records(tmp_path / "root/usr")


def test_wheel_installs_the_command_and_takes_it_away_again(tmp_path):
    """The space makes `record` use the copy that stands for a link."""
    tree = tmp_path / "virtual environment"
    if run(sys.executable, "-m", "venv", tree, status=None).returncode:
        pytest.skip("this Python cannot make a virtual environment")
    run(sys.executable, SOURCE / "packaging/wheel_backend.py", pack("TGZ", "*.tar.gz"))
    wheel, = tmp_path.glob("*.whl")
    assert ("manylinux_2_17" in wheel.name) == WITH_BUNDLE
    run(tree / "bin/python", "-m", "pip", "install", "--no-index", wheel)
    check_records(tree)
    run(tree / "bin/python", "-m", "pip", "uninstall", "--yes", "ringprof")
    assert [path for path in tree.rglob("*ringprof*") if not path.is_dir()] == []
