"""The page's tests run in Chromium, and those marked `both` in Firefox too.

Every test also fails on a console message, or on any request but the page's own."""

from pathlib import Path

import pytest
from harness import ringprof
from page.chromium import Chromium, find_chromium, has_sandbox
from page.firefox import Firefox, find_firefox


def pytest_configure(config):
    config.addinivalue_line("markers", "both: it runs in Firefox as well as in Chromium")


def pytest_generate_tests(metafunc):
    if "show" in metafunc.fixturenames:
        metafunc.parametrize("maker", ["chromium", *["firefox"] * bool(metafunc.definition.get_closest_marker("both"))])


@pytest.fixture(scope="session")
def chromium(without_root):
    if not find_chromium():
        pytest.skip("needs chromium on PATH, or CHROMIUM")
    try:
        opened = Chromium()
    except (OSError, RuntimeError):
        if has_sandbox():
            raise
        pytest.skip("Chromium's sandbox needs user namespaces or its setuid helper")
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def firefox(without_root):
    if not find_firefox():
        pytest.skip("needs firefox-esr on PATH, or FIREFOX")
    opened = Firefox()
    yield opened
    opened.close()


@pytest.fixture
def show(request, maker):
    browser = request.getfixturevalue(maker)
    browser.resize(1280, 800)
    browser.problems, browser.requests = [], []

    def open_page(*command):
        ringprof(*(command or ["export"]), "-f", "html", "-o", "out.html")
        browser.open("out.html")
        return browser

    yield open_page
    assert browser.problems == []
    assert {address.partition("#")[0] for address in browser.requests} <= {Path("out.html").resolve().as_uri()}
