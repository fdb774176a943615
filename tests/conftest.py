"""Each test runs without root, in an empty folder of its own, with no settings from the caller."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import privileges
import pytest
from harness import BUILD, LIBRARY, SOURCE


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.addinivalue_line("markers", "root(required=True): its subject is root itself. If root did not start "
                                       "the suite, it is skipped; with required=False it runs as the user")
    if privileges.STARTED_BY_ROOT:
        python = [Path(sys.base_prefix).resolve(), Path(pytest.__file__).resolve().parent.parent]
        privileges.choose_user([SOURCE, BUILD, *python], [__file__, LIBRARY])
        # pytest's usual place is inside a folder that is closed to others.
        parent = None if privileges.can(os.W_OK, tempfile.gettempdir()) else "/tmp"
        config.option.basetemp = config.option.basetemp or tempfile.mkdtemp(prefix="ringprof-tests-", dir=parent)


def pytest_sessionfinish(session):
    folder = session.config.option.basetemp
    if privileges.STARTED_BY_ROOT and not session.testsfailed and Path(folder).name.startswith("ringprof-tests-"):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session", autouse=True)
def without_root(tmp_path_factory):
    if not privileges.STARTED_BY_ROOT:
        yield
        return
    base = tmp_path_factory.getbasetemp()
    base.chmod(0o1777)
    os.chdir(base)
    manifest = BUILD / "install_manifest.txt"  # `cmake --install` insists on writing it.
    with suppress(OSError):
        manifest.touch()
        os.chown(manifest, privileges.user, -1)
    if not privileges.can(os.W_OK, tempfile.gettempdir()):
        tempfile.tempdir = os.environ["TMPDIR"] = "/tmp"
    for name in list(os.environ):
        if name.startswith("XDG_") or name in ("GOCACHE", "GOPATH"):
            del os.environ[name]
    with privileges.dropped():
        if privileges.user:
            os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def own_folder(request, monkeypatch):
    root = request.node.get_closest_marker("root")
    if root and root.kwargs.get("required", True) and not privileges.STARTED_BY_ROOT:
        pytest.skip("needs root")
    for name in list(os.environ):
        if name.startswith(("RINGPROF_", "DEBUGINFOD_")):
            monkeypatch.delenv(name)
    with privileges.dropped(not root):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
        yield


@pytest.fixture
def no_leak_check(monkeypatch):
    """At exit LeakSanitizer starts a process to trace its own, and hangs if a filter or a signal gets in the way."""
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0")
