"""The wrappers of installed programs, which are stripped."""

import platform
import shutil
from pathlib import Path

import pytest

from harness import folded, listing, record, ringprof, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code is followed")


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def busiest(*flags):
    """The row with the most calls."""
    rows = listing("--metric", "calls", *flags)
    del rows["TOTAL"]
    return max(rows, key=rows.get)


def test_sqlite():
    record(need("sqlite3"), ":memory:", "create table t(a); with recursive n(i) as (select 1 union all select i + 1 "
           "from n where i < 2000) insert into t select hex(zeroblob(i)) from n", mode="allocations")
    wrapper = busiest("--raw")
    assert wrapper not in listing()
    assert wrapper in ringprof("report", "out.rprof").stderr


def test_git():
    run(need("git"), "init", "-q", ".")
    Path("files").mkdir()
    for number in range(300):
        Path(f"files/{number}").write_text(str(number))
    record("git", "add", "files", mode="allocations")
    callers = {}
    for stack in folded("--raw"):
        callers.setdefault(stack[-1], set()).add(stack[-2])
    own = {name: found for name, found in callers.items() if name.startswith(("git+", "x", "do_x"))}
    assert max(own, key=lambda name: len(own[name])) not in listing()


def test_redis():
    """It allocates as it starts, and leaves when it finds that it has nowhere to listen."""
    record(need("redis-server"), "--port", "0", mode="allocations", status=1)
    wrappers = {name for name in listing("--raw") if name.startswith(("zmalloc", "zcalloc", "zrealloc", "ztry"))}
    if not wrappers:
        pytest.skip("this redis-server has its allocator inside, or exports no names")
    assert not wrappers & set(listing())
