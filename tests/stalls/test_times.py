"""Samples keep their times."""

import json
from itertools import groupby

import pytest
from harness import BUILD, folded, listing, record, ringprof, under
from pytest import approx
from report.forge import COLUMNS, COSTS, MS, SLICE, Forge
from waits import STALLS, between, spans_ms

PHASES = {"steady", "burst", "nap", "aftermath"}


def export(kind, *flags):
    return json.loads(ringprof("export", "-f", kind, *flags, "out.rprof").stdout)


@pytest.mark.parametrize("mode", ["time", "wall", "time,wall"])
def test_a_range_is_exact_to_a_sample(mode):
    result = record(STALLS, "phases", mode=mode)
    [(start, end)] = spans_ms(result, "burst")
    for metric in mode.split(","):
        stacks = folded("--metric", metric, *between(start + 0.2, end - 0.2))
        assert under(stacks, "burst") >= 0.9 * sum(stacks.values()) > 0
        assert under(folded("--metric", metric, "--to", f"{start - 0.2:.3f}ms"), "burst") == 0
    if "wall" in mode:
        [(start, end)] = spans_ms(result, "pause")
        assert under(folded("--metric", "wall", *between(start + 20, start + 40)), "nap") == approx(20, abs=2)


def test_ranges_that_meet_lose_nothing_also_where_times_were_thinned():
    record(STALLS, "crowded", mode="time,wall,locks")
    cuts = [0, 3.5, 410.123, 433, 1000, 10**6]
    for metric in "time", "wall", "lock_wait", "lock_count", "lock_release":
        parts = [export("json", "--metric", metric, *between(*pair))["metrics"][0]["total"]
                 for pair in zip(cuts, cuts[1:])]
        assert sum(parts) == export("json", "--metric", metric)["metrics"][0]["total"] > 0


def test_thinned_times_are_shared_out_and_their_resolution_is_said():
    forge = Forge(BUILD)
    forge.thread(process=forge.process(), main=True)
    forge.put(SLICE, 0, 1000 * MS, 8 * MS)
    costs = [(forge.stack("main seen"), 30 * MS), (forge.stack("main unseen"), 10 * MS)]
    forge.put(COSTS, 1, 0, 0, COLUMNS.index("time"), costs, [(0, 100, 0), (0, 200, 0), (0, 900, 0)])
    forge.save()
    assert listing(*between(0, 500)) == {"seen": 20, "unseen": 5, "TOTAL": 25}
    assert listing(*between(200, 300)) == {"seen": 10, "unseen": 1, "TOTAL": 11}
    assert "the resolution is 8.00 ms" in ringprof("report", "--from", "0.5", "out.rprof").stderr


def test_the_exports_have_the_real_order_and_the_gap():
    result = record(STALLS, "phases")
    [(burst_start, burst_end)], [(pause_start, pause_end)] = spans_ms(result, "burst"), spans_ms(result, "pause")

    document = export("firefox", "--focus", "^burst$")
    assert all(burst_start - 1 < time < burst_end + 1 for time in document["threads"][0]["samples"]["time"])
    times = export("firefox", "--focus", "^(steady|aftermath)$")["threads"][0]["samples"]["time"]
    assert len(times) > 100 and not [time for time in times if pause_start + 1 < time < pause_end - 1]

    document = export("speedscope")
    [profile], names = document["profiles"], [frame["name"] for frame in document["shared"]["frames"]]
    phases = [{names[frame] for frame in stack} & PHASES - {"nap"} for stack in profile["samples"]]
    assert [name for [name], _ in groupby(filter(None, phases))] == ["steady", "burst", "steady", "aftermath"]
    last = phases.index({"aftermath"})
    assert sum(profile["weights"][:last + 1]) / MS > pause_end
    assert max(weight for stack, weight in zip(profile["samples"], profile["weights"]) if not stack) > 40 * MS
