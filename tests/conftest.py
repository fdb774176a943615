"""Each test runs in an empty folder of its own, with no settings from the caller."""

import os

import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("RINGPROF_", "DEBUGINFOD_")):
            monkeypatch.delenv(name)
