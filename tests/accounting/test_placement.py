"""Time is charged to the code that took it, and none goes missing."""

import pytest

from harness import SUBJECTS, folded, listing, record, ringprof, under
from kernels.features import needs_kernel_samples

PLACEMENT = SUBJECTS / "accounting_placement"


@pytest.mark.parametrize("scenario, row", [("large_forks", "fork"), ("large_direct_forks", "fork_directly")])
@needs_kernel_samples
def test_a_fork_is_the_programs_own_cost(scenario, row):
    record(PLACEMENT, scenario)
    rows = listing("--raw", "-n", "100")
    assert "syscall" not in rows and rows[row] > 5 * rows.get("[ringprof]", 0)
    assert "not profiled" not in ringprof("report", "out.rprof").stderr


@needs_kernel_samples
def test_a_change_of_mask_keeps_its_name():
    record(PLACEMENT, "changes_its_mask")
    stacks = folded()
    assert under(stacks, "syscall") == 0 and under(stacks, "pthread_sigmask") > 100


@pytest.mark.parametrize("clock", ["auto", "thread"])
@needs_kernel_samples
def test_a_thread_that_polls_its_cpu_clock_is_sampled(clock):
    record(PLACEMENT, "polls_on_a_busy_processor", flags=["--clock", clock])
    stacks = folded("--thread", "main")
    for function in ("polls_thread_clock", "polls_clock", "polls_usage", "reads_between_polls"):
        assert under(stacks, function) == pytest.approx(200, abs=40), stacks
    assert under(stacks, "[unsampled]") < 60


def test_a_lone_poll_is_not_charged_with_what_came_before_it():
    record(PLACEMENT, "polls_seldom", flags=["--clock", "thread"])
    stacks = folded("--thread", "main")
    assert under(stacks, "polls_once") < 0.25 * sum(stacks.values())


@pytest.mark.parametrize("scenario", ["tight_handler_returns", "tight_handler_jumps", "tight_handler_switches"])
def test_a_handler_on_a_small_alternate_stack_has_its_own_time(scenario):
    result = record(PLACEMENT, scenario, status=None)
    if result.returncode == 77:
        pytest.skip("this processor's signal frame is larger than the stack")
    assert result.returncode == 0, result.stderr
    stacks = folded()
    assert under(stacks, "handler_work") > max(140, 0.8 * under(stacks, "raise_on_tight_stack"))


@pytest.mark.parametrize("depth", [1100, 1275, 2000, 100_000])
def test_a_deep_stack_keeps_both_ends(depth):
    record(PLACEMENT, "deep", depth, mode="time,allocations,wall")
    calls, time, wall = (folded("--metric", metric) for metric in ("calls", "time", "wall"))
    for way in ("first_way", "second_way"):
        assert under(calls, way) == depth + 2
        for stacks, inner in ((time, "bottom"), (wall, "usleep")):
            assert sum(ms for stack, ms in stacks.items() if {"main", way, inner} <= set(stack)) > 40
    assert under(calls, "[truncated]") == 0
    assert under(calls, "[frames omitted]") > 0


def test_short_programs_take_at_least_as_much_wall_time_as_cpu_time():
    record("sh", "-c", "for i in $(seq 300); do /bin/true; done", mode="time,wall")
    for chosen in (["--process", "true"], []):
        wall, cpu = (listing("--metric", metric, *chosen)["TOTAL"] for metric in ("wall", "time"))
        assert wall > 0.8 * cpu > 30
