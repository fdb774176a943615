"""The report says when its numbers lack something, and otherwise says nothing."""

import pytest
from forge import MS, PEAK, Forge, simple
from harness import BUILD, ringprof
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


def test_summary_says_when_the_program_mostly_waited():
    forge = Forge(BUILD)
    forge.thread(process=forge.process(user=20 * MS))
    forge.time("main", 20)
    forge.save()
    assert "mostly waited" in view("summary") and "too few samples (20)" in view("summary")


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
