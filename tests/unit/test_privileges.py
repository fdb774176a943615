"""Who the end-to-end tests run as."""

import os

import privileges
import pytest
from harness import record


def recorded_status():
    lines = record("cat", "/proc/self/status").stdout.splitlines()
    return {name: values for name, *values in map(str.split, lines)}


def test_programs_have_no_capabilities():
    status = recorded_status()
    assert [int(status[name][0], 16) for name in ("CapPrm:", "CapEff:", "CapAmb:")] == [0, 0, 0]


def test_programs_do_not_run_as_root():
    if privileges.STARTED_BY_ROOT and not privileges.user:
        pytest.skip("only root can reach this checkout, so the tests keep its id, without its capabilities")
    assert "0" not in recorded_status()["Uid:"]
    assert os.stat("out.rprof").st_uid == os.getuid() != 0


@pytest.mark.root
def test_the_marker_keeps_root():
    status = recorded_status()
    assert set(status["Uid:"]) == {"0"} and int(status["CapEff:"][0], 16)
