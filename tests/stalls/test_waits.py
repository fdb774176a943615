"""Single waits: when they were, what for, and who ended them."""

import re
from pathlib import Path

import pytest
from harness import SOURCE, SUBJECTS, folded, listing, record, ringprof, under
from pytest import approx
from report.forge import records_of
from waiting.serving import Server, until
from waits import STALLS, between, lengths_ms, report, single_waits, spans_ms, things_ms


def check_stalls(result, slack_ms, ender):
    """The subject's own clock readings lie around each wait, which lasts for 80 ms or more."""
    [(heading, found)] = [row for row in single_waits(report("waits", "-n", 100)).items() if "lock journal" in row[0]]
    assert heading.startswith("Stall: ") and len(spans_ms(result, "stall")) >= 3
    matched = 0
    for start, end in spans_ms(result, "stall"):
        for at, length, rest in found:
            if start - slack_ms <= at and at + length <= end + slack_ms and length >= 80 - 2 * slack_ms:
                matched += bool(re.search(rf"{ender} flusher \(\d+\) in slow_flush", rest))
    assert matched == 3, (spans_ms(result, "stall"), found)


@pytest.mark.parametrize("scene", ["serve", "crowded"])
def test_each_stall_has_its_time_its_lock_and_its_holder(scene):
    result = record(STALLS, scene, mode="wall,locks")
    check_stalls(result, 0.5, "ended by")
    assert re.search(r"a stall at .* for lock journal in request, ended by flusher .* in slow_flush", report("summary"))
    for start, end in spans_ms(result, "stall"):
        assert listing("--metric", "lock_wait", "--thread", "main", *between(start + 15, end - 15))["request"] == \
            approx(end - start - 30, abs=2)


def test_wall_alone_finds_the_holder_too():
    record(STALLS, "serve", mode="wall")
    [found] = [waits for heading, waits in single_waits(report("waits")).items() if "lock journal" in heading]
    assert sum(ms > 50 and bool(re.search("held by flusher .*slow_flush", rest)) for _, ms, rest in found) == 3


def test_like_waits_are_one_row_and_add_up_when_their_times_are_thinned():
    record(STALLS, "crowded", mode="wall")
    rows = single_waits(report("waits", "--thread", "fidget", "--focus", "nap$"))
    assert len(rows) == 2 and all(re.match(r"a sleep: ~[\d,]+ waits, median ~[\d.]+ ms", row) for row in rows)
    stacks = folded("--thread", "fidget")
    slept = sum(ms for stack, ms in stacks.items() if "nanosleep" in stack[-1])
    assert things_ms("blocked", "--thread", "fidget")["a sleep"] == approx(slept, rel=0.03)


@pytest.mark.parametrize("mode", ["wall", "locks"])
def test_blocked_time_is_under_the_name_of_what_it_was_for(mode):
    times = lengths_ms(record(SUBJECTS / "stalls_things", "each", mode=mode))
    found = things_ms("blocked", "--thread", "main", "--process", "stalls_things")
    assert len(times) == 9
    times["a sleep"] += 400  # The child's.
    assert {name: found.get(name) for name in times} == approx(times, rel=0.15)
    stored = records_of(Path("out.rprof"))
    assert b"127.0.0.1" not in stored and b"\x7f\0\0\x01" not in stored and b"swordfish" not in stored


@pytest.mark.parametrize("mode", ["wall", "locks"])
def test_a_deadlock_is_named(mode):
    record(STALLS, "deadlock", mode=mode, status=137)
    [note] = re.findall("deadlock since .*", re.sub(r" \(\d+\)", "", report("summary")))
    assert set(re.findall(r"waits for (.*?)(?:, which|$)", note)) == {
        "the end of second", "lock journal, held by first", "lock catalogue, held by stalls_stalls"}


def test_a_chain_of_waits_is_no_deadlock():
    record(STALLS, "chain", mode="wall,locks", status=137)
    assert "deadlock" not in report("summary")
    assert "not over" in report("waits")


def test_a_wait_that_live_reports_and_rotation_have_seen_counts_once():
    with Server("-m", "wall", "--rotate", "200ms"):
        until(lambda: len(list(Path().glob("*.rprof"))) > 3)
    files = sorted(Path().glob("*.rprof"))
    waited = under(folded(*files[1:], profile=files[0]), "await_request")
    assert sum(things_ms("blocked", "--focus", "await_request", *files[1:], profile=files[0]).values()) == \
        approx(waited, rel=0.05)
    assert sum(sum(things_ms("blocked", "--focus", "await_request", profile=file).values()) for file in files) == \
        approx(waited, rel=0.05)


def test_a_profile_without_waits_says_why():
    record("true")
    assert "-m wall,locks" in ringprof("report", "--view", "waits", "out.rprof", status=1).stderr


def test_the_sample_keeps_its_waits_and_times():
    """`stalls_stalls serve` under `-m time,wall,locks`, on x86-64."""
    sample = SOURCE / "tests/samples/version1-waits.rprof"
    heading, found = next(iter(single_waits(report("waits", profile=sample)).items()))
    assert heading == "Stall: lock journal: 864 waits, median 203 µs, longest 82.5 ms, in all 423 ms"
    assert [wait[:2] for wait in found] == [approx(wait) for wait in [(402.9, 82.5), (886, 82.5), (1369.2, 82.1)]]
    assert things_ms("blocked", profile=sample) == {"a sleep": 2400, "lock journal": 438}
    assert listing("--metric", "wall", *between(420, 470), profile=sample) == approx(
        {"clock_nanosleep": 50, "pthread_mutex_lock": 50, "TOTAL": 100}, abs=1)  # Its resolution.
    assert re.search(r"2.3% +0.1% +97.6%  stalls ", report("threads", profile=sample))
