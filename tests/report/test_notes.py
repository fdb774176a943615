"""The report says when its numbers lack something, and otherwise says nothing."""

import pytest
from forge import COSTS, FUNCTION, LOCATION, MODULE, MS, NAME, NODE, PEAK, STRING, Forge, simple
from harness import BUILD, folded, listing, record, ringprof
from reading import notes, view


def healthy(modes="time,allocations", **recording):
    forge = simple(BUILD, modes, **recording)
    forge.time("main solve", 1000)
    forge.cost("main parse", bytes=1000, calls=1)
    return forge


def test_a_healthy_profile_has_no_notes():
    healthy().save()
    assert notes() == "" and "Note" not in view("summary")


@pytest.mark.parametrize("change, note", [
    (lambda forge: forge.note("lost_samples", 1234), "1,234 samples were lost"),
    (lambda forge: forge.note("lost_events", 7, 1), "7 allocation events were lost"),
    (lambda forge: forge.note("unseen_time", 250 * MS), "250 ms of CPU time went to programs that were not profiled"),
    (lambda forge: forge.note("paused", 2000 * MS), "paused for 2.00 s"),
    (lambda forge: forge.note("text", text="two\nlines"), "two_lines"),
    (lambda forge: forge.time("[truncated] deep", 250), "under [truncated], have 20.0% of the CPU time"),
    (lambda forge: forge.cost("main solve", time=3000 * MS), "sampled at 250 Hz, not the 1000 Hz asked"),
    (lambda forge: forge.put(PEAK, 1, 1, 0, 2**30), "1.00 GiB more came straight from mmap or sbrk"),
    (lambda forge: forge.put(PEAK, 1, 2, 0, 2**20), "see --memory pool"),
    (lambda forge: forge.process("big", 7, resident=2**30), "big (7) had 1.00 GiB resident"),
])
def test_each_lack_gets_one_line(change, note):
    forge = healthy()
    change(forge)
    forge.save()
    assert note in notes() and notes().count("\n") == 1
    assert note in view("summary")


def test_estimates_are_marked():
    healthy("allocations", sample_bytes=2**19).save()
    assert "estimates" in notes() and "about 1000 B" in view("top")


def test_the_ending_is_that_of_the_last_program_in_the_process():
    forge = Forge(BUILD)
    forge.process("sh", ending="exec")
    forge.process("other", 101, 1, status=3)
    forge.thread(process=forge.process("app", parent=1, ending="signal", status=6))
    forge.time("main", 500)
    forge.save()
    assert notes() == "ringprof: app (100) was killed by SIGABRT\n"


@pytest.mark.parametrize("ready, child_ready, words", [
    (-1, -1, "it mostly waited, or the machine was busy (on a CPU 2.0%"), (5 * MS, 0, "it mostly waited (on a CPU"),
    (5 * MS, -1, "or the machine was busy"), (0, 900 * MS, "the machine was busy: it waited 900 ms for a CPU")])
def test_summary_says_why_the_program_was_off_the_cpu(ready, child_ready, words):
    forge = Forge(BUILD)
    forge.thread(process=forge.process(user=20 * MS, ready=ready))
    forge.process("child", 101, 1, user=0, ready=child_ready)
    forge.time("main", 20)
    forge.save()
    assert words in view("summary") and "too few samples (20)" in view("summary")


def test_why_no_perf_clock_ran_is_said_only_of_a_low_rate():
    forge = healthy()
    forge.note("tick_only", text="perf_event_open was refused")
    forge.save()
    assert notes() == ""
    forge.cost("main solve", time=3000 * MS)
    forge.save()
    assert "1000 Hz asked: perf_event_open was refused" in notes() and notes().count("\n") == 1


def test_a_loss_points_to_no_row_and_is_said_only_of_its_process():
    forge = healthy()
    forge.note("lost_samples", 5, forge.process("child", 101, 1))
    forge.save()
    assert "5 samples were lost" in notes() and "[lost]" not in notes()
    assert notes("--process", "app") == ""


def test_advice_on_generated_code_fits_it():
    forge = simple(BUILD)
    module = forge.put(MODULE, 2, 0, 0, "/tmp/perf-100.map", "")
    named, unnamed = (forge.put(LOCATION, module, address) for address in (64, 128))
    forge.put(NAME, named, 2, [(forge.put(FUNCTION, module, forge.put(STRING, "fib"), 0, 0, 64), 0, 0)], 0)
    forge.put(COSTS, 1, 0, 0, 0, [(forge.put(NODE, 0, location), 500 * MS) for location in (named, unnamed)])
    forge.time("[unsampled]", 10)
    forge.save()
    assert "have its runtime write that perf map" in notes()
    forge.time("libjvm.so!compile", 1)
    forge.save()
    assert "-XX:+PreserveFramePointer" in notes()
    assert "it is generated code" in ringprof("annotate", "fib", status=1).stderr
    assert "is not a function" in ringprof("annotate", "[unsampled]", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--raw"], ["--own"]])
def test_the_omitted_middle_of_a_stack_has_no_cost_and_no_note(flags):
    forge = simple(BUILD)
    forge.time(["main", "walk", "[frames omitted]", "walk", "leaf"], 600)
    forge.time(["main", "[frames omitted]", "libc.so.6!qsort"], 400)
    forge.save()
    assert folded(*flags)["main", "walk", "[frames omitted]", "walk", "leaf"] == 600 and notes(*flags) == ""
    assert listing("--hide", "walk|leaf|qsort", *flags) == {"main": 1000, "TOTAL": 1000}
    assert "[frames omitted]" not in listing(*flags)


@pytest.mark.parametrize("time", ["1d", "1 Day", "24hours", " 1440 MIN\r", "86400"])
def test_a_time_is_read_alike_in_recording_and_reporting(time):
    record("true", flags=["--rotate", time])
    forge = simple(BUILD)
    forge.time("early", 10)
    forge.now = 86400 * 1000 * MS
    forge.slice()
    forge.time("late", 20)
    forge.save()
    assert listing("--from", time) == {"late": 20, "TOTAL": 20}


@pytest.mark.parametrize("flags, reason", [
    ("--focus nothing", "the filters leave no CPU time"), ("--from 9", "the recording ends at 1.00 s"),
    ("--metric temporary", "the profile has no temporary allocations"), ("--memory pool", "in pool memory")])
def test_a_total_of_zero_prints_only_a_reason(flags, reason):
    healthy().save()
    for command in ["report"], ["report", "--view", "tree"], ["export", "-f", "folded"]:
        result = ringprof(*command, *flags.split())
        assert result.stdout == "" and reason in result.stderr


def test_many_files_with_one_lack_are_counted_and_not_listed():
    for rank in range(5):
        forge = Forge(BUILD, rank=rank)
        forge.process(status=1)
        forge.save(str(rank), end=False)
    said = notes(*"0123", profile="4")
    assert said.count("is cut short") == said.count("exited with status 1") == 3
    assert "2 more files are cut short" in said and "2 more programs failed" in said
