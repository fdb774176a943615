"""Every allocation is recorded, so every figure is exact."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import PYTHON, RINGPROF, SUBJECTS, folded, listing, record, ringprof, under, with_allocator
from kernels.features import needs_madv_free

SCENES = SUBJECTS / "heap_scenes"
ALLOCATORS = [None, "jemalloc", "tcmalloc_minimal", "mimalloc"]
MIB = 1 << 20


def allocations(*command, allocator=None, **options):
    return record(*command, mode="allocations", env=with_allocator(allocator), **options)


def rows(metric, *names, flags=()):
    found = listing("--metric", metric, *flags)
    return [found.get(name, 0) for name in names]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_entry_point_counts_once(allocator):
    # Debian's mimalloc aborts where operator new should throw, with or without a profiler.
    allocations(SUBJECTS / "heap_entry_points", *[] if allocator == "mimalloc" else ["fail"], allocator=allocator)
    calls = {name: count for name, count in listing("--metric", "calls").items() if name.startswith("by_")}
    assert calls.pop("by_empty_new") == 4
    assert len(calls) == 20 and set(calls.values()) == {4000}
    assert rows("bytes", *calls, "by_empty_new") == [400000] * 20 + [0]
    assert rows("temporary", *calls) == [4000] * 20
    assert rows("live", *calls) == [0] * 20


def test_a_replaced_operator_new_is_still_called_and_counts_once():
    allocations(SUBJECTS / "heap_own_new")
    assert under(folded("--metric", "calls"), "use_arrays") == 1000
    assert under(folded("--metric", "live"), "use_arrays") == 0


@pytest.mark.parametrize("run", range(int(os.environ.get("REPEAT", 3))))
@pytest.mark.parametrize("scene, status", [("peak", 0), ("killed", 137)])
def test_peak_leak_and_churn(scene, status, run):
    allocations(SCENES, scene, status=status)
    names = "leak", "build_peak", "grow", "churn", "after_peak"
    assert rows("bytes", *names) == [7770, 1000000, 1500000, 1280000, 500000]
    assert rows("calls", *names) == [10, 1000, 500, 20000, 1000]
    assert rows("peak", *names) == [7770, 500000, 1500000, 0, 0]
    assert rows("live", *names) == [7770, 0, 0, 0, 0]
    assert rows("temporary", *names) == [0, 0, 0, 20000, 1]


@pytest.mark.parametrize("threads", range(1, 9))
@pytest.mark.parametrize("racing", [[], ["racing"]])
def test_random_traces_agree_with_the_model(threads, racing):
    model = {}
    for line in allocations(SUBJECTS / "heap_trace", threads + 10, threads, *racing).stdout.splitlines():
        metric, site, value = line.split()
        model.setdefault(metric, {})[site] = int(value)
    assert len(model) == 5 - len(racing)
    for metric, sites in model.items():
        assert rows(metric, *sites) == list(sites.values()), metric


@pytest.mark.parametrize("flags", [[], ["--rotate", "100ms"]])
def test_stacks_that_repeat_and_look_alike_are_told_apart(flags):
    truth = allocations(SUBJECTS / "heap_sites", flags=flags).stdout.split()
    found = Counter()
    for stack, calls in folded("--metric", "calls", "--raw", *sorted(Path().glob("out.*.rprof"))).items():
        if "allocate" in stack:
            digits = [name[-1] for name in stack if name.startswith("digit_")]
            found[int("".join(reversed(digits)), 4)] += calls
    assert [found[stack] for stack in range(len(truth))] == list(map(int, truth))


def test_a_stack_that_follows_a_coroutines_is_its_own():
    allocations(SUBJECTS / "heap_sites", "coroutine")
    stacks = folded("--metric", "calls", "--raw")
    assert {stack.count("descend"): calls for stack, calls in stacks.items() if "descend" in stack} == {4: 10000, 1: 1}


def test_a_child_counts_only_what_it_allocates():
    allocations(SCENES, "forked")
    names = "build_peak", "in_child", "leak"
    assert rows("bytes", *names) == [1000000, 2000000, 300]
    assert rows("live", *names) == [0, 0, 300]
    processes = ringprof("report", "--view", "processes", "--metric", "bytes").stdout
    child, parent = re.findall(r"heap_scenes \((\d+)\)", processes)
    assert rows("peak", *names, flags=["--process", child]) == [0, 2000000, 0]
    assert rows("peak", *names, flags=["--process", parent]) == [1000000, 0, 0]


def test_a_clean_program_shows_no_leak():
    allocations(SCENES, "clean")
    assert listing("--metric", "live")["TOTAL"] > 0
    assert ringprof("report", "--view", "leaks").stdout.startswith("No leaks")


def test_blocks_of_a_killed_program_are_live_not_leaked():
    allocations(SCENES, "peak")
    assert ringprof("report", "--view", "leaks").stdout.startswith("Not freed: 7.59 KiB in 10 blocks")
    allocations(SCENES, "killed", status=137)
    text = ringprof("report", "--view", "leaks").stdout.lower()
    assert "live" in text and "leaked" not in text


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("sampling", [[], ["--sample-bytes", "1G"]])
def test_mappings_are_shown_apart_and_counted_once(allocator, sampling):
    allocations(SCENES, "mapped", allocator=allocator, flags=sampling)
    live = listing("--memory", "mapped", "--metric", "live")
    assert live == {"map_and_cut": 11 * MIB, "map_over": 3 * MIB, "remap": 5 * MIB, "reserve": 7 * MIB,
                    "move_break": 2 * MIB, "TOTAL": 28 * MIB}
    assert rows("bytes", "map_and_cut", "remap") == [0, 0]
    assert sampling or rows("bytes", "leak") == [64 * MIB]


@pytest.mark.parametrize("allocator", [None, "tcmalloc_minimal"])  # That one has an mmap() of its own.
@needs_madv_free
def test_mapped_memory_is_live_only_while_it_is_in_use(allocator):
    allocations(SUBJECTS / "heap_given_back", allocator=allocator)
    live = listing("--memory", "mapped", "--metric", "live")
    assert live.pop("TOTAL") == 46 * MIB
    assert live == {name: int(name.split("_")[-1]) * MIB for name in live}
    assert rows("bytes", "used_again_5", "closed_6", "raw_6",
                flags=["--memory", "mapped"]) == [8 * MIB, 8 * MIB, 13 * MIB]


@needs_madv_free
def test_pages_that_were_only_offered_back_count_again_once_written():
    allocations(SUBJECTS / "heap_given_back", "offered")
    assert listing("--memory", "mapped", "--metric", "live")["TOTAL"] == pytest.approx(10 * MIB, rel=0.1)


def test_what_is_given_back_during_a_pause_is_not_live():
    allocations(SUBJECTS / "heap_given_back", "paused", f"'{RINGPROF}' control stop out.rprof")
    assert listing("--memory", "mapped", "--metric", "live") == {"across_pause_3": 3 * MIB, "TOTAL": 3 * MIB}


def test_a_pool_reports_its_blocks():
    allocations(SCENES, "pool")
    assert listing("--memory", "pool") == {"from_pool": 4800, "TOTAL": 4800}
    assert listing("--memory", "pool", "--metric", "live")["from_pool"] == 40 * 48
    assert rows("live", "leak", "from_pool") == [4800, 0]


def test_a_hidden_allocator_is_reported():
    allocations(SUBJECTS / "heap_own_malloc")
    assert "bypasses the hooks" in ringprof("report").stderr
    allocations(PYTHON, "-c", "pass")
    assert "bypasses the hooks" not in ringprof("report").stderr
