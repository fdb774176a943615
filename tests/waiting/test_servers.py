"""Pausing, watching and rotating a running recording."""

import os
import pty
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import RINGPROF, SUBJECTS, folded, listing, parse_listings, record, ringprof, under
from pytest import approx
from serving import Server, unprivileged, until


def finished(folder="."):
    return sorted(Path(folder).glob("out.*Z.*.rprof"))


def next_file():
    before = finished()[-1:]
    until(lambda: finished()[-1:] != before)


def moment():
    """How far the running recording has got, in seconds."""
    said = re.search(r"its first ([\d.]+) (m?s)", ringprof("report", "out.rprof").stderr)
    return float(said[1]) / (1000 if said[2] == "ms" else 1)


def test_only_what_runs_between_start_and_stop_is_recorded():
    with Server("--paused", "-m", "time,allocations,wall") as server:
        server.ask("keep 1000", "whirl 100")
        ringprof("control", "start")
        server.ask("grow 5000", "spin 200")
        ringprof("control", "STOP", "out.rprof")
        server.ask("keep 1000", "whirl 100")
        ringprof("control", "start", "out.rprof")
        server.ask("grow 5000")
    assert listing("--metric", "bytes") == {"grow": 10000, "TOTAL": 10000}
    times, wall = listing("--own"), listing("--own", "--metric", "wall")
    assert times["spin"] == approx(200, rel=0.1) and times["TOTAL"] < 230
    assert wall["spin"] > 180 and "whirl" not in times | wall
    assert "paused for" in ringprof("report", "out.rprof").stderr


def test_a_live_report_shows_what_grew_between_two_moments():
    with Server("-m", "allocations") as server:
        server.ask("keep 1000")
        first = moment()
        until(lambda: moment() > first + 0.1)
        server.ask("grow 5000", "churn 9000")
        second = moment()
        until(lambda: moment() > second + 0.1)
        server.ask("keep 1000")
        grown = listing("--metric", "live", "--from", first + 0.01, "--to", second + 0.01)
        assert grown == {"grow": 5000, "TOTAL": 5000}


@pytest.mark.parametrize("ending", ["deafen 1", "deafen 0"])
def test_time_that_a_live_report_showed_as_unsampled_is_not_counted_again(ending):
    with Server() as server:
        server.ask("deafen 1", "spin 300")
        assert listing()["[unsampled]"] > 250
        server.ask(ending, "spin 50")
    assert listing()["TOTAL"] == approx(350, rel=0.1)


def test_control_says_why_it_cannot():
    assert "no .rprof file in this folder is being recorded" in ringprof("control", "start", status=1).stderr
    assert "start or stop" in ringprof("control", "pause", status=2).stderr
    with Server(), Server(output="other.rprof"):
        assert "both other.rprof and out.rprof" in ringprof("control", "stop", status=1).stderr
    for command in (["control", "stop"], ["top"]):
        assert "out.rprof: the recording has ended" in ringprof(*command, "out.rprof", status=1).stderr


@pytest.mark.root
def test_only_the_owner_steers():
    with Server("-m", "allocations") as server, unprivileged() as run_there, open("out.rprof") as profile:
        os.chmod("out.rprof", 0o644)
        refusal = run_there("bin/ringprof", "control", "stop", "/dev/stdin", stdin=profile, status=1)
        assert "another user" in refusal.stderr
        server.ask("keep 1000")
    assert listing()["keep"] == 1000


def read_until(terminal, text):
    seen, deadline = "", time.monotonic() + 60
    while text not in seen:
        assert time.monotonic() < deadline, seen[-1000:]
        seen += os.read(terminal, 65536).decode(errors="replace")
    return seen


def test_top_shows_what_is_hot_now():
    with Server("-m", "time,allocations") as server:
        server.ask("keep 1000", "spin 100")
        assert re.search(r"\bspin +server.c", ringprof("top").stdout)
        pid, terminal = pty.fork()
        if not pid:
            os.execv(RINGPROF, [RINGPROF, "top", "--interval", "50ms"])
        read_until(terminal, "spin")
        read_until(terminal, "No CPU time")
        server.ask("whirl 100")
        assert "spin" not in read_until(terminal, "whirl")
        os.write(terminal, b"ma")
        read_until(terminal, "keep")
        os.write(terminal, b"q")
        assert os.waitpid(pid, 0)[1] == 0


