"""The mode `locks`."""

from collections import Counter
from functools import partial

import harness
from harness import SUBJECTS, record, under
from pytest import approx
from serving import measured_ms

LOCKS = SUBJECTS / "waiting_locks"
listing = partial(harness.listing, "--ignore", "await_holder")
folded = partial(harness.folded, "--ignore", "await_holder")
UNSEEN = "[unseen release]"
RELEASERS = {"wait_plain": "hold_mutex", "wait_timed": "hold_mutex", "wait_recursive": "hold_mutex",
             "wait_inheriting": "hold_mutex", "wait_to_read": "hold_writing", "wait_to_write": "hold_reading",
             "wait_in_vain": UNSEEN, "wait_robust": UNSEEN}


def test_each_kind_keeps_its_meaning_and_has_its_wait_and_its_releaser():
    times = measured_ms(record(LOCKS, "kinds", mode="locks"))
    assert listing("--metric", "lock_count") == dict.fromkeys(RELEASERS, 1) | {"TOTAL": len(RELEASERS)}
    waits = listing()
    for name, ms in times.items():
        assert waits[name] == approx(ms, rel=0.05, abs=2)
    released = folded("--metric", "lock_release")
    assert {stack[stack.index("[released by]") - 1]: stack[-1] for stack in released} == RELEASERS


def test_a_crowd_excludes_each_other_and_every_wait_is_paired():
    record(LOCKS, "crowd", mode="locks,allocations,time")
    waited, released = listing("--metric", "lock_wait"), listing("--metric", "lock_release")
    assert waited["count"] == waited["TOTAL"] > 10
    assert released["TOTAL"] == approx(waited["TOTAL"], abs=1)
    assert released["count"] > 0.7 * waited["TOTAL"]


def test_a_wait_that_never_ends_is_shown():
    record(LOCKS, "deadlock", mode="locks", status=137)
    assert listing()["hang"] > 200
    assert listing("--metric", "lock_count") == {"hang": 1, "TOTAL": 1}


def test_a_wait_ends_with_a_jump_or_a_cancellation():
    record(LOCKS, "abandoned", mode="locks")
    for name in "wait_until_jump", "wait_until_cancelled":
        assert 50 < under(folded(), name) < 350


def test_a_lock_that_is_had_at_once_is_no_wait():
    record(LOCKS, "never", mode="locks")
    assert folded("--metric", "lock_count") == {}


def by_waiter_and_releaser():
    found = Counter()
    for stack, ms in folded("--metric", "lock_release").items():
        found[stack[stack.index("[released by]") - 1], stack[-1]] += ms
    return found


def test_taking_a_mutex_back_after_a_condition_is_a_wait():
    held = measured_ms(record(LOCKS, "conditions", mode="locks"))
    waits = by_waiter_and_releaser()
    # Each sleeps for at least 100 ms more than it waits, but for the one that is signalled at once.
    for sleeper, waker in [("retake", "signal_late"), ("retake", "signal_at_once"), ("retake_timed", "signal_often"),
                           ("retake_clocked", "broadcast_late"), ("retake_too_late", "outlast_deadline")]:
        assert -20 < waits[sleeper, waker] - held[waker] < 70, waker
    assert "only_sleep" not in listing("--metric", "lock_count")
    assert waits["wait_plain", "hold_then_sleep"] == approx(held["wait_plain"], rel=0.05, abs=2)


def test_waiting_for_a_cpu_after_a_condition_is_no_wait_for_the_mutex():
    record(LOCKS, "pool", mode="locks")
    assert under(folded(), "sleep_in_pool") < 50


def test_a_queue_is_charged_to_its_holder_also_if_that_jumps_to_the_unlock():
    record(LOCKS, "holders", mode="locks")
    holders = {holder for (_, holder), ms in by_waiter_and_releaser().items() if ms > 200}
    assert holders == {"jump_to_unlock", "try_and_jump", "write_and_jump", "take_through_helper"}
