"""A program gets the version of each function that it was linked against."""

from collections import defaultdict
from pathlib import Path

import pytest
from harness import LIBRARY, SUBJECTS, record, run


@pytest.fixture
def script():
    path = Path("no_interpreter").resolve()
    path.write_text("echo run by sh\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("mode", ["time", "locks"])
def test_old_and_new_programs_get_their_own(script, mode):
    old, new = (run(SUBJECTS / f"undisturbed_{age}_versions", script).stdout for age in ("old", "new"))
    assert "destructor" in old and "destructor" not in new and "run by sh" not in new
    assert record(SUBJECTS / "undisturbed_old_versions", script, mode=mode).stdout == old
    assert record(SUBJECTS / "undisturbed_new_versions", script, mode=mode).stdout == new


@pytest.mark.parametrize("age", ["old", "new"])
def test_an_interposer_behind_us_is_called(script, age):
    command = SUBJECTS / f"undisturbed_{age}_versions", script
    interposer = SUBJECTS / "libundisturbed_interposer.so"
    bare = run(*command, env={"LD_PRELOAD": str(interposer)}).stdout
    assert bare.count("interposed") == 2
    assert record("env", f"LD_PRELOAD={LIBRARY}:{interposer}", *command).stdout == bare


def definitions(library):
    """{name: {address: name@version}}"""
    found = defaultdict(dict)
    for line in run("nm", "--dynamic", "--defined-only", library).stdout.splitlines():
        address, _, symbol = line.split()
        found[symbol.split("@")[0]][address] = symbol
    return found


def needed(name):
    return next(line.split()[2] for line in run("ldd", LIBRARY).stdout.splitlines() if name in line)


def test_every_hook_has_the_versions_that_differ_in_glibc():
    ours, theirs = definitions(LIBRARY), definitions(needed("libc.so"))
    several = [name for name in ours if len(theirs[name]) > 1]
    assert "quick_exit" in several or "posix_spawn" in several
    for name in several:
        assert set(ours[name].values()) == set(theirs[name].values())


def test_a_hook_that_glibc_may_lack_is_no_default_version():
    """A program that looks for one by name must get glibc's answer, and one that is linked to it must get ours."""
    def versions(library):
        found = defaultdict(set)
        for line in run("nm", "--dynamic", "--defined-only", library).stdout.splitlines():
            name, _, version = line.split()[-1].partition("@")
            found[name].add(version)
        return found

    ours, theirs = versions(LIBRARY), versions(needed("libc.so"))
    numbers = {name: [int(version.split(".")[1]) for version in theirs[name] if "2." in version] for name in ours}
    recent = [name for name in ours if min(numbers[name], default=0) > 17]
    if not recent:
        pytest.skip("this glibc has none of them")
    for name in recent:
        assert {version.lstrip("@") for version in theirs[name]} == ours[name], name
