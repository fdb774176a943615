"""Sampled figures are unbiased. Each bound is over six standard deviations, so chance cannot fail a test."""

from harness import SUBJECTS, folded, listing, record, ringprof, under
from pytest import approx


def sample(interval, *command):
    record(*command, mode="allocations", flags=["--sample-bytes", interval])


def test_small_and_large_blocks_are_estimated_alike():
    sample("128k", SUBJECTS / "heap_scenes", "sampled")
    for metric, small, large, kept in ("bytes", 2e9, 2e9, 2e9), ("calls", 2e6, 2e3, 2e5), ("temporary", 2e6, 2e3, 200):
        stacks = folded("--metric", metric)
        assert under(stacks, "churn_large") == approx(large, rel=0.05)
        assert under(stacks, "churn") - under(stacks, "churn_large") == approx(small, rel=0.05)
        assert under(stacks, "build_peak") == approx(kept, rel=0.05, abs=400)
    assert listing("--metric", "live").get("build_peak", 0) == 0
    assert "estimate" in ringprof("report").stderr


def test_peak_and_live_are_estimated():
    sample("256", SUBJECTS / "heap_scenes", "many_picked")
    assert listing("--metric", "peak")["build_peak"] == approx(2e7, rel=0.05)
    live = listing("--metric", "live")
    assert live["leak"] == approx(1e7, rel=0.05) and "build_peak" not in live


def test_operator_new_has_one_chance():
    sample("16", SUBJECTS / "heap_entry_points")
    calls = [count for name, count in listing("--metric", "calls").items() if name.startswith("by_new")]
    assert calls == [approx(4000, rel=0.02)] * 12
    sample("400", SUBJECTS / "heap_entry_points")
    calls = [count for name, count in listing("--metric", "calls").items() if name.startswith("by_new")]
    assert sum(calls) == approx(48000, rel=0.06)
