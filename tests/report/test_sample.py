"""A file of format version 1 keeps reading the same, without the programs that it was recorded from."""

from harness import SOURCE, listing
from reading import squeezed, view

# `sh -c './steps 200; ./tidy leak'` under `-m time,allocations`, on x86-64.
SAMPLE = SOURCE / "tests/samples/version1.rprof"


def test_the_sample_has_its_totals_names_and_lines():
    totals = {"time": 240, "bytes": 354605, "calls": 365, "peak": 296937, "live": 298803}
    assert {metric: listing("--metric", metric, profile=SAMPLE)["TOTAL"] for metric in totals} == totals
    assert "212 ms 88.4% 212 ms 88.4% solve steps.c:19" in squeezed(view("lines", profile=SAMPLE))
    assert squeezed(view("leaks", profile=SAMPLE))[:4] == [
        "Not freed: 64.6 KiB in 9 blocks", "", "32.0 KiB in 1 block", "at leak_opendir tidy.cpp:37"]