def test_top_follows_rotation_and_ends_with_the_recording():
    with Server("--rotate", "100ms") as server:
        top = subprocess.Popen([RINGPROF, "top", "--count", "all", "-d", "0.02"], stdout=subprocess.PIPE, text=True)
        top.stdout.readline()
        next_file()
        next_file()
        server.ask("whirl 200")
    assert "whirl" in top.communicate(timeout=60)[0] and top.returncode == 0


def test_rotated_files_open_alone_and_add_up():
    with Server("-m", "time,allocations,wall", "--rotate", "0.2 S") as server:
        server.ask("keep 1000", "churn 9000000", "spin 300")
        next_file()
        next_file()
        ringprof("control", "stop")
        server.ask("keep 1000")
        ringprof("control", "start")
        server.ask("grow 5000", "churn 100000")
    assert "out.rprof" in ringprof("report", "--view", "summary").stdout
    files = [*finished(), Path("out.rprof")]
    assert all(file.stat().st_mode & 0o777 == 0o600 for file in files)
    assert not any("is cut short" in ringprof("report", file).stderr for file in files)

    def rows(metric, name):
        return [listing("--own", "--metric", metric, profile=file).get(name, 0) for file in files]
    assert sum(rows("time", "spin")) == approx(300, rel=0.1) and max(rows("time", "spin")) < 290
    assert (sum(rows("bytes", "keep")), sum(rows("bytes", "churn"))) == (1000, 9100000)
    assert [peak for peak in rows("peak", "churn") if peak] == [9000000, 100000]
    assert rows("peak", "keep")[-1] == 1000

    whole = parse_listings(ringprof("report", "--own", *files).stdout)
    assert whole["profile_allocations:"]["churn"] == 9100000
    assert whole["profile_wall:"]["TOTAL"] == approx(sum(rows("wall", "TOTAL")), abs=len(files))
    assert listing("--metric", "peak", *files[:-1])["churn"] == 9000000
    user = re.search(r"user (\d+) ms", ringprof("report", "--view", "summary", *files).stdout)
    assert int(user[1]) == approx(300, rel=0.2)


def test_stacks_stay_right_when_rotation_forgets_the_old_ones():
    record(SUBJECTS / "waiting_wander", mode="time,allocations,wall,locks", flags=["--rotate", "100ms"])

    def merged(*flags):
        return folded(*flags, *finished())
    sizes, calls = merged("--metric", "bytes"), merged("--metric", "calls")
    paths = {stack: "1" + "".join({"zero": "0", "one": "1"}.get(name, "") for name in stack)
             for stack in sizes if "descend" in stack}
    assert len(finished()) > 2 and len(paths) > 100
    assert all(sizes[stack] == calls[stack] * int(path, 2) for stack, path in paths.items())
    assert under(sizes, "keep") == 777 and under(merged("--metric", "live"), "keep") == 0
    assert under(merged("--metric", "bytes", "--memory", "mapped"), "reserve") == 1 << 20
    for metric in "wall", "lock_wait", "lock_release":
        assert under(merged("--metric", metric), "wait_long") > 800


def test_keep_deletes_only_its_own_oldest_files():
    stranger = Path("out.20200101T000000Z.000001.rprof")
    stranger.touch()
    with Server("--rotate", "100ms", "--keep", "3"):
        until(lambda: any(int(file.name.split(".")[2]) >= 5 for file in finished()))
    numbers = [int(file.name.split(".")[2]) for file in finished()[1:]]
    assert numbers == [numbers[0], numbers[0] + 1] and numbers[0] >= 4
    assert sorted(Path().iterdir()) == [stranger, *finished()[1:], Path("out.rprof")]


def test_a_file_that_cannot_be_rotated_goes_on():
    Path("out.rprof.new").mkdir()
    with Server("-m", "allocations", "--rotate", "100ms") as server:
        server.ask("churn 9000000")
        until(lambda: "could not be rotated" in ringprof("report", "out.rprof").stderr)
    assert not finished() and listing("--metric", "peak")["churn"] == 9000000


@pytest.mark.parametrize("flags, cause", [
    (["--rotate", "10x"], "is not a time"), (["--rotate", "1ms"], "from 100ms"), (["--keep", "2"], "needs --rotate"),
    (["--rotate", "10m", "--keep", "0"], "from 1 up"), (["--rotate", "10m", "--keep", "1.5"], "number of files")])
def test_wrong_rotation_is_refused(flags, cause):
    assert cause in record("true", flags=flags, status=125).stderr
