"""Threads and processes are counted and named rightly, however many there are."""

import json
import re

from harness import SUBJECTS, folded, listing, record, ringprof, run, under

POPULATION = SUBJECTS / "accounting_population"


def summary(*flags):
    return ringprof("report", "--view", "summary", *flags, "out.rprof").stdout


def processes():
    return json.loads(ringprof("export", "-f", "json", "out.rprof").stdout)["processes"]


def test_threads_that_start_at_once_leave_no_state_behind():
    bare = int(run(POPULATION, "churn").stdout)
    # Three mappings for each of 17 threads, and as many again for those that the kernel has yet to forget.
    assert int(record(POPULATION, "churn").stdout) < bare + 150
    assert "12,009 threads" in summary()


def test_the_rings_of_many_threads_lose_nothing_and_are_not_the_programs_memory():
    record(POPULATION, "crowd", mode="allocations")
    assert under(folded("--metric", "calls"), "allocate_together") == 10_000_000
    assert not re.search("lost|allocator of its own", summary())
    assert processes()[0]["peak_resident_bytes"] < 40 << 20


def test_a_process_that_renames_itself_has_its_new_name():
    record(POPULATION, "renames", "x" * 40)
    names = {process["name"] for process in processes()}
    assert names >= {"accounting_population: master", "worker", "db: cleaner", "lone", "accounting_population"}
    for word in ("worker", "cleaner", "db", "db: cleaner", "lone"):
        assert listing("--process", word)["TOTAL"] >= 25
    assert "brief (" in ringprof("report", "--view", "processes", "out.rprof").stdout
    assert "swordfish" not in json.dumps(processes())


def test_a_new_title_is_stored_with_args():
    record(POPULATION, "renames", "x" * 40, flags=["--args"])
    arguments = {process["name"]: process["arguments"] for process in processes()}
    assert "--key=swordfish" in arguments["db: cleaner"] and "swordfish" in arguments["lone"]


def test_short_processes_spend_their_time_on_loading_and_exits():
    record("bash", "-c", "for i in {1..1500}; do /bin/true; done")
    rows = listing()
    assert rows["[loading]"] > 0.4 * rows["TOTAL"] and rows["[exit]"] > 0.02 * rows["TOTAL"]
    assert rows.get("[unsampled]", 0) < 0.15 * rows["TOTAL"]
    assert listing("--process", "true")["[loading]"] > 0.3 * rows["TOTAL"]
