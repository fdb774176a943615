"""CPU time goes to the right functions and threads, and stacks are whole."""

import re

import pytest
from harness import PYTHON, SOURCE, SUBJECTS, folded, listing, parse_listings, preload, record, ringprof, run, under
from pytest import approx

SHARES = SUBJECTS / "shares"


def check_shares(cpu_ms):
    rows = listing()
    assert rows["TOTAL"] == approx(cpu_ms, rel=0.05)
    for name, share in ("solve", 0.6), ("parse", 0.3), ("write_out", 0.1):
        assert rows[name] / rows["TOTAL"] == approx(share, abs=0.03), rows


def test_one_thread_under_the_bare_library():
    check_shares(int(preload(SHARES).stdout))
    lines = ringprof("report").stdout.splitlines()
    assert lines[0] == "profile_time:"
    assert [line[13:] for line in lines[-4:]] == ["write_out", "parse", "solve", "TOTAL"]
    assert sum(int(line[:12]) for line in lines[1:-1]) == int(lines[-1][:12])


@pytest.mark.parametrize("clock, scale", [("auto", 1), ("thread", 1), ("process", 4)])
def test_two_threads(clock, scale):
    """Threads share the process clock's signal, and one may miss it ten times in a row, so that run is longer."""
    check_shares(int(record(SHARES, scale, mode="time,time_thread", flags=["--clock", clock]).stdout))
    _, main, helper = parse_listings(ringprof("report").stdout).items()
    assert re.fullmatch(r"profile_time_thread: shares \(\d+\)", main[0])
    assert re.fullmatch(r"profile_time_thread: helper one \(\d+\)", helper[0])
    assert main[1]["solve"] == approx(600 * scale, abs=30 * scale) and "parse" not in main[1]
    assert helper[1]["parse"] == approx(300 * scale, abs=30 * scale) and "solve" not in helper[1]


@pytest.mark.parametrize("globs, function", [("MAIN", "solve"), ("nobody, help*", "parse")])
def test_threads_are_chosen_by_name(globs, function):
    record(SHARES, 1, mode="time_thread", flags=["--threads", globs])
    (rows,) = parse_listings(ringprof("report").stdout).values()
    assert function in rows


SQL = "with c(n) as (select 1 union all select n + 1 from c limit 1000000) select count(distinct hex(n)) from c;"


@pytest.mark.parametrize("program", ["python3", "sqlite3", "cc1plus"])
def test_stacks_of_debians_programs_reach_the_first_frame(program):
    # Each runs for long enough that one tick is less than 1%.
    command = {
        "python3": [PYTHON, "-c", "import json; [json.dumps(list(range(99))) for _ in range(200000)]"],
        "sqlite3": ["sqlite3", ":memory:", SQL],
        "cc1plus": ["g++", "-O1", "-S", "-o", "/dev/null", SOURCE / "tests/bench/inputs/templates.cpp"],
    }[program]
    assert record(*command, mode="time,allocations").stdout == run(*command).stdout
    for metric in "time", "calls":
        stacks = folded("--metric", metric)
        assert sum(stacks.values()) > 20
        assert under(stacks, "[truncated]") <= sum(stacks.values()) / 100
