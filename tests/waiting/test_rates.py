"""The perf clock, and the CPU timers where it is refused."""

import re
from pathlib import Path

import pytest
from harness import RINGPROF, SUBJECTS, folded, listing, record, ringprof, run, under
from kernels.features import IS_FILTERED, VERSION, needs_kernel_samples
from pytest import approx

WORK = SUBJECTS / "waiting_work"
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def samples():
    summary = ringprof("report", "--view", "summary", "out.rprof").stdout
    return int(re.search(r"in ([\d,]+) samples", summary)[1].replace(",", ""))


@pytest.mark.skipif(IS_FILTERED or not PARANOID.exists() or int(PARANOID.read_text()) > 2, reason="perf is refused")
@pytest.mark.skipif(VERSION < (5, 13), reason="a perf clock would outlive an exec")
@pytest.mark.parametrize("rate", [1000, 10000])
def test_an_unprivileged_user_gets_more_than_the_kernels_tick(rate):
    """The first few ticks pass before the collector has opened the clock."""
    record(WORK, "compute", 1000, flags=["-F", rate])
    assert listing()["TOTAL"] == approx(1000, rel=0.03)
    assert 0.92 * rate < samples() < 1.04 * rate


def test_with_perf_refused_the_total_holds_and_the_true_rate_is_given():
    run(SUBJECTS / "waiting_refuse", RINGPROF, "record", "-q", "-F", 10000, "-o", "out.rprof", WORK, "compute", 600)
    assert listing()["TOTAL"] == approx(600, rel=0.05)
    said = re.search(r"sampled at (\d+) Hz, not the 10000 Hz asked", ringprof("report", "out.rprof").stderr)
    assert int(said[1]) == approx(1000 * samples() / under(folded(), "compute"), rel=0.1)


@pytest.mark.parametrize("rate", [250, 1000, 10000])
@needs_kernel_samples
def test_time_in_the_kernel_goes_to_the_call(rate):
    """A run this short has few ticks, so the benchmark holds the narrower limit."""
    record(WORK, "halves", 1000, flags=["-F", rate])
    stacks = folded()
    assert under(stacks, "read") / under(stacks, "halves") == approx(0.5, abs=0.08)
