"""`-m leaks` finds the blocks that nothing points to, and only those."""

import re
from pathlib import Path

import pytest
from harness import PYTHON, SOURCE, SUBJECTS, listing, preload, record, ringprof, run, with_allocator
from pytest import approx
from waiting.serving import RECORD, unprivileged

SUBJECT = SUBJECTS / "memory_leaks"
SHAPES = {"lose_list": 4000, "lose_cycle": 96, "lose_trunk": 1000, "lose_leaves": 300, "lose_before_free_one": 5000,
          "lose_from_freed": 72, "lose_past_end": 136, "lose_large": 3 << 20, "lose_unmapped": 88,
          "lose_in_thread": 104, "lose_at_thread_end": 120}
CYCLE = {"lose_cycle": 96, "TOTAL": 96}


def lost(*flags):
    return listing("--metric", "lost", *flags)


def view(*flags):
    return ringprof("report", "--view", "leaks", *flags, "out.rprof")


@pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_lost_bytes_and_blocks_are_exact(allocator):
    record(SUBJECT, "shapes", mode="leaks", env=with_allocator(allocator))
    assert lost() == SHAPES | {"TOTAL": sum(SHAPES.values())}
    assert view().stdout.startswith("Lost: 3.01 MiB in 113 blocks\n")


def test_the_view_shows_what_hangs_from_a_lost_block_and_sums_up_the_rest():
    preload(SUBJECT, "shapes", mode="leaks,time")
    text = view("-n", "all").stdout
    assert re.search(r"\n1000 B in 1 block, and hanging from that 300 B in 3 blocks\n +at +lose_trunk .*?"
                     r"holds 300 B in 3 blocks from lose_leaves", text, re.S)
    assert "\n40 B in 1 block, and hanging from that 3.87 KiB in 99 blocks\n" in text
    assert "\n48 B in 1 block, and hanging from that 48 B in 1 block\n" in text
    assert re.search(r"\nReachable: 64\.\d MiB in 1,0\d\d blocks", text) and "keep_" not in re.sub(r"from .*", "", text)


def test_a_suppression_takes_what_hangs_from_a_block_too():
    record(SUBJECT, "shapes", mode="leaks")
    Path("known").write_text("leak:lose_large\nleak:^lose_list$\n")
    assert "Suppressed: 3.00 MiB in 101 blocks" in view("--suppressions", "known").stdout
    assert lost("--suppressions", "known")["TOTAL"] == sum(SHAPES.values()) - 4000 - (3 << 20)


def test_a_new_leak_fails_a_gate_unless_it_is_suppressed():
    record("true", mode="leaks", output="base.rprof")
    record(SUBJECT, "by_exit", mode="leaks")
    gate = ["diff", "--metric", "lost", "--fail-above", "0", "base.rprof", "out.rprof"]
    assert "lose_cycle" in ringprof(*gate, status=1).stdout
    Path("known").write_text("leak:lose_cycle\n")
    ringprof(*gate, "--suppressions", "known")
    record(SUBJECT, "by_signal", mode="leaks", status=137)
    assert "not scanned" in ringprof(*gate, status=2).stderr


@pytest.mark.parametrize("scene", ["by_exit", "by_immediate_exit", "after_first_thread", "in_slack"])
def test_the_frames_that_are_left_keep_their_blocks(scene):
    record(SUBJECT, scene, mode="leaks")
    assert lost() == CYCLE


@pytest.mark.parametrize("scene, expected", [("in_fork", {"lose_cycle": 96, "lose_leaves": 300, "TOTAL": 396}),
                                             ("regrown", {"lose_from_freed": 144, "TOTAL": 144})])
def test_freed_memory_hides_no_leak(scene, expected):
    record(SUBJECT, scene, mode="leaks")
    assert lost() == expected


def test_the_frames_that_a_handler_has_interrupted_keep_their_blocks():
    record(SUBJECT, "on_local_stack", mode="leaks")
    assert view().stdout.startswith("No leaks")


def test_a_fork_does_not_stop_with_its_parent():
    for _ in range(10):
        record(SUBJECT, "forking", mode="leaks", timeout=100)


def test_an_exit_inside_libc_loses_nothing_more():
    assert "it ends" in record(SUBJECT, "by_libc", mode="leaks", status=1).stderr
    assert set(lost()) <= set(CYCLE) and "Reachable" in view().stdout


def test_a_block_that_is_being_moved_still_holds_others():
    for _ in range(5):
        record(SUBJECT, "busy", mode="leaks")
        assert lost() == CYCLE


def test_long_lists():
    record(SUBJECT, "long_lists", 2_000_000, mode="leaks")
    assert lost()["TOTAL"] == 16_000_000


def test_without_a_scan_blocks_are_only_not_freed():
    record(SUBJECT, "long_lists", 200_000, mode="leaks", flags=["--sample-bytes", "4k"])
    result = view()
    assert result.stdout.startswith("Not freed: about") and "had its allocations sampled" in result.stderr
    with unprivileged("memory_leaks") as run_there:
        run_there(*RECORD, "-m", "leaks", "./memory_leaks", "unreadable")
    result = view()
    assert result.stdout.startswith("Not freed: 116 B in 3 blocks") and "the kernel refuses" in result.stderr


@pytest.mark.parametrize("command", [["bash", "-c", "a=(1 2); (echo $a) | cat"], ["ls", "-l", "/"],
                                     [PYTHON, "-c", "import json; print(json.dumps([1]))"]])
def test_real_programs_run_as_they_did_and_lose_next_to_nothing(command):
    assert record(*command, mode="leaks").stdout.split()[-1] == run(*command).stdout.split()[-1]
    assert "Reachable" in view().stdout and lost().get("TOTAL", 0) <= listing("--metric", "live")["TOTAL"] / 20


def test_the_sample_keeps_its_leaks_and_its_tree():
    """`sh -c 'memory_leaks shapes; memory_resident together'` under `-m leaks`, on x86-64."""
    sample = SOURCE / "tests/samples/version1-memory.rprof"
    assert listing("--metric", "lost", "--process", "memory_leaks", profile=sample) == SHAPES | {
        "TOTAL": sum(SHAPES.values())}
    for metric, before_fork in ("peak", 40 << 20), ("resident", 60 << 20):
        rows = listing("--metric", metric, profile=sample)
        assert (rows["work"], rows["before_fork"]) == approx((90 << 20, before_fork), rel=0.001)
