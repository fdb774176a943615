"""Monitors: what they see, what happens when they fail, and the examples."""

import json
import re
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, SUBJECTS, WITH_ASAN, listing, preload, ringprof, run

PROBE = Path(__file__).parent / "probe.c"
EXAMPLES = SOURCE / "docs/examples"
ALLOCATOR = SUBJECTS / "inside_allocator"


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    path = tmp_path_factory.mktemp("monitor") / "probe.so"
    run("cc", "-O2", "-shared", "-fPIC", "-I", BUILD / "include", "-o", path, PROBE)
    return path


def collect(monitor, *flags, count=1000, status=3, **options):
    return ringprof("collect", monitor, "-q", "-o", "out.rprof", *flags, ALLOCATOR, count, status=status, **options)


def churned():
    return listing("--metric", "calls")["churn"]


def test_a_monitor_sees_exactly_the_programs_events_in_order(probe):
    seen = json.loads(collect(probe, "-m", "allocations,timers", count=100000).stdout)
    assert (seen["calls"], seen["bytes"]) == (listing("--metric", "calls")["TOTAL"], listing()["TOTAL"])
    assert seen["named"] == 400000
    assert [seen[key] for key in ("faults", "restores", "starts", "stops", "ends")] == [0, 1, 4, 4, 1]


def test_a_source_file_is_compiled_and_the_result_is_stored():
    Path("a, b.c").write_text(PROBE.read_text())
    preload(SUBJECTS / "inside_phases", env={"RINGPROF_MONITOR": "a, b.c"})
    heading, result = ringprof("report", "--view", "monitors", "out.rprof").stdout.splitlines()
    rows = listing()
    assert heading == "monitor a, b.c:"
    assert json.loads(result)["sampled_ms"] == pytest.approx(rows["TOTAL"] - rows.get("[unsampled]", 0), abs=5)


def test_a_monitor_sees_waits_for_locks(probe):
    result = ringprof("collect", probe, "-m", "locks", "-o", "out.rprof", SUBJECTS / "inside_scopes", "", "waits")
    assert json.loads(result.stdout)["waits"] == listing("--metric", "lock_count")["TOTAL"] == 1


def test_the_profile_may_be_thrown_away(probe):
    assert json.loads(collect(probe, "-o", "/dev/null", env={"TMPDIR": str(Path.cwd())}).stdout)["named"] == 4000
    assert not list(Path().iterdir())


def test_stopping_ends_that_monitor_only(probe):
    result = collect(probe, "--monitor", EXAMPLES / "sizes.c", count=100000, env={"PROBE": "stop"})
    assert json.loads(result.stdout.splitlines()[0])["events"] == 100
    assert re.search(r"^ +1024 +400000 ", result.stdout, re.M) and churned() == 400000


@pytest.mark.parametrize("wish, count, message", [
    ("crash initialize", 1000, "crashed with SIGSEGV in monitor_initialize, at event 0; it said: last words"),
    ("crash filter", 1000, "crashed with SIGSEGV in monitor_filter, at event 100"),
    ("exit filter", 1000, "exited with status 7 in monitor_filter"),
    ("crash post_process", 1000, "crashed with SIGSEGV in monitor_post_process"),
    ("hang filter", 1000, "hung and was stopped in monitor_filter, at event 100"),
    ("hang filter", 200000, "hung"),
])
def test_a_failing_monitor_costs_neither_the_program_nor_the_profile(probe, wish, count, message):
    if WITH_ASAN and "crash" in wish:
        pytest.skip("AddressSanitizer would report the crash as ours")
    result = collect(probe, count=count, env={"PROBE": wish})
    assert result.stdout == "" and f"monitor probe.so has no result: it {message}" in result.stderr
    assert churned() == 4 * count
    assert message in ringprof("report", "--view", "monitors", "out.rprof").stderr


def test_a_missing_function_is_named():
    Path("half.c").write_text("void *monitor_initialize(void) { return 0; }\n")
    assert "lacks the function monitor_filter" in collect("half.c").stderr and churned() == 4000


def test_post_processing_is_optional_and_cpp_works():
    Path("bare.cpp").write_text("#include <ringprof_monitor.h>\nvoid *monitor_initialize() { return new int; }\n"
                                "ringprof_next monitor_filter(const ringprof_event *, void *) "
                                "{ return RINGPROF_CONTINUE; }\n")
    result = collect("bare.cpp")
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize("name, cause", [
    ("absent.c", "No such file"), ("wrong.c", "cannot compile it: (?s:.*)wrong.c:1"), ("wrong.so", "cannot load it"),
])
def test_a_monitor_that_cannot_start_is_a_wrong_setting(name, cause):
    for wrong in "wrong.c", "wrong.so":
        Path(wrong).write_text("nonsense\n")
    assert re.search(f"monitor {name}: {cause}", collect(name, status=125).stderr)
    assert not Path("out.rprof").exists()


def test_the_histogram_of_sizes():
    assert re.search(r"^ +1024 +4000 +3108000\n +1048576 +10 +10485760$", collect(EXAMPLES / "sizes.c").stdout, re.M)


def test_the_lifetimes():
    result = ringprof("collect", EXAMPLES / "lifetimes.c", "-q", SUBJECTS / "inside_scopes", "", "once")
    assert result.stdout.split("\n")[1:] == ["          30  before the next allocation", "           0  never", ""]


def test_the_first_stack_past_a_budget():
    text = collect(EXAMPLES / "budget.c", env={"BUDGET_MIB": "5"}).stdout
    assert re.match(r"over the budget of 5242880 bytes: .* 1048576 more\n  hoard at .*allocator.c:\d+\n  main ", text)
    assert collect(EXAMPLES / "budget.c").stdout.startswith("within the budget: at most 104")
