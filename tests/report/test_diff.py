"""`diff`, and its gate."""

import pytest
from forge import MS, Forge, simple
from harness import BUILD, SUBJECTS, record, ringprof
from reading import squeezed


def timed(path, end=True, **times):
    forge = simple(BUILD)
    for line, (name, ms) in enumerate(times.items()):
        forge.time(f"main {name}:{line + len(path)}", ms)
    return forge.save(path, end)


def allocating(path, calls, **recording):
    forge = simple(BUILD, "allocations", **recording)
    forge.cost("main parse", calls=calls, bytes=calls * 1000)
    return forge.save(path)


def test_changes_are_absolute_matched_by_name_and_marked_as_noise():
    base = timed("base", solve=600, parse=3000, gone=50, same=10)
    new = timed("changed", same=10, fresh=40, parse=3200, solve=750)
    assert squeezed(ringprof("diff", base, new).stdout)[2:] == [
        "600 ms 750 ms +150 ms +25.0% solve", "50.0 ms 0 ms -50.0 ms -100.0% gone", "0 ms 40.0 ms +40.0 ms new fresh",
        "3.00 s 3.20 s +200 ms +6.7% noise parse", "10.0 ms 10.0 ms 0 ms 0.0% [other]",
        "3.66 s 4.00 s +340 ms +9.3% TOTAL"]


def test_a_function_has_one_name_although_only_one_profile_has_its_overload():
    alone, both = timed("alone", _Z4growi=500), timed("both", _Z4growi=1000, _Z4growd=300)
    assert squeezed(ringprof("diff", alone, both).stdout)[2:4] == [
        "500 ms 1.00 s +500 ms +100.0% grow(int)", "0 ms 300 ms +300 ms new grow(double)"]
    assert squeezed(ringprof("diff", "--focus", "grow(int)", both, alone).stdout)[2:] == [
        "1.00 s 500 ms -500 ms -50.0% grow(int)", "1.00 s 500 ms -500 ms -50.0% TOTAL"]


def test_a_function_whose_parameters_changed_is_still_one_row():
    lines = squeezed(ringprof("diff", timed("base", _Z4growi=500), timed("new", _Z4growl=1000)).stdout)
    assert lines[2] == "500 ms 1.00 s +500 ms +100.0% grow"


def test_the_gate_is_exact_and_names_the_function():
    base = allocating("base", 1000)
    assert ringprof("diff", "--fail-above", "10%", base, allocating("new", 1100)).stderr == ""
    assert ringprof("diff", "--fail-above", "0", base, allocating("new", 999)).stderr == ""
    result = ringprof("diff", "--fail-above", "10 %", "--metric", "calls", base, allocating("new", 1101), status=1)
    assert "grew by 10.1%, more than the 10% allowed; most of all in parse (+101)" in result.stderr
    assert "noise" not in result.stdout
    ringprof("diff", "--fail-above", "10%", allocating("none", 0), base, status=1)


def test_sampled_allocations_have_noise():
    files = allocating("base", 10000, sample_bytes=2**19), allocating("new", 11000, sample_bytes=2**19)
    for metric in "bytes", "calls":
        assert "+10.0% noise parse" in " ".join(ringprof("diff", "-m", metric, *files).stdout.split())


def test_what_a_sampled_run_happened_to_miss_is_noise():
    files = allocating("exact", 1000), allocating("sampled", 0, sample_bytes=2**19)
    assert "-100.0% noise parse" in " ".join(ringprof("diff", *files).stdout.split())


def test_the_gate_does_not_pass_on_what_it_cannot_judge():
    base = timed("base", solve=600)
    assert "cut short" in ringprof("diff", "--fail-above", "5", base, timed("cut", False, solve=1), status=2).stderr
    assert "leave nothing" in ringprof("diff", "--fail-above", "5", "--focus", "slove", base, base, status=2).stderr
    assert "no metric time" in ringprof("diff", base, allocating("new", 1), status=2).stderr


def gate(*arguments, status):
    return ringprof("diff", "--fail-above", "5", *arguments, status=status).stderr


@pytest.mark.parametrize("wrapper", [[], ["env"], ["sh", "-c", '"$@"; true', "sh"]])
def test_the_gate_does_not_pass_a_static_build(wrapper):
    for name, program in ("base", "report_blocks"), ("static", "report_blocks_static"):
        record(*wrapper, SUBJECTS / program, 10, mode="time,allocations", output=name)
    for metric in "time", "calls":
        gate("-m", metric, "base", "base", status=0)
        assert "cannot judge static" in gate("-m", metric, "base", "static", status=2)
        assert "cannot judge static" in gate("-m", metric, "static", "base", status=2)
    ringprof("diff", "base", "static")


def test_the_gate_does_not_pass_work_that_it_did_not_see():
    blocks = SUBJECTS / "report_blocks"
    record(blocks, 10, mode="allocations", output="base")
    record("env", "-u", "LD_PRELOAD", SUBJECTS / "report_blocks_static", 10, mode="allocations")
    assert "not profiled" in gate("base", "out.rprof", status=2)
    record(blocks, 10, mode="allocations", flags=["--paused"])
    assert "paused" in gate("base", "out.rprof", status=2)
    record(blocks, 0, mode="allocations")
    assert gate("base", "out.rprof", status=0) == gate("out.rprof", "out.rprof", status=0) == ""


@pytest.mark.parametrize("note, metric, status", [
    (("lost_events", 1), "calls", 2), (("lost_events", 1), "time", 0), (("lost_samples", 50), "time", 2),
    (("lost_samples", 1), "time", 0), (("lost_samples", 1), "lock_wait", 2), (("lost_samples", 50), "calls", 0),
    (("unseen_time", 200 * MS), "calls", 2), (("unseen_time", 2 * MS), "time", 0)])
def test_the_gate_stops_for_the_losses_that_matter_to_its_metric(note, metric, status):
    forge = simple(BUILD, "time,allocations,locks")
    forge.cost("main", time=1000 * MS, samples=1000, calls=5, lock_wait=MS)
    forge.save("base")
    forge.note(*note, 1)
    gate("-m", metric, "base", forge.save("new"), status=status)


def test_the_gate_does_not_pass_an_empty_or_nameless_profile():
    base = timed("base", solve=600)
    assert "recorded nothing" in gate(base, Forge(BUILD).save(), status=2)
    assert "no samples" in gate(base, timed("new"), status=2)
    assert "no names" in gate("--focus", "solve", base, timed("new", **{"?": 900}), status=2)
    gate("--focus", "solve", base, timed("new", other=900), status=0)
