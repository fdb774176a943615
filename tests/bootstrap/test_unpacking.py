"""Packages that are unpacked without root, from a repository in the test's folder, and the build that uses them."""

import hashlib
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, LIBRARY, RINGPROF, SOURCE, run

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")


def publish(name, depends="", version="1", architecture="all", links=()):
    """A package whose one file is usr/lib/NAME."""
    tree = Path("trees", name)
    for folder in "DEBIAN", "usr/lib":
        (tree / folder).mkdir(0o755, parents=True)
    control = (f"Package: {name}\nVersion: {version}\nArchitecture: {architecture}\nDepends: {depends}\n"
               "Maintainer: none\nDescription: none\n")
    (tree / "DEBIAN/control").write_text(control)
    (tree / "usr/lib" / name).write_text(name)
    for link, target in links:
        (tree / link).symlink_to(target)
    run("dpkg-deb", "--build", tree, f"{name}.deb")
    data = Path(f"{name}.deb").read_bytes()
    with open("Packages", "a") as index:
        digest = hashlib.sha256(data).hexdigest()
        index.write(f"{control}Filename: ./{name}.deb\nSize: {len(data)}\nSHA256: {digest}\n\n")


def unpack(*arguments, flags=(), **options):
    Path("sources.list").write_text(f"deb [trusted=yes] copy:{Path.cwd()} ./\n")
    return run(SOURCE / "scripts/unpack.sh", *flags, "-s", "sources.list", "a root", *arguments, **options)


def unpacked():
    return sorted(os.listdir("a root/usr/lib"))


@needs_apt
def test_the_first_choice_comes_with_what_it_depends_on():
    publish("first", "needed", architecture="riscv64", links=[("usr/lib/link", "/lib/needed")])
    publish("second")
    publish("needed")
    result = unpack("absent|first|second", "nowhere", flags=["-a", "riscv64"])
    assert "has no nowhere" in result.stderr
    assert unpacked() == ["first", "link", "needed"]
    assert Path("a root/usr/lib/link").read_text() == "needed"


@needs_apt
def test_an_update_of_what_is_installed_is_left_out():
    publish("debianutils", version="99:1", architecture=run("dpkg", "--print-architecture").stdout.strip())
    publish("tool", "debianutils (= 99:1)")
    unpack("tool", flags=["-m"])
    assert unpacked() == ["tool"]


@needs_apt
def test_a_failed_download_leaves_the_folder_as_it_was():
    publish("first")
    publish("second")
    unpack("first")
    os.remove("second.deb")
    assert unpack("second", status=None).returncode
    assert unpacked() == ["first"]


@pytest.mark.parametrize("part", [RINGPROF, LIBRARY, BUILD / "libexec/ringprof/ringprof-collector"])
def test_no_library_is_sought_in_the_current_folder(part):
    paths = re.findall(r"PATH\).*\[(.*)\]", run("readelf", "-d", part).stdout)
    assert [folder for path in paths for folder in path.split(":") if not folder.startswith(("/", "$ORIGIN"))] == []
